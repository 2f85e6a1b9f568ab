"""The Lua scripts: assembled from their includes and the settings, and called with msgpack."""

import hashlib
import math
import re
from functools import cache
from importlib.resources import files
from typing import Any

import msgpack

from takeback.names import Slot
from takeback.settings import Settings
from takeback.transport.command import Command

FORMAT = 1
"""The version of everything stored. Newer data is refused, never guessed at."""

Message = dict[str, Any]

_INCLUDE = re.compile(r"^--#include (\w+)$", re.MULTILINE)
_COUNTS = (
    "max_stack_depth",
    "max_ops_per_transaction",
    "max_reverse_payload_bytes",
    "max_transaction_bytes",
    "max_tree_depth",
    "journal_max_bytes",
)
_DURATIONS = ("lock_ttl", "transaction_timeout", "session_ttl", "host_lease_ttl")


def pack(message: Any) -> bytes:
    # Any Unicode comes back exactly, half a surrogate pair included.
    packed: bytes = msgpack.Packer(unicode_errors="surrogatepass", buf_size=1024).pack(message)
    return packed


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, unicode_errors="surrogatepass")


def milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)


@cache
def _read(name: str) -> str:
    return files("takeback").joinpath(f"lua/{name}.lua").read_text(encoding="utf-8")


def _with_includes(name: str, included: set[str]) -> str:
    def include(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return _with_includes(f"include/{match[1]}", included)

    return _INCLUDE.sub(include, _read(name))


def limits_of(settings: Settings) -> list[int]:
    """The settings that scripts obey. A host is sent its caller's, in `request["limits"]`."""
    counts = [getattr(settings, name) for name in _COUNTS]
    return counts + [milliseconds(getattr(settings, name)) for name in _DURATIONS]


class Script:
    def __init__(self, name: str, settings: Settings, in_memory: bool) -> None:
        names = ", ".join(_COUNTS + _DURATIONS).upper()
        self.source = "\n".join(
            [
                _read("include/cmsgpack") if in_memory else "",
                f"local FORMAT = {FORMAT}",
                f"local {names} = {', '.join(map(str, limits_of(settings)))}",
                _read("include/base"),
                f"if request.limits then {names} = unpack(request.limits) end",
                _with_includes(name, set()),
            ]
        )
        self._sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest().encode()

    def command(
        self, slot: Slot, request: Message, *extra: bytes, replicate: bool = False
    ) -> Command:
        args = (b"EVALSHA", self._sha, b"2", slot.meta, slot.absent, pack(request), *extra)
        return Command(args, slot.meta, self.source, 0, replicate)


class Scripts(dict[str, Script]):
    """Each script by name, assembled when it is first used."""

    def __init__(self, settings: Settings, in_memory: bool) -> None:
        self._settings = settings
        self._in_memory = in_memory

    def __missing__(self, name: str) -> Script:
        self[name] = Script(name, self._settings, self._in_memory)
        return self[name]
