"""Keeps a model from overwriting what it has not seen.

A session remembers the revision at which it last read or wrote each component, and sends it with
its writes. The engine refuses a write that would overwrite another writer's later change.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from takeback import TakebackError
from takeback.aio import AsyncWriter
from takeback.internal import Shape, Tool
from takeback.results import Json
from takeback_workers.mcp_server.memory import SeenRevisions

_WRITES_OF_A_SUBTREE = ("remove_component", "replace_component")
# Neither the arguments of these nor their answers name the components that they write.
_UNNAMED_WRITES = ("replay_transaction", "restore", "revert_transaction", "revert_work")
# These hold a user's own values, in which an `id` is no component's.
_VALUES = ("properties", "patch", "result", "meta", "found", "expected", "idMap")
_SECOND_TRY = " You have now seen it, so the same call goes through if you send it again."


async def guarded_call(
    memory: SeenRevisions, writer: AsyncWriter, tool: Tool, args: Json, request_id: str | None
) -> Json:
    at_risk = await _ids_at_risk(writer, tool, args)
    seen = await memory.recall(writer, at_risk)
    answer = await writer.call(tool.name, args, request_id=request_id, seen=seen)
    if "revision" not in answer:
        return answer
    if answer["ok"]:
        shown = _ids_shown(tool.name, args, answer, writer.shape)
        if tool.name in _UNNAMED_WRITES and answer.get("txId") and not args.get("dryRun"):
            shown += await _ids_written(writer, answer["txId"])
    elif answer["reason"] == "changed-since":
        conflicts = answer.get("conflicts", [])
        await _add_present_values(writer, conflicts)
        shown = [*at_risk, *_ids_in(conflicts, writer.shape)]
        answer["message"] += _SECOND_TRY if seen else ""
    else:
        shown = []
    if shown:
        await memory.note(writer, shown, answer["revision"])
    return answer


def _ids_shown(tool: str, args: Json, answer: Json, shape: Shape) -> list[str]:
    """The components that a call has read or written in their present state."""
    if "at" in args or tool == "diff_tree":
        return []
    if args.get("dryRun"):
        return list(_ids_changed(answer.get("changes", []), shape))
    if tool == "find_instances":
        return [each["id"] for each in answer["instances"]]
    return [*_ids_in(args, shape), *_ids_in(answer, shape)]


async def _ids_written(writer: AsyncWriter, tx_id: str) -> list[str]:
    with suppress(TakebackError):  # The write has been answered, and that answer stands.
        history = await writer.call("list_history", {"txId": tx_id, "changes": True})
        entries = history.get("entries", ())
        changes = [each for entry in entries for each in entry.get("changes", ())]
        return list(_ids_changed(changes, writer.shape))
    return []


def _ids_changed(changes: list[Json], shape: Shape) -> Iterator[str]:
    """With all that is inside what is created or removed. A property's value holds no component."""
    for change in changes:
        yield change["id"]
        if change["kind"] in ("insert", "remove"):
            yield from _ids_in([change.get("before"), change.get("after")], shape)


async def _ids_at_risk(writer: AsyncWriter, tool: Tool, args: Json) -> list[str]:
    """The components that a call may overwrite. Its arguments are not checked yet."""
    # An explicit basedOn says what the caller has seen, and is checked instead.
    if tool.tier == "read" or "basedOn" in args or args.get("dryRun"):
        return []
    # Without force, whatever takes work back or replays it protects later work by itself.
    if args.get("force") and "dry_run" in tool.arguments.model_fields:
        preview = await writer.call(tool.name, args | {"dryRun": True})
        return list(_ids_changed(preview.get("changes", []), writer.shape))
    calls = args.get("ops", [{"tool": tool.name, "args": args}])
    targets, reads = [], []
    for call in calls if isinstance(calls, list) else ():
        match call:
            case {"args": {"id": str(target)} | {"componentId": str(target)} as given}:
                targets.append(target)
                if call.get("tool") in _WRITES_OF_A_SUBTREE or given.get("method") == "destroy":
                    reads.append(writer.call("get_component_tree", {"rootId": target}))
    subtrees = await asyncio.gather(*reads)
    return [*targets, *_ids_in([read.get("tree") for read in subtrees], writer.shape)]


def _ids_in(value: Any, shape: Shape) -> Iterator[str]:
    """The ids of the components in a document of any shape, in arguments, or in an answer."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            for name, member in value.items():
                if isinstance(member, str):
                    if name in ("id", "componentId", shape.id):
                        yield member
                elif name not in _VALUES:
                    pending.append(member)
            if shape.root in value and isinstance(by_id := value.get(shape.flat), dict):
                yield from by_id


async def _add_present_values(writer: AsyncWriter, conflicts: list[Json]) -> None:
    """The engine quotes only short values, and none for a patch."""

    async def add_to(conflict: Json) -> None:
        name = conflict["property"]
        asked = {"id": conflict["componentId"], "properties": [name]}
        read = (await writer.call("get_instance_properties", asked)).get("properties", {})
        if name in read:
            conflict["found"] = read[name]

    lacking = [each for each in conflicts if each["property"] and "found" not in each]
    await asyncio.gather(*map(add_to, lacking))
