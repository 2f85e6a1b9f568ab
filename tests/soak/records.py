"""The files of a run: each writer's history, each app's journal, and the final state."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from pydantic_core import from_json, to_json

_TAIL_BYTES = 16_384


@dataclass(slots=True)
class Call:
    number: int
    session: str
    at: int
    """Milliseconds, before it was first sent. Redis runs on the same clock."""
    tool: str
    args: dict
    answer: dict | None = None
    """None: the outcome is unknown."""

    @property
    def outcome(self):
        return "unknown" if self.answer is None else "done" if self.answer["ok"] else "refused"

    @property
    def is_idle(self):
        """An undo or a redo that found nothing left to do, and only crossed to the other stack."""
        count = {"undo": "reverted", "redo": "reapplied"}.get(self.tool)
        return self.outcome == "done" and self.answer.get(count) == 0


class Entry(NamedTuple):
    event: str
    agent: str
    session: str
    at: int
    tx_id: str | None
    changes: list
    ops: int
    revision: int
    reverted: list
    """The transactions that a revert takes back."""


def history_path(folder, writer):
    return folder / f"writer-{writer}.jsonl"


def journal_path(folder, app):
    return folder / f"journal-{app}.jsonl"


def final_path(folder):
    return folder / "final.json"


def line(row):
    return to_json(row) + b"\n"


def _calls(lines):
    """A call is a list. An object after it is its answer."""
    calls = []
    for row in map(from_json, lines):
        if isinstance(row, list):
            calls.append(Call(*row))
        elif calls:
            calls[-1].answer = row
    return calls


def read_history(folder, writer):
    with history_path(folder, writer).open("rb") as file:
        return _calls(each for each in file if each.endswith(b"\n"))


def read_journal(folder, app):
    with journal_path(folder, app).open("rb") as file:
        yield from (Entry(*from_json(each)) for each in file)


def _tail(path):
    """The last whole lines, and the file's length without a line that a kill has cut short."""
    with path.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        data = file.read()
    lines = data.split(b"\n")[1 if start else 0 : -1]
    return lines, start + data.rfind(b"\n") + 1


def last_call(path):
    calls = _calls(_tail(path)[0][-2:])
    return calls[-1] if calls else None


class History:
    """Unbuffered, so that whatever was sent is on record when the process is killed."""

    def __init__(self, path):
        os.truncate(path, _tail(path)[1])
        self.last = last_call(path)
        self._file = path.open("ab", buffering=0)

    def note_call(self, call):
        self._file.write(line([call.number, call.session, call.at, call.tool, call.args]))

    def note_answer(self, call):
        self._file.write(line(call.answer))
