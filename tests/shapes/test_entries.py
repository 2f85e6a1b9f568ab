"""What a document holds besides components: plain entries, shared ids and ids that are links."""

import json

import pytest

import takeback
from tests.support.documents import by_id, document_of


def patch(component_id, path, action, **sides):
    about = {"kind": "patch", "id": component_id, "property": path.split("/")[1]}
    return {**about, "path": path, "action": action, **sides}


def test_a_changed_entry_is_shown_as_a_patch_of_its_parent(start, client):
    writer = start("adaptive-card")
    rich = writer.get_component_tree("rich", lean=False).tree
    feed = client.watch("app", timeout=0)
    events = [next(feed)]
    writer.replace_component("rich", {**rich, "inlines": ["By ", *rich["inlines"][1:]]}, based_on=0)
    expected = [
        patch("rich", "/inlines/0", "remove", before="Due "),
        patch("rich", "/inlines/0", "add", after="By "),
    ]
    assert writer.diff_tree({"revision": 0}).changes == expected
    (entry,) = writer.call("list_history", {"changes": True})["entries"]
    assert entry["changes"] == expected
    assert entry["labels"] == ['remove the entry "Due " from rich', 'add the entry "By " to rich']
    mirror = takeback.Mirror()
    for event in [*events, *feed]:
        passed_on = event.model_dump_json(by_alias=True, exclude_unset=True)
        mirror.apply(type(event).model_validate_json(passed_on))
    assert mirror.tree == document_of(writer)


def test_a_moved_entry_is_shown_by_its_paths(start):
    items = [{"id": "a"}, {"id": "b"}]
    writer = start("neo", {"id": "bar", "items": ["->", *items]})
    writer.replace_component("bar", {"items": [*items, "->"]}, based_on=0)
    moved = patch("bar", "/items/2", "move", before="/items/0", after="/items/2")
    assert writer.diff_tree({"revision": 0}).changes == [moved]


def test_a_filled_placeholder_is_shown_as_the_id_that_it_was(start):
    writer = start("a2ui")
    writer.create_component("help", {"id": "card", "component": "Card", "child": "soon"})
    writer.create_component("card", {"id": "soon", "component": "Text"})
    changes = writer.call("undo", {"dryRun": True})["changes"]
    assert changes[1] == patch("card", "/child", "add", after="soon")
    assert "tb-entry" not in json.dumps(changes)


def test_a_conflict_over_an_entry_names_its_parent(start, client):
    writer, other = start("neo", {"id": "bar", "items": ["a"]}), client.writer("app", "b", "1")
    first = writer.replace_component("bar", {"items": ["b"]}, based_on=0)
    other.replace_component("bar", {"items": ["c"]}, based_on=first.revision)
    refusal = writer.call("undo", {})
    assert refusal["componentId"] == "bar"
    assert "tb-entry" not in json.dumps(refusal)


def test_an_archive_shows_entries_as_patches_and_finds_them_wherever_they_are(start, client):
    first = ["->", {"id": "a"}, "-", {"id": "b"}, {"id": "c"}]
    writer = start("neo", {"id": "bar", "items": first})
    items = [{"id": "a"}, {"id": "b"}, {"id": "c"}, "->", " "]
    written = writer.replace_component("bar", {"items": items}, based_on=0)
    archive_id = writer.save_transaction(written.tx_id).archive_id
    ops = writer.get_archive(archive_id).archive.ops
    assert {(op.forward.tool, op.forward.args["id"]) for op in ops} == {
        ("patch_instance_properties", "bar")
    }
    assert [step for op in ops for step in op.forward.args["patch"]] == [
        {"op": "remove", "path": "/items/2"},
        {"op": "move", "from": "/items/0", "path": "/items/-"},
        {"op": "add", "path": "/items/-", "value": " "},
    ]
    exported = client.export_archives()
    writer.delete_archive(archive_id)
    client.import_archives(exported)

    other = start("neo", {"id": "tools", "items": first}, app="other")
    other.move_component("a", "tools", 2)
    other.replay_transaction(archive_id, {"bar": "tools"})
    assert document_of(other)["items"] == items


@pytest.mark.parametrize("patch", [[], [{"op": "add", "path": "/items/x", "value": 1}], 5])
def test_an_archives_entry_with_a_bad_patch_is_refused_by_its_place(start, client, patch):
    writer = start("neo", {"id": "bar", "items": ["a"]})
    writer.save_transaction(writer.replace_component("bar", {"items": []}, based_on=0).tx_id)
    file = json.loads(client.export_archives())
    file["archives"][0]["ops"][0]["forward"]["args"]["patch"] = patch
    with pytest.raises(takeback.Refused, match=r"invalid-arguments.*ops\[0\]\.forward"):
        client.import_archives(json.dumps(file))


