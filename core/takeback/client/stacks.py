"""The stack authority alone, for a harness that keeps its own state and applies ops itself."""

from collections.abc import Mapping
from typing import Any

from takeback.errors import Refused, Unavailable
from takeback.model.answers import Model
from takeback.model.names import is_name, new_nonce, require_name, writer_token
from takeback.model.ops import Bare
from takeback.model.shapes import NEO
from takeback.model.values import Json, ValueFault, dumps, encode, size_of
from takeback.model.wording import whole_ops
from takeback.settings import Settings
from takeback.store.codec import decode_ops, encode_op
from takeback.store.context import Call, Store
from takeback.store.flow import Driven, Flow, operation
from takeback.store.scripts import Message
from takeback.tools.session import stacked

Who = Mapping[str, Any]


class Outcome(Model):
    ok: bool
    reason: str | None

    def __bool__(self) -> bool:
        return self.ok


class UndoOps(Model):
    tx_id: str | None
    reverse_ops: list[Json] | None


class RedoOps(Model):
    tx_id: str | None
    forward_ops: list[Json] | None


class AbortOutcome(Model):
    aborted: bool


class TimeoutOutcome(Model):
    timed_out: bool


class SweepOutcome(Model):
    swept: bool


class StackEntry(Model):
    tx_id: str
    status: str
    ops: list[Json]


class Stack(Model):
    open: StackEntry | None
    committed: list[StackEntry]
    redo: list[StackEntry]


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _is_well_formed(op: Any) -> bool:
    if not isinstance(op, Mapping) or "forward" not in op or "reverse" not in op:
        return False
    origin, path = op.get("originWriter"), op.get("targetSubtreePath")
    if not (isinstance(origin, Mapping) and isinstance(path, list) and path):
        return False
    texts = [op.get("sequenceId"), op.get("label"), origin.get("agentId"), origin.get("sessionId")]
    return all(map(_is_text, [*texts, *path]))


def _recordable(op: Any, settings: Settings) -> Message:
    """The op in its stored form, or what is wrong with it.

    The script reports that fault, because a fault that only the script can see comes first.
    """
    if not _is_well_formed(op):
        return {"fault": {"reason": "malformed-op"}}
    if len(op["label"]) > settings.max_label_chars:
        return {"lateFault": {"reason": "max-label-length"}}
    caps = {"forward": "max_op_payload_bytes", "reverse": "max_reverse_payload_bytes"}
    for side, cap in caps.items():
        room = getattr(settings, cap)
        try:
            # {tool, args: {properties: {name: value}}} puts three levels around a value.
            fits = size_of(encode(op[side], settings.max_nesting + 3, room)) <= room
        except ValueFault as fault:
            if fault.reason != "max-op-payload-bytes":
                return {"lateFault": {"reason": fault.reason}}
            fits = False
        if not fits:
            return {"lateFault": {"reason": cap.replace("_", "-")}}
    kept = {name: op[name] for name in ("sequenceId", "targetSubtreePath", *caps, "label")}
    kept["originWriter"] = {name: op["originWriter"][name] for name in ("agentId", "sessionId")}
    return {"op": encode_op(Bare(op["label"], dumps(kept)))}


