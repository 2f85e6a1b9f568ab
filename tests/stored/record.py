"""Record what today's code stores: `python -m tests.stored.record`, once for each new format.

A recorded file is never changed afterwards.
"""

import json
import tempfile
from pathlib import Path

import takeback
from takeback.settings import load_settings
from takeback.store.scripts import FORMAT
from tests.stored.dump import dump
from tests.support.hosting import HostedTree, hosting
from tests.support.scene import Scene, edit
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE

CENTURY = 100 * 365 * 86_400
AUTHORED, AUTHORED_HOSTED = "authored", "authored-hosted"
SHAPED, SHAPE = "shaped", {"children": ["blocks", "elements"]}
DOCUMENT = {"id": "page", "blocks": [{"id": "title"}, "->"], "elements": [{"id": "button"}]}
META = {"turn": 1}
WHO = {"agentId": "bare", "sessionId": "1"}
BARE_OP = {
    "sequenceId": "1",
    "originWriter": WHO,
    "targetSubtreePath": ["a"],
    "forward": {"tool": "set", "args": {"v": 1}},
    "reverse": {"tool": "set", "args": {"v": 0}},
    "label": "set v",
}


def lasting_client(url):
    timers = dict.fromkeys(("lock_ttl", "transaction_timeout", "session_ttl"), CENTURY)
    settings = load_settings(redis_url=url)
    return takeback.Client(settings.model_copy(update=timers))


def act(client):
    client.create_app(APP, TREE, journal_max_bytes=40_000)
    a, b = client.writer(APP, "a", "1"), client.writer(APP, "b é", "1")
    with a.transaction("every kind of op") as tx:
        values = {"text": "Schluß 🙂", "odd": [{}, [], None, 1.0, 2**63], "large": "x" * 5000}
        a.create_component("right", {"id": "card", "items": [{"id": "title", **values}]})
        a.set_instance_properties("one", {"y": 1}, unset=["x"])
        a.move_component("two", "card", 0)
        a.remove_component("three")
        a.create_instance("store", {"id": "store"})
    archive_id = a.save_transaction(tx.tx_id).archive_id
    resent = a.call("remove_component", {"componentId": "one"}, request_id="recorded")
    a.undo()
    b.begin_transaction("left open")
    b.create_component("root", {"id": "unfinished"})
    client.stacks("bare").begin(WHO, "t")
    client.stacks("bare").record(WHO, "t", BARE_OP)
    client.stacks("bare").commit(WHO, "t")
    client.writer("hosted", "a", "1").remove_component("left")
    return {"txId": tx.tx_id, "archiveId": archive_id, "resent": resent}


def act_with_authors(client, app):
    """What format 2 added, on an app that has `TREE`."""
    scene = Scene(lambda: client, app, "root", watched_id="root")
    a, b, c = (scene.actor(name) for name in ("first", "second", "third"))
    a.does("create_checkpoint", name="start")
    a.sets("one", opts={"color": "red"}, rows=[1])
    patch = {"id": "one", "patch": [edit("add", "/opts/size", 2), edit("add", "/rows/-", 2)]}
    patched = a.does("apply", ops=[{"tool": "patch_instance_properties", "args": patch}], meta=META)
    b.patches("one", edit("replace", "/opts/size", 2))
    a.does("create_checkpoint", name="patched")
    mistake = c.creates("root", {"id": "mistake"}, index=1)
    scene.actor("operator").reverts(mistake)
    scene.actor("early").removes("two")
    scene.actor("late").removes("three")
    scene.actor("forceful").sets("right", x=1)
    scene.actor("overruled").sets("right", x=2)
    scene.actor("forceful").undoes(force=True)
    return {"mistake": mistake["txId"], "archiveId": a.saves(patched), "tree": scene.tree()}


def act_with_slots(client):
    client.create_app(SHAPED, DOCUMENT, shape=SHAPE)
    writer = client.writer(SHAPED, "a", "1")
    writer.create_checkpoint("start")
    with writer.transaction("between slots") as tx:
        writer.move_component("title", "page", slot="elements")
        writer.create_component("page", {"id": "row", "elements": [{"id": "ok"}]}, slot="blocks")
    writer.remove_component("button")
    archive_id = writer.save_transaction(tx.tx_id).archive_id
    return {"archiveId": archive_id, "document": writer.get_component_tree(lean=False).tree}


def observe(client):
    a, b = client.writer(APP, "a", "1"), client.writer(APP, "b é", "1")
    return {
        "apps": client.list_apps(),
        "tree": a.call("get_component_tree", {"lean": False}),
        "stacks": [each.call("list_transactions") for each in (a, b)],
        "history": a.call("list_history", {"changes": True}),
        "archives": json.loads(client.export_archives()),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        with lasting_client(server.url) as client:
            with hosting(server.url, "hosted", HostedTree(TREE)):
                known = act(client)
            client.create_app(AUTHORED, TREE)
            with hosting(server.url, AUTHORED_HOSTED, HostedTree(TREE)):
                known |= {app: act_with_authors(client, app) for app in (AUTHORED, AUTHORED_HOSTED)}
            known[SHAPED] = act_with_slots(client)
            observed = observe(client)
        commands = dump(server)
    with (Path(__file__).parent / f"format-{FORMAT}.json").open("x") as file:
        json.dump({**known, "observed": observed, "commands": commands}, file, indent=1)
