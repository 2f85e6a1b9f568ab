import json

import pytest

import takeback
from tests.support.world import APP, TREE


@pytest.fixture
def exported(client):
    """A file with two archives, neither of which is stored any more."""
    client.create_app(APP, TREE)
    writer = client.writer(APP, "planner é", "1")
    for tx_id in (
        writer.create_component("right", {"id": "sale", "text": "Schluß 🙂"}).tx_id,
        writer.remove_component("left").tx_id,
    ):
        writer.save_transaction(tx_id, "größer")
    text = client.export_archives()
    for archive in writer.list_archives().archives:
        writer.delete_archive(archive.archive_id)
    return text


def as_typed(text):
    return json.dumps(json.loads(text), ensure_ascii=False, indent="\t", sort_keys=True)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: as_typed(text).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: as_typed(text).encode("utf-16"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(client, exported, saved):
    assert client.import_archives(saved(exported)).stored == 2
    assert json.loads(client.export_archives()) == json.loads(exported)
    assert client.import_archives(exported).stored == 0


def last_op(document):
    return document["archives"][-1]["ops"][0]


@pytest.mark.parametrize(
    ("spoil", "reason", "named"),
    [
        (lambda d: d.update(version=3), "unsupported-format", "version"),
        (lambda d: d.pop("format"), "invalid-arguments", "format"),
        (
            lambda d: d["archives"][1].pop("originWriter"),
            "invalid-arguments",
            "archives[1].originWriter",
        ),
        (lambda d: d["archives"][1].update(opCount=2), "invalid-arguments", "opCount"),
        (lambda d: d["archives"].append(d["archives"][0]), "invalid-arguments", "twice"),
        (
            lambda d: last_op(d)["forward"].update(tool="patch_code"),
            "unknown-tool",
            "ops[0].forward",
        ),
        (lambda d: last_op(d).update(label="x" * 201), "max-label-length", "ops[0].label"),
        (
            lambda d: last_op(d).update(
                reverse={"tool": "call_method", "args": {"id": "a", "method": "b"}}
            ),
            "invalid-arguments",
            "ops[0].reverse.args.method",
        ),
        *(
            (
                lambda d, config=config: last_op(d).update(
                    forward={
                        "tool": "create_component",
                        "args": {"parentId": "a", "config": config},
                    }
                ),
                "op-not-serializable",
                "ops[0].forward.args.config.",
            )
            for config in ({"module": "x"}, {"x": float("nan")})
        ),
    ],
)
def test_a_bad_file_stores_nothing_and_has_its_field_named(client, exported, spoil, reason, named):
    document = json.loads(exported)
    spoil(document)
    with pytest.raises(takeback.Refused) as refusal:
        client.import_archives(json.dumps(document))
    assert (refusal.value.reason, named in refusal.value.message) == (reason, True), refusal.value
    assert json.loads(client.export_archives())["archives"] == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('{\n"format": 1\n"version": 1}', "line 3"),
        (b'{\n"a": "\xe9"}', "line 2"),
        ('{"a": 1, "a": 2}', "'a' twice"),
    ],
)
def test_broken_json_has_its_place_named(client, text, named):
    with pytest.raises(takeback.Refused, match=named):
        client.import_archives(text)


def test_an_import_never_overwrites_and_then_stores_nothing(client, exported):
    document = json.loads(exported)
    stored = document["archives"][0]
    client.import_archives(json.dumps({**document, "archives": [stored]}))
    others = [{**stored, "archiveId": f"copy-{number}"} for number in range(120)]
    with pytest.raises(takeback.Refused, match="archive-exists"):
        client.import_archives(
            json.dumps({**document, "archives": [*others, {**stored, "name": "x"}]})
        )
    assert json.loads(client.export_archives())["archives"] == [stored]


def test_an_instance_that_has_lost_its_type_can_be_saved_and_replayed(client):
    client.create_app(APP, TREE)
    writer = client.writer(APP, "a", "1")
    writer.create_instance("store", {"id": "rows"})
    writer.set_instance_properties("rows", unset=["ntype"])
    created = writer.revert_transaction(writer.remove_component("rows").tx_id)
    removed = writer.remove_component("rows")
    archives = [writer.save_transaction(each.tx_id).archive_id for each in (created, removed)]
    assert client.import_archives(client.export_archives()).stored == 0
    writer.replay_transaction(archives[0])
    assert writer.get_component_tree("rows", lean=False).tree == {"id": "rows"}
    writer.replay_transaction(archives[1])
    assert writer.call("create_instance", {"config": {"id": "rows"}})["field"] == "ntype"


HALVES = chr(0xD83D) + chr(0xDE42)  # JSON can only spell these as the one character that they make


@pytest.mark.parametrize(
    ("args", "path"),
    [
        ({"properties": {"x": HALVES}}, "properties.x"),
        ({"properties": {"x": ["\ud83d", {"y": f"a{HALVES}"}]}}, "properties.x[1].y"),
        ({"properties": {"x": {HALVES: 1}}}, f"properties.x.{HALVES}"),
        ({"properties": {HALVES: 1}}, f"properties.{HALVES}"),
        ({"unset": [HALVES]}, "unset"),
        ({"config": {"items": [{"x": [HALVES]}]}}, "config.items[0].x[0]"),
    ],
    ids=range(6),
)
def test_text_that_a_file_could_not_give_back_is_refused(world, args, path):
    tool, target = "set_instance_properties", "id"
    if "config" in args:
        tool, target = "create_component", "parentId"
    answer = world.refused(world.a, tool, {target: "one", **args}, reason="op-not-serializable")
    assert answer["path"] == path


def test_other_surrogates_come_back_from_a_file(client):
    client.create_app(APP, TREE)
    writer, values = client.writer(APP, "a", "1"), {"x": [HALVES[::-1], *HALVES, "🙂"]}
    saved = writer.save_transaction(writer.set_instance_properties("one", values).tx_id)
    text = client.export_archives()
    writer.undo()
    writer.delete_archive(saved.archive_id)
    client.import_archives(text)
    writer.replay_transaction(saved.archive_id)
    assert writer.get_instance_properties("one", ["x"]).properties == values
