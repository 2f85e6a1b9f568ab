"""What any released version stored opens whole."""

import json
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from takeback.store.scripts import FORMAT
from tests.stored.dump import load
from tests.stored.record import (
    AUTHORED,
    AUTHORED_HOSTED,
    BARE_OP,
    DOCUMENT,
    META,
    SHAPED,
    WHO,
    lasting_client,
    observe,
)
from tests.support.hosting import HostedTree, hosting
from tests.support.scene import Scene, culprits
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE


def without_later_fields(found, recorded):
    """Answers may gain fields."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: without_later_fields(found[key], recorded[key]) for key in recorded}
    if isinstance(found, list) and isinstance(recorded, list):
        return [without_later_fields(*pair) for pair in zip(found, recorded, strict=True)]
    return found


@contextmanager
def opened(version, folder):
    stored = json.loads((Path(__file__).parent / f"format-{version}.json").read_text())
    with RedisServer(folder) as server, lasting_client(server.url) as client:
        load(server, stored["commands"])
        yield stored, server, client


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_data_reads_the_same_and_goes_on_working(tmp_path, version):
    with opened(version, tmp_path) as (stored, server, client):
        recorded = stored["observed"]
        observed = observe(client)
        if version == 1:  # its history did not list the open transaction, which is the newest
            newest = observed["history"]["entries"].pop(0)
            assert (newest["name"], newest["state"]) == ("left open", "open")
        assert without_later_fields(observed, recorded) == recorded
        assert client.import_archives(json.dumps(recorded["archives"])).stored == 0
        assert client.stacks("bare").undo(WHO).reverse_ops == [BARE_OP]

        a, b = client.writer(APP, "a", "1"), client.writer(APP, "b é", "1")
        args = {"componentId": "one"}
        assert a.call("remove_component", args, request_id="recorded") == stored["resent"]
        assert b.call("remove_component", args)["heldBy"]["agentId"] == "a"
        assert b.rollback_transaction().reverted == 1
        assert a.redo() and a.undo()
        built = a.get_component_tree(lean=False).tree
        assert a.revert_transaction(stored["txId"], dry_run=True).reverted == 5
        assert a.undo().tx_id == stored["txId"]
        assert a.get_component_tree(lean=False).tree == TREE
        a.replay_transaction(stored["archiveId"])
        assert a.get_component_tree(lean=False).tree == built

        with hosting(server.url, "hosted", HostedTree({**TREE, "items": TREE["items"][1:]})):
            writer = client.writer("hosted", "a", "1")
            writer.undo()
            assert writer.get_component_tree(lean=False).tree == TREE


@pytest.mark.parametrize("app", [AUTHORED, AUTHORED_HOSTED])
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_stored_authors_places_and_checkpoints_go_on_working(tmp_path, version, app):
    with opened(version, tmp_path) as (stored, server, client), ExitStack() as stack:
        known = stored[app]
        if app == AUTHORED_HOSTED:
            stack.enter_context(hosting(server.url, app, HostedTree(known["tree"])))
        scene = Scene(lambda: client, app, "root", watched_id="root")
        assert scene.tree() == known["tree"]
        assert scene.entry({"txId": known["mistake"]})["state"] == "reverted"
        assert scene.look("get_archive", archiveId=known["archiveId"])["archive"]["meta"] == META
        assert culprits(scene.actor("first").is_refused("changed-since", "undo")) == {"second"}
        scene.actor("forceful").redoes()
        assert scene.value("right", "x") == 2
        for name in ("early", "late", "operator", "third", "overruled", "forceful", "second"):
            scene.actor(name).undoes()
        for _ in range(2):
            scene.actor("first").undoes()
        assert scene.tree() == TREE
        scene.a.does("restore", to={"checkpoint": "patched"}, force=True)
        assert scene.value("one", "opts") == {"color": "red", "size": 2}
        assert (
            scene.look("get_component_tree", at={"checkpoint": "start"}, lean=False)["tree"] == TREE
        )


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_a_stored_shape_goes_on_working(tmp_path, version):
    with opened(version, tmp_path) as (stored, _, client):
        writer, known = client.writer(SHAPED, "a", "1"), stored[SHAPED]

        def document(**point):
            return writer.get_component_tree(lean=False, **point).tree

        assert document() == known["document"]
        assert document(at={"checkpoint": "start"}) == DOCUMENT
        assert writer.undo() and writer.undo()
        assert document() == DOCUMENT
        writer.replay_transaction(known["archiveId"])
        writer.remove_component("button")
        assert document() == known["document"]
