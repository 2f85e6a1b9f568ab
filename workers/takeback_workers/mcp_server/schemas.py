"""JSON schemas of the registry's models, without what would only fill a model's context."""

from collections.abc import Container
from typing import Any

from pydantic import BaseModel

from takeback.results import Json

# A refusal names any bound that is left out here.
_KEPT = ("type", "enum", "description", "required", "minimum")
_LARGEST_BOUND_WORTH_TELLING = 10_000


def input_schema(model: type[BaseModel], tools: Container[str]) -> Json:
    """`tools` are those on offer: no other is shown as an op of `apply`."""
    schema = model.model_json_schema()
    return _Compactor(schema, tools).compact(schema)


def output_schema(model: type[BaseModel]) -> Json:
    """Only `ok` is required, since some clients check a refusal against this schema too."""
    schema = model.model_json_schema()
    compact = _Compactor(schema, ()).compact(schema)
    return {**compact, "properties": compact["properties"] | _OK, "required": ["ok"]}


_OK = {"ok": {"type": "boolean"}}


class _Compactor:
    def __init__(self, root: Json, tools: Container[str]) -> None:
        self._definitions = root.get("$defs", {})
        self._tools = tools

    def compact(self, schema: Json, optional: bool = False) -> Json:
        if "$ref" in schema:
            return self.compact(self._definitions[schema["$ref"].rpartition("/")[2]])
        if "discriminator" in schema:
            return self._op(schema["discriminator"]["mapping"])
        compact: dict[str, Any] = {name: schema[name] for name in _KEPT if name in schema}
        if "anyOf" in schema:
            (choice,) = (each for each in schema["anyOf"] if each != {"type": "null"})
            compact = self.compact(choice) | compact
            if not optional:
                compact["type"] = [compact["type"], "null"]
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

    def _op(self, names: list[str]) -> Json:
        """Each tool's arguments are in the listing already."""
        return {
            "type": "object",
            "properties": {
                "tool": {"type": "string", "enum": [each for each in names if each in self._tools]},
                "args": {"type": "object", "description": "As that tool takes them."},
            },
            "required": ["tool", "args"],
        }
