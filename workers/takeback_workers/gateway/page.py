"""A page that is connected to this gateway, hosted as an app."""

import asyncio
import contextlib
import logging
import secrets
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.server import ServerConnection

from takeback.aio import AsyncClient, Host
from takeback.errors import Refused, Unavailable
from takeback_workers.gateway.access import Denied, PageCaller
from takeback_workers.gateway.directory import Event
from takeback_workers.neo.frames import Json, close, decode_from_page, encode, post
from takeback_workers.neo.link import Link
from takeback_workers.neo.module import Module
from takeback_workers.neo.target import PageTarget

log = logging.getLogger("takeback.gateway")

MOST_EARLY_NOTICES = 1000
PAUSE_BEFORE_RETRY = 0.5
PATIENCE_FOR_A_PROOF = 1
REPLY_BODY = ("result", "error")


class Page:
    def __init__(
        self,
        caller: PageCaller,
        connection: ServerConnection,
        client: AsyncClient,
        announce: Callable[[Event], None],
    ) -> None:
        self.app, self._name = caller
        self._connection = connection
        self._client = client
        self._announce = announce
        self._link = Link(self.app, connection, client.settings.call_timeout)
        self._target = PageTarget(Module(self._link, client.settings.page_module_url))
        self._early_notices: deque[Json] = deque(maxlen=MOST_EARLY_NOTICES)
        self._challenges: dict[str, asyncio.Event] = {}
        self._announced = False
        self._leaving = asyncio.Event()
        self.host: Host | None = None
        self.gone = asyncio.Event()

    @property
    def is_connected(self) -> bool:
        return self._connection.close_code is None

    async def serve(self) -> None:
        hosting = asyncio.create_task(self._host())
        try:
            async for message in _messages(self._connection):
                self._receive(message)
                del message  # else the next reply waits while megabytes are freed
        finally:
            self._link.close()
            if self._announced:
                self._announce(["page-gone", self.app])
            self._leaving.set()
            await hosting

    async def serve_another(self, connection: ServerConnection) -> None:
        """A further connection with this page's id. Raises `Denied` unless it is the page's own.

        After an outage Neo.mjs dials twice. It listens on both sockets, answers on the newer, and
        dials again whenever either closes. The proof is an answer on one connection to what was
        asked on the other. Either may be the newer, since they can overtake each other.
        """
        proven, challenge = asyncio.Event(), secrets.token_hex(16)
        self._challenges[challenge] = proven
        post(
            connection,
            encode({"jsonrpc": "2.0", "id": challenge, "method": "get_window_info", "params": {}}),
        )
        probe = self._link.send("get_window_info", {})
        listening = asyncio.create_task(self._listen_once_proven(connection, proven))
        gone = asyncio.create_task(self.gone.wait())
        try:
            await asyncio.wait([probe])
            try:
                await asyncio.wait_for(proven.wait(), PATIENCE_FOR_A_PROOF)
            except TimeoutError:
                raise Denied("A page with this id is connected.") from None
            await asyncio.wait([listening, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._challenges[challenge]
            listening.cancel()
            gone.cancel()

    def just_created(self, instance_id: str) -> Json | None:
        """Its `toJSON`, if that came with the latest write."""
        created = self._target.latest_created
        return created if created.get("id") == instance_id else None

    def leave(self) -> None:
        """Finish the call in flight, give up the lease, and let the page find another gateway."""
        self._leaving.set()

    async def pass_through(self, method: str, params: Any, sender: Json) -> Awaitable[Json]:
        """Returns once the request is on its way, with the body of the reply to wait for."""
        if self.host is None:
            raise Unavailable(f"Page {self.app} is not being served at the moment.")
        # In turn, so that no read sees half of a transaction.
        async with self.host.turn():
            reply = self._link.send(method, params, sender)

        async def body() -> Json:
            return {name: each for name, each in (await reply).items() if name in REPLY_BODY}

        return body()

    async def _listen_once_proven(
        self, connection: ServerConnection, proven: asyncio.Event
    ) -> None:
        unheard: deque[Json] = deque(maxlen=MOST_EARLY_NOTICES)
        async for message in _messages(connection):
            unheard.append(message)
            if self._link.awaits(message):
                proven.set()
            while proven.is_set() and unheard:
                self._receive(unheard.popleft())

    def _receive(self, message: Json) -> None:
        if "method" not in message:
            self._link.settle(message)
            if isinstance(message.get("id"), str) and message["id"] in self._challenges:
                self._challenges[message["id"]].set()
        elif isinstance(message["method"], str):
            # With an id, an agent would take it for the reply to a call of its own.
            message.pop("id", None)
            self._notify(message)

    def _notify(self, message: Json) -> None:
        if self._announced:
            self._announce(["notice", self.app, message])
        else:
            self._early_notices.append(message)

    async def _host(self) -> None:
        try:
            while not self._leaving.is_set():
                try:
                    await self._host_until_leaving()
                except Unavailable as error:
                    log.debug("Page %r waits: %s", self.app, error)
                    await asyncio.sleep(PAUSE_BEFORE_RETRY)
        except Refused as refusal:
            log.warning("Page %r was turned away: %s", self.app, refusal)
            await close(self._connection, CloseCode.POLICY_VIOLATION, refusal.reason)
        except Exception as error:
            log.warning("Page %r does not speak the Neural Link: %r", self.app, error)
            await close(self._connection, CloseCode.PROTOCOL_ERROR, "Unexpected reply.")
        else:
            await close(self._connection, CloseCode.SERVICE_RESTART, "The gateway is stopping.")

    async def _host_until_leaving(self) -> None:
        async with self._client.host(
            self.app, self._target, transient=True, app_name=self._name
        ) as host:
            self.host = host
            try:
                self._introduce()
                await self._leaving.wait()
            finally:
                self.host = None

    def _introduce(self) -> None:
        if not (self._announced or self._leaving.is_set()):
            log.info("Page %r (%s) connected", self.app, self._name)
            self._announced = True
            self._announce(["page", self.app, self._name])
            while self._early_notices:
                self._notify(self._early_notices.popleft())


async def _messages(connection: ServerConnection) -> AsyncIterator[Json]:
    with contextlib.suppress(ConnectionClosed):
        async for frame in connection:
            try:
                yield decode_from_page(frame)
            except ValueError as error:
                await close(connection, CloseCode.INVALID_DATA, f"Bad frame: {error}")
                return
