"""Applying one admitted step to a target, and taking one back.

A step is a run of sets, or one insert, remove or move. A patch arrives here as a set.
"""

import json
from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Literal

from takeback.hosting.facts import Reader
from takeback.hosting.steps import update_of
from takeback.hosting.target import Target
from takeback.model.flat import Nodes, properties_of, triples
from takeback.model.ops import Insert, Move, NewOp, Remove, Set, SubtreeOp, TreeOp
from takeback.model.shapes import to_config

Stage = Literal["done", "failed", "unknown"]
"""How far a step got. One that has `failed` did so a moment ago: whatever differs is its doing."""


def steps_of(ops: Iterable[NewOp]) -> list[list[NewOp]]:
    steps: list[list[NewOp]] = []
    for is_set, group in groupby(ops, lambda op: not isinstance(op, SubtreeOp | Move)):
        run = list(group)
        steps += [run] if is_set else [[op] for op in run]
    return steps


async def perform(target: Target, reader: Reader, step: list[TreeOp]) -> None:
    """Change the target, and note in the ops how it reads back."""
    op = step[0]
    if isinstance(op, Set):
        await _perform_sets(target, reader, _sets(step))
    elif isinstance(op, Insert):
        await _insert(target, op)
        nodes = await reader.nodes(op.id)
        op.seen = nodes if nodes != op.nodes else None
    elif isinstance(op, Remove):
        await target.remove(op.id, op.token)
    elif isinstance(op, Move):
        await _move(target, op)


def _sets(step: list[TreeOp]) -> list[Set]:
    return [op for op in step if isinstance(op, Set)]


async def _insert(target: Target, op: SubtreeOp) -> None:
    assert op.index is not None  # the script has admitted it
    await target.insert(op.parent or None, op.index, to_config(op.nodes), op.token)


async def _move(target: Target, op: Move) -> None:
    assert op.index is not None
    await target.move(op.id, op.parent, op.index)


async def _perform_sets(target: Target, reader: Reader, ops: list[Set]) -> None:
    updates = [update_of(op.id, ((name, new) for name, _, new in op.changes)) for op in ops]
    read = await target.update(updates)
    values = {key: reader.encode_all(properties, key) for key, properties in read.items()}
    settled = set()
    for op in reversed(ops):  # only a property's last write is there to be read
        found = []
        for name, _, new in op.changes:
            is_last = (op.id, name) not in settled
            found.append(values.get(op.id, {}).get(name, "") if is_last else new)
            settled.add((op.id, name))
        if found != [new for _, _, new in op.changes]:
            op.seen = found


async def take_back(
    target: Target, reader: Reader, step: list[TreeOp], kept: Container[str], stage: Stage
) -> list[TreeOp]:
    """Undo as much of a step as the target shows, so that doing it twice is harmless.

    What a person has changed since stays. Returns ops that the history must have, so that nothing
    is lost: the step itself if it stays, or the removal of more than it is known to have created.
    """
    op = step[0]
    if isinstance(op, Set):
        await _take_back_sets(target, reader, _sets(step), stage)
        return []
    found = (await target.locate({op.id: ()})).get(op.id)
    if isinstance(op, Insert) and found:
        nodes = op.nodes if stage == "failed" else await reader.nodes(op.id)
        if stage != "failed" and _was_changed(op, nodes, stage):
            return step
        await target.remove(op.id, op.token if op.token in kept else None)
        if stage == "unknown" and set(nodes[::3]) - set(op.nodes[::3]):
            return [replace(op.inverse(), nodes=nodes, seen=None)]
    elif isinstance(op, Remove) and not found:
        await _insert(target, op)
    elif isinstance(op, Move) and found and list(found.path[-2:]) == [op.parent, op.id]:
        await _move(target, op.inverse())
    return []


def _was_changed(op: Insert, found: Nodes, stage: Stage) -> bool:
    expected = {key: properties_of(lines) for key, _, lines in triples(op.seen or op.nodes)}
    for key, _, lines in triples(found):
        if key not in expected and stage == "done":
            return True
        for name, value in properties_of(lines).items():
            before = expected.get(key, {}).get(name)
            # Without a read-back, the target's own parts, defaults and spellings are not known.
            is_comparable = stage == "done" or (
                type(value) is type(before) and not isinstance(value, dict | list)
            )
            if is_comparable and value != before:
                return True
    return False


async def _take_back_sets(target: Target, reader: Reader, ops: list[Set], stage: Stage) -> None:
    # For each id and name: the value before the step, then every value that it wrote.
    values: dict[str, dict[str, list[str]]] = {}
    for op in ops:
        for number, (name, old, new) in enumerate(op.changes):
            history = values.setdefault(op.id, {}).setdefault(name, [old])
            history += (new, op.seen[number]) if op.seen else (new,)
    wanted = {key: list(map(json.loads, names)) for key, names in values.items()}
    updates = []
    for key, located in (await target.locate(wanted)).items():
        current = reader.encode_all(located.properties, key)
        restored = [
            (name, old)
            for name, (old, *written) in values[key].items()
            if (now := current.get(name, "")) != old
            and (stage == "failed" or _is_among(now, written))
        ]
        if restored:
            updates.append(update_of(key, restored))
    if updates:
        await target.update(updates)


def _is_among(text: str, texts: list[str]) -> bool:
    """By value, since a target may spell 1.0 as 1, or a deleted property as null."""
    return json.loads(text or "null") in [json.loads(each or "null") for each in texts]
