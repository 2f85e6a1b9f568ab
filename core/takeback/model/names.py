"""Names of apps and writers, and new ids."""

import os
import time
from typing import Any
from urllib.parse import quote, unquote

from takeback.errors import Refused

MAX_NAME_CHARS = 256

LASTING_PREFIX = "job:"
"""A request id that starts so is remembered in the journal too, beyond its session."""


def new_nonce() -> str:
    """A new random id. It starts with the time, so that new ids sort together in an index."""
    return ((time.time_ns() >> 20 & 0xFFFFFFFF).to_bytes(4) + os.urandom(6)).hex()


def is_name(value: object) -> bool:
    """Text of a sensible length that UTF-8 can hold."""
    return (
        isinstance(value, str)
        and 0 < len(value) <= MAX_NAME_CHARS
        and (value.isascii() or not any("\ud800" <= char <= "\udfff" for char in value))
    )


def require_name(value: Any, field: str) -> str:
    if not is_name(value):
        raise Refused(
            "invalid-arguments",
            f"{field} must be text of 1 to {MAX_NAME_CHARS} characters.",
            field=field,
        )
    return str(value)


def escape(name: str) -> str:
    """A name as a part of a key, with no `:`, brace, `@` or glob character that could collide."""
    return quote(name, safe="")


def writer_token(agent_id: Any, session_id: Any) -> str:
    """A writer as one string, which is how scripts and keys name it."""
    if not (agent_id and session_id and isinstance(agent_id, str) and isinstance(session_id, str)):
        raise Refused("no-writer-identity", "Give the writer both an agentId and a sessionId.")
    agent, session = require_name(agent_id, "agentId"), require_name(session_id, "sessionId")
    return f"{escape(agent)}:{escape(session)}"


def writer_of(token: str) -> dict[str, str]:
    agent, session = token.split(":")
    return {"agentId": unquote(agent), "sessionId": unquote(session)}
