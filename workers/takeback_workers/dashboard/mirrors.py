"""Copies of the trees that are being looked at, kept current by their feeds.

Reading a large tree holds Redis, and so every agent. A page that asks each second must not do that.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice

from takeback import Client, FellBehind, Mirror
from takeback.internal import Feed, Mismatch, changes_between
from takeback.results import AppInfo, Json

_APPS_KEPT, _PASTS_KEPT = 8, 2
_MOST_EVENTS_BEHIND = 2000
# No feed tells of a person's change to a hosted tree, or of writes that a failover has lost.
_SECONDS_TO_TRUST_HOSTED, _SECONDS_TO_TRUST = 2, 300
# While nobody looks, a failover can pass unnoticed.
_SECONDS_TO_TRUST_UNWATCHED = 10


class _Copy:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.mirror = Mirror()
        self._feed: Feed | None = None
        self._taken_at = self._updated_at = 0.0

    def update(self, client: Client, app: AppInfo) -> None:
        # Until the copy is whole again it has no feed, so a failure here means a new snapshot.
        feed, self._feed = self._feed, None
        if feed is None or not self._catch_up(feed, app):
            feed = client.watch(app.name, timeout=0)
            self.mirror.apply(next(feed))
            self._taken_at = time.monotonic()
        self._feed, self._updated_at = feed, time.monotonic()

    def _catch_up(self, feed: Feed, app: AppInfo) -> bool:
        trusted_for = _SECONDS_TO_TRUST_HOSTED if app.hosted else _SECONDS_TO_TRUST
        trusted_until = min(
            self._taken_at + trusted_for, self._updated_at + _SECONDS_TO_TRUST_UNWATCHED
        )
        if not app.online or time.monotonic() > trusted_until:
            return False
        try:
            if app.hosted:
                return next(feed, None) is None
            applied = 0
            for event in islice(feed, _MOST_EVENTS_BEHIND):
                self.mirror.apply(event)
                applied += 1
        except (FellBehind, Mismatch):
            return False
        return applied < _MOST_EVENTS_BEHIND


class Mirrors:
    def __init__(self) -> None:
        self._copy_of = lru_cache(_APPS_KEPT)(lambda name, created_at: _Copy())
        self._past_of = lru_cache(_PASTS_KEPT)(_read_past)

    def forget(self) -> None:
        """After an outage, which may have lost writes that the copies have."""
        self._copy_of.cache_clear()
        self._past_of.cache_clear()

    @contextmanager
    def current(self, client: Client, app: AppInfo) -> Iterator[Mirror]:
        """The app's tree as it is now. No other request changes it during the block."""
        copy = self._copy_of(app.name, app.created_at)
        with copy.lock:
            copy.update(client, app)
            yield copy.mirror

    def look_back(self, client: Client, app: AppInfo, point: Json) -> tuple[Mirror, list[Json]]:
        """As the client's. Someone who looks around in one past waits for the journal only once."""
        if app.hosted or not _is_settled(point):
            return client.look_back(app.name, point)
        period = time.monotonic() // _SECONDS_TO_TRUST
        past = self._past_of(client, app.name, *point.items(), (app.created_at, period))
        with self.current(client, app) as present:
            return past, changes_between(past, present)


def _is_settled(point: Json) -> bool:
    """A checkpoint's name can be given anew, and a time of just now may yet gain writes."""
    if "time" in point:
        return bool(point["time"] / 1000 < time.time() - _SECONDS_TO_TRUST)
    return "revision" in point


def _read_past(client: Client, app: str, point: tuple[str, int], valid_for: object) -> Mirror:
    return client.mirror_at(app, dict([point]))
