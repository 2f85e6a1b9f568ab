"""Reading only as much of a tree as a look into its past needs.

A part is some components with their ancestors. The journal's ops, or a checkpoint's saved rows, fit
it as they fit the whole tree, because it also holds both ends of every change of place. Whatever
has had another parent is held with all that is in it, so a subtree that is there at one point and
not at another is complete. Those that are held only as ancestors or siblings have no properties.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from takeback.model.ops import Insert, Move, Remove, TreeOp
from takeback.model.tree import TOP
from takeback.store.checkpoints import Saved
from takeback.store.components import SEPARATOR, place_in
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.store.large_trees import Copy

MOST_COMPONENTS = 5000
"""A larger part would hold Redis for too long. The whole tree is then read, in slices."""


@dataclass
class Part:
    """What a call wants to be right, now and at each point whose changes are noted here."""

    ids: set[str] = field(default_factory=set)
    subtrees: set[str] = field(default_factory=set)
    changes: bool = False
    """Also each component and each list of children that has changed, for a diff."""
    within: str | None = None
    """Only this subtree will be compared."""
    _parents: set[tuple[str, str]] = field(default_factory=set)
    """Each component that came, went or moved, with each parent that it has had."""

    @classmethod
    def changed(cls, root_id: str | None) -> "Part":
        return cls({root_id} if root_id else set(), changes=True, within=root_id)

    def note_ops(self, ops: Iterable[TreeOp]) -> None:
        removed: set[str] = set()
        for op in ops:
            if isinstance(op, Move):
                self._parents |= {(op.id, op.parent), (op.id, op.old_parent)}
            elif isinstance(op, Remove):
                self._parents.add((op.id, op.parent))
                removed.update(op.nodes[::3])
            elif isinstance(op, Insert):
                self._parents.add((op.id, op.parent))
                self.ids |= removed.intersection(op.nodes[::3])  # in use again, wherever that is
                if self.changes:
                    self.subtrees.add(op.id)
            elif self.changes:
                self.ids.add(op.id)

    def note_saved(self, saved: Saved) -> None:
        for name, link in saved.links.items():
            if link is not None:
                self._parents.add((name.decode(), place_in(link)[0]))
            elif self.changes:
                self._parents.add((name.decode(), TOP))
        if self.changes:
            self.ids.update(name.partition(SEPARATOR)[0].decode() for name in saved.props)

    def read(self, store: Store, keyspace: Keyspace) -> Flow[Copy | None]:
        """As it is now. None if it is too large, or the app has gone."""
        if len(self.ids) + len(self.subtrees) + len(self._parents) > MOST_COMPONENTS:
            return None
        request = {
            "verb": "part",
            "ids": list(self.ids),
            "subtrees": list(self.subtrees),
            "parents": list(self._parents),
            "lists": self.changes,
            "most": MOST_COMPONENTS,
        }
        reply = yield from store.ask("slices", keyspace, request)
        if "rows" not in reply:
            return None
        copy = Copy(reply["version"], reply["revision"], {}, {})
        copy.take(reply["rows"])
        return copy
