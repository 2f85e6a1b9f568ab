"""How ops are shown to users: as tool calls, as labels, and as before-and-after values."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from takeback.model.collector import collector_paused
from takeback.model.entries import ENTRY_VALUE, component_of, components_on, is_entry
from takeback.model.entry_patches import is_entry_op, patch_of, path_to
from takeback.model.flat import properties_of
from takeback.model.lines import value_in
from takeback.model.names import writer_of
from takeback.model.ops import (
    APPENDED,
    Bare,
    Edit,
    Insert,
    Method,
    Move,
    Patch,
    RecordedOp,
    Remove,
    Set,
    TreeOp,
)
from takeback.model.shapes.rendering import to_config
from takeback.model.shapes.shape import Shape
from takeback.model.shapes.slots import steps_of
from takeback.model.values import Json, decode, pointer, quote_text


def _patch_step(edit: Edit) -> Json:
    step = {"op": edit.action, "path": pointer(edit.keys)}
    return {**step, "value": decode(edit.new)} if edit.new else step


def _set_arguments(op: Set) -> Json:
    values = {decode(name): new for name, _, new in op.changes}
    properties = {name: decode(text) for name, text in values.items() if text}
    args: Json = {"id": op.id, "properties": properties}
    if unset := [name for name, text in values.items() if not text]:
        args["unset"] = unset
    return args


def _place(parent: str, index: int | None, slot: str) -> Json:
    place = {"parentId": parent or None, "index": index}
    return {**place, "slot": slot} if slot else place


def _destination(op: Insert | Move) -> Json:
    place = _place(op.parent, op.index, op.slot)
    if op.appended or op.index is None:  # it appends wherever it is replayed
        del place["index"]
    return place


def forward_call(op: TreeOp | Method, shape: Shape) -> Json:
    """The `{tool, args}` that does what the op does."""
    if is_entry_op(op):
        return {"tool": "patch_instance_properties", "args": patch_of(op, shape)}
    match op:
        case Set():
            tool, args = "set_instance_properties", _set_arguments(op)
        case Patch():
            patch = list(map(_patch_step, op.edits))
            tool, args = "patch_instance_properties", {"id": op.id, "patch": patch}
        case Insert(parent=""):
            tool, args = "create_instance", {"config": to_config(op.nodes, shape)}
        case Insert():
            tool, args = (
                "create_component",
                {**_destination(op), "config": to_config(op.nodes, shape)},
            )
        case Remove():
            tool, args = "remove_component", {"componentId": op.id}
        case Move():
            tool, args = "move_component", {"componentId": op.id, **_destination(op)}
        case _:
            method, given = decode(op.call)
            tool, args = "call_method", {"id": op.id, "method": method, "args": given}
    return {"tool": tool, "args": args}


def reverse_call(op: TreeOp, shape: Shape) -> Json:
    return forward_call(op.inverse(), shape)


def label_of(op: RecordedOp, max_chars: int, shape: Shape) -> str:
    match op:
        case Bare():
            return op.label
        case Set():
            label = f"set {', '.join(decode(name) for name, _, _ in op.changes)} on {op.id}"
        case Patch():
            paths = dict.fromkeys(pointer(edit.keys) for edit in op.edits)
            label = f"patch {', '.join(paths) or 'nothing'} on {op.id}"
        case Move():
            label = f"move {'a plain entry' if is_entry(op.id) else op.id} to {op.parent}"
        case _ if is_entry(op.id):
            entry = value_in(op.nodes[2], quote_text(ENTRY_VALUE))
            verb, preposition = ("add", "to") if isinstance(op, Insert) else ("remove", "from")
            label = f"{verb} the entry {entry} {preposition} {op.parent}"
        case _:
            what = f"{shape.type_of(properties_of(op.nodes[2])) or 'component'} {op.id}"
            verb, preposition = ("create", "in") if isinstance(op, Insert) else ("remove", "from")
            label = f"{verb} {what}" + (op.parent and f" {preposition} {op.parent}")
    return label if len(label) <= max_chars else label[: max_chars - 1] + "…"


def _with_appends(ops: Sequence[RecordedOp]) -> dict[int, Patch]:
    """By index, the patches with their appends spelled as such, for a list of any length.

    An append keeps its index where a later edit counts on the indexes in that property.
    """
    patches, indexed = {}, set()
    for number, op in reversed(list(enumerate(ops))):
        if not isinstance(op, Patch):
            continue
        edits = []
        for edit in reversed(op.edits):
            keys, is_append = edit.keys, edit.action == "add" and edit.follower == APPENDED
            if is_append and isinstance(keys[-1], int) and (op.id, keys[0]) not in indexed:
                keys = [*keys[:-1], APPENDED]
            if any(isinstance(key, int) for key in keys):
                indexed.add((op.id, keys[0]))
            edits.append(edit._replace(keys=keys))
        patches[number] = replace(op, edits=edits[::-1])
    return patches


def whole_ops(
    ops: Sequence[RecordedOp], tx_id: str, writer: str, max_label_chars: int, shape: Shape
) -> list[Json]:
    """A transaction's ops with their provenance."""
    patches = _with_appends(ops)
    return [
        decode(op.text)
        if isinstance(op, Bare)
        else {
            "sequenceId": f"{tx_id}:{number}",
            "originWriter": writer_of(writer),
            "targetSubtreePath": components_on(op.path),
            "forward": forward_call(patches.get(number - 1, op), shape),
            "reverse": reverse_call(op, shape),
            "label": label_of(op, max_label_chars, shape),
        }
        for number, op in enumerate(ops, 1)
    ]


