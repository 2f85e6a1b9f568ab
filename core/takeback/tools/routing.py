"""Take a request to wherever the app's tree is, past the app's policy and other writers' locks."""

import time
from functools import partial

from takeback.errors import Refused
from takeback.hosting import mailbox
from takeback.model.conflicts import conflict_of, conflicts_of
from takeback.model.names import LASTING_PREFIX
from takeback.model.ops import Patch, Set
from takeback.model.refusals import as_reply, refusal_from
from takeback.model.shapes import stored_shape
from takeback.model.values import Json
from takeback.model.wording import changes_of
from takeback.store import large_trees
from takeback.store.codec import decode_ops
from takeback.store.context import Call, ShapeChanged, Store
from takeback.store.flow import Awaiting, Flow, Pause
from takeback.store.keys import Keyspace
from takeback.store.redirects import resumed, until_answered
from takeback.store.scripts import Message, limits_of, unpack
from takeback.tools import policy

_FIRST_LOCK_PAUSE, _LONGEST_LOCK_PAUSE = 0.005, 0.1


def _send(store: Store, keyspace: Keyspace, script: str, request: Message) -> Flow[Message]:
    """Have a script answer, by itself or through the app's host."""
    host = store.hosts.get(keyspace.name)
    reply: Message
    if host is not None and host.active:
        reply = yield Awaiting(partial(host.execute, script, request))
    else:
        replicate = store.must_replicate(request)
        command = store.scripts[script].command(keyspace, request, replicate=replicate)
        reply = unpack((yield command))
        if reply.get("redirect") == "paused":
            reply = yield from resumed(command)
    if reply.get("redirect") in ("host", "fenced"):
        letter = {**request, "limits": limits_of(store.settings)}
        reply = yield from mailbox.send(store, keyspace, script, letter)
    return reply


def read_tree(store: Store, keyspace: Keyspace, request: Message) -> Flow[Message]:
    """The one way in for every read of a tree."""

    def attempt() -> Flow[Message]:
        reply = yield from _send(store, keyspace, "read", request)
        if "isLarge" in reply:
            return (yield from large_trees.answer(store, keyspace, request, reply))
        return reply

    reply = yield from until_answered(attempt)
    if "reason" in reply:
        raise refusal_from(reply, keyspace.name, store.settings)
    store.note_shape(keyspace.name, reply.get("shape"))
    return reply


def change(
    call: Call, script: str, request: Message, based_on: int | None = None, dry_run: bool = False
) -> Flow[Message]:
    """The one way in for every write. `lua/change/change.lua` explains the request."""
    call.signed(request)["nonce"] = call.nonce
    if based_on is not None:
        request["basedOn"] = based_on
    elif call.seen:
        request["seen"] = call.seen
    if call.within:
        request["within"] = call.within
    if call.scope.subtree:
        request["subtree"] = call.scope.subtree
    if dry_run:
        request["dry"] = True
        del request["id"]
    elif call.id.startswith(LASTING_PREFIX):
        request["lasting"] = True
    attempt = partial(_attempt, call, script, request)
    if call.lock_wait and not dry_run:
        reply = yield from _once_unlocked(attempt, request, call.lock_wait)
    else:
        reply = yield from until_answered(attempt)
    if "reason" in reply:
        raise refusal_from({**reply, "script": script}, call.keyspace.name, call.store.settings)
    if dry_run:
        reply["shape"] = call.shape_text  # for wording its changes
    return reply


def _once_unlocked(
    attempt: "partial[Flow[Message]]", request: Message, seconds: float
) -> Flow[Message]:
    give_up, pause = time.monotonic() + seconds, _FIRST_LOCK_PAUSE
    while True:
        # Only the last attempt's conflict is remembered under the request's id.
        request["patient"] = (left := give_up - time.monotonic()) > 0
        reply = yield from until_answered(attempt)
        if reply.get("reason") != "conflict" or left <= 0:
            return reply
        yield Pause(min(pause, left))
        pause = min(2 * pause, _LONGEST_LOCK_PAUSE)


def _attempt(call: Call, script: str, request: Message) -> Flow[Message]:
    """A client only guesses an app's policy and shape, and the script tells it if it is wrong."""
    store, app = call.store, call.keyspace.name
    if call.shape_text:
        request["shape"] = call.shape_text
    if name := store.policy_of.get(app):
        reply = yield from _under_policy(call, script, {**request, "policy": name})
    else:
        reply = yield from _send(store, call.keyspace, script, request)
    if reply.get("redirect") == "app":
        store.policy_of[app] = reply.get("policy")
        store.note_shape(app, reply.get("shape"))
        if reply.get("shape", "") != call.shape_text:
            raise ShapeChanged
    return reply


def _under_policy(call: Call, script: str, request: Message) -> Flow[Message]:
    """A policy sees the ops as they would land, which a dry run tells."""
    send = partial(_send, call.store, call.keyspace, script)
    if "decline" in request:
        return (yield from send(request))
    if refusal := policy.missing(call, request["policy"]):
        return (yield from send(declined(request, refusal)))
    preview = yield from send({**request, "dry": True})
    if "redirect" in preview:
        return preview
    if refusal := policy.consult(call, request["policy"], decode_ops(preview.get("applied", ()))):
        return (yield from send(declined(request, refusal)))
    if request.get("dry"):
        return preview
    # If the dry run was refused, no digest matches. The call is then refused too, or comes back.
    return (yield from send({**request, "vetted": preview.get("digest", "none")}))


def declined(request: Message, refusal: Refused) -> Message:
    """A request that has the script give this refusal.

    Only the script knows whether this is a resend, which must get its first answer instead.
    """
    return {**request, "ops": [], "decline": as_reply(refusal)}


def outcome_of(reply: Message) -> Json:
    """What the answer of every write has, and that of a dry run or a forced call besides."""
    outcome = {"ok": True, "txId": reply["txId"]}
    if "revision" in reply:  # a receipt of format 1 has none
        outcome["revision"] = reply["revision"]
    for listed in ("conflicts", "skipped"):
        if listed in reply:
            outcome[listed] = conflicts_of(reply[listed])
    if "applied" in reply:
        outcome["changes"] = _previewed(reply)
    return outcome


def _previewed(reply: Message) -> list[Json]:
    """A dry run's changes. Those that destroy later work say whose it is."""
    ops, shape = decode_ops(reply["applied"]), stored_shape(reply.get("shape"))
    destroyed: dict[int, dict[str | None, Json]] = {}
    for conflict in map(conflict_of, reply.get("conflicts", ())):
        by_property = destroyed.setdefault(conflict["opIndex"], {})
        for name in (conflict["property"], None):
            if not by_property.get(name, {}).get("changedBy"):
                by_property[name] = conflict
    changes = []
    for index, op in enumerate(ops):
        for each in changes_of([op], shape):
            name = each.get("property") if isinstance(op, Set | Patch) else None
            if found := destroyed.get(index, {}).get(name):
                each |= {"changedBy": found["changedBy"], "changedIn": found["changedIn"]}
            changes.append(each)
    return changes
