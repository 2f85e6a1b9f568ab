"""A local copy of an app's tree that follows its feed."""

from takeback.model.answers import Change, Snapshot
from takeback.model.compiler import invalid
from takeback.model.flat import Nodes, to_lines, unflatten
from takeback.model.ops import Edit, Insert, Move, Patch, Remove, Set, TreeOp
from takeback.model.tree import TOP, Tree
from takeback.model.values import Json, dumps, quote_text


class Mirror:
    """A local copy of an app's tree, kept current by applying each event of its feed."""

    def __init__(self) -> None:
        self.components = Tree()
        """For looking up one component, which costs the same at any size."""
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
            self._documents[top_id] = unflatten(self.components.nodes(top_id))
        return self._documents[top_id]

    def apply(self, event: Snapshot | Change) -> None:
        if isinstance(event, Snapshot):
            self.components = tree_of(event)
        elif isinstance(event, Change):
            for op in ops_of(event):
                self.components.apply(op)
        else:
            raise invalid("event", "must be a Snapshot or a Change, as `watch` gives them")
        self._documents.clear()


# An event that was passed on as JSON has lost its nodes and ops, so they are read from its fields.


def tree_of(snapshot: Snapshot) -> Tree:
    trees = snapshot._trees or list(map(_nodes_of, [snapshot.tree, *snapshot.instances]))
    return Tree(trees[0][0], trees)


def ops_of(event: Change) -> list[TreeOp]:
    """What the event did to the tree, with the values that a hosted tree read back."""
    return event._ops or list(map(_op_of, event.changes))


def _nodes_of(config: Json, depth: int = 0) -> Nodes:
    named = {quote_text(name): value for name, value in config.items()}
    lines = {name: dumps(value) for name, value in named.items() if name not in ('"id"', '"items"')}
    children = (_nodes_of(child, depth + 1) for child in config.get("items", ()))
    return [config["id"], depth, to_lines(lines), *(part for each in children for part in each)]


def _op_of(change: Json) -> TreeOp:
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
            return Insert(component_id, _nodes_of(change["after"]), *place)
        case "remove":
            return Remove(component_id, [])
    to = change["after"]
    return Move(component_id, to["parentId"], to["index"], to.get("slot", ""))
