"""The part of a tree that fits on a page."""

from collections import deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from takeback_workers.dashboard.components import Component

LEVELS = 12
_CHILDREN_OF_THE_TOP = 200
_CHILDREN_FURTHER_DOWN = 25


@dataclass(frozen=True)
class Gap:
    """A run of children that have no row."""

    count: int
    page_start: int
    """The `skip` that shows them under their parent, next to the rows on this page."""


@dataclass
class Row:
    component: Component
    children: list["Row | Gap"] = field(default_factory=list)

    @property
    def has_gaps(self) -> bool:
        return any(isinstance(child, Gap) for child in self.children)


def outline(
    top: Component,
    pinned: Container[str],
    rows: int,
    skip: int = 0,
) -> Row:
    """About `rows` descendants, level by level, without the top's first `skip` children.

    A child whose id is `pinned` always gets a row, wherever it is among its siblings.
    """
    top_row = Row(top)
    waiting = deque([(top_row, 1)])
    while waiting:
        row, level = waiting.popleft()
        children = row.component.children
        shown: list[int] = []
        if level < LEVELS:
            first, most = (
                (skip, _CHILDREN_OF_THE_TOP) if level == 1 else (0, _CHILDREN_FURTHER_DOWN)
            )
            window = range(len(children))[first : first + min(most, rows)]
            rows -= len(window)
            kept = (index for index, child in enumerate(children) if child.id in pinned)
            shown = sorted({*window, *kept})
        row.children = _with_gaps(children, shown)
        waiting.extend((child, level + 1) for child in row.children if isinstance(child, Row))
    return top_row


def _with_gaps(children: Sequence[Component], shown: list[int]) -> list[Row | Gap]:
    parts: list[Row | Gap] = []
    following = 0
    for index in [*shown, len(children)]:
        if index > following:
            leads_back = following == 0 and index < len(children)
            start = max(index - _CHILDREN_OF_THE_TOP, 0) if leads_back else following
            parts.append(Gap(index - following, start))
        if index < len(children):
            parts.append(Row(children[index]))
        following = index + 1
    return parts