def test_a_conflict_over_an_entry_does_not_call_its_parent_missing(start, client):
    writer, other = start("neo", {"id": "bar", "items": []}), client.writer("app", "b", "1")
    writer.replace_component("bar", {"items": ["->"]})
    other.replace_component("bar", {"items": []})
    assert writer.call("undo", {})["message"].startswith("A plain entry in 'bar' has changed")


def test_a_find_shows_components_that_share_an_id_by_their_addresses(start):
    first, second = start("adaptive-card").find_instances({"type": "Action.Submit"}).instances
    assert first["id"] == "send" != second["id"]
    assert second == {"id": second["id"], "type": "Action.Submit", "title": "Decline"}


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("create_component", {"parentId": "help", "config": {"id": "x", "child": "tabs"}}),
        ("create_component", {"parentId": "help", "config": {"id": "x", "child": "help"}}),
        # The root names `later` already, and `pay` names `label`.
        ("create_component", {"parentId": "spare", "config": {"id": "later", "child": "root"}}),
        ("move_component", {"componentId": "pay", "parentId": "label"}),
        ("replace_component", {"id": "help", "config": {"children": ["root"]}, "basedOn": 0}),
    ],
)
def test_no_write_closes_a_cycle_in_a_flat_document(start, tool, args):
    writer = start("a2ui")
    before = document_of(writer)
    refusal = writer.call(tool, args)
    assert (refusal.get("reason"), "cycle" in refusal["message"]) == ("invalid-arguments", True)
    assert refusal["componentId"] in {*by_id(before), "x", "later"}
    assert document_of(writer) == before


def test_a_first_link_is_checked_too_and_one_to_a_sibling_is_no_cycle(start):
    writer = start("a2ui", {"components": [{"id": "root", "children": ["a"]}, {"id": "a"}]})
    looping = {"parentId": "a", "config": {"id": "x", "child": "root"}}
    assert writer.call("create_component", looping)["reason"] == "invalid-arguments"
    writer.create_component("root", {"id": "x", "children": ["a", "a"]})
    assert by_id(document_of(writer))["x"]["children"] == ["a", "a"]


def test_an_id_that_has_become_a_second_reference_is_restored_without_showing_its_node(start):
    writer = start("a2ui", {"components": [{"id": "root", "children": []}]})
    writer.create_component("root", {"id": "box", "children": ["a"]})
    first, revision = document_of(writer), writer.get_component_tree().revision
    writer.remove_component("box")
    writer.create_component(
        "root", {"id": "all", "children": [{"id": "a"}, {"id": "box", "children": ["a"]}]}
    )
    changes = writer.restore({"revision": revision}, dry_run=True).changes
    assert "tb-entry" not in json.dumps(changes)
    writer.restore({"revision": revision})
    assert document_of(writer) == first


def test_a_policy_sees_a_changed_entry_as_a_patch_of_its_parent(url, namespace):
    seen = []

    def watchful(writer, op):
        seen.append((op.tool, op.args, op.path))
        return True

    with takeback.connect(url, namespace=namespace, policies={"watchful": watchful}) as client:
        client.create_app("app", {"id": "bar"}, policy="watchful")
        client.writer("app", "a", "1").replace_component("bar", {"items": ["->"]})
    args = {"id": "bar", "patch": [{"op": "add", "path": "/items/-", "value": "->"}]}
    assert seen == [("patch_instance_properties", args, ["bar"])]


def test_a_snapshot_that_is_passed_on_says_which_lists_go_with_their_last_child(start, client):
    writer = start("json-render")
    writer.create_component("table", {"id": "cell", "type": "Text"}, slot="children")
    feed, mirror = client.watch("app", timeout=0), takeback.Mirror()
    snapshot = next(feed)
    writer.remove_component("cell")
    for event in (snapshot, *feed):
        passed_on = event.model_dump_json(by_alias=True, exclude_unset=True)
        mirror.apply(type(event).model_validate_json(passed_on))
    assert mirror.tree == document_of(writer)


@pytest.mark.parametrize("arrives_in", ["snapshot", "change"])
def test_a_mirror_that_is_fed_json_knows_the_value_that_a_child_hides(start, client, arrives_in):
    writer = start("adaptive-card")
    first = document_of(writer)
    writer.create_component("heading", {"id": "plain", "type": "TextBlock"}, slot="fallback")
    writer.remove_component("heading")
    if arrives_in == "snapshot":
        writer.undo()
    feed, mirror = client.watch("app", timeout=0), takeback.Mirror()
    snapshot = next(feed)
    if arrives_in == "change":
        writer.undo()
    writer.remove_component("plain")
    for event in (snapshot, *feed):
        passed_on = event.model_dump_json(by_alias=True, exclude_unset=True)
        mirror.apply(type(event).model_validate_json(passed_on))
    assert mirror.tree == document_of(writer) == first
