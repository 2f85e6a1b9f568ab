"""The file that `takeback app create --tree` is given, and what there is to say of it."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from takeback import Refused, Settings, parse_json
from takeback.internal import (
    NAMED_SHAPES,
    NEO,
    Shape,
    dangling,
    first_nodes,
    recognise,
    shape_of,
    unattached,
    undeclared_slots,
)
from takeback_workers.cli import common
from takeback_workers.cli.exits import Failure
from takeback_workers.text import count

_A2UI_MESSAGES = ("updateComponents", "createSurface")
_NAMES_IN_NOTE = 5


@dataclass
class Document:
    content: Any
    shape: Shape
    notes: list[str] = field(default_factory=list)


def read_shape(option: str) -> Shape:
    """A shape's name, its declaration as JSON, or a file with that."""
    if option.lstrip().startswith(("{", "[")):
        return shape_of(common.parse(option, "--shape"))
    if option not in NAMED_SHAPES and option.endswith(".json"):
        return shape_of(common.parse(common.read_file(option), option))
    return shape_of(option)


def read_document(name: str, shape: Shape | None) -> Document:
    """Without a `shape`, the document's own is recognised."""
    content, notes = _read_json(name), []
    if surface := _a2ui_surface(content, name):
        content = surface
        notes.append(f"{name} holds A2UI messages. Only their components are kept.")
    elif _is_our_answer(content):
        if content["tree"] is None:
            raise Failure(f"{name} has no tree: its app was offline.")
        stated = content.get("app", content).get("shape")
        content, shape = content["tree"], shape or (shape_of(stated) if stated else None)
    if not isinstance(content, dict):
        raise Failure(f'{name} must hold one object, the root: {{"id": "root", "items": [...]}}.')
    recognised = recognise(content)
    if recognised and shape is None:
        notes.append(f"Recognised the shape {recognised}.")
    elif recognised and shape in NAMED_SHAPES.values() and str(shape) != recognised:
        notes.append(f"This looks like {recognised}. To read it so, pass --shape {recognised}.")
    return Document(content, shape or NAMED_SHAPES[recognised or "neo"], notes)


def _read_json(name: str) -> Any:
    """One JSON value, or one on each line, as A2UI streams its messages."""
    data = common.read_file(name)
    try:
        return parse_json(data, name)
    except Refused as refusal:
        try:
            lines = [parse_json(line, name) for line in data.splitlines() if line.strip()]
        except Refused:
            lines = []
        if not _a2ui_surface(lines, name):
            raise Failure(refusal.message) from None
    return lines


def _is_our_answer(content: Any) -> bool:
    """What `app show --json` or `call get_component_tree` prints."""
    if not isinstance(content, dict) or "tree" not in content or "id" in content:
        return False
    return (content.get("ok") is True and "app" not in content) or (
        isinstance(content.get("app"), dict) and "locks" in content
    )


def _a2ui_surface(content: Any, name: str) -> dict[str, Any] | None:
    """The components that A2UI messages leave. A later one replaces the one with its id."""
    messages = content.get("messages", [content]) if isinstance(content, dict) else content
    updates = [
        update
        for message in (messages if isinstance(messages, list) else ())
        for kind in _A2UI_MESSAGES
        if isinstance(message, dict)
        and isinstance(update := message.get(kind), dict)
        and isinstance(update.get("components"), list)
    ]
    if len({json.dumps(update.get("surfaceId")) for update in updates}) > 1:
        raise Failure(f"{name} has several surfaces, and an app holds one. Split the file.")
    components: list[Any] = []
    for update in updates:
        replaced = set(map(_id_of, update["components"])) - {None}
        components = [each for each in components if _id_of(each) not in replaced]
        components += update["components"]
    return {**updates[0], "components": components} if updates else None


def _id_of(component: Any) -> str | None:
    found = component.get("id") if isinstance(component, dict) else None
    return found if isinstance(found, str) else None


def notes_on(document: Document, settings: Settings) -> Iterator[str]:
    """What a user might expect to be a component in the tree, and is not."""
    shape = document.shape
    nodes = first_nodes(document.content, shape, settings)
    if missed := undeclared_slots(nodes, shape):
        wider = _declaring(missed, shape)
        yield (
            f"There seem to be components under {_some(list(missed))}, which this shape keeps as"
            f" plain values. To edit them by id, create the app with --shape {wider}"
        )
    if loose := unattached(nodes):
        yield f"Nothing refers to {_some(loose)}: kept, outside the root's own children."
    if awaited := [child for _, child in dangling(nodes, shape)]:
        placeholders = count(len(awaited), "placeholder")
        yield f"No component yet for {_some(awaited)}: kept as {placeholders}."


def _declaring(missed: dict[str, bool], shape: Shape) -> str:
    """The `--shape` option that adds the missed slots, quoted for a shell."""
    declared = {} if shape == NEO else shape.declaration
    lists, singles = list(shape.children), list(shape.child)
    for slot, is_list in missed.items():
        (lists if is_list else singles).append(slot)
    declared |= {"children": lists} | ({"child": singles} if singles else {})
    return shlex.quote(json.dumps(declared))


def _some(names: list[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:_NAMES_IN_NOTE])
    return shown + (f" and {more} more" if (more := len(names) - _NAMES_IN_NOTE) > 0 else "")
