"""What a caller may reach. `client/dispatch.py` holds every tool call to it."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from takeback.errors import Refused
from takeback.model.names import require_name
from takeback.model.values import Json


@dataclass(frozen=True)
class Scope:
    """The default limits nothing."""

    apps: Sequence[str] | None = None
    """Shell-style patterns. Any other app answers as one that does not exist. None is every app."""
    subtree: str | None = None
    """The id of the component in which all writes must stay. It does not limit reads."""
    read_only: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.read_only, bool):
            raise Refused("invalid-arguments", "readOnly must be true or false.", field="readOnly")
        if self.subtree is not None:
            require_name(self.subtree, "subtree")
        if self.apps is not None:
            # One pattern stands for itself, and not for its letters, of which `*` would match all.
            patterns = tuple(self.apps) if isinstance(self.apps, list | tuple) else (self.apps,)
            if not all(each and isinstance(each, str) for each in patterns):
                raise Refused("invalid-arguments", "apps must be a list of patterns.", field="apps")
            object.__setattr__(self, "apps", patterns)

    def covers(self, *names: str | None) -> bool:
        """Whether it covers an app by its id or, for a page, by its `appName`.

        What belongs to no app is covered only by a scope that names no apps.
        """
        if self.apps is None:
            return True
        return any(name and fnmatchcase(name, each) for name in names for each in self.apps)

    @property
    def limits_writes(self) -> bool:
        return self.read_only or self.subtree is not None

    def only(self, app: str) -> "Scope":
        """Narrowed to the app of exactly this name."""
        return replace(self, apps=[glob.escape(app)] if self.covers(app) else [])

    def refusal(self, what: str) -> Refused:
        """For a write that is not allowed, whatever it would touch."""
        limit = "is read-only" if self.read_only else f"allows writes only in {self.subtree!r}"
        return Refused("out-of-scope", f"Your scope {limit}, so {what} is not allowed.")

    def as_json(self) -> Json:
        """As tokens and jobs carry it. A scope that limits nothing is `{}`."""
        apps = None if self.apps is None else list(self.apps)
        limits = {"apps": apps, "subtree": self.subtree, "readOnly": self.read_only or None}
        return {name: value for name, value in limits.items() if value is not None}

    @classmethod
    def from_json(cls, limits: Any) -> "Scope":
        """A limit that is not understood is refused, and never taken for no limit."""
        if not isinstance(limits, dict) or limits.keys() - {"apps", "subtree", "readOnly"}:
            message = "scope must be an object with apps, subtree and readOnly."
            raise Refused("invalid-arguments", message, field="scope")
        return cls(limits.get("apps"), limits.get("subtree"), limits.get("readOnly", False))


UNLIMITED = Scope()
