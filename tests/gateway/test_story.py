"""The main job, end to end, in a real browser."""

import json
import re
import subprocess
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.gateway.helpers import box, command, denied, label, run
from tests.support.neo import BUTTON, CONTAINER, RpcError, StockMcp
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def test_a_saved_widget_is_replayed_by_a_worker_after_a_reload(live, shared_settings):
    a, page = live.a, live.page
    with a.transaction("add a banner") as tx_id:
        a.create(box("banner", label("title", "Sale")))
        buy = a.create({"ntype": "button", "text": "Buy"}, "banner")["id"]
        a.set(buy, text="Buy now")
    archive_id = a("save_transaction", txId=tx_id, name="banner")["archiveId"]
    built, first_app = live.tree("banner"), page.app

    page.reload()
    a.agent.wait_for_event(type="app_disconnected", appWorkerId=first_app)
    a.agent.wait_for_app(page.app)
    assert page.app != first_app
    assert page.text("banner") is None

    job_id = a("submit_replay", archiveId=archive_id)["jobId"]
    run(shared_settings, "worker", "--burst")
    job = a("get_job", jobId=job_id, wait=10)
    assert job["status"] == "finished"
    assert live.tree("banner") == built
    live.shows("banner", "SaleBuy now")
    assert page.visible(buy)

    assert a.undo()["txId"] == job["result"]["txId"]
    live.shows("banner", None)
    assert not a.has("banner")


def test_two_writers_in_conflict(live):
    a, b = live.a, live.b
    a.set(CONTAINER, width=300)
    held = f"conflict \\(held by {a.identity['agentId']} / {a.identity['sessionId']}\\)"
    with denied(held) as caught:
        b.set(BUTTON, text="mine")
    assert caught.value.data["heldBy"] == a.identity
    with denied("conflict"):
        b("call_method", id=BUTTON, method="hide")
    assert not b.get(BUTTON, "hidden")

    a.release()
    b.set(BUTTON, text="mine")
    assert a("undo")["reason"].startswith("undo-denied: conflict (held by ")
    b.agent.close()
    a.agent.wait_for_event(type="agent_disconnected", agentId=b.agent.id)
    a.undo()


def test_answers_have_the_stock_shapes(live):
    a = live.a
    assert a("undo")["reason"] == "nothing-to-undo"
    assert a.set(BUTTON, text="x") == {"success": True}
    child = a.create(label("new"))
    assert (child["className"], child["parentId"]) == ("Neo.component.Label", CONTAINER)
    assert a("create_instance", ntype="label", config={"id": "l"}, parentId=CONTAINER) == {
        "id": "l",
        "className": "Neo.component.Label",
        "parentId": CONTAINER,
    }
    assert a.remove("l") == {}
    tx_id = a.last_tx()
    assert a("undo") == {"undone": True, "txId": tx_id, "reverted": 1, "revision": ANY}
    assert a("redo") == {"redone": True, "txId": tx_id, "reapplied": 1, "revision": ANY}
    unrecorded = a("call_method", id=CONTAINER, method="indexOf", args=["new"])
    assert unrecorded == {"result": 1, "undoable": False}
    assert a("get_dom_rect", componentIds=[BUTTON])["rects"][0]["width"] > 0
    with pytest.raises(RpcError, match="Unknown method: nonsense"):
        a("nonsense")


def test_through_the_stock_mcp_server(live, link):
    live.a.agent.close()
    with StockMcp(link) as mcp:
        mcp.wait_for_app(live.page.app)
        app = {"sessionId": live.page.app}
        assert mcp.call("begin_transaction", name="banner", **app)["opened"]
        config = box("banner", label("title", "Sale"))
        created = mcp.call("create_component", parentId=CONTAINER, config=config, **app)
        assert created["result"]["id"] == "banner"
        mcp.call("set_instance_properties", id="title", properties={"text": "Sale!"}, **app)
        assert mcp.call("commit_transaction", **app)["ops"] == 2
        live.shows("banner", "Sale!")
        with denied("conflict"):
            live.b.set("title", text="mine")

        for tool, flag, text in [("undo", "undone", None), ("redo", "redone", "Sale!")] * 2:
            assert mcp.call(tool, **app)[flag]
            live.shows("banner", text)
        mcp.call("remove_component", componentId="banner", **app)
        assert "banner" not in json.dumps(mcp.call("get_component_tree", **app))
        assert mcp.call("undo", **app)["undone"]
        live.shows("banner", "Sale!")
        assert len(mcp.call("list_transactions", **app)["committed"]) == 1
        with pytest.raises(RpcError, match="duplicate-id"):
            mcp.call("create_component", parentId=CONTAINER, config=label("title"), **app)

        live.page.in_app("console.log('from the page')")
        wait_for(lambda: "from the page" in json.dumps(mcp.call("get_console_logs", **app)))


def test_an_archive_from_a_page_replays_into_a_redis_tree(live):
    a = live.a
    with a.transaction("banner") as tx_id:
        a.create(box("banner", label("title"), label("draft")))
        a.set("title", text="Sale")
        a.remove("draft")
    archive_id = a("save_transaction", txId=tx_id)["archiveId"]
    app = f"copy-{live.page.app}"
    live.client.create_app(app, tree={"id": "root", "ntype": "viewport"})
    writer = live.writer(app)
    answer = writer.call(
        "replay_transaction", {"archiveId": archive_id, "idMap": {CONTAINER: "root"}}
    )
    assert answer["ok"], answer
    tree = writer.call("get_component_tree", {"rootId": "banner", "lean": False})["tree"]
    assert tree == box("banner", label("title", "Sale"))
    assert writer.undo()


