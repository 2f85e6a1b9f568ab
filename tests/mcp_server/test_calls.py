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
    assert json.loads(result.content[0].text)["tree"] == chain(levels)
    if levels <= 98:
        assert result.structured_content["tree"] == chain(levels)
    else:
        assert result.structured_content.keys() == {"ok", "revision", "textOnly"}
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
        ({"requestId": 7}, "requestId"),
    ],
)
def test_a_bad_argument_is_named(agent, shop, arguments, field):
    refusal = agent.refused("invalid-arguments", "undo", **arguments)
    assert (refusal["field"], refusal["undone"]) == (field, False)


def test_an_unknown_tool_is_a_protocol_error_with_a_hint(agent):
    error = agent.protocol_error("undoo")
    assert error.code == -32602
    assert "Did you mean undo?" in error.message


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("remove_component", {"id": "title"}, "Did you mean componentId?"),
        ("set_instance_properties", {"componentId": "title"}, "Did you mean id?"),
        ("undo", {"dry_run": True}, "Did you mean dryRun?"),
        ("get_component_tree", {"levels": 2}, "The arguments are rootId, depth"),
        ("apply", {"ops": [{"tool": "remove_component", "args": {"id": "x"}}]}, "componentId?"),
    ],
)
def test_a_wrong_name_is_answered_with_the_right_one(agent, shop, tool, arguments, advice):
    assert advice in agent.refused("invalid-arguments", tool, **arguments)["message"]


@pytest.mark.parametrize("absent", [None, ""])
def test_null_and_empty_mean_absent_but_not_inside_a_value(agent, shop, absent):
    def filled_in(tool, **arguments):
        names = agent.tools[tool].input_schema["properties"]
        return agent.answer(tool, **dict.fromkeys(names, absent) | arguments)

    config = {"id": "new", "ntype": "label", "text": absent}
    create = {"parentId": "root", "config": config, "index": absent}
    assert filled_in("apply", ops=[{"tool": "create_component", "args": create}])["ok"]
    assert filled_in("get_component_tree", lean=False)["tree"]["items"][-1] == config
    assert len(filled_in("list_history")["entries"]) == 1
    assert filled_in("undo")["undone"]
    assert filled_in("remove_component")["field"] == "componentId"
    assert filled_in("begin_transaction")["reason"] == "name-required"


def test_an_object_may_come_as_json_text(agent, shop):
    agent("set_instance_properties", id="title", properties='{"text": "{}"}')
    args = json.dumps({"id": "title", "properties": {"cls": "big"}})
    agent("apply", ops=[{"tool": "set_instance_properties", "args": args}])
    read = shop.get_instance_properties("title", ["text", "cls"])
    assert read.properties == {"text": "{}", "cls": "big"}
    refusal = agent.refused("invalid-arguments", "create_component", parentId="root", config="{")
    assert "must be an object" in refusal["message"]


def test_one_request_id_for_every_undo_is_never_told_of_a_second(agent, shop):
    for text in ("one", "two"):
        agent("set_instance_properties", id="title", properties={"text": text})
    first = agent("undo", requestId="1")
    again = agent.refused("request-id-reused", "undo", requestId="1")
    assert (again["undone"], again["firstAnswer"]) == (False, first)
    assert "leave requestId out" in again["message"]
    assert shop.get_instance_properties("title", ["text"]).properties == {"text": "one"}
    assert agent("undo")["txId"] != first["txId"]


def test_a_repeated_write_says_that_it_did_nothing_new(agent, shop):
    create = {"parentId": "root", "config": {"ntype": "label"}, "requestId": "2"}
    first, again = (agent.result("create_component", **create) for _ in range(2))
    assert again.structured_content == first.structured_content
    assert len(first.content) == 1
    assert "did nothing" in again.content[1].text


def test_an_answer_over_the_clients_limit_is_refused_and_the_session_lives(shared_settings, shop):
    # A quote takes six bytes of the message: two in the structure, and four in the text.
    shop.set_instance_properties("title", {"a": '"' * 1_700_000, "b": "é" * 50_000})
    with Piped(shared_settings) as server:
        server.start("get_instance_properties", id="title", properties=["a"])
        line = server.process.stdout.readline()
        assert 9 * 2**20 < len(line) < 10 * 2**20
        assert json.loads(line)["result"]["isError"] is False
        refusal = server("get_component_tree", lean=False)
        assert refusal["reason"] == "answer-too-large"
        assert "rootId" in refusal["message"]
        assert server("get_component_tree")["ok"]


def test_an_oversized_refusal_keeps_its_reason(agent, shop):
    agent("set_instance_properties", id="title", properties={"text": "a" * 3_000_000})
    agent("release_locks")
    shop.set_instance_properties("title", {"text": "b" * 3_000_000})
    shop.release_locks()
    result = agent.result("undo")
    assert result.structured_content["reason"] == "changed-since"
    assert len(result.model_dump_json()) < 10 * 2**20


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
        agent.refused("unknown-app", "get_component_tree", app="other")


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
