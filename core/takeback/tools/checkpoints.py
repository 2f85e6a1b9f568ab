"""Named points that outlive sessions and the journal."""

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Answer, Model, WriterId
from takeback.model.arguments import Arguments, DryRun, Id, Page
from takeback.model.names import writer_of
from takeback.model.refusals import as_reply, invalid
from takeback.model.tree import Tree
from takeback.model.values import Json
from takeback.store.components import Components
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.history import PAGE_SIZE
from takeback.tools.routing import read_tree


class OneCheckpoint(Arguments):
    name: Id = Field(description="The checkpoint's name.")
    dry_run: DryRun = False


def _request(call: Call, verb: str, args: OneCheckpoint) -> Message:
    request = {"verb": verb, "name": args.name}
    return {**request, "dry": True} if args.dry_run else call.signed(request)


class CheckpointMade(Answer):
    name: str
    revision: int


@tool(CheckpointMade, "write-locked")
def create_checkpoint(call: Call, args: OneCheckpoint) -> Flow[Json]:
    """Name the present state of the tree, to read, diff or restore it later."""
    request = _request(call, "create", args)
    reply = yield from call.ask("checkpoint", request)
    while "revision" not in reply:
        try:
            copy = yield from _hosted_copy(call)
        except Refused as refusal:
            copy = {"decline": as_reply(refusal)}
        reply = yield from call.ask("checkpoint", {**request, **copy})
    return {"ok": True, "name": args.name, "revision": reply["revision"]}


def _hosted_copy(call: Call) -> Flow[Message]:
    """Redis keeps a copy of a hosted tree as of its last checkpoint. This brings it up to date."""
    kept = yield from call.ask("past", {"verb": "locate", "points": [], "hashes": True})
    snapshot = yield from read_tree(call.store, call.keyspace, {"verb": "snapshot"})
    copy = Components.of_hashes(*kept["attached"])
    return {
        "changes": copy.changes_to(Tree(snapshot["root"], snapshot["trees"])),
        "copyVersion": kept["copyVersion"],
        "nonce": call.nonce,
        "root": snapshot["root"],
        "revision": snapshot["revision"],
    }


class Checkpoint(Model):
    name: str
    revision: int
    at: int
    writer: WriterId


class Checkpoints(Answer):
    checkpoints: list[Checkpoint]
    cursor: str | None


@tool(Checkpoints, "read", positional=["cursor", "limit"])
def list_checkpoints(call: Call, args: Page) -> Flow[Json]:
    """List the app's checkpoints, newest first."""
    if args.cursor and not (
        args.cursor.isascii() and args.cursor.isdigit() and len(args.cursor) < 13
    ):
        raise invalid("cursor", "pass one back exactly as it was given")
    request = {"verb": "list", "before": args.cursor or None, "limit": args.limit or PAGE_SIZE}
    reply = yield from call.ask("past", request)
    checkpoints = [
        {"name": name, "revision": revision, "at": at, "writer": writer_of(writer)}
        for name, revision, at, writer in reply["checkpoints"]
    ]
    return {"ok": True, "checkpoints": checkpoints, "cursor": reply.get("cursor")}


@tool(Answer, "admin", destructive=True)
def delete_checkpoint(call: Call, args: OneCheckpoint) -> Flow[Json]:
    """Delete a checkpoint, and free the memory that only it needed. This cannot be undone."""
    reply = yield from call.ask("checkpoint", _request(call, "delete", args))
    if args.dry_run:
        return {"ok": True}
    request = {"verb": "drop_rows", "number": reply["number"]}
    while not reply.get("isDone"):
        cursor = reply.get("attached", ())
        reply = yield from call.store.ask("checkpoint", call.keyspace, request, *cursor)
    return {"ok": True}
