"""Take a request to wherever the app's tree is, and past the app's policy."""

from functools import partial

from takeback.errors import Refused
from takeback.hosting import mailbox
from takeback.model.names import LASTING_PREFIX
from takeback.model.ops import with_ids
from takeback.model.refusals import as_reply, refusal_from
from takeback.store.codec import decode_ops
from takeback.store.context import Call, Store
from takeback.store.flow import Awaiting, Flow
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message, limits_of, unpack
from takeback.tools.policy import consult


def reach_tree(store: Store, keyspace: Keyspace, script: str, request: Message) -> Flow[Message]:
    """Have the `change` or `read` script answer, by itself or through the app's host."""
    host = store.hosts.get(keyspace.name)
    reply: Message
    if host is not None and host.active:
        reply = yield Awaiting(partial(host.execute, script, request))
    else:
        replicate = store.must_replicate(request)
        reply = unpack(
            (yield store.scripts[script].command(keyspace, request, replicate=replicate))
        )
    if reply.get("redirect") in ("host", "fenced"):
        letter = {**request, "limits": limits_of(store.settings)}
        reply = yield from mailbox.send(store, keyspace, script, letter)
    if "reason" in reply:
        raise refusal_from(reply, keyspace.name, store.settings)
    return reply


def change(call: Call, request: Message, dry_run: bool = False) -> Flow[Message]:
    """The one way in for every write."""
    call.signed(request)["nonce"] = call.nonce
    if call.within:
        request["within"] = call.within
    if dry_run:
        request["dry"] = True
        del request["id"]
    elif call.id.startswith(LASTING_PREFIX):
        request["lasting"] = True
    policies, app = call.store.policy_of, call.keyspace.name
    while True:
        policy = policies.get(app)
        vetted = request if policy is None else (yield from _vet(call, request, policy))
        reply = yield from reach_tree(call.store, call.keyspace, "change", vetted)
        if "redirect" not in reply:
            return reply
        if "policy" in reply:
            policies[app] = reply["policy"]
        elif reply["redirect"] == "policy":
            policies.pop(app, None)


def declined(request: Message, refusal: Refused) -> Message:
    """The script gives the refusal, since only it knows whether the request was applied before."""
    return {**request, "ops": [], "decline": as_reply(refusal)}


def _vet(call: Call, request: Message, policy: str) -> Flow[Message]:
    request = {**request, "policy": policy}
    if "decline" in request:
        return request
    wires = request.get("ops")
    if wires is None:
        peeked = yield from call.store.ask("change", call.keyspace, {**request, "mode": "peek"})
        # Without ops it was answered or redirected already, and will be again.
        wires, request["expect"] = peeked.get("applied", []), peeked.get("expect", "")
    ops = decode_ops(wires)
    if id_map := request.get("idMap"):
        ops = [with_ids(op, id_map) for op in ops]
    refusal = consult(call, policy, ops)
    return declined(request, refusal) if refusal else request
