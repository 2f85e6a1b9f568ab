"""Tools for a writer's stacks, locks and session. None of them touches the tree."""

from typing import Any

from takeback.errors import Refused
from takeback.model import arguments
from takeback.model.names import writer_of
from takeback.model.ops import RecordedOp
from takeback.model.values import Json
from takeback.model.wording import label_of
from takeback.store.codec import decode_ops
from takeback.store.context import Call, Store
from takeback.store.flow import Flow
from takeback.store.heads import head_fields
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message
from takeback.tools.writing import checked_name


def _transition(call: Call, verb: str, **fields: Any) -> Flow[Message]:
    return call.ask("transition", call.signed({"verb": verb, **fields}))


def begin_transaction(call: Call, args: arguments.BeginTransaction) -> Flow[Json]:
    name = checked_name(call, args.name)
    if not name:
        raise Refused("name-required", "name: give the transaction a name that says what it does.")
    reply = yield from _transition(call, "begin", txId=f"tx-{call.nonce}", name=name)
    return {"ok": True, "opened": True, "txId": reply["txId"]}


def commit_transaction(call: Call, args: arguments.NoArguments) -> Flow[Json]:
    reply = yield from _transition(call, "commit")
    return {"ok": True, "committed": True, "txId": reply["txId"], "ops": reply["ops"]}


def abort_transaction(call: Call, args: arguments.NoArguments) -> Flow[Json]:
    reply = yield from _transition(call, "abort")
    return {"ok": True, "aborted": True, "txId": reply["txId"], "kept": reply["ops"]}


def discard_transaction(call: Call, args: arguments.DiscardTransaction) -> Flow[Json]:
    return {"ok": True, **(yield from _transition(call, "discard", txId=args.tx_id))}


def release_locks(call: Call, args: arguments.NoArguments) -> Flow[Json]:
    return {"ok": True, **(yield from _transition(call, "release"))}


def heartbeat(call: Call, args: arguments.NoArguments) -> Flow[Json]:
    yield from call.ask("session", {"verb": "heartbeat"})
    return {"ok": True}


def disconnect(call: Call, args: arguments.NoArguments) -> Flow[Json]:
    return {"ok": True, **(yield from call.ask("session", call.signed({"verb": "disconnect"})))}


def summary(head: list[Any], ops: list[RecordedOp], writer: str, max_label_chars: int) -> Json:
    """What stacks and history both say of a transaction."""
    fields = head_fields(head)
    if "replayOf" in fields:
        fields["replayWriter"] = writer_of(writer)
    return {**fields, "labels": [label_of(op, max_label_chars) for op in ops]}


def list_transactions(call: Call, args: arguments.NoArguments) -> Flow[Json]:
    return read_stacks(call.store, call.keyspace, call.writer, renew=True)


def read_stacks(store: Store, keyspace: Keyspace, writer: str, renew: bool) -> Flow[Json]:
    request = {"verb": "list", "writer": writer, "onlooker": not renew}
    reply = yield from store.ask("session", keyspace, request)

    def show(transaction: list[Any], status: str) -> Json:
        head, ops = transaction
        fields = summary(head, decode_ops(ops), writer, store.settings.max_label_chars)
        return {**fields, "status": status, "opCount": len(ops)}

    return {
        "ok": True,
        "open": show(reply["open"], "open") if "open" in reply else None,
        "committed": [show(each, "committed") for each in reply["undo"]],
        "redo": [show(each, "undone") for each in reply["redo"]],
    }
