"""Typed ops go to and from the lists that scripts store without losing anything."""

import pytest

from takeback.errors import Refused
from takeback.model.shapes import NEO
from takeback.model.wording import changes_of, forward_call, label_of, reverse_call
from takeback.store.codec import decode_op, encode_op

NODES = ["x", 0, '\n"ntype":"box"', "y", 1, 'foot\n"text":"hi"']
EDITS = [["replace", ['"opts"', '"a/b"'], "1", "2"], ["add", ['"rows"', 0], "", '"r"']]
SET = ["set", "x", ["root", "x"], ['"a"', "", "1", '"b"', "2", ""]]
PATCH = ["patch", "x", ["root", "x"], EDITS]
INSERT = ["insert", "x", ["root", "x"], NODES, False, "root", 0, False]
MOVE = ["move", "x", ["p", "x"], ["q", "x"], ["", "y"], "p", 0, False, 0]
NOTED_MOVE = [*MOVE, 0, [7, "k"], "head", "foot", "meant", '\n"ntype":"box"']


@pytest.mark.parametrize(
    "wire",
    [
        SET,
        [*SET, ["1.0", ""]],
        [*SET, False, False, False, False, False, [1, 2], [3, 4]],
        PATCH,
        INSERT,
        [*INSERT, "token"],
        [*INSERT, False, False, False, "foot"],
        ["insert", "x", False, NODES, False, "", False, True],
        ["remove", *INSERT[1:]],
        MOVE,
        NOTED_MOVE,
        ["method", "x", False, '["focus",[]]'],
        ["bare", "label", "{}"],
    ],
)
def test_a_stored_op_comes_back_as_it_was(wire):
    assert repr(encode_op(decode_op(wire))) == repr(wire)  # repr tells 0 from False


@pytest.mark.parametrize("wire", [SET, PATCH, INSERT, MOVE, NOTED_MOVE])
def test_the_inverse_of_the_inverse_is_the_op(wire):
    op = decode_op(wire)
    assert op.inverse() != op
    assert op.inverse().inverse() == op


def test_an_inverse_swaps_notes_and_slots():
    assert encode_op(decode_op(NOTED_MOVE).inverse())[9:13] == [[7, "k"], 0, "foot", "head"]


def test_an_unknown_kind_is_refused():
    with pytest.raises(Refused, match="teleport") as refusal:
        decode_op(["teleport", "x", False, []])
    assert refusal.value.reason == "unsupported-format"


def test_a_patch_is_shown_as_json_patch():
    op = decode_op(PATCH)
    assert label_of(op, 100, NEO) == "patch /opts/a~1b, /rows/0 on x"
    assert forward_call(op, NEO)["args"]["patch"] == [
        {"op": "replace", "path": "/opts/a~1b", "value": 2},
        {"op": "add", "path": "/rows/0", "value": "r"},
    ]
    assert reverse_call(op, NEO)["args"]["patch"][0] == {"op": "remove", "path": "/rows/0"}
    about = {"kind": "patch", "id": "x", "property": "rows"}
    assert changes_of([op], NEO)[1] == {**about, "path": "/rows/0", "action": "add", "after": "r"}


def test_a_slot_shows_only_where_it_is_not_the_default():
    assert "slot" not in forward_call(decode_op(MOVE), NEO)["args"]
    assert reverse_call(decode_op(NOTED_MOVE), NEO)["args"]["slot"] == "foot"
    assert changes_of([decode_op(NOTED_MOVE)], NEO)[0]["after"]["slot"] == "head"
