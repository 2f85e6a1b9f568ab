"""A real Redis on a private unix socket, shared by all processes with the same data folder."""

from takeback.embedded.folder import socket_path
from takeback.embedded.process import connections, ensure_running, running, stop
from takeback.embedded.program import find_server

__all__ = ["connections", "ensure_running", "find_server", "running", "socket_path", "stop"]
