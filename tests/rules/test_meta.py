"""A transaction's `meta`, and the filters of the history."""

import json

import pytest

from tests.support.scene import label

SET = {"tool": "set_instance_properties", "args": {"id": "x", "properties": {"text": "A"}}}
META = {"trace": "t-1", "prompt": "Mach’s größer 🙂\n", "odd": [{}, [], None, 1.0, 2**63]}


@pytest.fixture
def scene(scene):
    scene.build(label("x"))
    return scene


def listed(scene, **filters):
    return [(e["event"], e["txId"]) for e in scene.look("list_history", **filters)["entries"]]


@pytest.mark.parametrize("by", ["apply", "begin_transaction", "block"])
def test_history_and_archives_carry_meta_exactly(scene, by):
    if by == "apply":
        written = scene.a.does("apply", ops=[SET], meta=META)
    elif by == "block":
        with scene.a.writer.transaction("turn", meta=META):
            written = scene.a.sets("x", text="A")
    else:
        scene.a.does("begin_transaction", name="turn", meta=META)
        written = scene.a.sets("x", text="A")
        assert scene.entry(written)["meta"] == META
        scene.a.does("commit_transaction")
    assert json.dumps(scene.entry(written)["meta"]) == json.dumps(META)
    archive_id = scene.a.saves(written)
    exported = scene.client.export_archives()
    scene.a.does("delete_archive", archiveId=archive_id)
    scene.client.import_archives(exported)
    archive = scene.look("get_archive", archiveId=archive_id)["archive"]
    assert json.dumps(archive["meta"]) == json.dumps(META)


def test_meta_is_an_object_of_up_to_64_kib(scene):
    scene.a.does("apply", ops=[SET], meta={"prompt": "x" * 65_000})
    for meta in ({"prompt": "x" * 66_000}, {"prompt": "é" * 33_000}, "text", [1], {"at": (1,)}):
        for tool, args in (("apply", {"ops": [SET]}), ("begin_transaction", {"name": "turn"})):
            answer = scene.a.writer.call(tool, {**args, "meta": meta})
            assert not answer["ok"] and "meta" in answer["message"]


def test_history_is_filtered_by_meta(scene):
    first, second = (scene.a.does("apply", ops=[SET], meta={"run": 1, "turn": n}) for n in (1, 2))
    scene.a.sets("x", text="no meta")
    assert listed(scene, meta={"run": 1}) == [("commit", each["txId"]) for each in (second, first)]
    assert listed(scene, meta={"turn": 1, "run": 1}) == [("commit", first["txId"])]
    assert listed(scene, meta={"run": True}) == listed(scene, meta={"other": None}) == []


def test_history_is_filtered_by_property_and_by_revisions(scene):
    written = [scene.a.sets("x", **{name: 1}) for name in ("width", "height", "width")]
    first, second, third = (("commit", each["txId"]) for each in written)
    assert listed(scene, property="width") == [third, first]
    since, until = ({"revision": each["revision"]} for each in written[:2])
    assert listed(scene, since=since) == [third, second]
    assert listed(scene, since=since, until=until) == [second]


def test_history_shows_the_writes_of_an_open_transaction(scene):
    scene.a.does("begin_transaction", name="turn")
    written = scene.a.sets("x", text="A")
    for filters in ({}, {"componentId": "x"}, {"agentId": "a"}, {"txId": written["txId"]}):
        entry = scene.look("list_history", changes=True, **filters)["entries"][0]
        assert (entry["txId"], entry["state"]) == (written["txId"], "open")
        assert [change["after"] for change in entry["changes"]] == ["A"]
