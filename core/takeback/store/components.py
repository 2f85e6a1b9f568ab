"""An app's components as Redis holds them: each with its own place, and in no order.

props  id → property lines. A long value may be `\\1` there, under id, `\\xff`, its name
links  id → 16 digits of position, 3 of height, and the parent. Unless both are empty, `\\xff`, the
       rest of the position, `\\xff` and the slot follow
"""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby, repeat
from operator import itemgetter
from typing import NamedTuple

from takeback.model.lines import value_in, with_values
from takeback.model.tree import TOP, ChildList, Tree
from takeback.store.large_trees import Place

SEPARATOR = b"\xff"
_ELSEWHERE = re.compile("\n([^\n]*):\x01")
_POSITION, _PARENT = 16, 19

Fields = Mapping[bytes, bytes | None]
"""Some of a hash's fields. None stands for one that is absent."""


def text_of(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _texts(values: Iterable[bytes]) -> Iterable[str]:
    return map(bytes.decode, values, repeat("utf-8"), repeat("surrogatepass"))


def place_in(link: bytes) -> Place:
    if SEPARATOR not in link:
        return link[_PARENT:].decode(), "", link[:_POSITION].decode()
    parent, rest, slot = link[_PARENT:].split(SEPARATOR)
    return parent.decode(), text_of(slot), (link[:_POSITION] + rest).decode()


class Components(NamedTuple):
    """Neither dict is ever changed, since a client's cache may share them."""

    lines: dict[str, str]
    places: dict[str, Place]

    @classmethod
    def of_hashes(cls, props: list[bytes], links: list[bytes]) -> "Components":
        """From the replies of HGETALL, where no value has a field of its own."""
        lines = dict(zip(_texts(props[::2]), _texts(props[1::2]), strict=True))
        return cls(lines, dict(zip(_texts(links[::2]), map(place_in, links[1::2]), strict=True)))

    def with_fields(self, props: Fields, links: Fields) -> "Components":
        """As they would be with these fields written over the hashes.

        If these are only a part of the tree, the properties of other components are passed over.
        """
        props = {
            field: value
            for field, value in props.items()
            if (owner := field.partition(SEPARATOR)[0]) in links or owner.decode() in self.places
        }
        places = self.places.copy() if links else self.places
        lines, long_values = self.lines.copy(), {}
        for field, value in props.items():
            if SEPARATOR not in field:
                lines[field.decode()] = text_of(value or b"")
            elif value is not None:
                component_id, name = _texts(field.split(SEPARATOR))
                long_values[component_id, name] = text_of(value)
        for field in props:
            component_id = field.partition(SEPARATOR)[0].decode()
            if "\x01" in lines.get(component_id, ""):
                # A long value that is not among the fields is the same as before.
                for name in _ELSEWHERE.findall(lines[component_id]):
                    if (component_id, name) not in long_values:
                        long_values[component_id, name] = value_in(self.lines[component_id], name)
        for component_id, found in groupby(sorted(long_values), itemgetter(0)):
            changes = [(name, "", long_values[component_id, name]) for _, name in found]
            lines[component_id] = with_values(lines[component_id], changes)
        for field, link in links.items():
            if link is None:
                places.pop(field.decode(), None)
                lines.pop(field.decode(), None)
            else:
                places[field.decode()] = place_in(link)
        return Components(lines, places)

    def tree(self, root_id: str) -> Tree:
        places = self.places
        lists: dict[ChildList, list[str]] = {}
        for component_id in sorted(places, key=places.__getitem__):
            lists.setdefault(places[component_id][:2], []).append(component_id)
        return Tree.of_lists(root_id, self.lines.copy(), lists)

    def changes_to(self, tree: Tree) -> list[dict[str, str | bool]]:
        """What to write to the hashes of a hosted tree's copy, so that it holds `tree`.

        A hosted parent has one list of children, whose indexes stand in for positions.
        """
        gone: dict[str, str | bool] = {each: False for each in self.places if each not in tree}
        props = {
            each: tree.lines(each) for each in tree if self.lines.get(each) != tree.lines(each)
        }
        links = {
            each: f"{index:016}000{parent}"
            for parent in (TOP, *tree)
            for index, each in enumerate(tree.children(parent))
            if self.places.get(each) != (parent, "", f"{index:016}")
        }
        return [gone | props, gone | links]
