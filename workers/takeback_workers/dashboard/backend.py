"""The dashboard's one client, and who it is when it looks and when it acts."""

import threading

from flask import current_app

from takeback import Client, Settings, Writer
from takeback_workers.dashboard.mirrors import Mirrors
from takeback_workers.operators import NO_APP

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

    def onlooker(self, app: str = NO_APP) -> Writer:
        """For the tools that read. It never writes, so it has no session for them to renew."""
        return self.client().writer(app, self.settings.dashboard_user, "dashboard-onlooker")

    def operator(self, app: str) -> Writer:
        return self.client().writer(app, self.settings.dashboard_user, "dashboard")

    def close(self) -> None:
        if self._client:
            self._client.close()


def backend() -> Backend:
    current: Backend = current_app.extensions["takeback"]
    return current
