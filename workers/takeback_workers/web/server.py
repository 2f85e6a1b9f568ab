"""The process behind `takeback api` and `takeback mcp --http`."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from takeback import ConfigurationError, Settings
from takeback_workers.service import Offer
from takeback_workers.signals import event_set_by_signals
from takeback_workers.web.api import Api
from takeback_workers.web.guard import NO_KEY
from takeback_workers.web.origins import url_host

_SECONDS_TO_DRAIN = 3
_OTHER_DESCRIPTORS = 1024

log = logging.getLogger(__name__)


def require_key(settings: Settings) -> None:
    if not settings.token_public_key:
        raise ConfigurationError(NO_KEY)


def run(settings: Settings, offer: Offer, host: str, port: int, only_mcp: bool = False) -> None:
    """Serve until a signal asks it to end."""
    _allow_many_sockets(settings.max_event_streams)
    api = Api(settings, offer=offer, only_mcp=only_mcp)
    announcement = "MCP is at %s/mcp" if only_mcp else "The API is at %s"
    config = uvicorn.Config(
        api,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_SECONDS_TO_DRAIN,
    )

    async def serve() -> None:
        # Whoever sees the port open may ask for a clean end, so signals are caught first.
        server = _WebServer(config, api, event_set_by_signals())
        with _listen(host, port) as listener:
            async with api:
                log.info(announcement, f"http://{url_host(host)}:{listener.getsockname()[1]}")
                if not settings.token_public_key:
                    log.warning("It lets nobody in. %s", NO_KEY)
                # What exists by now lasts, and going through it again would hold up every stream.
                gc.freeze()
                await server.serve([listener])

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(serve())


def _allow_many_sockets(streams: int) -> None:
    """A process usually starts with 1,024 descriptors, and may give itself more."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = streams + _OTHER_DESCRIPTORS
        if most != resource.RLIM_INFINITY:
            wanted = min(wanted, most)
        if 0 <= allowed < wanted:
            with suppress(ValueError):  # The system may have a lower limit still.
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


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
    def __init__(self, config: uvicorn.Config, api: Api, stop: asyncio.Event) -> None:
        super().__init__(config)
        self._api = api
        self._stop = stop

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals arrive as `stop`. Uvicorn's own handlers would raise them again."""
        yield

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn waits for every response to end, and an event stream never does by itself."""
        self._api.end_streams()
        await super().shutdown(sockets)
