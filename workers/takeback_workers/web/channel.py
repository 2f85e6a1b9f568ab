"""One app's events on one node: one reader of its journal, and any number of watchers.

Each event is encoded once. Its id is the journal's cursor, and the document is a function of the
tree, so every node gives the same patch under the same id.
"""

import asyncio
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

log = logging.getLogger(__name__)


class _Delta(NamedTuple):
    entry: int
    frame: bytes


class Channel:
    _document: LiveDocument

    def __init__(self, client: AsyncClient, app: str) -> None:
        self._client = client
        self._app = app
        self._watchers: set[Watcher] = set()
        self._reader: asyncio.Task[None] | None = None
        self._born = 0
        self._joining = asyncio.Lock()
        self._advanced = asyncio.Event()
        self._recent_from = self._recent_bytes = 0
        self._recent: deque[_Delta] = deque()
        """Every delta after the entry `_recent_from`, for readers who reconnect."""

    async def join(self, watcher: Watcher, app: AppInfo, last_event_id: str | None) -> None:
        """Give it what it has missed, or else a snapshot, and from then on every change."""
        async with self._joining:
            # A hosted tree also changes in ways that the journal does not tell of.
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
        if self._reader:
            self._reader.cancel()

    def _follows(self, app: AppInfo) -> bool:
        """Not if it was deleted and created again, which the reader takes a moment to notice."""
        return bool(self._reader and not self._reader.done() and self._born == app.created_at)

    async def _read_anew(self, app: AppInfo) -> None:
        feed = self._client.watch(self._app)
        snapshot = await anext(feed)
        self.close()
        self._take(snapshot)
        self._reader, self._born = asyncio.create_task(self._follow(feed)), app.created_at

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
                feed = self._client.watch(self._app)
        except Exception:
            log.exception("The events of %r stopped", self._app)
        for watcher in self._watchers:
            watcher.end()

    def _take(self, event: Snapshot | Change) -> None:
        self._cursor, self._snapshot_frame = event.cursor, b""
        self._epoch, self._entry = parse_cursor(event.cursor)
        self._advanced.set()
        if isinstance(event, Snapshot):
            # After an outage or a new look at a hosted tree, there is often no news.
            is_news = bool(self._watchers) and json_bytes(event.tree) != json_bytes(
                self._document.document()
            )
            self._document = LiveDocument(tree_of(event), shape_of(event.shape))
            self._forget_recent(self._entry)
            for watcher in self._watchers:
                watcher.has_entry = self._entry
                if is_news:
                    self._send_snapshot(watcher)
        elif delta := self._advance(event):
            for watcher in self._watchers:
                _send_delta(watcher, delta)

    def _advance(self, change: Change) -> _Delta | None:
        patch = [step for op in ops_of(change) for step in self._document.apply(op)]
        if not patch:
            return None
        event = {"type": "STATE_DELTA", "delta": patch}
        delta = _Delta(parse_cursor(change.cursor)[1], _frame(change.cursor, event))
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
            self._snapshot_frame = _frame(self._cursor, event)
        watcher.has_entry = self._entry
        watcher.push(self._snapshot_frame)

    async def _resumable_entry(self, last_event_id: str) -> int | None:
        """The entry that a reader has, if `_recent` holds all that came after it."""
        with suppress(Refused, FellBehind):
            epoch, entry = parse_cursor(last_event_id)
            if entry > self._entry:
                # Another node was quicker. The feed raises unless the journal has that entry.
                await anext(self._client.watch(self._app, last_event_id, timeout=0), None)
            elif self._entry - MOST_ENTRIES_BEHIND <= entry < self._recent_from:
                await self._recall(last_event_id)
            if epoch == self._epoch and entry >= self._recent_from:
                return entry
        return None

    async def _recall(self, cursor: str) -> None:
        """Make the deltas since `cursor`, by taking the document back there and forward again."""
        epoch, entry = parse_cursor(cursor)
        changes: list[Change] = []
        feed = self._client.watch(self._app, cursor, timeout=0)
        # The document moves on meanwhile, so it is compared anew after each read.
        while not changes or parse_cursor(changes[-1].cursor)[1] < self._entry:
            known = self._entry
            change = await anext(feed, None)
            if isinstance(change, Change):
                changes.append(change)
            elif known == self._entry:
                break
            if len(changes) > MOST_ENTRIES_BEHIND:
                return
        if epoch == self._epoch:
            self._rebuild_recent(
                entry, [c for c in changes if parse_cursor(c.cursor)[1] <= self._entry]
            )

    def _rebuild_recent(self, entry: int, changes: list[Change]) -> None:
        """On a copy, because a hosted tree may have changed in ways that no op tells of."""
        present, tree = self._document, self._document.tree.copy()
        try:
            for op in invert([op for change in changes for op in ops_of(change)]):
                tree.apply(op)
            self._document = LiveDocument(tree, present.shape)
            self._forget_recent(entry)
            for change in changes:
                self._advance(change)
        except Mismatch:
            self._forget_recent(self._entry)
        finally:
            self._document = present


def _send_delta(watcher: Watcher, delta: _Delta) -> None:
    if delta.entry > watcher.has_entry:
        watcher.has_entry = delta.entry
        watcher.push(delta.frame)


def _frame(cursor: str, event: Json) -> bytes:
    return b"id: %b\ndata: %b\n\n" % (cursor.encode(), json_bytes(event))
