"""Finding the references in an archive's values to the components that it creates.

Only the replay script knows which ids it must replace. So each reference is cut out of its value's
text here, and a numbered gap is left for the script to fill.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from takeback.model.flat import triples
from takeback.model.ops import Insert, NewOp, PatchRequest, Set, SubtreeOp
from takeback.model.shapes import Shape, is_entry
from takeback.model.values import Json, dumps, quote_text

_GENERATED_ID = re.compile(r"tb[-_][0-9a-f]{20}[-_]r?\d+")
_STRING = re.compile(r'"(?:[^"\\]+|\\.)*+"')
# No value can hold this text, since a surrogate pair as two code points is refused.
_STAND_IN = "\ud800\udc00"
_STAND_INS = re.compile(f'"{_STAND_IN}(\\d+)"')


class References:
    def __init__(self, ops: Iterable[NewOp], shape: Shape) -> None:
        """Leaves the gaps in `ops`."""
        ops = list(ops)
        self._shape = shape
        self._created = {key for op in ops if isinstance(op, Insert) for key in op.nodes[::3]}
        self._quoted = set(map(quote_text, self._created))
        self.ids: dict[str, int] = {}
        """The ids that are referred to, each with the number of its gaps."""
        self.possible: list[Json] = []
        """Strings that equal a created id, in places that are not known to hold references."""
        for op in ops if self._created else ():
            self._cut_from(op)

    def _cut_from(self, op: NewOp) -> None:
        if isinstance(op, Set):
            op.changes = [
                (name, self._cut(op.id, [name], old, False), self._cut(op.id, [name], new))
                for name, old, new in op.changes
            ]
        elif isinstance(op, PatchRequest):
            op.instructions = [
                each._replace(
                    old=self._cut(op.id, each.keys, each.old, False),
                    new=self._cut(op.id, each.keys, each.new),
                )
                for each in op.instructions
            ]
        elif isinstance(op, SubtreeOp):
            is_written = isinstance(op, Insert)
            op.nodes[2::3] = [
                self._cut_lines(key, lines, is_written) for key, _, lines in triples(op.nodes)
            ]

    def _cut_lines(self, component_id: str, lines: str, is_written: bool) -> str:
        if self._quoted.isdisjoint(_STRING.findall(lines)):
            return lines
        slot, *properties = lines.split("\n")
        for number, line in enumerate(properties):
            name = _STRING.findall(line)[0]
            value = self._cut(component_id, [name], line[len(name) + 1 :], is_written)
            properties[number] = f"{name}:{value}"
        return "\n".join([slot, *properties])

    def _cut(
        self, component_id: str, keys: Iterable[Any], text: str, is_written: bool = True
    ) -> str:
        """`keys` lead to the value, as JSON text. A value that is not written is only compared."""
        if self._quoted.isdisjoint(_STRING.findall(text)):
            return text
        names = [json.loads(str(key)) for key in keys]
        is_link = self._shape.flat and is_entry(component_id)

        def visit(value: Any, name: str) -> Any:
            if isinstance(value, dict):
                return {key: visit(item, key) for key, item in value.items()}
            if isinstance(value, list):
                return [visit(item, name) for item in value]
            if not isinstance(value, str) or value not in self._created:
                return value
            if is_link or self._shape.is_reference(name) or _GENERATED_ID.fullmatch(value):
                return f"{_STAND_IN}{self.ids.setdefault(value, len(self.ids) + 1)}"
            if is_written and not is_entry(component_id):
                found = {"componentId": component_id, "property": names[0], "value": value}
                self.possible.append(found)
            return value

        named = [name for name in map(str, names) if not (name.isdecimal() or name == "-")]
        visited = visit(json.loads(text), named[-1] if named else "")
        return _STAND_INS.sub("\x02\\1\x02", dumps(visited))
