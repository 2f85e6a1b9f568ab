"""What stands in the way of taking work back, in documents that have a shape."""

import pytest

from tests.support.documents import by_id, document_of

COLUMNS = {
    "components": [
        {"id": "root", "component": "Column", "children": ["left", "right"]},
        {"id": "left", "component": "Column", "children": []},
        {"id": "right", "component": "Column", "children": []},
    ]
}


def link(name, target):
    return {"id": name, "component": "Card", "child": target}


def _undo_a_removal(writer):
    writer.create_component("left", link("ours", "right"))
    return "undo", {}, writer.remove_component("ours")


def _redo_a_create(writer):
    writer.create_component("left", link("ours", "right"))
    return "redo", {}, writer.undo()


def _undo_a_move(writer):
    writer.create_component("left", link("ours", "right"))
    return "undo", {}, writer.move_component("ours", "root")


def _revert(step):
    def prepare(writer):
        _, _, written = step(writer)
        return "revert_transaction", {"txId": written.tx_id}, written

    return prepare


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    "prepare",
    [_undo_a_removal, _redo_a_create, _undo_a_move, *map(_revert, (_undo_a_removal, _undo_a_move))],
)
def test_taking_work_back_closes_no_cycle_and_the_advice_works(start, client, prepare, force):
    writer, other = start("a2ui", COLUMNS), client.writer("app", "b", "1")
    tool, args, _ = prepare(writer)
    theirs = other.create_component("right", link("theirs", "left")).tx_id
    before = document_of(writer)
    refusal = writer.call(tool, {**args, "force": force})
    assert refusal.get("reason") == "changed-since"
    assert (refusal["componentId"], refusal["changedIn"]) == ("theirs", theirs)
    assert "inside itself" in refusal["message"]
    assert f"revert_transaction {theirs}" in refusal["message"]
    assert "force" not in refusal["message"]
    assert document_of(writer) == before
    other.revert_transaction(theirs)
    assert writer.call(tool, args)["ok"]
    assert by_id(document_of(writer))["left"]["children"] == ["ours"]


@pytest.mark.parametrize("step", ["remove", "move"])
def test_a_revert_that_skips_leaves_out_what_would_close_a_cycle(start, client, step):
    writer, other = start("a2ui", COLUMNS), client.writer("app", "b", "1")
    writer.create_component("left", link("ours", "right"))
    writer.create_component("left", link("harmless", "later"))
    with writer.transaction("empty the column") as tx:
        for name in ("ours", "harmless"):
            if step == "remove":
                writer.remove_component(name)
            else:
                writer.move_component(name, "root")
    theirs = other.create_component("right", link("theirs", "left")).tx_id
    answer = other.revert_transaction(tx.tx_id, on_conflict="skip")
    assert [each["changedIn"] for each in answer.skipped] == [theirs]
    assert by_id(document_of(writer))["left"]["children"] == ["harmless"]


def test_a_cycle_that_a_transaction_only_passed_through_does_not_stop_its_undo(start):
    writer = start("a2ui", COLUMNS)
    writer.create_component("left", link("ours", "right"))
    before = document_of(writer)
    create = {"parentId": "right", "config": link("next", "left")}
    writer.apply(
        [
            {"tool": "create_component", "args": create},
            {"tool": "remove_component", "args": {"componentId": "ours"}},
        ]
    )
    writer.undo()
    assert document_of(writer) == before


@pytest.mark.parametrize("change", ["create", "remove", "move"])
@pytest.mark.parametrize("check", ["redo", "basedOn", "replay"])
@pytest.mark.parametrize(
    ("shape", "parent", "slot", "other_slot"),
    [
        ("adaptive-card", "empty", "actions", "items"),
        ("json-render", "total", "children", "slots/footer"),
        ("json-render", "total", "slots/header", "children"),
    ],
)
def test_a_conflict_over_children_names_their_slot(
    start, client, shape, parent, slot, other_slot, check, change
):
    writer, other = start(shape), client.writer("app", "b", "1")
    with writer.transaction("build"):
        writer.create_component(parent, {"id": "box", "type": "Box"})
        for name, place in (("one", slot), ("two", slot), ("aside", other_slot)):
            writer.create_component("box", {"id": name, "type": "Text"}, slot=place)
    removal = writer.remove_component("box")
    archive_id = writer.save_transaction(removal.tx_id).archive_id
    revision = writer.undo().revision
    if change == "create":
        other.create_component("box", {"id": "new", "type": "Text"}, slot=slot)
    elif change == "remove":
        other.remove_component("one")
    else:
        other.move_component("one", "box", 1)
    tool, args = {
        "redo": ("redo", {}),
        "basedOn": ("remove_component", {"componentId": "box", "basedOn": revision}),
        "replay": ("replay_transaction", {"archiveId": archive_id}),
    }[check]
    conflicts = [
        each for each in writer.call(tool, args)["conflicts"] if each["componentId"] == "box"
    ]
    assert {(each["property"], each["changedBy"]["agentId"]) for each in conflicts} == {(slot, "b")}
