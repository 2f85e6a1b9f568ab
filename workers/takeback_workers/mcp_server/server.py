"""The MCP server: it hands a model's call to the library, and words the answer for a model."""

from abc import ABC, abstractmethod
from importlib.metadata import version
from typing import Any

import mcp.types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext

from takeback import Refused, TakebackError
from takeback.aio import AsyncWriter
from takeback.internal import TOOLS, Tool, require_name
from takeback.results import Json
from takeback_workers.mcp_server.answers import tool_result
from takeback_workers.mcp_server.arguments import ABSENT, as_meant
from takeback_workers.mcp_server.catalog import DEFAULT_ARGUMENTS, instructions, listing
from takeback_workers.mcp_server.guarding import guarded_call
from takeback_workers.mcp_server.memory import SeenRevisions, is_answered_again
from takeback_workers.service import LIST_APPS, Identity, Service, answer_for

Context = ServerRequestContext[Any]

# With the same arguments, each call of these is meant to go one step further.
_STEPWISE = ("undo", "redo", "revert_work")
_REPEATED = (
    "This call did nothing: an earlier one had the same requestId and arguments, and was applied."
    " To do it again, leave requestId out."
)


class Sessions(ABC):
    """What differs between stdio and HTTP."""

    def __init__(self, seen: SeenRevisions) -> None:
        self.seen = seen

    @abstractmethod
    def identity(self, context: Context) -> Identity: ...

    def before_write(self, app: str) -> None:  # noqa: B027
        """The session is about to write in this app."""

    def after_submit(self, job_id: str) -> None:  # noqa: B027
        """The session has left this job to a worker."""


def build_server(service: Service, sessions: Sessions, guide: str = "") -> Server[Any]:
    """On the SDK's low-level server, which does not parse a string that looks like JSON."""
    tools = listing(service.offer)

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    server = Server(
        "takeback",
        version=version("takeback"),
        instructions=f"{instructions(service.offer)}\n{guide}".strip(),
        get_tool_input_schema={tool.name: tool.input_schema for tool in tools}.get,
        on_list_tools=list_tools,
    )
    adapter = _Adapter(service, sessions)
    server.add_request_handler("tools/call", types.CallToolRequestParams, adapter.call_tool)
    return server


class _Adapter:
    def __init__(self, service: Service, sessions: Sessions) -> None:
        self._service = service
        self._sessions = sessions

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Json:
        name, args, offer = params.name, dict(params.arguments or {}), self._service.offer
        if name != LIST_APPS and name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, offer.refusal_of(name).message)
        who, tool, request_id = self._sessions.identity(context), offer.tools.get(name), None
        try:
            if name == LIST_APPS:
                return tool_result(await self._service.list_apps(who))
            if tool is None:
                raise offer.refusal_of(name)
            request_id = _take_name(args, "requestId")
            writer = await self._service.writer(who, tool, _take_name(args, "app"))
            return await self._call(writer, tool, args, request_id)
        except TakebackError as error:
            return tool_result(answer_for(error, tool, request_id, "this requestId"))

    async def _call(
        self, writer: AsyncWriter, tool: Tool, given: Json, request_id: str | None
    ) -> Json:
        args = DEFAULT_ARGUMENTS.get(tool.name, {}) | as_meant(given, tool.arguments)
        writes = tool.tier != "read" and not args.get("dryRun")
        if tool.tier != "read":
            self._sessions.before_write(writer.app)
        answer = await guarded_call(self._sessions.seen, writer, tool, args, request_id)
        if tool.starts_job and answer["ok"]:
            self._sessions.after_submit(answer["jobId"])
        result = tool_result(answer, changed_something=writes)
        # A model that must fill in every argument may send one requestId with every call.
        if (
            writes
            and request_id
            and answer["ok"]
            and await is_answered_again(self._service.client, writer, request_id, answer)
        ):
            if tool.name in _STEPWISE:
                raise Refused("request-id-reused", _REPEATED, firstAnswer=answer)
            result["content"].append({"type": "text", "text": _REPEATED})
        return result


def _take_name(args: Json, field: str) -> str | None:
    value = args.pop(field, None)
    return None if value in ABSENT else require_name(value, field)
