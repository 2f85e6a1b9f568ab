"""Archives of apps that have a shape."""

import pytest

import takeback
from takeback import Refused
from tests.support.documents import A2UI, by_id, document_of


def replayed_again(writer, parent, config, **place):
    """Creates a subtree, replays that beside it, and gives the copy's ids."""
    created = writer.create_component(parent, config, **place)
    return writer.replay_transaction(writer.save_transaction(created.tx_id).archive_id).id_map


def test_a_copied_toggle_points_at_its_own_element(start):
    writer = start("adaptive-card")
    toggle = {"id": "go", "targetElements": ["tip", {"elementId": "tip"}, "note"], "title": "tip"}
    rich = {"id": "tip", "type": "RichTextBlock", "inlines": ["tip"]}
    ids = replayed_again(writer, "empty", {"id": "box", "items": [rich], "selectAction": toggle})
    first, copy = document_of(writer)["body"][2]["items"]
    assert first["selectAction"] == toggle
    targets = [ids["tip"], {"elementId": ids["tip"]}, "note"]
    assert copy["selectAction"] == {"id": ids["go"], "targetElements": targets, "title": "tip"}
    assert copy["items"] == [{**rich, "id": ids["tip"]}]
    assert set(ids) == {"box", "tip", "go"}


def test_a_flat_copy_names_its_own_children(start):
    writer = start("a2ui")
    components = [
        {"id": "row", "component": "Row", "children": ["text", "button", "label"]},
        {"id": "text", "component": "Text"},
        {"id": "button", "component": "Button", "child": "text"},
    ]
    ids = replayed_again(writer, "help", {"components": components})
    found = by_id(document_of(writer))
    assert found["help"]["children"] == ["row", ids["row"]]
    assert found[ids["row"]]["children"] == [ids["text"], ids["button"], "label"]
    assert found[ids["button"]]["child"] == ids["text"]
    assert all(each.isidentifier() for each in ids.values())


def test_a_copied_element_repeats_its_own_key(start):
    writer = start("json-render")
    new_id = replayed_again(writer, "page", {"key": "x", "type": "Text"})["x"]
    assert document_of(writer)["elements"][new_id] == {"key": new_id, "type": "Text"}


def test_a_removal_replays_whichever_slots_were_written(start):
    writers = start("adaptive-card"), start("adaptive-card", app="copy")
    for writer in writers:
        writer.create_component("details", {"id": "extra"}, slot="actions")
        writer.remove_component("open")
    removal = writers[0].remove_component("details")
    archive_id = writers[0].save_transaction(removal.tx_id).archive_id
    writers[1].set_instance_properties("day", {"text": "never"})
    assert (
        writers[1].call("replay_transaction", {"archiveId": archive_id})["reason"]
        == "changed-since"
    )
    writers[1].undo()
    writers[1].replay_transaction(archive_id)
    assert document_of(writers[1]) == document_of(writers[0])


def test_filling_a_placeholder_replays_where_there_is_none(start):
    writer = start("a2ui")
    ids = replayed_again(writer, "root", {"id": "later", "component": "Text"})
    assert by_id(document_of(writer))["root"]["children"][:3] == ["box", ids["later"], "later"]


def test_saved_work_replays_to_the_same_document(start):
    writer, other = start("a2ui"), start("a2ui", app="copy")
    writer.create_component("root", {"id": "later", "component": "Row", "children": ["soon"]})
    writer.move_component("spare", "help")
    writer.remove_component("line")
    other.replay_transaction(writer.save_work().archive_id)
    assert document_of(other) == document_of(writer)


@pytest.mark.parametrize(("source", "target"), [("a2ui", "neo"), ("neo", "blocks")])
def test_an_archive_is_refused_by_an_app_of_another_shape(start, source, target):
    writer, other = start(source), start(target, app="other")
    root = writer.get_component_tree().tree["id"]
    saved = writer.save_transaction(writer.set_instance_properties(root, {"x": 1}).tx_id)
    assert saved.shape == source
    with pytest.raises(Refused, match=f"shape {source}, and this app") as refusal:
        other.replay_transaction(saved.archive_id, {root: "bar"})
    assert refusal.value.reason == "shape-mismatch"


def test_an_archive_keeps_its_shape_in_a_file(start, client, namespace):
    writer = start("a2ui")
    created = writer.create_component(
        "help", {"id": "x", "component": "Card", "child": {"id": "y"}}
    )
    archive_id = writer.save_transaction(created.tx_id).archive_id
    with takeback.connect(f"memory://{namespace}-elsewhere") as elsewhere:
        elsewhere.import_archives(client.export_archives([archive_id]))
        elsewhere.create_app("app", A2UI, shape="a2ui")
        other = elsewhere.writer("app", "a", "1")
        other.replay_transaction(archive_id)
        assert document_of(other) == document_of(writer)


def test_an_archive_fits_every_app_that_started_from_the_same_document(start):
    card = {"type": "AdaptiveCard", "body": [{"type": "RichTextBlock", "inlines": ["Hello"]}]}
    writer, twin = start("adaptive-card", card), start("adaptive-card", card, app="twin")
    stranger = start("adaptive-card", {**card, "version": "1.5"}, app="stranger")
    writer.create_component(document_of(writer)["body"][0]["id"], {"id": "run", "type": "TextRun"})
    archive_id = writer.save_work().archive_id
    twin.replay_transaction(archive_id)
    assert document_of(twin) == document_of(writer)
    answer = stranger.call("replay_transaction", {"archiveId": archive_id})
    assert answer["reason"] == "unresolvable-target"


@pytest.mark.parametrize("written", [{}, {"items": []}])
def test_an_emptied_copy_has_the_lists_that_its_source_was_written_with(start, written):
    writer, other = start("adaptive-card"), start("adaptive-card", app="copy")
    writer.create_component("empty", {"id": "box", **written})
    writer.create_component("box", {"id": "text"}, slot="items")
    archive_id = writer.save_work().archive_id
    other.replay_transaction(archive_id)
    assert document_of(other) == document_of(writer)
    other.remove_component("text")
    assert other.get_component_tree("box", lean=False).tree == {"id": "box", **written}


def test_a_copied_element_names_its_own_parent(start):
    writer = start("json-render")
    config = {"key": "row", "type": "Row", "children": [{"key": "cell", "parentKey": "row"}]}
    ids = replayed_again(writer, "page", config)
    assert document_of(writer)["elements"][ids["cell"]]["parentKey"] == ids["row"]
