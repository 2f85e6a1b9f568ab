"""Over HTTP the server keeps nothing: each request's token says which agent is writing."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import cast

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import INVALID_REQUEST
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from takeback.aio import AsyncClient, AsyncWriter
from takeback.errors import ConfigurationError
from takeback.internal import MAX_NAME_CHARS, Tool, is_name, open_async_transport
from takeback.settings import Settings
from takeback_workers.mcp_server.catalog import Offer
from takeback_workers.mcp_server.server import Context, build_server
from takeback_workers.web.origins import host_allowed, origin_allowed, url_host
from takeback_workers.web.tokens import InvalidToken, load_public_key, verify_token

SESSION_HEADER = "Takeback-Session"
# Not made from the token, so that an agent keeps its stacks when its token is renewed.
DEFAULT_SESSION = "mcp-http"
_SECONDS_TO_DRAIN = 3

log = logging.getLogger(__name__)


async def serve_http(
    settings: Settings, offer: Offer, stop: asyncio.Event, *, host: str, port: int
) -> None:
    guard = _Guard(settings)
    with _listen(host, port) as listener:
        async with AsyncClient(settings, await open_async_transport(settings)) as client:

            def writer_for(context: Context, app: str, tool: Tool) -> AsyncWriter:
                return client.writer(app, *cast(Request, context.request).state.writer)

            app = build_server(client, offer, writer_for).streamable_http_app(
                stateless_http=True,
                json_response=True,
                max_request_body_size=settings.max_frame_bytes,
                # The guard checks Host and Origin, by the rules of Takeback's other servers.
                transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            )
            log.info("MCP is at http://%s:%d/mcp", url_host(host), listener.getsockname()[1])
            await _WebServer(guard.around(app), stop).serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise ConfigurationError(f"Cannot listen on {host!r}, port {port}: {error}") from None
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class _WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, stop: asyncio.Event) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                ws="none",
                log_config=None,
                log_level="warning",
                timeout_graceful_shutdown=_SECONDS_TO_DRAIN,
            )
        )
        self._stop = stop

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals arrive as `stop`. Uvicorn's own handlers would raise them again."""
        yield

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()


class _Guard:
    """Turns a request away before its body is read, or notes its writer."""

    def __init__(self, settings: Settings) -> None:
        if not settings.token_public_key:
            raise ConfigurationError(
                "MCP over HTTP needs the setting token_public_key, on loopback too: only a token"
                " keeps one agent from acting as another. `takeback token keygen FILE` prints one,"
                " and `takeback token sign` makes a token. Over stdio, none is needed."
            )
        self._key = load_public_key(settings.token_public_key)
        self._settings = settings

    def around(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            rejection = self._check(Request(scope)) if scope["type"] == "http" else None
            await (rejection or app)(scope, receive, send)

        return guarded

    def _check(self, request: Request) -> Response | None:
        headers, settings = request.headers, self._settings
        hosts, origins = headers.getlist("host"), headers.getlist("origin")
        if len(hosts) != 1 or not host_allowed(hosts[0], settings.allowed_hosts):
            return _reject(HTTPStatus.MISDIRECTED_REQUEST, "This Host is not in allowed_hosts.")
        if not all(origin_allowed(origin, settings.allowed_origins) for origin in origins):
            return _reject(HTTPStatus.FORBIDDEN, "This Origin is not in allowed_origins.")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            agent_id = verify_token(token if scheme.lower() == "bearer" else None, self._key)
        except InvalidToken as error:
            rejection = _reject(HTTPStatus.UNAUTHORIZED, f"{error} Send it as a Bearer token.")
            rejection.headers["WWW-Authenticate"] = "Bearer"
            return rejection
        session_id = headers.get(SESSION_HEADER, DEFAULT_SESSION)
        if not is_name(session_id):
            problem = f"{SESSION_HEADER} must have 1 to {MAX_NAME_CHARS} characters."
            return _reject(HTTPStatus.BAD_REQUEST, problem)
        request.state.writer = agent_id, session_id
        return None


def _reject(status: HTTPStatus, problem: str) -> Response:
    """As a JSON-RPC error, because that is the only body that MCP clients show."""
    error = {"code": INVALID_REQUEST, "message": problem}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status)
