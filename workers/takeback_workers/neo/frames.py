"""JSON frames, as pages and agents exchange them."""

import json
import math
from contextlib import suppress
from itertools import chain
from typing import Any, NoReturn

from pydantic_core import from_json, to_json
from websockets import State
from websockets.asyncio.server import ServerConnection

from takeback.internal import collector_paused

Json = dict[str, Any]

INVALID_REQUEST = -32600
INTERNAL_ERROR = -32603
UNREACHABLE = -32000
# Well short of Python's recursion limit, so that whatever was read can be wrapped and sent on.
MAX_NESTING = 700


def _refuse_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:20]} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse_number(text)


_decoder = json.JSONDecoder(parse_constant=_refuse_number, parse_float=_finite)
# ASCII, since JavaScript strings may hold lone surrogates, which UTF-8 cannot carry.
_encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(value: Any) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except ValueError:  # a lone surrogate, or deep nesting
        return _encoder.encode(value).encode()


def decode_from_page(frame: str | bytes) -> Json:
    """As `decode`, but quicker on the megabytes that a page's own tools answer with.

    It lets a number such as 1e999 pass, which no page writes. That is passed on as null.
    """
    with suppress(ValueError, TypeError), collector_paused():
        if isinstance(value := from_json(frame, allow_inf_nan=False), dict):
            return value
    return decode(frame)


def decode(frame: str | bytes) -> Json:
    """Raises `ValueError` for anything but a JSON object."""
    text = frame if isinstance(frame, str) else frame.decode()
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    if len(text) > MAX_NESTING and text.count("{") + text.count("[") > MAX_NESTING:
        _check_nesting(value)
    return value


def _check_nesting(value: Json) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for each in chain.from_iterable(members) if isinstance(each, (dict, list))]
        if not level:
            return
    raise ValueError("it is nested too deeply")


def post(connection: ServerConnection, frame: bytes) -> None:
    """Send without waiting for the reader."""
    protocol = connection.protocol
    if protocol.state is State.OPEN and not connection.transport.is_closing():
        protocol.send_text(frame)
        connection.transport.write(b"".join(protocol.data_to_send()))


async def close(connection: ServerConnection, code: int, reason: str) -> None:
    # A close frame has room for 123 bytes of it.
    await connection.close(code, reason.encode("ascii", "replace")[:123].decode())


def failure(code: int, message: str, data: Json | None = None) -> Json:
    """The body of a JSON-RPC error reply."""
    return {"error": {"code": code, "message": message} | ({"data": data} if data else {})}
