"""Between a `Tree` and the two hashes in which Redis holds one.

props  id → property lines. A long value may be `\\1` there, under id, `\\xff`, its name
links  id → 16 digits of position, 3 of height, and the parent. Unless both are empty, `\\xff`, the
       rest of the position, `\\xff` and the slot follow
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from takeback.model.tree import TOP, Tree

_SEPARATOR = b"\xff"
_ELSEWHERE = re.compile(rb"\n([^\n]*):\x01")
_POSITION, _PARENT = 16, 19


class Hashes(NamedTuple):
    props: dict[bytes, bytes]
    links: dict[bytes, bytes]

    def copy(self) -> "Hashes":
        return Hashes(self.props.copy(), self.links.copy())


def as_dict(flat: list[bytes]) -> dict[bytes, bytes]:
    """From the reply of HGETALL or HSCAN."""
    return dict(zip(flat[::2], flat[1::2], strict=True))


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _whole_lines(props: Mapping[bytes, bytes], key: bytes) -> bytes:
    return _ELSEWHERE.sub(
        lambda match: match[0][:-1] + props[key + _SEPARATOR + match[1]], props[key]
    )


def tree_from(root_id: str, hashes: Hashes) -> Tree:
    props, links = hashes
    lines: dict[str, str] = {}
    lists: dict[tuple[bytes, bytes], list[tuple[bytes, str]]] = {}
    for key, link in links.items():
        component_id, own = key.decode(), props.get(key, b"")
        if b"\x01" in own:
            own = _whole_lines(props, key)
        lines[component_id] = own.decode("utf-8", "surrogatepass")
        parent, position, slot = link[_PARENT:], link[:_POSITION], b""
        if _SEPARATOR in parent:
            parent, rest, slot = parent.split(_SEPARATOR)
            position += rest
        lists.setdefault((parent, slot), []).append((position, component_id))
    children = {
        (parent.decode(), text_of(slot)): [each for _, each in sorted(placed)]
        for (parent, slot), placed in lists.items()
    }
    return Tree.of_lists(root_id, lines, children)


def changes_to(tree: Tree, copy: Hashes) -> list[dict[str, str | bool]]:
    """What to write to each hash of a hosted tree's copy, so that it holds `tree`. False deletes.

    A hosted tree has one list of children for each parent, and its indexes stand in for positions.
    """
    props = {each: tree.lines(each) for each in tree}
    links = {
        each: f"{index:016}000{parent}"
        for parent in (TOP, *tree)
        for index, each in enumerate(tree.children(parent))
    }
    changes: list[dict[str, str | bool]] = []
    for stored, new in zip(copy, (props, links), strict=True):
        old = {text_of(field): text_of(value) for field, value in stored.items()}
        changed = (field for field in {**old, **new} if old.get(field) != new.get(field))
        changes.append({field: new.get(field, False) for field in changed})
    return changes
