"""JSON schemas of the tools: short, and in a form that each model vendor's converter keeps usable.

- OpenAI's strict converter makes every argument required, so optional ones also take null.
- It closes an object that does not say that it is open, and Gemini's fails on the plain
  `additionalProperties: true`. So an open object gives a schema for its members.
- Anthropic's closes every object, so an open one may also be sent as JSON text.
- Gemini and Anthropic need a type on every value, the items of a list included.
"""

from collections.abc import Container
from typing import Any

from pydantic import BaseModel

from takeback.internal import Tool, resolved, schema_of
from takeback.results import Json
from takeback_workers.service import required_arguments

# A refusal names any bound that is left out here.
_KEPT = ("type", "enum", "description", "required", "minimum")
_LARGEST_BOUND_WORTH_TELLING = 10_000
_NULL = {"type": "null"}
_ANY_MEMBER = {"description": "Any JSON."}
_ALL_BUT_LISTS = ["string", "number", "boolean", "object", "null"]


def input_schema(tool: Tool, tools: Container[str]) -> Json:
    """`tools` are those on offer: no other is shown as an op of `apply`."""
    schema = schema_of(tool.arguments)
    if required := required_arguments(tool):
        schema = schema | {"required": required}
    return _InputCompactor(schema, tools).compact(schema)


def output_schema(model: type[BaseModel]) -> Json:
    """Only `ok` is required, since some clients check a refusal against this schema too."""
    schema = schema_of(model)
    compact = _Compactor(schema).compact(schema)
    properties = compact["properties"] | {"ok": {"type": "boolean"}}
    return {**compact, "properties": properties, "required": ["ok"]}


def is_open_object(schema: Json) -> bool:
    return schema.get("type") == "object" and "properties" not in schema


def _also(schema: Json, kind: str) -> Json:
    """The schema, with one more type allowed."""
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": kind}]}
    if "type" not in schema or kind in schema["type"]:
        return schema
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return schema | {"type": [*kinds, kind]}


def _any_value(list_levels: int = 2) -> Json:
    schema = {"type": _ALL_BUT_LISTS, "additionalProperties": _ANY_MEMBER}
    return (
        _also(schema, "array") | {"items": _any_value(list_levels - 1)} if list_levels else schema
    )


class _Compactor:
    def __init__(self, root: Json) -> None:
        self._root = root

    def compact(self, given: Json, optional: bool = False) -> Json:
        schema = resolved(given, self._root)
        compact = self._without_waste(schema)
        if self._takes_null(schema, _NULL in given.get("anyOf", ()), optional):
            compact = _also(compact, "null")
            return compact | {"enum": [*compact["enum"], None]} if "enum" in compact else compact
        return compact

    def _takes_null(self, schema: Json, declared: bool, optional: bool) -> bool:
        return declared

    def _without_waste(self, schema: Json) -> Json:
        compact: dict[str, Any] = {name: schema[name] for name in _KEPT if name in schema}
        if "const" in schema:
            compact["enum"] = [schema["const"]]
        if "anyOf" in schema:
            compact["anyOf"] = [self.compact(each) for each in schema["anyOf"]]
        if "properties" in schema:
            compact["properties"] = {
                name: self.compact(field, optional=name not in schema.get("required", ()))
                for name, field in schema["properties"].items()
            }
        if "items" in schema:
            compact["items"] = self.compact(schema["items"])
        if isinstance(values := schema.get("additionalProperties"), dict):
            compact["additionalProperties"] = self.compact(values)
        if "maximum" in schema and schema["maximum"] <= _LARGEST_BOUND_WORTH_TELLING:
            compact["maximum"] = schema["maximum"]
        if schema.get("default"):
            compact["default"] = schema["default"]
        return compact


class _InputCompactor(_Compactor):
    def __init__(self, root: Json, tools: Container[str]) -> None:
        super().__init__(root)
        self._tools = tools

    def _takes_null(self, schema: Json, declared: bool, optional: bool) -> bool:
        # Gemini takes only text in an enum. A model can send the default instead.
        return optional and "enum" not in schema

    def _without_waste(self, schema: Json) -> Json:
        if "discriminator" in schema:
            return self._op(schema["discriminator"]["mapping"])
        compact = super()._without_waste(schema)
        if is_open_object(schema):
            return _also({"additionalProperties": _ANY_MEMBER} | compact, "string")
        return compact if compact.keys() & {"type", "anyOf"} else _any_value() | compact

    def _op(self, names: list[str]) -> Json:
        """Each tool's arguments are in the listing already."""
        return {
            "type": "object",
            "properties": {
                "tool": {"type": "string", "enum": [each for each in names if each in self._tools]},
                "args": self.compact({"type": "object", "description": "As that tool takes them."}),
            },
            "required": ["tool", "args"],
        }