def test_an_archive_from_a_redis_tree_replays_into_a_page(live):
    app = f"source-{live.page.app}"
    live.client.create_app(app, tree={"id": "root", "ntype": "viewport"})
    writer = live.writer(app)
    with writer.transaction("banner") as tx:
        writer.create_component("root", box("banner", label(BUTTON, "one"), label("second", "two")))
        writer.move_component("second", "banner", 0)
    archive_id = writer.save_transaction(tx.tx_id).archive_id
    answer = live.a("replay_transaction", archiveId=archive_id, idMap={"root": CONTAINER})
    assert answer["idMap"][BUTTON] != BUTTON
    live.shows("banner", "twoone")
    live.a.undo()
    live.lays_out(CONTAINER, [BUTTON])


def test_history_dry_run_and_revert(live):
    a, b = live.a, live.b
    a.set(BUTTON, text="bad")
    bad = a.last_tx()
    a.set(BUTTON, iconCls="fa fa-user")
    a.agent.close()
    b.agent.wait_for_event(type="agent_disconnected", agentId=a.agent.id)

    assert bad in [entry["txId"] for entry in b("list_history", componentId=BUTTON)["entries"]]
    preview = b("revert_transaction", txId=bad, dryRun=True)
    assert "Hello World" in json.dumps(preview["changes"])
    assert b.get(BUTTON, "text") == "bad"
    assert b("revert_transaction", txId=bad)["ok"]
    assert (b.get(BUTTON, "text"), b.get(BUTTON, "iconCls")) == ("Hello World", "fa fa-user")
    b.undo()
    assert b.get(BUTTON, "text") == "bad"


def test_a_feed_follows_the_page(live):
    feed = live.client.watch(live.page.app, timeout=10)
    assert next(feed).tree == live.tree()
    with live.a.transaction("banner"):
        live.a.create(label("title"))
        live.a.set("title", text="Sale")
    live.a.undo()
    events = [next(feed) for _ in range(4)]
    assert [each.event for each in events] == ["write", "write", "commit", "undo"]
    assert [len(each.changes) for each in events] == [1, 1, 0, 2]
    assert events[1].changes[0]["after"] == "Sale"


def test_a_replay_whose_worker_is_killed_lands_once(live, shared_settings):
    a = live.a
    names = [f"l{number}" for number in range(30)]
    creates = [{"parentId": CONTAINER, "config": label(name)} for name in names]
    tx_id = a("apply", ops=[{"tool": "create_component", "args": each} for each in creates])["txId"]
    archive_id = a("save_transaction", txId=tx_id)["archiveId"]
    live.page.reload()
    a.agent.wait_for_app(live.page.app)
    live.page.hold_up("apply")
    job_id = a("submit_replay", archiveId=archive_id)["jobId"]
    with subprocess.Popen(**command(shared_settings, "worker", "--burst")) as worker:
        live.page.wait_until_held_up()
        worker.kill()
    live.page.go_on()

    redis = live.client.transport.queue_connection()
    redis.delete(*redis.keys(f"rq:execution:{job_id}:*"))  # rather than wait for its lease
    run(shared_settings, "worker", "--burst")
    job = a("get_job", jobId=job_id, wait=10)
    assert [each["txId"] for each in a("list_transactions")["committed"]] == [job["result"]["txId"]]
    live.lays_out(CONTAINER, [BUTTON, *names])


def test_the_how_tos_commands(live, shared_settings, stack):
    worker = stack.enter_context(subprocess.Popen(**command(shared_settings, "worker")))
    stack.callback(worker.terminate)
    page = (Path(__file__).parents[2] / "docs/how-to/neo.md").read_text(encoding="utf-8")
    lines = re.findall(r"^ *\$ takeback (.*)", page, re.MULTILINE)
    with live.a.transaction("banner") as tx_id:
        live.a.create(label("banner"))
    names = {"APP": live.page.app, "TX_ID": tx_id}

    def follow(line):
        return run(shared_settings, *(names.get(word, word) for word in line.split()))

    listing, history, save, replay, undo, recover = lines
    assert live.page.app in follow(listing)
    assert tx_id in follow(history)
    names["ARCHIVE_ID"] = re.search(r"ar-\w+", follow(save))[0]
    live.page.reload()
    live.a.agent.wait_for_app(live.page.app)
    names["APP_NAME"] = live.client.describe_app(live.page.app).app_name
    follow(replay)
    live.shows("banner", "banner")
    follow(undo)
    live.shows("banner", None)
    follow(f"{recover} --from APP")
    live.shows("banner", "banner")


def test_revisions_and_the_past_through_the_gateway(live):
    a, b = live.a, live.b
    a.create(box("panel", label("title") | {"opts": {"size": 1}}))
    a.release()
    seen = a("get_component_tree", depth=1)["revision"]
    assert a("create_checkpoint", name="built")["revision"] == seen
    b.set("title", text="theirs")
    b.release()
    write = {"id": "title", "properties": {"text": "mine"}}
    with denied("changed-since"):
        a("set_instance_properties", **write, basedOn=seen)
    assert a("set_instance_properties", **write, basedOn=seen + 1)["revision"] > seen
    patch = [{"op": "replace", "path": "/opts/size", "value": 2}]
    assert a("patch_instance_properties", id="title", patch=patch)["ok"]
    config = box("panel", label("subtitle"), label("title", "mine") | {"opts": {"size": 2}})
    now = a("get_component_tree", depth=1)["revision"]
    assert a("replace_component", id="panel", config=config, basedOn=now)["ok"]
    live.shows("panel", "subtitlemine")
    then = a("get_instance_properties", id="title", properties=["text"], at={"revision": seen})
    assert then["properties"] == {"text": "title"}
    assert a("restore", to={"checkpoint": "built"}, force=True)["ok"]
    live.shows("panel", "title")
    assert a.get("title", "opts") == {"size": 1}
