"""A query's choice of transactions, as the arguments that tools take for it."""

import math
import time
from contextlib import suppress
from datetime import UTC

from flask import redirect, request
from flask.typing import ResponseReturnValue

from takeback import Refused, parse_json
from takeback.results import Json
from takeback_workers.dashboard.display import in_utc
from takeback_workers.dashboard.query import here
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


def fix_times() -> ResponseReturnValue | None:
    """Turns `10m` in the address into a time, so that a confirmation means what its preview did."""
    fixed = {}
    for name, text in typed_fields(("at", "since", "until")).items():
        with suppress(Refused):  # The page says what is wrong with it.
            at = point_of(text).get("time", math.inf)
            if at <= time.time() * 1000 + 1 and text != in_utc(at, "milliseconds"):
                fixed[name] = in_utc(at, "milliseconds")
    return redirect(here(**fixed)) if fixed and request.method == "GET" else None


def _bare(text: str) -> str:
    return text.strip().removesuffix(" UTC")
