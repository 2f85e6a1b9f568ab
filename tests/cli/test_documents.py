"""`takeback app create` on documents of each shape."""

import json
import shlex

import pytest

from tests.support.documents import A2UI, BLOCKS, CARD, EVERY, JSON_RENDER, by_id, unordered


@pytest.fixture
def create(cli):
    def create(document, *options, name="app"):
        text = document if isinstance(document, str) else json.dumps(document)
        return cli("app", "create", name, "--tree", "-", *options, stdin=text.encode())

    return create


@pytest.mark.parametrize(
    ("document", "shape", "count"),
    [(CARD, "adaptive-card", 12), (JSON_RENDER, "json-render", 5), (A2UI, "a2ui", 9)],
)
def test_a_named_format_is_recognised_and_counted(create, document, shape, count):
    lines = create(document).out.splitlines()
    assert lines[:2] == [f"Recognised the shape {shape}.", f"Created app, with {count} components."]
    answer = create(document, "--json", name="other").json
    assert (answer["shape"], answer["components"]) == (shape, count)


def test_a_placeholder_and_a_loose_component_are_named(create):
    said = create(A2UI).out
    assert "No component yet for 'later'" in said
    assert "Nothing refers to 'spare'" in said


def test_the_advice_for_an_undeclared_key_works_as_printed(create):
    said = create(BLOCKS).out
    assert "with 1 component." in said
    assert "'blocks', 'elements'" in said
    options = shlex.split(said[said.index("--shape") :])
    assert create(BLOCKS, *options, name="other").out == "Created other, with 4 components.\n"


def test_a_given_shape_wins_and_a_likelier_one_is_named(create, tmp_path):
    assert "pass --shape json-render" in create(JSON_RENDER, "--shape", "neo").out
    file = tmp_path / "shape.json"
    file.write_text('{"children": ["body"]}')
    assert "with 4 components" in create(CARD, "--shape", file, name="other").out


@pytest.mark.parametrize(
    ("document", "options", "words"),
    [
        ({"root": "a", "elements": {"a": {"children": ["b"]}}}, [], "names 'b' as a child of 'a'"),
        ({"root": "a", "elements": {"a": {"children": ["a"]}}}, [], "'a' is inside itself"),
        (BLOCKS, ["--shape", "a2ui"], "must have `components`"),
        (CARD, ["--shape", "card"], "one of neo, adaptive-card"),
        (CARD, ["--shape", "{children}"], "--shape is not valid JSON"),
        ([{"updateComponents": {**A2UI, "surfaceId": each}} for each in "ab"], [], "surfaces"),
    ],
)
def test_a_bad_document_makes_no_app(create, real_client, document, options, words):
    outcome = create(document, *options)
    assert outcome.code != 0
    assert words in outcome.err
    assert real_client.list_apps() == []


def test_a2ui_messages_are_applied_in_turn(create, cli):
    changed = {"id": "label", "component": "Text", "text": "Buy"}
    messages = [
        {"createSurface": {"surfaceId": "shop"}},
        {"updateComponents": A2UI},
        {"updateComponents": {"surfaceId": "shop", "components": [changed]}},
    ]
    forms = [messages, {"messages": messages}, "\n".join(map(json.dumps, messages))]
    for name, form in zip("abc", forms, strict=True):
        assert "Only their components are kept" in create(form, name=name).out
        shown = cli("app", "show", name, "--json").json["tree"]
        assert by_id(shown) == {**by_id(A2UI), "label": changed}


@pytest.mark.parametrize(("shape", "document"), EVERY.values(), ids=EVERY)
def test_what_the_commands_print_makes_the_same_app(create, cli, real_client, shape, document):
    real_client.create_app("source", document, shape=shape)
    printed = {
        "shown": cli("app", "show", "source", "--json"),
        "called": cli("call", "get_component_tree", '{"lean": false}', "--app", "source"),
    }
    for name, outcome in printed.items():
        assert create(outcome.out, name=name).code == 0
        copy = cli("app", "show", name, "--json").json
        assert (copy["app"]["shape"], unordered(copy["tree"])) == (shape, unordered(document))


@pytest.mark.parametrize("shape", ["a2ui", "json-render"])
def test_a_lean_read_of_a_flat_app_makes_its_outline(create, cli, real_client, shape):
    real_client.create_app("source", EVERY[shape][1], shape=shape)
    lean = cli("call", "get_component_tree", "--app", "source")
    assert create(lean.out).code == 0
    assert cli("call", "get_component_tree", "--app", "app").json["tree"] == lean.json["tree"]


def test_a_tree_and_its_changes_are_drawn_with_slots(create, cli, real_client):
    create(CARD)
    drawn = cli("app", "show", "app").out
    assert "shape adaptive-card" in drawn
    assert "body: heading TextBlock" in drawn
    real_client.writer("app", "a", "1").remove_component("more")
    changes = cli("history", "--app", "app", "--diff").out
    assert "from card.actions[2]" in changes
    assert "inner AdaptiveCard" in changes
