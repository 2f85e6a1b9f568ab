"""The tools, on apps of each shape."""

import asyncio
import copy
import json

import pytest

import takeback
import takeback.aio
from takeback import Refused
from tests.support.documents import A2UI, CARD, EVERY, JSON_RENDER, by_id, document_of, unordered
from tests.support.hosting import HostedTree

COUNTS = {"adaptive-card": 12, "json-render": 5, "a2ui": 9, "blocks": 4, "neo": 3}
CONTAINERS = {
    "adaptive-card": "details",
    "json-render": "panel",
    "a2ui": "tabs",
    "blocks": "bar",
    "neo": "next",
}
every_shape = pytest.mark.parametrize("name", EVERY)


def refused(call, *args, **named):
    with pytest.raises(Refused) as raised:
        call(*args, **named)
    return raised.value


@every_shape
def test_a_document_reads_back_as_written(start, client, name):
    writer, (shape, written) = start(name), EVERY[name]
    assert json.dumps(unordered(document_of(writer))) == json.dumps(unordered(written))
    app = client.describe_app("app")
    assert (app.shape, app.components) == (shape, COUNTS[name])


@every_shape
def test_each_component_is_addressable_and_nothing_else_is_found(start, name):
    writer = start(name)
    found = writer.find_instances({}).instances
    assert len(found) == COUNTS[name]
    assert not any({"body", "blocks", "child", "$document"} & set(each) for each in found)
    for each in found:
        writer.set_instance_properties(each["id"], {"seen": True})
    assert json.dumps(document_of(writer)).count('"seen"') == COUNTS[name]
    assert "tb-entry" not in json.dumps(writer.get_component_tree().tree)


@every_shape
def test_the_past_and_the_feed_show_the_document(start, client, name):
    writer = start(name)
    before, feed = document_of(writer), client.watch("app", timeout=0)
    events = [next(feed)]
    writer.create_checkpoint("start")
    writer.remove_component(CONTAINERS[name])
    (change,) = writer.diff_tree({"checkpoint": "start"}).changes
    assert (change["kind"], change["before"]["id"]) == ("remove", CONTAINERS[name])
    for point in ({"checkpoint": "start"}, {"revision": 0}):
        assert writer.get_component_tree(lean=False, at=point).tree == before
        assert client.mirror_at("app", point).tree == before
    after = document_of(writer)
    writer.restore({"checkpoint": "start"})
    assert document_of(writer) == before
    assert client.describe_app("app").components == COUNTS[name]
    writer.undo()
    events += feed
    passed_on = [
        type(each).model_validate_json(each.model_dump_json(by_alias=True, exclude_unset=True))
        for each in events
    ]
    for stream in (events, passed_on):
        mirror = takeback.Mirror()
        mirror.apply(stream[0])
        assert mirror.tree == stream[0].tree == before
        for event in stream[1:]:
            mirror.apply(event)
        assert mirror.tree == after == document_of(writer)


def test_agents_in_different_parts_of_a_card_do_not_conflict(client):
    client.create_app("app", CARD, shape="adaptive-card")
    first, second = (client.writer("app", agent, "1") for agent in "ab")
    first.set_instance_properties("details", {"style": "good"})
    second.set_instance_properties("inner", {"version": "1.4"})
    assert refused(second.set_instance_properties, "day", {"text": "x"}).reason == "conflict"


def test_a_lean_read_is_nested_with_ids_and_types(start):
    assert start("a2ui").get_component_tree("box").tree == {
        "id": "box",
        "component": "Card",
        "child": {
            "id": "orders",
            "component": "List",
            "children": {"componentId": {"id": "line", "component": "Text"}},
        },
    }


def test_part_of_a_flat_document_is_a_flat_document(start):
    writer = start("json-render")
    elements = {name: JSON_RENDER["elements"][name] for name in ("panel", "table")}
    assert writer.get_component_tree("panel", lean=False).tree == {
        "root": "panel",
        "elements": elements,
    }
    shallow = writer.get_component_tree("panel", 1, lean=False).tree
    assert shallow["elements"] == {"panel": {"type": "Card", "props": {"title": "Orders"}}}


def test_finds_and_labels_know_the_type(start, url, namespace):
    writer = start("a2ui")
    (found,) = writer.find_instances({"text": "Pay now"}, ["text", "parentId"]).instances
    properties = {"text": "Pay now", "parentId": "root"}
    assert found == {"id": "label", "component": "Text", "properties": properties}
    writer.create_component("help", {"id": "tip", "component": "Text"})
    for read in (
        lambda cold: cold.list_history().entries[0],
        lambda cold: cold.list_transactions().committed[0],
    ):
        with takeback.connect(url, namespace=namespace) as other:
            assert read(other.writer("app", "a", "1")).labels == ["create Text tip in help"]


