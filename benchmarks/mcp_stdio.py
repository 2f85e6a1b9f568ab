"""One set through `takeback mcp` beside a no-op tool on the same SDK, both on stdio."""

import asyncio
import sys
import time
import uuid

import mcp

import takeback
from benchmarks.measure import print_ratios, print_times

NO_OP = "no-op tool"
SET = "set through MCP"
SET_UNNAMED = "set through MCP, app looked up"

# The cheapest tool that the SDK's server can have: async, with no argument and no output schema.
NO_OP_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("no-op", log_level="ERROR")

@server.tool(structured_output=False)
async def nothing() -> str:
    return "ok"

server.run()
"""
CALLS_PER_TURN = 20


def measure(redis_url, turns=100):
    """Seconds for each call, by contender. They take turns of `CALLS_PER_TURN` calls."""
    namespace = f"bench-{uuid.uuid4().hex}"
    with takeback.connect(redis_url, namespace=namespace) as client:
        client.create_app("bench", {"id": "root", "items": [{"id": "label", "ntype": "label"}]})
        try:
            variables = {"TAKEBACK_REDIS_URL": redis_url, "TAKEBACK_NAMESPACE": namespace}
            return asyncio.run(_take_turns(variables, turns))
        finally:
            client.delete_app("bench")


async def _take_turns(variables, turns):
    def python(*args):
        server = mcp.StdioServerParameters(command=sys.executable, args=list(args), env=variables)
        return mcp.Client(server)

    async with python("-c", NO_OP_SERVER) as bare, python("-m", "takeback_workers", "mcp") as ours:

        def set_text(number, **app):
            arguments = {"id": "label", "properties": {"text": f"text {number}"}, **app}
            return ours.call_tool("set_instance_properties", arguments)

        calls = {
            NO_OP: lambda number: bare.call_tool("nothing", {}),
            SET: lambda number: set_text(number, app="bench"),
            SET_UNNAMED: set_text,
        }
        samples = {name: [] for name in calls}
        for _ in range(turns + 1):
            for name, call in calls.items():
                for number in range(CALLS_PER_TURN):
                    start = time.perf_counter()
                    result = await call(number)
                    samples[name].append(time.perf_counter() - start)
                    assert not result.is_error, result
    return {name: times[CALLS_PER_TURN:] for name, times in samples.items()}  # without the warm-up


def run(redis_url):
    samples = measure(redis_url)
    print_times(samples)
    print_ratios(samples, [(SET, NO_OP, 1.3), (SET_UNNAMED, NO_OP, None)])
