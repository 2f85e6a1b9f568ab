"""An app's components in memory, changed by the same ops as the stored tree.

Mirrors, reads of the past, restores and diffs all work on this. Values stay JSON text until someone
asks for them, so a large tree is quick to build and to copy.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from takeback.model.flat import Nodes, properties_of, triples
from takeback.model.lines import Mismatch, with_edits, with_values
from takeback.model.ops import Edit, Insert, Move, Patch, PropertyChange, Remove, Set, TreeOp

TOP = ""
"""The parent of the root, and of each instance that was created without a parent."""

ChildList = tuple[str, str]
"""A parent's id, and the slot that names one of its lists of children."""

_NO_CHILDREN: Mapping[str, list[str]] = {}


def slot_order(slot: str) -> str:
    """Sorts slots as Redis's keys do, so that a flat list is in one order however it is read."""
    return slot + "\U0010ffff"


class Tree:
    """The root with everything in it, and any instances without a parent."""

    __slots__ = ("_children", "_lines", "_lists", "root_id")

    def __init__(self, root_id: str = "", trees: Iterable[Nodes] = ()) -> None:
        self.root_id = root_id
        self._lines: dict[str, str] = {}
        self._lists: dict[str, ChildList] = {}
        self._children: dict[str, dict[str, list[str]]] = {}
        for nodes in trees:
            self._add(nodes, (TOP, ""), None)

    @classmethod
    def of_lists(
        cls, root_id: str, lines: dict[str, str], lists: Mapping[ChildList, list[str]]
    ) -> Self:
        """From each component's lines and each list of children, which it takes over."""
        tree = cls(root_id)
        tree._lines = lines
        for child_list, ids in lists.items():
            tree._children.setdefault(child_list[0], {})[child_list[1]] = ids
            tree._lists.update(dict.fromkeys(ids, child_list))
        return tree

    def copy(self, lines: dict[str, str] | None = None) -> Self:
        """With `lines`, the same components have those instead."""
        copy = type(self)(self.root_id)
        copy._lines, copy._lists = lines or self._lines.copy(), self._lists.copy()
        copy._children = {
            parent: {slot: ids.copy() for slot, ids in slots.items()}
            for parent, slots in self._children.items()
        }
        return copy

    def __contains__(self, component_id: object) -> bool:
        return component_id in self._lines

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    def lines(self, component_id: str) -> str:
        """Its property lines, without its slot."""
        return self._lines[component_id]

    def properties(self, component_id: str) -> dict[str, Any]:
        return properties_of(self._lines[component_id])

    def parent(self, component_id: str) -> str:
        return self._lists[component_id][0]

    def list_of(self, component_id: str) -> ChildList:
        return self._lists[component_id]

    def index(self, component_id: str) -> int:
        return self.children(*self._lists[component_id]).index(component_id)

    def path(self, component_id: str) -> list[str]:
        path = []
        while component_id != TOP:
            path.append(component_id)
            component_id = self._lists[component_id][0]
        return path[::-1]

    def slots(self, parent_id: str) -> Mapping[str, Sequence[str]]:
        """The ids in each of its child lists that is not empty."""
        return self._children.get(parent_id, _NO_CHILDREN)

    def children(self, parent_id: str, slot: str | None = None) -> Sequence[str]:
        """The ids in one slot, or in every slot, by the order of the slots' names."""
        slots = self._children.get(parent_id, _NO_CHILDREN)
        if slot is not None:
            return slots.get(slot, ())
        return [child for name in sorted(slots, key=slot_order) for child in slots[name]]

    @property
    def instance_ids(self) -> list[str]:
        """Those without a parent, other than the root."""
        return [each for each in self.children(TOP) if each != self.root_id]

    def nodes(
        self, root_id: str, levels: int | None = None, keep: Callable[[str], bool] | None = None
    ) -> Nodes:
        """A subtree in the flat form. A descendant that `keep` rejects is left out with its own."""
        lines, children = self._lines, self._children
        nodes: Nodes = [root_id, 0, lines[root_id]]

        def add_children(parent_id: str, depth: int) -> None:
            slots = children[parent_id]
            for slot in sorted(slots, key=slot_order):
                ids = slots[slot]
                for child in filter(keep, ids) if keep else ids:
                    nodes.extend((child, depth, slot + lines[child]))
                    if child in children and depth + 1 != levels:
                        add_children(child, depth + 1)

        if root_id in children and levels != 1:
            add_children(root_id, 1)
        return nodes

    def apply(self, op: TreeOp) -> None:
        """Do what the op does, whatever it expects to find. A `Mismatch` changes nothing."""
        if isinstance(op, Insert):
            self._insert(op)
        elif op.id not in self._lines:
            raise Mismatch(f"There is no component {op.id!r}.")
        elif isinstance(op, Set):
            self._lines[op.id] = with_values(self._lines[op.id], op.changes)
        elif isinstance(op, Patch):
            self._lines[op.id] = with_edits(self._lines[op.id], op.edits)
        elif isinstance(op, Remove):
            self._remove(op)
        else:
            self._move(op)

    def apply_what_fits(self, ops: Iterable[TreeOp]) -> None:
        """For a tree that has also been changed in ways that no op tells of."""
        for op in ops:
            try:
                self.apply(op)
            except Mismatch:
                continue

    def take_back(self, ops: Sequence[TreeOp]) -> None:
        """Apply the inverses of applied ops, as far as they fit.

        Each component's lines are rewritten once at the end, however many ops changed them.
        """
        earliest: defaultdict[str, dict[str, PropertyChange]] = defaultdict(dict)
        edits: defaultdict[str, dict[str | int, list[Edit]]] = defaultdict(dict)
        for op in reversed(ops):
            if isinstance(op, Set):
                for name, old, new in op.changes:
                    earliest[op.id][name] = name, new, old
                    if op.id in edits:
                        edits[op.id].pop(name, None)
            elif isinstance(op, Patch):
                for edit in reversed(op.edits):
                    edits[op.id].setdefault(edit.keys[0], []).append(edit.inverse())
            else:
                self.apply_what_fits([op.inverse()])
                for each in () if isinstance(op, Move) else op.nodes[::3]:
                    earliest.pop(each, None)
                    edits.pop(each, None)
        for each in earliest.keys() & self._lines.keys():
            self._lines[each] = with_values(self._lines[each], list(earliest[each].values()))
        self.apply_what_fits(Patch(each, run) for each in edits for run in edits[each].values())

    def has_structure_of(self, other: "Tree") -> bool:
        return self._children == other._children

    def ids_changed_from(self, other: "Tree") -> list[str]:
        """The components whose lines differ in `other`, which has them too."""
        before = other._lines
        return [each for each, lines in self._lines.items() if before.get(each, lines) != lines]

    def _insert(self, op: Insert) -> None:
        if op.parent != TOP and op.parent not in self._lines:
            raise Mismatch(f"There is no component {op.parent!r}.")
        if not self._lines.keys().isdisjoint(op.nodes[::3]):
            raise Mismatch(f"An id in {op.id!r} is in use.")
        self._add(op.nodes, (op.parent, op.slot), op.index)

    def _add(self, nodes: Nodes, into: ChildList, index: int | None) -> None:
        all_lines, lists, children = self._lines, self._lists, self._children
        latest: dict[int, str] = {}
        for component_id, depth, lines in triples(nodes):
            slot = ""
            if lines[:1] != "\n":
                slot, line_break, rest = lines.partition("\n")
                lines = line_break + rest
            all_lines[component_id], latest[depth] = lines, component_id
            if depth:
                parent_id = latest[depth - 1]
                lists[component_id] = parent_id, slot
                try:
                    children[parent_id][slot].append(component_id)
                except KeyError:
                    children.setdefault(parent_id, {})[slot] = [component_id]
        self._attach(nodes[0], into, index)

    def _remove(self, op: Remove) -> None:
        self._detach(op.id, op.index)
        pending = [op.id]
        while pending:
            component_id = pending.pop()
            del self._lines[component_id], self._lists[component_id]
            for ids in self._children.pop(component_id, _NO_CHILDREN).values():
                pending += ids

    def _move(self, op: Move) -> None:
        if op.parent not in self._lines or op.id in self.path(op.parent):
            raise Mismatch(f"{op.id!r} cannot move into {op.parent!r}.")
        self._detach(op.id, op.old_index)
        self._attach(op.id, (op.parent, op.slot), op.index)

    def put(self, component_id: str, into: ChildList, index: int | None) -> None:
        """Move a component without any check, also to or from the top."""
        self._detach(component_id, None)
        self._attach(component_id, into, index)

    def _attach(self, component_id: str, into: ChildList, index: int | None) -> None:
        self._lists[component_id] = parent_id, slot = into
        siblings = self._children.setdefault(parent_id, {}).setdefault(slot, [])
        siblings.insert(len(siblings) if index is None else index, component_id)

    def _detach(self, component_id: str, likely_index: int | None) -> None:
        parent_id, slot = self._lists[component_id]
        slots = self._children[parent_id]
        siblings, index = slots[slot], likely_index or 0
        if siblings[index : index + 1] != [component_id]:
            index = siblings.index(component_id)
        del siblings[index]
        if not siblings:
            del slots[slot]
        if not slots:
            del self._children[parent_id]
