import json

import jsonschema
import pytest

from takeback.tools.registry import TOOLS
from takeback_workers.mcp_server.catalog import listing
from takeback_workers.service import Offer
from tests.mcp_server.clients import stdio_agent

EVERYTHING = {tool.name: tool for tool in listing(Offer(admin=True))}


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_is_listed_as_the_registry_has_it(name):
    tool, listed = TOOLS[name], EVERYTHING[name]
    fields = tool.arguments.model_fields.values()
    arguments = listed.input_schema["properties"].keys() - {"app", "requestId"}
    assert arguments == {field.alias for field in fields}
    required = {field.alias for field in fields if field.is_required()} | {*tool.required}
    assert {*listed.input_schema.get("required", [])} == required
    assert ("requestId" in listed.input_schema["properties"]) == (tool.tier != "read")
    results = {field.alias for field in tool.result.model_fields.values()}
    assert listed.output_schema["properties"].keys() == results
    assert listed.annotations.read_only_hint == (tool.tier == "read")
    assert listed.annotations.destructive_hint == tool.destructive
    for schema in (listed.input_schema, listed.output_schema):
        jsonschema.Draft202012Validator.check_schema(schema)


def test_the_listing_is_compact():
    inputs = json.dumps([tool.input_schema for tool in EVERYTHING.values()])
    outputs = json.dumps([tool.output_schema for tool in EVERYTHING.values()])
    for waste in ('"title"', '"$ref"', '"maxLength"'):
        assert waste not in inputs + outputs
    assert len(inputs) < 600 * len(TOOLS)


def test_admin_tools_are_off_by_default(settings, shop):
    archive_id = shop.save_transaction(shop.remove_component("title").tx_id).archive_id
    with stdio_agent(settings) as agent:
        withheld = {"call_method", "delete_archive", "delete_checkpoint"}
        assert TOOLS.keys() - agent.tools.keys() == withheld
        assert "call_method" not in json.dumps(agent.tools["apply"].input_schema)
        refusal = agent.refused("unknown-tool", "delete_archive", archiveId=archive_id)
        assert "--admin" in refusal["message"]
        method = {"id": "root", "method": "hide"}
        agent.refused("unknown-tool", "call_method", **method)
        refusal = agent.refused(
            "invalid-arguments", "apply", ops=[{"tool": "call_method", "args": method}]
        )
        assert "only add" in refusal["message"]
        assert "mean delete" not in agent.protocol_error("delete_archives").message
        assert "release_locks" in agent.client.instructions
    assert shop.get_archive(archive_id)


def test_a_read_only_server_writes_nothing_even_as_admin(settings, shop, real_client):
    shop.set_instance_properties("title", {"text": "Mine"})
    same_writer = {**settings, "agent_id": shop.agent_id, "session_id": shop.session_id}
    reads = {name for name, tool in TOOLS.items() if tool.tier == "read"}
    with stdio_agent(same_writer, "--read-only", "--admin") as agent:
        assert agent.tools.keys() == reads | {"list_apps"}
        for name in TOOLS.keys() - reads:
            assert "read-only" in agent.refused("unknown-tool", name)["message"]
        assert len(agent("list_transactions")["committed"]) == 1
        assert "undo" not in agent.client.instructions
    assert len(real_client.list_locks("shop")) == 1
