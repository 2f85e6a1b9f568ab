"""What the sync and the async transport have in common: closing, and the way to RQ's server."""

from typing import TYPE_CHECKING

from takeback.errors import ConfigurationError, Unavailable
from takeback.extras import needs_extra
from takeback.settings import Settings
from takeback.transport.command import Transport
from takeback.transport.delivery import Courier
from takeback.transport.url import parse_url

if TYPE_CHECKING:
    from redis import Redis

    from takeback.transport.memory import MemoryServer

_NO_CLUSTER = (
    "RQ cannot run on Redis Cluster. Set queue_url (TAKEBACK_QUEUE_URL) to a single server or a "
    "Sentinel group."
)


class BaseTransport:
    def __init__(self, settings: Settings) -> None:
        self.courier = Courier(settings)
        self.in_memory = self.courier.location.kind == "memory"
        self._closed = False
        self._queue_transport: Transport | None = None
        self._queue_client: Redis | None = None
        if settings.queue_url and parse_url(settings.queue_url, "queue_url").kind == "cluster":
            raise ConfigurationError(_NO_CLUSTER)
        self._memory: MemoryServer | None = None
        if self.in_memory:
            with needs_extra("testing", "memory://"):
                from takeback.transport import memory

            self._memory = memory.MemoryServer.named(self.courier.location.name)

    @property
    def kind(self) -> str:
        return self.courier.topology.kind

    @property
    def retry_seconds(self) -> float:
        return self.courier.retry_seconds

    def queue_transport(self) -> Transport:
        if self._queue_transport is None:
            self._check_open()
            self._queue_transport = self._reach_queue()
        return self._queue_transport

    def queue_connection(self) -> "Redis":
        if self._queue_client is None:
            from takeback.transport.queue_client import open_queue_client  # slow to import

            self.queue_transport()
            settings, location = self.courier.settings, self.courier.location
            if settings.queue_url:
                location = parse_url(settings.queue_url)
            self._queue_client = open_queue_client(location, settings)
        return self._queue_client

    def _reach_queue(self) -> Transport:
        """RQ's server passes the same checks as the main one, by being opened in the same way."""
        settings = self.courier.settings
        if not settings.queue_url:
            if self.kind == "cluster":
                raise ConfigurationError(_NO_CLUSTER)
            return self._open_blocking(settings)
        only_queue = {"redis_url": settings.queue_url, "queue_url": None}
        try:
            transport = self._open_blocking(settings.model_copy(update=only_queue))
        except (ConfigurationError, Unavailable) as error:
            raise type(error)(f"The queue's Redis (queue_url) cannot be used. {error}") from None
        if transport.kind == "cluster":
            transport.close()
            raise ConfigurationError(_NO_CLUSTER)
        return transport

    def _open_blocking(self, settings: Settings) -> Transport:
        raise NotImplementedError

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("This client is closed.")

    def _release(self) -> None:
        self._closed = True
        # It is forgotten before it is closed, because it may be this transport itself.
        queue_transport, self._queue_transport = self._queue_transport, None
        if queue_transport is not None:
            queue_transport.close()
        if self._queue_client is not None:
            self._queue_client.close()
            self._queue_client.connection_pool.disconnect()
            self._queue_client = None
        if self._memory is not None:
            self._memory.release()
            self._memory = None
