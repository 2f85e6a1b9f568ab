"""Later work is known by who wrote it: states, places, force, and what a refusal says."""

import itertools

import pytest

from tests.support.scene import box, culprits, edit, label, obstacles


def state_of(scene, written):
    entry = scene.entry(written)
    return entry["state"], entry.get("revertedBy")


@pytest.mark.parametrize("tool", ["undo", "redo", "rollback_transaction", "revert_transaction"])
def test_a_later_write_that_changed_no_value_is_in_the_way_until_it_is_taken_back(scene, tool):
    scene.build(label("x"))
    if tool == "rollback_transaction":
        scene.a.does("begin_transaction", name="open")
    written = scene.a.sets("x", text="A")
    scene.a.writer.release_locks()
    if tool == "redo":
        scene.a.undoes()
    args = {"txId": written["txId"]} if tool == "revert_transaction" else {}
    later = [each.sets("x", text=scene.value("x", "text")) for each in (scene.b, scene.c)]
    assert obstacles(scene.a.is_refused("changed-since", tool, **args)) == {("x", "text", "c")}
    scene.c.undoes()
    assert obstacles(scene.a.is_refused("changed-since", tool, **args)) == {("x", "text", "b")}
    scene.c.reverts(later[0])
    scene.a.does(tool, **args)


def test_ones_own_later_transaction_is_in_the_way_of_a_revert(scene):
    scene.build(label("x"))
    first = scene.a.sets("x", text="same")
    scene.a.sets("x", text="same")
    scene.a.is_refused("changed-since", "revert_transaction", txId=first["txId"])


def test_a_write_that_changes_nothing_is_still_a_step(scene):
    scene.build(label("x"), label("y"))
    scene.a.sets("x", text="A")
    idle = [scene.a.sets("x", text="A"), scene.a.unsets("x", "absent"), scene.a.moves("y", "stage")]
    assert [scene.a.undoes()["txId"] for _ in idle] == [each["txId"] for each in idle[::-1]]
    assert (scene.value("x", "text"), scene.children()) == ("A", ["x", "y"])


def test_nothing_is_taken_back_into_or_out_of_an_equal_component_with_the_same_id(scene):
    scene.build(box("crate", label("inner")))
    scene.a.removes("inner")
    scene.c.creates("stage", label("n"))
    for config in (box("crate"), label("n")):
        scene.b.removes(config["id"])
        scene.b.creates("stage", config)
    for actor in (scene.a, scene.c):
        assert culprits(actor.is_refused("changed-since", "undo")) == {"b"}
    for _ in range(4):
        scene.b.undoes()
    scene.a.undoes()
    scene.c.undoes()
    assert scene.tree() == box("stage", box("crate", label("inner")))


def test_removals_that_are_taken_back_in_any_order_give_the_original_order(scene):
    scene.build(*map(label, "vwxyz"))
    actors = dict(zip("wxy", (scene.a, scene.b, scene.c), strict=True))
    for leaving, returning in itertools.product(
        ["wxy", "xwy", "yxw"], itertools.permutations("wxy")
    ):
        for key in leaving:
            actors[key].removes(key)
        for key in returning:
            actors[key].undoes()
        assert scene.children() == list("vwxyz")


def test_a_component_finds_its_place_after_all_its_siblings_and_its_parent_were_away(scene):
    scene.build(box("crate", *map(label, "xyz")), box("other"))
    scene.a.removes("y")
    scene.b.moves("x", "other")
    scene.c.removes("z")
    scene.c.removes("crate")
    for actor in (scene.c, scene.a, scene.c, scene.b):
        actor.undoes()
    assert scene.children("crate") == list("xyz")


