"""A plain tree with plain locks, which follows a journal and says where it cannot."""

from dataclasses import dataclass

_ABSENT = object()


class Mismatch(Exception):
    """A change does not find what it says that it found."""


@dataclass(slots=True)
class Tenure:
    """A writer's locks from one release to the next, and until when it certainly has them."""

    session: str
    until: float


class Model:
    def __init__(self, tree):
        self._properties, self._parent, self._items = {}, {}, {None: []}
        self._holders = {}
        self._root = tree["id"]
        self._build(None, 0, tree)

    def tree(self, key=None):
        key = key or self._root
        items = [self.tree(child) for child in self._items[key]]
        return {"id": key, **self._properties[key], **({"items": items} if items else {})}

    def children(self, key):
        return self._items.get(key, [])

    def describe(self, key):
        """A component's path and properties, or None."""
        return (tuple(self.path(key)), self._properties[key]) if key in self._parent else None

    def take_lock(self, change, tenure, at):
        """Returns another writer's tenure that should have kept the change out, if there is one."""
        key, kind = change["id"], change["kind"]
        guarded = [*self.path(key), *self._descendants(key)] if key in self._parent else [key]
        if kind == "insert":
            guarded += self.path(change["parentId"])
        elif kind == "move":
            guarded += self.path(change["after"]["parentId"])
        holders = [self._holders[each] for each in guarded if each in self._holders]
        self._holders[key] = tenure
        return next((h for h in holders if h.session != tenure.session and at < h.until), None)

    def apply(self, change):
        """Makes the change if it can, so that one fault is not reported over and over."""
        key, kind = change["id"], change["kind"]
        if (key in self._parent) == (kind == "insert"):
            raise Mismatch(f"{key} is {'there already' if kind == 'insert' else 'not there'}")
        if kind == "insert":
            return self._build(change["parentId"], change["index"], change["after"])
        if kind in ("set", "patch"):
            properties, name = self._properties[key], change["property"]
            if kind == "patch":
                properties[name] = dict(properties[name])
                properties, name = properties[name], change["path"].rpartition("/")[2]
            found, expected = properties.pop(name, _ABSENT), change.get("before", _ABSENT)
            if "after" in change:
                properties[name] = change["after"]
        elif kind == "remove":
            found = self.tree(key), self._detach(key)
            expected = change["before"], {name: change[name] for name in ("parentId", "index")}
            for each in [key, *self._descendants(key)]:
                del self._properties[each], self._parent[each], self._items[each]
        else:
            found, expected = self._detach(key), change["before"]
            self._attach(key, change["after"]["parentId"], change["after"]["index"])
        if found != expected:
            raise Mismatch(f"the journal so far leaves {'nothing' if found is _ABSENT else found}")
        return None

    def _build(self, parent, index, tree):
        key = tree["id"]
        self._properties[key] = {n: v for n, v in tree.items() if n not in ("id", "items")}
        self._items[key] = []
        self._attach(key, parent, index)
        for place, child in enumerate(tree.get("items", ())):
            self._build(key, place, child)

    def _attach(self, key, parent, index):
        self._parent[key] = parent
        self._items[parent].insert(index, key)

    def _detach(self, key):
        siblings = self._items[self._parent[key]]
        index = siblings.index(key)
        del siblings[index]
        return {"parentId": self._parent[key], "index": index}

    def path(self, key):
        return [*self.path(self._parent[key]), key] if key in self._parent else []

    def _descendants(self, key):
        return [each for child in self._items[key] for each in (child, *self._descendants(child))]
