"""A session does not overwrite what it has not seen."""

import asyncio
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import takeback
from takeback_workers.mcp_server import memory
from tests.mcp_server.clients import agent_on, over_http, stdio_agent
from tests.support.documents import EVERY
from tests.support.web import ApiNode, bearer

ITEMS = [{"id": "list", "ntype": "list", "rows": ["a"]}, {"id": "title", "ntype": "label"}]
TREE = {"id": "root", "items": [{"id": "box", "ntype": "container", "items": ITEMS}]}
MINE = {"id": "list", "properties": {"rows": ["a", "mine"]}}
READS = {
    "get_component_tree": {"lean": False},
    "get_instance_properties": {"id": "list", "properties": ["rows"]},
    "find_instances": {"selector": {"ntype": "list"}},
}


@pytest.fixture(scope="module")
def settings(redis_url):
    return {"redis_url": redis_url, "namespace": f"mcp-{uuid.uuid4().hex}"}


@pytest.fixture(scope="module")
def node(settings):
    with ApiNode(settings) as node:
        yield node


@pytest.fixture(scope="module", params=["stdio", "http"])
def agent(request, settings, node):
    on_stdio = request.param == "stdio"
    url = f"{node.url}/mcp"
    with stdio_agent(settings) if on_stdio else agent_on(over_http(url, bearer("ann"))) as agent:
        yield agent


@pytest.fixture
def other(settings):
    """Another writer, in a new app."""
    with takeback.connect(**settings) as client:
        client.create_app(app := uuid.uuid4().hex, TREE, locks="transaction")
        yield client.writer(app, "other", "1")
        client.delete_app(app)


def rows(writer):
    return writer.get_instance_properties("list", ["rows"]).properties["rows"]


@pytest.mark.parametrize("read", READS)
def test_a_stale_write_is_refused_once_with_the_present_value(agent, other, read):
    agent(read, **READS[read])
    other.set_instance_properties("list", {"rows": ["a", "theirs"]})
    refusal = agent.refused("changed-since", "set_instance_properties", **MINE, requestId="r")
    (conflict,) = refusal["conflicts"]
    assert (conflict["found"], conflict["changedBy"]["agentId"]) == (["a", "theirs"], "other")
    assert rows(other) == ["a", "theirs"]
    agent("set_instance_properties", **MINE, requestId="r")
    assert rows(other) == ["a", "mine"]


@pytest.mark.parametrize(
    ("shape", "document", "component_id"),
    [
        (*EVERY["json-render"], "table"),
        (*EVERY["a2ui"], "line"),
        (*EVERY["adaptive-card"], "day"),
        ({"children": ["parts"], "id": "uid"}, {"parts": [{"uid": "part"}]}, "part"),
    ],
)
def test_every_read_counts_in_every_shape(agent, settings, shape, document, component_id):
    with takeback.connect(**settings) as client, ExitStack() as stack:
        client.create_app("shaped", document, shape=shape, locks="transaction")
        stack.callback(client.delete_app, "shaped")
        for read, arguments in [
            ("get_component_tree", {}),
            ("get_component_tree", {"lean": False}),
            ("find_instances", {"selector": {}}),
            ("find_instances", {"selector": {}, "returnProperties": ["x"]}),
        ]:
            agent("set_instance_properties", id=component_id, properties={"x": "mine"})
            client.writer("shaped", "b", "1").set_instance_properties(component_id, {"x": "theirs"})
            agent(read, **arguments)
        agent("set_instance_properties", id=component_id, properties={"x": "mine"})


def test_a_write_counts_as_a_read_and_a_long_value_is_shown_too(agent, other):
    agent("apply", ops=[{"tool": "set_instance_properties", "args": MINE}])
    other.set_instance_properties("list", {"rows": ["x" * 5000]})
    patch = [{"op": "replace", "path": "/rows/0", "value": None}]
    refusal = agent.refused("changed-since", "patch_instance_properties", id="list", patch=patch)
    assert refusal["conflicts"][0]["found"] == ["x" * 5000]
    agent("patch_instance_properties", id="list", patch=patch)
    assert rows(other) == [None]


@pytest.mark.parametrize("tool", ["replay_transaction", "restore", "revert_work"])
def test_so_does_a_write_that_names_no_component(agent, other, tool):
    added = other.create_component("root", {"ntype": "container", "items": [{"id": "inner"}]})
    archive_id = other.save_transaction(added.tx_id).archive_id
    other.remove_component(added.id)
    arguments = {
        "replay_transaction": {"archiveId": archive_id},
        "restore": {"to": {"revision": added.revision}, "force": True},
        "revert_work": {"last": 1},
    }
    agent(tool, **arguments[tool])
    other.set_instance_properties("inner", {"text": "Theirs"})
    mine = {"id": "inner", "properties": {"text": "Mine"}}
    assert agent.refused("changed-since", "set_instance_properties", **mine)["found"] == "Theirs"