def test_places_survive_many_inserts_at_one_spot(scene):
    scene.build(*map(label, "xyz"))
    scene.a.removes("x")
    scene.c.removes("z")
    creates = [{"parentId": "stage", "config": {"id": f"n{n}"}, "index": n // 2} for n in range(60)]
    scene.b.does("apply", ops=[{"tool": "create_component", "args": args} for args in creates])
    scene.a.undoes()
    scene.c.undoes()
    assert [key for key in scene.children() if key in "xyz"] == list("xyz")


def test_a_child_that_came_and_went_is_no_obstacle(scene):
    scene.build()
    scene.a.creates("stage", box("n"))
    scene.b.creates("n", label("guest"))
    scene.b.removes("guest")
    scene.a.undoes()
    assert scene.children() == []


def test_an_equal_value_deep_in_a_subtree_keeps_it_from_vanishing(scene):
    scene.build()
    scene.a.creates("stage", box("n", box("m", label("x"))))
    scene.b.sets("x", text="x")
    assert obstacles(scene.a.is_refused("changed-since", "undo")) == {("x", "text", "b")}


def test_a_subtree_that_comes_back_brings_its_authors(scene):
    scene.build(box("crate", label("x")))
    scene.a.sets("x", text="same")
    scene.b.sets("x", text="same")
    scene.c.removes("crate")
    scene.c.undoes()
    assert culprits(scene.a.is_refused("changed-since", "undo")) == {"b"}
    scene.b.undoes()
    scene.a.undoes()


def test_history_shows_the_state_of_a_transaction(scene):
    scene.build(label("x"))
    scene.a.does("begin_transaction", name="steps")
    written = scene.a.sets("x", text="A")
    assert state_of(scene, written) == ("open", None)
    scene.a.does("commit_transaction")
    assert state_of(scene, written) == ("in-effect", None)
    scene.a.undoes()
    assert state_of(scene, written) == ("undone", None)
    scene.b.is_refused("already-undone", "revert_transaction", txId=written["txId"], force=True)
    scene.a.redoes()
    revert = scene.b.reverts(written)
    entries = scene.look("list_history", txId=written["txId"])["entries"]
    states = {(e["state"], e["revertedBy"]) for e in entries if e["txId"] == written["txId"]}
    assert states == {("reverted", revert["txId"])}
    scene.b.undoes()
    assert (state_of(scene, written), state_of(scene, revert)) == (
        ("in-effect", None),
        ("undone", None),
    )
    assert scene.a.undoes()["reverted"] == 1


def test_reverting_a_revert_puts_the_transaction_back_in_effect(scene):
    scene.build(label("x"))
    written = scene.a.sets("x", text="A")
    scene.c.reverts(scene.b.reverts(written))
    assert (scene.value("x", "text"), state_of(scene, written)) == ("A", ("in-effect", None))
    assert scene.b.undoes()["reverted"] == 0
    assert scene.a.undoes()["reverted"] == 1


def test_a_reverted_transaction_that_its_writer_redoes_is_not_applied_twice(scene):
    scene.build()
    scene.b.reverts(scene.a.creates("stage", label("n")))
    scene.a.undoes()
    assert scene.a.redoes()["reapplied"] == 1
    assert scene.b.undoes()["reverted"] == 0
    assert scene.children() == ["n"]


def test_a_redo_does_not_bring_back_what_was_undone_beneath_it(scene):
    scene.build(label("x"))
    scene.a.sets("x", text="A")
    scene.b.sets("x", text="B")
    scene.b.undoes()
    scene.a.undoes()
    scene.b.redoes()
    assert culprits(scene.a.is_refused("changed-since", "redo")) == {"b"}
    scene.b.undoes()
    assert scene.value("x", "text") == "x"


LAYERS = {
    "set": lambda actor, name: actor.sets("x", text=name),
    "patch": lambda actor, name: actor.patches("x", edit("replace", "/opts/key", name)),
    "move": lambda actor, name: actor.moves("x", name),
}


def _cover(scene, top):
    """B's write on top of A's. Returns it, and the trees before both and with B's alone."""
    scene.build(label("x", opts={"key": 0}), box("A"), box("B"))
    first = scene.tree()
    write = LAYERS.get(top, lambda actor, _: actor.removes("x"))
    write(scene.b, "B")
    alone = scene.tree()
    scene.b.undoes()
    LAYERS.get(top, LAYERS["set"])(scene.a, "A")
    return write(scene.b, "B"), first, alone


@pytest.mark.parametrize("then", ["undo", "revert", "redo", "once more"])
@pytest.mark.parametrize("by", ["undo", "revert"])
@pytest.mark.parametrize("top", [*LAYERS, "remove"])
def test_a_revert_is_taken_back_though_what_lay_beneath_has_been_undone(scene, top, by, then):
    written, first, alone = _cover(scene, top)
    revert = scene.c.reverts(written)
    scene.a.undoes()
    scene.c.undoes() if by == "undo" else scene.c.reverts(revert)
    assert scene.tree() == alone

    # However B's write goes next, A's does not come back from under it.
    if then == "once more":
        scene.c.reverts(written)
        scene.c.undoes()
    if then == "revert":
        scene.a.reverts(written)
    elif then == "redo":
        scene.c.redoes() if by == "undo" else scene.c.undoes()
    else:
        scene.b.undoes()
    assert scene.tree() == first


def test_an_earlier_revert_that_is_redone_does_not_bring_back_what_was_undone_since(scene):
    written, first, _ = _cover(scene, "set")
    other = scene.actor("d")
    scene.c.reverts(written)
    scene.c.undoes()
    other.reverts(written)
    scene.a.undoes()
    other.undoes()
    scene.c.redoes()
    assert scene.tree() == first


def test_a_write_that_came_back_from_a_revert_is_taken_back_as_it_was_last_made(scene):
    written, _, _ = _cover(scene, "set")
    scene.c.reverts(written)
    scene.a.undoes()
    scene.c.undoes()
    scene.b.undoes()
    scene.a.redoes()
    scene.b.redoes(force=True)
    scene.b.undoes()
    assert scene.value("x", "text") == "A"


@pytest.mark.parametrize("tool", ["undo", "redo"])
def test_an_older_write_that_has_come_back_from_a_revert_is_later_work(scene, tool):
    scene.build(label("x"))
    other = scene.actor("d")
    other.reverts(other.sets("x", text="D"))
    scene.a.sets("x", text="A")
    written = scene.b.sets("x", text="B")
    scene.b.reverts(written) if tool == "undo" else scene.b.undoes()
    scene.a.undoes()
    other.undoes()
    assert culprits(scene.b.is_refused("changed-since", tool)) == {"d"}


@pytest.fixture
def built_on(scene):
    """A's transaction, and later work by B and C on each of its parts."""
    scene.build(label("x"), label("y"), box("old", label("inner")), label("z"))
    with scene.a.writer.transaction("three parts") as tx:
        scene.a.sets("x", text="A", extra=1)
        scene.a.creates("stage", box("n", label("title")), index=1)
        scene.a.moves("y", "stage")
    scene.a.writer.release_locks()
    scene.b.sets("x", text="B")
    scene.b.moves("old", "n", index=0)
    scene.c.sets("title", text="C")
    scene.c.moves("y", "stage", index=0)
    return {"txId": tx.tx_id}


@pytest.mark.parametrize("how", ["undo", "revert"])
def test_what_force_overwrote_comes_back_exactly_with_its_authors(scene, built_on, how):
    before = scene.tree()
    for _ in range(2):
        if how == "undo":
            scene.a.is_refused("changed-since", "undo")
            scene.a.undoes(force=True)
        else:
            scene.a.reverts(built_on, force=True)
        assert scene.tree() == box("stage", label("x"), label("y"), label("z"))
        scene.a.does("redo" if how == "undo" else "undo")
        assert scene.tree() == before
    for actor in (scene.b, scene.b, scene.c, scene.c):
        actor.undoes()
    scene.a.undoes()
    assert scene.children() == ["x", "y", "old", "z"]


def test_a_refusal_lists_every_obstacle(scene, built_on):
    refusal = scene.a.is_refused("changed-since", "undo")
    found = obstacles(refusal)
    assert {("x", "text", "b"), ("title", "text", "c")} < found
    assert {agent for key, _, agent in found if key == "y"} == {"c"}
    assert {agent for key, _, agent in found if key in ("n", "old")} == {"b"}
    assert refusal["changedBy"] == refusal["conflicts"][0]["changedBy"]
    assert "force" in refusal["message"]


def test_a_refusal_lists_work_on_a_component_that_another_writer_added(world):
    world.a.create_component("right", {"id": "panel"})
    world.a.release_locks()
    world.b.create_component("panel", {"id": "child"})
    world.b.release_locks()
    world.onlooker.set_instance_properties("child", {"x": 1})
    world.onlooker.release_locks()
    refusal = world.refused(world.a, "undo", reason="changed-since")
    assert obstacles(refusal) == {("panel", "items", "b"), ("child", "x", "onlooker")}


def test_a_forced_dry_run_marks_the_changes_that_destroy_later_work(scene, built_on):
    changes = scene.a.undoes(force=True, dryRun=True)["changes"]
    marks = {(c["id"], c.get("property")): c.get("changedBy", {}).get("agentId") for c in changes}
    assert marks.pop(("n", None)) in ("b", "c")
    assert marks == {("y", None): "c", ("x", "text"): "b", ("x", "extra"): None}


def test_a_refusal_with_very_many_obstacles_stays_short(scene):
    scene.build(label("x"))
    for actor in (scene.a, scene.b):
        actor.sets("x", **{f"p{n}": "v" * 1000 for n in range(1500)})
    refusal = scene.a.is_refused("changed-since", "undo")
    assert 10 <= len(refusal["conflicts"]) < 1500
    assert len(str(refusal)) < 100_000


def test_a_property_names_its_author(scene):
    scene.build(label("x"))
    written = scene.a.sets("x", text="A")
    scene.b.sets("x", text="B")
    scene.b.undoes()
    read = scene.look("get_instance_properties", id="x", properties=["text"], authors=True)
    author = read["authors"]["text"]
    assert (author["writer"]["agentId"], author["txId"]) == ("a", written["txId"])


def test_a_revert_forgets_a_transaction_that_its_writer_has_undone_since(scene):
    scene.build(label("x"))
    written = scene.a.sets("x", text="A")
    revert = scene.b.reverts(written)
    scene.b.undoes()
    scene.a.undoes()
    assert scene.b.redoes()["reapplied"] == 0
    scene.a.redoes()
    assert scene.b.undoes()["reverted"] == 0
    assert [state_of(scene, each)[0] for each in (written, revert)] == ["in-effect", "undone"]
    assert scene.value("x", "text") == "A"


def test_the_undo_of_a_bulk_revert_brings_back_only_what_is_still_reverted(scene):
    scene.build()
    since = {"revision": scene.revision()}
    scene.a.creates("stage", label("first"))
    scene.b.creates("stage", label("second"))
    scene.c.does("revert_work", since=since)
    scene.a.undoes()
    scene.a.redoes()
    assert scene.c.undoes()["reverted"] == 1
    assert scene.children() == ["first", "second"]
    scene.c.redoes()
    assert scene.children() == ["first"]


def test_a_refusal_advises_a_revert_only_where_one_can_work(scene):
    scene.build()
    created = scene.b.creates("stage", label("x"))
    scene.a.sets("x", text="A")
    scene.b.undoes(force=True)
    refusal = scene.a.is_refused("unresolvable-target", "undo")
    assert refusal["changedIn"] == created["txId"]
    assert "revert_transaction" not in refusal["message"]
    scene.b.redoes()
    later = scene.c.sets("x", text="C")
    assert (
        f"revert_transaction {later['txId']}"
        in scene.a.is_refused("changed-since", "undo")["message"]
    )


def test_walking_back_passes_over_a_revert_that_has_nothing_left(scene):
    scene.build(label("x"))
    own = scene.b.sets("x", width=1)
    scene.b.reverts(scene.a.sets("x", text="A"))
    scene.b.undoes()
    scene.a.undoes()
    scene.b.redoes()
    assert scene.b.does("revert_work", agentId="b", last=1)["transactions"] == [own["txId"]]


def test_all_of_an_agents_work_is_taken_back_though_it_had_reverted_a_revert(scene):
    scene.build()
    scene.a.reverts(scene.b.reverts(scene.a.creates("stage", label("n"))))
    scene.c.does("revert_work", agentId="a")
    assert scene.children() == []
    scene.c.undoes()
    assert scene.children() == ["n"]


def test_the_revert_of_an_open_transaction_says_that_it_is_open(scene):
    scene.build(label("x"))
    scene.a.does("begin_transaction", name="slow")
    tx_id = scene.a.sets("x", text="A")["txId"]
    refusal = scene.b.is_refused("transaction-not-found", "revert_transaction", txId=tx_id)
    assert "still open" in refusal["message"]


def test_a_revert_that_skips_leaves_what_others_built_on_and_counts_as_reverted(scene, built_on):
    before = scene.tree()
    revert = scene.c.reverts(built_on, onConflict="skip")
    assert {each["componentId"] for each in revert["skipped"]} >= {"x", "y", "title"}
    assert scene.tree("x") == label("x", text="B")
    assert scene.children("n") == ["old", "title"]
    assert state_of(scene, built_on) == ("reverted", revert["txId"])
    scene.c.undoes()
    assert (scene.tree(), state_of(scene, built_on)) == (before, ("in-effect", None))
