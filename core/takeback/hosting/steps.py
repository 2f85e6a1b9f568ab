"""Between ops and the steps of an `AtomicTarget`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from takeback.hosting.atomic_target import Outcome, Step
from takeback.hosting.facts import Reader
from takeback.hosting.target import Survey, Update
from takeback.model.flat import triples
from takeback.model.ops import Insert, Method, Move, NewOp, Op, Patch, PropertyChange, Remove, Set
from takeback.model.shapes import to_config
from takeback.model.values import decode, quote_text
from takeback.store.scripts import Message

_ABSENT = object()


def update_of(instance_id: str, texts: Iterable[tuple[str, str]]) -> Update:
    """From names and values as JSON text. An empty value stands for an absent one."""
    values, unset = {}, []
    for name, text in texts:
        if text:
            values[decode(name)] = decode(text)
        else:
            unset.append(decode(name))
    return Update(instance_id, values, unset)


def _set_step(instance_id: str, changes: Iterable[PropertyChange]) -> Step:
    _, values, unset = update_of(instance_id, [(name, new) for name, _, new in changes])
    return {"kind": "set", "id": instance_id, "values": dict(values), "unset": list(unset)}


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
    return {decode(name): decode(text) for (name, _, _), text in named if text}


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
    steps: Sequence[Step], outcomes: Sequence[Outcome], found: Survey, reader: Reader
) -> list[Message | bool]:
    """For each step, what `stages.correct` needs in order to record what really happened."""
    corrections: list[Message | bool] = []
    # The values that the script takes each instance to have, as it goes through the steps.
    assumed = {key: dict(located[1]) for key, located in found["located"].items()}
    for number, (step, outcome) in enumerate(zip(steps, outcomes, strict=True)):
        correction: Message = {}
        if step["kind"] == "set":
            written, before, after = step["values"], outcome["before"], outcome["after"]
            if surprises := _surprises(after, written, written):
                left = {name: after[name] for name in surprises if name in after}
                gone = dict.fromkeys(map(quote_text, surprises), "")
                correction["after"] = gone | reader.encode_all(left, step["id"])
            # An earlier step may have had side effects on what this one found.
            known = assumed.get(step["id"])
            if number and (known is None or step["unset"] or _surprises(before, known, written)):
                correction["before"] = reader.encode_all(before, step["id"])
            if known is None or step["unset"]:
                assumed.pop(step["id"], None)
            else:
                known.update(written)
        else:
            assumed.clear()
            correction = {"index": outcome["index"], "oldIndex": outcome.get("oldIndex")}
            if step["kind"] == "insert" or (step["kind"] == "remove" and number):
                correction["nodes"] = reader.flatten(outcome["tree"])
        corrections.append(correction or False)
    return corrections


def _surprises(
    read: Mapping[str, Any], expected: Mapping[str, Any], names: Iterable[str]
) -> set[str]:
    """Those of `names`, and of any others that were read, which may not be as expected."""
    return {
        name
        for name in (*names, *read)
        if _differ(read.get(name, _ABSENT), expected.get(name, _ABSENT))
    }
