"""One call of every tool, in an order that works, on a document of any shape."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.measure import component, p50, set_op, tree_of


class Form(NamedTuple):
    """A kind of document. It has components `c0`, `c1` and so on, and `box0` holds the first."""

    shape: object
    document: Callable
    """Takes the number of components."""
    leaf: Callable
    """Takes an id."""


def _boxes(size, width=100):
    return {
        f"box{first}": [f"c{number}" for number in range(first, min(first + width, size))]
        for first in range(0, size, width)
    }


def _nested(root, outer, box, inner, leaf):
    def document(size):
        boxes = [
            {"id": name, **box, inner: [*map(leaf, ids)]} for name, ids in _boxes(size).items()
        ]
        return {"id": "root", **root, outer: boxes}

    return document


def _text(component_id):
    return {"id": component_id, "type": "TextBlock", "text": "Hello", "style": {"margin": 20}}


def _a2ui_text(component_id):
    return {"id": component_id, "component": "Text", "text": "Hello", "style": {"margin": 20}}


def _json_render(size):
    lists = {"root": list(_boxes(size)), **_boxes(size)}
    elements = {name: {"type": "Stack", "children": ids} for name, ids in lists.items()}
    leaves = {f"c{number}": {"type": "Text", "props": {"text": "Hello"}} for number in range(size)}
    return {"root": "root", "elements": elements | leaves}


def _a2ui(size):
    lists = {"root": list(_boxes(size)), **_boxes(size)}
    columns = [{"id": name, "component": "Column", "children": ids} for name, ids in lists.items()]
    return {"components": [*columns, *(_a2ui_text(f"c{number}") for number in range(size))]}


FORMS = {
    "neo": Form("neo", tree_of, component),
    "nested": Form(
        {"children": ["blocks", "elements"]}, _nested({}, "blocks", {}, "elements", _text), _text
    ),
    "adaptive-card": Form(
        "adaptive-card",
        _nested({"type": "AdaptiveCard"}, "body", {"type": "Container"}, "items", _text),
        _text,
    ),
    "json-render": Form("json-render", _json_render, lambda each: {"id": each, "type": "Text"}),
    "a2ui": Form("a2ui", _a2ui, _a2ui_text),
}


def every_tool(form, number):
    """Yields each call, and is sent its answer. `number` counts the rounds."""
    text, new = f"round {number}", f"new{number}"
    checkpoint = {"name": f"before{number}"}
    start = {"revision": (yield "create_checkpoint", checkpoint)["revision"]}
    yield "create_component", {"parentId": "box0", "config": form.leaf(new)}
    yield "move_component", {"componentId": new, "parentId": "box0", "index": 0}
    yield "remove_component", {"componentId": new}
    if form.shape == "neo":
        yield "create_instance", {"ntype": "label", "parentId": "box0"}
        yield "call_method", {"id": "box0", "method": "add", "args": [{"ntype": "label"}]}
    yield "set_instance_properties", set_op("c1", text)["args"]
    yield "undo", {}
    yield "redo", {}
    patch = [{"op": "add", "path": "/text", "value": f"patched in {text}"}]
    patched = yield "patch_instance_properties", {"id": "c1", "patch": patch}
    yield "discard_transaction", {"txId": patched["txId"]}
    replacement = {"id": "c2", "config": {**form.leaf("c2"), "text": text}}
    yield "replace_component", {**replacement, "basedOn": patched["revision"]}
    for ending in ("commit", "abort", "rollback"):
        yield "begin_transaction", {"name": "named"}
        yield "apply", {"ops": [set_op("c1", f"{text}, {each}") for each in range(10)]}
        yield f"{ending}_transaction", {}
    written = {"txId": (yield "apply", {"ops": [set_op("c3", text)] * 10})["txId"]}
    yield "revert_transaction", written
    archive = {"archiveId": (yield "save_transaction", written)["archiveId"]}
    yield "get_archive", archive
    yield "list_archives", {}
    yield "replay_transaction", archive
    job = yield "submit_replay", archive
    yield "get_job", {"jobId": job["jobId"], "wait": 30}
    yield "delete_archive", archive
    yield "get_component_tree", {"lean": False}
    yield "get_instance_properties", {"id": "c1", "properties": ["text"]}
    yield "find_instances", {"selector": {"text": text}}
    yield "diff_tree", {"since": start}
    yield "save_work", {"since": start}
    yield "revert_work", {"last": 1}
    yield "restore", {"to": {"checkpoint": checkpoint["name"]}}
    yield "list_checkpoints", {}
    yield "delete_checkpoint", checkpoint
    for tool in ("list_transactions", "list_history", "list_locks", "heartbeat", "release_locks"):
        yield tool, {}
    yield "disconnect", {}


async def time_every_tool(call, form, rounds):
    """Each tool's median seconds. `call(tool, args)` is awaited for the answer."""
    samples = defaultdict(list)
    for number in range(rounds):
        story = every_tool(form, number)
        step = next(story)
        while step:
            started = time.perf_counter()
            answer = await call(*step)
            samples[step[0]].append(time.perf_counter() - started)
            assert answer.get("ok", True), (step, answer)
            step = _send(story, answer)
            del answer  # Freeing a whole tree would count towards the next tool's time.
    return {tool: p50(times) for tool, times in samples.items()}


def _send(story, answer):
    try:
        return story.send(answer)
    except StopIteration:
        return None


def awaitable(blocking_call):
    async def call(tool, args):
        return blocking_call(tool, args)

    return call
