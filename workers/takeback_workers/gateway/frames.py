"""JSON frames, as pages and agents exchange them."""

import json
import math
from typing import Any, NoReturn

from websockets.asyncio.server import ServerConnection, broadcast

Json = dict[str, Any]

INVALID_REQUEST = -32600
INTERNAL_ERROR = -32603
UNREACHABLE = -32000


def _refuse_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:20]} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse_number(text)


_decoder = json.JSONDecoder(parse_constant=_refuse_number, parse_float=_finite)
# ASCII, since JavaScript strings may hold lone surrogates, which UTF-8 cannot carry.
encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def decode(frame: str | bytes) -> Json:
    """Raises `ValueError` for anything but a JSON object."""
    try:
        value = _decoder.decode(frame if isinstance(frame, str) else frame.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def post(connection: ServerConnection, frame: str) -> None:
    """Queue a frame at once, so that frames keep their order and no sender waits for a reader."""
    broadcast((connection,), frame)


async def close(connection: ServerConnection, code: int, reason: str) -> None:
    # A close frame has room for 123 bytes of it.
    await connection.close(code, reason.encode("ascii", "replace")[:123].decode())


def failure(code: int, message: str, data: Json | None = None) -> Json:
    """The body of a JSON-RPC error reply."""
    return {"error": {"code": code, "message": message} | ({"data": data} if data else {})}
