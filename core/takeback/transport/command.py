"""What the rest of the library asks of a connection to Redis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from redis import Redis


class Function(NamedTuple):
    """A script as a Redis function library."""

    name: bytes
    library: str


class Command(NamedTuple):
    """One Redis command. Every command is safe to send twice."""

    args: tuple[bytes, ...]
    key: bytes
    """A key of the command's slot, to route by."""
    source: str | None = None
    """For EVALSHA: the script to load when the server does not know it."""
    blocks: float = 0
    """How many seconds the server may hold the reply back, as for BLPOP."""
    replicate: bool = False
    """Where the server has replicas, return only once one of them has this write."""
    function: Function | None = None
    """For EVALSHA: the same script, to be called instead where the server allows it."""


class Transport(Protocol):
    """Thread-safe and fork-safe. Replies are as in RESP2, with strings as bytes.

    A command is resent for `retry_timeout` while the server is out of reach, loading, failing over
    or moving the slot; then `Unavailable` is raised. A full server raises `Refused`
    (`out-of-memory`). Any other error reply raises `takeback.transport.ServerError`.
    """

    in_memory: bool
    """The server is fakeredis, whose Lua has no `cmsgpack`."""

    @property
    def kind(self) -> str:
        """`embedded`, `standalone`, `sentinel`, `cluster` or `memory`."""

    @property
    def retry_seconds(self) -> float:
        """For how long a request is resent."""

    def send(self, command: Command) -> Any: ...

    def send_all(self, commands: Sequence[Command]) -> list[Any]:
        """Pipeline independent commands, and return their replies in order."""

    def queue_transport(self) -> "Transport":
        """A transport to RQ's server. The first call connects to it, and checks that it is fit."""

    def queue_connection(self) -> "Redis":
        """The redis-py client of RQ's server."""

    def close(self) -> None: ...


class AsyncTransport(Protocol):
    """The same for asyncio. Commands sent at the same time share a pipeline."""

    in_memory: bool

    async def send(self, command: Command) -> Any: ...

    async def send_all(self, commands: Sequence[Command]) -> list[Any]: ...

    def queue_transport(self) -> Transport: ...

    def queue_connection(self) -> "Redis": ...

    async def close(self) -> None: ...
