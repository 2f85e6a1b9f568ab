"""Applying one admitted step to a target, and taking one back.

A step is a run of sets, or one insert, remove or move.
"""

import json
from collections.abc import Container, Iterable
from itertools import groupby
from typing import Literal

from takeback.hosting.facts import Reader
from takeback.hosting.target import Update
from takeback.model.flat import Nodes, properties_of, triples, unflatten
from takeback.model.ops import (
    DATA,
    ID,
    INDEX,
    KIND,
    OLD_INDEX,
    OLD_PATH,
    PARENT,
    SEEN,
    TOKEN,
    Op,
    seen,
)

Stage = Literal["done", "failed", "unknown"]
"""How far a step got. One that has `failed` did so a moment ago: whatever differs is its doing."""


def steps_of(ops: Iterable[Op]) -> list[list[Op]]:
    steps: list[list[Op]] = []
    for is_set, group in groupby(ops, lambda op: op[KIND] == "set"):
        run = list(group)
        steps += [run] if is_set else [[op] for op in run]
    return steps


def _update(component_id: str, values: Iterable[tuple[str, str]]) -> Update:
    properties, unset = {}, []
    for name, text in values:
        if text:
            properties[json.loads(name)] = json.loads(text)
        else:
            unset.append(json.loads(name))
    return Update(component_id, properties, unset)


async def perform(reader: Reader, step: list[Op]) -> None:
    """Change the target, and note in the ops how it reads back."""
    target, op = reader.target, step[0]
    if op[KIND] == "set":
        await _perform_sets(reader, step)
    elif op[KIND] == "insert":
        await target.insert(op[PARENT] or None, op[INDEX], unflatten(op[DATA]), op[TOKEN])
        nodes = await reader.nodes(op[ID])
        op[SEEN] = nodes != op[DATA] and nodes
    elif op[KIND] == "remove":
        await target.remove(op[ID], op[TOKEN])
    else:
        await target.move(op[ID], op[PARENT], op[INDEX])


async def _perform_sets(reader: Reader, ops: list[Op]) -> None:
    updates = [_update(op[ID], zip(op[DATA][::3], op[DATA][2::3], strict=True)) for op in ops]
    read = await reader.target.update(updates)
    values = {key: reader.encode_all(properties, key) for key, properties in read.items()}
    settled = set()
    for op in reversed(ops):  # only a property's last write is there to be read
        found = []
        for name, _, new in triples(op[DATA]):
            is_last = (op[ID], name) not in settled
            found.append(values.get(op[ID], {}).get(name, "") if is_last else new)
            settled.add((op[ID], name))
        if found != op[DATA][2::3]:
            op.append(found)


async def take_back(reader: Reader, step: list[Op], kept: Container[str], stage: Stage) -> list[Op]:
    """Undo as much of a step as the target shows, so that doing it twice is harmless.

    What a person has changed since stays. Returns ops that the history must have, so that nothing
    is lost: the step itself if it stays, or the removal of more than it is known to have created.
    """
    target, op = reader.target, step[0]
    if op[KIND] == "set":
        await _take_back_sets(reader, step, stage)
        return []
    found = (await target.locate({op[ID]: ()})).get(op[ID])
    if op[KIND] == "insert" and found:
        nodes = op[DATA] if stage == "failed" else await reader.nodes(op[ID])
        if stage != "failed" and _was_changed(op, nodes, stage):
            return step
        await target.remove(op[ID], op[TOKEN] if op[TOKEN] in kept else None)
        if stage == "unknown" and set(nodes[::3]) - set(op[DATA][::3]):
            return [["remove", *op[ID:DATA], nodes, False, *op[PARENT:]]]
    elif op[KIND] == "remove" and not found:
        await target.insert(op[PARENT] or None, op[INDEX], unflatten(op[DATA]), op[TOKEN])
    elif op[KIND] == "move" and found and list(found.path[-2:]) == [op[PARENT], op[ID]]:
        await target.move(op[ID], op[OLD_PATH][-2], op[OLD_INDEX])
    return []


def _was_changed(op: Op, found: Nodes, stage: Stage) -> bool:
    expected = {key: properties_of(lines) for key, _, lines in triples(op[SEEN] or op[DATA])}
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


async def _take_back_sets(reader: Reader, ops: list[Op], stage: Stage) -> None:
    # For each id and name: the value before the step, then every value that it wrote.
    values: dict[str, dict[str, list[str]]] = {}
    for op in ops:
        for number, (name, old, new) in enumerate(triples(op[DATA])):
            history = values.setdefault(op[ID], {}).setdefault(name, [old])
            history += (new, op[SEEN][number]) if seen(op) else (new,)
    wanted = {key: list(map(json.loads, names)) for key, names in values.items()}
    updates = []
    for key, located in (await reader.target.locate(wanted)).items():
        current = reader.encode_all(located.properties, key)
        restored = [
            (name, old)
            for name, (old, *written) in values[key].items()
            if (now := current.get(name, "")) != old
            and (stage == "failed" or _is_among(now, written))
        ]
        if restored:
            updates.append(_update(key, restored))
    if updates:
        await reader.target.update(updates)


def _is_among(text: str, texts: list[str]) -> bool:
    """By value, since a target may spell 1.0 as 1, or a deleted property as null."""
    return json.loads(text or "null") in [json.loads(each or "null") for each in texts]
