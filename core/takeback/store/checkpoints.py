"""Reading what was saved for a checkpoint. `lua/checkpoints/saving.lua` explains the rows."""

from typing import NamedTuple

from takeback.errors import Refused
from takeback.model.authorship import Author, Work
from takeback.store.components import SEPARATOR, text_of
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.transport.command import Command

_ROWS_PER_PAGE = 1000
_LENGTH, _FIELD = 24, 32


class Saved(NamedTuple):
    """By field, each value as it was at the checkpoint. None stands for an absent one."""

    props: dict[bytes, bytes | None]
    links: dict[bytes, bytes | None]
    marks: list[tuple[bytes, bytes]]
    """Who has changed what since, whether or not it was taken back again."""

    def writers(self) -> set[str]:
        return set(map(text_of, {author.partition(b" ")[0] for _, author in self.marks}))

    def work(self) -> Work:
        work = Work()
        for field, author in self.marks:
            component_id, aspect, _ = map(text_of, field.split(SEPARATOR))
            work.note(component_id, aspect, Author(*text_of(author).split(" ", 1)))
        return work


def read_saved(keyspace: Keyspace, name: str, number: int) -> Flow[Saved]:
    """Read the present hashes first: whatever has changed in them by then has its row."""
    saved = Saved({}, {}, [])
    key, order = keyspace.prefix + b"saved", keyspace.prefix + b"checkpoint-order"
    start = b"[%012d" % number
    while True:
        page = (b"ZRANGEBYLEX", key, start, b"+", b"LIMIT", b"0", b"%d" % _ROWS_PER_PAGE)
        rows, score = yield [Command(page, key), Command((b"ZSCORE", order, name.encode()), order)]
        if score is None or float(score) != number:
            raise Refused("checkpoint-not-found", f"The checkpoint {name!r} has just been deleted.")
        for row in rows:
            end = _FIELD + int(row[_LENGTH:_FIELD])
            letter, field = row[_FIELD : _FIELD + 1], row[_FIELD + 1 : end]
            value = row[end + 1 :] if len(row) > end else None
            if letter == b"w":
                saved.marks.append((field, row[end + 1 :]))
            else:
                (saved.props if letter == b"p" else saved.links).setdefault(field, value)
        if len(rows) < _ROWS_PER_PAGE:
            return saved
        start = b"[" + rows[-1][:end] + b">"
