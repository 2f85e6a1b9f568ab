"""The redis-py client that RQ works through."""

import socket
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from takeback import embedded
from takeback.settings import Settings
from takeback.transport.url import Location


class _EmbeddedConnection(redis.UnixDomainSocketConnection):
    """Starts the embedded server again when it is found dead."""

    def __init__(self, settings: Settings, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._settings = settings

    def _connect(self) -> socket.socket:
        embedded.ensure_running(self._settings)
        return super()._connect()  # type: ignore[no-untyped-call, no-any-return]


def open_queue_client(location: Location, settings: Settings) -> redis.Redis:
    kind = location.kind
    if kind == "memory":
        from takeback.transport.memory import QueueClient

        return QueueClient(location.name)

    # RQ's commands are not safe to send twice, so nothing is resent.
    common: dict[str, Any] = {
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": settings.socket_timeout,
        "socket_connect_timeout": settings.socket_timeout,
    }
    options = {**common, **vars(location.login), "db": location.db}
    tls = {"ssl": True, **location.tls} if location.tls else {}
    if kind == "embedded":
        pool = redis.ConnectionPool(
            _EmbeddedConnection, settings=settings, path=location.path, **options
        )
        return redis.Redis(connection_pool=pool)
    if kind == "sentinel":
        sentinel_options = {**common, **vars(location.sentinel_login), **tls}
        sentinels = redis.Sentinel(location.hosts, sentinel_kwargs=sentinel_options)
        client: redis.Redis = sentinels.master_for(location.name, **options, **tls)
        return client
    if location.path:
        return redis.Redis(unix_socket_path=location.path, **options)
    host, port = location.hosts[0]
    return redis.Redis(host, port, **options, **tls)
