"""The MCP server: it finds a call's app and writer, and hands the call to the library."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import mcp.types as types
from mcp.server import Server, ServerRequestContext

from takeback.aio import AsyncClient, AsyncWriter
from takeback.errors import Refused, TakebackError, Unavailable
from takeback.internal import Tool, require_name
from takeback.results import Json
from takeback_workers.mcp_server.answers import tool_result
from takeback_workers.mcp_server.catalog import LIST_APPS, Offer
from takeback_workers.operators import NO_APP

Context = ServerRequestContext[Any]
WriterFor = Callable[[Context, str, Tool], AsyncWriter]
"""Gives the caller's writer in an app, for a call of a tool."""
OnJob = Callable[[str], None]
"""Is told the id of each job that is submitted."""

_MOST_APPS_IN_A_REFUSAL = 20


def build_server(
    client: AsyncClient, offer: Offer, writer_for: WriterFor, on_job: OnJob | None = None
) -> Server[Any]:
    """On the SDK's low-level server, which does not parse a string that looks like JSON."""
    listing = offer.listing()
    adapter = _Adapter(client, offer, writer_for, on_job)

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listing)

    server = Server(
        "takeback",
        version=version("takeback"),
        instructions=offer.instructions,
        get_tool_input_schema={tool.name: tool.input_schema for tool in listing}.get,
        on_list_tools=list_tools,
    )
    server.add_request_handler("tools/call", types.CallToolRequestParams, adapter.call_tool)
    return server


class _Adapter:
    def __init__(
        self, client: AsyncClient, offer: Offer, writer_for: WriterFor, on_job: OnJob | None
    ) -> None:
        self._client = client
        self._offer = offer
        self._writer_for = writer_for
        self._on_job = on_job

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Json:
        tool = self._offer.tools.get(params.name)
        try:
            if tool:
                return tool_result(await self._call(context, tool, dict(params.arguments or {})))
            if params.name == LIST_APPS:
                return tool_result(await self._list_apps())
            refusal = self._offer.refusal_of(params.name)
        except Refused as refused:
            refusal = refused
        except Unavailable as outage:
            refusal = _advice_after(outage, tool)
        except TakebackError as error:
            refusal = Refused("server-error", f"{error} Tell the user.")
        flag = {tool.flag: False} if tool and tool.flag else {}
        return tool_result(refusal.answer() | flag)

    async def _call(self, context: Context, tool: Tool, args: Json) -> Json:
        if (request_id := args.pop("requestId", None)) is not None:
            require_name(request_id, "requestId")
        try:
            app = await self._app(tool, args.pop("app", None))
        except Unavailable as outage:
            # This may be a retry, whose first attempt can still have been applied.
            raise Unavailable(str(outage), request_id) from outage
        writer = self._writer_for(context, app, tool)
        answer = await writer.call(tool.name, args, request_id=request_id)
        if self._on_job and tool.name == "submit_replay" and answer["ok"]:
            self._on_job(answer["jobId"])
        return answer

    async def _app(self, tool: Tool, named: Any) -> str:
        if only := self._offer.app:
            if named not in (None, only):
                message = f"app: this server works on {only!r} alone. Leave app out."
                raise Refused("invalid-arguments", message, field="app")
            return only
        if named is not None:
            return require_name(named, "app")
        if not tool.needs_app:
            return NO_APP
        match await self._client.list_apps():
            case [sole]:
                return sole
            case []:
                raise Refused(
                    "unknown-app",
                    "There is no app yet. Ask the user to run `takeback app create NAME`,"
                    " or to connect a page to the gateway.",
                )
            case apps:
                raise Refused(
                    "invalid-arguments",
                    f"app: there are {len(apps)} apps, so name one. See list_apps.",
                    field="app",
                    apps=apps[:_MOST_APPS_IN_A_REFUSAL],
                )

    async def _list_apps(self) -> Json:
        apps = await self._client.describe_apps([self._offer.app] if self._offer.app else None)
        return {
            "ok": True,
            "apps": [app.name for app in apps],
            "offline": [app.name for app in apps if not app.online],
        }


def _advice_after(outage: Unavailable, tool: Tool | None) -> Refused:
    cause = str(outage).rstrip(".")
    if tool is None or tool.tier == "read" or outage.request_id is None:
        return Refused("unavailable", f"{cause}. Nothing was changed. Try again shortly.")
    return Refused(
        "unavailable",
        f"{cause}. The call may or may not have been applied. Send it again shortly, with the same"
        " arguments and this requestId: it is applied only once.",
        requestId=outage.request_id,
    )
