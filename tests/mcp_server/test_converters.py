"""Every tool's schema, through the model vendors' own converters."""

import copy
import json

import jsonschema
import pytest

from takeback_workers.mcp_server.catalog import listing
from takeback_workers.service import Offer

LISTED = listing(Offer(admin=True))
CONFIG = {"ntype": "grid", "columns": [{"text": "Name"}], "store": None}
SET = {"id": "grid", "properties": CONFIG}
CALLS = {
    "create_component": {"parentId": "root", "config": CONFIG},
    "set_instance_properties": SET,
    "find_instances": {"selector": CONFIG},
    "apply": {"ops": [{"tool": "set_instance_properties", "args": SET}]},
    "call_method": {"id": "grid", "method": "add", "args": [CONFIG, [1, [2]], None]},
    "replay_transaction": {"archiveId": "a", "idMap": {"root": "page"}},
}


def parts(schema):
    yield schema
    inside = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for each in inside + ([schema["items"]] if "items" in schema else []):
        yield from parts(each)


def objects_without_members(schema):
    return [
        part
        for part in list(parts(schema))[1:]
        if "object" in part.get("type", ()) and not part.get("properties")
    ]


def test_openai_closes_no_free_object_and_takes_null_for_what_is_optional():
    from openai.lib._pydantic import _ensure_strict_json_schema

    for tool in LISTED:
        schema = copy.deepcopy(tool.input_schema)
        strict = _ensure_strict_json_schema(schema, path=(), root=schema)
        assert all(part["additionalProperties"] for part in objects_without_members(strict))
        if tool.name in CALLS:
            nulls = dict.fromkeys(strict["required"])
            jsonschema.validate(nulls | CALLS[tool.name], strict)


def test_openai_agents_makes_a_tool_strict_only_where_that_loses_nothing():
    from agents.mcp import MCPServerStdio, MCPUtil

    never_started = MCPServerStdio({"command": "takeback"})
    for tool in (each for each in LISTED if each.input_schema["properties"]):
        converted = MCPUtil.to_function_tool(tool, never_started, convert_schemas_to_strict=True)
        assert converted.strict_json_schema == (not objects_without_members(tool.input_schema))


def test_anthropic_closes_every_object_so_a_free_one_goes_as_text():
    from anthropic import transform_schema

    converted = {tool.name: transform_schema(tool.input_schema) for tool in LISTED}
    for schema in converted.values():
        assert all("string" in part["type"] for part in objects_without_members(schema))
    create = {"parentId": "root", "config": json.dumps(CONFIG)}
    jsonschema.validate(create, converted["create_component"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_gemini_gets_a_type_for_every_value():
    from google.genai._mcp_utils import mcp_to_gemini_tool

    for tool in LISTED:
        (function,) = mcp_to_gemini_tool(tool).function_declarations
        schema = function.parameters.model_dump(by_alias=True, exclude_none=True, mode="json")
        assert schema["properties"].keys() == tool.input_schema["properties"].keys()
        for part in parts(schema):
            assert "type" in part or "anyOf" in part, tool.name
            assert part.get("type") != "ARRAY" or "items" in part, tool.name
