"""What a replay refuses to overwrite, and how references follow new ids."""

import pytest

from tests.support.scene import Scene, box, edit, label, obstacles

REPLAY = "replay_transaction"


def saved_and_undone(actor, written):
    archive_id = actor.saves(written)
    actor.undoes()
    return archive_id


def test_a_replay_removes_only_the_subtree_that_the_archive_removed(scene):
    scene.build(box("p", label("x")))
    archive_id = saved_and_undone(scene.a, scene.a.removes("p"))
    scene.b.sets("x", text="B")
    refusal = scene.c.is_refused("changed-since", REPLAY, archiveId=archive_id)
    assert obstacles(refusal) == {("x", "text", "b")}
    scene.b.sets("x", text="x")
    scene.c.does(REPLAY, archiveId=archive_id)
    assert scene.children() == []


@pytest.mark.parametrize("write", ["set", "patch", "move"])
def test_a_replay_does_not_change_a_component_of_another_type(scene, write):
    scene.build(label("x"), label("twin"), box("crate"))
    written = {
        "set": lambda: scene.a.sets("x", width=1),
        "patch": lambda: scene.a.patches("x", edit("add", "/width", 1)),
        "move": lambda: scene.a.moves("x", "crate"),
    }[write]()
    archive_id = saved_and_undone(scene.a, written)
    exported = scene.client.export_archives()
    scene.a.does("delete_archive", archiveId=archive_id)
    scene.client.import_archives(exported)
    scene.a.removes("x")
    scene.a.creates("stage", box("x"))
    assert scene.a.is_refused("changed-since", REPLAY, archiveId=archive_id)["componentId"] == "x"
    scene.a.does(REPLAY, archiveId=archive_id, idMap={"x": "twin"})
    scene.a.does(REPLAY, archiveId=archive_id, force=True)


@pytest.mark.parametrize("by_patch", [False, True])
def test_a_replay_overwrites_another_writers_value_only_if_the_archive_has_it(scene, by_patch):
    scene.build(label("x", opts={"color": "before"}))

    def paint(actor, color):
        if by_patch:
            return actor.patches("x", edit("replace", "/opts/color", color))
        return actor.sets("x", opts={"color": color})

    archive_id = saved_and_undone(scene.a, paint(scene.a, "after"))
    for actor, color in ((scene.b, "before"), (scene.b, "after"), (scene.c, "its own")):
        paint(actor, color)
        scene.c.does(REPLAY, archiveId=archive_id)
    paint(scene.b, "theirs")
    refusal = scene.c.is_refused("changed-since", REPLAY, archiveId=archive_id)
    assert obstacles(refusal) == {("x", "opts", "b")}
    (change,) = scene.c.does(REPLAY, archiveId=archive_id, force=True, dryRun=True)["changes"]
    assert change["changedBy"]["agentId"] == "b"
    scene.c.does(REPLAY, archiveId=archive_id, force=True)
    assert scene.value("x", "opts") == {"color": "after"}
    scene.c.undoes()
    scene.b.undoes()


def test_a_replay_overwrites_a_value_that_nobody_set(scene, world):
    scene.build(label("x"))
    archive_id = scene.a.saves(scene.a.sets("x", text="A"))
    world.add_app("other", box("root", label("x", text="as the app was made")))
    other = Scene(world.connect, "other", "root")
    other.b.does(REPLAY, archiveId=archive_id)
    assert other.value("x", "text") == "A"


def test_named_references_follow_a_new_id_and_other_equal_text_is_listed(scene):
    scene.build()
    references = {
        "for": "mail",
        "target": "mail",
        "store": "mail",
        "fieldId": "mail",
        "fieldIds": ["mail", "outside"],
        "opts": {"anchorId": "mail"},
    }
    with scene.a.writer.transaction("a form") as tx:
        scene.a.creates("stage", label("caption", icon="mail", hint="mail me", **references))
        scene.a.creates("stage", {"id": "mail"})
        scene.a.sets("caption", nextId="mail")
        scene.a.patches("caption", edit("add", "/fieldIds/-", "mail"))
    scene.a.writer.release_locks()
    replayed = scene.b.does(REPLAY, archiveId=scene.a.saves({"txId": tx.tx_id}))
    mail, caption = (replayed["idMap"][key] for key in ("mail", "caption"))
    assert scene.tree(caption) == {
        **label(caption, text="caption", icon="mail", hint="mail me"),
        **dict.fromkeys(("for", "target", "store", "fieldId", "nextId"), mail),
        "fieldIds": [mail, "outside", mail],
        "opts": {"anchorId": mail},
    }
    listed = str(replayed["possibleReferences"])
    assert len(replayed["possibleReferences"]) == 2
    assert "icon" in listed and "text" in listed


def test_any_text_that_equals_a_generated_id_follows_it(scene):
    scene.build()
    with scene.a.writer.transaction("a form") as tx:
        field = scene.a.creates("stage", {"ntype": "component"})["id"]
        scene.a.creates("stage", label("caption", text=field, rows=[{"deep": field}]))
    scene.a.writer.release_locks()
    replayed = scene.b.does(REPLAY, archiveId=scene.a.saves({"txId": tx.tx_id}))
    new, caption = (replayed["idMap"][key] for key in (field, "caption"))
    assert scene.tree(caption) == label(caption, text=new, rows=[{"deep": new}])
    assert not replayed["possibleReferences"]


def test_a_replay_with_new_ids_can_remove_what_it_created(scene):
    scene.build()
    with scene.a.writer.transaction("scaffolding") as tx:
        scene.a.creates("stage", box("form", label("caption", target="form")))
        scene.a.removes("form")
    scene.a.creates("stage", box("form"))
    scene.b.does(REPLAY, archiveId=scene.a.saves({"txId": tx.tx_id}))
    assert scene.children() == ["form"]
