"""Primitive ops, as `lua/include/ops.lua` lays them out, and how they are shown to users."""

import json
from typing import Any

from takeback.model.flat import properties_of, triples, unflatten
from takeback.model.names import writer_of

Op = list[Any]
Json = dict[str, Any]

KIND, ID, PATH, DATA, SEEN, PARENT, INDEX, APPENDED, TOKEN = range(9)
OLD_PATH, OLD_INDEX = DATA, TOKEN
TX_ID, NAME, COMMITTED_AT, COUNT, SOURCE = range(5)


def seen(op: Op) -> Any:
    return len(op) > SEEN and op[SEEN]


def _set_call(op: Op, column: int) -> Json:
    values = {json.loads(change[0]): change[column] for change in triples(op[DATA])}
    properties = {name: json.loads(text) for name, text in values.items() if text}
    args: Json = {"id": op[ID], "properties": properties}
    if unset := [name for name, text in values.items() if not text]:
        args["unset"] = unset
    return {"tool": "set_instance_properties", "args": args}


def _place(op: Op) -> Json:
    # An op that asked for no index appends wherever it is replayed.
    return {"parentId": op[PARENT]} | ({} if op[APPENDED] else {"index": op[INDEX]})


def _insert_call(op: Op) -> Json:
    config = unflatten(op[DATA])
    if not op[PARENT]:
        return {"tool": "create_instance", "args": {"config": config}}
    return {"tool": "create_component", "args": {**_place(op), "config": config}}


def _remove_call(op: Op) -> Json:
    return {"tool": "remove_component", "args": {"componentId": op[ID]}}


def forward_call(op: Op) -> Json:
    """The `{tool, args}` that does what the op does."""
    match op[KIND]:
        case "set":
            return _set_call(op, 2)
        case "insert":
            return _insert_call(op)
        case "remove":
            return _remove_call(op)
        case "move":
            return {"tool": "move_component", "args": {"componentId": op[ID], **_place(op)}}
    method, args = json.loads(op[DATA])
    return {"tool": "call_method", "args": {"id": op[ID], "method": method, "args": args}}


def reverse_call(op: Op) -> Json:
    match op[KIND]:
        case "set":
            return _set_call(op, 1)
        case "insert":
            return _remove_call(op)
        case "remove":
            return _insert_call(op)
    args = {"componentId": op[ID], "parentId": op[OLD_PATH][-2], "index": op[OLD_INDEX]}
    return {"tool": "move_component", "args": args}


def label_of(op: Op, max_chars: int) -> str:
    match op[KIND]:
        case "bare":
            return str(op[1])
        case "set":
            label = f"set {', '.join(map(json.loads, op[DATA][::3]))} on {op[ID]}"
        case "move":
            label = f"move {op[ID]} to {op[PARENT]}"
        case kind:
            types = properties_of(op[DATA][2])
            what = types.get("ntype") or types.get("className") or "component"
            verb, preposition = ("create", "in") if kind == "insert" else ("remove", "from")
            label = f"{verb} {what} {op[ID]}" + (op[PARENT] and f" {preposition} {op[PARENT]}")
    return label if len(label) <= max_chars else label[: max_chars - 1] + "…"


def whole_ops(ops: list[Op], tx_id: str, writer: str, max_label_chars: int) -> list[Json]:
    """A transaction's ops with their provenance."""
    return [
        json.loads(op[2])
        if op[KIND] == "bare"
        else {
            "sequenceId": f"{tx_id}:{number}",
            "originWriter": writer_of(writer),
            "targetSubtreePath": op[PATH],
            "forward": forward_call(op),
            "reverse": reverse_call(op),
            "label": label_of(op, max_label_chars),
        }
        for number, op in enumerate(ops, 1)
    ]


def changes_of(ops: list[Op]) -> list[Json]:
    """Applied ops as before-and-after values. A side that is absent is left out."""
    changes: list[Json] = []
    for op in ops:
        change = {"kind": op[KIND], "id": op[ID]}
        if op[KIND] == "set":
            for number, (name, old, new) in enumerate(triples(op[DATA])):
                sides = {"before": old, "after": op[SEEN][number] if seen(op) else new}
                values = {side: json.loads(text) for side, text in sides.items() if text}
                changes.append({**change, "property": json.loads(name), **values})
        elif op[KIND] == "move":
            before = {"parentId": op[OLD_PATH][-2], "index": op[OLD_INDEX]}
            after = {"parentId": op[PARENT], "index": op[INDEX]}
            changes.append({**change, "before": before, "after": after})
        elif op[KIND] != "bare":
            side = "after" if op[KIND] == "insert" else "before"
            place = {"parentId": op[PARENT] or None, "index": op[INDEX]}
            changes.append({**change, **place, side: unflatten(op[SEEN] or op[DATA])})
    return changes


def with_ids(op: Op, id_map: dict[str, str]) -> Op:
    """An op of a replay, addressing what `id_map` binds its ids to."""
    bound = list(op)
    bound[ID] = id_map.get(op[ID], op[ID])
    if op[KIND] in ("insert", "move"):
        bound[PARENT] = id_map.get(op[PARENT], op[PARENT])
    if op[KIND] == "insert":
        bound[DATA] = list(op[DATA])
        bound[DATA][::3] = [id_map.get(each, each) for each in op[DATA][::3]]
    return bound


def head_fields(head: list[Any]) -> Json:
    """What a transaction's head says of it, for stacks and history alike."""
    source = dict(head[SOURCE]) if len(head) > SOURCE else {}
    if "sourceWriter" in source:
        source["sourceWriter"] = dict(
            zip(("agentId", "sessionId"), source["sourceWriter"], strict=True)
        )
    return {"txId": head[TX_ID], "name": head[NAME] or None, **source}
