"""Reading and changing a component's property lines, decoding only the value that a patch edits."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import compress, dropwhile
from operator import ne
from typing import Any

from takeback.model.flat import to_lines
from takeback.model.ops import Edit, PropertyChange
from takeback.model.values import dumps

_LINE = re.compile(r'\n("[^"\\]*(?:\\.[^"\\]*)*"):([^\n]*)')
# Past this many changes, one pass over all the lines is quicker than a splice for each.
_MOST_SPLICES = 16


class Mismatch(Exception):
    """An op does not fit the tree that it was applied to."""


def split_lines(lines: str) -> dict[str, str]:
    """Names and values, both still JSON text."""
    return dict(_LINE.findall(lines))


def value_in(lines: str, name: str) -> str:
    return lines.partition(f"\n{name}:")[2].partition("\n")[0]


def only(lines: str, names: Iterable[str]) -> str:
    return "".join(f"\n{name}:{value}" for name in names if (value := value_in(lines, name)))


def with_values(lines: str, changes: Sequence[PropertyChange]) -> str:
    if len(changes) > _MOST_SPLICES:
        values = split_lines(lines) | {name: new for name, _, new in changes}
        return to_lines({name: value for name, value in values.items() if value})
    for name, _, new in changes:
        start = f"\n{name}:"
        before, _, rest = lines.partition(start)
        _, line_break, after = rest.partition("\n")
        lines = f"{before}{new and start}{new}{line_break}{after}"
    return lines


def with_edits(lines: str, edits: Iterable[Edit]) -> str:
    properties: dict[str, Any] = {}
    names: dict[str, str] = {}
    for edit in edits:
        keys: list[Any] = [json.loads(key) if isinstance(key, str) else key for key in edit.keys]
        if keys[0] not in names:
            names[keys[0]] = str(edit.keys[0])
            if text := value_in(lines, names[keys[0]]):
                properties[keys[0]] = json.loads(text)
        try:
            _edit(properties, keys, edit)
        except (LookupError, TypeError, ValueError):
            raise Mismatch(f"There is nothing to {edit.action} at {keys}.") from None
    texts = {name: dumps(value) for name, value in properties.items()}
    return with_values(lines, [(quoted, "", texts.get(name, "")) for name, quoted in names.items()])


def _edit(container: Any, keys: list[Any], edit: Edit) -> None:
    *outer, last = keys
    for key in outer:
        container = container[_key_in(container, key)]
    last = _key_in(container, last)
    if edit.action == "remove":
        del container[last]
    elif edit.action == "add" and isinstance(container, list):
        container.insert(last, json.loads(edit.new))
    else:
        container[last] = json.loads(edit.new)
        if edit.action == "add" and edit.follower:
            follower = json.loads(edit.follower)
            for name in list(dropwhile(lambda name: name != follower, container))[:-1]:
                container[name] = container.pop(name)


def _key_in(container: Any, key: str | int) -> Any:
    """A JSON pointer spells a list's index as text."""
    if isinstance(container, list):
        return int(key)
    if isinstance(container, dict):
        return str(key)
    raise TypeError


def same_value(first: str, second: str) -> bool:
    """The order of an object's members is no difference. `1`, `1.0` and `true` all differ."""
    if first == second:
        return True
    return len(first) == len(second) and "{" in first and _sorted(first) == _sorted(second)


def _sorted(text: str) -> str:
    return json.dumps(json.loads(text), sort_keys=True)


def changes_between(before: str, after: str) -> list[PropertyChange]:
    old_lines, new_lines = before.split("\n"), after.split("\n")
    if len(old_lines) == len(new_lines):  # usually only values differ, so few lines need a look
        differ = list(map(ne, old_lines, new_lines))
        before = "\n" + "\n".join(compress(old_lines, differ))
        after = "\n" + "\n".join(compress(new_lines, differ))
    old = split_lines(before)
    changes = []
    for name, new in _LINE.findall(after):
        if not same_value(value := old.pop(name, ""), new):
            changes.append((name, value, new))
    return changes + [(name, value, "") for name, value in old.items()] if old else changes