class StackVerbs(Driven):
    """Bad input gets a negative answer. Only an outage raises: `Unavailable`."""

    def __init__(self, store: Store, app: str) -> None:
        self._store = store
        self._app = app

    def _ask(
        self, script: str, who: Any, request: Message, request_id: str | None
    ) -> Flow[Message]:
        """The script's reply. An invalid writer is answered as if its stacks were empty."""
        store, nonce = self._store, new_nonce()
        try:
            identity = who if isinstance(who, Mapping) else {}
            writer = writer_token(identity.get("agentId"), identity.get("sessionId"))
            if not is_name(request.get("txId", "none needed")):
                raise Refused("invalid-arguments", "txId must be text.")
            request_id = nonce if request_id is None else require_name(request_id, "request_id")
            call = Call(store, store.keyspace(self._app), writer, "", request, request_id, nonce)
        except Refused:
            is_begin = request["verb"] == "begin"
            return {"reason": "invalid-session-or-tx" if is_begin else "no-open-transaction"}
        message = {**request, "bare": True, "writer": writer}
        if script == "transition":
            call.signed(message)
        replicate = store.must_replicate(message)
        try:
            reply = yield from store.run(script, call.keyspace, message, replicate=replicate)
            if "unlisted" in reply:
                yield store.list_name(self._app)
        except Refused as refusal:
            return {"reason": refusal.reason}
        except Unavailable as outage:
            raise call.interrupted_by(outage) from outage
        return {**reply, "writer": writer}

    def _outcome(self, who: Who, request: Message, request_id: str | None) -> Flow[Outcome]:
        reason = (yield from self._ask("transition", who, request, request_id)).get("reason")
        return Outcome(ok=reason is None, reason=reason)

    def _whole(self, ops: list[Any], tx_id: str, writer: str) -> list[Json]:
        return whole_ops(ops, tx_id, writer, self._store.settings.max_label_chars, NEO)

    def _cross(
        self, who: Who, verb: str, request_id: str | None
    ) -> Flow[tuple[str | None, list[Json] | None]]:
        reply = yield from self._ask("transition", who, {"verb": verb}, request_id)
        if "reason" in reply:
            return None, None
        return reply["txId"], self._whole(
            decode_ops(reply["applied"]), reply["txId"], reply["writer"]
        )

    @operation
    def begin(self, who: Who, tx_id: str, *, request_id: str | None = None) -> Flow[Outcome]:
        """Open a transaction. One that is still open is aborted, unless the tools opened it."""
        return self._outcome(who, {"verb": "begin", "txId": tx_id}, request_id)

    @operation
    def record(
        self, who: Who, tx_id: str, op: Mapping[str, Any], *, request_id: str | None = None
    ) -> Flow[Outcome]:
        request = {"verb": "record", "txId": tx_id, **_recordable(op, self._store.settings)}
        return self._outcome(who, request, request_id)

    @operation
    def commit(self, who: Who, tx_id: str, *, request_id: str | None = None) -> Flow[Outcome]:
        return self._outcome(who, {"verb": "commit", "txId": tx_id}, request_id)

    @operation
    def undo(self, who: Who, *, request_id: str | None = None) -> Flow[UndoOps]:
        """Move the newest committed transaction to the redo stack. Its ops come last first.

        One that the tools made stays where it is, and the answer is that there is none.
        """
        tx_id, ops = yield from self._cross(who, "undo", request_id)
        return UndoOps(tx_id=tx_id, reverse_ops=ops and ops[::-1])

    @operation
    def redo(self, who: Who, *, request_id: str | None = None) -> Flow[RedoOps]:
        tx_id, ops = yield from self._cross(who, "redo", request_id)
        return RedoOps(tx_id=tx_id, forward_ops=ops)

    @operation
    def abort(self, who: Who, tx_id: str, *, request_id: str | None = None) -> Flow[AbortOutcome]:
        outcome = yield from self._outcome(who, {"verb": "abort", "txId": tx_id}, request_id)
        return AbortOutcome(aborted=outcome.ok)

    @operation
    def timeout(
        self, who: Who, tx_id: str, *, request_id: str | None = None
    ) -> Flow[TimeoutOutcome]:
        outcome = yield from self._outcome(who, {"verb": "timeout", "txId": tx_id}, request_id)
        return TimeoutOutcome(timed_out=outcome.ok)

    @operation
    def sweep(self, who: Who) -> Flow[SweepOutcome]:
        """End the session."""
        reply = yield from self._ask("session", who, {"verb": "disconnect"}, None)
        return SweepOutcome(swept=reply.get("swept", False))

    @operation
    def stack_of(self, who: Who) -> Flow[Stack]:
        reply = yield from self._ask("session", who, {"verb": "list", "full": True}, None)

        opened, committed, undone = (
            [
                StackEntry(
                    tx_id=head.tx_id,
                    status=status,
                    ops=self._whole(ops, head.tx_id, reply["writer"]),
                )
                for head, ops in transactions
            ]
            for status, transactions in stacked(reply).items()
        )
        return Stack(open=opened[0] if opened else None, committed=committed, redo=undone)
