"""Documents into nodes and back, without a server."""

import copy
import json

import pytest

from takeback import Refused
from takeback.model.flat import slot_of
from takeback.model.shapes import (
    NEO,
    flatten,
    is_entry,
    shape_of,
    stored_shape,
    to_config,
    to_document,
)
from takeback.model.shapes.linking import dangling
from takeback.model.shapes.recognition import recognise, undeclared_slots
from tests.support.documents import (
    A2UI,
    BLOCKS,
    CARD,
    EVERY,
    JSON_RENDER,
    ROOM,
    SETTINGS,
    TOOLBAR,
    load,
    new_ids,
)


def refusal(document, shape):
    with pytest.raises(Refused) as raised:
        load(document, shape)
    return raised.value


def places(nodes):
    """Each component's parent and slot."""
    path, found = [], {}
    for node_id, depth, lines in zip(nodes[::3], nodes[1::3], nodes[2::3], strict=True):
        path[depth:] = [node_id]
        if depth and not is_entry(node_id):
            found[node_id] = path[-2], slot_of(lines)
    return found


def a2ui(**children):
    return {
        "components": [
            {"id": name, "component": "Column", "children": list(ids)}
            for name, ids in children.items()
        ]
    }


@pytest.mark.parametrize(("shape", "document"), EVERY.values(), ids=EVERY)
def test_a_document_comes_back_with_its_keys_in_order(shape, document):
    given = copy.deepcopy(document)
    assert json.dumps(to_document(load(given, shape), shape_of(shape))) == json.dumps(document)
    assert given == document


@pytest.mark.parametrize(("shape", "document"), EVERY.values(), ids=EVERY)
def test_a_config_gives_the_same_nodes_again(shape, document):
    nodes, shape = load(document, shape), shape_of(shape)
    assert flatten(to_config(nodes, shape), "config", SETTINGS, ROOM, new_ids(), shape) == nodes


def test_the_default_shape_stores_properties_alone():
    tree = {"ntype": "box", "items": [{"id": "a", "items": []}], "id": "root"}
    assert load(tree, "neo") == ["root", 0, '\n"ntype":"box"', "a", 1, ""]


def test_each_child_of_a_flat_document_has_its_parent_and_slot():
    assert places(load(A2UI, "a2ui")) == {
        "box": ("root", "children"),
        "orders": ("box", "child"),
        "line": ("orders", "children/componentId"),
        "tabs": ("root", "children"),
        "pay": ("tabs", "tabs/0/child"),
        "help": ("tabs", "tabs/1/child"),
        "label": ("root", "children"),
        "spare": ("root", "$unattached"),
    }
    assert places(load(JSON_RENDER, "json-render"))["title"] == ("page", "slots/header")


def test_a_shared_child_belongs_to_the_first_that_is_attached():
    document = a2ui(stray="x", root="ab", b="x", a="x", x="")
    assert places(load(document, "a2ui"))["x"] == ("b", "children")


def test_components_that_share_an_id_get_addresses_of_their_own():
    actions = to_config(load(CARD, "adaptive-card"), shape_of("adaptive-card"))["actions"]
    assert [action["id"] for action in actions] == ["send", "new-1", "more"]
    assert actions[1]["$writtenId"] == "send"


def test_a_number_for_an_id_is_addressed_as_text_and_comes_back_a_number():
    shape, document = {"children": ["nodes"]}, {"id": 1, "nodes": [{"id": 2}, {"id": ""}]}
    nodes = load(document, shape)
    assert nodes[::3] == ["1", "2", "new-1"]
    assert to_document(nodes, shape_of(shape)) == document


def test_ids_may_have_another_name():
    shape = shape_of({"children": ["blocks"], "id": "block_id"})
    nodes = load({"block_id": "top", "blocks": [{"id": "data"}]}, shape)
    added = {"block_id": "new-1", "id": "data"}
    assert to_document(nodes, shape) == {"block_id": "top", "blocks": [added]}


def test_a_flat_config_may_be_nested_or_flat():
    shape = shape_of("json-render")
    nested = {"key": "a", "type": "Card", "children": [{"id": "b", "type": "Text"}]}
    elements = {"a": {"key": "a", "type": "Card", "children": ["b"]}, "b": {"type": "Text"}}
    flat = {"root": "a", "elements": elements}
    for config in (nested, flat):
        nodes = flatten(config, "config", SETTINGS, ROOM, new_ids(), shape)
        assert to_document(nodes, shape) == flat


def test_a_fragment_without_a_root_starts_at_what_nothing_refers_to():
    assert load(a2ui(leaf="", top=["leaf"]), "a2ui")[0] == "top"


@pytest.mark.parametrize(
    "document", [a2ui(root="a", a="b", b="a"), a2ui(root="", a="a"), a2ui(a="b", b="a")]
)
def test_a_cycle_is_refused_by_id(document):
    refused = refusal(document, "a2ui")
    assert refused.reason == "invalid-arguments"
    assert "cycle" in refused.message
    assert "'a'" in refused.message


