"""A query's choice of transactions, as the arguments that tools take for it."""

from datetime import UTC

from flask import request

from takeback import Refused, parse_json
from takeback.results import Json
from takeback_workers.points import parse_point

SELECTING = ("agent", "session", "since", "until", "meta")
"""The fields that every tool with a selection takes. The history takes these and more."""

_ARGUMENT_OF = {
    "agent": "agentId",
    "session": "sessionId",
    "component": "componentId",
    "tx": "txId",
}


def typed_fields(names: tuple[str, ...]) -> dict[str, str]:
    """Those of the named fields that are filled in."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def as_arguments(fields: dict[str, str]) -> Json:
    return {_ARGUMENT_OF.get(name, name): _parsed(name, text) for name, text in fields.items()}


def _parsed(name: str, text: str) -> object:
    if name in ("since", "until"):
        return point_of(text)
    return parse_json(text, name) if name == "meta" else text


def point_of(text: str) -> Json:
    """Pages show times in UTC, so a typed or pasted time is in UTC unless it has an offset."""
    try:
        return parse_point(text if text.startswith("checkpoint:") else _bare(text), UTC)
    except ValueError as error:
        raise Refused("invalid-arguments", str(error)) from None


def _bare(text: str) -> str:
    return text.strip().removesuffix(" UTC")
