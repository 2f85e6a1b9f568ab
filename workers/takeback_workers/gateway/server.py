"""The gateway's process: accept connections, and route between them."""

import asyncio
import contextlib
import errno
import gc
import logging
import os
import uuid
from collections.abc import Awaitable
from typing import Any

import uvloop
from websockets import CloseCode
from websockets.asyncio.server import ServerConnection, serve

import takeback.aio
from takeback.aio import AsyncClient
from takeback.errors import ConfigurationError, TakebackError, Unavailable
from takeback.settings import Settings
from takeback_workers.gateway.access import Access, AgentCaller, Denied, PageCaller
from takeback_workers.gateway.agent import Agent
from takeback_workers.gateway.directory import Directory
from takeback_workers.gateway.page import Page
from takeback_workers.gateway.peers import Peers
from takeback_workers.neo.frames import UNREACHABLE, Json, close, encode, failure
from takeback_workers.signals import event_set_by_signals
from takeback_workers.web.tokens import InvalidToken

log = logging.getLogger("takeback.gateway")

BRIDGE_INFO = {"type": "bridge_info", "protocolVersion": 1, "features": ["agent-message-sidecar"]}
# The stock MCP server gives up unless `bridge_info` comes within a second.
ROLL_CALL_TIMEOUT = 0.4
LEASES_OF_GRACE = 2


def run(settings: Settings, host: str = "127.0.0.1", port: int = 8081) -> None:
    """Serve until a signal asks it to end."""
    uvloop.run(_run(settings, Access(settings, host), host, port))


async def _run(settings: Settings, access: Access, host: str, port: int) -> None:
    stopping = event_set_by_signals()
    # It logs a traceback for each port scan and each health check.
    logging.getLogger("websockets.server").setLevel(logging.CRITICAL)
    async with takeback.aio.connect(**dict(settings)) as client:
        gateway = Gateway(client, access)
        try:
            server = await serve(
                gateway.accept,
                host,
                port,
                process_request=access.screen,
                max_size=settings.max_frame_bytes,
                compression=None,
                close_timeout=2,
                server_header=None,
            )
        except (OSError, OverflowError) as error:
            await gateway.stop()
            raise ConfigurationError(_cannot_listen(host, port, error)) from None
        log.info("The gateway is at ws://%s:%d", host, server.sockets[0].getsockname()[1])
        gc.freeze()  # else each full collection goes through all the modules, and holds calls up
        async with server:
            await stopping.wait()
            server.close(close_connections=False)
            await gateway.stop()


def _cannot_listen(host: str, port: int, error: Exception) -> str:
    if getattr(error, "errno", None) == errno.EADDRINUSE:
        cause = f"{os.strerror(errno.EADDRINUSE)}. Stop the stock Bridge, or choose another port"
    else:
        cause = str(error)
    return f"The gateway cannot listen on {host}:{port}: {cause}."


