"""Who has changed what since some point, and whose work a list of ops would take back."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from takeback.model.ops import Move, Patch, Set, TreeOp

# An aspect of a component is one of its properties, by its quoted name, or one of these.
PLACE, EXISTENCE = "place", "existence"


class Author(NamedTuple):
    writer: str
    """Empty for a person who edited a hosted tree directly."""
    tx_id: str


PERSON = Author("", "")


class Obstacle(NamedTuple):
    op_index: int
    component_id: str
    aspect: str
    author: Author


def aspects_of(op: TreeOp) -> Iterator[tuple[str, str]]:
    """The components that an op changes, each with what it changes of them."""
    if isinstance(op, Set):
        yield from ((op.id, name) for name, _, _ in op.changes)
    elif isinstance(op, Patch):
        yield from ((op.id, str(edit.keys[0])) for edit in op.edits)
    elif isinstance(op, Move):
        yield op.id, PLACE
    else:
        yield from ((each, EXISTENCE) for each in op.nodes[::3])


class Work:
    """By component and aspect, the latest change of each writer, oldest first."""

    def __init__(self) -> None:
        self._authors: dict[str, dict[str, dict[str, Author]]] = {}

    def note(self, component_id: str, aspect: str, author: Author) -> None:
        authors = self._authors.setdefault(component_id, {}).setdefault(aspect, {})
        authors.pop(author.writer, None)
        authors[author.writer] = author

    def note_ops(self, ops: Iterable[TreeOp], author: Author) -> None:
        for op in ops:
            for component_id, aspect in aspects_of(op):
                self.note(component_id, aspect, author)

    def placed(self) -> set[str]:
        """The components that someone has moved, created or removed."""
        return {
            each
            for each, aspects in self._authors.items()
            if PLACE in aspects or EXISTENCE in aspects
        }

    def obstacles(self, ops: Iterable[TreeOp], is_other: Callable[[str], bool]) -> list[Obstacle]:
        """What `ops` would overwrite, move, remove or bring back of the other writers' work."""
        found: dict[tuple[str, str], Obstacle] = {}
        for index, op in enumerate(ops):
            for component_id, aspect in aspects_of(op):
                changed = self._authors.get(component_id, {})
                # A component that comes or goes takes all of its aspects with it.
                for each in changed if aspect == EXISTENCE else (aspect, EXISTENCE):
                    # The latest writer is named, since it is their work that is there to lose.
                    for writer, author in reversed(changed.get(each, {}).items()):
                        if is_other(writer):
                            named = each if aspect == EXISTENCE else aspect
                            obstacle = Obstacle(index, component_id, named, author)
                            found.setdefault((component_id, named), obstacle)
        return list(found.values())
