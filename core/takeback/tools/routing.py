"""Take a request to wherever the app's tree is, and past the app's policy."""

from functools import partial

from takeback.errors import Refused
from takeback.flow import Awaiting, Flow
from takeback.hosting import mailbox
from takeback.names import Slot
from takeback.node import Call, Node
from takeback.ops import with_ids
from takeback.policy import consult
from takeback.refusals import as_reply, refusal_from
from takeback.scripts import Message, limits_of, unpack

LASTING_PREFIX = "job:"
"""A request id that starts so is remembered in the journal too, beyond its session."""


def reach_tree(node: Node, slot: Slot, script: str, request: Message) -> Flow[Message]:
    """Have the `change` or `read` script answer, by itself or through the app's host."""
    host = node.hosts.get(slot.name)
    reply: Message
    if host is not None and host.active:
        reply = yield Awaiting(partial(host.execute, script, request))
    else:
        replicate = node.must_replicate(request)
        reply = unpack((yield node.scripts[script].command(slot, request, replicate=replicate)))
    if reply.get("redirect") in ("host", "fenced"):
        letter = {**request, "limits": limits_of(node.settings)}
        reply = yield from mailbox.send(node, slot, script, letter)
    if "reason" in reply:
        raise refusal_from(reply, slot.name, node.settings)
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
    policies, app = call.node.policy_of, call.slot.name
    while True:
        policy = policies.get(app)
        vetted = request if policy is None else (yield from _vet(call, request, policy))
        reply = yield from reach_tree(call.node, call.slot, "change", vetted)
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
    ops = request.get("ops")
    if ops is None:
        peeked = yield from call.node.ask("change", call.slot, {**request, "mode": "peek"})
        # Without ops it was answered or redirected already, and will be again.
        ops, request["expect"] = peeked.get("applied", []), peeked.get("expect", "")
    if id_map := request.get("idMap"):
        ops = [with_ids(op, id_map) for op in ops]
    refusal = consult(call, policy, ops)
    return declined(request, refusal) if refusal else request
