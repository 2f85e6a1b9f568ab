"""Finding one's way in the JSON schema of a tool's arguments."""

from collections.abc import Iterable
from functools import cache

from pydantic import BaseModel

from takeback.model.values import Json


@cache
def schema_of(model: type[BaseModel]) -> Json:
    return model.model_json_schema()


def resolved(schema: Json, root: Json) -> Json:
    """The schema with its `$ref` followed, and without the null choice of its `anyOf`."""
    rest = {name: value for name, value in schema.items() if name not in ("$ref", "anyOf")}
    if "$ref" in schema:
        return resolved(root["$defs"][schema["$ref"].rpartition("/")[2]], root) | rest
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    if len(choices) == 1:
        return resolved(choices[0], root) | rest
    return rest | {"anyOf": choices} if choices else rest


def names_at(model: type[BaseModel], location: Iterable[str | int]) -> list[str]:
    """The names that an object may have, at a location as pydantic gives it in an error."""
    schema = root = schema_of(model)
    for step in location:
        if isinstance(step, int):
            schema = schema.get("items", {})
        elif "discriminator" in schema:
            schema = {"$ref": schema["discriminator"]["mapping"][step]}
        else:
            schema = schema.get("properties", {}).get(step, {})
        schema = resolved(schema, root)
    return list(schema.get("properties", ()))
