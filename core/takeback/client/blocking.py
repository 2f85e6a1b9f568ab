"""The blocking client. It is safe to share between threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from takeback import results
from takeback.client.feed import Event, FeedReader
from takeback.client.operations import ClientOperations
from takeback.client.stacks import StackVerbs
from takeback.client.writer import WriterTools
from takeback.model.names import new_nonce
from takeback.settings import Settings, settings_for
from takeback.store.context import Store
from takeback.store.flow import SyncDriven
from takeback.transport import open_transport


class ReplayJob(results.Submitted):
    _writer: "Writer"

    def wait(self, timeout: float | None = None) -> results.Replayed:
        """The replay's answer. Raises its refusal, `JobFailed` or `TimeoutError`."""
        return self._writer._run(self._writer._await_replay(self.job_id, timeout))


class Writer(WriterTools, SyncDriven):
    @contextmanager
    def transaction(self, name: str) -> Iterator[results.Opened]:
        """Writes in the block undo as one. It commits, or rolls back on an exception."""
        request_id = new_nonce()
        try:
            opened = self.begin_transaction(name, request_id=request_id)
        except BaseException as error:
            self._run(self._abandon_begin(name, request_id, error))
            raise
        self._block = opened.tx_id
        try:
            yield opened
        except BaseException as error:
            self._run(self._end_transaction(error))
            raise
        self._run(self._end_transaction(None))

    def submit_replay(
        self,
        archive_id: str,
        id_map: dict[str, str] | None = None,
        *,
        request_id: str | None = None,
    ) -> ReplayJob:
        job = ReplayJob(job_id=self._run(self._submit(archive_id, id_map, request_id)).job_id)
        job._writer = self
        return job


class Stacks(StackVerbs, SyncDriven):
    pass


class Feed(FeedReader, SyncDriven):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        if (event := self._run(self._next())) is None:
            raise StopIteration
        return event


class Client(ClientOperations, SyncDriven):
    def __init__(self, settings: Settings) -> None:
        self.transport = open_transport(settings)
        self._store = Store(settings, self.transport)

    def writer(
        self, app: str, agent_id: str | None = None, session_id: str | None = None
    ) -> Writer:
        """A handle on a session. It does no I/O, and any node may make one for the same session."""
        return self._drive(Writer(self._store, app, agent_id, session_id))

    def stacks(self, app: str) -> Stacks:
        return self._drive(Stacks(self._store, app))

    def watch(
        self,
        app: str,
        cursor: str | None = None,
        *,
        timeout: float | None = None,
        snapshot: bool = True,
    ) -> Feed:
        """A snapshot and then every change, or only the changes after `cursor`.

        Iteration stops after `timeout` seconds without one, and can be taken up again.
        """
        return self._drive(Feed(self._store, app, cursor, timeout, snapshot))

    def close(self) -> None:
        """Close the connections. Sessions go on."""
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(url: str | None = None, **settings: Any) -> Client:
    """Connect to `url`, else `TAKEBACK_REDIS_URL`, else the embedded server.

    `settings` are those of `Settings`, and `config`, the path of a TOML file.
    """
    return Client(settings_for(url, settings))
