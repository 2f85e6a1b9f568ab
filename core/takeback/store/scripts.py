"""The Lua scripts: assembled from their includes and the settings, and called with msgpack."""

import hashlib
import math
import re
from functools import cache
from importlib.resources import files
from typing import Any

import msgpack

from takeback.settings import Settings
from takeback.store.keys import Keyspace
from takeback.transport.command import Command, Function

FORMAT = 1
"""The version of everything stored. Newer data is refused, never guessed at."""

Message = dict[str, Any]

_INCLUDE = re.compile(r"^--#include (\w+)$", re.MULTILINE)
_NUMBERS = re.compile(r"^local ([A-Z_, ]+) = (\d[\d *^,]*)(?:--.*)?$", re.MULTILINE)
_UPPER_CASE_NAME = re.compile(r"(?<![\w'])[A-Z_]+\b")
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


def is_releasing(reply: Message) -> bool:
    """The script has cleared one slice of very many locks, and nothing else: send it again."""
    return reply.get("redirect") == "releasing"


def milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)


@cache
def _read(name: str) -> str:
    return files("takeback.store").joinpath(f"lua/{name}.lua").read_text(encoding="utf-8")


def _with_includes(name: str, included: set[str]) -> str:
    def include(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return _with_includes(f"include/{match[1]}", included)

    return _INCLUDE.sub(include, _read(name))


def _with_numbers_in_place(source: str) -> str:
    """Lua allows a script 200 local names, so named numbers must not use them up."""
    numbers: dict[str, str] = {}
    for names, values in _NUMBERS.findall(source):
        numbers.update(zip(names.split(", "), values.split(", "), strict=True))

    def put(name: re.Match[str]) -> str:
        return f"({numbers[name[0]]})" if name[0] in numbers else name[0]

    return _UPPER_CASE_NAME.sub(put, _NUMBERS.sub("", source))


def limits_of(settings: Settings) -> list[int]:
    """The settings that scripts obey, in the order in which `base.lua` reads them."""
    counts = [getattr(settings, name) for name in _COUNTS]
    return counts + [milliseconds(getattr(settings, name)) for name in _DURATIONS]


@cache
def assemble(name: str, in_memory: bool) -> str:
    """A script's definitions, which end in `main`."""
    shim = _read("include/cmsgpack") if in_memory else ""
    parts = [shim, f"local FORMAT = {FORMAT}", _read("include/base"), _with_includes(name, set())]
    return _with_numbers_in_place("\n".join(parts))


def _as_function(definitions: str, name: str) -> Function:
    # Redis shows a library none of its API while loading it, so the first call defines it all.
    library = f"""#!lua name={name}
local function define()
{definitions}
return function(keys, args) return serve(main, keys, args) end
end
local defined
redis.register_function('{name}', function(keys, args)
  defined = defined or define()
  return defined(keys, args)
end)"""
    return Function(name.encode(), library)


class Script:
    """With `as_function`, Redis keeps its definitions between calls, which halves its time."""

    def __init__(self, definitions: str, limits: bytes, as_function: bool = False) -> None:
        self.source = definitions + "\nreturn serve(main, KEYS, ARGV)"
        sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()
        self._sha = sha.encode()
        self._limits = limits
        self._function = _as_function(definitions, f"takeback_{sha}") if as_function else None

    def command(
        self,
        keyspace: Keyspace,
        request: Message,
        *enclosure: bytes,
        replicate: bool = False,
    ) -> Command:
        # A host runs a letter under the limits of its sender.
        limits = pack(request["limits"]) if "limits" in request else self._limits
        args = (
            b"EVALSHA",
            self._sha,
            b"2",
            keyspace.meta,
            keyspace.absent,
            pack(request),
            limits,
            *enclosure,
        )
        return Command(args, keyspace.meta, self.source, 0, replicate, self._function)


class Scripts(dict[str, Script]):
    """Each script by name, assembled when it is first used."""

    def __init__(self, settings: Settings, in_memory: bool) -> None:
        self._limits = pack(limits_of(settings))
        self._in_memory = in_memory

    def __missing__(self, name: str) -> Script:
        as_function = name == "change" and not self._in_memory
        self[name] = Script(assemble(name, self._in_memory), self._limits, as_function)
        return self[name]
