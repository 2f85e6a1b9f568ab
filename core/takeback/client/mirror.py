"""A local copy of an app's tree that follows its feed."""

import sys
from itertools import count

from takeback.model.answers import Change, Snapshot
from takeback.model.diff import diff
from takeback.model.entries import ENTRY_VALUE, entry_id
from takeback.model.flat import Nodes
from takeback.model.ops import Edit, Insert, Move, Patch, Remove, Set, TreeOp
from takeback.model.refusals import invalid
from takeback.model.shapes import NEO, Shape, flatten, shape_of, to_config, to_document
from takeback.model.shapes.unshown import with_unshown
from takeback.model.tree import TOP, Tree
from takeback.model.values import Json, dumps, quote_text
from takeback.model.wording import changes_of
from takeback.settings import DEEPEST_TREE, DEEPEST_VALUE, Settings

# Constructed, since `Settings(...)` reads the variables, and a bad one must not fail an import.
_ANY_TREE = Settings.model_construct(max_nesting=DEEPEST_VALUE, max_tree_depth=DEEPEST_TREE)


class Mirror:
    """A local copy of an app's tree, kept current by applying each event of its feed."""

    def __init__(self) -> None:
        self.components = Tree()
        """For looking up one component, which costs the same at any size."""
        self.shape = NEO
        self._documents: dict[str, Json] = {}

    @property
    def tree(self) -> Json:
        """The whole tree, as `get_component_tree` gives it. It is empty before a snapshot."""
        return self._document(self.components.root_id) if self.components else {}

    @property
    def instances(self) -> list[Json]:
        """Those that were created without a parent."""
        return list(map(self._document, self.components.instance_ids))

    def _document(self, top_id: str) -> Json:
        if top_id not in self._documents:
            show = to_document if top_id == self.components.root_id else to_config
            self._documents[top_id] = show(self.components.nodes(top_id), self.shape)
        return self._documents[top_id]

    def apply(self, event: Snapshot | Change) -> None:
        if isinstance(event, Snapshot):
            self.components, self.shape = tree_of(event), shape_of(event.shape)
        elif isinstance(event, Change):
            for op in ops_of(event) or (self._op_of(each, event) for each in event.changes):
                self.components.apply(op)
        else:
            raise invalid("event", "must be a Snapshot or a Change, as `watch` gives them")
        self._documents.clear()

    def _op_of(self, change: Json, event: Change) -> TreeOp:
        """A plain entry has no id in an event, so it is found by its place."""
        if not (stored := change.get("stored")):
            return _op_of(change, event.unshown, self.shape)
        if stored["kind"] == "insert":
            value = stored["after"][ENTRY_VALUE]
            ids = (entry_id(change["id"], value, dumps(value), number) for number in count())
            node_id = next(each for each in ids if each not in self.components)
            stored = {**stored, "after": {self.shape.id: node_id, **stored["after"]}}
        else:
            place = stored["before"] if stored["kind"] == "move" else stored
            node_id = self.components.children(change["id"], place.get("slot", ""))[place["index"]]
        return _op_of({**stored, "id": node_id}, {}, self.shape)


def changes_between(earlier: Mirror, later: Mirror) -> list[Json]:
    """As `diff_tree` lists them for a tree in Redis."""
    return changes_of(diff(earlier.components, later.components), later.shape)


# An event that was passed on as JSON has lost its nodes and ops, so they are read from its fields.


def tree_of(snapshot: Snapshot) -> Tree:
    configs, shape = (
        [snapshot.config or snapshot.tree, *snapshot.instances],
        shape_of(snapshot.shape),
    )
    trees = snapshot._trees or [_nodes_of(config, snapshot.unshown, shape) for config in configs]
    return Tree(trees[0][0], trees)


def ops_of(event: Change) -> list[TreeOp]:
    """What a feed's own event did to the tree, with the values that a hosted tree read back."""
    return event._ops


def _nodes_of(config: Json, unshown: Json, shape: Shape) -> Nodes:
    nodes = flatten(config, "event", _ANY_TREE, sys.maxsize, None, shape, None)
    return with_unshown(nodes, unshown, shape)


def _op_of(change: Json, unshown: Json, shape: Shape) -> TreeOp:
    component_id, after = change["id"], change.get("after")
    text = dumps(after) if "after" in change else ""
    match change["kind"]:
        case "set":
            return Set(component_id, [(quote_text(change["property"]), "", text)])
        case "patch":
            steps = change["path"].split("/")[1:]
            keys = [quote_text(step.replace("~1", "/").replace("~0", "~")) for step in steps]
            return Patch(component_id, [Edit(change["action"], keys, "", text)])
        case "insert":
            place = change["parentId"] or TOP, change["index"], change.get("slot", "")
            nodes = _nodes_of(change["after"], unshown, shape)
            return Insert(component_id, nodes, *place)
        case "remove":
            return Remove(component_id, [])
    to = change["after"]
    return Move(component_id, to["parentId"], to["index"], to.get("slot", ""))
