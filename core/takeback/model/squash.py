"""The net effect of a run of applied ops, worked out without the tree that they were applied to.

The ops reveal a part of that tree: the components that they touch, those above them, and a count of
unnamed siblings before each. That part is built as it was at the end. Taking the ops back gives
the part as it was at the start, and the two are compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import Any

from takeback.model.diff import diff, retyped
from takeback.model.lines import Mismatch, value_in
from takeback.model.ops import Edit, Insert, Move, Notes, Patch, Path, Remove, Set, TreeOp, invert
from takeback.model.tree import TOP, Tree

# No id or slot of a user's holds half of a surrogate pair.
_UNKNOWN = "\ud800"
"""The slot of a component whose place no op has told, and the start of an unnamed sibling's id."""


def squash(ops: Sequence[TreeOp]) -> list[TreeOp]:
    """Ops with the same effect as `ops`, without the steps that later ones cancel or overwrite.

    Where `ops` build on changes that are not among them, they may come back as they are.
    """
    known = _KnownPart()
    try:
        taken = [known.take(op) for op in _with_patches_joined(ops)]
        start = known.tree.copy()
        for op in invert(taken):
            _apply_known(start, op)
    except Mismatch:
        return list(ops)
    last_placed = {op.id: op for op in ops if isinstance(op, Insert | Move)}
    rebuild = known.inserted.intersection(retyped(start, known.tree))
    net = diff(start, known.tree, rebuild, known.placed)
    if not all(map(known.tells_whole, net)):
        return list(ops)
    types = {op.id: op.notes.types for op in reversed(ops) if op.notes}
    for op in net:
        if isinstance(op, Insert | Move):
            # Unless its writer appended it, there may be siblings after it that no op tells of.
            op.appended &= op.id in last_placed and last_placed[op.id].appended
    return [_with_types(op, types) for op in known.patches(start) + net]


def _with_patches_joined(ops: Sequence[TreeOp]) -> Iterator[TreeOp]:
    """A long run of patches to one component then decodes its values once."""
    for patched_id, run in groupby(ops, lambda op: isinstance(op, Patch) and op.id):
        first, *rest = run
        if patched_id and isinstance(first, Patch):
            edits = [edit for op in rest if isinstance(op, Patch) for edit in op.edits]
            yield replace(first, edits=first.edits + edits)
        else:
            yield from (first, *rest)


def _with_types(op: TreeOp, types: dict[str, Any]) -> TreeOp:
    """A replay checks that it changes a component of the type that the first op on it found."""
    if isinstance(op, Set | Patch | Move) and types.get(op.id, False) is not False:
        op.notes = Notes(types=types[op.id])
    return op