def test_a_first_write_is_judged_by_the_apps_own_shape(start):
    writer = start("blocks")
    writer.set_instance_properties("intro", {"items": 3, "module": "m"})
    assert (
        refused(writer.set_instance_properties, "bar", {"elements": []}).reason
        == "invalid-arguments"
    )


def test_a_flat_parent_keeps_its_ids_right(start):
    writer = start("json-render")
    config = {"key": "row", "type": "Stack", "children": [{"id": "cell", "type": "Text"}]}
    assert writer.create_component("page", config, 1).id == "row"
    writer.move_component("table", "row", 0)
    writer.move_component("total", "page", slot="slots/footer")
    writer.remove_component("title")
    elements = document_of(writer)["elements"]
    assert elements["page"]["children"] == ["panel", "row"]
    assert elements["page"]["slots"] == {"header": [], "footer": ["total"]}
    assert elements["row"] == {"key": "row", "type": "Stack", "children": ["table", "cell"]}
    assert (elements["panel"]["children"], "title" in elements) == ([], False)
    for _ in range(4):
        writer.undo()
    assert document_of(writer) == JSON_RENDER


def test_a_flat_config_may_not_name_a_child_that_it_lacks(start):
    refusal = refused(start("json-render").create_component, "page", {"children": ["nope"]})
    assert (refusal.reason, refusal.details["componentId"]) == ("invalid-arguments", "nope")


def test_a_removed_child_leaves_no_second_reference_behind(start):
    elements = {"a": {"children": ["b", "c"]}, "b": {}, "c": {"children": ["b"]}}
    writer = start("json-render", {"root": "a", "elements": elements})
    writer.remove_component("b")
    assert document_of(writer)["elements"] == {"a": {"children": ["c"]}, "c": {"children": []}}
    writer.undo()
    assert document_of(writer)["elements"] == elements


def test_a_second_reference_goes_with_its_component_and_a_placeholder_stays(start):
    writer = start("a2ui")
    writer.remove_component("label")
    components = by_id(document_of(writer))
    assert components["pay"] == {"component": "Button", "id": "pay"}
    assert components["root"]["children"] == ["box", "later", "tabs"]
    writer.undo()
    assert unordered(document_of(writer)) == unordered(A2UI)


def test_components_that_share_an_id_keep_their_addresses_when_replaced(start):
    def run(text):
        return {"id": "x", "type": "RichTextBlock", "inlines": [text]}

    card = {"id": "card", "body": [run("a"), run("b"), {"id": "box", "items": [run("c")]}]}
    writer = start("adaptive-card", {**card, "actions": [run("d")]})
    for root in ("card", "box"):
        same = writer.get_component_tree(root, lean=False).tree
        assert writer.replace_component(root, same, dry_run=True).changes == []


def test_a_slot_may_be_left_out_where_there_is_one_list(start):
    writer = start("adaptive-card")
    writer.create_component("details", {"id": "x"})
    writer.create_component("empty", {"id": "y"})
    writer.move_component("more", "card", 0)
    card = document_of(writer)
    assert card["body"][1]["items"][-1] == {"id": "x"}
    assert card["body"][2]["items"] == [{"id": "y"}]
    assert card["actions"][0]["id"] == "more"
    for refusal in (
        refused(writer.create_component, "card", {}),
        refused(writer.move_component, "x", "card"),
    ):
        assert (refusal.reason, refusal.details["slots"]) == (
            "invalid-arguments",
            ["body", "actions"],
        )
    assert "body, items" in refused(writer.create_component, "card", {}, slot="bdy").message


def test_the_default_shape_has_the_slot_items(start):
    writer = start("neo")
    writer.create_component("bar", {"id": "x"}, slot="items")
    assert document_of(writer)["items"][-2:] == ["->", {"id": "x"}]
    assert refused(writer.create_component, "bar", {}, slot="body").reason == "invalid-arguments"