class Gateway:
    def __init__(self, client: AsyncClient, access: Access) -> None:
        self._client = client
        self._settings = client.settings
        self._access = access
        self._pages: dict[str, Page] = {}
        self._agents: dict[tuple[str, str], Agent] = {}
        self._directory = Directory(self._tell_agents)
        redis = client.transport.queue_connection()
        self._peers = Peers(redis, self._settings, self._directory, self._answer_peer)
        self._stopping = asyncio.Event()
        chores = (self._peers.keep_in_touch(), self._renew_sessions(), self._sweep())
        self._chores = [asyncio.create_task(chore) for chore in chores]

    async def accept(self, connection: ServerConnection) -> None:
        assert connection.request is not None
        try:
            caller = self._access.identify(connection.request, connection.remote_address[0])
            if isinstance(caller, PageCaller):
                await self._serve_page(caller, connection)
            else:
                await self._serve_agent(caller, connection)
        except (Denied, InvalidToken) as denial:
            log.warning("Turned a connection away: %s", denial)
            await close(connection, CloseCode.POLICY_VIOLATION, str(denial))
        except Exception:
            log.exception("A connection failed")

    async def stop(self) -> None:
        """Ends no session: agents may resume theirs on another gateway."""
        self._stopping.set()
        for chore in self._chores:
            chore.cancel()
        pages = [*self._pages.values()]
        for page in pages:
            page.leave()
        await asyncio.gather(*(page.gone.wait() for page in pages))
        reason = "The gateway is stopping."
        agents = self._agents.values()
        await asyncio.gather(
            *(close(a.connection, CloseCode.SERVICE_RESTART, reason) for a in agents)
        )
        await self._peers.close()

    async def _serve_page(self, caller: PageCaller, connection: ServerConnection) -> None:
        while earlier := self._pages.get(caller.app):
            if earlier.is_connected:
                await earlier.serve_another(connection)
                return
            await earlier.gone.wait()
        if self._stopping.is_set():
            return
        page = self._pages[caller.app] = Page(
            caller, connection, self._client, self._peers.announce
        )
        try:
            await page.serve()
        finally:
            del self._pages[caller.app]
            page.gone.set()

    async def _serve_agent(self, caller: AgentCaller, connection: ServerConnection) -> None:
        who = caller.agent_id, await self._session_for(caller)
        if self._stopping.is_set():
            return
        agent = Agent(who, caller.scope, connection, self._client, self._directory, self)
        agent.tell(encode(BRIDGE_INFO | agent.identity))
        self._agents[who] = agent
        try:
            self._peers.announce(["agent", *who])
            for frame in filter(agent.may_hear, self._directory.greeting()):
                agent.tell(encode(frame))
            if said_goodbye := await agent.serve():
                is_shared = who[1] == caller.shared_session_id  # and may be in use elsewhere
                await agent.end("release_locks" if is_shared else "disconnect")
        finally:
            del self._agents[who]
            self._peers.announce(["agent-gone", *who])
        if not said_goodbye:
            await self._release_unless_resumed(agent)

    async def _session_for(self, caller: AgentCaller) -> str:
        """By default a function of the agent's id, so that one which reconnects resumes."""
        by_id = str(uuid.uuid5(uuid.NAMESPACE_URL, caller.claimed_id))
        session_id = caller.session_id or caller.shared_session_id or by_id
        who = caller.agent_id, session_id
        if not (await self._is_connected_elsewhere(who) or who in self._agents):
            return session_id
        if caller.session_id:
            raise Denied("That session is connected already.")
        return str(uuid.uuid4())

    async def _is_connected_elsewhere(self, who: tuple[str, str]) -> bool:
        # The directory goes on listing a killed gateway's agents for a lease.
        gateway = self._directory.agents.get(who, self._peers.name)
        if gateway == self._peers.name:
            return False
        try:
            return bool((await self._peers.ask(gateway, {"who": who}, ROLL_CALL_TIMEOUT))["here"])
        except Unavailable:
            return False

    async def _release_unless_resumed(self, agent: Agent) -> None:
        """A killed MCP server says no goodbye. Its stacks stay, but its locks must not linger."""
        try:
            grace = LEASES_OF_GRACE * self._settings.host_lease_ttl
            await asyncio.wait_for(self._stopping.wait(), grace)
        except TimeoutError:
            if agent.who not in self._directory.agents:
                await agent.end("release_locks")

    def just_created(self, app: str, instance_id: str) -> Json | None:
        return self._pages[app].just_created(instance_id) if app in self._pages else None

    async def pass_through(
        self, app: str, method: str, params: Any, sender: Json
    ) -> Awaitable[Json]:
        entry = self._directory.pages.get(app)
        if entry is None or entry.gateway == self._peers.name:
            return await self._local_page(app).pass_through(method, params, sender)
        question = {"app": app, "method": method, "params": params, "sender": sender}
        asking = self._peers.ask(entry.gateway, question, self._settings.call_timeout)
        reply = asyncio.ensure_future(asking)
        # Writes take another way there, and could overtake. This one is meant to overlap them.
        if method != "observe_motion":
            await asyncio.wait([reply])
        return reply

    async def _answer_peer(self, question: Json) -> Json:
        if "who" in question:
            return {"here": tuple(question["who"]) in self._agents}
        try:
            page = self._local_page(question.pop("app"))
            return await (await page.pass_through(**question))
        except TakebackError as error:
            return failure(UNREACHABLE, str(error))

    def _local_page(self, app: str) -> Page:
        if app not in self._pages:
            raise Unavailable(f"Target App [{app}] not found")
        return self._pages[app]

    def _tell_agents(self, frame: Json) -> None:
        text = encode(frame)
        for agent in self._agents.values():
            if agent.may_hear(frame):
                agent.tell(text)

    async def _renew_sessions(self) -> None:
        while True:
            await asyncio.sleep(self._settings.session_ttl / 3)
            await asyncio.gather(*(agent.heartbeat() for agent in self._agents.values()))

    async def _sweep(self) -> None:
        """Every reload leaves an app behind, and there may be no worker to clear it away."""
        while True:
            await asyncio.sleep(self._settings.sweep_interval)
            with contextlib.suppress(TakebackError):
                await self._client.sweep()
