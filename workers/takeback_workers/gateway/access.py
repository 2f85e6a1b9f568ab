"""Who may connect, and as whom."""

import os
import re
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from takeback import Scope
from takeback.errors import ConfigurationError, TakebackError
from takeback.settings import Settings
from takeback_workers.one_writer import split_token
from takeback_workers.web.origins import host_allowed, is_loopback, origin_allowed
from takeback_workers.web.tokens import Caller, load_public_key, verify_token

STOCK_KEY_VARIABLE = "NEO_FLEET_BRIDGE_PUBLIC_KEY"
LONGEST_NAME = 200
NAMELESS = "Unknown"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Denied(TakebackError):
    pass


class PageCaller(NamedTuple):
    app: str
    name: str


class AgentCaller(NamedTuple):
    agent_id: str
    claimed_id: str
    """The address's `id`. With a token it proves nothing, but still tells processes apart."""
    session_id: str | None
    scope: Scope
    shared_session_id: str | None = None
    """The session that it has in common with the agent's `takeback mcp`."""


class Access:
    def __init__(self, settings: Settings, host: str) -> None:
        self._allowed_origins = settings.allowed_origins
        self._key = None
        if settings.token_public_key:
            self._key = load_public_key(settings.token_public_key)
        elif pem := os.environ.get(STOCK_KEY_VARIABLE):
            self._key = load_public_key(pem, STOCK_KEY_VARIABLE)
        elif not is_loopback(host):
            raise ConfigurationError(
                f"The gateway will not listen on {host!r} without token_public_key: anyone who"
                " could reach it could drive your pages. Set the key, or listen on 127.0.0.1."
            )

    def screen(self, connection: ServerConnection, request: Request) -> Response | None:
        """Turn a foreign web page away before the handshake."""
        origins = request.headers.get_all("Origin")
        if all(origin_allowed(origin, self._allowed_origins) for origin in origins):
            return None
        return connection.respond(HTTPStatus.FORBIDDEN, "This origin is not in allowed_origins.\n")

    def identify(self, request: Request, address: str) -> PageCaller | AgentCaller:
        """Raises `Denied` or `InvalidToken`."""
        query = dict(parse_qsl(request.path.partition("?")[2]))
        claimed_id = query.get("id") or query.get("appWorkerId")
        if not claimed_id:
            raise Denied("An id is required.")
        token, shared = split_token(query.get("token", ""))
        names = {
            name: query.get(name, "") for name in ("id", "appWorkerId", "appName", "sessionId")
        }
        if shared:
            names |= {"The token's session": shared, "The agent's id": "" if self._key else token}
        for name, text in names.items():
            if len(text) > LONGEST_NAME or not text.isprintable():
                raise Denied(f"{name} must be at most {LONGEST_NAME} printable characters.")
        match query.get("role", "app"):
            case "agent" | "test":
                unsigned = Caller(token if shared else claimed_id)
                agent = verify_token(token, self._key) if self._key else unsigned
                session_id = query.get("sessionId")
                return AgentCaller(agent.agent_id, claimed_id, session_id, agent.scope, shared)
            case "app":
                # Behind a proxy every peer is local, and only Host tells that the page is not.
                hosts = request.headers.get_all("Host")
                if self._key and not (is_loopback(address) and all(map(host_allowed, hosts))):
                    scope = verify_token(token, self._key).scope
                    is_named = scope.covers(query.get("appName"))
                    # A name vouches only for a random id. Any other could be another tenant's app.
                    is_own = scope.covers(claimed_id) or (is_named and _UUID.fullmatch(claimed_id))
                    if scope.limits_writes or not is_own:
                        raise Denied("This token's scope does not allow hosting this app.")
                    if not is_named:  # it could else answer to another tenant's name
                        return PageCaller(claimed_id, NAMELESS)
                return PageCaller(claimed_id, query.get("appName") or NAMELESS)
        raise Denied("role must be agent or app.")
