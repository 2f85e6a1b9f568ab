"""What `takeback_workers` uses of the library beyond its public names. Programs should not.

The workers may also import `takeback.jobs`, which is kept apart because RQ is slow to import.
"""

from takeback import embedded
from takeback.client.blocking import Feed
from takeback.client.mirror import changes_between, ops_of, tree_of
from takeback.hosting.atomic_target import Applied, Batch, Plan, Step, Stranded
from takeback.hosting.target import Question, Survey
from takeback.model.arguments import MAX_PAGE_SIZE, NoArguments
from takeback.model.collector import collector_paused
from takeback.model.lines import Mismatch
from takeback.model.names import MAX_NAME_CHARS, is_name, new_nonce, require_name
from takeback.model.ops import invert
from takeback.model.schemas import resolved, schema_of
from takeback.model.shapes import NAMED_SHAPES, NEO, Shape, is_entry, shape_of, shown_properties
from takeback.model.shapes.deltas import LiveDocument
from takeback.model.shapes.linking import dangling
from takeback.model.shapes.recognition import recognise, unattached, undeclared_slots
from takeback.model.values import dumps
from takeback.store.apps import first_nodes
from takeback.store.keys import Keyspace
from takeback.store.recovery import relist_apps, unlisted_apps
from takeback.tools.declaration import Tool
from takeback.tools.history import parse_cursor
from takeback.tools.registry import TOOLS
from takeback.transport import Command, open_async_transport, permissions
from takeback.transport.health import ServerInfo, inspect_server

__all__ = [
    "MAX_NAME_CHARS",
    "MAX_PAGE_SIZE",
    "NAMED_SHAPES",
    "NEO",
    "TOOLS",
    "Applied",
    "Batch",
    "Command",
    "Feed",
    "Keyspace",
    "LiveDocument",
    "Mismatch",
    "NoArguments",
    "Plan",
    "Question",
    "ServerInfo",
    "Shape",
    "Step",
    "Stranded",
    "Survey",
    "Tool",
    "changes_between",
    "collector_paused",
    "dangling",
    "dumps",
    "embedded",
    "first_nodes",
    "inspect_server",
    "invert",
    "is_entry",
    "is_name",
    "new_nonce",
    "open_async_transport",
    "ops_of",
    "parse_cursor",
    "permissions",
    "recognise",
    "relist_apps",
    "require_name",
    "resolved",
    "schema_of",
    "shape_of",
    "shown_properties",
    "tree_of",
    "unattached",
    "undeclared_slots",
    "unlisted_apps",
]
