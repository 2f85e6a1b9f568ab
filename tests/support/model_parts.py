"""What the model of `tests.support.model` is made of: components, writes and transactions."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

ABSENT = type("Absent", (), {"__repr__": lambda _: "ABSENT"})()
# The one property that holds an object. Each of its keys has an author of its own.
OBJECT, KEYS = "opts", ("p", "q")
PLACE = "place"
IN_EFFECT, UNDONE, REVERTED, OPEN = "in-effect", "undone", "reverted", "open"


class Impossible(Exception):
    """A call cannot go on, even with force. The arguments are the reasons that fit."""


@dataclass
class Verdict:
    obstacles: list = field(default_factory=list)
    """Later work, as (component id, cell, the write that made it or None). Force passes it."""
    doubtful: bool = False
    """The rules allow both a refusal as `changed-since` and the model's outcome."""
    unspecified: bool = False
    """The rules do not say what the tree is afterwards."""
    misses_its_work: bool = False
    """A component is gone, or an obstacle is taken back or older than the expected write."""


@dataclass(eq=False)
class Transaction:
    agent: str
    state: str = IN_EFFECT
    edits: list = field(default_factory=list)
    targets: list = field(default_factory=list)
    """What it reverts, newest first. A revert has no edits of its own."""
    reverted_by: "Transaction | None" = None
    is_revert: bool = False
    crossings: int = 0
    """How often its writer has undone or redone it."""
    was_undone_by_force: bool = False


@dataclass(eq=False)
class Target:
    """A revert's own copy of a transaction. It is void once that one's writer has acted on it."""

    transaction: Transaction
    crossings: int
    edits: list
    targets: list
    is_whole: bool = True
    """It has never taken later work along, so its edits are the transaction's own and no more."""

    @classmethod
    def of(cls, transaction, original=None):
        original = original or transaction
        targets = [cls.of(each.transaction, each) for each in original.targets]
        is_whole = getattr(original, "is_whole", True)
        edits = (
            copies(original.edits) if original is transaction else [*map(replace, original.edits)]
        )
        return cls(transaction, original.crossings, edits, targets, is_whole)


def copies(edits):
    """For a revert, which is not excused by the force that the edits' own writer once used."""
    return [replace(edit, was_forced_out=False) for edit in edits]


def reached_by(targets):
    """The transactions that a revert is about, once for each time."""
    return [each for one in targets for each in (one.transaction, *reached_by(one.targets))]


@dataclass(eq=False)
class Write:
    transaction: Transaction
    made_at: int
    applied_at: int = 0

    def __repr__(self):
        return f"a write by {self.transaction.agent}"


class Held(NamedTuple):
    value: object
    write: Write | None


NOTHING = Held(ABSENT, None)


@dataclass(eq=False)
class Place:
    parent: "Component | None"
    slot: str | None
    write: Write | None
    precedes: dict = field(default_factory=dict, repr=False)
    """For each sibling's place at the times when this one was left: was this one before it?"""
    stands_for: "Place | None" = field(default=None, repr=False)
    """The place that was meant, where force made do with another parent of the same id."""

    def original(self):
        return self.stands_for or self


@dataclass(eq=False)
class Component:
    id: str
    place: Place = field(repr=False)
    cells: dict = field(repr=False)
    children: tuple = field(default=(), repr=False)
    is_unsettled: bool = False
    """It came back and left again within one call, so its index has not been seen yet."""
    was_mistaken: bool = False
    """Force has put another component's work on it. Whether that is in the way is left open."""

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def path(self):
        parent = self.place.parent
        return (*parent.path(), self.id) if parent else (self.id,)

    def row(self, slot):
        return [child for child in self.children if child.place.slot == slot]

    def properties(self):
        held = {cell: each.value for cell, each in self.cells.items() if each.value is not ABSENT}
        found = {cell[0]: value for cell, value in held.items() if len(cell) == 1}
        if OBJECT in found:
            found[OBJECT] = {cell[1]: value for cell, value in held.items() if len(cell) == 2}
        return found

    def tree(self):
        tree = {"id": self.id, **self.properties()}
        for child in self.children:
            tree.setdefault(child.place.slot, []).append(child.tree())
        return tree

    def contents(self):
        """Everything in the subtree that has an author."""
        found = {}
        for each in self.walk():
            found[each, PLACE] = each.place
            found |= {(each, cell): held for cell, held in each.cells.items() if held != NOTHING}
        return found


def made_at(held):
    return held.write.made_at if held and held.write else 0


def cells_of(properties):
    cells = {(name,): value for name, value in properties.items()}
    if OBJECT in properties:
        whole = properties[OBJECT]
        cells[OBJECT,] = whole if whole is ABSENT else {}
        cells |= {(OBJECT, k): whole if whole is ABSENT else whole.get(k, ABSENT) for k in KEYS}
    return cells


@dataclass(eq=False)
class Edit:
    """One op. It holds cells, a place, or the contents of a subtree, where None means absent."""

    kind: str
    write: Write
    component: Component
    made: object
    """What it left, and so what taking it back expects to find."""
    beneath: object
    """What it replaced when it was last applied."""
    taken: object = None
    """What taking it back found, which is more than `made` after force. A redo brings it back."""
    taken_from: Component | None = None
    taken_at: int = 0
    was_forced_out: bool = False
    was_forced_in: bool = False
    beneath_before_force: object = None
