"""`takeback mcp` in a process of its own, under the SDK's client or spoken to line by line."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
import jsonschema
import mcp
import pytest
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client

from tests.support.web import variables

TAKEBACK = [sys.executable, "-m", "takeback_workers"]


def takeback_command(settings, *arguments, **options):
    environment = os.environ | variables(settings)
    command = [*TAKEBACK, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, timeout=60, **options)


class Agent:
    """Checks each result against its tool's schema, and its text against its structure."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}

    def result(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        if tool in self.tools:
            jsonschema.validate(result.structured_content, self.tools[tool].output_schema)
        assert result.is_error is not result.structured_content["ok"]
        return result

    def answer(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert repr(json.loads(result.content[0].text)) == repr(result.structured_content)
        return result.structured_content

    def __call__(self, tool, **arguments):
        answer = self.answer(tool, **arguments)
        assert answer["ok"], answer
        jsonschema.validate(arguments, self.tools[tool].input_schema)
        return answer

    def protocol_error(self, tool):
        with pytest.raises(mcp.MCPError) as caught:
            self.portal.call(self.client.call_tool, tool, {})
        return caught.value

    def refused(self, reason, tool, **arguments):
        answer = self.answer(tool, **arguments)
        assert (answer["ok"], answer.get("reason")) == (False, reason), answer
        return answer


@contextmanager
def agent_on(transport, mode="auto"):
    client = mcp.Client(transport, mode=mode, read_timeout_seconds=30)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


@asynccontextmanager
async def over_http(address, headers):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as http,
        streamable_http_client(address, http_client=http) as streams,
    ):
        yield streams


def stdio_agent(settings, *options, mode="auto"):
    server = mcp.StdioServerParameters(
        command=TAKEBACK[0], args=[*TAKEBACK[1:], "mcp", *options], env=variables(settings)
    )
    return agent_on(mcp.stdio_client(server, sys.stderr), mode)


class Piped:
    """For what the SDK's client hides: signals, the exit code and raw lines."""

    def __init__(self, settings, *options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | variables(settings)
        self.process = subprocess.Popen([*TAKEBACK, "mcp", *options], env=environment, **pipes)

    def __enter__(self):
        hello = {"name": "test", "version": "1"}
        params = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": hello}
        self.send({"id": 0, "method": "initialize", "params": params})
        self.receive()
        self.send({"method": "notifications/initialized"})
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.__exit__(*exception)

    def send_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, message):
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def start(self, tool, number=1, **arguments):
        params = {"name": tool, "arguments": arguments}
        self.send({"id": number, "method": "tools/call", "params": params})

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, tool, **arguments):
        self.start(tool, **arguments)
        return self.receive()["result"]["structuredContent"]

    def end(self, signal_number=None):
        """By a signal, or else by the end of its input. Returns its log."""
        if signal_number:
            self.process.send_signal(signal_number)
        else:
            self.process.stdin.close()
        code, log = self.process.wait(15), self.process.stderr.read().decode()
        assert code == 0 and "Traceback" not in log, log
        return log
