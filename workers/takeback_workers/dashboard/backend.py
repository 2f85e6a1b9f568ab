"""The dashboard's one client, and who it is when it looks and when it acts."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flask import current_app

from takeback import Client, Settings, TakebackError, Writer
from takeback_workers.dashboard.mirrors import Mirrors

_OPERATOR_LOCK_TTL = 1


class Backend:
    def __init__(self, settings: Settings) -> None:
        # Should the dashboard die before it has released its locks, they are gone in a moment.
        lock_ttl = min(settings.lock_ttl, _OPERATOR_LOCK_TTL)
        self.settings = settings.model_copy(update={"lock_ttl": lock_ttl})
        self.mirrors = Mirrors()
        self._client: Client | None = None
        self._lock = threading.Lock()

    def client(self) -> Client:
        """Connects on first use. Raises `Unavailable` until that has worked."""
        if self._client is None:
            # Outside the lock, so that requests do not queue up behind an outage.
            connected = Client(self.settings)
            with self._lock:
                self._client = self._client or connected
            if self._client is not connected:
                connected.close()
        return self._client

    def onlooker(self, app: str = "dashboard") -> Writer:
        """For the tools that read. It never writes, so it has no session for them to renew."""
        return self.client().writer(app, self.settings.dashboard_user, "dashboard-onlooker")

    def operator(self, app: str) -> Writer:
        return self.client().writer(app, self.settings.dashboard_user, "dashboard")

    @contextmanager
    def acting(self, app: str) -> Iterator[Writer]:
        """The operator, who leaves no lock in the agents' way."""
        operator = self.operator(app)
        try:
            yield operator
        finally:
            with suppress(TakebackError):  # the action's own outcome is the one to report
                operator.release_locks()

    def close(self) -> None:
        if self._client:
            self._client.close()


def backend() -> Backend:
    current: Backend = current_app.extensions["takeback"]
    return current
