"""Tools for a writer's stacks, locks and session. None of them touches the tree."""

from itertools import islice
from typing import Any, Literal

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Answer, Changed, LockInfo, Provenance, Written
from takeback.model.arguments import Arguments, Id, Meta, NoArguments, Text
from takeback.model.names import writer_of
from takeback.model.ops import RecordedOp
from takeback.model.shapes import Shape, stored_shape
from takeback.model.values import Json
from takeback.model.wording import label_of
from takeback.store.context import Call, Store
from takeback.store.flow import Flow
from takeback.store.heads import Head, decode_transaction
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.writing import checked_meta, checked_name

_MOST_LOCKS_LISTED = 10_000


def _transition(call: Call, verb: str, **fields: Any) -> Flow[Message]:
    return call.ask("transition", call.signed({"verb": verb, **fields}))


class BeginTransaction(Arguments):
    name: Text | None = Field(default=None, description="What it does, in a few words. Required.")

    meta: Meta = None


class Opened(Written):
    opened: bool


@tool(Opened, "write-locked", role="opens one", flag="opened", required=["name"])
def begin_transaction(call: Call, args: BeginTransaction) -> Flow[Json]:
    """Open a named transaction: the writes until commit_transaction undo as one."""
    name = checked_name(call, args.name)
    if not name:
        raise Refused("name-required", "name: give the transaction a name that says what it does.")
    reply = yield from _transition(
        call, "begin", txId=f"tx-{call.nonce}", name=name, meta=checked_meta(call, args.meta)
    )
    return {"ok": True, "opened": True, "txId": reply["txId"]}


class Committed(Changed):
    committed: bool
    ops: int
    unrecorded: list[Json] = Field(default=[], description="Calls that an undo will not cover.")


@tool(Committed, "write-locked", role="commits the open one, and clears redo", flag="committed")
def commit_transaction(call: Call, args: NoArguments) -> Flow[Json]:
    """Close the open transaction and put it on your undo stack."""
    reply = yield from _transition(call, "commit")
    return {"ok": True, "committed": True, **reply}


class Aborted(Written):
    aborted: bool
    kept: int


@tool(
    Aborted,
    "write-locked",
    role="drops the open one; its changes stay",
    flag="aborted",
    destructive=True,
)
def abort_transaction(call: Call, args: NoArguments) -> Flow[Json]:
    """Drop the open transaction but KEEP its changes. To take them back, roll back instead."""
    reply = yield from _transition(call, "abort")
    return {"ok": True, "aborted": True, "txId": reply["txId"], "kept": reply["ops"]}


class DiscardTransaction(Arguments):
    tx_id: Id


@tool(Written, "write-locked", role="drops an entry from the stacks", destructive=True)
def discard_transaction(call: Call, args: DiscardTransaction) -> Flow[Json]:
    """Drop an entry that cannot be undone from your stacks, leaving the tree as it is."""
    return {"ok": True, **(yield from _transition(call, "discard", txId=args.tx_id))}


class Released(Answer):
    released: int


@tool(Released, "write-locked")
def release_locks(call: Call, args: NoArguments) -> Flow[Json]:
    """Let other writers change what you have written. Call it when you are done."""
    return {"ok": True, **(yield from _transition(call, "release"))}


class Locks(Answer):
    locks: list[LockInfo]


@tool(Locks, "read")
def list_locks(call: Call, args: NoArguments) -> Flow[Json]:
    """List who holds which subtree, and until when."""
    yield from call.ask("session", {"verb": "heartbeat"})
    return {"ok": True, "locks": (yield from read_locks(call.store, call.keyspace))}


def read_locks(store: Store, keyspace: Keyspace) -> Flow[list[Json]]:
    reply = yield from store.ask("app", keyspace, {"verb": "locks", "limit": _MOST_LOCKS_LISTED})
    return [{**lock, "writer": writer_of(lock["writer"])} for lock in reply["locks"]]


@tool(Answer, "read")
def heartbeat(call: Call, args: NoArguments) -> Flow[Json]:
    """Keep your session alive. It does not extend locks."""
    yield from call.ask("session", {"verb": "heartbeat"})
    return {"ok": True}


class Disconnected(Released):
    swept: bool
    tx_id: str | None = Field(default=None, description="The open transaction that was aborted.")
    kept: int = 0


@tool(
    Disconnected, "write-locked", role="drops the stacks, and aborts the open one", destructive=True
)
def disconnect(call: Call, args: NoArguments) -> Flow[Json]:
    """End your session: your locks and stacks go, and the tree stays."""
    return {"ok": True, **(yield from call.ask("session", call.signed({"verb": "disconnect"})))}


def summary(
    head: Head, ops: list[RecordedOp], writer: str, max_label_chars: int, shape: Shape
) -> Json:
    """What stacks and history both say of a transaction."""
    fields = head.fields()
    if "replayOf" in fields:
        fields["replayWriter"] = writer_of(writer)
    return {**fields, "labels": [label_of(op, max_label_chars, shape) for op in ops]}


class TransactionSummary(Provenance):
    tx_id: str
    name: str | None
    status: Literal["open", "committed", "undone"]
    op_count: int
    labels: list[str]


class Transactions(Answer):
    open: TransactionSummary | None
    committed: list[TransactionSummary]
    redo: list[TransactionSummary]


@tool(Transactions, "read")
def list_transactions(call: Call, args: NoArguments) -> Flow[Json]:
    """List your open transaction, undo stack and redo stack, newest last."""
    return read_stacks(call.store, call.keyspace, call.writer, renew=True)


def stacked(reply: Message) -> dict[str, list[tuple[Head, list[RecordedOp]]]]:
    """The transactions that the session script has listed, by their status."""
    transactions = map(decode_transaction, reply.get("attached", ()))
    stacks = {"open": "open", "committed": "undo", "undone": "redo"}
    return {
        status: list(islice(transactions, reply.get(stack, 0))) for status, stack in stacks.items()
    }


def read_stacks(store: Store, keyspace: Keyspace, writer: str, renew: bool) -> Flow[Json]:
    request = {"verb": "list", "writer": writer, "onlooker": not renew}
    reply = yield from store.ask("session", keyspace, request)
    most_chars, shape = store.settings.max_label_chars, stored_shape(reply.get("shape"))
    opened, committed, undone = (
        [
            {
                **summary(head, ops, writer, most_chars, shape),
                "status": status,
                "opCount": head.op_count,
            }
            for head, ops in transactions
        ]
        for status, transactions in stacked(reply).items()
    )
    return {
        "ok": True,
        "open": opened[0] if opened else None,
        "committed": committed,
        "redo": undone,
    }