def test_a_cycle_in_a_nested_config_is_refused():
    config = {"id": "a", "component": "Row", "children": [{"id": "b", "child": "a"}]}
    with pytest.raises(Refused, match="cycle"):
        flatten(config, "config", SETTINGS, ROOM, new_ids(), shape_of("a2ui"))


def test_a_dangling_id_is_refused_unless_the_format_has_placeholders():
    document = {"root": "a", "elements": {"a": {"type": "Card", "children": ["typo"]}}}
    refused = refusal(document, "json-render")
    assert "'typo' as a child of 'a'" in refused.message
    assert refused.details["componentId"] == "typo"
    assert dangling(load(A2UI, "a2ui"), shape_of("a2ui")) == [("root", "later")]


@pytest.mark.parametrize(
    ("shape", "document", "words"),
    [
        ("json-render", {"root": "gone", "elements": {"a": {}}}, "'gone'"),
        ("json-render", {"elements": {"a": {}}}, "`root`"),
        ("json-render", {"root": "a", "elements": []}, "`elements`"),
        ("json-render", {"root": "a", "elements": {"a": 1}}, "elements['a']"),
        ("a2ui", {"components": []}, "`components`"),
        ("a2ui", [], "`components`"),
        ("a2ui", {"components": [{"component": "Text"}]}, "components[0] needs an id"),
        ("a2ui", {"components": [{"id": "a"}, {"id": "a"}]}, "'a' twice"),
        ("adaptive-card", {"body": [{"items": [{"x": {1}}]}]}, "tree.body[0].items[0].x"),
        (
            "a2ui",
            {"components": [{"id": "a", "child": "b"}, {"id": "b", "x": [{1}]}]},
            "tree['b'].x[0]",
        ),
        ("adaptive-card", {"body": [{"id": ["a"]}]}, "tree.body[0].id"),
        ({"children": ["blocks"]}, {"id": "a", "blocks": [{"id": "a"}]}, "'a' twice"),
        ("neo", {"items": [{"id": "tb-entry:x"}]}, "tb-entry:"),
        ("neo", {"items": [float("nan")]}, "tree.items[0]"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(shape, document, words):
    assert words in refusal(document, shape).message


def test_a_long_chain_is_refused_for_its_depth():
    chain = a2ui(**{f"c{number}": [f"c{number + 1}"] for number in range(5000)})
    assert refusal(chain, "a2ui").reason == "max-nesting"


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("xaml", "one of neo, adaptive-card, json-render, a2ui"),
        (["blocks"], "one of neo"),
        ({}, "at least one slot"),
        ({"children": "blocks"}, "shape.children"),
        ({"kids": ["blocks"]}, "shape.kids"),
        ({"children": ["id"]}, "'id' cannot be a slot"),
        ({"children": ["a\nb"]}, "cannot be a slot"),
        ({"children": ["a"], "child": ["a"]}, "twice"),
        ({"children": ["a"], "root": "top"}, "need `flat`"),
    ],
)
def test_a_bad_declaration_is_refused(declared, words):
    with pytest.raises(Refused) as raised:
        shape_of(declared)
    assert raised.value.reason == "invalid-arguments"
    assert words in raised.value.message


@pytest.mark.parametrize("declared", [shape for shape, _ in EVERY.values()], ids=EVERY)
def test_a_shape_is_stored_as_text(declared):
    shape = shape_of(declared)
    assert shape.declared == declared
    assert stored_shape(shape.text) == shape


def test_a_named_shape_is_a_value_of_the_declaration():
    declared = {"children": ["children", "slots/*"], "types": ["type"], "flat": "elements"}
    declared["references"] = ["for", "target", "store", "*Id", "*Ids", "parentKey"]
    assert shape_of(declared | {"root": "root", "key": "key"}).declared == "json-render"


def test_references_are_known_by_name():
    assert all(map(NEO.is_reference, ["for", "target", "store", "fieldId", "fieldIds"]))
    assert not any(map(NEO.is_reference, ["id", "text", "valid", "targetElements"]))
    assert shape_of("adaptive-card").is_reference("targetElements")
    assert shape_of("a2ui").is_reference("child")


def test_formats_are_recognised():
    documents = [CARD, JSON_RENDER, A2UI, BLOCKS, TOOLBAR, {"components": [1]}, []]
    assert list(map(recognise, documents)) == ["adaptive-card", "json-render", "a2ui"] + [None] * 4


def test_components_under_an_undeclared_key_are_found():
    assert undeclared_slots(load(BLOCKS, "neo"), NEO) == {"blocks": True, "elements": True}
    split = {"components": [{"id": "root", "left": "a"}, {"id": "a", "component": "Text"}]}
    assert undeclared_slots(load(split, "a2ui"), shape_of("a2ui")) == {"left": False}
    settings = {"layout": {"ntype": "vbox"}, "rows": [{"id": 1}]}
    assert undeclared_slots(load(settings, "neo"), NEO) == {}
    for shape, document in EVERY.values():
        assert undeclared_slots(load(document, shape), shape_of(shape)) == {}
