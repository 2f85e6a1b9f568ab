"""Saving transactions, and replaying them.

Archives lie in another cluster slot than any app, so a tool that writes there first leaves a
receipt with its session, and then does only what is safe to repeat.
"""

import json
from contextlib import suppress

from takeback.errors import Refused, Unavailable
from takeback.model.answers import Answer, Model, Previewable, ToolCall, WriterId, Written
from takeback.model.arguments import Arguments, DryRun, Id, IdMap, Page, Text
from takeback.model.names import LASTING_PREFIX, writer_of
from takeback.model.refusals import as_reply, refuse
from takeback.model.values import Json, dumps
from takeback.model.wording import whole_ops
from takeback.store.archive_format import (
    SUMMARY_FIELDS,
    ArchiveCompiler,
    check_ops,
    compile_forward,
    to_stored,
)
from takeback.store.codec import WireOp, decode_ops, encode_ops
from takeback.store.context import Call, Store
from takeback.store.flow import Flow
from takeback.store.heads import COMMITTED_AT, NAME
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.history import PAGE_SIZE
from takeback.tools.routing import change, declined
from takeback.tools.writing import checked_name, with_changes

_MOST_ARCHIVES_KEPT, _MOST_CHARS_KEPT = 32, 256 * 1024


def read_archive(store: Store, archive_id: str) -> Flow[Json]:
    request = {"verb": "get", "id": archive_id}
    return _from_stored((yield from store.ask("archive", store.archives, request)))


def read_page(store: Store, cursor: str | None, limit: int) -> Flow[Json]:
    request = {"verb": "list", "before": cursor or None, "limit": limit}
    reply = yield from store.ask("archive", store.archives, request)
    archives = [_from_stored(each) for each in reply["archives"]]
    return {"archives": archives, "cursor": reply.get("cursor"), "total": reply["total"]}


def store_archives(store: Store, archives: list[Json], check_only: bool = False) -> Flow[int]:
    request = {"verb": "store", "archives": list(map(to_stored, archives)), "dry": check_only}
    reply = yield from store.ask("archive", store.archives, request, replicate=True)
    return int(reply["stored"])


def _from_stored(stored: Message) -> Json:
    archive = {**json.loads(stored["summary"]), "replayCount": stored["replays"]}
    if "ops" in stored:
        archive["ops"] = json.loads(stored["ops"])
    return archive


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
    name = checked_name(call, args.name)
    receipt = yield from call.remember({"archiveId": f"ar-{call.nonce}"}, needs_app=True)
    if "summary" not in receipt:
        try:
            # An earlier attempt may have stored it, and the transaction may have gone since.
            resent = receipt["archiveId"] != f"ar-{call.nonce}"
            archive = resent and (yield from read_archive(call.store, receipt["archiveId"]))
        except Refused:
            archive = False
        archive = archive or (yield from _archive_of(call, args.tx_id, name, receipt))
        yield from store_archives(call.store, [archive])
        summary = dumps({field: archive[field] for field in SUMMARY_FIELDS})
        receipt = yield from call.remember({"summary": summary}, final=True)
    return {"ok": True, "saved": True, **json.loads(receipt["summary"])}


def _archive_of(call: Call, tx_id: str, name: str | None, receipt: Message) -> Flow[Json]:
    settings = call.store.settings
    found = yield from call.ask("session", {"verb": "find", "txId": tx_id})
    applied = decode_ops(found["applied"])
    ops = [
        {field: op[field] for field in ("forward", "reverse", "label", "sequenceId")}
        for op in whole_ops(applied, tx_id, found["writer"], settings.max_label_chars)
    ]
    check_ops(ops, settings)
    return {
        "archiveId": receipt["archiveId"],
        "name": name or found["head"][NAME] or None,
        "sourceTxId": tx_id,
        "opCount": len(ops),
        "originWriter": writer_of(found["writer"]),
        "committedAt": found["head"][COMMITTED_AT],
        "archivedAt": receipt["now"],
        "replayCount": 0,
        "ops": ops,
    }


class OneArchive(Arguments):
    archive_id: Id


class ArchivedOp(Model):
    forward: ToolCall
    reverse: ToolCall
    label: str
    sequence_id: str


class Archive(ArchiveSummary):
    ops: list[ArchivedOp]


class FoundArchive(Answer):
    archive: Archive


