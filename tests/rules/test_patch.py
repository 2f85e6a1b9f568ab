"""`patch_instance_properties`, and names that look like paths."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.scene import culprits, edit, label
from tests.support.world import APP

TOOL = "patch_instance_properties"
START = {
    "opts": {"color": "red", "size": 1, "a/b": 1, "m~n": 2, "": 3, "0": 4, 'q"\\': 5},
    "rows": [1, [2, 3], {"k": None}],
}
OPTS, ROWS = START["opts"], START["rows"]
ODD = [{}, [], None, 1.0, 2**63 + 1, "Schluß 🙂 \ud800", {"b": 1, "a": 2}, '"}],\n']


def carry(op, source, path):
    return {"op": op, "from": source, "path": path}


def without(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


# A patch, and the properties that differ afterwards. None means absent.
APPLIED = [
    ([edit("replace", "/opts/color", "blue")], {"opts": {**OPTS, "color": "blue"}}),
    ([edit("add", "/opts/color", None)], {"opts": {**OPTS, "color": None}}),
    ([edit("add", "/opts/new", ODD)], {"opts": {**OPTS, "new": ODD}}),
    ([edit("add", "/opts/-", 1)], {"opts": {**OPTS, "-": 1}}),
    ([edit("add", "/opts/~01", 1)], {"opts": {**OPTS, "~1": 1}}),
    ([edit("add", "/opts/ü\n", 1)], {"opts": {**OPTS, "ü\n": 1}}),
    ([edit("remove", "/opts/color")], {"opts": without(OPTS, "color")}),
    ([edit("remove", "/opts/a~1b")], {"opts": without(OPTS, "a/b")}),
    ([edit("remove", "/opts/m~0n")], {"opts": without(OPTS, "m~n")}),
    ([edit("remove", "/opts/")], {"opts": without(OPTS, "")}),
    ([edit("remove", "/opts/0")], {"opts": without(OPTS, "0")}),
    ([edit("remove", '/opts/q"\\')], {"opts": without(OPTS, 'q"\\')}),
    ([edit("add", "/rows/-", [4])], {"rows": [*ROWS, [4]]}),
    ([edit("add", "/rows/0", 0)], {"rows": [0, *ROWS]}),
    ([edit("add", "/rows/3", 4)], {"rows": [*ROWS, 4]}),
    ([edit("add", "/rows/1/1", 9)], {"rows": [1, [2, 9, 3], {"k": None}]}),
    ([edit("replace", "/rows/2/k", {})], {"rows": [1, [2, 3], {"k": {}}]}),
    ([edit("remove", "/rows/2/k")], {"rows": [1, [2, 3], {}]}),
    ([edit("remove", "/rows/0")] * 3, {"rows": []}),
    ([edit("remove", "/rows")], {"rows": None}),
    (
        [edit("add", "/new", []), edit("add", "/new/-", {}), edit("add", "/new/0/k", 1)],
        {"new": [{"k": 1}]},
    ),
    ([edit("add", "/opts/size", 2), edit("replace", "/opts", 7)], {"opts": 7}),
    ([carry("move", "/rows/0", "/rows/2")], {"rows": [[2, 3], {"k": None}, 1]}),
    ([carry("move", "/rows/0", "/rows/-")], {"rows": [[2, 3], {"k": None}, 1]}),
    ([carry("move", "/rows/1", "/rows")], {"rows": [2, 3]}),
    ([carry("move", "/rows", "/rowsTwo")], {"rows": None, "rowsTwo": ROWS}),
    ([carry("move", "/rows/1", "/rows/1")], {}),
    ([carry("copy", "/rows", "/rows/-")], {"rows": [*ROWS, ROWS]}),
    ([carry("copy", "/rows/1", "/new"), edit("remove", "/new/0")], {"new": [3]}),
    ([edit("test", "/opts/size", 1.0), edit("test", "/rows/2", {"k": None})], {}),
    ([edit("test", "/opts", dict(reversed(OPTS.items())))], {}),
    ([{**edit("add", "/new", 1), "comment": "other members are ignored"}], {"new": 1}),
]
FAILED = [
    edit("test", "/opts/color", "blue"),
    edit("test", "/opts/size", True),
    edit("test", "/opts/size", "1"),
    edit("test", "/opts/missing", None),
    edit("test", "/rows/1", [3, 2]),
    edit("replace", "/missing", 1),
    edit("replace", "/opts/missing", 1),
    edit("replace", "/rows/3", 1),
    edit("replace", "/rows/-", 1),
    edit("remove", "/missing"),
    edit("remove", "/rows/-"),
    edit("add", "/missing/key", 1),
    edit("add", "/opts/color/0", 1),
    edit("add", "/rows/2/k/deeper", 1),
    *(edit("add", f"/rows/{index}", 1) for index in ("4", "-1", "01", "1e0", "key", "", "9" * 30)),
    carry("copy", "/missing", "/new"),
    carry("move", "/rows/-", "/new"),
]
MALFORMED = [
    {"op": "merge", "path": "/opts", "value": {}},
    {"op": "add", "value": 1},
    edit("add", "/opts/color"),
    edit("add", "opts", 1),
    edit("add", "/opts/~2", 1),
    edit("add", 1, 1),
    edit("copy", "/new"),
    edit("replace", "/id", "other"),
    edit("add", "/items/-", {}),
    edit("add", "/parentId", "root"),
    carry("move", "/opts", "/items"),
    "add",
]


@pytest.fixture
def scene(scene):
    scene.build(label("x", **START))
    return scene


def exactly(tree):
    """Text that tells 1 from 1.0, and the order of members inside values."""
    return {name: json.dumps(value) for name, value in tree.items()}


def test_a_patch_follows_rfc_6902_and_is_undone_and_redone_exactly(scene):
    before = scene.tree("x")
    for patch, differing in APPLIED:
        after = {name: value for name, value in (before | differing).items() if value is not None}
        written = scene.a.patches("x", *patch)
        assert exactly(scene.tree("x")) == exactly(after), patch
        for tool, expected in (("undo", before), ("redo", after), ("undo", before)):
            assert scene.a.does(tool)["txId"] == written["txId"]
            assert exactly(scene.tree("x")) == exactly(expected), (patch, tool)


def test_a_patch_that_fails_applies_none_of_its_edits(scene):
    first = edit("add", "/first", 1)
    for failing in FAILED:
        scene.a.is_refused("patch-failed", TOOL, id="x", patch=[first, failing])
    for malformed in MALFORMED:
        scene.a.is_refused("invalid-arguments", TOOL, id="x", patch=[first, malformed])
    into_itself = [carry("move", "/opts", "/opts/inner")]
    assert not scene.a.writer.call(TOOL, {"id": "x", "patch": into_itself})["ok"]
    scene.a.is_refused("unresolvable-target", TOOL, id="nobody", patch=[first])


def test_a_patch_cannot_get_around_the_limits(scene):
    small = scene.actor("a", max_nesting=4, max_op_payload_bytes=2000)
    small.is_refused("max-nesting", TOOL, id="x", patch=[edit("add", "/rows/1/-", [[[[1]]]])])
    small.is_refused("max-nesting", TOOL, id="x", patch=[carry("copy", "/rows", "/rows/0")] * 4)
    doubling = [carry("copy", "/rows", "/rows/-")] * 40
    answer = scene.a.writer.call(TOOL, {"id": "x", "patch": doubling})
    assert answer["reason"].startswith("max-")
    scene.a.is_refused("op-not-serializable", TOOL, id="x", patch=[edit("add", "/module", "M")])


def test_edits_under_different_keys_undo_independently(scene):
    scene.a.patches("x", edit("replace", "/opts/color", "blue"), edit("remove", "/opts/0"))
    scene.b.patches("x", edit("replace", "/opts/size", 2), edit("add", "/opts/new", 1))
    scene.a.undoes()
    assert scene.value("x", "opts") == {**OPTS, "size": 2, "new": 1}
    scene.a.redoes()
    scene.b.undoes()
    assert scene.value("x", "opts") == {**without(OPTS, "0"), "color": "blue"}


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (edit("replace", "/opts/color", "blue"), edit("replace", "/opts/color", "blue")),
        (edit("replace", "/opts/color", "red"), edit("replace", "/opts", OPTS)),
        (edit("replace", "/opts", OPTS), edit("replace", "/opts/color", "red")),
        (edit("add", "/opts/new", {}), edit("add", "/opts/new/inner", 1)),
        (edit("add", "/rows/-", "A"), edit("add", "/rows/-", "B")),
        (edit("replace", "/rows/0", "A"), edit("replace", "/rows/2/k", "B")),
    ],
)
def test_a_later_edit_of_the_same_key_or_around_it_or_of_the_same_list_is_in_the_way(
    scene, mine, theirs
):
    before = scene.tree()
    scene.a.patches("x", mine)
    scene.b.patches("x", theirs)
    assert culprits(scene.a.is_refused("changed-since", "undo")) == {"b"}
    built = scene.tree()
    scene.a.undoes(force=True)
    scene.a.redoes()
    assert scene.tree() == built
    scene.b.undoes()
    scene.a.undoes()
    assert scene.tree() == before


def test_a_set_and_a_patch_of_one_property_are_in_each_others_way(scene):
    scene.a.sets("x", opts=OPTS)
    scene.b.patches("x", edit("replace", "/opts/size", 1))
    assert culprits(scene.a.is_refused("changed-since", "undo")) == {"b"}
    scene.c.sets("x", opts=OPTS)
    assert culprits(scene.b.is_refused("changed-since", "undo")) == {"c"}


@pytest.mark.parametrize("later", [5, [], {"other": 1}])
def test_a_forced_undo_of_a_patch_whose_path_is_gone_loses_nothing(scene, later):
    scene.a.patches("x", edit("replace", "/opts/color", "blue"), edit("add", "/rows/-", 4))
    scene.b.sets("x", opts=later, rows=later)
    before = scene.tree()
    answer = scene.a.writer.call("undo", {"force": True})
    if answer["ok"]:
        scene.a.redoes()
    else:
        assert "pass force" not in answer["message"].lower()
    assert scene.tree() == before


def test_a_patch_of_a_large_value_stores_only_what_changed(scene):
    scene.a.sets("x", big={f"field{number}": "v" * 90 for number in range(1000)})
    for tool, args in (
        (TOOL, {"id": "x", "patch": [edit("replace", "/big/field500", "new")]}),
        ("undo", {}),
        ("redo", {}),
    ):
        before = scene.client.describe_app(APP).journal_bytes
        scene.a.does(tool, **args)
        assert 0 < scene.client.describe_app(APP).journal_bytes - before < 2000
    assert scene.value("x", "big")["field500"] == "new"


def test_writers_who_append_at_the_same_time_all_keep_their_items(scene):
    def append(name):
        writer = scene.client.writer(APP, name, "1", lock_wait=60)
        for number in range(4):
            writer.patch_instance_properties("x", [edit("add", "/rows/-", f"{name}{number}")])
            writer.release_locks()

    with ThreadPoolExecutor() as threads:
        list(threads.map(append, "abc"))
    added = scene.value("x", "rows")[len(ROWS) :]
    assert sorted(added, key=lambda item: item[0]) == [f"{a}{n}" for a in "abc" for n in range(4)]


def test_a_patch_is_an_op_of_apply_and_of_archives(scene):
    ops = [
        {"tool": "set_instance_properties", "args": {"id": "x", "properties": {"new": []}}},
        {"tool": TOOL, "args": {"id": "x", "patch": [edit("add", "/new/-", 1)]}},
        {"tool": TOOL, "args": {"id": "x", "patch": [edit("replace", "/opts/color", "blue")]}},
    ]
    archive_id = scene.a.saves(scene.a.does("apply", ops=ops))
    scene.a.undoes()
    exported = scene.client.export_archives()
    scene.a.does("delete_archive", archiveId=archive_id)
    scene.client.import_archives(exported)
    scene.b.patches("x", edit("replace", "/opts/size", 2))
    scene.c.does("replay_transaction", archiveId=archive_id)
    assert scene.tree("x") == label(
        "x", opts={**OPTS, "color": "blue", "size": 2}, rows=ROWS, new=[1]
    )


@pytest.mark.parametrize("name", ["opts.color", "rows[0]", "rows.0", "rows[2].k"])
def test_a_name_that_looks_like_a_path_is_refused_with_advice(scene, name):
    for tool, args in (
        ("set_instance_properties", {"id": "x", "properties": {name: 1}}),
        ("set_instance_properties", {"id": "x", "unset": [name]}),
        ("get_instance_properties", {"id": "x", "properties": [name]}),
        ("find_instances", {"selector": {name: "red"}}),
    ):
        assert name in scene.a.is_refused("invalid-arguments", tool, **args)["message"], tool


def test_other_names_with_a_dot_are_plain_names(scene):
    scene.a.sets("x", **{"text.length": 1, "aria.label": "Close"})
    scene.a.creates("stage", label("y", **{"opts": {}, "opts.color": "red"}))
    scene.a.sets("y", **{"opts.color": "blue"})
    assert (scene.value("x", "aria.label"), scene.value("y", "opts.color")) == ("Close", "blue")
    found = scene.look("find_instances", selector={"opts.color": "blue"})["instances"]
    assert [each["id"] for each in found] == ["y"]


def test_a_redo_passes_over_a_patch_that_was_undone_beneath_it(scene):
    scene.a.patches("x", edit("add", "/rows/-", 4), edit("add", "/opts/new", 1))
    scene.b.sets("x", rows=[], opts={})
    scene.b.undoes()
    scene.a.undoes()
    scene.b.redoes()
    scene.b.undoes()
    assert scene.tree("x") == label("x", **START)


@pytest.mark.parametrize("beneath", ["set", "patch"])
def test_a_patch_is_redone_over_a_key_whose_earlier_write_was_undone(scene, beneath):
    if beneath == "set":
        scene.a.sets("x", opts={"color": "A"})
    else:
        scene.a.patches("x", edit("add", "/opts/color", "A"))
    scene.b.patches("x", edit("replace", "/opts/color", "B"))
    scene.b.undoes()
    scene.a.undoes()
    scene.b.redoes()
    assert scene.value("x", "opts") == {**START["opts"], "color": "B"}
    scene.b.undoes()
    assert scene.tree("x") == label("x", **START)


@pytest.mark.parametrize("present", [[], [*ROWS, "theirs"]])
def test_a_replayed_append_goes_to_the_end_of_any_list(scene, present):
    archive_id = scene.a.saves(scene.a.patches("x", *(edit("add", "/rows/-", n) for n in "yz")))
    scene.b.sets("x", rows=present)
    scene.a.does("replay_transaction", archiveId=archive_id)
    assert scene.value("x", "rows") == [*present, "y", "z"]


def test_a_replay_edits_the_item_that_it_added_and_not_another(scene):
    patch = edit("add", "/rows/-", {}), edit("add", "/rows/3/mine", True)
    archive_id = scene.a.saves(scene.a.patches("x", *patch))
    scene.b.sets("x", rows=[*ROWS, {"theirs": True}])
    scene.a.does("replay_transaction", archiveId=archive_id)
    assert scene.value("x", "rows") == [*ROWS, {"mine": True}, {"theirs": True}]