def _sides(before: str, after: str) -> dict[str, Any]:
    sides = {"before": decode(before)} if before else {}
    if after:
        sides["after"] = decode(after)
    return sides


@collector_paused()
def changes_of(ops: Iterable[RecordedOp], shape: Shape, *, lossless: bool = False) -> list[Json]:
    """Applied ops as before-and-after values. A side that is absent is left out.

    An entry is no component, so its change is shown as a patch of its parent. A `lossless` one also
    has the change to its node, as `stored`, for a mirror to apply at that place.
    """
    return [
        _as_patch(change, shape) | ({"stored": _without_id(change, shape)} if lossless else {})
        if is_entry(change["id"])
        else change
        for change in _node_changes(ops, shape)
    ]


def _without_id(change: Json, shape: Shape) -> Json:
    stored = {name: value for name, value in change.items() if name != "id"}
    if side := {"insert": "after", "remove": "before"}.get(change["kind"]):
        stored[side] = {name: value for name, value in change[side].items() if name != shape.id}
    return stored


def _as_patch(change: Json, shape: Shape) -> Json:
    def path_of(place: Json) -> str:
        return path_to(place.get("slot", ""), place["index"], shape)

    match change["kind"]:
        case "insert":
            path, action, sides = path_of(change), "add", {"after": change["after"][ENTRY_VALUE]}
        case "remove":
            path, action = path_of(change), "remove"
            sides = {"before": change["before"][ENTRY_VALUE]}
        case "move":
            sides = {side: path_of(change[side]) for side in ("before", "after")}
            path, action = sides["after"], "move"
        case _:
            return change
    about = {"kind": "patch", "id": component_of(change["id"]), "property": steps_of(path)[1]}
    return {**about, "path": path, "action": action, **sides}


def _node_changes(ops: Iterable[RecordedOp], shape: Shape) -> list[Json]:
    changes: list[Json] = []
    for op in ops:
        match op:
            case Set():
                for number, (name, old, new) in enumerate(op.changes):
                    sides = _sides(old, op.seen[number] if op.seen else new)
                    changes.append({"kind": "set", "id": op.id, "property": decode(name), **sides})
            case Patch():
                for action, keys, old, new, _ in op.edits:
                    about = {"kind": "patch", "id": op.id, "property": decode(str(keys[0]))}
                    where = {"path": pointer(keys), "action": action}
                    changes.append({**about, **where, **_sides(old, new)})
            case Move():
                before = _place(op.old_parent, op.old_index, op.old_slot)
                after = _place(op.parent, op.index, op.slot)
                changes.append({"kind": "move", "id": op.id, "before": before, "after": after})
            case Insert() | Remove():
                kind, side = ("insert", "after") if isinstance(op, Insert) else ("remove", "before")
                place = _place(op.parent, op.index, op.slot)
                subtree = to_config(op.seen or op.nodes, shape)
                changes.append({"kind": kind, "id": op.id, **place, side: subtree})
    return changes
