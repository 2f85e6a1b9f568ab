"""Work that was under way in format 1 goes on after the upgrade, beside work that has authors."""

import io
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import msgpack
import pytest

import takeback
from tests.stored.busy import PANEL
from tests.stored.dump import load
from tests.support.hosting import HostedTree, hosting
from tests.support.scene import Scene, culprits
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE

STORED = json.loads((Path(__file__).parent / "format-1-busy.json").read_text())


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        load(server, STORED["commands"])
        yield server


@pytest.fixture(params=[APP, "hosted"])
def app(request):
    return request.param


@pytest.fixture
def ids(app):
    return STORED["ids"][app]


@pytest.fixture
def scene(server, app):
    with ExitStack() as stack:
        if app == "hosted":
            stack.enter_context(hosting(server.url, app, HostedTree(STORED["trees"][app])))

        def connect(**settings):
            return stack.enter_context(takeback.connect(server.url, **settings))

        yield Scene(connect, app, "root", watched_id="root")


def test_everything_can_be_taken_back_and_done_again(scene, app, ids):
    assert scene.tree() == STORED["trees"][app]
    scene.b.is_refused("conflict", "remove_component", componentId="unfinished")
    assert scene.actor("slow").does("rollback_transaction")["reverted"] == 2
    for name in ("aborted", "orphaned"):
        scene.b.reverts({"txId": ids[name]})
    before = scene.tree()
    # A limit that the builder's transaction is past.
    actors = [
        scene.actor(name, max_components_per_transaction=3)
        for name in ("second", "first", "mover", "builder", "careless", "careless")
    ]
    for actor in actors:
        actor.undoes()
    assert scene.tree() == TREE
    for actor in actors[::-1]:
        actor.redoes()
    scene.actor("careless").undoes()
    assert scene.tree() == before
    assert scene.actor("mover").redoes()["txId"] == ids["undone"]
    assert scene.children("right") == ["panel"]


def test_points_from_before_the_upgrade_can_be_read_restored_and_saved(server, scene, app):
    with takeback.connect(server.url) as client:
        writer, start = client.writer(app, "operator", "1"), {"revision": 0}
        assert writer.get_component_tree(lean=False, at=start).tree == TREE
        first = writer.list_history(limit=1000).entries[-1]
        assert writer.diff_tree({"time": first.at - 1}).changes == writer.diff_tree(start).changes
        writer.create_checkpoint("upgraded")
        for holder in client.list_writers(app):
            client.writer(app, holder.writer.agent_id, holder.writer.session_id).disconnect()
        client.create_app("copy", TREE)
        copy = client.writer("copy", "operator", "1")
        copy.replay_transaction(writer.save_work().archive_id)
        assert copy.get_component_tree(lean=False).tree == STORED["trees"][app]
        assert writer.call("restore", {"to": start})["reason"] == "changed-since"
        writer.restore(start, force=True)
        assert scene.tree() == TREE
        writer.restore({"checkpoint": "upgraded"})
        assert scene.tree() == STORED["trees"][app]


def test_an_open_transaction_goes_on_and_undoes_as_one(scene, ids):
    slow = scene.actor("slow")
    assert slow.sets("unfinished", x=2)["txId"] == ids["open"]
    assert slow.does("commit_transaction")["ops"] == 3
    assert slow.undoes()["reverted"] == 3
    slow.redoes()
    scene.b.reverts({"txId": ids["open"]})
    assert scene.children("root") == ["left", "right"]


@pytest.mark.parametrize("first", ["read", "write"])
def test_an_open_transaction_is_in_the_history_at_once(scene, ids, first):
    if first == "write":
        scene.b.sets("one", x=3)
    entries = scene.look("list_history", limit=1000, changes=True)["entries"]
    (entry,) = (each for each in entries if each["state"] == "open")
    assert (entry["txId"], entry["name"], len(entry["changes"])) == (ids["open"], "left open", 2)
    assert entries.index(entry) == (first == "write")
    assert scene.look("list_history", componentId="unfinished")["entries"][0]["txId"] == ids["open"]
    refusal = scene.c.is_refused("transaction-not-found", "revert_transaction", txId=ids["open"])
    assert "still open" in refusal["message"]
    scene.actor("slow").does("commit_transaction")
    assert scene.entry({"txId": ids["open"]})["state"] == "in-effect"


