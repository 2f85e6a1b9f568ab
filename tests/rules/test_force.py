"""Force overwrites once. It hides no later work from the calls that follow, and loses none."""

import pytest

from tests.support.scene import box, culprits, edit, label

WRITES = {
    "set": lambda actor, name: actor.sets("x", text=name),
    "patch a key": lambda actor, name: actor.patches("x", edit("add", "/opts/key", name)),
    "patch an item": lambda actor, name: actor.patches("x", edit("replace", "/rows/0", name)),
    "move": lambda actor, name: actor.moves("x", name),
}


@pytest.fixture(params=WRITES)
def write(scene, request):
    """Makes an actor write its own name in one place, and returns the answer."""
    scene.build(label("x", opts={}, rows=[0]), box("a"), box("b"), box("c"))
    return lambda name: WRITES[request.param](getattr(scene, name), name)


@pytest.fixture
def trees(scene, write):
    """The tree after each one's write. The redo has given back b's, and overwritten c's."""
    trees = {}
    for name in "abc":
        if name == "c":
            scene.a.undoes(force=True)
        write(name)
        trees[name] = scene.tree()
    scene.a.redoes(force=True)
    assert scene.tree() == trees["b"]
    return trees


@pytest.mark.parametrize("tool", ["undo", "revert_transaction"])
def test_work_that_a_forced_redo_gave_back_is_in_the_way_again(scene, trees, tool):
    own = scene.a.writer.list_transactions().committed[-1]
    args = {"txId": own.tx_id} if tool == "revert_transaction" else {}
    assert culprits(scene.a.is_refused("changed-since", tool, **args)) == {"b"}
    scene.a.does(tool, force=True, **args)
    assert scene.tree() == trees["c"]
    scene.a.does("redo" if tool == "undo" else "undo")
    assert scene.tree() == trees["b"]


def test_after_a_forced_redo_all_three_writes_unwind_without_force(scene, trees):
    for actor, tree in ((scene.b, trees["a"]), (scene.a, trees["c"])):
        actor.undoes()
        assert scene.tree() == tree
    scene.c.undoes()
    assert scene.children() == ["x", "a", "b", "c"]
    assert scene.tree("x") == label("x", opts={}, rows=[0])


def test_a_subtree_that_a_forced_redo_gave_back_does_not_vanish_with_later_work(scene):
    scene.build(box("home"))
    scene.a.creates("home", label("x"))
    scene.b.sets("x", text="b")
    scene.a.undoes(force=True)
    scene.c.removes("home")
    scene.c.creates("stage", box("home"))
    scene.a.redoes(force=True)
    assert culprits(scene.a.is_refused("changed-since", "undo")) == {"b"}


def test_an_archive_has_the_writers_own_value_after_a_forced_redo(scene):
    scene.build(label("x"))
    written = scene.a.sets("x", text="a")
    scene.b.sets("x", text="b")
    scene.a.undoes(force=True)
    scene.c.sets("x", text="c")
    scene.a.redoes(force=True)
    scene.c.does("replay_transaction", archiveId=scene.a.saves(written), force=True)
    assert scene.value("x", "text") == "a"


def test_a_reverted_write_that_force_uncovered_is_no_obstacle_to_a_redo(scene):
    scene.build(label("x"))
    first, second = scene.a.sets("x", text="first"), scene.b.sets("x", text="second")
    scene.c.sets("x", text="third")
    scene.c.undoes()
    scene.a.reverts(first, force=True)
    scene.a.reverts(second, force=True)
    scene.c.redoes()
    assert scene.value("x", "text") == "third"


def test_later_work_that_force_gave_back_is_an_obstacle_to_a_redo(scene):
    scene.build(label("x"))
    first = scene.a.sets("x", text="first")
    scene.b.sets("x", text="second")
    scene.c.reverts(first, force=True)
    scene.a.sets("x", text="third")
    scene.a.undoes()
    scene.c.undoes()
    assert culprits(scene.a.is_refused("changed-since", "redo")) == {"b"}


def test_a_redo_that_was_forced_onto_another_component_is_undone_there(scene):
    scene.build(label("x"))
    scene.a.sets("x", text="a")
    scene.a.undoes()
    scene.b.removes("x")
    scene.b.creates("stage", label("x", text="b"))
    scene.a.redoes(force=True)
    scene.a.undoes()
    assert scene.value("x", "text") == "b"


@pytest.mark.parametrize("back_by", ["the revert's redo", "the first writer's undo"])
def test_what_the_forced_undo_of_a_revert_overwrote_comes_back(scene, write, back_by):
    scene.b.reverts(write("a"))
    write("c")
    before = scene.tree()
    scene.b.undoes(force=True)
    if back_by == "the revert's redo":
        scene.b.redoes()
        assert culprits(scene.b.is_refused("changed-since", "undo")) == {"c"}
    else:
        scene.a.undoes()
    assert scene.tree() == before


def test_a_child_that_the_forced_undo_of_a_revert_took_along_comes_back_with_its_parent(scene):
    scene.build(box("home"))
    scene.b.reverts(scene.a.removes("home"))
    scene.c.creates("home", label("x"))
    scene.b.undoes(force=True)
    scene.a.undoes()
    assert scene.children("home") == ["x"]


def test_the_redo_of_a_reverted_write_does_not_give_back_what_has_been_undone_since(scene, write):
    written = write("a")
    own = scene.tree()
    write("b")
    scene.a.undoes(force=True)
    scene.a.redoes()
    scene.b.undoes()
    scene.c.reverts(written)
    assert scene.a.undoes()["reverted"] == 0
    scene.a.redoes()
    assert scene.tree() == own