def test_a_slot_for_one_child_takes_one(start, client):
    writer, other = start("adaptive-card"), client.writer("app", "b", "1")
    assert "holds one child" in refused(writer.create_component, "more", {}).message
    assert "holds one child" in refused(writer.move_component, "empty", "more").message
    removal = writer.remove_component("inner")
    assert "card" not in document_of(writer)["actions"][2]
    other.create_component("more", {"id": "second"})
    refusal = refused(writer.undo, force=True)
    assert (refusal.reason, refusal.details["changedBy"]["agentId"]) == ("changed-since", "b")
    skipping = other.call("revert_transaction", {"txId": removal.tx_id, "onConflict": "skip"})
    assert document_of(writer)["actions"][2]["card"] == {"id": "second"}, skipping
    other.remove_component("second")
    writer.create_component("heading", {"id": "plain"}, slot="fallback")
    assert document_of(writer)["body"][0]["fallback"] == {"id": "plain"}


def test_one_call_can_swap_two_single_children(start):
    writer = start("a2ui")
    moves = [("pay", "tabs/1/child"), ("help", "tabs/0/child")]
    writer.apply(
        [
            {
                "tool": "move_component",
                "args": {"componentId": each, "parentId": "tabs", "slot": slot},
            }
            for each, slot in moves
        ]
    )
    assert [tab["child"] for tab in by_id(document_of(writer))["tabs"]["tabs"]] == ["help", "pay"]
    writer.undo()
    assert unordered(document_of(writer)) == unordered(A2UI)


def test_a_template_and_a_list_exclude_each_other(start):
    writer = start("a2ui")
    for parent, slot in (("orders", "children"), ("help", "children/componentId")):
        assert "template" in refused(writer.create_component, parent, {}, slot=slot).message


def test_a_component_fills_the_place_of_its_placeholder(start, client):
    writer = start("a2ui")
    assert (
        writer.create_component("root", {"id": "later", "component": "Card", "child": "in"}).id
        == "later"
    )
    writer.create_component("later", {"id": "in", "component": "Text"})
    components = by_id(document_of(writer))
    assert components["root"]["children"] == ["box", "later", "tabs", "label"]
    assert components["later"]["child"] == "in"
    assert client.describe_app("app").components == COUNTS["a2ui"] + 2
    writer.remove_component("later")
    assert by_id(document_of(writer))["root"]["children"] == ["box", "tabs", "label"]
    for _ in range(3):
        writer.undo()
    assert unordered(document_of(writer)) == unordered(A2UI)


def test_made_ids_are_identifiers_in_a2ui(start):
    assert start("a2ui").create_component("help", {"component": "Text"}).id.isidentifier()


def test_a_plain_entry_keeps_its_place_among_its_neighbours(start):
    writer = start("neo")
    writer.remove_component("back")
    writer.create_component("bar", {"id": "x", "items": [None]}, 1)
    next_button = {"id": "next", "ntype": "button"}
    assert document_of(writer)["items"] == ["->", {"id": "x", "items": [None]}, next_button, "->"]


def test_a_large_first_tree_counts_only_components(real_client):
    items = [each for number in range(6000) for each in ({"id": f"c{number}"}, "->")]
    real_client.create_app("large", {"id": "root", "items": items})
    assert real_client.describe_app("large").components == 6001


@pytest.mark.parametrize(
    ("name", "component", "path"),
    [
        ("adaptive-card", "card", "/body/-"),
        ("adaptive-card", "more", "/card"),
        ("json-render", "page", "/slots/header"),
        ("json-render", "page", "/key"),
        ("json-render", "page", "/$document/root"),
        ("a2ui", "root", "/children/0"),
        ("a2ui", "tabs", "/tabs/0"),
        ("a2ui", "tabs", "/tabs/0/child"),
    ],
)
def test_structure_is_neither_set_nor_patched(start, name, component, path):
    writer, member = start(name), path.split("/")[1]
    for refusal in (
        refused(
            writer.patch_instance_properties, component, [{"op": "add", "path": path, "value": "x"}]
        ),
        refused(writer.set_instance_properties, component, {member: []}),
        refused(writer.set_instance_properties, component, unset=[member]),
    ):
        assert (refusal.reason, "structure" in refusal.message) == ("invalid-arguments", True)


def test_what_lies_beside_a_slot_can_be_patched(start):
    writer = start("a2ui")
    writer.patch_instance_properties(
        "tabs",
        [
            {"op": "replace", "path": "/tabs/0/title", "value": "Buy"},
            {"op": "add", "path": "/tabs/-", "value": {"title": "New"}},
        ],
    )
    writer.create_component("tabs", {"id": "new"}, slot="tabs/2/child")
    writer.patch_instance_properties(
        "root", [{"op": "add", "path": "/$document/surfaceId", "value": "s"}]
    )
    document = document_of(writer)
    tabs = by_id(document)["tabs"]["tabs"]
    assert (tabs[0], tabs[2]) == (
        {"title": "Buy", "child": "pay"},
        {"title": "New", "child": "new"},
    )
    assert document["surfaceId"] == "s"
    shown = writer.get_instance_properties("tabs", ["tabs"]).properties
    assert shown == {"tabs": [{"title": "Buy"}, {"title": "Help"}, {"title": "New"}]}


