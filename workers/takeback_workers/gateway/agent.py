"""An agent that is connected to this gateway: one writer, on any gateway's pages."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from functools import partial
from typing import Any, Protocol

from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.server import ServerConnection

from takeback import Scope
from takeback.aio import AsyncClient, AsyncWriter
from takeback.errors import TakebackError, Unavailable
from takeback.internal import TOOLS
from takeback_workers.gateway import stock
from takeback_workers.gateway.directory import Directory, app_message
from takeback_workers.neo.frames import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    UNREACHABLE,
    Json,
    close,
    decode,
    encode,
    failure,
    post,
)

log = logging.getLogger("takeback.gateway")

MOST_CALLS_IN_FLIGHT = 64
# Seconds. A method that takes longer is waiting for something, and later calls go past it.
PATIENCE_WITH_A_METHOD = 0.25
OWN_TOOLS = TOOLS.keys() - stock.READ_BY_THE_PAGE | stock.UNRECORDED | {"modify_state_provider"}
# Any other method of a page may change any part of it.
PAGE_READS = ("get_", "find_", "query_", "inspect_", "list_", "check_", "verify_", "observe_")
CLEAN_CLOSES = (CloseCode.NORMAL_CLOSURE, CloseCode.GOING_AWAY, CloseCode.NO_STATUS_RCVD)


class Pages(Protocol):
    async def pass_through(
        self, app: str, method: str, params: Any, sender: Json
    ) -> Awaitable[Json]:
        """Returns once later calls cannot overtake this one, with the reply's body to wait for."""

    def just_created(self, app: str, instance_id: str) -> Json | None: ...


