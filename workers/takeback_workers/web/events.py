"""`GET /events`: who may watch, and the life of one stream."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection

from takeback import Refused, TakebackError, Unavailable
from takeback.aio import AsyncClient
from takeback.internal import require_name
from takeback.results import AppInfo
from takeback_workers.web.channel import Channel
from takeback_workers.web.guard import Authenticate, caller_of
from takeback_workers.web.tickets import Tickets
from takeback_workers.web.tokens import Caller
from takeback_workers.web.watcher import Watcher

_EVENT_STREAM = "text/event-stream"
_HEADERS = [
    (b"content-type", _EVENT_STREAM.encode()),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),  # or nginx holds events back
]
_RECONNECT_SOON = b"retry: 500\n"
# Proxies close a connection that is silent for long.
_KEEP_ALIVE, _KEEP_ALIVE_SECONDS = b":\n\n", 15


class Events:
    def __init__(self, client: AsyncClient, authenticate: Authenticate) -> None:
        self._client = client
        self._authenticate = authenticate
        self._tickets = Tickets(client)
        self._channels: dict[str, Channel] = {}
        self._streams_of: Counter[str] = Counter()
        self._watchers: set[Watcher] = set()

    async def issue_ticket(self, request: Request) -> str:
        caller = await caller_of(request, self._authenticate)
        name, _ = await self._app_for(caller, request)
        return await self._tickets.issue(caller, name)

    async def stream(self, request: Request) -> ASGIApp:
        return partial(self._serve, request)

    def end_all(self) -> None:
        for watcher in self._watchers:
            watcher.drop()
        for channel in self._channels.values():
            channel.close()

    async def _app_for(self, caller: Caller, request: Request) -> tuple[str, AppInfo]:
        """With the name to follow: a page's `appName` only if the scope covers all that have it."""
        name = require_name(request.query_params.get("app"), "app")
        app = await self._client.describe_app(name, scope=caller.scope)
        return name if caller.scope.covers(name) else app.name, app

    async def _serve(
        self, request: Request, connection: Connection, receive: Receive, send: Send
    ) -> None:
        ticket = request.query_params.get("ticket")
        try:
            signed_in = (
                self._tickets.redeem(ticket) if ticket else caller_of(request, self._authenticate)
            )
            caller = await signed_in
            name, app = await self._app_for(caller, request)
            with self._place_in(name) as (channel, watcher):
                watcher.push(_RECONNECT_SOON)
                if request.method == "HEAD":  # The connection is free once the response has ended.
                    watcher.end()
                await channel.join(watcher, app, request.headers.get("last-event-id"))
                await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
                async with asyncio.TaskGroup() as tasks:
                    chores = (
                        _drop_on_disconnect(watcher, receive),
                        self._tend(watcher, caller, ticket),
                    )
                    running = [tasks.create_task(chore) for chore in chores]
                    await watcher.send_until_ended(send)
                    for task in running:
                        task.cancel()
        except Unavailable:
            # An EventSource gives up for good on any status but 200, and retries an empty stream.
            if _EVENT_STREAM not in request.headers.get("accept", ""):
                raise
            empty = Response(_RECONNECT_SOON + b"\n", media_type=_EVENT_STREAM)
            await empty(connection, receive, send)

    @contextmanager
    def _place_in(self, app: str) -> Iterator[tuple[Channel, Watcher]]:
        """An app's channel lasts as long as someone watches it."""
        if len(self._watchers) >= (most := self._client.settings.max_event_streams):
            raise Refused("too-many-streams", f"This node has {most} open (max_event_streams).")
        if app not in self._channels:
            self._channels[app] = Channel(self._client, app)
        channel, watcher = self._channels[app], Watcher()
        self._watchers.add(watcher)
        self._streams_of[app] += 1
        try:
            yield channel, watcher
        finally:
            channel.leave(watcher)
            self._watchers.remove(watcher)
            self._streams_of[app] -= 1
            if not self._streams_of[app]:
                del self._streams_of[app]
                self._channels.pop(app).close()

    async def _tend(self, watcher: Watcher, caller: Caller, ticket: str | None) -> None:
        """Keep the connection and its ticket alive, for as long as the caller's token is good."""
        while (left := caller.expires_at - time.time()) > _KEEP_ALIVE_SECONDS:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            watcher.push(_KEEP_ALIVE)
            if ticket:
                with suppress(TakebackError):
                    await self._tickets.renew(ticket)
        await asyncio.sleep(left)
        watcher.end()


async def _drop_on_disconnect(watcher: Watcher, receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    watcher.drop()
