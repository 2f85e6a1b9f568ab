"""Reading a tree that is too large for one script, which would hold up every app on its Redis.

The client makes a copy in slices, while others go on writing. It then asks for the present state of
each component that the journal says was touched since the first slice. Once an answer reaches the
end of the journal, the copy is exactly the tree of that moment. The client keeps the copy, so its
next read needs only what has changed since.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from takeback.model.collector import collector_paused
from takeback.model.flat import Nodes
from takeback.model.lines import same_value, value_in
from takeback.model.shapes import is_entry
from takeback.model.tree import TOP, slot_order
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message

COMPONENTS_PER_SLICE = 2000
_BYTES_PER_COMPONENT = 450  # what a copy takes beyond the text of the properties

Place = tuple[str, str, str]
"""A component's parent, slot and position."""


@dataclass
class Copy:
    """Once it is current it never changes, so that any number of readers can share it."""

    version: list[Any]
    revision: int
    lines: dict[str, str]
    places: dict[str, Place]
    order: tuple[list[str], list[int]] | None = None
    """The ids in document order, and their depths. Worked out when first needed."""
    last_search: tuple[object, list[list[str]]] = (None, [])

    @collector_paused()
    def take(self, rows: list[Any]) -> None:
        self.last_search = None, []
        lines, places, cells = self.lines, self.places, iter(rows)
        for component_id, parent, slot, position, text in zip(*[cells] * 5, strict=True):
            if parent is False:
                lines.pop(component_id, None)
                is_moved = places.pop(component_id, None) is not None
            else:
                is_moved = places.get(component_id) != (parent, slot, position)
                lines[component_id], places[component_id] = text, (parent, slot, position)
            if is_moved:
                self.order = None

    def _rank(self, component_id: str) -> tuple[str, str]:
        _, slot, position = self.places[component_id]
        return slot_order(slot), position

    def in_order(self) -> tuple[list[str], list[int]]:
        if self.order is None:
            children: defaultdict[str, list[str]] = defaultdict(list)
            for component_id, place in self.places.items():
                children[place[0]].append(component_id)
            ids, depths = [], []

            def visit(parent: str, depth: int) -> None:
                for child in sorted(children[parent], key=self._rank):
                    ids.append(child)
                    depths.append(depth)
                    if child in children:
                        visit(child, depth + 1)

            visit(TOP, 0)
            self.order = ids, depths
        return self.order

    def subtree(self, start: int, levels: int | None, lines_of: Callable[[str], str]) -> Nodes:
        """That of the component which is number `start` in document order."""
        ids, depths = self.in_order()
        nodes: Nodes = [ids[start], 0, lines_of(ids[start])]
        for number in range(start + 1, len(ids)):
            depth = depths[number] - depths[start]
            if depth <= 0:
                break
            if levels is None or depth < levels:
                component_id = ids[number]
                nodes += (
                    component_id,
                    depth,
                    self.places[component_id][1] + lines_of(component_id),
                )
        return nodes

    @collector_paused()
    def search(self, selector: list[str], parent: str | None) -> list[list[str]]:
        """The last search is kept, because a caller who pages through it repeats it."""
        wanted, found = self.last_search
        if wanted != (selector, parent):
            ids, lines, places = self.in_order()[0], self.lines, self.places
            if parent is not None:
                ids = [each for each in ids if places[each][0] == parent]
            for name, value in zip(selector[::2], selector[1::2], strict=True):
                ids = [each for each in ids if same_value(value_in(lines[each], name), value)]
            found = [[each, places[each][0], lines[each]] for each in ids if not is_entry(each)]
            self.last_search = (selector, parent), found
        return found


def answer(store: Store, keyspace: Keyspace, request: Message, reply: Message) -> Flow[Message]:
    """What the `read` script would have answered, had the tree not been too large for it."""
    copy = yield from current_copy(store, keyspace, reply["version"])
    if copy is None or copy.version[0] != reply["version"][0]:
        return {"redirect": "again"}  # The app was deleted meanwhile.
    reply = {**reply, "version": copy.version, "revision": copy.revision}
    if request["verb"] == "find":
        return reply | {"found": copy.search(request["selector"], request.get("parentId"))}
    if request["verb"] == "snapshot":
        epoch, _, entry, _ = copy.version
        return reply | {"trees": list(_every_tree(copy)), "cursor": f"{epoch}-{entry}"}
    root_id = request.get("rootId") or reply["root"]
    if root_id not in copy.lines:
        return {"reason": "unresolvable-target", "componentId": root_id}

    def type_lines(component_id: str) -> str:
        values = ((name, value_in(copy.lines[component_id], name)) for name in reply["types"])
        return "".join(f"\n{name}:{value}" for name, value in values if value)

    lines_of = type_lines if request.get("lean") else copy.lines.__getitem__
    start = copy.in_order()[0].index(root_id)
    return reply | {"nodes": copy.subtree(start, request.get("depth"), lines_of)}


def _every_tree(copy: Copy) -> Iterator[Nodes]:
    for number, depth in enumerate(copy.in_order()[1]):
        if not depth:
            yield copy.subtree(number, None, copy.lines.__getitem__)


def current_copy(store: Store, keyspace: Keyspace, version: list[Any]) -> Flow[Copy | None]:
    kept: Copy | None = store.copies.get(keyspace.name)
    if kept and kept.version == version:
        return kept
    copy = kept and replace(kept, lines=kept.lines.copy(), places=kept.places.copy())
    if not (copy and (yield from _catch_up(store, keyspace, copy))):
        copy = yield from _new_copy(store, keyspace)
    if copy:
        size = sum(map(len, copy.lines.values())) + _BYTES_PER_COMPONENT * len(copy.lines)
        store.copies.put(keyspace.name, copy, size)
    return copy


def _new_copy(store: Store, keyspace: Keyspace) -> Flow[Copy | None]:
    most = COMPONENTS_PER_SLICE
    while True:
        copy, slices = yield from _scan(store, keyspace, most)
        if copy is None or slices == 1 or (yield from _catch_up(store, keyspace, copy)):
            return copy
        # Writers trimmed the journal faster than the copy was made. One slice needs no journal.
        most *= 8


def _scan(store: Store, keyspace: Keyspace, most: int) -> Flow[tuple[Copy | None, int]]:
    """Also tells how many slices it took. There is no copy if the app has gone."""
    copy, slices = None, 0
    request: Message = {"verb": "scan", "most": most}
    while True:
        reply = yield from store.ask("slices", keyspace, request)
        slices += 1
        if "isLost" in reply:
            return None, slices
        copy = copy or Copy(reply["version"], reply["revision"], {}, {})
        copy.take(reply["rows"])
        if reply["isLast"]:
            return copy, slices
        request["after"] = reply["rows"][-5:-1]


def _catch_up(store: Store, keyspace: Keyspace, copy: Copy) -> Flow[bool]:
    """False if the journal no longer reaches back to the copy."""
    most, behind = COMPONENTS_PER_SLICE, None
    while behind != 0:
        request = {"verb": "changes", "since": copy.version, "most": most}
        reply = yield from store.ask("slices", keyspace, request)
        if "isLost" in reply:
            return False
        copy.take(reply["rows"])
        if behind is not None and reply["behind"] >= behind:
            most *= 2  # The writers are ahead, so the reader must take longer strides.
        copy.version, copy.revision, behind = reply["version"], reply["revision"], reply["behind"]
    return bool(len(copy.lines) == reply["components"])
