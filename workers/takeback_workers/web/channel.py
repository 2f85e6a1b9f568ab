"""One app's events on one node: one reader of its journal, and any number of watchers.

Each event is encoded once. Its id is the journal's cursor, and the document is a function of the
tree, so every node gives the same patch under the same id. A hosted tree also changes in ways that
the journal does not tell of, so there an id goes on to name the snapshot that its patches build on.
"""

import asyncio
import hashlib
import json
import logging
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from takeback import Change, FellBehind, Refused, Snapshot, TakebackError
from takeback.aio import AsyncClient, AsyncFeed
from takeback.internal import (
    LiveDocument,
    Mismatch,
    invert,
    ops_of,
    parse_cursor,
    shape_of,
    tree_of,
)
from takeback.results import AppInfo, Json
from takeback_workers.web.responses import json_bytes
from takeback_workers.web.watcher import MOST_BYTES_BEHIND, Watcher

MOST_ENTRIES_BEHIND = 1000
_PAUSE_IN_AN_OUTAGE = 0.25
_LONGEST_CATCH_UP = 2
_SECONDS_BETWEEN_LOOKS_FOR_A_RELOAD = 1

log = logging.getLogger(__name__)


class _Delta(NamedTuple):
    entry: int
    frame: bytes


class Channel:
    """`app` is an app's id, or a page's `appName`, which it then follows through reloads."""

    _document: LiveDocument
    _followed: AppInfo

    def __init__(self, client: AsyncClient, app: str) -> None:
        self._client = client
        self._app = app
        self._watchers: set[Watcher] = set()
        self._reader: asyncio.Task[None] | None = None
        self._reload_check: asyncio.Task[None] | None = None
        self._origin = ""
        """For a hosted tree: the latest snapshot's entry and digest, as event ids end."""
        self._is_in_step = True
        """Whether the watchers have been sent all that the document has."""
        self._joining = asyncio.Lock()
        self._advanced = asyncio.Event()
        self._recent_from = self._recent_bytes = 0
        self._recent: deque[_Delta] = deque()
        """Every delta after the entry `_recent_from`, for readers who reconnect."""

    async def join(self, watcher: Watcher, app: AppInfo, last_event_id: str | None) -> None:
        """Give it what it has missed, or else a snapshot, and from then on every change."""
        async with self._joining:
            if not self._follows(app) or (app.hosted and not last_event_id):
                await self._read_anew(app)
            await self._catch_up(app.revision)
            entry = await self._resumable_entry(last_event_id) if last_event_id else None
        if entry is None:
            self._send_snapshot(watcher)
        else:
            watcher.has_entry = entry
            for delta in self._recent:
                _send_delta(watcher, delta)
        self._watchers.add(watcher)
        if not self._follows(app):
            watcher.end()

    def leave(self, watcher: Watcher) -> None:
        self._watchers.discard(watcher)

    def close(self) -> None:
        for task in (self._reader, self._reload_check):
            if task:
                task.cancel()

    def _follows(self, app: AppInfo) -> bool:
        """Not if it was deleted and created again, which the reader takes a moment to notice."""
        if self._reader is None or self._reader.done():
            return False
        return (self._followed.name, self._followed.created_at) == (app.name, app.created_at)

    async def _read_anew(self, app: AppInfo) -> None:
        feed = self._client.watch(app.name)
        snapshot = await anext(feed)
        if self._reader:
            self._reader.cancel()
        self._followed = app
        self._take(snapshot)
        self._reader = asyncio.create_task(self._follow(feed))
        if app.name != self._app and self._reload_check is None:
            self._reload_check = asyncio.create_task(self._follow_reloads())

    async def _follow_reloads(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS_FOR_A_RELOAD)
            # While no page has the name, or several do, the watchers stay with the one they have.
            with suppress(TakebackError):
                async with self._joining:
                    if not self._follows(app := await self._client.describe_app(self._app)):
                        await self._read_anew(app)

    async def _catch_up(self, revision: int) -> None:
        """So that a caller who has written, and then connects, finds that in the snapshot."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_CATCH_UP):
                while self._entry < revision:
                    self._advanced.clear()
                    await self._advanced.wait()

    async def _follow(self, feed: AsyncFeed) -> None:
        try:
            while True:
                try:
                    self._take(await anext(feed))
                    continue
                except Refused:
                    break  # The app is gone, as each reader learns when it reconnects.
                except (FellBehind, Mismatch):
                    pass
                except TakebackError:
                    await asyncio.sleep(_PAUSE_IN_AN_OUTAGE)
                # Also after an outage, in which a server may have lost its newest entries.
                feed = self._client.watch(self._followed.name)
        except Exception:
            log.exception("The events of %r stopped", self._app)
        for watcher in self._watchers:
            watcher.end()

    def _take(self, event: Snapshot | Change) -> None:
        self._cursor, self._snapshot_frame = event.cursor, b""
        self._epoch, self._entry = parse_cursor(event.cursor)
        self._advanced.set()
        if isinstance(event, Snapshot):
            self._start_from(event)
            return
        self._is_in_step = False  # and stays so if only some of the change's ops fit the document
        if delta := self._advance(event):
            for watcher in self._watchers:
                _send_delta(watcher, delta)
        self._is_in_step = True

    def _start_from(self, snapshot: Snapshot) -> None:
        # After an outage or a new look at a hosted tree, there is often no news.
        is_news = bool(self._watchers) and not (
            self._is_in_step and json_bytes(snapshot.tree) == json_bytes(self._document.document())
        )
        self._document = LiveDocument(tree_of(snapshot), shape_of(snapshot.shape))
        self._origin = f".{self._entry}.{_digest(self._document)}" if self._followed.hosted else ""
        self._is_in_step = True
        self._forget_recent(self._entry)
        for watcher in self._watchers:
            watcher.has_entry = self._entry
            if is_news:
                self._send_snapshot(watcher)

    def _advance(self, change: Change) -> _Delta | None:
        patch = [step for op in ops_of(change) for step in self._document.apply(op)]
        if not patch:
            return None
        event = {"type": "STATE_DELTA", "delta": patch}
        delta = _Delta(parse_cursor(change.cursor)[1], _frame(change.cursor + self._origin, event))
        self._recent.append(delta)
        self._recent_bytes += len(delta.frame)
        while len(self._recent) > MOST_ENTRIES_BEHIND or self._recent_bytes > MOST_BYTES_BEHIND:
            self._recent_from, frame = self._recent.popleft()
            self._recent_bytes -= len(frame)
        return delta

    def _forget_recent(self, entry: int) -> None:
        self._recent.clear()
        self._recent_from, self._recent_bytes = entry, 0

    def _send_snapshot(self, watcher: Watcher) -> None:
        if not self._snapshot_frame:
            event = {"type": "STATE_SNAPSHOT", "snapshot": self._document.document()}
            self._snapshot_frame = _frame(self._cursor + self._origin, event)
        watcher.has_entry = self._entry
        watcher.push(self._snapshot_frame)

    async def _resumable_entry(self, last_event_id: str) -> int | None:
        """The entry that a reader has, if `_recent` holds all that came after it."""
        cursor, dot, origin = last_event_id.partition(".")
        with suppress(Refused, FellBehind, Mismatch):
            epoch, entry = parse_cursor(cursor)
            if epoch != self._epoch:
                return None
            if dot + origin != self._origin and not await self._grew_from(origin):
                return None
            if entry > self._entry:
                # Another node was quicker. The feed raises unless the journal has that entry.
                await anext(self._client.watch(self._followed.name, cursor, timeout=0), None)
            elif entry < self._recent_from:
                self._rebuild_recent(entry, await self._changes_since(entry))
            if epoch == self._epoch and entry >= self._recent_from:
                return entry
        return None

    async def _grew_from(self, origin: str) -> bool:
        """Whether the journal alone leads from another snapshot of a hosted tree to this one."""
        entry, _, digest = origin.partition(".")
        changes = await self._changes_since(parse_cursor(f"{self._epoch}-{entry}")[1])
        return _digest(self._document_before(changes)) == digest

    async def _changes_since(self, entry: int) -> list[Change]:
        """Up to the document's own entry. Raises `FellBehind` if that is too far."""
        epoch, reached, changes = self._epoch, entry, []
        feed = self._client.watch(self._followed.name, f"{epoch}-{entry}", timeout=0)
        # The document moves on meanwhile, so it is compared anew after each read.
        while reached < (wanted := self._entry):
            if wanted - entry > MOST_ENTRIES_BEHIND:
                raise FellBehind("Too far behind to resume.")
            if isinstance(change := await anext(feed, None), Change):
                reached = parse_cursor(change.cursor)[1]
                changes.append(change)
            else:
                reached = wanted
        if epoch != self._epoch:
            raise FellBehind("The app has been replaced.")
        return [each for each in changes if parse_cursor(each.cursor)[1] <= self._entry]

    def _document_before(self, changes: list[Change]) -> LiveDocument:
        tree = self._document.tree.copy()
        for op in invert([op for change in changes for op in ops_of(change)]):
            tree.apply(op)
        return LiveDocument(tree, self._document.shape)

    def _rebuild_recent(self, entry: int, changes: list[Change]) -> None:
        """Make the deltas since `entry`, by taking a copy back there and forward again."""
        present, self._document = self._document, self._document_before(changes)
        self._forget_recent(entry)
        try:
            for change in changes:
                self._advance(change)
        except Mismatch:
            self._forget_recent(self._entry)
        finally:
            self._document = present


def _digest(document: LiveDocument) -> str:
    text = json.dumps(document.document(), sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _send_delta(watcher: Watcher, delta: _Delta) -> None:
    if delta.entry > watcher.has_entry:
        watcher.has_entry = delta.entry
        watcher.push(delta.frame)


def _frame(event_id: str, event: Json) -> bytes:
    return b"id: %b\ndata: %b\n\n" % (event_id.encode(), json_bytes(event))
