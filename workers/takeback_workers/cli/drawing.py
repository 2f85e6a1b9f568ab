"""Trees, changes and times, as lines for a person to read."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from rich.filesize import decimal
from rich.text import Text

from takeback.internal import Shape
from takeback.results import WriterId
from takeback_workers.cli.terminal import Piece, line

Json = dict[str, Any]

_CAPTIONS = ("text", "title", "labelText", "name")
_VALUE_CHARS = 60
_OBSTACLES = {"unresolvable-target": "removed", "duplicate-id": "created again"}


def when(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds / 1000):%Y-%m-%d %H:%M:%S}"


def who(writer: WriterId) -> str:
    return f"{writer.agent_id}/{writer.session_id}"


def size(number: float) -> str:
    return decimal(int(number))


def brief(value: Any, limit: int | None = _VALUE_CHARS) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def tree_lines(
    tree: Json, shape: Shape, notes: Mapping[str, Sequence[Piece]] | None = None, indent: Piece = ""
) -> Iterator[Text]:
    """One line for each component of a config, with the `notes` for its id after it."""
    pending = [("", tree, "", "")]
    while pending:
        slot, component, branch, below = pending.pop()
        caption = *_caption(component, shape), *(notes or {}).get(component[shape.id], ())
        yield line(indent, (branch + slot, "dim"), *caption)
        children = shape.children_of(component)
        has_several_slots = len({slot for slot, _ in children}) > 1
        for place, (slot, child) in enumerate(reversed(children)):
            fork, stem = ("├─ ", "│  ") if place else ("└─ ", "   ")
            pending.append(
                (f"{slot}: " if has_several_slots else "", child, below + fork, below + stem)
            )


def _caption(component: Json, shape: Shape) -> Iterator[Piece]:
    yield component[shape.id], "bold"
    if kind := shape.type_of(component):
        yield f" {kind}", "cyan"
    if name := next((each for each in _CAPTIONS if component.get(each)), None):
        yield f" {brief(component[name])}"


def change_lines(changes: Iterable[Json], shape: Shape) -> Iterator[Text]:
    """Values are whole here: a preview that is cut short could hide the difference."""
    for change in changes:
        target = (change["id"], "bold")
        loses: list[Piece] = []
        if "changedBy" in change:
            loses.append((f"  destroys work {_author(change)}", "bold red"))
        match change["kind"]:
            case "set" | "patch":
                before, after = (
                    brief(change[side], None) if side in change else "(absent)"
                    for side in ("before", "after")
                )
                name = f"{change.get('path') or '.' + change['property']}: "
                values = (before, "red"), " → ", (after, "green")
                yield line(("~ ", "yellow"), target, name, *values, *loses)
            case "move":
                places = f": {_place(change['before'])} → {_place(change['after'])}"
                yield line(("> ", "yellow"), target, places, *loses)
            case "insert":
                note = {change["id"]: [(f"  into {_place(change)}", "dim"), *loses]}
                yield from tree_lines(change["after"], shape, note, ("+ ", "green"))
            case "remove":
                note = {change["id"]: [(f"  from {_place(change)}", "dim"), *loses]}
                yield from tree_lines(change["before"], shape, note, ("- ", "red"))


def conflict_text(conflict: Json) -> str:
    """Later work that is in a call's way: what it is, and whose."""
    what = ".".join(filter(None, (conflict["componentId"], conflict["property"])))
    state = _OBSTACLES.get(conflict["reason"], "changed")
    if "found" in conflict:
        state += f" to {brief(conflict['found'])}"
    return f"{what}: {state} {_author(conflict)}"


def _author(work: Json) -> str:
    if not work["changedBy"]:
        return "by an unknown writer"
    return f"by {who(WriterId(**work['changedBy']))} in {work['changedIn']}"


def _place(place: Json) -> str:
    slot = f".{place['slot']}" if "slot" in place else ""
    return f"{place['parentId']}{slot}[{place['index']}]" if place["parentId"] else "the app"
