"""Listing the journal."""

import json
import math
import re
from typing import Any, NamedTuple

from pydantic import Field

from takeback.model.answers import Answer, HistoryEntry
from takeback.model.arguments import Id, Object, Page, Text
from takeback.model.lines import same_value
from takeback.model.names import escape, writer_of
from takeback.model.ops import Patch, RecordedOp, Set
from takeback.model.points import Point
from takeback.model.refusals import invalid
from takeback.model.shapes import Shape
from takeback.model.values import Json, dumps, quote_text
from takeback.model.wording import changes_of
from takeback.store.codec import decode_body
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.heads import Header
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.session import summary
from takeback.tools.timeline import Timeline
from takeback.tools.writing import checked_meta

PAGE_SIZE = 50
_SIEVED_AT_A_TIME = 500


def parse_cursor(cursor: Any) -> tuple[str, int]:
    """The app's epoch and an entry's number."""
    match = isinstance(cursor, str) and re.fullmatch(r"([0-9]{1,18})-([0-9]{1,11})", cursor)
    if not match:
        raise invalid("cursor", "pass one back exactly as it was given")
    return match[1], int(match[2])


def entry_of(header: Header, ops: list[RecordedOp], max_label_chars: int, shape: Shape) -> Json:
    entry = {
        "event": header.event,
        "writer": writer_of(header.writer),
        "at": header.at,
        "revision": header.revision,
    }
    if not header.head:
        return {**entry, "txId": None, "name": None, "labels": []}
    return {**entry, **summary(header.head, ops, header.writer, max_label_chars, shape)}


class Listed(NamedTuple):
    """An entry of the history, with what has become of its transaction since."""

    cursor: str
    header: Header
    body: bytes
    state: str | None
    reverted_by: str | None


def read_entries(call: Call, request: Message) -> Flow[tuple[list[Listed], str | None]]:
    """One page from `lua/scripts/history.lua`, and the cursor of the next."""
    reply = yield from call.ask("history", request)
    call.learn_shape(reply)
    epoch, bodies = reply["epoch"], reply.get("attached", ())
    entries = [
        Listed(f"{epoch}-{number}", Header.decode(header, number), body, state or None, by or None)
        for (number, header, state, by), body in zip(reply["entries"], bodies, strict=True)
    ]
    return entries, f"{epoch}-{reply['cursor']}" if "cursor" in reply else None


def revision_range(timeline: Timeline) -> Message:
    """The points `since` and `until` as `read_entries` takes them."""
    return {
        bound: timeline.require_reach(timeline.moments[field].revision, field)
        for field, bound in (("since", "after"), ("until", "upTo"))
        if field in timeline.moments
    }


def has_meta(header: Header, wanted: Json) -> bool:
    """Whether the transaction's `meta` has all of these members."""
    meta = json.loads(header.head.meta) if header.head and header.head.meta else {}
    return all(
        name in meta and same_value(dumps(meta[name]), dumps(wanted[name])) for name in wanted
    )


def _writes_property(op: RecordedOp, name: str, component_id: str | None) -> bool:
    if not isinstance(op, Set | Patch) or component_id not in (None, op.id):
        return False
    if isinstance(op, Set):
        return any(name == changed for changed, _, _ in op.changes)
    return any(name == edit.keys[0] for edit in op.edits)


class ListHistory(Page):
    component_id: Id | None = None
    agent_id: Id | None = None
    session_id: Id | None = None
    tx_id: Id | None = None
    since: Point | None = Field(default=None, description="Only what came after this point.")
    until: Point | None = Field(default=None, description="Only what came up to this point.")
    property: Text | None = Field(default=None, description="Only what set or patched this one.")
    meta: Object | None = Field(default=None, description="Members that its meta must have.")
    changes: bool = Field(default=False, description="Add before-and-after values to each entry.")
    max_ops: int | None = Field(
        default=None, ge=1, description="End the page, even empty, after looking at this many ops."
    )

    def matches(self, header: Header, ops: list[RecordedOp]) -> bool:
        """The filters that the journal has no index for."""
        if self.session_id not in (None, writer_of(header.writer)["sessionId"]):
            return False
        if self.meta and not has_meta(header, self.meta):
            return False
        name = self.property and quote_text(self.property)
        return not name or any(_writes_property(op, name, self.component_id) for op in ops)


class History(Answer):
    entries: list[HistoryEntry]
    cursor: str | None


@tool(History, "read", positional=["cursor", "limit", "component_id", "agent_id"])
def list_history(call: Call, args: ListHistory) -> Flow[Json]:
    """List what every writer did in this app, newest first, with each transaction's state."""
    checked_meta(call, args.meta)
    filters = {
        "c": args.component_id,
        "a": args.agent_id and escape(args.agent_id),
        "t": args.tx_id,
    }
    limit, is_sieved = args.limit or PAGE_SIZE, args.session_id or args.meta or args.property
    request: Message = {
        "limit": _SIEVED_AT_A_TIME if is_sieved else limit,
        "names": [index + name for index, name in filters.items() if name],
    }
    if args.since or args.until:
        points = {"since": args.since, "until": args.until}
        request |= revision_range((yield from Timeline.locate(call, points)))
    entries: list[Json] = []
    cursor, ops_left = args.cursor, args.max_ops or math.inf
    while True:
        if cursor:
            request["epoch"], request["from"] = parse_cursor(cursor)
        page, cursor = yield from read_entries(call, request)
        for listed in page:
            if ops_left <= 0:
                return {"ok": True, "entries": entries, "cursor": listed.cursor}
            ops = decode_body(listed.body)
            ops_left -= len(ops) or 1
            if not args.matches(listed.header, ops):
                continue
            if len(entries) == limit:
                return {"ok": True, "entries": entries, "cursor": listed.cursor}
            entry = entry_of(listed.header, ops, call.store.settings.max_label_chars, call.shape)
            entry |= {"state": listed.state, "revertedBy": listed.reverted_by}
            entries.append(
                {**entry, "changes": changes_of(ops, call.shape)} if args.changes else entry
            )
        # A page may be short, but without `maxOps` it is empty only at the end.
        if cursor is None or entries:
            return {"ok": True, "entries": entries, "cursor": cursor}
