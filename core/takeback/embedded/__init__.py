"""A real Redis on a private unix socket, shared by all processes with the same data folder."""

from takeback.embedded.folder import free_bytes, socket_path
from takeback.embedded.process import connections, disk_is_full, ensure_running, running, stop
from takeback.embedded.program import find_server

__all__ = [
    "connections",
    "disk_is_full",
    "ensure_running",
    "find_server",
    "free_bytes",
    "running",
    "socket_path",
    "stop",
]
