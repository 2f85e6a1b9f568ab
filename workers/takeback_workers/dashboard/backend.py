"""The dashboard's one client, and who it is when it looks and when it acts."""

import threading

from flask import current_app

from takeback import Client, Refused, Settings, Writer
from takeback.results import HistoryEntry, Json
from takeback_workers.dashboard.mirrors import Mirrors
from takeback_workers.operators import NO_APP

_OPERATOR_LOCK_TTL = 1
_LONGEST_RETRY = 1


class Backend:
    def __init__(self, settings: Settings) -> None:
        # Should the dashboard die before it has released its locks, they are gone in a moment.
        lock_ttl = min(settings.lock_ttl, _OPERATOR_LOCK_TTL)
        # A page that asks again each second should name an outage rather than wait it out.
        retry_timeout = min(settings.retry_timeout, _LONGEST_RETRY)
        shortened = {"lock_ttl": lock_ttl, "retry_timeout": retry_timeout}
        self.settings = settings.model_copy(update=shortened)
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

    def latest_entry(self, app: str, tx_id: str, changes: bool = False) -> HistoryEntry | None:
        entries = self.onlooker(app).list_history(limit=1, tx_id=tx_id, changes=changes).entries
        return entries[0] if entries else None

    def close(self) -> None:
        if self._client:
            self._client.close()


def backend() -> Backend:
    current: Backend = current_app.extensions["takeback"]
    return current


def succeeded(answer: Json) -> Json:
    """The answer of `Writer.call`. A refusal is raised, and becomes a page that names its cause."""
    if not answer["ok"]:
        raise Refused(answer["reason"], answer["message"])
    return answer
