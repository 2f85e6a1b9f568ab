"""The change feed: a snapshot, then the journal's entries, whose numbers leave no gap unseen."""

import time
from collections import deque
from typing import Any

from pydantic import NonNegativeFloat

from takeback.errors import FellBehind
from takeback.model.arguments import require
from takeback.model.compiler import invalid
from takeback.model.flat import Tree, unflatten
from takeback.model.wording import changes_of
from takeback.results import Change, Snapshot
from takeback.store.codec import decode_body
from takeback.store.context import Store
from takeback.store.flow import Driven, Flow
from takeback.store.scripts import milliseconds, unpack
from takeback.tools.history import entry_of, parse_cursor
from takeback.tools.routing import reach_tree
from takeback.transport.command import Command

Event = Snapshot | Change

_ENTRIES_PER_READ = b"32"
_LONGEST_BLOCK = 1.0  # between looks at whether the app is still the same


class FeedReader(Driven):
    """After `Unavailable`, iterating again goes on from where it stopped."""

    def __init__(
        self, store: Store, app: str, cursor: str | None, timeout: float | None, snapshot: bool
    ) -> None:
        require(timeout, NonNegativeFloat | None, "timeout")
        require(snapshot, bool, "snapshot")
        if cursor is not None:
            parse_cursor(cursor)
        self.cursor = cursor
        """Pass this to `watch` to resume after the last event that was returned."""
        self._store = store
        self._keyspace = store.keyspace(app)
        self._timeout = timeout
        self._wants_snapshot = snapshot
        self._entries: deque[Any] = deque()
        self._confirmed = False

    def _next(self) -> Flow[Event | None]:
        """The next event, or None when none came for `timeout` seconds."""
        if self.cursor is None and self._wants_snapshot:
            return (yield from self._snapshot())
        started = time.monotonic()
        while True:
            while self._entries:
                if change := self._take():
                    return change
            if not self._confirmed:
                yield from self._confirm_cursor()
            left = _LONGEST_BLOCK
            if self._timeout is not None:
                left = min(left, started + self._timeout - time.monotonic())
            yield from self._read(max(left, 0))
            if left <= 0 and not self._entries:
                return None

    def _snapshot(self) -> Flow[Snapshot]:
        reply = yield from reach_tree(self._store, self._keyspace, "read", {"verb": "snapshot"})
        trees = {nodes[0]: unflatten(nodes) for nodes in reply["trees"]}
        self.cursor, self._confirmed = reply["cursor"], True
        tree = trees.pop(reply["root"])
        return Snapshot(cursor=reply["cursor"], tree=tree, instances=list(trees.values()))

    def _confirm_cursor(self) -> Flow[None]:
        app = yield from self._store.ask("app", self._keyspace, {"verb": "describe"})
        if self.cursor is None:
            self.cursor = f"{app['epoch']}-{app['lastEntry']}"
        epoch, number = parse_cursor(self.cursor)
        if epoch != app["epoch"] or number > app["lastEntry"]:
            raise self._fell_behind()
        self._confirmed = True

    def _read(self, block: float) -> Flow[None]:
        assert self.cursor is not None
        key = self._keyspace.prefix + b"journal"
        blocking = (b"BLOCK", b"%d" % milliseconds(block)) if block else ()
        args = (b"XREAD", b"COUNT", _ENTRIES_PER_READ, *blocking, b"STREAMS", key)
        self._confirmed = False
        if reply := (yield Command((*args, self.cursor.encode()), key, blocks=block)):
            self._entries.extend(reply[0][1])
            self._confirmed = True

    def _take(self) -> Change | None:
        epoch, number = parse_cursor(self.cursor)
        entry_id, (_, packed_header, _, body) = self._entries[0]
        if entry_id.decode() != f"{epoch}-{number + 1}":
            raise self._fell_behind()
        self._entries.popleft()
        self.cursor = entry_id.decode()
        header = unpack(packed_header)
        event, _, _, _, head, changed = header
        if event == "write" and not head:
            return None  # only a receipt
        ops = decode_body(body)
        entry = entry_of(header, ops, self._store.settings.max_label_chars)
        changes = changes_of(ops) if changed else []
        return Change.model_validate({**entry, "cursor": self.cursor, "changes": changes})

    def _fell_behind(self) -> FellBehind:
        return FellBehind(
            f"The journal of {self._keyspace.name!r} no longer has what follows {self.cursor}."
            " Watch again without a cursor, for a new snapshot."
        )


class Mirror:
    """A local copy of an app's tree, kept current by applying each event of its feed."""

    def __init__(self) -> None:
        self.tree: Tree = {}
        self.instances: list[Tree] = []
        self._by_id: dict[str, Tree] = {}

    def apply(self, event: Event) -> None:
        if isinstance(event, Snapshot):
            self._by_id.clear()
            self.tree = self._adopt(event.tree)
            self.instances = [self._adopt(each) for each in event.instances]
            return
        if not isinstance(event, Change):
            raise invalid("event", "must be a Snapshot or a Change, as `watch` gives them")
        for change in event.changes:
            component_id = change["id"]
            match change["kind"]:
                case "set" if "after" in change:
                    self._by_id[component_id][change["property"]] = change["after"]
                case "set":
                    self._by_id[component_id].pop(change["property"], None)
                case "insert":
                    self._attach(self._adopt(change["after"]), change)
                case "remove":
                    self._forget(self._detach(component_id, change))
                case "move":
                    self._attach(self._detach(component_id, change["before"]), change["after"])

    def _adopt(self, tree: Tree) -> Tree:
        self._by_id[tree["id"]] = copy = dict(tree)
        if "items" in tree:
            copy["items"] = [self._adopt(child) for child in tree["items"]]
        return copy

    def _forget(self, tree: Tree) -> None:
        del self._by_id[tree["id"]]
        for child in tree.get("items", ()):
            self._forget(child)

    def _attach(self, component: Tree, place: dict[str, Any]) -> None:
        if place["parentId"] is None:
            self.instances.insert(max(place["index"] - 1, 0), component)  # the root comes first
        else:
            self._by_id[place["parentId"]].setdefault("items", []).insert(place["index"], component)

    def _detach(self, component_id: str, place: dict[str, Any]) -> Tree:
        component = self._by_id[component_id]
        if place["parentId"] is None:
            self.instances.remove(component)
            return component
        parent = self._by_id[place["parentId"]]
        del parent["items"][place["index"]]
        if not parent["items"]:
            del parent["items"]
        return component
