"""The I/O that it takes to deliver a command."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

import hiredis

Request = tuple[bytes, ...]
# hiredis's stub allows a tuple of one item only.
pack = cast(Callable[[Request], bytes], hiredis.pack_command)


@dataclass(eq=False)
class Server:
    """One server, and what its connections have learnt about it."""

    host: str
    """Its name or address. With no port, the path of a unix socket."""
    port: int = 0
    is_sentinel: bool = False
    info: dict[str, str] = field(default_factory=dict, repr=False)
    """Its INFO when the newest connection was made."""
    replica_expected_until: float = 0
    """Until this monotonic time, a write needs a replica's confirmation, even if none is there."""
    alone_until: float = 0
    """Until this monotonic time, it is taken to have no replica that a write could wait for."""
    replicas: int = 1
    """How many replicas a write waits for. Under Sentinel, that is all that keep up."""
    counted_until: float = 0
    """Until this monotonic time, they are not counted again."""
    has_functions: bool = True
    """False once it has turned down FCALL or FUNCTION LOAD, as some managed services do."""

    def __str__(self) -> str:
        if not self.port:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Exchange(NamedTuple):
    """Pipeline requests on one connection. The outcome has a reply or a `Failure` for each."""

    server: Server
    requests: Sequence[Request]
    blocks: float = 0
    """Seconds that the server may hold the replies back; nothing else may queue behind them."""


class Pause(NamedTuple):
    seconds: float


class HangUp(NamedTuple):
    """Drop a server's connections, so that its name is looked up again."""

    server: Server


class Work(NamedTuple):
    """Call a function that blocks."""

    function: Callable[[], object]


T = TypeVar("T")
Step = Exchange | Pause | HangUp | Work
Steps = Generator[Step, Any, T]
