"""Replaying an archive."""

from contextlib import suppress
from typing import NamedTuple

from pydantic import Field

from takeback.errors import Refused, Unavailable
from takeback.model.answers import Previewable, Written
from takeback.model.arguments import BasedOn, DryRun, Force, IdMap
from takeback.model.names import LASTING_PREFIX
from takeback.model.ops import Insert, Move, NewOp, Replacement, SubtreeOp
from takeback.model.references import References
from takeback.model.refusals import as_reply, invalid
from takeback.model.shapes import Shape
from takeback.model.values import Json, dumps, quote_text
from takeback.store.archive_format import ArchiveCompiler, compile_replay, shape_of_archive
from takeback.store.archives import read_unless_known
from takeback.store.codec import WireOp, encode_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.archives import OneArchive
from takeback.tools.declaration import tool
from takeback.tools.replacing import expand_archived
from takeback.tools.routing import change, declined, outcome_of

_MOST_ARCHIVES_KEPT, _MOST_CHARS_KEPT = 32, 256 * 1024
_MOST_POSSIBLE_REFERENCES = 100


class _Compiled(NamedTuple):
    digest: str
    ops: list[WireOp]
    mentioned: set[str]
    references: References


def _mentioned(ops: list[NewOp | Replacement]) -> set[str]:
    ids = {op.id for op in ops} | {op.parent for op in ops if isinstance(op, Insert | Move)}
    return ids.union(*(op.nodes[::3] for op in ops if isinstance(op, SubtreeOp | Replacement)))


def _check_shape(archived: Shape, present: Shape) -> None:
    if not archived.same_as(present):
        message = (
            f"This archive was saved from an app of the shape {archived}, and this app has the"
            f" shape {present}. Replay it into an app of its own shape."
        )
        raise Refused("shape-mismatch", message, shape=archived.declared)


def _read_compiled(
    call: Call, archive_id: str, id_map: dict[str, str]
) -> Flow[tuple[Json, _Compiled]]:
    """The archive with its ops, which are cached: checking them is a third of a replay's time."""
    store, key = call.store, (archive_id, call.shape_text)
    compiled: _Compiled | None = store.compiled.get(key)
    known = compiled.digest if compiled else None
    archive, digest = yield from read_unless_known(store, archive_id, call.scope, known)
    if compiled is None or digest != known:
        _check_shape(shape_of_archive(archive), call.shape)
        compiler = ArchiveCompiler(store.settings, call.nonce, call.shape)
        given = compile_replay(archive, compiler)
        ops = yield from expand_archived(call, given, id_map)
        references = References(ops, call.shape)
        compiled = _Compiled(digest, encode_ops(ops), _mentioned(given), references)
        differs_each_time = compiler.made_ids or any(isinstance(op, Replacement) for op in given)
        if len(dumps(archive["ops"])) <= _MOST_CHARS_KEPT and not differs_each_time:
            if len(store.compiled) >= _MOST_ARCHIVES_KEPT:
                store.compiled.clear()
            store.compiled[key] = compiled
    return archive, compiled


def _request(archive: Json, compiled: _Compiled, id_map: dict[str, str]) -> Message:
    if unknown := next((key for key in id_map if key not in compiled.mentioned), None):
        raise invalid(
            "idMap", f"the archive does not mention {unknown!r}. See get_archive for its ids"
        )
    writer = archive["originWriter"]
    return {
        "ops": compiled.ops,
        "idMap": id_map,
        "references": [(key, quote_text(id_map.get(key, key))) for key in compiled.references.ids],
        "planned": archive.get("planned") or len(compiled.ops) > archive["opCount"],
        "name": archive["name"],
        "source": {
            "replayOf": archive["archiveId"],
            "sourceTxId": archive["sourceTxId"],
            "sourceWriter": [writer["agentId"], writer["sessionId"]],
        },
    }


class Replay(OneArchive):
    id_map: IdMap = None
    force: Force = False
    based_on: BasedOn = None


class ReplayTransaction(Replay):
    dry_run: DryRun = False


class Replayed(Written, Previewable):
    replayed: bool
    ops: int
    source_archive_id: str
    id_map: dict[str, str]
    possible_references: list[Json] = Field(
        default=[], description="Strings that equal a replaced id, and were left as they are."
    )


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
    store, possible = call.store, []
    try:
        archive, compiled = yield from _read_compiled(call, args.archive_id, args.id_map or {})
        request = {**_request(archive, compiled, args.id_map or {}), "force": args.force}
        request |= {"separator": call.shape.id_separator, "idName": quote_text(call.shape.id)}
        possible = compiled.references.possible
    except Refused as refusal:
        request = declined({}, refusal)
    try:
        reply = yield from change(call, "replay", request, args.based_on, args.dry_run)
    except Refused as refusal:
        is_job = call.id.startswith(LASTING_PREFIX) and not args.dry_run
        if not is_job or refusal.reason not in ("unknown-app", "out-of-memory"):
            raise
        # These two refusals leave no receipt, so a stalled worker could still apply the job after
        # it was reported as refused. Store the refusal as the receipt now, which raises it. If the
        # replay has landed meanwhile, this returns its answer instead.
        receipt = {"verb": "remember", "bare": True, "lasting": True, "answer": as_reply(refusal)}
        reply = yield from call.ask("session", call.signed(receipt))
    if not args.dry_run:
        # The replay has happened. An outage now costs only the count, and is not reported.
        with suppress(Unavailable):
            count = {"verb": "count", "id": args.archive_id, "txId": reply["txId"]}
            yield from store.ask("archive", store.archives, count)
    id_map = dict(reply["idMap"])
    left = [
        {**each, "componentId": id_map.get(each["componentId"], each["componentId"])}
        for each in possible
        if id_map.get(each["value"], each["value"]) != each["value"]
    ]
    return {
        **outcome_of(reply),
        "replayed": True,
        "ops": reply["ops"],
        "sourceArchiveId": args.archive_id,
        "idMap": id_map,
        "possibleReferences": left[:_MOST_POSSIBLE_REFERENCES],
    }
