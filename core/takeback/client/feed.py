"""The change feed: a snapshot, then the journal's entries, whose numbers leave no gap unseen."""

import time
from collections import deque
from typing import Any

from pydantic import NonNegativeFloat

from takeback.errors import FellBehind
from takeback.model.arguments import require
from takeback.model.ops import Insert, as_seen, tree_ops
from takeback.model.shapes import NEO, stored_shape, to_config, to_document
from takeback.model.shapes.unshown import unshown
from takeback.model.wording import changes_of
from takeback.results import Change, Snapshot
from takeback.store import pages
from takeback.store.codec import decode_body
from takeback.store.context import Store
from takeback.store.flow import Driven, Flow
from takeback.store.heads import Header
from takeback.store.keys import Keyspace
from takeback.store.scripts import milliseconds, unpack
from takeback.tools.history import entry_of, parse_cursor
from takeback.tools.routing import read_tree
from takeback.transport.command import Command

Event = Snapshot | Change

_STATE_AFTER = {"write": "open", "undo": "undone", "rollback": "undone"}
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
        self._shape = NEO
        self._wants_snapshot = snapshot
        self._entries: deque[Any] = deque()
        self._confirmed = self._has_app = False

    def _next(self) -> Flow[Event | None]:
        """The next event, or None when none came for `timeout` seconds."""
        if not self._has_app:
            yield from pages.in_app(self._store, self._keyspace.name, self._settle_on)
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

    def _settle_on(self, keyspace: Keyspace) -> Flow[None]:
        """A feed that was given a page's name follows the page that has it now."""
        yield from self._store.ask("app", keyspace, {"verb": "describe"})
        self._keyspace, self._has_app = keyspace, True

    def _snapshot(self) -> Flow[Snapshot]:
        reply = yield from read_tree(self._store, self._keyspace, {"verb": "snapshot"})
        trees = sorted(reply["trees"], key=lambda nodes: nodes[0] != reply["root"])
        self.cursor, self._confirmed = reply["cursor"], True
        self._shape = shape = stored_shape(reply.get("shape"))
        snapshot = Snapshot(
            cursor=reply["cursor"],
            revision=reply["revision"],
            shape=shape.declared,
            tree=to_document(trees[0], shape),
            config=None if shape.plain else to_config(trees[0], shape),
            instances=[to_config(nodes, shape) for nodes in trees[1:]],
            unshown=unshown(trees, shape),
        )
        snapshot._trees = trees
        return snapshot

    def _confirm_cursor(self) -> Flow[None]:
        app = yield from self._store.ask("app", self._keyspace, {"verb": "describe"})
        self._shape = stored_shape(app.get("shape"))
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
        header = Header.decode(unpack(packed_header), number + 1)
        changed = header.changed
        if header.event == "write" and not header.head:
            return None  # only a receipt
        ops = decode_body(body)
        entry = entry_of(header, ops, self._store.settings.max_label_chars, self._shape)
        if header.head:
            entry["state"] = _STATE_AFTER.get(header.event, "in-effect")
        changes = changes_of(ops, self._shape, lossless=True) if changed else []
        change = Change.model_validate({**entry, "cursor": self.cursor, "changes": changes})
        change._ops = list(map(as_seen, tree_ops(ops))) if changed else []
        if more := unshown((op.nodes for op in change._ops if isinstance(op, Insert)), self._shape):
            change.unshown = more
        return change

    def _fell_behind(self) -> FellBehind:
        return FellBehind(
            f"The journal of {self._keyspace.name!r} no longer has what follows {self.cursor}."
            " Watch again without a cursor, for a new snapshot."
        )
