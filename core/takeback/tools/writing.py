"""Tools that change the tree: direct writes, `apply`, and taking transactions back."""

import json
from typing import Any

from pydantic import Field, SkipValidation

from takeback.errors import Refused
from takeback.model.answers import Answer, Previewable, Written
from takeback.model.arguments import (
    Arguments,
    CallMethod,
    CreateComponent,
    CreateInstance,
    DryRun,
    Force,
    Id,
    MoveComponent,
    RemoveComponent,
    SetInstanceProperties,
    Text,
    Write,
    WriteOp,
)
from takeback.model.compiler import Compiler
from takeback.model.ops import Insert, Method
from takeback.model.refusals import refuse
from takeback.model.values import Json
from takeback.model.wording import changes_of
from takeback.settings import MOST_OPS
from takeback.store.codec import decode_ops, encode_op, encode_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import RECORDED, tool
from takeback.tools.routing import change


def checked_name(call: Call, name: str | None) -> str | None:
    name = name.strip() if name else None
    if name and len(name) > call.store.settings.max_label_chars:
        raise refuse("max-label-length", call.store.settings)
    return name or None


def with_changes(answer: Json, reply: Message) -> Json:
    """A dry run's reply has the ops as they would be applied."""
    if "applied" in reply:
        answer["changes"] = changes_of(decode_ops(reply["applied"]))
    return answer


def write(call: Call, args: Write) -> Flow[Json]:
    op = Compiler(call.store.settings, call.nonce).compile(args)
    is_method = isinstance(op, Method)
    request = {"verb": "method" if is_method else "write", "ops": [encode_op(op)]}
    try:
        reply = yield from change(call, request)
    except Refused as refusal:
        refusal.details.pop("opIndex", None)
        raise
    if is_method:
        return {"ok": True, "undoable": False, "result": json.loads(reply["result"])}
    if "ids" in reply:
        return {"ok": True, "id": reply["ids"][0], "txId": reply["txId"]}
    return {"ok": True, "txId": reply["txId"]}


class Created(Written):
    id: str


@tool(Created, "write-locked", role=RECORDED, positional=["index"])
def create_component(call: Call, args: CreateComponent) -> Flow[Json]:
    """Add a component, with any children in config.items, to a parent. Answers its id."""
    return write(call, args)


@tool(Created, "write-locked", role=RECORDED, positional=["ntype", "config", "parent_id"])
def create_instance(call: Call, args: CreateInstance) -> Flow[Json]:
    """Create an instance by ntype or className. It needs no parent: a store, for example."""
    return write(call, args)


@tool(Written, "write-locked", role=RECORDED, destructive=True)
def remove_component(call: Call, args: RemoveComponent) -> Flow[Json]:
    """Remove a component with everything in it. Undo brings it all back."""
    return write(call, args)


@tool(Written, "write-locked", role=RECORDED, destructive=True, positional=["index"])
def move_component(call: Call, args: MoveComponent) -> Flow[Json]:
    """Move a component to a parent. index is its place afterwards."""
    return write(call, args)


@tool(Written, "write-locked", role=RECORDED, destructive=True, positional=["properties", "unset"])
def set_instance_properties(call: Call, args: SetInstanceProperties) -> Flow[Json]:
    """Set properties of an instance, and delete those named in unset."""
    return write(call, args)


class MethodCalled(Answer):
    undoable: bool
    tx_id: str | None = None
    id: str | None = None
    result: Any = None


@tool(
    MethodCalled,
    "admin",
    role="`add [config]` and `destroy [true]` are recorded; other methods are only locked",
    destructive=True,
    positional=["args"],
)
def call_method(call: Call, args: CallMethod) -> Flow[Json]:
    """Call a method of an instance in a hosted app. Only add and destroy can be undone."""
    answer = yield from write(call, args)
    answer.setdefault("undoable", True)
    return answer


class Apply(Arguments):
    ops: list[WriteOp] = Field(max_length=MOST_OPS, fail_fast=True)
    name: Text | None = None
    dry_run: DryRun = False


