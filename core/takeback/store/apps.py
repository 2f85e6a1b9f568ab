"""Creating, listing, deleting and sweeping apps.

The catalog of names lies in another cluster slot than any app. A name may be in it without an app,
never the other way round: the sweep takes out the names that nothing uses.
"""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from takeback.errors import Refused
from takeback.model.answers import SweepReport
from takeback.model.collector import collector_paused
from takeback.model.compiler import Compiler
from takeback.model.flat import Nodes
from takeback.model.names import new_nonce
from takeback.model.refusals import refusal_from
from takeback.model.scope import Scope
from takeback.model.shapes import Shape, flatten_document, is_entry
from takeback.model.shapes.slots import steps_of
from takeback.model.values import quote_text
from takeback.settings import Settings
from takeback.store import pages
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.store.redirects import until_answered
from takeback.store.scripts import Message, unpack
from takeback.store.staging import create_staged, needs_staging
from takeback.transport.command import Command

_APPS_PER_PIPELINE = 100
_LUA_SPECIAL = re.compile(r"[][^$()%.*+?-]")
_SWEEP_COUNTS = ("retired", "released", "timedOut", "appsDeleted")


def first_nodes(document: Any, shape: Shape, settings: Settings) -> Nodes:
    """A new app's tree. Without a document, it is a root alone."""
    if document is None:
        return ["root", 0, '\n"ntype":"viewport"' if shape.plain else ""]
    nonce = new_nonce()
    compiler, room = Compiler(settings, nonce, shape), settings.max_tree_bytes
    try:
        with collector_paused():
            nodes = flatten_document(document, "tree", settings, room, compiler.new_id, shape)
    except Refused as refusal:
        if refusal.reason != "max-op-payload-bytes":
            raise
        raise Refused("max-transaction-bytes", "tree is over max_tree_bytes.") from None
    return _with_repeatable_ids(nodes, nonce) if compiler.made_ids else nodes


def _with_repeatable_ids(nodes: Nodes, nonce: str) -> Nodes:
    """Apps that start from the same document get the same ids, so an archive fits all of them."""
    content = "\n".join(map(str, nodes)).replace(nonce, "")
    digest = hashlib.sha256(content.encode(errors="surrogatepass")).hexdigest()[: len(nonce)]
    nodes[::3] = [node_id.replace(nonce, digest) for node_id in nodes[::3]]
    return nodes


def shape_fields(shape: Shape) -> Message:
    """What an app stores of its shape. The default one needs nothing."""
    if shape.plain:
        return {}
    slots = [_slot_rule(slot, shape) for slot in shape.slots]
    return {
        "shape": shape.text,
        "types": list(map(quote_text, shape.types)),
        "slots": slots,
        "isFlat": bool(shape.flat),
    }


def _slot_rule(slot: str, shape: Shape) -> Message:
    """As `lua/tree/slots.lua` reads it."""
    steps = slot.split("/")
    escaped = ("[^/]+" if step == "*" else _LUA_SPECIAL.sub(r"%\g<0>", step) for step in steps)
    rule = {
        "pattern": f"^{'/'.join(escaped)}$",
        "holds": "list" if slot in shape.children else "one",
        "name": quote_text(steps_of(slot)[0]),
        "isPlain": len(steps) == 1,
    }
    return rule if "*" in steps else {**rule, "slot": slot}


def create(store: Store, keyspace: Keyspace, **fields: Any) -> Flow[bool]:
    # The name is listed first, in case this process dies once the app exists. It is listed again
    # afterwards, in case a sweep removed it in between.
    yield store.list_name(keyspace.name)
    request = {"verb": "create", "nonce": new_nonce(), **fields}
    if needs_staging(fields.get("nodes", [])):
        request["entries"] = sum(map(is_entry, fields["nodes"][::3]))
        reply = yield from until_answered(lambda: create_staged(store, keyspace, request))
    else:
        reply = yield from store.ask("app", keyspace, request, replicate=True)
    yield store.list_name(keyspace.name)._replace(replicate=True)
    return bool(reply["created"])


