"""The HTTP API as an ASGI app: the tools, the event stream and MCP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Self

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection

from takeback import Refused, Settings, TakebackError, parse_json
from takeback.aio import AsyncClient
from takeback.internal import open_async_transport, require_name
from takeback.results import Json
from takeback.settings import load_settings
from takeback_workers.mcp_server import http as mcp_http
from takeback_workers.service import LIST_APPS, Offer, Service, answer_for
from takeback_workers.web import guard
from takeback_workers.web.events import Events
from takeback_workers.web.openapi import REQUEST_ID_HEADER, openapi
from takeback_workers.web.responses import json_bytes, rejection, response_for

DEFAULT_SESSION = "http"


class Api:
    """Serve it, or mount it in another ASGI app.

    Callers need a token, unless `authenticate` says who they are. It connects to Redis on the
    first request, or at the start of `async with`, whose end disconnects it.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        authenticate: guard.Authenticate | None = None,
        offer: Offer | None = None,
        only_mcp: bool = False,
    ) -> None:
        self._settings = settings = settings or load_settings()
        self._offer = offer or Offer()
        self._authenticate = authenticate or guard.by_token(settings.token_public_key)
        self._running: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()
        routes = [
            Route("/tools/{tool}", self._call_tool, methods=["POST"]),
            Route("/events", self._stream, methods=["GET"]),
            Route("/events/tickets", self._issue_ticket, methods=["POST"]),
            Route("/openapi.json", self._describe),
        ]
        always = [
            Route("/mcp", self._mcp, methods=["GET", "POST", "DELETE"]),
            Route("/healthz", self._check_health),
        ]
        self._router = Router(always if only_mcp else routes + always, lifespan=self._lifespan)
        self._guarded = guard.HostAndOriginGuard(
            self._route, settings, cookies=authenticate is not None
        )

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        app = self._guarded if connection["type"] == "http" else self._router
        await app(connection, receive, send)

    async def __aenter__(self) -> Self:
        """Connect, unless that is done or under way. One task holds what must be closed."""
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        running, ready = self._running, asyncio.create_task(self._ready.wait())
        try:
            await asyncio.wait([running, ready], return_when=asyncio.FIRST_COMPLETED)
        finally:
            ready.cancel()
        if running.done():
            running.result()
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])

    def end_streams(self) -> None:
        """End every event stream, so that a server which is stopping need not wait for them."""
        if self._ready.is_set():
            self._events.end_all()

    async def _run(self) -> None:
        transport = await open_async_transport(self._settings)
        async with AsyncClient(self._settings, transport) as client:
            self._service = Service(client, self._offer)
            self._events = Events(client, self._authenticate)
            self._mcp_endpoint = mcp_http.endpoint(self._service)
            async with self._mcp_endpoint.run():
                self._ready.set()
                try:
                    await asyncio.Future()
                finally:
                    self.end_streams()
                    self._ready = asyncio.Event()

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        async with self:
            yield

    async def _route(self, connection: Connection, receive: Receive, send: Send) -> None:
        """A mounted app is told of no lifespan, so a request may be the first sign of life."""
        try:
            if not self._ready.is_set():
                await self.__aenter__()
            await self._router(connection, receive, send)
        except TakebackError as error:
            await rejection(connection["path"], answer_for(error))(connection, receive, send)
        except ClientDisconnect:
            pass

    async def _call_tool(self, request: Request) -> Response:
        caller = await guard.caller_of(request, self._authenticate)
        who, name = guard.identity_of(request, caller, DEFAULT_SESSION), request.path_params["tool"]
        if name == LIST_APPS:
            return response_for(await self._service.list_apps(who))
        if (tool := self._offer.tools.get(name)) is None:
            raise self._offer.refusal_of(name)
        request_id = request.headers.get(REQUEST_ID_HEADER)
        try:
            if request_id is not None:
                require_name(request_id, REQUEST_ID_HEADER)
            args = await _arguments(request, self._settings.max_frame_bytes)
            writer = await self._service.writer(who, tool, args.pop("app", None))
            answer = await writer.call(name, args, request_id=request_id)
        except TakebackError as error:
            answer = answer_for(error, tool, request_id, f"this requestId as {REQUEST_ID_HEADER}")
        return response_for(answer)

    async def _stream(self, request: Request) -> ASGIApp:
        return await self._events.stream(request)

    async def _issue_ticket(self, request: Request) -> ASGIApp:
        return response_for({"ok": True, "ticket": await self._events.issue_ticket(request)})

    async def _mcp(self, request: Request) -> ASGIApp:
        caller = await guard.caller_of(request, self._authenticate)
        request.state.identity = guard.identity_of(request, caller, mcp_http.DEFAULT_SESSION)
        return self._mcp_endpoint.handle_request

    async def _describe(self, request: Request) -> Response:
        servers = [{"url": request.scope.get("root_path") or "/"}]
        body = json_bytes(self._openapi | {"servers": servers})
        return Response(body, media_type="application/json")

    @cached_property
    def _openapi(self) -> Json:
        return openapi(self._offer)

    async def _check_health(self, request: Request) -> Response:
        """It needs no token, so it tells nothing but whether Redis answers."""
        try:
            await self._service.client.last_sweep()
        except TakebackError:
            return JSONResponse({"ok": False}, 503)
        return JSONResponse({"ok": True})


async def _arguments(request: Request, most_bytes: int) -> Json:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise Refused(
                "body-too-large", f"A body has at most {most_bytes} bytes (max_frame_bytes)."
            )
    arguments = parse_json(bytes(body) or b"{}", "The body")
    if not isinstance(arguments, dict):
        raise Refused("invalid-arguments", "The body must be an object: app and the arguments.")
    return arguments
