"""Every tool through each interface, and on each shape of document, small and large."""

import asyncio
import http.client
import json
import sys
from contextlib import ExitStack

import mcp

import takeback
from benchmarks.jobs import variables_of, worker_for
from benchmarks.measure import connect, print_table
from benchmarks.story import FORMS, awaitable, time_every_tool
from takeback.tools.registry import TOOLS
from tests.support import neo
from tests.support.web import ApiNode, bearer

NEO = FORMS["neo"]
SMALL, LARGE = 100, 10_000


def new_app(client, name, form=NEO, size=SMALL):
    client.create_app(name, form.document(size), shape=form.shape)
    return name


def where(client):
    return {"redis_url": client.settings.redis_url, "namespace": client.settings.namespace}


async def through_python(client, form=NEO, size=SMALL, rounds=20):
    writer = client.writer(new_app(client, "python", form, size), "agent", "session")
    times = await time_every_tool(awaitable(writer.call), form, rounds)
    client.delete_app("python")
    return times


async def through_asyncio(client):
    async with takeback.aio.connect(**where(client)) as awaited:
        writer = awaited.writer(new_app(client, "async"), "agent", "session")
        return await time_every_tool(writer.call, NEO, 20)


async def through_mcp(client):
    args = ["-m", "takeback_workers", "mcp", "--app", new_app(client, "mcp"), "--admin"]
    server = mcp.StdioServerParameters(command=sys.executable, args=args, env=variables_of(client))
    async with mcp.Client(server) as agent:

        async def call(tool, args):
            return (await agent.call_tool(tool, args)).structured_content

        return await time_every_tool(call, NEO, 15)


async def through_http(client):
    app, headers = new_app(client, "http"), bearer("agent")
    with ApiNode(where(client), "--admin") as node:
        connection = http.client.HTTPConnection("127.0.0.1", node.port)

        def call(tool, args):
            connection.request(
                "POST", f"/tools/{tool}", json.dumps({"app": app, **args}).encode(), headers
            )
            return json.loads(connection.getresponse().read())

        return await time_every_tool(awaitable(call), NEO, 15)


def through_gateway(client):
    """On a live page in Chromium, where the other columns have a tree in Redis."""
    neo.install()
    with ExitStack() as stack:
        link = stack.enter_context(neo.gateway(**where(client)))
        page = stack.enter_context(stack.enter_context(neo.Browser()).open(link.url))
        agent = stack.enter_context(neo.Agent(link.url))
        agent.wait_for_app(page.app)

        def label(component_id):
            return {"id": component_id, "ntype": "label", "text": "Hello"}

        box = {"id": "box0", "ntype": "container", "items": [label(f"c{n}") for n in range(SMALL)]}
        call = awaitable(lambda tool, args: agent.call(page.app, tool, args))
        agent.call(page.app, "create_component", {"parentId": neo.CONTAINER, "config": box})
        # Playwright has an event loop running here, and this coroutine never waits.
        try:
            time_every_tool(call, NEO._replace(leaf=label), 7).send(None)
        except StopIteration as end:
            return end.value


def milliseconds(seconds):
    return (
        ""
        if seconds is None
        else f"{seconds * 1e3:.2f}"
        if seconds < 0.01
        else f"{seconds * 1e3:.0f}"
    )


def interfaces(client):
    ways = {
        "Python": through_python,
        "Async": through_asyncio,
        "MCP": through_mcp,
        "HTTP": through_http,
    }
    columns = {name: asyncio.run(way(client)) for name, way in ways.items()}
    assert columns["Python"].keys() == TOOLS.keys()
    try:
        columns["Gateway"] = through_gateway(client)
    except neo.Missing as missing:
        print(f"The gateway is left out: {missing}.\n")
    rows = [
        [f"`{tool}`", *(milliseconds(each[tool]) for each in columns.values())] for tool in TOOLS
    ]
    print_table([f"ms, {SMALL} components", *columns], rows)


def shapes(client):
    columns = {
        name: [asyncio.run(through_python(client, form, size, 3)) for size in (SMALL, LARGE)]
        for name, form in FORMS.items()
    }

    def cell(tool, small, large):
        return f"{milliseconds(small[tool])}; {milliseconds(large[tool])}" if tool in small else ""

    rows = [[f"`{tool}`", *(cell(tool, *each) for each in columns.values())] for tool in TOOLS]
    print_table([f"ms, {SMALL}; {LARGE:,} components", *columns], rows)


def run(url):
    with connect(url) as client, worker_for(client):
        interfaces(client)
        shapes(client)
