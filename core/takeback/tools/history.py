"""Listing the journal."""

import re
from typing import Any

from pydantic import Field

from takeback.model.answers import Answer, HistoryEntry
from takeback.model.arguments import Id, Page
from takeback.model.compiler import invalid
from takeback.model.names import escape, writer_of
from takeback.model.ops import RecordedOp
from takeback.model.values import Json
from takeback.model.wording import changes_of
from takeback.store.codec import decode_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.session import summary

PAGE_SIZE = 50


def parse_cursor(cursor: Any) -> tuple[str, int]:
    """The app's epoch and an entry's number."""
    match = isinstance(cursor, str) and re.fullmatch(r"([0-9]{1,18})-([0-9]{1,11})", cursor)
    if not match:
        raise invalid("cursor", "pass one back exactly as it was given")
    return match[1], int(match[2])


def entry_of(header: list[Any], ops: list[RecordedOp], max_label_chars: int) -> Json:
    event, writer, at, _, head, _ = header
    entry = {"event": event, "writer": writer_of(writer), "at": at}
    if not head:
        return {**entry, "txId": None, "name": None, "labels": []}
    return {**entry, **summary(head, ops, writer, max_label_chars)}


class ListHistory(Page):
    component_id: Id | None = None
    agent_id: Id | None = None
    tx_id: Id | None = None
    changes: bool = Field(default=False, description="Add before-and-after values to each entry.")


class History(Answer):
    entries: list[HistoryEntry]
    cursor: str | None


@tool(History, "read", positional=["cursor", "limit", "component_id", "agent_id"])
def list_history(call: Call, args: ListHistory) -> Flow[Json]:
    """List what every writer did in this app, newest first."""
    filters = {
        "c": args.component_id,
        "a": args.agent_id and escape(args.agent_id),
        "t": args.tx_id,
    }
    request: Message = {
        "limit": args.limit or PAGE_SIZE,
        "names": [index + name for index, name in filters.items() if name],
        "full": args.changes,
    }
    if args.cursor:
        request["epoch"], request["from"] = parse_cursor(args.cursor)
    reply = yield from call.ask("history", request)
    entries = []
    for header, stored in reply["entries"]:
        ops = decode_ops(stored)
        entries.append(entry_of(header, ops, call.store.settings.max_label_chars))
        if args.changes:
            entries[-1]["changes"] = changes_of(ops)
    return {"ok": True, "entries": entries, "cursor": reply.get("cursor")}
