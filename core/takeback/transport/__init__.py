"""Connections to Redis: one server, the embedded one, Sentinel, Cluster or `memory://`.

`delivery` and `topology` decide what to send where, and what an error means. They do no I/O: they
yield the steps in `steps`, which `blocking` and `pipelined` carry out.
"""

from takeback.settings import Settings
from takeback.transport.blocking import BlockingTransport
from takeback.transport.command import AsyncTransport, Command, Transport
from takeback.transport.failures import ServerError

__all__ = [
    "AsyncTransport",
    "Command",
    "ServerError",
    "Transport",
    "open_async_transport",
    "open_transport",
]


def open_transport(settings: Settings) -> Transport:
    """Reach the server and check that it is fit for use."""
    return BlockingTransport.open(settings)


async def open_async_transport(settings: Settings) -> AsyncTransport:
    """The same, for use in the running event loop only."""
    from takeback.transport.pipelined import PipelinedTransport

    transport = PipelinedTransport(settings)
    try:
        await transport.run(transport.courier.connect())
    except BaseException:
        await transport.close()
        raise
    return transport
