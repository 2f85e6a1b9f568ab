"""Saving transactions as archives, and reading and deleting those.

Archives lie in another cluster slot than any app, so a tool that writes there first leaves a
receipt with its session, and then does only what is safe to repeat.
"""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from takeback.errors import Refused
from takeback.model.answers import Answer, Model, ToolCall, WriterId
from takeback.model.arguments import Arguments, Id, Page, Text
from takeback.model.entry_patches import is_entry_op, note_of
from takeback.model.flat import properties_of
from takeback.model.names import writer_of
from takeback.model.ops import Bare, Insert, RecordedOp
from takeback.model.refusals import refuse
from takeback.model.shapes.places import added_slots
from takeback.model.values import Json, dumps
from takeback.model.wording import whole_ops
from takeback.store.archive_format import check_ops, summary_of
from takeback.store.archives import read_archive, read_page, store_archives
from takeback.store.codec import as_meant
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.heads import Head, decode_transaction
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.history import PAGE_SIZE
from takeback.tools.writing import checked_name


class SaveTransaction(Arguments):
    tx_id: Id
    name: Text | None = None


class ArchiveSummary(Model):
    archive_id: str
    name: str | None
    source_tx_id: str
    op_count: int
    origin_writer: WriterId
    committed_at: int
    archived_at: int
    replay_count: int = 0
    app: str | None = None
    app_name: str | None = None
    shared: bool = False
    meta: Json | None = None
    shape: str | Json = "neo"


class Saved(ArchiveSummary, Answer):
    saved: bool


@tool(
    Saved,
    "write-locked",
    role="composition: copies a committed one to an archive",
    flag="saved",
    positional=["name"],
)
def save_transaction(call: Call, args: SaveTransaction) -> Flow[Json]:
    """Keep a committed transaction for good, to replay in any app. Answers its archiveId."""

    def find() -> Flow[Work]:
        found = yield from call.ask("session", {"verb": "find", "txId": args.tx_id})
        call.learn_shape(found)
        head, ops = decode_transaction(found["attached"][0])
        return Work(head, ops, found["writer"])

    return save(call, args.name, find)


class Work(NamedTuple):
    """What is to be saved."""

    head: Head
    ops: Sequence[RecordedOp]
    writer: str


def save(call: Call, name: str | None, find: Callable[[], Flow[Work]]) -> Flow[Json]:
    """Store what `find` gives as one archive, however often the request is sent."""
    name = checked_name(call, name)
    receipt = yield from call.remember({"archiveId": f"ar-{call.nonce}"}, needs_app=True)
    if "summary" not in receipt:
        try:
            # An earlier attempt may have stored it, and the transaction may have gone since.
            resent = receipt["archiveId"] != f"ar-{call.nonce}"
            archive = resent and (
                yield from read_archive(call.store, receipt["archiveId"], call.scope)
            )
        except Refused:
            archive = False
        if not archive:
            archive = _archive_of(call, (yield from find()), name, receipt)
            archive["appName"] = receipt.get("appName")
        yield from store_archives(call.store, [archive])
        receipt = yield from call.remember({"summary": dumps(summary_of(archive))}, final=True)
    return {"ok": True, "saved": True, **json.loads(receipt["summary"])}


def preview_archive(call: Call, name: str | None, work: Work) -> Json:
    """What `save` would answer, with nothing stored."""
    receipt = {"archiveId": f"ar-{call.nonce}", "now": work.head.committed_at}
    archive = _archive_of(call, work, checked_name(call, name), receipt)
    return {"ok": True, "saved": False, **summary_of(archive)}


def _archive_of(call: Call, work: Work, name: str | None, receipt: Message) -> Json:
    settings, head = call.store.settings, work.head
    if not work.ops:
        raise refuse("empty-transaction", settings)
    # What a redo only gave back to others is no part of the work.
    made = [as_meant(op) for op in work.ops]
    shown = whole_ops(made, head.tx_id, work.writer, settings.max_label_chars, call.shape)
    ops = [
        {field: op[field] for field in ("forward", "reverse", "label", "sequenceId")}
        for op in shown
    ]
    for archived, op in zip(ops, made, strict=True):
        if not isinstance(op, Bare) and op.notes and op.notes.types:
            archived["targetType"] = properties_of(op.notes.types)
        if is_entry_op(op):
            archived["entry"] = note_of(op)
        if isinstance(op, Insert) and not call.shape.plain and (added := added_slots(op.nodes)):
            archived["addedSlots"] = added
    archive = {
        "archiveId": receipt["archiveId"],
        "name": name or head.name,
        "sourceTxId": head.tx_id,
        "opCount": len(ops),
        "originWriter": writer_of(work.writer),
        "committedAt": head.committed_at,
        "archivedAt": receipt["now"],
        "app": call.keyspace.name,
        "meta": head.meta and json.loads(head.meta),
        "planned": len(ops) > settings.max_ops_per_transaction or None,
        "shape": None if call.shape.plain else call.shape.declared,
        "replayCount": 0,
        "ops": ops,
    }
    check_ops(archive, settings)
    return archive


class OneArchive(Arguments):
    archive_id: Id


class ArchivedOp(Model):
    forward: ToolCall
    reverse: ToolCall
    label: str
    sequence_id: str
    target_type: Json | None = None


class Archive(ArchiveSummary):
    ops: list[ArchivedOp]


class FoundArchive(Answer):
    archive: Archive


@tool(FoundArchive, "read", needs_app=False)
def get_archive(call: Call, args: OneArchive) -> Flow[Json]:
    """Read an archive with its ops."""
    yield from call.renew()
    return {
        "ok": True,
        "archive": (yield from read_archive(call.store, args.archive_id, call.scope)),
    }


class Archives(Answer):
    archives: list[ArchiveSummary]
    cursor: str | None
    total: int


@tool(Archives, "read", needs_app=False, positional=["cursor", "limit"])
def list_archives(call: Call, args: Page) -> Flow[Json]:
    """List archives, newest first."""
    yield from call.renew()
    page = yield from read_page(call.store, args.cursor, args.limit or PAGE_SIZE, call.scope)
    return {"ok": True, **page}


@tool(Answer, "admin", destructive=True, needs_app=False)
def delete_archive(call: Call, args: OneArchive) -> Flow[Json]:
    """Delete an archive. This cannot be undone."""
    store = call.store
    request = {"verb": "stamp", "id": args.archive_id}
    found = yield from store.ask("archive", store.archives, request)
    is_own = call.scope.covers(found["app"], found["appName"])
    if found["shared"] and not is_own:
        raise Refused(
            "out-of-scope", "This archive is shared with you, but is not yours to delete."
        )
    receipt = yield from call.remember({"stamp": is_own and found["stamp"]})
    if not receipt["stamp"]:
        raise refuse("archive-not-found", store.settings)
    if "deleted" not in receipt:
        request |= {"verb": "delete", "stamp": receipt["stamp"]}
        yield from store.ask("archive", store.archives, request, replicate=True)
        yield from call.remember({**receipt, "deleted": True}, final=True)
    return {"ok": True}
