"""Who gets in: a request's Host and Origin, CORS, and the caller's credentials."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache, partial

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection

from takeback import Refused, Settings
from takeback.internal import require_name
from takeback_workers.service import Identity
from takeback_workers.web.origins import host_allowed, origin_allowed, same_origin
from takeback_workers.web.responses import rejection
from takeback_workers.web.tokens import Caller, InvalidToken, load_public_key, verify_token

SESSION_HEADER = "Takeback-Session"
NO_KEY = (
    "HTTP needs the setting token_public_key, on loopback too: only a token keeps one agent from"
    " acting as another. `takeback token keygen FILE` prints one, and `takeback token sign` makes a"
    " token."
)
_MOST_REMEMBERED = 4096

Authenticate = Callable[[Request], Awaitable[Caller | None]]
"""Says who sent a request. None turns it away."""


def by_token(public_key: str | None) -> Authenticate:
    """Takes the Bearer tokens that were signed with this key. Without a key it takes none."""
    key = load_public_key(public_key) if public_key else None
    # Checking a signature takes as long as a write does.
    verify = key and lru_cache(_MOST_REMEMBERED)(partial(verify_token, public_key=key))

    async def authenticate(request: Request) -> Caller:
        if not verify:
            raise Refused("unauthenticated", NO_KEY)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            return verify(token if scheme.lower() == "bearer" else None).require_unexpired()
        except InvalidToken as error:
            raise Refused("unauthenticated", f"{error} Send it as a Bearer token.") from None

    return authenticate


async def caller_of(request: Request, authenticate: Authenticate) -> Caller:
    if (caller := await authenticate(request)) is None:
        raise Refused("unauthenticated", "Sign in first.")
    return caller


def identity_of(request: Request, caller: Caller, default_session: str) -> Identity:
    session_id = request.headers.get(SESSION_HEADER, default_session)
    # Starlette reads a header as Latin-1, which is what a browser sends. Other clients send UTF-8.
    with suppress(UnicodeDecodeError):
        session_id = session_id.encode("latin-1").decode()
    return Identity(caller.agent_id, require_name(session_id, SESSION_HEADER), caller.scope)


class HostAndOriginGuard:
    """Turns a request away before its body is read, and answers CORS for the rest."""

    def __init__(self, app: ASGIApp, settings: Settings, *, cookies: bool) -> None:
        self._app = app
        self._settings = settings
        self._fault = lru_cache(_MOST_REMEMBERED)(self._find_fault)
        # Only allowed origins get this far, so it may mirror any.
        self._with_cors = CORSMiddleware(
            app,
            allow_origin_regex=".*",
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("*",),
            allow_credentials=cookies,
            allow_private_network=True,
            expose_headers=("WWW-Authenticate", "Retry-After"),
        )

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        headers = Headers(scope=connection)
        hosts, origins = tuple(headers.getlist("host")), tuple(headers.getlist("origin"))
        app = self._with_cors if origins else self._app
        if fault := self._fault(hosts, origins):
            app = rejection(connection["path"], fault.answer())
        await app(connection, receive, send)

    def _find_fault(self, hosts: tuple[str, ...], origins: tuple[str, ...]) -> Refused | None:
        if len(hosts) != 1 or not host_allowed(hosts[0], self._settings.allowed_hosts):
            return Refused("host-not-allowed", "This Host is not in allowed_hosts.")
        allowed = self._settings.allowed_origins
        if not all(origin_allowed(each, allowed) or same_origin(each, *hosts) for each in origins):
            return Refused("origin-not-allowed", "This Origin is not in allowed_origins.")
        return None
