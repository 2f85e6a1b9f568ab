"""A transaction's head, and a journal entry's header, as `lua/prelude/layout.lua` lays them out."""

import json
from typing import Any, NamedTuple

from takeback.model.ops import RecordedOp
from takeback.model.values import Json
from takeback.store.codec import decode_op, unpack_all


class Head(NamedTuple):
    tx_id: str
    name: str | None
    committed_at: int | None
    op_count: int
    source: Json
    """Where a replay, a revert or a restore came from."""
    meta: str | None
    """JSON text."""
    unrecorded: list[Json]
    reverted_ids: list[str]
    """If it is a revert, the transactions that it takes back."""
    is_revert: bool = False
    """It stays one when nothing is left for it to take back."""

    @classmethod
    def decode(cls, stored: list[Any]) -> "Head":
        padded: list[Any] = [*stored, False, False, False, False]
        tx_id, name, committed_at, count, source, meta, unrecorded, flips = padded[:8]
        reverted = [flip[0] for flip in flips or () if flip[1] != flip[2] == tx_id]
        if flips is False and source and "revertOf" in source:  # format 1
            reverted = [source["revertOf"]]
        return cls(
            tx_id,
            name or None,
            committed_at or None,
            count,
            source or {},
            meta or None,
            unrecorded or [],
            reverted,
            flips is not False or bool(reverted),
        )

    def fields(self) -> Json:
        """What stacks and history both say of the transaction."""
        fields = {"txId": self.tx_id, "name": self.name, **self.source}
        if "sourceWriter" in fields:
            agent_id, session_id = self.source["sourceWriter"]
            fields["sourceWriter"] = {"agentId": agent_id, "sessionId": session_id}
        if len(self.reverted_ids) > 1:
            fields["revertOfAll"] = self.reverted_ids
        if self.meta:
            fields["meta"] = json.loads(self.meta)
        if self.unrecorded:
            fields["unrecorded"] = self.unrecorded
        return fields


class Header(NamedTuple):
    event: str
    writer: str
    at: int
    head: Head | None
    changed: bool
    """The entry's ops changed the tree at that moment. A commit only repeats its writes."""
    revision: int

    @classmethod
    def decode(cls, stored: list[Any], number: int) -> "Header":
        """An entry of format 1 has no revision, and its own number stands for one."""
        padded: list[Any] = [*stored, number]
        event, writer, at, _, head, changed, revision = padded[:7]
        return cls(event, writer, at, Head.decode(head) if head else None, changed, revision)


def decode_transaction(record: bytes) -> tuple[Head, list[RecordedOp]]:
    head, *calls = unpack_all(record)
    return Head.decode(head), [decode_op(wire) for call in calls for wire in call]
