"""Tools that change the tree: direct writes, `apply`, and taking transactions back."""

import json

from takeback.errors import Refused
from takeback.model import arguments
from takeback.model.compiler import Compiler
from takeback.model.ops import Insert, Method
from takeback.model.refusals import refuse
from takeback.model.values import Json
from takeback.model.wording import changes_of
from takeback.store.codec import decode_ops, encode_op, encode_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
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


def write(call: Call, args: arguments.Write) -> Flow[Json]:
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


def call_method(call: Call, args: arguments.CallMethod) -> Flow[Json]:
    answer = yield from write(call, args)
    answer.setdefault("undoable", True)
    return answer


def apply(call: Call, args: arguments.Apply) -> Flow[Json]:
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


def undo(call: Call, args: arguments.UndoOrRedo) -> Flow[Json]:
    reply = yield from change(call, {"verb": "undo", "force": args.force}, args.dry_run)
    answer = {"ok": True, "undone": True, "txId": reply["txId"], "reverted": reply["ops"]}
    return with_changes(answer, reply)


def redo(call: Call, args: arguments.UndoOrRedo) -> Flow[Json]:
    reply = yield from change(call, {"verb": "redo", "force": args.force}, args.dry_run)
    answer = {"ok": True, "redone": True, "txId": reply["txId"], "reapplied": reply["ops"]}
    return with_changes(answer, reply)


def rollback_transaction(call: Call, args: arguments.Rollback) -> Flow[Json]:
    reply = yield from change(call, {"verb": "rollback", "force": args.force})
    return {"ok": True, "rolledBack": True, "txId": reply["txId"], "reverted": reply["ops"]}


def revert_transaction(call: Call, args: arguments.RevertTransaction) -> Flow[Json]:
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
