"""The obstacles that a script has met, as answers list them and as a refusal words them."""

import json
from collections.abc import Iterable

from takeback.errors import Refused
from takeback.model.entries import component_of, is_entry
from takeback.model.names import writer_of
from takeback.model.values import Json

_CHILDREN = "children"
_REASONS = {
    "later-work": "changed-since",
    "changed-after": "changed-since",
    "cycle": "changed-since",
    "link-cycle": "changed-since",
    "others-work": "changed-since",
    "slot-taken": "changed-since",
    "name-is-a-path": "invalid-arguments",
}
_PROBLEMS = {
    "later-work": "{property!r} of {componentId!r} has changed since, and that would be lost.",
    "changed-after": "{property!r} of {componentId!r} has changed since you read it.",
    "others-work": "That would take back someone else's change to {componentId!r}.",
    "cycle": "{componentId!r} has been moved since, so a component would end up inside itself.",
    "link-cycle": "With {componentId!r} where it is now, a component would be named inside itself.",
    "slot-taken": "{componentId!r} has been put into the slot since, which holds only one child.",
    "unresolvable-target": "There is no component {componentId!r} in the tree any more.",
    "duplicate-id": "The id {componentId!r} is in use again.",
    "name-is-a-path": "{property!r} is no property of {componentId!r}, but a path into one.",
}
_ENTRY_PROBLEM = "A plain entry in {componentId!r} has changed since."
PATH_ADVICE = (
    "Names are not paths. Read the whole property, or change a part of it with"
    " patch_instance_properties and a path such as /opts/color or /rows/0."
)


def _property_named(cell: str) -> str | None:
    """`lua/tree/stamps.lua` names the children of a slot. The default shape's slot has no name."""
    if cell.startswith(_CHILDREN):
        return cell.removeprefix(_CHILDREN) or "items"
    name: str | None = json.loads(cell)
    return name


def conflict_of(obstacle: Json) -> Json:
    """One obstacle. A person's edit in a hosted tree has no writer."""
    writer = obstacle.get("changedBy")
    conflict = {
        "reason": _REASONS.get(obstacle["cause"], obstacle["cause"]),
        "componentId": component_of(obstacle["componentId"]),
        "property": _property_named(obstacle.get("property", "null")),
        "changedBy": writer_of(writer) if writer else None,
        "changedIn": obstacle.get("changedIn"),
    }
    values = {
        side: json.loads(obstacle[side]) for side in ("expected", "found") if obstacle.get(side)
    }
    return {**conflict, **values, "opIndex": obstacle["opIndex"]}


def conflicts_of(obstacles: Iterable[Json]) -> list[Json]:
    """Several ops of one transaction may meet the same obstacle, which is listed once."""
    distinct: dict[tuple[object, ...], Json] = {}
    for obstacle in obstacles:
        key = obstacle["componentId"], obstacle.get("property"), obstacle.get("changedIn")
        distinct.setdefault(key, obstacle)
    return list(map(conflict_of, distinct.values()))


def _advice(reply: Json, first: Json) -> str:
    causes = {obstacle["cause"] for obstacle in reply["conflicts"]}
    if "name-is-a-path" in causes:
        return PATH_ADVICE
    if "changed-after" in causes:
        return f"Look at what is there now (revision {reply['revision']}), and try again from that."
    if "others-work" in causes:
        return "Pass force to take it back too, name a subtree, or use revert_work for your own."
    steps = ["Put that right first"]
    if reply.get("isRevertible"):
        steps = [f"Take that back first (revert_transaction {first['changedIn']})"]
    if reply["isForcible"]:
        steps.append("pass force to overwrite it")
    if reply.get("script") in ("undo", "redo"):
        steps.append("drop your own entry with discard_transaction")
    elif reply.get("script") == "revert":
        steps.append('pass onConflict "skip" to take back the rest')
    elif reply.get("script") == "rollback":
        steps.append("keep your changes with commit_transaction")
    return ", or ".join(steps) + "."


def refusal_over(reply: Json) -> Refused:
    """The first obstacle gives the reason and the details, and `conflicts` lists them all."""
    conflicts = conflicts_of(reply["conflicts"])
    first = conflicts[0]
    cause, node_id = (reply["conflicts"][0][name] for name in ("cause", "componentId"))
    is_about_entry = is_entry(node_id) and cause not in ("link-cycle", "slot-taken")
    sentences = [(_ENTRY_PROBLEM if is_about_entry else _PROBLEMS[cause]).format(**first)]
    if by := first["changedBy"]:
        sentences.append(
            f"{by['agentId']} / {by['sessionId']} changed it, in {first['changedIn']}."
        )
    if len(conflicts) > 1:
        sentences.append(f"{len(conflicts) - 1} more are listed in conflicts.")
    sentences.append(_advice(reply, first))
    details = {name: value for name, value in first.items() if value is not None}
    details |= {side: first[side] for side in ("expected", "found") if side in first}
    reason = details.pop("reason")
    if reason == "invalid-arguments":
        details["field"] = f"properties.{first['property']}"
    return Refused(
        reason, " ".join(sentences), **details, conflicts=conflicts, revision=reply["revision"]
    )
