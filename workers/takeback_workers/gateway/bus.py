"""Messages between gateways, over pub/sub on the queue's server.

Nothing is stored, so nothing is left to clean up, and any message may be lost. redis-py's blocking
client runs on two threads, which keeps a stalled server away from the event loop.
"""

import asyncio
import contextlib
import json
import queue
import threading
import time
from collections.abc import Callable

from redis import Redis, RedisError

from takeback.errors import TakebackError
from takeback_workers.neo.frames import Json, encode

EVERYONE = "all"
LONGEST_BACKLOG = 10_000
POLL = 0.2
OUTAGES = (RedisError, OSError, TakebackError)


class Bus:
    def __init__(
        self, redis: Redis, namespace: str, name: str, patience: float, on: Callable[[Json], None]
    ) -> None:
        """A subscription that hears nothing for `patience` seconds is taken for dead."""
        self._redis = redis
        # Channels are shared by all of a server's databases.
        self._prefix = f"{namespace}:gateways:{redis.get_connection_kwargs().get('db', 0)}:"
        self._name = name
        self._patience = patience
        self._on = on
        self._loop = asyncio.get_running_loop()
        self._outbox: queue.SimpleQueue[tuple[str, bytes] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self.subscribed = asyncio.Event()
        self._publisher = threading.Thread(target=self._publish, daemon=True)
        self._publisher.start()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, to: str, message: Json) -> None:
        if self._outbox.qsize() < LONGEST_BACKLOG:
            self._outbox.put((self._prefix + to, encode(message)))

    async def close(self) -> None:
        self._closing.set()
        self._outbox.put(None)
        await asyncio.to_thread(self._publisher.join, 1)

    def _publish(self) -> None:
        while letter := self._outbox.get():
            try:
                self._redis.publish(*letter)
            except OUTAGES:
                # What has piled up is stale, and its callers have been told so by now.
                while not (self._outbox.empty() or self._closing.is_set()):
                    self._outbox.get()

    def _listen(self) -> None:
        while not self._closing.is_set():
            # RuntimeError: the event loop has closed.
            with contextlib.suppress(*OUTAGES, ValueError, RuntimeError):
                self._subscribe()
            self._closing.wait(POLL)

    def _subscribe(self) -> None:
        with self._redis.pubsub() as subscription:
            subscription.subscribe(self._prefix + EVERYONE, self._prefix + self._name)
            heard = time.monotonic()
            while not self._closing.is_set() and time.monotonic() < heard + self._patience:
                if message := subscription.get_message(timeout=POLL):
                    heard = time.monotonic()
                    if message["type"] == "message":
                        self._loop.call_soon_threadsafe(self._on, json.loads(message["data"]))
                    else:
                        self._loop.call_soon_threadsafe(self.subscribed.set)