def test_earlier_work_is_still_guarded_by_value(scene):
    assert culprits(scene.actor("first").is_refused("changed-since", "undo")) == {"second"}


def test_work_since_the_upgrade_is_known_by_its_author(scene):
    scene.b.sets("one", x=2)
    scene.c.sets("p0", x=1)
    scene.c.unsets("p0", "x")
    assert culprits(scene.actor("second").is_refused("changed-since", "undo")) == {"b"}
    assert culprits(scene.actor("builder").is_refused("changed-since", "undo")) == {"c"}
    for actor in (scene.b, scene.c, scene.c, scene.actor("second"), scene.actor("builder")):
        actor.undoes()


def test_the_history_knows_what_became_of_earlier_transactions(scene, ids):
    states = {"built": "in-effect", "aborted": "in-effect", "undone": "undone"}
    assert {name: scene.entry({"txId": ids[name]})["state"] for name in states} == states
    entry = scene.entry({"txId": ids["reverted"]})
    assert (entry["state"], entry["revertedBy"]) == ("reverted", ids["revert"])
    for name in ("reverted", "undone"):
        scene.b.is_refused("already-undone", "revert_transaction", txId=ids[name])
    scene.actor("operator").undoes()
    assert "mistake" in scene.children("root")
    assert scene.actor("careless").undoes()["reverted"] == 1


def test_a_revision_that_is_read_before_the_first_new_write_guards_it(scene):
    stale = scene.revision()
    assert scene.b.sets("one", x=3)["revision"] > stale
    args = {"id": "one", "properties": {"x": 4}, "basedOn": stale}
    scene.a.is_refused("changed-since", "set_instance_properties", **args)


@pytest.mark.parametrize("from_file", [False, True])
def test_an_archive_replays(scene, ids, from_file):
    if from_file:
        scene.a.does("delete_archive", archiveId=ids["archive"])
        assert scene.client.import_archives(STORED["file"]).stored == 1
    new = scene.a.does("replay_transaction", archiveId=ids["archive"])["idMap"]
    assert scene.children(new["panel"]) == [new[child["id"]] for child in PANEL["items"]]
    scene.a.undoes()


def test_a_queued_job_runs(server, scene, ids):
    worker = [sys.executable, "-m", "takeback_workers", "worker", "--burst", "--url", server.url]
    subprocess.run(worker, env={"TAKEBACK_JOB_RETRY_TIMEOUT": "0.1"}, check=True)
    result = scene.look("get_job", jobId=ids["job"])["result"]
    assert scene.children("left")[-1] == result["idMap"]["panel"]


def test_an_app_is_marked_by_its_first_new_write_so_that_older_nodes_refuse_it(server, scene, app):
    scene.b.sets("one", x=3)
    assert server.client().hget(f"takeback:{{{app}}}:meta", "format") == b"2"


@pytest.fixture
def long_history(server, app):
    """Thousands of sessions have ended since, as format 1 notes that."""
    raw, prefix = server.client(), f"takeback:{{{app}}}:"
    epoch = msgpack.unpackb(raw.hget(prefix + "meta", "app"))["epoch"]
    last, listed, *rest = msgpack.Unpacker(io.BytesIO(raw.hget(prefix + "meta", "journal")))
    with raw.pipeline() as commands:
        for number in range(last + 1, last + 9000):
            header = msgpack.packb(["retire", "brief:1", 0, listed, False, False])
            commands.xadd(prefix + "journal", {"e": header, "o": b""}, f"{epoch}-{number}")
            listed = number
        commands.hset(
            prefix + "meta", "journal", b"".join(map(msgpack.packb, (listed, listed, *rest)))
        )
        commands.execute()


def test_an_undo_knows_of_a_revert_far_back_in_the_history(long_history, scene):
    assert scene.actor("careless").undoes()["reverted"] == 0


def test_an_open_transaction_far_back_in_the_history_is_found(long_history, scene, ids):
    scene.actor("careless").undoes()
    assert scene.entry({"txId": ids["open"]})["state"] == "open"
