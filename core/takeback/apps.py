"""Creating, listing, deleting and sweeping apps.

The catalog of names lies in another cluster slot than any app. A name may be in it without an app,
never the other way round: the sweep takes out the names that nothing uses.
"""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from takeback.errors import Refused
from takeback.flow import Flow
from takeback.names import Slot, new_nonce
from takeback.node import Node
from takeback.refusals import refusal_from
from takeback.results import SweepReport
from takeback.scripts import Message, unpack
from takeback.transport.command import Command

_APPS_PER_PIPELINE = 100
_SWEEP_COUNTS = ("retired", "released", "timedOut", "appsDeleted")


def _until_done(node: Node, slot: Slot, request: Message) -> Flow[Message]:
    while True:
        reply = yield from node.ask("app", slot, request, replicate=True)
        if "redirect" not in reply:
            return reply


def create(node: Node, slot: Slot, **fields: Any) -> Flow[bool]:
    # Listed before, in case this process dies; and after, in case a sweep came in between.
    yield node.list_name(slot.name)
    reply = yield from _until_done(node, slot, {"verb": "create", "nonce": new_nonce(), **fields})
    yield node.list_name(slot.name)._replace(replicate=True)
    return bool(reply["created"])


def set_policy(node: Node, slot: Slot, policy: str | None) -> Flow[None]:
    while True:
        seen = yield from node.ask("app", slot, {"verb": "describe"})
        request = {"verb": "set_policy", "policy": policy, "epoch": seen["epoch"]}
        request["revision"] = seen.get("revision")
        if "redirect" not in (yield from node.ask("app", slot, request, replicate=True)):
            return


def delete(node: Node, slot: Slot) -> Flow[bool]:
    try:
        epoch = (yield from node.ask("app", slot, {"verb": "describe"}))["epoch"]
    except Refused as refusal:
        if refusal.reason != "unknown-app":
            raise
        epoch = None
    yield from _until_done(node, slot, {"verb": "delete", "epoch": epoch})
    yield from _unlist(node, slot)
    return epoch is not None


def _unlist(node: Node, slot: Slot) -> Flow[None]:
    score = yield node.on_catalog(b"ZSCORE", slot.name.encode())
    in_use = Command((b"EXISTS", slot.meta, slot.prefix + b"deadlines"), slot.meta)
    if score and not (yield in_use):
        request = {"verb": "unlist", "name": slot.name, "score": int(float(score))}
        yield from node.ask("catalog", node.catalog, request)


def _listed(node: Node) -> Flow[list[Slot]]:
    listed = yield node.on_catalog(b"ZRANGE", b"0", b"-1")
    return [node.slot(name.decode()) for name in sorted(listed)]


def names(node: Node) -> Flow[list[str]]:
    slots = yield from _listed(node)
    exist = yield [Command((b"HEXISTS", slot.meta, b"app"), slot.meta) for slot in slots]
    return [slot.name for slot, exists in zip(slots, exist, strict=True) if exists]


def describe_each(node: Node, slots: Iterable[Slot]) -> Flow[list[Message]]:
    commands = [node.scripts["app"].command(slot, {"verb": "describe"}) for slot in slots]
    replies = []
    for first in range(0, len(commands), _APPS_PER_PIPELINE):
        replies += yield commands[first : first + _APPS_PER_PIPELINE]
    return list(map(unpack, replies))


def sweep(node: Node) -> Flow[SweepReport]:
    slots = yield from _listed(node)
    counts: Counter[str] = Counter()
    unreadable = None
    for slot in slots:
        # One batch at a time: pipelined batches would hold Redis for the sum of them.
        reply: Message = {"more": True}
        while reply.get("more"):
            reply = unpack((yield node.scripts["sweep"].command(slot, {"verb": "sweep"})))
            counts.update({name: reply.get(name, 0) for name in _SWEEP_COUNTS})
        if "reason" in reply:
            unreadable = refusal_from(reply, slot.name, node.settings)
        elif reply["empty"]:
            yield from _unlist(node, slot)
    if unreadable:
        raise unreadable
    report = SweepReport.model_validate(
        {"at": int(time.time() * 1000), "apps": len(slots), **counts}
    )
    request = {"verb": "report", "report": report.model_dump_json()}
    yield from node.ask("catalog", node.catalog, request)
    return report


def last_sweep(node: Node) -> Flow[SweepReport | None]:
    key = node.catalog.prefix + b"sweep"
    report = yield Command((b"GET", key), key)
    return SweepReport.model_validate_json(report) if report else None