@every_shape
@pytest.mark.parametrize("nested", [False, True])
def test_replacing_the_root_by_itself_changes_nothing(start, client, name, nested):
    writer, root = start(name), client.describe_app("app").root_id
    same = writer.get_component_tree(lean=False, nested=nested).tree
    assert (
        writer.call("replace_component", {"id": root, "config": same, "dryRun": True})["changes"]
        == []
    )


def test_a_replaced_card_changes_only_what_differs(start):
    writer, wanted = start("adaptive-card"), copy.deepcopy(CARD)
    wanted["actions"][1]["title"] = "Refuse"
    wanted["body"][1]["items"][1]["inlines"][0] = "By "
    wanted["body"][2]["selectAction"] = wanted["body"][1].pop("selectAction")
    replaced = writer.replace_component("card", wanted)
    assert document_of(writer) == wanted
    labels = writer.list_transactions().committed[0].labels
    assert sorted(label.split()[0] for label in labels) == ["add", "move", "remove", "set"]
    archive = writer.save_transaction(replaced.tx_id)
    copied = start("adaptive-card", app="copy")
    shared = [
        document["actions"][1]["id"]
        for each in (writer, copied)
        for document in [each.get_component_tree().tree]
    ]
    copied.replay_transaction(archive.archive_id, dict([shared]))
    assert document_of(copied) == wanted


def test_a_flat_replacement_keeps_the_children_that_it_names(start):
    writer = start("json-render")
    inner = {"id": "inner", "type": "Stack", "children": ["panel"]}
    writer.replace_component("page", {"type": "Grid", "children": ["total", inner]})
    document = document_of(writer)
    assert document["elements"]["page"] == {"type": "Grid", "children": ["total", "inner"]}
    assert document["elements"]["table"] == JSON_RENDER["elements"]["table"]
    assert document["state"] == {"orders": []}
    assert "'nope'" in refused(writer.replace_component, "total", {"children": ["nope"]}).message


def test_a_replacement_can_wrap_a_single_child(start):
    writer = start("a2ui")
    wrapper = {"id": "row", "component": "Row", "children": ["orders"]}
    writer.replace_component("box", {"component": "Card", "child": wrapper})
    components = by_id(document_of(writer))
    assert (components["box"]["child"], components["row"]["children"]) == ("row", ["orders"])
    writer.undo()
    assert unordered(document_of(writer)) == unordered(A2UI)


def test_a_policy_sees_configs_and_slots(url, namespace):
    seen = []
    policies = {"watch": lambda writer, op: not seen.append(op.args)}
    with takeback.connect(url, namespace=namespace, policies=policies) as client:
        client.create_app("app", A2UI, shape="a2ui", policy="watch")
        config = {"id": "later", "component": "Card", "child": {"id": "in"}}
        client.writer("app", "a", "1").create_component("root", config)
    assert [(each["config"], each["slot"]) for each in seen] == [(config, "children")]


def test_a_lean_read_lists_slots_in_the_declared_order(start):
    assert list(start("adaptive-card").get_component_tree().tree)[2:] == ["body", "actions"]


def test_a_refused_set_of_a_slot_names_the_tool_that_can_do_it(start):
    writer = start("adaptive-card")
    refusal = refused(writer.set_instance_properties, "note", {"fallback": "drop"})
    assert "replace_component" in refusal.message
    config = {"type": "Input.Text", "id": "note", "fallback": "drop"}
    writer.replace_component("note", config, based_on=0)
    assert writer.get_component_tree("note", lean=False).tree == config


def test_hosting_another_shape_is_refused_with_advice(url, namespace):
    async def try_to_host():
        async with takeback.aio.connect(url, namespace=namespace) as client:
            target = HostedTree({"id": "root"})
            with pytest.raises(takeback.Refused, match=r"shape: .* default shape.*create_app"):
                client.host("card", target, shape="adaptive-card")
            async with client.host("plain", target, shape="neo"):
                assert await client.list_apps() == ["plain"]

    asyncio.run(try_to_host())
