"""One blocking connection: a socket, with hiredis to pack requests and read replies.

redis-py's connection does the same at several times the cost for each call, and takes longer to
import than a whole `takeback call` may.
"""

import socket
import weakref
from collections.abc import Sequence
from typing import Any

import hiredis

from takeback.transport.delivery import Courier
from takeback.transport.failures import Failure, discard_unsent_on_close
from takeback.transport.steps import Request, Server, pack

_INCOMPLETE = object()
_READ_BYTES = 64 * 1024


class Connection:
    """An error reply is returned as a `Failure`. A broken connection raises `OSError`."""

    def __init__(self, courier: Courier, server: Server) -> None:
        self._timeout = courier.settings.socket_timeout
        self._reader = hiredis.Reader(replyError=Failure, notEnoughData=_INCOMPLETE)
        self._buffer = bytearray(_READ_BYTES)
        self._socket = _open_socket(server, courier.connect_timeout)
        try:
            discard_unsent_on_close(self._socket)
            if tls := courier.location.tls_context:
                self._socket = tls.wrap_socket(self._socket, server_hostname=server.host)
            # A client that is never closed must not cause a ResourceWarning.
            weakref.finalize(self, self._socket.close).atexit = False
            greeting = courier.greeting(server)
            greeting.check(self._pipeline(greeting.requests))
            self._socket.settimeout(self._timeout)
        except BaseException:
            self.close()
            raise

    def ask(self, request: Request, blocks: float) -> Any:
        if blocks:
            return self.exchange([request], blocks)[0]
        self._socket.sendall(pack(request))
        return self._read()

    def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]:
        self._socket.settimeout(self._timeout + blocks)
        replies = self._pipeline(requests)
        self._socket.settimeout(self._timeout)
        return replies

    def close(self) -> None:
        self._socket.close()

    def _pipeline(self, requests: Sequence[Request]) -> list[Any]:
        self._socket.sendall(b"".join(map(pack, requests)))
        return [self._read() for _ in requests]

    def _read(self) -> Any:
        reader = self._reader
        try:
            while (reply := reader.gets()) is _INCOMPLETE:
                size = self._socket.recv_into(self._buffer)
                if not size:
                    raise ConnectionError("the server closed the connection")
                reader.feed(self._buffer, 0, size)  # type: ignore[arg-type]
        except hiredis.ProtocolError as error:
            raise ConnectionError(str(error)) from None
        return reply


def _open_socket(server: Server, timeout: float) -> socket.socket:
    if server.port:
        connection = socket.create_connection((server.host, server.port), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(server.host)
    except BaseException:
        connection.close()
        raise
    return connection
