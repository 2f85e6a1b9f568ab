"""Reading a stretch of an app's journal, in pages so that Redis serves others in between."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from takeback.errors import Refused
from takeback.model.authorship import Author, Work
from takeback.model.collector import collector_paused
from takeback.model.ops import TreeOp
from takeback.store.codec import decode_ops, unpack_all
from takeback.store.flow import Flow
from takeback.store.heads import Head
from takeback.store.keys import Keyspace
from takeback.transport.command import Command

ENTRIES_PER_PAGE = 1000
_TAKING_BACK = ("undo", "rollback")


class Entry(NamedTuple):
    """One call that changed the tree."""

    number: int
    event: str
    writer: str
    stored_head: list[Any]
    ops: list[TreeOp]

    @property
    def tx_id(self) -> str:
        return str(self.stored_head[0])

    @property
    def takes_back(self) -> bool:
        """Whether its writer undid or rolled back the transaction here."""
        return self.event in _TAKING_BACK


def read_changes(
    keyspace: Keyspace, epoch: str, after: int, upto: int, segment_ends: Iterable[int]
) -> Flow[list[Entry]]:
    """The entries in that range which changed the tree, oldest first.

    A page ends where a segment does, which bounds its bytes however large its entries are.
    """
    key, entries = keyspace.prefix + b"journal", []
    ends = {*range(after, upto, ENTRIES_PER_PAGE), *segment_ends, upto}
    for before, last in pairwise(sorted(end for end in ends if after <= end <= upto)):
        first = before + 1
        bounds = (f"{epoch}-{number}".encode() for number in (first, last))
        page = yield Command((b"XRANGE", key, *bounds), key)
        if len(page) <= last - first:
            message = "That part of the history was trimmed while it was read. Ask for a later one."
            raise Refused("history-trimmed", message)
        entries += _changes_in(first, [fields for _, fields in page])
    return entries


@collector_paused()
def _changes_in(first: int, page: list[list[bytes]]) -> list[Entry]:
    """The body of an entry that changed the tree is one packed list, so a page unpacks at once."""
    headers = unpack_all(b"".join([fields[1] for fields in page]))
    changed = [
        (number, header, fields[3])
        for number, (header, fields) in enumerate(zip(headers, page, strict=True), first)
        if header[5]
    ]
    bodies = unpack_all(b"".join([body for _, _, body in changed]))
    return [
        Entry(number, header[0], header[1], header[4], decode_ops(wires))
        for (number, header, _), wires in zip(changed, bodies, strict=True)
    ]


def work_in_effect(entries: Iterable[Entry]) -> Work:
    """Who changed what, leaving out each change that a later one of these entries took back."""
    standing: dict[str, list[Entry]] = {}
    for entry in entries:
        earlier = standing.setdefault(entry.tx_id, [])
        is_opposite = earlier and earlier[0].takes_back != entry.takes_back
        if is_opposite and _op_count(earlier) == len(entry.ops):
            del standing[entry.tx_id]
        else:
            earlier.append(entry)
    for tx_id, own in reversed(list(standing.items())):
        targets = (
            []
            if tx_id not in standing or own[0].takes_back
            else Head.decode(own[0].stored_head).reverted_ids
        )
        reverted = [entry for target in targets for entry in standing.get(target, ())]
        if reverted and _op_count(reverted) == _op_count(own):
            for each in (tx_id, *targets):
                standing.pop(each, None)
    return work_of(entry for own in standing.values() for entry in own)


def work_of(entries: Iterable[Entry]) -> Work:
    work = Work()
    for entry in entries:
        work.note_ops(entry.ops, Author(entry.writer, entry.tx_id))
    return work


def _op_count(entries: list[Entry]) -> int:
    return sum(len(entry.ops) for entry in entries)