class Applied(Written, Previewable):
    ops: int
    results: SkipValidation[list[Json]]


@tool(Applied, "write-locked", role=RECORDED, destructive=True, positional=["name"])
def apply(call: Call, args: Apply) -> Flow[Json]:
    """Run many writes in one call, all or nothing. One undo takes them all back."""
    settings = call.store.settings
    ops = Compiler(settings, call.nonce).compile_all(args.ops)
    if not ops:
        raise refuse("empty-transaction", settings)
    request = {"verb": "write", "ops": encode_ops(ops), "name": checked_name(call, args.name)}
    reply = yield from change(call, request, args.dry_run)
    tx_id, ids = reply["txId"], iter(reply.get("ids", ()))
    results = [
        {"ok": True, "id": next(ids), "txId": tx_id}
        if isinstance(op, Insert)
        else {"ok": True, "txId": tx_id}
        for op in ops
    ]
    return with_changes({"ok": True, "txId": tx_id, "ops": len(ops), "results": results}, reply)


class UndoOrRedo(Arguments):
    force: Force = False
    dry_run: DryRun = False


class Undone(Previewable):
    undone: bool
    tx_id: str | None = None
    reverted: int = 0
    reason: str | None = None


@tool(
    Undone,
    "write-locked",
    role="committed → undone",
    flag="undone",
    destructive=True,
    positional=["force"],
    falsy_on="nothing-to-undo",
)
def undo(call: Call, args: UndoOrRedo) -> Flow[Json]:
    """Take back your newest transaction. Refused if that would lose someone's later change."""
    reply = yield from change(call, {"verb": "undo", "force": args.force}, args.dry_run)
    answer = {"ok": True, "undone": True, "txId": reply["txId"], "reverted": reply["ops"]}
    return with_changes(answer, reply)


class Redone(Previewable):
    redone: bool
    tx_id: str | None = None
    reapplied: int = 0
    reason: str | None = None


@tool(
    Redone,
    "write-locked",
    role="undone → committed",
    flag="redone",
    destructive=True,
    positional=["force"],
    falsy_on="nothing-to-redo",
)
def redo(call: Call, args: UndoOrRedo) -> Flow[Json]:
    """Apply again the transaction that you undid last."""
    reply = yield from change(call, {"verb": "redo", "force": args.force}, args.dry_run)
    answer = {"ok": True, "redone": True, "txId": reply["txId"], "reapplied": reply["ops"]}
    return with_changes(answer, reply)


class Rollback(Arguments):
    force: Force = False


class RolledBack(Written):
    rolled_back: bool
    reverted: int


@tool(
    RolledBack,
    "write-locked",
    role="drops the open one, and takes its changes back",
    flag="rolledBack",
    destructive=True,
    positional=["force"],
)
def rollback_transaction(call: Call, args: Rollback) -> Flow[Json]:
    """Drop the open transaction and take its changes back."""
    reply = yield from change(call, {"verb": "rollback", "force": args.force})
    return {"ok": True, "rolledBack": True, "txId": reply["txId"], "reverted": reply["ops"]}


class RevertTransaction(Arguments):
    tx_id: Id
    force: Force = False
    dry_run: DryRun = False


class Reverted(Written, Previewable):
    reverted: int
    revert_of: str


@tool(Reverted, "write-locked", role="lands as a new one", destructive=True, positional=["force"])
def revert_transaction(call: Call, args: RevertTransaction) -> Flow[Json]:
    """Take back any transaction in the history, whoever made it, as a new undoable one."""
    request = {
        "verb": "revert",
        "txId": args.tx_id,
        "force": args.force,
        "name": f"revert {args.tx_id}"[: call.store.settings.max_label_chars],
        "source": {"revertOf": args.tx_id},
    }
    reply = yield from change(call, request, args.dry_run)
    answer = {"ok": True, "txId": reply["txId"], "reverted": reply["ops"], "revertOf": args.tx_id}
    return with_changes(answer, reply)