class Agent:
    def __init__(
        self,
        who: tuple[str, str],
        scope: Scope,
        connection: ServerConnection,
        client: AsyncClient,
        directory: Directory,
        pages: Pages,
    ) -> None:
        self.who = who
        self.connection = connection
        self.identity = {"agentId": who[0], "sessionId": who[1]}
        self._scope = scope
        self._client = client
        self._directory = directory
        self._pages = pages
        self._longest_backlog = client.settings.max_frame_bytes
        self._lanes: dict[str, tuple[asyncio.Lock, AsyncWriter]] = {}
        """By page. The lock keeps this agent's calls in order. Waiting happens outside it."""
        self._calls: set[asyncio.Task[None]] = set()

    def may_hear(self, frame: Json) -> bool:
        """News of a page is for those who may reach it. Another agent may be another tenant's."""
        return frame.get("agentId") == self.who[0] or self._may_reach(frame.get("appWorkerId"))

    def _may_reach(self, app: str | None) -> bool:
        page = self._directory.pages.get(app or "")
        return self._scope.covers(app, page.name if page else None)

    def tell(self, frame: bytes) -> None:
        if self.connection.transport.get_write_buffer_size() > self._longest_backlog:
            self.connection.transport.abort()
        else:
            post(self.connection, frame)

    async def serve(self) -> bool:
        """Answer calls until the connection ends. True if the agent said goodbye."""
        with contextlib.suppress(ConnectionClosed):
            async for frame in self.connection:
                try:
                    app, message = _unwrap(frame)
                except ValueError as error:
                    await close(self.connection, CloseCode.INVALID_DATA, f"Bad frame: {error}")
                    break
                call = asyncio.create_task(self._answer(app, message))
                self._calls.add(call)
                call.add_done_callback(self._calls.discard)
                if len(self._calls) >= MOST_CALLS_IN_FLIGHT:
                    await asyncio.wait(self._calls, return_when=asyncio.FIRST_COMPLETED)
        await self.drain()
        protocol = self.connection.protocol
        return bool(protocol.close_rcvd_then_sent) and protocol.close_code in CLEAN_CLOSES

    async def drain(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls)

    async def heartbeat(self) -> None:
        for app in self._lanes.keys() - self._directory.pages.keys():
            if not self._lanes[app][0].locked():
                del self._lanes[app]
        await self._everywhere("heartbeat", {*self._lanes})

    async def end(self, tool: str) -> None:
        """`disconnect` or `release_locks`. A resumed session may be in any app."""
        await self._everywhere(tool, {*self._lanes, *self._directory.pages})

    async def _everywhere(self, tool: str, apps: set[str]) -> None:
        async def call(app: str) -> None:
            with contextlib.suppress(TakebackError):  # its leases run out by themselves
                await self._writer(app).call(tool)

        await asyncio.gather(*map(call, apps))

    def _writer(self, app: str) -> AsyncWriter:
        return self._client.writer(app, *self.who, scope=self._scope)

    async def _answer(self, app: str, message: Json) -> None:
        try:
            body = await self._run(app, message.get("method"), message.get("params"))
        except Unavailable as error:
            retry = {"requestId": error.request_id} if error.request_id else {}
            body = failure(UNREACHABLE, str(error), {"reason": "unavailable", **retry})
        except TakebackError as error:
            body = failure(INTERNAL_ERROR, str(error))
        except Exception:
            log.exception("A call to page %r failed", app)
            body = failure(INTERNAL_ERROR, "The gateway failed; its log has the cause.")
        if message.get("id") is not None:
            self.tell(encode(app_message(app, {"jsonrpc": "2.0", "id": message["id"], **body})))

    async def _ask_page(self, app: str, method: str, params: Json) -> Json:
        """Its result. A write has happened by then, so a failure must not read as a refusal."""
        try:
            reply = await (await self._pages.pass_through(app, method, params, self.identity))
        except Unavailable:
            return {}
        return reply["result"] if isinstance(reply.get("result"), dict) else {}

    async def _run(self, target: str, method: Any, params: Any) -> Json:
        params = {} if params is None else params
        if not (isinstance(method, str) and isinstance(params, dict)):
            return failure(INVALID_REQUEST, "method must be a string, and params an object.")
        app = self._directory.page_named(target)
        if app is None or not self._may_reach(app):
            return failure(UNREACHABLE, f"Target App [{target}] not found")
        is_confined = method in OWN_TOOLS and method not in stock.UNRECORDED
        if self._scope.limits_writes and not (is_confined or method.startswith(PAGE_READS)):
            refusal = self._scope.refusal(method[:100])
            return failure(INTERNAL_ERROR, str(refusal), refusal.answer())
        if app not in self._lanes:
            self._lanes[app] = asyncio.Lock(), self._writer(app)
        is_own = method in OWN_TOOLS or (
            method in stock.READ_BY_THE_PAGE and params.keys() & stock.TAKEBACKS_READ_ARGUMENTS
        )
        return await (self._call_tool if is_own else self._pass_on)(app, method, params)

    async def _call_tool(self, app: str, method: str, params: Json) -> Json:
        lane, writer = self._lanes[app]
        page = stock.PageReads(partial(self._ask_page, app), partial(self._pages.just_created, app))
        async with lane:
            tool, args = await stock.request(app, method, params, page)
            call: Awaitable[Json] = writer.call(tool, args, request_id=params.get("requestId"))
            if tool == "call_method" and not stock.is_recorded(args):
                call = asyncio.ensure_future(call)
                await asyncio.wait([call], timeout=PATIENCE_WITH_A_METHOD)
            elif tool != "get_job":
                return await stock.reply(method, params, await call, page)
        return await stock.reply(method, params, await call, page)

    async def _pass_on(self, app: str, method: str, params: Json) -> Json:
        lane, _ = self._lanes[app]
        revision = None
        async with lane:
            if method == "get_component_tree":  # first, so that it is never newer than the tree
                with contextlib.suppress(TakebackError):
                    revision = (await self._client.describe_app(app)).revision
            reply = await self._pages.pass_through(app, method, params, self.identity)
        answer = await reply
        if revision is not None and isinstance(answer.get("result"), dict):
            answer["result"]["revision"] = revision
        return answer


def _unwrap(frame: str | bytes) -> tuple[str, Json]:
    match decode(frame):
        case {"target": str(app), "message": dict(message)}:
            if isinstance(message.get("id"), str | int | float | None):
                return app, message
    raise ValueError("it must be {target, message}, with a string or a number as message.id")
