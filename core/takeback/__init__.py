"""Undo, redo, save and replay for agents that change a shared component tree."""

from takeback import aio, results
from takeback.client.blocking import Client, Writer, connect
from takeback.client.mirror import Mirror
from takeback.errors import (
    ConfigurationError,
    FellBehind,
    JobFailed,
    Refused,
    TakebackError,
    Unavailable,
)
from takeback.hosting.target import Located, Target, Update
from takeback.model.scope import Scope
from takeback.model.values import parse_json
from takeback.results import Change, Snapshot, ToolCall, WriterId
from takeback.settings import Settings
from takeback.tools.policy import Policy

__all__ = [
    "Change",
    "Client",
    "ConfigurationError",
    "FellBehind",
    "JobFailed",
    "Located",
    "Mirror",
    "Policy",
    "Refused",
    "Scope",
    "Settings",
    "Snapshot",
    "TakebackError",
    "Target",
    "ToolCall",
    "Unavailable",
    "Update",
    "Writer",
    "WriterId",
    "aio",
    "connect",
    "parse_json",
    "results",
]