def test_an_id_in_a_previewed_value_is_no_sight_of_that_component(agent, other):
    agent("get_component_tree")
    other.set_instance_properties("list", {"rows": ["theirs"]})
    link = {"id": "title", "properties": {"link": {"id": "list"}}}
    agent("apply", ops=[{"tool": "set_instance_properties", "args": link}], dryRun=True)
    agent.refused("changed-since", "set_instance_properties", **MINE)


def test_only_what_was_seen_and_would_be_overwritten_is_checked(agent, other):
    other.set_instance_properties("title", {"text": "Theirs"})
    agent("get_instance_properties", id="list", properties=["rows"])
    other.set_instance_properties("list", {"cls": "wide"})
    other.set_instance_properties("title", {"text": "Theirs again"})
    agent("set_instance_properties", **MINE)
    agent("set_instance_properties", id="title", properties={"text": "Mine"})


def test_removing_a_parent_is_checked_against_what_was_seen_inside(agent, other):
    agent("get_instance_properties", id="list", properties=["rows"])
    other.set_instance_properties("list", {"rows": ["theirs"]})
    agent.refused("changed-since", "remove_component", componentId="box")
    other.create_component("box", {"ntype": "label"})
    agent.refused("changed-since", "remove_component", componentId="box")
    agent("remove_component", componentId="box")


def test_replacing_a_subtree_is_checked_too(agent, other):
    (box,) = agent("get_component_tree", lean=False)["tree"]["items"]
    other.set_instance_properties("list", {"rows": ["theirs"]})
    replace = {"id": "box", "config": box, "requestId": "again"}
    refusal = agent.refused("changed-since", "replace_component", **replace)
    assert refusal["conflicts"][0]["found"] == ["theirs"]
    agent("replace_component", **replace)
    assert rows(other) == ["a"]


def test_force_overwrites_only_what_the_session_has_been_shown(agent, other):
    agent("set_instance_properties", **MINE)
    other.set_instance_properties("list", {"rows": ["theirs"]})
    agent.refused("changed-since", "undo")
    other.set_instance_properties("list", {"rows": ["theirs again"]})
    assert agent.refused("changed-since", "undo", force=True)["found"] == ["theirs again"]
    other.set_instance_properties("list", {"rows": ["and again"]})
    agent("undo", force=True, dryRun=True)
    agent("undo", force=True)
    assert rows(other) == ["a"]


def test_a_read_of_the_past_is_no_sight_of_the_present(agent, other):
    agent("get_component_tree")
    other.set_instance_properties("list", {"rows": ["theirs"]})
    agent("get_component_tree", at={"revision": 0})
    agent("diff_tree", since={"revision": 0})
    agent.refused("changed-since", "set_instance_properties", **MINE)


def test_a_resend_stays_the_same_request(agent, other):
    agent("get_component_tree")
    first = agent("set_instance_properties", **MINE, requestId="once")
    other.set_instance_properties("list", {"rows": ["theirs"]})
    assert agent("set_instance_properties", **MINE, requestId="once") == first
    assert rows(other) == ["theirs"]


def test_over_http_the_memory_is_the_sessions_on_every_node(settings, node, other):
    def session(node, name):
        return agent_on(over_http(f"{node.url}/mcp", bearer("bob") | {"Takeback-Session": name}))

    with session(node, "one") as bob:
        bob("get_component_tree")
    other.set_instance_properties("list", {"rows": ["theirs"]})
    with ApiNode(settings) as second, session(second, "one") as same, session(second, "two") as new:
        same.refused("changed-since", "set_instance_properties", **MINE)
        new("set_instance_properties", **MINE)


def test_the_memory_forgets_the_oldest_first(settings, monkeypatch):
    monkeypatch.setattr(memory, "MOST_COMPONENTS_SEEN", 2)
    writer = SimpleNamespace(app="shop", agent_id="a", session_id="s")

    async def check():
        async with takeback.aio.connect(**settings) as client:
            for seen in (memory.SeenInProcess(), memory.SeenInRedis(client)):
                for revision, name in enumerate("abac"):
                    await seen.note(writer, [name], revision)
                assert await seen.recall(writer, ["a", "b", "c"]) == {"a": 2, "c": 3}

    asyncio.run(check())


def test_find_instances_has_a_default_limit(agent, other):
    other.create_component("root", {"ntype": "container", "items": [{"ntype": "cell"}] * 130})
    page = agent("find_instances", selector={"ntype": "cell"})
    rest = agent("find_instances", selector={"ntype": "cell"}, cursor=page["cursor"])
    assert (len(page["instances"]), len(rest["instances"])) == (100, 30)
