"""Undo, redo, save and replay for agents that change a shared component tree."""

from importlib import import_module
from typing import TYPE_CHECKING

from takeback import results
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
from takeback.hosting.atomic_target import AtomicTarget
from takeback.hosting.target import Located, Target, Update
from takeback.model.scope import Scope
from takeback.model.values import parse_json
from takeback.results import Change, Snapshot, ToolCall, WriterId
from takeback.settings import Settings
from takeback.tools.policy import Policy, PolicyOp

if TYPE_CHECKING:
    from takeback import aio
else:

    def __getattr__(name: str) -> object:
        # asyncio is slow to import, so a program that never uses `takeback.aio` does not load it.
        if name == "aio":
            return import_module("takeback.aio")
        raise AttributeError(f"module 'takeback' has no attribute {name!r}")


__all__ = [
    "AtomicTarget",
    "Change",
    "Client",
    "ConfigurationError",
    "FellBehind",
    "JobFailed",
    "Located",
    "Mirror",
    "Policy",
    "PolicyOp",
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
