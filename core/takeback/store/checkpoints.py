"""Reading what was saved for a checkpoint. `lua/checkpoints/saving.lua` explains the rows."""

from collections import Counter
from typing import NamedTuple

from takeback.model.authorship import Author, Work
from takeback.store.components import SEPARATOR, text_of
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace

_LENGTH, _FIELD = 24, 32
_MODULUS = 2**48


class Saved(NamedTuple):
    """By field, each value as it was at the checkpoint. None stands for an absent one."""

    props: dict[bytes, bytes | None]
    links: dict[bytes, bytes | None]
    marks: list[tuple[bytes, bytes]]
    """Who has changed what since. What was taken back again is left out."""

    def writers(self) -> set[str]:
        return set(map(text_of, {author.partition(b" ")[0] for _, author in self.marks}))

    def work(self) -> Work:
        work = Work()
        for field, author in self.marks:
            component_id, aspect, _ = map(text_of, field.split(SEPARATOR))
            work.note(component_id, aspect, Author(*text_of(author).split(" ", 1)))
        return work


def read_saved(store: Store, keyspace: Keyspace, name: str, number: int) -> Flow[Saved]:
    """Read the present tree first: whatever has changed in it by then has its row."""
    saved, request = Saved({}, {}, []), {"verb": "rows", "name": name, "number": number}
    cursor: list[bytes] = []
    balances: dict[bytes, tuple[int, bytes]] = {}
    while True:
        reply = yield from store.ask("past", keyspace, request, *cursor)
        rows, sums, *cursor = reply["attached"]
        present_sums = map(int, sums)
        for row in rows:
            end = _FIELD + int(row[_LENGTH:_FIELD])
            letter, field = row[_FIELD : _FIELD + 1], row[_FIELD + 1 : end]
            if letter == b"w":  # a row without a sum, which apps may still hold
                saved.marks.append((field, row[end + 1 :]))
            elif letter == b"s":
                sum_then, _, author = row[end + 1 :].partition(b" ")
                balances.setdefault(field, (next(present_sums) - int(sum_then), author))
            else:
                value = row[end + 1 :] if len(row) > end else None
                (saved.props if letter == b"p" else saved.links).setdefault(field, value)
        if reply["isDone"]:
            saved.marks.extend(_in_effect(balances))
            return saved


def _in_effect(balances: dict[bytes, tuple[int, bytes]]) -> list[tuple[bytes, bytes]]:
    """An agent's changes and others' reverts of them cancel out. See `checkpoints/authors.lua`."""

    def owner_of(field: bytes) -> bytes:
        aspect, _, agents = field.rpartition(SEPARATOR)
        return aspect + SEPARATOR + agents.partition(b":")[0]

    totals: Counter[bytes] = Counter()
    for field, (balance, _) in balances.items():
        totals[owner_of(field)] += balance
    return [
        (field, author)
        for field, (balance, author) in balances.items()
        if balance and totals[owner_of(field)] % _MODULUS
    ]
