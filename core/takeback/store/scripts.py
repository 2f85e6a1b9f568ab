"""The Lua scripts: put together from their files, and called with msgpack.

A file in `lua/scripts/` is an entry point, and returns its `main`. Any other file is a module that
returns a table, and is used as `local journal = require('journal/journal')`. Redis has no
`require`, so each script is assembled here with the modules that it needs, after `lua/prelude/`.
"""

import hashlib
import math
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import msgpack

from takeback.settings import Settings
from takeback.store.keys import Keyspace
from takeback.transport.command import Command, Function

FORMAT = 2
"""The version of everything stored. Newer data is refused, never guessed at."""

Message = dict[str, Any]

CHANGES = frozenset({"write", "method", "replay", "undo", "redo", "rollback", "revert"})
"""The scripts that change a tree."""
_FUNCTIONS = CHANGES | {"transition", "checkpoint"}

_REQUIRE = re.compile(r"require\('([\w/]+)'\)")
_NUMBERS = re.compile(r"^local ([A-Z_, ]+) = ([\d, ]+)$", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^ *--.*\n", re.MULTILINE)
_COUNTS = (
    "max_stack_depth",
    "max_stack_bytes",
    "max_ops_per_transaction",
    "max_components_per_transaction",
    "max_reverse_payload_bytes",
    "max_transaction_bytes",
    "max_nesting",
    "max_tree_depth",
    "journal_max_bytes",
)
_DURATIONS = ("lock_ttl", "transaction_timeout", "session_ttl", "host_lease_ttl")


def pack(message: Any) -> bytes:
    # Any Unicode comes back exactly, half a surrogate pair included.
    packed: bytes = msgpack.Packer(unicode_errors="surrogatepass", buf_size=1024).pack(message)
    return packed


def unpack(data: bytes | list[Any]) -> Any:
    """A script's reply. Stored strings that it has attached are left packed, under `attached`."""
    if isinstance(data, list):
        return {**unpack(data[0]), "attached": data[1]}
    return msgpack.unpackb(data, unicode_errors="surrogatepass")


def milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)


def limits_of(settings: Settings) -> dict[str, int]:
    """The settings that scripts obey, with times in milliseconds."""
    counts = {name: getattr(settings, name) for name in _COUNTS}
    return counts | {name: milliseconds(getattr(settings, name)) for name in _DURATIONS}


@cache
def _read(name: str) -> str:
    source = files("takeback.store").joinpath(f"lua/{name}.lua").read_text(encoding="utf-8")
    return _COMMENT_LINE.sub("", source)


def _define(name: str, definitions: dict[str, str]) -> str:
    """Add a file to `definitions`, after those that it requires. Returns what refers to it."""
    reference = f"modules['{name}']"
    if name not in definitions:
        source = _REQUIRE.sub(lambda required: _define(required[1], definitions), _read(name))
        definitions[name] = f"{reference} = (function()\n{source}\nend)()"
    return reference


@cache
def _layout() -> Callable[[str], str]:
    """What replaces the names of `layout.lua` by their numbers."""
    numbers = {"FORMAT": str(FORMAT)}
    for names, values in _NUMBERS.findall(_read("prelude/layout")):
        numbers.update(zip(names.split(", "), values.split(", "), strict=True))
    name = re.compile(rf"(?<![\w'.])(?:{'|'.join(numbers)})\b")
    return lambda source: name.sub(lambda found: numbers[found[0]], source)


@cache
def assemble(name: str, in_memory: bool) -> str:
    """A script's definitions, which end in `main`."""
    definitions: dict[str, str] = {}
    main = _define(f"scripts/{name}", definitions)
    shim = _read("prelude/cmsgpack") if in_memory else ""
    parts = [shim, _read("prelude/base"), "local modules = {}", *definitions.values()]
    return _layout()("\n".join([*parts, f"local main = {main}"]))


def _as_function(definitions: str, name: str) -> Function:
    # Redis shows a library none of its API while loading it, so the first call defines it all.
    library = f"""#!lua name={name}
local function define()
{definitions}
return function(keys, args) return serve(main, keys, args, true) end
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
        # When a host runs a call for another node, that node's limits apply.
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
        # A server that refuses writes runs no such function, but a script may still preview.
        is_preview = "dry" in request and "id" not in request
        function = None if is_preview else self._function
        return Command(args, keyspace.meta, self.source, 0, replicate, function)


class Scripts(dict[str, Script]):
    """Each script by name, assembled when it is first used."""

    def __init__(self, settings: Settings, in_memory: bool) -> None:
        self._limits = pack(limits_of(settings))
        self._in_memory = in_memory

    def __missing__(self, name: str) -> Script:
        as_function = name in _FUNCTIONS and not self._in_memory
        self[name] = Script(assemble(name, self._in_memory), self._limits, as_function)
        return self[name]
