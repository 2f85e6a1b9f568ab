"""One tenant against another's app, archive, job and checkpoint: every tool, through every door."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import redis

import takeback
from takeback.internal import TOOLS
from takeback_workers.service import required_arguments
from tests.gateway.helpers import ScriptedPage
from tests.mcp_server.clients import agent_on, over_http, stdio_agent
from tests.support import neo
from tests.support.web import PUBLIC_KEY, ApiNode, bearer

SECRET = "the-victims-secret"
OWN, VICTIM, MISSING = "acme-shop", "globex-shop", "acme-none"
ACME = bearer("mallory", apps=["acme-*"])
SET = {"id": "title", "properties": {"text": "Mine"}}
TREE = {"id": "root", "ntype": "viewport", "items": [{"id": "title", "ntype": "label"}]}
# What a tool needs beyond its required arguments, to get past its own checks.
MORE = {
    "create_instance": {"ntype": "store"},
    "set_instance_properties": SET,
    "get_component_tree": {"lean": False},
    "list_history": {"changes": True},
    "revert_work": {"last": 1},
}


def token_in(headers):
    return headers["Authorization"].split()[1]


@pytest.fixture(scope="module")
def scene(settings):
    settings = settings | {"namespace": settings["namespace"] + "-scopes"}
    with ExitStack() as stack:
        client = stack.enter_context(takeback.connect(**settings))
        for app in (OWN, VICTIM):
            client.create_app(app, TREE)
        # The same name as the intruder's, so that only the scope keeps them apart.
        victim = client.writer(VICTIM, "mallory", "http")
        tx_id = victim.set_instance_properties("title", {"text": SECRET}).tx_id
        victim.create_checkpoint("draft")
        archive_id = victim.save_transaction(tx_id, SECRET).archive_id
        point = {"checkpoint": "draft"}
        samples = {
            "archiveId": archive_id,
            "jobId": victim.submit_replay(archive_id).job_id,
            "txId": tx_id,
            **dict.fromkeys(["id", "componentId"], "title"),
            **dict.fromkeys(["to", "since"], point),
            "parentId": "root",
            "name": "draft",
            "config": {"ntype": "label"},
            "method": "destroy",
            "ops": [{"tool": "set_instance_properties", "args": SET}],
            "patch": [{"op": "add", "path": "/text", "value": "Mine"}],
            "properties": ["text"],
            "selector": {},
            "basedOn": 0,
        }
        node = stack.enter_context(ApiNode(settings, "--admin"))
        yield SimpleNamespace(settings=settings, client=client, samples=samples, node=node)


def every_call(scene):
    """A new tool is walked too. A new kind of argument fails here until it has a sample."""
    for name, tool in TOOLS.items():
        required = {each: scene.samples[each] for each in required_arguments(tool)}
        yield name, required | MORE.get(name, {})


def stored_of_the_victim(scene):
    namespace = scene.settings["namespace"]
    with redis.from_url(scene.settings["redis_url"]) as server:
        keys = server.keys(f"{namespace}:{{{VICTIM}}}*")
        keys += server.keys(f"{namespace}:*{scene.samples['archiveId']}")
        return {key: server.dump(key) for key in keys}


@pytest.fixture(params=["http", "mcp over http", "mcp over stdio"])
def call(request, scene):
    if request.param == "http":
        yield lambda tool, **arguments: scene.node.post(tool, ACME, **arguments).json()
        return
    if request.param == "mcp over http":
        connection = agent_on(over_http(f"{scene.node.url}/mcp", ACME))
    else:
        connection = stdio_agent(scene.settings, "--app", OWN, "--admin")
    with connection as agent:
        yield agent.answer


def test_no_tool_reaches_another_tenant(scene, call):
    before = stored_of_the_victim(scene)
    for tool, arguments in every_call(scene):
        theirs, missing, own = (call(tool, app=app, **arguments) for app in (VICTIM, MISSING, OWN))
        assert json.dumps(theirs).replace(VICTIM, MISSING) == json.dumps(missing), tool
        assert not TOOLS[tool].needs_app or theirs["reason"] == "unknown-app", tool
        assert SECRET not in json.dumps([theirs, own]) and VICTIM not in json.dumps(own), tool
        if tool == "submit_replay":
            continue  # The job is refused when it runs, which has its own test.
        for argument, reason in [("archiveId", "archive-not-found"), ("jobId", "job-not-found")]:
            assert argument not in arguments or own["reason"] == reason, tool
    assert call("list_apps")["apps"] == [OWN]
    listed = call("list_archives")
    assert [each["app"] for each in listed["archives"]] == [OWN] * listed["total"]
    assert call("get_component_tree")["ok"]
    assert stored_of_the_victim(scene) == before


def test_the_owner_does_reach_all_of_that(scene):
    owner = bearer("ann", apps=["globex-*"])
    answers = {
        tool: scene.node.post(tool, owner, **arguments).text
        for tool, arguments in every_call(scene)
        if TOOLS[tool].tier == "read"
    }
    assert all(json.loads(answer)["ok"] for answer in answers.values()), answers
    for tool in ("get_component_tree", "list_history", "get_archive", "list_archives"):
        assert SECRET in answers[tool]


@pytest.mark.parametrize("route", ["GET /events", "POST /events/tickets"])
def test_another_tenants_events_are_those_of_no_app(scene, route):
    method, path = route.split()
    theirs, missing = (
        scene.node.http.request(method, f"{scene.node.url}{path}?app={app}", headers=ACME)
        for app in (VICTIM, MISSING)
    )
    assert (theirs.status_code, theirs.text.replace(VICTIM, MISSING)) == (404, missing.text)


def test_a_read_only_token_writes_nothing(scene):
    onlooker, before = bearer("ann", read_only=True), stored_of_the_victim(scene)
    for tool, arguments in every_call(scene):
        if TOOLS[tool].tier != "read":
            response = scene.node.post(tool, onlooker, app=VICTIM, **arguments)
            assert (response.status_code, response.json()["reason"]) == (403, "out-of-scope"), tool
    assert stored_of_the_victim(scene) == before


def test_to_a_read_only_token_too_another_tenants_app_is_a_missing_one(scene):
    onlooker = bearer("ann", apps=["acme-*"], read_only=True)
    for tool, arguments in every_call(scene):
        theirs, missing = (
            scene.node.post(tool, onlooker, app=app, **arguments) for app in (VICTIM, MISSING)
        )
        assert theirs.text.replace(VICTIM, MISSING) == missing.text, tool


@pytest.fixture(scope="module")
def link(scene):
    with neo.gateway(**scene.settings, token_public_key=PUBLIC_KEY) as link:
        yield link


def through(agent, app, method, arguments):
    try:
        return json.dumps(agent.call(app, method, arguments))
    except neo.RpcError as error:
        return str(error)


def test_no_tool_reaches_another_tenant_through_the_gateway(scene, link):
    with (
        ScriptedPage(link.url, "globex-page") as their_page,
        neo.Agent(link.url, token=token_in(ACME)) as agent,
        neo.Agent(link.url, token=token_in(bearer("globex-agent"))) as their_agent,
        ScriptedPage(link.url, "acme-page") as own_page,
    ):
        their_agent.wait_for_app(their_page.app)
        agent.wait_for_app(own_page.app)
        before = stored_of_the_victim(scene)
        for method, arguments in [*every_call(scene), ("echo", {})]:
            theirs, missing, own = (
                through(agent, app, method, arguments)
                for app in (their_page.app, MISSING, own_page.app)
            )
            assert theirs.replace(their_page.app, MISSING) == missing, method
            assert SECRET not in own and "globex" not in own, method
            if method in ("get_archive", "delete_archive", "replay_transaction", "get_job"):
                assert "-not-found" in own, method
        assert "globex" not in json.dumps(agent.events)
        assert "mallory" not in json.dumps(their_page.seen)
        assert stored_of_the_victim(scene) == before
    scene.client.delete_app(own_page.app)


@pytest.mark.parametrize("limit", [{"read_only": True}, {"subtree": "title"}])
def test_a_limited_token_cannot_use_a_pages_own_writes(link, limit):
    with (
        ScriptedPage(link.url) as page,
        neo.Agent(link.url, token=token_in(bearer("ann", **limit))) as agent,
    ):
        agent.wait_for_app(page.app)
        assert "out-of-scope" in through(agent, page.app, "simulate_event", {})
        assert agent.call(page.app, "find_instances", {"selector": {}}) == {"instances": []}
        assert "simulate_event" not in json.dumps(page.seen)
