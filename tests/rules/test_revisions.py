"""An app's revision, and calls that are based on one."""

import pytest

from tests.support.scene import box, culprits, edit, label, obstacles
from tests.support.world import APP

SET_X = {"tool": "set_instance_properties", "args": {"id": "x", "properties": {"text": "A"}}}


@pytest.fixture
def scene(scene):
    scene.build(box("crate", label("x", opts={"p": 0, "q": 0})), label("y"))
    return scene


def test_every_call_that_changes_the_tree_answers_a_higher_revision(scene):
    a = scene.a
    revisions = [scene.revision()]

    def rises(answer):
        assert revisions[-1] < answer["revision"] == scene.revision()
        revisions.append(answer["revision"])
        return answer

    archive_id = a.saves(rises(a.creates("stage", label("n"))))
    rises(a.moves("n", "crate"))
    rises(a.patches("x", edit("replace", "/opts/p", 1)))
    rises(a.removes("n"))
    rises(a.undoes())
    rises(a.redoes())
    rises(a.reverts(rises(a.does("apply", ops=[SET_X]))))
    rises(a.does("replay_transaction", archiveId=archive_id))
    a.does("begin_transaction", name="open")
    rises(a.sets("y", text="inside"))
    rises(a.does("rollback_transaction"))


def test_nothing_else_raises_the_revision(scene):
    written = scene.a.sets("x", text="A")
    scene.a.does("begin_transaction", name="open")
    revision = scene.a.sets("y", text="A")["revision"]
    scene.a.does("commit_transaction")
    scene.a.saves(written)
    scene.a.is_refused("unresolvable-target", "remove_component", componentId="nobody")
    assert scene.a.undoes(dryRun=True)["revision"] == revision
    scene.a.does("disconnect")
    reads = [
        scene.look("get_component_tree"),
        scene.look("get_instance_properties", id="x", properties=["text"]),
        scene.look("find_instances", selector={"id": "x"}),
    ]
    assert [read["revision"] for read in reads] == [revision] * 3


def test_history_entries_and_feed_events_carry_the_revision(scene):
    feed = scene.client.watch(APP, timeout=0)
    assert next(feed).revision == scene.revision()
    revisions = [scene.a.sets("x", text="A")["revision"], scene.a.undoes()["revision"]]
    assert [event.revision for event in feed] == revisions
    entries = scene.look("list_history", limit=2)["entries"]
    assert [entry["revision"] for entry in entries] == revisions[::-1]


def test_a_resent_write_answers_its_first_revision(scene):
    first = scene.a.writer.call(SET_X["tool"], SET_X["args"], request_id="r")
    scene.b.sets("y", text="B")
    assert scene.a.writer.call(SET_X["tool"], SET_X["args"], request_id="r") == first


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        (SET_X["tool"], SET_X["args"]),
        ("set_instance_properties", {"id": "x", "unset": ["text"]}),
        ("patch_instance_properties", {"id": "x", "patch": [edit("replace", "/text", "A")]}),
        ("remove_component", {"componentId": "x"}),
        ("remove_component", {"componentId": "crate"}),
        ("apply", {"ops": [SET_X]}),
    ],
)
def test_a_call_is_refused_if_it_would_overwrite_what_changed_after_its_revision(scene, tool, args):
    stale = scene.revision()
    fresh = scene.b.sets("x", text="B")["revision"]
    refusal = scene.a.is_refused("changed-since", tool, **args, basedOn=stale)
    assert obstacles(refusal) == {("x", "text", "b")}
    scene.a.does(tool, **args, basedOn=fresh)


@pytest.mark.parametrize("change", ["move", "add a child", "remove a child", "replace"])
def test_a_removal_is_refused_if_the_structure_changed_after_its_revision(scene, change):
    stale = scene.revision()
    if change == "move":
        scene.b.moves("crate", "stage")
    elif change == "add a child":
        scene.b.creates("x", label("n"))
    elif change == "remove a child":
        scene.b.removes("x")
    else:
        scene.b.removes("crate")
        scene.b.creates("stage", box("crate"))
    args = {"componentId": "crate", "basedOn": stale}
    assert culprits(scene.a.is_refused("changed-since", "remove_component", **args)) == {"b"}


