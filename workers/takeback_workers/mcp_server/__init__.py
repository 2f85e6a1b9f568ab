"""The registry's tools over MCP, on stdio or streamable HTTP."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from takeback.errors import ConfigurationError, Refused
from takeback.internal import require_name
from takeback.settings import Settings
from takeback_workers.mcp_server.catalog import Offer
from takeback_workers.mcp_server.http import serve_http
from takeback_workers.mcp_server.stdio import serve_stdio
from takeback_workers.signals import event_set_by_signals

__all__ = ["run"]


def run(
    settings: Settings,
    app: str | None = None,
    http: bool = False,
    host: str = "127.0.0.1",
    port: int = 8765,
    admin: bool = False,
    read_only: bool = False,
) -> None:
    """Serve until a signal or the end of standard input. `app` confines it to one app."""
    names = {"app": app, "agent_id": settings.agent_id, "session_id": settings.session_id}
    try:
        for field, name in names.items():
            if name is not None:
                require_name(name, field)
    except Refused as refusal:
        raise ConfigurationError(refusal.message) from None
    serve = partial(serve_http, host=host, port=port) if http else serve_stdio
    asyncio.run(_until_signalled(partial(serve, settings, Offer(app, admin, read_only))))


async def _until_signalled(serve: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    await serve(event_set_by_signals())
