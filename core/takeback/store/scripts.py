"""The Lua scripts: put together from their files, and called with msgpack.

A file in `lua/scripts/` is an entry point, and returns its `main`. Any other file is a module that
returns a table, and is used as `local journal = require('journal/journal')`. Redis has no
`require`, so each script is assembled here with the modules that it needs, after `lua/prelude/`.
"""

import hashlib
import math
import re
from collections.abc import Iterable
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
_FUNCTIONS = sorted(CHANGES | {"transition", "checkpoint"})

_REQUIRE = re.compile(r"require\('([\w/]+)'\)")
_NUMBERS = re.compile(r"^local ([A-Z_, ]+) = ([\d, ]+)$", re.MULTILINE)
_CONSTANT = re.compile(r"[A-Z](?<![\w'.].)[A-Z_]+\b")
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


def _source_of(name: str) -> str:
    source = files("takeback.store").joinpath(f"lua/{name}.lua").read_text(encoding="utf-8")
    return _COMMENT_LINE.sub("", source)


@cache
def _layout() -> dict[str, str]:
    """The number for each name of `layout.lua`."""
    numbers = {"FORMAT": str(FORMAT)}
    for names, values in _NUMBERS.findall(_source_of("prelude/layout")):
        numbers.update(zip(names.split(", "), values.split(", "), strict=True))
    return numbers


@cache
def _read(name: str) -> str:
    numbers = _layout()
    return _CONSTANT.sub(lambda found: numbers.get(found[0], found[0]), _source_of(name))


def _define(name: str, definitions: dict[str, str]) -> str:
    """Add a file to `definitions`, after those that it requires. Returns what refers to it."""
    reference = f"modules['{name}']"
    if name not in definitions:
        source = _REQUIRE.sub(lambda required: _define(required[1], definitions), _read(name))
        definitions[name] = f"{reference} = (function()\n{source}\nend)()"
    return reference


def assemble(names: Iterable[str]) -> str:
    """Lua that defines `serve`, and each of these scripts as `modules['scripts/<name>']`."""
    definitions: dict[str, str] = {}
    for name in names:
        _define(f"scripts/{name}", definitions)
    return "\n".join([_read("prelude/base"), "local modules = {}", *definitions.values()])


def _sha(source: str) -> str:
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


@cache
def _functions() -> dict[str, Function]:
    """The scripts whose definitions Redis keeps between calls, which halves their time.

    They share one library, since Lua's collector would walk a copy of the engine for each.
    """
    names = ", ".join(map(repr, _FUNCTIONS))
    body = f"""local NAMES = {{{names}}}
local function define()
{assemble(_FUNCTIONS)}
return serve, modules
end
{_read("prelude/library")}"""
    library_name = f"takeback_{_sha(body)}"
    library = f"#!lua name={library_name}\nlocal LIBRARY = '{library_name}'\n{body}"
    return {name: Function(f"{library_name}_{name}".encode(), library) for name in _FUNCTIONS}


class Script:
    def __init__(self, name: str, limits: bytes, in_memory: bool) -> None:
        shim = _read("prelude/cmsgpack") if in_memory else ""
        start = f"return serve(modules['scripts/{name}'], KEYS, ARGV)"
        self.source = f"{shim}{assemble([name])}\n{start}"
        self._sha = _sha(self.source).encode()
        self._limits = limits
        self._function = _functions()[name] if name in _FUNCTIONS and not in_memory else None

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
        return Command(args, keyspace.meta, self.source, 0, replicate, self._function)


class Scripts(dict[str, Script]):
    """Each script by name, assembled when it is first used."""

    def __init__(self, settings: Settings, in_memory: bool) -> None:
        self._limits = pack(limits_of(settings))
        self._in_memory = in_memory

    def __missing__(self, name: str) -> Script:
        self[name] = Script(name, self._limits, self._in_memory)
        return self[name]