class _KnownPart:
    def __init__(self) -> None:
        self.tree = Tree()
        self.placed: set[str] = set()
        """The ids that an op has put somewhere."""
        self.inserted: set[str] = set()
        """The ids whose properties and children are all known."""
        self._removed: set[str] = set()
        self._edits: dict[str, dict[str, list[Edit]]] = {}
        """By id and property, the edits inside values that are not known."""
        self._unnamed = count()

    def take(self, op: TreeOp) -> TreeOp:
        """Apply `op`, first adding what it reveals. Returns it with its indexes here."""
        if isinstance(op, Insert):
            self._reveal(op.path[:-1])
            op = replace(op, index=self._pad(op.parent, op.slot, op.index))
            self.inserted.update(op.nodes[::3])
            self.placed.update(op.nodes[::3])
        elif isinstance(op, Remove):
            op = replace(op, index=self._locate(op.path, op.slot, op.index))
            for each in op.nodes[::3]:
                self._edits.pop(each, None)
            self.inserted.difference_update(op.nodes[::3])
            self._removed.update(op.nodes[::3])
        elif isinstance(op, Move):
            old_index = self._locate(op.old_path, op.old_slot, op.old_index)
            self._reveal(op.path[:-1])
            is_sibling = (op.old_parent, op.old_slot) == (op.parent, op.slot)
            self._pad(op.parent, op.slot, (op.index or 0) + is_sibling)
            op = replace(op, old_index=old_index)
            self.placed.add(op.id)
        else:
            self._reveal(op.path)
            self._note_edits(op)
        _apply_known(self.tree, op)
        return op

    def _note_edits(self, op: Set | Patch) -> None:
        edits = self._edits.setdefault(op.id, {})
        if isinstance(op, Set):
            for name, _, _ in op.changes:
                edits.pop(name, None)
            return
        lines = self.tree.lines(op.id)
        replaced = set()
        for edit in op.edits:
            name = str(edit.keys[0])
            if len(edit.keys) == 1:
                edits.pop(name, None)
                replaced.add(name)
            elif name not in replaced and not value_in(lines, name):
                edits.setdefault(name, []).append(edit)

    def tells_whole(self, op: TreeOp) -> bool:
        """Whether an op of the net effect needs nothing that is unknown."""
        if isinstance(op, Insert):
            return self.inserted.issuperset(op.nodes[::3])
        if isinstance(op, Move):
            return op.id in self.placed and _UNKNOWN not in (op.slot, op.old_slot)
        return not isinstance(op, Remove) or self._removed.issuperset(op.nodes[::3])

    def patches(self, start: Tree) -> list[TreeOp]:
        return [
            Patch(each, [edit for run in edits.values() for edit in run], start.path(each))
            for each, edits in self._edits.items()
            if edits and each in self.tree and each in start
        ]

    def _reveal(self, path: Path) -> None:
        parent = TOP
        for each in path:
            if each not in self.tree:
                if parent in self.inserted:
                    raise Mismatch(f"No op has put {each!r} into {parent!r}.")
                self.tree.apply(Insert(each, [each, 0, ""], parent, slot=_UNKNOWN))
            elif self.tree.parent(each) != parent:
                raise Mismatch(f"No op has moved {each!r} into {parent!r}.")
            parent = each

    def _pad(self, parent: str, slot: str, length: int | None) -> int:
        """Add unnamed siblings until the list is as long as an op shows it to be."""
        missing = (length or 0) - len(self.tree.children(parent, slot))
        for _ in range(0 if parent in self.inserted else missing):
            unnamed = f"{_UNKNOWN}{next(self._unnamed)}"
            self.tree.apply(Insert(unnamed, [unnamed, 0, ""], parent, slot=slot))
        return min(length or 0, len(self.tree.children(parent, slot)))

    def _locate(self, path: Path, slot: str, index: int | None) -> int:
        """Give a component the place that an op found it in. Returns its index."""
        self._reveal(path)
        tree, component_id, index = self.tree, path[-1], index or 0
        parent, known_slot = tree.list_of(component_id)
        if known_slot == _UNKNOWN:
            self._pad(parent, slot, index + 1)
            sibling = tree.children(parent, slot)[index]
            if sibling.startswith(_UNKNOWN):
                tree.apply(Remove(sibling, [], index=index))
            tree.put(component_id, (parent, slot), index)
        elif known_slot != slot:
            raise Mismatch(f"No op has moved {component_id!r} into {slot!r}.")
        siblings = tree.children(parent, slot)
        return index if component_id in siblings[index : index + 1] else tree.index(component_id)


def _apply_known(tree: Tree, op: TreeOp) -> None:
    """Apply an op, but for its edits inside values that are not known."""
    if not isinstance(op, Patch):
        tree.apply(op)
        return
    for (name, is_whole), run in groupby(
        op.edits, lambda edit: (str(edit.keys[0]), len(edit.keys) == 1)
    ):
        if is_whole:
            tree.apply(Set(op.id, [(name, edit.old, edit.new) for edit in run]))
        elif op.id in tree and value_in(tree.lines(op.id), name):
            tree.apply(Patch(op.id, list(run)))
