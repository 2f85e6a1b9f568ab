"""The names of keys in Redis."""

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

    @classmethod
    def of_app(cls, namespace: str, app: Any) -> "Keyspace":
        return cls(namespace, escape(require_name(app, "app")), app)