def test_a_move_is_refused_if_another_writer_moved_the_component_after_its_revision(scene):
    args = {"componentId": "x", "parentId": "y", "basedOn": scene.revision()}
    scene.b.moves("x", "stage")
    assert culprits(scene.a.is_refused("changed-since", "move_component", **args)) == {"b"}


def test_a_set_is_refused_on_a_component_that_was_replaced_after_its_revision(scene):
    args = {"id": "y", "properties": {"new": 1}, "basedOn": scene.revision()}
    scene.b.removes("y")
    scene.b.creates("stage", box("y"))
    assert culprits(scene.a.is_refused("changed-since", "set_instance_properties", **args)) == {"b"}


def test_another_writers_undo_is_a_change_too(scene):
    scene.b.sets("x", text="B", extra=1)
    stale = scene.revision()
    scene.b.undoes()
    for name in ("text", "extra"):
        args = {"id": "x", "properties": {name: "A"}, "basedOn": stale}
        refusal = scene.a.is_refused("changed-since", "set_instance_properties", **args)
        assert obstacles(refusal) == {("x", name, "b")}


def test_other_changes_and_ones_own_do_not_matter(scene):
    old = scene.revision()
    scene.b.sets("x", other=1)
    scene.b.patches("x", edit("replace", "/opts/q", 1))
    scene.b.creates("stage", label("sibling"), index=0)
    scene.a.sets("x", text="mine")
    scene.a.does(SET_X["tool"], **SET_X["args"], basedOn=old)
    patch = [edit("replace", "/opts/p", 1)]
    scene.a.does("patch_instance_properties", id="x", patch=patch, basedOn=old)
    scene.a.creates("stage", label("n"), basedOn=old)
    scene.a.moves("y", "n", basedOn=old)
    scene.a.does("remove_component", componentId="y", basedOn=old)


@pytest.mark.parametrize(
    "tool", ["undo", "redo", "rollback_transaction", "revert_transaction", "replay_transaction"]
)
def test_a_forced_call_does_what_was_previewed_or_nothing(scene, tool):
    written = scene.a.sets("x", text="A")
    args = {
        "revert_transaction": {"txId": written["txId"]},
        "replay_transaction": {"archiveId": scene.a.saves(written)},
    }.get(tool, {}) | {"force": True}
    if tool == "redo":
        scene.a.undoes()
    elif tool == "rollback_transaction":
        scene.a.does("begin_transaction", name="open")
        scene.a.sets("x", text="inside")
        scene.a.writer.release_locks()
    previewed = scene.b.sets("x", text="B")["revision"]
    if tool != "rollback_transaction":
        assert scene.a.does(tool, **args, dryRun=True)["revision"] == previewed
    latest = scene.c.sets("x", text="C")["revision"]
    assert culprits(scene.a.is_refused("changed-since", tool, **args, basedOn=previewed)) == {"c"}
    scene.a.does(tool, **args, basedOn=latest)


@pytest.mark.parametrize("based_on", [-1, 1.5, "1", True, 2**63])
def test_a_revision_that_cannot_exist_is_refused(scene, based_on):
    scene.a.is_refused("invalid-arguments", SET_X["tool"], **SET_X["args"], basedOn=based_on)


def test_a_revision_from_the_future_does_not_switch_the_check_off(scene):
    ahead = scene.b.sets("x", text="B")["revision"] + 1000
    scene.a.is_refused("invalid-arguments", SET_X["tool"], **SET_X["args"], basedOn=ahead)


def test_an_unset_among_very_many_still_counts_as_a_change(scene):
    names = [f"p{number}" for number in range(400)]
    stale = scene.a.sets("x", **dict.fromkeys(names, 1))["revision"]
    fresh = scene.b.unsets("x", *names)["revision"]
    for name in names[::40]:
        args = {"id": "x", "properties": {name: 2}}
        scene.a.is_refused("changed-since", "set_instance_properties", **args, basedOn=stale)
        scene.a.does("set_instance_properties", **args, basedOn=fresh)
