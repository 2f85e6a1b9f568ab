"""The other gateways: learn what they hold, and ask them things.

Each gateway numbers its events and repeats the last number in a heartbeat. One that finds a gap
asks for the whole state, and one that hears nothing from a peer for a lease forgets it. Takeback's
own tools do not travel this way: they go through the app's mailbox.
"""

import asyncio
import itertools
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from redis import Redis

from takeback.errors import Unavailable
from takeback.settings import Settings
from takeback_workers.gateway.bus import EVERYONE, Bus
from takeback_workers.gateway.directory import Directory, Event
from takeback_workers.neo.frames import Json


@dataclass
class Peer:
    heard: float
    last_event: int | None = None
    """None while its state is awaited."""


class Peers:
    def __init__(
        self,
        redis: Redis,
        settings: Settings,
        directory: Directory,
        answer: Callable[[Json], Awaitable[Json]],
    ) -> None:
        self.name = uuid.uuid4().hex
        self._silence = settings.host_lease_ttl
        self._directory = directory
        self._answer = answer
        self._peers: dict[str, Peer] = {}
        self._last_event = 0
        self._question_ids = itertools.count()
        self._questions: dict[int, asyncio.Future[Json]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._bus = Bus(redis, settings.namespace, self.name, self._silence, self._receive)

    def announce(self, event: Event) -> None:
        self._directory.apply(self.name, event)
        self._last_event += 1
        if self._peers:
            self._send(EVERYONE, kind="event", number=self._last_event, event=event)

    async def ask(self, gateway: str, question: Json, timeout: float) -> Json:
        question_id = next(self._question_ids)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._questions[question_id] = answer
        try:
            self._send(gateway, kind="question", id=question_id, question=question)
            return await asyncio.wait_for(answer, timeout)
        except TimeoutError:
            raise Unavailable("The gateway that holds the page did not answer.") from None
        finally:
            del self._questions[question_id]

    async def keep_in_touch(self) -> None:
        await self._bus.subscribed.wait()
        while True:
            self._send(EVERYONE, kind="beat", number=self._last_event)
            await asyncio.sleep(self._silence / 5)
            for name, peer in [*self._peers.items()]:
                if time.monotonic() > peer.heard + self._silence:
                    self._forget(name)

    async def close(self) -> None:
        self._send(EVERYONE, kind="goodbye")
        await self._bus.close()

    def _send(self, to: str, **message: object) -> None:
        self._bus.send(to, {"from": self.name, **message})

    def _receive(self, message: Json) -> None:
        name = message["from"]
        if name == self.name:
            return
        if name not in self._peers:
            self._send_state(name)
        peer = self._peers.setdefault(name, Peer(0))
        peer.heard = time.monotonic()
        match message:
            case {"kind": "event", "number": number} if number - 1 == peer.last_event:
                peer.last_event = number
                self._directory.apply(name, message["event"])
            case {"kind": "event"} if peer.last_event is None:
                pass  # its state is on its way, or is asked for at the next beat
            case {"kind": "event" | "beat", "number": number} if number != peer.last_event:
                peer.last_event = None
                self._send(name, kind="behind")
            case {"kind": "behind"}:
                self._send_state(name)
            case {"kind": "state", "number": number, "state": state}:
                peer.last_event = number
                self._directory.replace(name, state)
            case {"kind": "goodbye"}:
                self._forget(name)
            case {"kind": "question", "id": question_id, "question": question}:
                task = asyncio.create_task(self._reply(name, question_id, question))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)
            case {"kind": "answer", "id": question_id, "answer": answer}:
                if (waiting := self._questions.get(question_id)) and not waiting.done():
                    waiting.set_result(answer)

    async def _reply(self, to: str, question_id: int, question: Json) -> None:
        self._send(to, kind="answer", id=question_id, answer=await self._answer(question))

    def _send_state(self, to: str) -> None:
        state = self._directory.state_of(self.name)
        self._send(to, kind="state", number=self._last_event, state=state)

    def _forget(self, name: str) -> None:
        del self._peers[name]
        self._directory.replace(name, [])
