"""Where a timeline puts its marks: a column for each step, and a lane for each agent.

Columns follow the order of revisions rather than the clock, because agents write in bursts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from takeback.results import Checkpoint, HistoryEntry

_STEP_WIDTH = 24
_LETTER_WIDTH, _LETTERS = 7, 16
_ROOM_FOR_A_TIME = 110


@dataclass(frozen=True)
class Column:
    revision: int
    at: int
    left: int
    width: int
    shows_time: bool
    entry: HistoryEntry | None
    checkpoint: str | None
    """A column with neither an entry nor a checkpoint is the app's start."""


@dataclass(frozen=True)
class Chart:
    agents: list[str]
    columns: list[Column]
    width: int


def chart(
    entries: Sequence[HistoryEntry], checkpoints: Sequence[Checkpoint], started_at: int | None
) -> Chart:
    """`entries` are newest first. `started_at` is given if there are no older ones."""
    marks: list[tuple[int, int, HistoryEntry | None, str | None]] = [
        *([(0, started_at, None, None)] if started_at else []),
        *((each.revision, each.at, each, None) for each in reversed(entries)),
        *((each.revision, each.at, None, each.name) for each in checkpoints),
    ]
    columns: list[Column] = []
    left, next_time_at = 0, 0
    for revision, at, entry, checkpoint in sorted(marks, key=lambda mark: mark[:2]):
        letters = 0 if entry else min(len(checkpoint or "start"), _LETTERS)
        width = _STEP_WIDTH + letters * _LETTER_WIDTH
        shows_time = left >= next_time_at
        columns.append(Column(revision, at, left, width, shows_time, entry, checkpoint))
        if shows_time:
            next_time_at = left + _ROOM_FOR_A_TIME
        left += width
    agents = sorted({entry.writer.agent_id for entry in entries})
    return Chart(agents, columns, max(left, next_time_at - _STEP_WIDTH))