@tool(FoundArchive, "read", needs_app=False)
def get_archive(call: Call, args: OneArchive) -> Flow[Json]:
    """Read an archive with its ops."""
    yield from call.renew()
    return {"ok": True, "archive": (yield from read_archive(call.store, args.archive_id))}


class Archives(Answer):
    archives: list[ArchiveSummary]
    cursor: str | None
    total: int


@tool(Archives, "read", needs_app=False, positional=["cursor", "limit"])
def list_archives(call: Call, args: Page) -> Flow[Json]:
    """List archives, newest first."""
    yield from call.renew()
    return {"ok": True, **(yield from read_page(call.store, args.cursor, args.limit or PAGE_SIZE))}


@tool(Answer, "admin", destructive=True, needs_app=False)
def delete_archive(call: Call, args: OneArchive) -> Flow[Json]:
    """Delete an archive. This cannot be undone."""
    store = call.store
    request = {"verb": "stamp", "id": args.archive_id}
    receipt = yield from call.remember((yield from store.ask("archive", store.archives, request)))
    if not receipt["stamp"]:
        raise refuse("archive-not-found", store.settings)
    if "deleted" not in receipt:
        request |= {"verb": "delete", "stamp": receipt["stamp"]}
        yield from store.ask("archive", store.archives, request, replicate=True)
        yield from call.remember({**receipt, "deleted": True}, final=True)
    return {"ok": True}


def _read_compiled(call: Call, archive_id: str) -> Flow[tuple[Json, list[WireOp]]]:
    """A widget is replayed again and again, and checking its ops is a third of a replay's time."""
    store = call.store
    digest, ops = store.compiled.get(archive_id, ("", []))
    request = {"verb": "get", "id": archive_id, "known": digest}
    stored = yield from store.ask("archive", store.archives, request)
    archive = _from_stored(stored)
    if "ops" in stored:
        compiler = ArchiveCompiler(store.settings, call.nonce)
        ops = encode_ops(compile_forward(archive["ops"], compiler))
        if len(stored["ops"]) <= _MOST_CHARS_KEPT and not compiler.made_ids:
            if len(store.compiled) >= _MOST_ARCHIVES_KEPT:
                store.compiled.clear()
            store.compiled[archive_id] = stored["digest"], ops
    return archive, ops


class ReplayTransaction(OneArchive):
    id_map: IdMap = None
    dry_run: DryRun = False


class Replayed(Written, Previewable):
    replayed: bool
    ops: int
    source_archive_id: str
    id_map: dict[str, str]


@tool(
    Replayed,
    "write-locked",
    role="composition: lands as a new one",
    flag="replayed",
    destructive=True,
    positional=["id_map"],
)
def replay_transaction(call: Call, args: ReplayTransaction) -> Flow[Json]:
    """Apply an archive here as one new, undoable transaction. idMap binds another parent."""
    store = call.store
    request: Message = {"verb": "replay", "idMap": args.id_map or {}}
    try:
        archive, request["ops"] = yield from _read_compiled(call, args.archive_id)
    except Refused as refusal:
        request = declined(request, refusal)
    else:
        request["name"] = archive["name"]
        request["source"] = {
            "replayOf": args.archive_id,
            "sourceTxId": archive["sourceTxId"],
            "sourceWriter": [archive["originWriter"][part] for part in ("agentId", "sessionId")],
        }
    try:
        reply = yield from change(call, request, args.dry_run)
    except Refused as refusal:
        is_job = call.id.startswith(LASTING_PREFIX) and not args.dry_run
        if not is_job or refusal.reason not in ("unknown-app", "out-of-memory"):
            raise
        # These two leave no receipt, and a stalled worker may yet send the same replay. This
        # raises the refusal once it stands, or answers for a replay that has landed meanwhile.
        receipt = {"verb": "remember", "bare": True, "lasting": True, "answer": as_reply(refusal)}
        reply = yield from call.ask("session", call.signed(receipt))
    if not args.dry_run:
        # The replay has happened: a count that is one short must not make it look in doubt.
        with suppress(Unavailable):
            count = {"verb": "count", "id": args.archive_id, "txId": reply["txId"]}
            yield from store.ask("archive", store.archives, count)
    answer = {
        "ok": True,
        "replayed": True,
        "txId": reply["txId"],
        "ops": reply["ops"],
        "sourceArchiveId": args.archive_id,
        "idMap": dict(reply["idMap"]),
    }
    return with_changes(answer, reply)
