"""The blocking client. It is safe to share between threads."""

from typing import Any, Self

from takeback import results
from takeback.client.dispatch import FollowedJob
from takeback.client.feed import Event, FeedReader
from takeback.client.operations import ClientOperations
from takeback.client.stacks import StackVerbs
from takeback.client.writer import WriterOperations
from takeback.settings import Settings, settings_for
from takeback.store.flow import SyncDriven
from takeback.transport import open_transport


class ReplayJob(FollowedJob):
    _writer: "Writer"

    def wait(self, timeout: float | None = None) -> results.Replayed:
        """The replay's answer. Raises its refusal, `JobFailed` or `TimeoutError`."""
        return self._writer._run(self._writer._await_replay(self.job_id, timeout))


class Writer(WriterOperations[ReplayJob], SyncDriven):
    _job_type = ReplayJob


class Stacks(StackVerbs, SyncDriven):
    pass


class Feed(FeedReader, SyncDriven):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        if (event := self._run(self._next())) is None:
            raise StopIteration
        return event


class Client(ClientOperations[Writer, Stacks, Feed], SyncDriven):
    _writer_type, _stacks_type, _feed_type = Writer, Stacks, Feed

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, open_transport(settings))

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
