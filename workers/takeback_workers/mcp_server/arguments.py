"""From the arguments that a model sends under a strict schema to those that it means."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from takeback import Refused, parse_json
from takeback.internal import resolved, schema_of
from takeback.results import Json
from takeback_workers.mcp_server.schemas import is_open_object

ABSENT = (None, "")


def as_meant(arguments: Json, model: type[BaseModel]) -> Json:
    """Drop optional arguments that are null or empty, and read objects that came as JSON text.

    The schema leads the way, so nothing inside a user's own value is touched.
    """
    schema = schema_of(model)
    meant: Json = _meant(arguments, schema, schema)
    return meant


def _meant(value: Any, schema: Json, root: Json) -> Any:
    schema = resolved(schema, root)
    if isinstance(value, str) and schema.get("type") == "object":
        with suppress(Refused):  # The tool then says that it must be an object.
            value = parse_json(value, "")
    if isinstance(value, list) and "items" in schema:
        return [_meant(each, schema["items"], root) for each in value]
    if not isinstance(value, dict) or is_open_object(schema):
        return value
    if tagged := schema.get("discriminator"):
        choice = tagged["mapping"].get(str(value.get(tagged["propertyName"])))
        return _meant(value, {"$ref": choice}, root) if choice else value
    fields, required = schema.get("properties", {}), schema.get("required", ())
    return {
        name: _meant(member, fields[name], root) if name in fields else member
        for name, member in value.items()
        if name in required or not _is_absent(member, fields.get(name, {}))
    }


def _is_absent(value: Any, schema: Json) -> bool:
    """Where any JSON is taken, as for the value of a patch, null and "" are values."""
    return value in ABSENT and bool(schema.keys() & {"type", "anyOf", "$ref"})
