"""Between ops and the steps of an `AtomicTarget`."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from takeback.hosting.atomic_target import Outcome, Step
from takeback.hosting.facts import Reader
from takeback.model.flat import triples
from takeback.model.ops import Insert, Method, Move, NewOp, Op, Patch, PropertyChange, Remove, Set
from takeback.model.shapes import to_config
from takeback.model.values import quote_text
from takeback.store.scripts import Message


def _set_step(instance_id: str, changes: Iterable[PropertyChange]) -> Step:
    values, unset = {}, []
    for name, _, new in changes:
        if new:
            values[json.loads(name)] = json.loads(new)
        else:
            unset.append(json.loads(name))
    return {"kind": "set", "id": instance_id, "values": values, "unset": unset}


def step_of(op: Op, is_new: bool = True) -> Step:
    """A new op that asked for no index goes last, also behind parts that only the tree knows."""
    if isinstance(op, Set):
        return _set_step(op.id, op.changes)
    if isinstance(op, Insert | Move):
        index = None if is_new and op.appended else op.index
        step: Step = {"kind": "move", "id": op.id, "parent": op.parent or None, "index": index}
        if isinstance(op, Insert):
            step |= {"kind": "insert", "tree": to_config(op.nodes), "token": op.token}
        return step
    if isinstance(op, Remove):
        return {"kind": "remove", "id": op.id, "token": op.token}
    if isinstance(op, Method):
        method, args = json.loads(op.call)
        return {"kind": "method", "id": op.id, "method": method, "args": args}
    # A tree takes whole values. Only a patch that a script has applied comes with them.
    return _set_step(op.id, triples(op.seen) if isinstance(op, Patch) else ())


def expectation_of(op: Set | Remove) -> dict[str, Any]:
    """What a recorded op must find, for `Step.expect`."""
    if isinstance(op, Remove):
        return to_config(op.seen or op.nodes)
    texts = op.seen or [old for _, old, _ in op.changes]
    named = zip(op.changes, texts, strict=True)
    return {json.loads(name): json.loads(text) for (name, _, _), text in named if text}


def op_of(step: Step, reader: Reader) -> NewOp:
    """The new op that does what a step does."""
    if step["kind"] == "set":
        written = reader.encode_all(step["values"], step["id"])
        written |= dict.fromkeys(map(quote_text, step["unset"]), "")
        return Set(step["id"], [(name, "", new) for name, new in written.items()])
    if step["kind"] == "remove":
        return Remove(step["id"], [], token=step["token"])
    parent, index = step["parent"] or "", step["index"]
    if step["kind"] == "move":
        return Move(step["id"], parent, index, appended=index is None)
    nodes = reader.flatten(step["tree"])
    return Insert(step["id"], nodes, parent, index, appended=index is None, token=step["token"])


def inverse_of(step: Step, outcome: Outcome) -> Step:
    """Of a set."""
    before = outcome["before"]
    unset = [name for name in (*step["values"], *step["unset"]) if name not in before]
    return {
        "kind": "set",
        "id": step["id"],
        "values": before,
        "unset": unset,
        "expect": outcome["after"],
    }


def _differ(one: Any, other: Any) -> bool:
    """Python takes True for 1, so a list or an object is left for the script to compare."""
    return type(one) is not type(other) or isinstance(one, list | dict) or bool(one != other)


def corrections_of(
    steps: Sequence[Step], outcomes: Sequence[Outcome], reader: Reader
) -> list[Message | bool]:
    """For each step, what `stages.correct` needs in order to record what really happened."""
    corrections: list[Message | bool] = []
    for number, (step, outcome) in enumerate(zip(steps, outcomes, strict=True)):
        correction: Message = {}
        if step["kind"] == "set":
            written, after = step["values"], outcome["after"]
            surprises = {
                name: value
                for name, value in after.items()
                if name not in written or _differ(value, written[name])
            }
            if surprises or written.keys() - after.keys():
                gone = dict.fromkeys(map(quote_text, written.keys() - after.keys()), "")
                correction["after"] = gone | reader.encode_all(surprises, step["id"])
            if number:  # an earlier step may have changed what the survey found
                correction["before"] = reader.encode_all(outcome["before"], step["id"])
        else:
            correction = {"index": outcome["index"], "oldIndex": outcome.get("oldIndex")}
            if step["kind"] == "insert" or (step["kind"] == "remove" and number):
                correction["nodes"] = reader.flatten(outcome["tree"])
        corrections.append(correction or False)
    return corrections
