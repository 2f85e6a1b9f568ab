"""Values, refusals and the choice of app."""

import json
import uuid

import pytest

import takeback
from tests.mcp_server.clients import Piped, stdio_agent
from tests.support.servers import RedisServer


@pytest.fixture(scope="module")
def shared_settings(redis_url):
    return {"redis_url": redis_url, "namespace": f"mcp-{uuid.uuid4().hex}"}


@pytest.fixture(scope="module")
def agent(shared_settings):
    with stdio_agent(shared_settings) as agent:
        yield agent


@pytest.fixture
def real_client(shared_settings):
    with takeback.connect(**shared_settings) as client:
        yield client
        for app in client.list_apps():
            client.delete_app(app)


def nested(levels):
    value = None
    for _ in range(levels):
        value = [value]
    return value


def chain(levels):
    tree = {"id": f"level-{levels}"}
    for level in range(levels - 1, 0, -1):
        tree = {"id": f"level-{level}", "items": [tree]}
    return tree


def test_values_come_back_exactly(agent, shop):
    numbers = [1.0, 1, True, -0.0, 2**63, -(10**400), 1e300, 0.1 + 0.2, 5e-324]
    texts = ['{"a": 1}', "[1]", "null", "1", "", "😀\0\n\r\u2028\\u00e9", "x" * 2**20]
    shapes = [{}, [], None, {"a": None, "_meta": {}}, nested(128)]
    values = {f"p{index}": value for index, value in enumerate(numbers + texts + shapes)}
    values |= {"app": "a property", "requestId": None}
    agent("set_instance_properties", id="title", properties=values)
    assert repr(shop.get_instance_properties("title", list(values)).properties) == repr(values)
    read = agent("get_instance_properties", id="title", properties=list(values))
    assert repr(read["properties"]) == repr(values)


@pytest.mark.parametrize("text", ['{"a": 1}', "[1]", "null", "12"])
def test_an_argument_that_looks_like_json_stays_text(agent, shop, text):
    agent("begin_transaction", name=text)
    assert agent("list_transactions")["open"]["name"] == text


@pytest.mark.parametrize("levels", [90, 97, 98, 99, 100, 101, 256])
def test_a_deep_tree_is_whole_in_the_text(agent, real_client, levels):
    real_client.create_app("deep", chain(levels))
    result = agent.result("get_component_tree", lean=False)
    assert json.loads(result.content[0].text) == {"ok": True, "tree": chain(levels)}
    if levels <= 98:
        assert result.structured_content["tree"] == chain(levels)
    else:
        assert result.structured_content.keys() == {"ok", "textOnly"}
        assert "tree" in result.structured_content["textOnly"]


def test_half_a_surrogate_pair_is_whole_in_the_text(agent, shop):
    values = {"text": "cut \\\ud83d é"}
    shop.set_instance_properties("title", values)
    result = agent.result("get_instance_properties", id="title", properties=["text"])
    assert json.loads(result.content[0].text)["properties"] == values
    assert "properties" in result.structured_content["textOnly"]


def test_a_refusal_has_its_details_and_what_to_do(agent, shop):
    agent("set_instance_properties", id="title", properties={"text": "Mine"})
    agent("release_locks")
    shop.set_instance_properties("title", {"text": "Theirs"})
    conflict = agent.refused("conflict", "undo")
    assert conflict["heldBy"] == {"agentId": "neighbour", "sessionId": "s1"}
    assert conflict["undone"] is False
    assert "try again" in conflict["message"]
    shop.release_locks()
    changed = agent.refused("changed-since", "undo")
    assert (changed["componentId"], changed["property"]) == ("title", "text")
    assert "force" in changed["message"]


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"force": "yes"}, "force"),
        ({"agentId": "neighbour"}, "agentId"),
        ({"app": ["shop"]}, "app"),
        ({"app": ""}, "app"),
        ({"requestId": 7}, "requestId"),
    ],
)
def test_a_bad_argument_is_named(agent, shop, arguments, field):
    refusal = agent.refused("invalid-arguments", "undo", **arguments)
    assert (refusal["field"], refusal["undone"]) == (field, False)


def test_a_misspelt_tool_gets_a_hint(agent):
    assert "Did you mean undo?" in agent.refused("unknown-tool", "undoo")["message"]


def test_the_app_is_never_guessed(agent, real_client):
    assert "takeback app create" in agent.refused("unknown-app", "get_component_tree")["message"]
    real_client.create_app("one", {"id": "first"})
    assert agent("get_component_tree")["tree"]["id"] == "first"
    real_client.create_app("two", {"id": "second"})
    assert agent.refused("invalid-arguments", "get_component_tree")["apps"] == ["one", "two"]
    assert agent("get_component_tree", app="two")["tree"]["id"] == "second"
    agent.refused("unknown-app", "get_component_tree", app="three")
    assert agent("list_apps") == {"ok": True, "apps": ["one", "two"], "offline": []}
    assert agent("list_archives")["archives"] == []


def test_a_server_for_one_app_reaches_no_other(shared_settings, shop, real_client):
    real_client.create_app("other")
    with stdio_agent(shared_settings, "--app", "shop") as agent:
        assert "app" not in agent.tools["undo"].input_schema["properties"]
        assert agent("list_apps")["apps"] == ["shop"]
        agent("remove_component", componentId="title")
        agent("undo", app="shop")
        refusal = agent.refused("invalid-arguments", "get_component_tree", app="other")
        assert "'shop'" in refusal["message"]


def test_a_write_whose_answer_was_lost_is_retried_by_its_request_id(tmp_path):
    create = {"app": "shop", "parentId": "root", "config": {"ntype": "label"}}
    with RedisServer(tmp_path) as redis, takeback.connect(redis.url) as client:
        client.create_app("shop")
        settings = {"redis_url": redis.url, "socket_timeout": 0.3, "retry_timeout": 0.05}
        with stdio_agent(settings) as agent:
            agent("create_component", **create)
            with redis.paused():
                outage = agent.refused("unavailable", "create_component", **create)
                assert "requestId" in outage["message"]
                retry = {**create, "requestId": outage["requestId"]}
                again = agent.refused("unavailable", "create_component", **{**retry, "app": None})
                assert again["requestId"] == outage["requestId"]
                assert "requestId" not in agent.refused("unavailable", "list_apps")
            assert agent("create_component", **retry) == agent("create_component", **retry)
            assert len(agent("get_component_tree")["tree"]["items"]) == 2


def test_bad_lines_do_not_end_the_server(shared_settings, shop):
    start = b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":'
    write = (
        start + b'"set_instance_properties","arguments":{"id":"title","properties":{"text":%b}}}}'
    )
    with Piped(shared_settings) as server:
        server.send_line(b"\nnot JSON")
        for value in (b'"\xff"', b'"\\ud83d"', b"[" * 100_000 + b"]" * 100_000):
            server.send_line(write % value)
            assert server.receive()["error"]["message"] == "Parse error"
        server.send_line(write % b"NaN")
        assert server.receive()["result"]["structuredContent"]["reason"] == "op-not-serializable"
        assert server("get_component_tree", lean=False)["tree"]["items"][0]["text"] == "Shop"
        server.end()


def test_what_a_policy_prints_stays_off_the_wire(shared_settings, real_client):
    real_client.create_app("shop", policy="noisy")
    with Piped({**shared_settings, "policies": {"noisy": "builtins:print"}}) as server:
        answer = server("set_instance_properties", id="root", properties={"cls": "printed"})
        assert answer["reason"] == "policy-denied"
        assert "printed" in server.end()
        assert server.process.stdout.read() == b""
