"""The names of keys in Redis."""

from copy import copy
from typing import Any

from takeback.model.names import escape, require_name


class Keyspace:
    """The keys of one app, or of the archives. The hash tag keeps them in one cluster slot."""

    __slots__ = ("absent", "meta", "name", "prefix")

    def __init__(self, namespace: str, tag: str, name: str = "") -> None:
        self.name = name
        self.prefix = f"{namespace}:{{{tag}}}:".encode()
        self.meta = self.prefix + b"meta"
        self.absent = self.prefix + b"absent"

    def inner(self, name: str) -> "Keyspace":
        """More keys in the same cluster slot, with names that start with `name`."""
        inner = copy(self)
        inner.prefix = self.prefix + f"{name}:".encode()
        inner.meta = inner.prefix + b"meta"
        return inner

    @classmethod
    def of_app(cls, namespace: str, app: Any) -> "Keyspace":
        return cls(namespace, escape(require_name(app, "app")), app)
