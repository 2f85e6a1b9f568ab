"""An op on a plain entry as users see it: a patch of the parent, at the entry's place.

Archives hold that form. A replay must find the entry wherever it is by then, so the archived op
also has a note, `entry`, with the `key` that tells it from equal entries.
"""

import re
from typing import Any, TypeGuard

from takeback.model.entries import ENTRY_PREFIX, ENTRY_VALUE, component_of, is_entry
from takeback.model.flat import properties_of
from takeback.model.ops import Insert, Method, Move, RecordedOp, Remove
from takeback.model.shapes.shape import Shape
from takeback.model.values import Json

EntryOp = Insert | Remove | Move


def is_entry_op(op: RecordedOp | Method) -> TypeGuard[EntryOp]:
    return isinstance(op, EntryOp) and is_entry(op.id) and component_of(op.id) == op.parent


def path_to(slot: str, index: int | None, shape: Shape) -> str:
    slot = slot or shape.children[0]
    if shape.holds(slot) == "one" and not index:
        return f"/{slot}"
    return f"/{slot}/{'-' if index is None else index}"


def patch_of(op: EntryOp, shape: Shape) -> Json:
    """The arguments of `patch_instance_properties`."""
    path = path_to(op.slot, None if not isinstance(op, Remove) and op.appended else op.index, shape)
    if isinstance(op, Remove):
        step = {"op": "remove", "path": path}
    elif isinstance(op, Move):
        step = {"op": "move", "from": path_to(op.old_slot, op.old_index, shape), "path": path}
    else:
        step = {"op": "add", "path": path, "value": properties_of(op.nodes[2])[ENTRY_VALUE]}
    return {"id": op.parent, "patch": [step]}


def note_of(op: EntryOp) -> Json:
    marks = {} if isinstance(op, Move) else properties_of(op.nodes[2])
    marks.pop(ENTRY_VALUE, None)
    return {"key": op.id.split(":")[1], **marks}


def call_on_node(call: Any, note: Any, shape: Shape) -> Json | None:
    """The create, move or remove that an archived patch stands for. None if it is malformed."""
    match call, note:
        case (
            {"args": {"id": str(parent), "patch": [{"op": action, "path": str(path), **rest}]}},
            {"key": str(key), **marks},
        ) if place := _place_at(path, shape):
            node_id, place["parentId"] = f"{ENTRY_PREFIX}{key}:{parent}", parent
        case _:
            return None
    if action == "remove":
        return {"tool": "remove_component", "args": {"componentId": node_id}}
    if action == "move":
        return {"tool": "move_component", "args": {"componentId": node_id, **place}}
    if action != "add" or "value" not in rest:
        return None
    config = {shape.id: node_id, ENTRY_VALUE: rest["value"], **marks}
    return {"tool": "create_component", "args": {"config": config, **place}}


def _place_at(path: str, shape: Shape) -> Json | None:
    if shape.holds(path[1:]) == "one":
        return {"slot": path[1:], "index": 0}
    slot, _, last = path[1:].rpartition("/")
    if last == "-":
        return {"slot": slot}
    return {"slot": slot, "index": int(last)} if re.fullmatch(r"[0-9]{1,9}", last) else None
