"""The primitive ops that every change is made of, each with its inverse.

A fresh op says only what its writer wants. Once applied, it also holds what it found, which is all
that its inverse needs. Values are JSON text, with `""` for an absent one, and property names are
JSON-quoted text, so an op passes through Redis without any value being decoded.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

from takeback.model.flat import Nodes

Path = Sequence[str]
"""Ids from the top of a tree down to a component. It is empty in a fresh op."""

APPENDED = '"-"'
"""RFC 6902's step to the end of a list."""

PropertyChange = tuple[str, str, str]
"""A property's name, its old value and its new value."""


class Notes(NamedTuple):
    """What the scripts keep with an op for their own checks. Python only carries it."""

    before: Any = False
    after: Any = False
    meant: Any = False
    types: Any = False

    def inverse(self) -> "Notes":
        return Notes(self.after, self.before, self.meant, self.types)


@dataclass(slots=True)
class Set:
    """Writes or deletes whole properties."""

    id: str
    changes: list[PropertyChange]
    path: Path = ()
    seen: list[str] | None = None
    """How a hosted tree read each new value back, where that differs from what was written."""
    notes: Notes | None = None

    def inverse(self) -> "Set":
        swapped = [(name, new, old) for name, old, new in self.changes]
        return Set(self.id, swapped, self.path, self.seen, self.notes and self.notes.inverse())


Action = Literal["add", "remove", "replace"]
_OPPOSITE: dict[Action, Action] = {"add": "remove", "remove": "add", "replace": "replace"}


class Edit(NamedTuple):
    """One step of a patch. `keys` starts at the property's name, and list indexes are integers."""

    action: Action
    keys: Sequence[str | int]
    old: str
    new: str
    follower: str = ""
    """For an object's member that comes or goes, the name of the next one. Empty for the last.
    `APPENDED` for a list's item that was added at its end, whatever index that was."""

    def inverse(self) -> "Edit":
        return Edit(_OPPOSITE[self.action], self.keys, self.new, self.old, self.follower)


@dataclass(slots=True)
class Patch:
    """Edits parts of properties."""

    id: str
    edits: list[Edit]
    path: Path = ()
    seen: Any = None
    notes: Notes | None = None

    def inverse(self) -> "Patch":
        edits = [edit.inverse() for edit in reversed(self.edits)]
        return Patch(self.id, edits, self.path, self.seen, self.notes and self.notes.inverse())


class Instruction(NamedTuple):
    """One of RFC 6902's six operations. The script turns it into the edits that are recorded."""

    action: str
    keys: Sequence[str]
    old: str
    """In a replay, what the archived edit found there."""
    new: str
    source: Sequence[str]
    """Where a move or a copy takes its value from."""


@dataclass(slots=True)
class PatchRequest:
    """A patch as its writer gave it. Once applied, it is a `Patch`."""

    id: str
    instructions: list[Instruction]
    notes: Notes | None = None


@dataclass(slots=True)
class SubtreeOp:
    """What an insert and a remove both hold."""

    id: str
    nodes: Nodes
    """The subtree. A fresh remove does not know it yet."""
    parent: str = ""
    """Empty for an instance that has no parent."""
    index: int | None = None
    slot: str = ""
    """Which of the parent's child lists. Empty for the default one."""
    appended: bool = False
    """Its writer asked for no index, so a replay puts it last."""
    path: Path = ()
    seen: Nodes | None = None
    """How a hosted tree read the subtree back, where that differs from `nodes`."""
    token: str | None = None
    """Names the subtree while a hosted tree keeps it alive."""
    notes: Notes | None = None

    def _opposite(self) -> tuple[Any, ...]:
        place = self.parent, self.index, self.slot, False, self.path
        notes = self.notes and self.notes.inverse()
        return self.id, self.nodes, *place, self.seen, self.token, notes


@dataclass(slots=True)
class Insert(SubtreeOp):
    def inverse(self) -> "Remove":
        return Remove(*self._opposite())


@dataclass(slots=True)
class Remove(SubtreeOp):
    def inverse(self) -> Insert:
        return Insert(*self._opposite())


@dataclass(slots=True)
class Move:
    """`index` is the component's place afterwards."""

    id: str
    parent: str
    index: int | None = None
    slot: str = ""
    appended: bool = False
    path: Path = ()
    old_path: Path = ()
    old_index: int | None = None
    old_slot: str = ""
    seen: list[str] | None = None
    """The ids of its new neighbours."""
    notes: Notes | None = None

    @property
    def old_parent(self) -> str:
        return self.old_path[-2]

    def inverse(self) -> "Move":
        return Move(
            self.id,
            self.old_parent,
            self.old_index,
            self.old_slot,
            path=self.old_path,
            old_path=self.path,
            old_index=self.index,
            old_slot=self.slot,
            seen=self.seen,
            notes=self.notes and self.notes.inverse(),
        )


@dataclass(slots=True)
class Replacement:
    """A subtree written again. It is turned into the ops that lead to it before it is sent."""

    id: str
    nodes: Nodes
    based_on: int | None
    former: Nodes | None = None
    """In a replay, the subtree that the archive replaced."""
    notes: Notes | None = None


@dataclass(slots=True)
class Method:
    """A call to a hosted component's method. It is admitted like a write, and never recorded."""

    id: str
    call: str
    """`[method, args]` as JSON text."""
    path: Path = ()


@dataclass(slots=True)
class Bare:
    """An op that a harness recorded through the bare stacks. It means nothing to a tree."""

    label: str
    text: str
    """The op as the harness gave it, as JSON text."""


TreeOp = Set | Patch | Insert | Remove | Move
NewOp = TreeOp | PatchRequest
"""What a script can be asked to apply and record."""
Op = NewOp | Method
"""What a write tool compiles to."""
RecordedOp = TreeOp | Bare
"""What a transaction holds."""


def invert(ops: Sequence[TreeOp]) -> list[TreeOp]:
    """The ops that take applied `ops` back."""
    return [op.inverse() for op in reversed(ops)]


def as_seen(op: TreeOp) -> TreeOp:
    """An applied op with the values that a hosted tree read back, not those it was given."""
    if isinstance(op, Set) and op.seen:
        changes = [
            (name, old, new) for (name, old, _), new in zip(op.changes, op.seen, strict=True)
        ]
        return replace(op, changes=changes, seen=None)
    if isinstance(op, SubtreeOp) and op.seen:
        return replace(op, nodes=op.seen, seen=None)
    return op


def as_request(op: NewOp) -> NewOp:
    """An op without what it expects to find, which a script does not need in order to apply it."""
    if isinstance(op, Set):
        return Set(op.id, [(name, "", new) for name, _, new in op.changes])
    return Remove(op.id, []) if isinstance(op, Remove) else op


def tree_ops(ops: Iterable[RecordedOp]) -> list[TreeOp]:
    return [op for op in ops if not isinstance(op, Bare)]


AnyOp = TypeVar("AnyOp", bound=Op | Replacement)


def with_ids(op: AnyOp, id_map: Mapping[str, str]) -> AnyOp:
    """The op, with each id that is a key of `id_map` replaced by its value."""
    bound = replace(op, id=id_map.get(op.id, op.id))
    if isinstance(bound, Insert | Move):
        bound.parent = id_map.get(bound.parent, bound.parent)
    if isinstance(bound, Insert | Replacement):
        bound.nodes = list(bound.nodes)
        bound.nodes[::3] = [id_map.get(each, each) for each in bound.nodes[::3]]
    return bound
