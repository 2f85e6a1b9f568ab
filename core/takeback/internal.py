"""What `takeback_workers` uses of the library beyond its public names. Programs should not.

The workers may also import `takeback.jobs`, which is kept apart because RQ is slow to import.
"""

from takeback import embedded
from takeback.client.blocking import Feed
from takeback.hosting.host import Host
from takeback.model.arguments import MAX_PAGE_SIZE, NoArguments
from takeback.model.flat import Tree
from takeback.model.names import MAX_NAME_CHARS, is_name, new_nonce, require_name
from takeback.model.shapes.deltas import LiveDocument
from takeback.model.values import dumps
from takeback.store.keys import Keyspace
from takeback.tools.declaration import Tool
from takeback.tools.registry import TOOLS
from takeback.transport import Command, open_async_transport
from takeback.transport.health import ServerInfo, inspect_server

__all__ = [
    "MAX_NAME_CHARS",
    "MAX_PAGE_SIZE",
    "TOOLS",
    "Command",
    "Feed",
    "Host",
    "Keyspace",
    "LiveDocument",
    "NoArguments",
    "ServerInfo",
    "Tool",
    "Tree",
    "dumps",
    "embedded",
    "inspect_server",
    "is_name",
    "new_nonce",
    "open_async_transport",
    "require_name",
]
