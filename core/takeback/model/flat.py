"""The flat form of a tree, which scripts work on. `shapes/` makes it from documents.

`nodes` is `[id, depth, lines, ...]` in document order. The lines are `\\n"name":value` for each
property, as JSON text. Any text before the first of them is the slot, the child list of its parent
that the component is in. The default slot has no text, and a subtree's root has its slot in the op.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

Nodes = list[Any]

_DECODED_AT_ONCE = 256


def to_lines(properties: Mapping[str, str]) -> str:
    """From names and values that are JSON text already."""
    return "".join(f"\n{name}:{value}" for name, value in properties.items())


def _as_object(lines: str) -> str:
    return "{" + lines.partition("\n")[2].replace("\n", ",") + "}"


def slot_of(lines: str) -> str:
    return "" if lines[:1] == "\n" else lines.partition("\n")[0]


def properties_of(lines: str) -> dict[str, Any]:
    properties: dict[str, Any] = json.loads(_as_object(lines))
    return properties


def every_properties(nodes: Nodes) -> Iterator[dict[str, Any]]:
    """The properties of each node. One call of the decoder for many is much quicker than many.

    They come in runs that fit the processor's cache, so a larger tree costs no more for each.
    """
    lines = nodes[2::3]
    for first in range(0, len(lines), _DECODED_AT_ONCE):
        run = lines[first : first + _DECODED_AT_ONCE]
        yield from json.loads("[" + ",".join(map(_as_object, run)) + "]")


def triples(flat: list[Any]) -> Iterator[tuple[Any, Any, Any]]:
    return zip(flat[::3], flat[1::3], flat[2::3], strict=True)