def configure(store: Store, keyspace: Keyspace, settings: Message) -> Flow[None]:
    """Change what an app stores about itself. False takes a setting away."""

    def attempt() -> Flow[Message]:
        # A copy of the request that arrives late must not undo a newer change.
        seen = yield from store.ask("app", keyspace, {"verb": "describe"})
        request = {"verb": "configure", "settings": settings, "epoch": seen["epoch"]}
        request["version"] = seen.get("version")
        reply = yield from store.ask("app", keyspace, request, replicate=True)
        return {"redirect": "again"} if reply["isStale"] else reply

    yield from until_answered(attempt)


def delete(store: Store, keyspace: Keyspace) -> Flow[bool]:
    try:
        epoch = (yield from store.ask("app", keyspace, {"verb": "describe"}))["epoch"]
    except Refused as refusal:
        if refusal.reason != "unknown-app":
            raise
        epoch = None
    yield from store.ask("app", keyspace, {"verb": "delete", "epoch": epoch}, replicate=True)
    yield from _unlist(store, keyspace)
    return epoch is not None


def _unlist(store: Store, keyspace: Keyspace) -> Flow[None]:
    score = yield store.on_catalog(b"ZSCORE", keyspace.name.encode())
    in_use = Command((b"EXISTS", keyspace.meta, keyspace.prefix + b"deadlines"), keyspace.meta)
    if score and not (yield in_use):
        request = {"verb": "unlist", "name": keyspace.name, "score": int(float(score))}
        yield from store.ask("catalog", store.catalog, request)


def _listed(store: Store) -> Flow[list[Keyspace]]:
    listed = yield store.on_catalog(b"ZRANGE", b"0", b"-1")
    return [store.keyspace(name.decode()) for name in sorted(listed)]


def names(store: Store, scope: Scope) -> Flow[list[str]]:
    """Live pages come first, and closed ones last."""
    live = {page.app for page in (yield from pages.live_pages(store, scope))}
    listed = [
        each for each in (yield from _listed(store)) if each.name in live or scope.covers(each.name)
    ]
    fields = yield [
        Command((b"HMGET", each.meta, b"app", b"appName"), each.meta) for each in listed
    ]
    ranks = {
        each.name: (each.name not in live, bool(app_name))
        for each, (exists, app_name) in zip(listed, fields, strict=True)
        if exists
    }
    return sorted(ranks, key=ranks.__getitem__)


def describe_each(store: Store, keyspaces: Iterable[Keyspace]) -> Flow[list[Message]]:
    commands = [
        store.scripts["app"].command(keyspace, {"verb": "describe"}) for keyspace in keyspaces
    ]
    replies = []
    for first in range(0, len(commands), _APPS_PER_PIPELINE):
        replies += yield commands[first : first + _APPS_PER_PIPELINE]
    return list(map(unpack, replies))


def sweep(store: Store) -> Flow[SweepReport]:
    keyspaces = yield from _listed(store)
    counts: Counter[str] = Counter()
    unreadable = None
    for keyspace in keyspaces:
        # One batch at a time: pipelined batches would hold Redis for the sum of them.
        reply: Message = {"more": True}
        while reply.get("more"):
            reply = unpack((yield store.scripts["sweep"].command(keyspace, {"verb": "sweep"})))
            counts.update({name: reply.get(name, 0) for name in _SWEEP_COUNTS})
        if "reason" in reply:
            unreadable = refusal_from(reply, keyspace.name, store.settings)
        elif reply["empty"]:
            yield from _unlist(store, keyspace)
    if unreadable:
        raise unreadable
    report = SweepReport.model_validate(
        {"at": int(time.time() * 1000), "apps": len(keyspaces), **counts}
    )
    request = {"verb": "report", "report": report.model_dump_json()}
    yield from store.ask("catalog", store.catalog, request)
    return report


def last_sweep(store: Store) -> Flow[SweepReport | None]:
    key = store.catalog.prefix + b"sweep"
    report = yield Command((b"GET", key), key)
    return SweepReport.model_validate_json(report) if report else None
