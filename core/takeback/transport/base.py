"""What the sync and the async transport have in common."""

from typing import TYPE_CHECKING

from redis import Redis

from takeback.errors import Unavailable
from takeback.extras import needs_extra
from takeback.settings import Settings
from takeback.transport.delivery import Courier
from takeback.transport.queue_client import open_queue_client
from takeback.transport.url import parse_url

if TYPE_CHECKING:
    from takeback.transport.memory import MemoryServer


class BaseTransport:
    def __init__(self, settings: Settings) -> None:
        self.courier = Courier(settings)
        self.in_memory = self.courier.location.kind == "memory"
        self._closed = False
        self._queue_client: Redis | None = None
        self._queue_location = (
            parse_url(settings.queue_url, "queue_url") if settings.queue_url else None
        )
        self._memory: MemoryServer | None = None
        if self.in_memory:
            with needs_extra("testing", "memory://"):
                from takeback.transport import memory

            self._memory = memory.MemoryServer.named(self.courier.location.name)

    def queue_connection(self) -> Redis:
        if self._queue_client is None:
            self._check_open()
            location = self._queue_location or self.courier.location
            kind = location.kind if self._queue_location else self.courier.topology.kind
            self._queue_client = open_queue_client(kind, location, self.courier.settings)
        return self._queue_client

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("This client is closed.")

    def _release(self) -> None:
        self._closed = True
        if self._queue_client is not None:
            self._queue_client.close()
            self._queue_client.connection_pool.disconnect()
            self._queue_client = None
        if self._memory is not None:
            self._memory.release()
            self._memory = None
