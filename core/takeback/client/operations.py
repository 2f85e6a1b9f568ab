"""What a client does for sync and async alike: apps, writers, archive files and the sweep."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import unquote

from pydantic import Field, ValidationError

from takeback import results as r
from takeback.client.feed import FeedReader
from takeback.client.mirror import Mirror
from takeback.client.stacks import StackVerbs
from takeback.client.writer import WriterOperations
from takeback.errors import Refused
from takeback.model.answers import LockRule
from takeback.model.arguments import MAX_PAGE_SIZE, Wait, refusal_for, require
from takeback.model.names import require_name, writer_of, writer_token
from takeback.model.points import Point
from takeback.model.refusals import invalid
from takeback.model.scope import UNLIMITED, Scope
from takeback.model.shapes import shape_of, stored_shape
from takeback.model.values import Json
from takeback.settings import Count, Settings
from takeback.store import apps, archive_format, archives, pages
from takeback.store.context import Call, Store
from takeback.store.flow import Driven, Flow, operation
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message
from takeback.tools.session import read_locks, read_stacks
from takeback.tools.timeline import Timeline

T = TypeVar("T")
W = TypeVar("W", bound=WriterOperations[Any])
S = TypeVar("S", bound=StackVerbs)
F = TypeVar("F", bound=FeedReader)

_ARCHIVES_PER_STORE = 100
_Offset = Annotated[int, Field(ge=0, lt=2**31)]
_PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE)]


def policy_name(policy: str | None) -> str | None:
    return None if policy is None else require_name(policy, "policy")


def _mirror_then(timeline: Timeline) -> Flow[Mirror]:
    mirror = Mirror()
    mirror.components = yield from timeline.tree_at(timeline.moments["point"])
    mirror.shape = timeline.shape
    return mirror


def _app_info(name: str, described: Json) -> r.AppInfo:
    shape = stored_shape(described.get("shape")).declared
    return r.AppInfo.model_validate({**described, "name": name, "shape": shape})


def _app_settings(locks: LockRule | None, journal_max_bytes: int | None) -> Message:
    require(locks, LockRule | None, "locks")
    require(journal_max_bytes, Count | None, "journal_max_bytes")
    settings = {"locks": locks, "journalMaxBytes": journal_max_bytes}
    return {name: value for name, value in settings.items() if value is not None}


def _names(given: Iterable[str], field: str) -> list[str]:
    """A list of names. A single string is taken as one name, not as a list of letters."""
    if not isinstance(given, Iterable):
        raise invalid(field, "must be a list of text")
    listed = [given] if isinstance(given, str) else given
    return [require_name(each, f"{field}[{index}]") for index, each in enumerate(listed)]


def _ask_app(store: Store, keyspace: Keyspace, request: Message) -> Flow[Message]:
    return store.ask("app", keyspace, request)


def _with_writer(row: Message) -> Message:
    return {**row, "writer": writer_of(row["writer"])}


class ClientOperations(Driven, Generic[W, S, F]):
    """These raise `Refused` on bad input, and `Unavailable` in an outage."""

    _writer_type: type[W]
    _stacks_type: type[S]
    _feed_type: type[F]

    def __init__(self, settings: Settings, transport: Any) -> None:
        self.transport = transport
        self._store = Store(settings, transport)

    @property
    def settings(self) -> Settings:
        return self._store.settings

    def _in_app(self, name: str, work: Callable[..., Flow[T]], *args: Any) -> Flow[T]:
        """`name` may be a live page's `appName`."""
        return pages.in_app(self._store, name, lambda keyspace: work(self._store, keyspace, *args))

    def writer(
        self,
        app: str,
        agent_id: str | None = None,
        session_id: str | None = None,
        *,
        scope: Scope = UNLIMITED,
        lock_wait: float = 0,
    ) -> W:
        """A handle on a session. It does no I/O, and any node may make one for the same session.

        A write waits `lock_wait` seconds for another writer's lock before it is refused.
        """
        if lock_wait != 0:
            require(lock_wait, Wait, "lock_wait")
        return self._drive(
            self._writer_type(self._store, app, agent_id, session_id, scope, lock_wait)
        )

    def stacks(self, app: str) -> S:
        """Undo and redo stacks alone, for a harness that keeps its own state."""
        return self._drive(self._stacks_type(self._store, app))

    def watch(
        self,
        app: str,
        cursor: str | None = None,
        *,
        timeout: float | None = None,
        snapshot: bool = True,
    ) -> F:
        """A snapshot and then every change, or only the changes after `cursor`.

        Iteration stops after `timeout` seconds without one, and can be taken up again.
        """
        return self._drive(self._feed_type(self._store, app, cursor, timeout, snapshot))

    @operation
    def mirror_at(self, app: str, point: Json) -> Flow[Mirror]:
        """A `Mirror` of the app as it was at a point, such as `{"checkpoint": "start"}`."""
        timeline = yield from self._timeline(app, point)
        return (yield from _mirror_then(timeline))

    @operation
    def look_back(self, app: str, point: Json) -> Flow[tuple[Mirror, list[Json]]]:
        """`mirror_at` and the changes of `diff_tree` since then, from one reading of the past."""
        timeline = yield from self._timeline(app, point)
        present = yield from timeline.present()
        mirror = yield from _mirror_then(timeline)
        return mirror, timeline.changes_between(mirror.components, present)

    def _timeline(self, app: str, point: Json) -> Flow[Timeline]:
        try:
            checked = Point.model_validate(point)
        except ValidationError as error:
            raise refusal_for(error, "point") from None
        call = Call(self._store, self._store.keyspace(app), "", "", {}, "", "")
        return Timeline.open(call, {"point": checked})

    @operation
    def create_app(
        self,
        name: str,
        tree: Json | None = None,
        *,
        shape: str | Json = "neo",
        policy: str | None = None,
        locks: LockRule = "session",
        journal_max_bytes: int | None = None,
    ) -> Flow[bool]:
        """Create an app whose tree lives in Redis. An existing app stays as it is: False.

        `shape` says where `tree` keeps its children: by name, or as `{"children": [keys]}`.
        """
        keyspace, declared = self._store.keyspace(name), shape_of(shape)
        nodes = apps.first_nodes(tree, declared, self.settings)
        stored = {
            "policy": policy_name(policy),
            **apps.shape_fields(declared),
            **_app_settings(locks, journal_max_bytes),
        }
        if created := (yield from apps.create(self._store, keyspace, nodes=nodes, **stored)):
            self._store.note_shape(name, declared.text)
        return created

    @operation
    def configure_app(
        self, app: str, *, locks: LockRule | None = None, journal_max_bytes: int | None = None
    ) -> Flow[None]:
        """Change what the app stores about itself, for all nodes at once."""
        settings = _app_settings(locks, journal_max_bytes)
        return (yield from self._in_app(app, apps.configure, settings))

    @operation
    def set_policy(self, app: str, policy: str | None) -> Flow[None]:
        """Name the policy that every later write to the app must pass, or none."""
        settings = {"policy": policy_name(policy) or False}
        return (yield from self._in_app(app, apps.configure, settings))

    @operation
    def list_apps(self, *, scope: Scope = UNLIMITED) -> Flow[list[str]]:
        return apps.names(self._store, scope)

    @operation
    def delete_app(self, name: str) -> Flow[bool]:
        """Delete its tree, sessions and history. Archives stay. False: there was no such app."""
        with suppress(Refused):
            name = (yield from self._describe(name, UNLIMITED)).name
        return (yield from apps.delete(self._store, self._store.keyspace(name)))

    @operation
    def describe_app(self, name: str, *, scope: Scope = UNLIMITED) -> Flow[r.AppInfo]:
        return self._describe(name, scope)

    def _describe(self, name: str, scope: Scope) -> Flow[r.AppInfo]:
        def describe(keyspace: Keyspace) -> Flow[r.AppInfo]:
            reply = yield from _ask_app(self._store, keyspace, {"verb": "describe"})
            return _app_info(keyspace.name, reply)

        return pages.in_app(self._store, name, describe, scope)

    @operation
    def describe_apps(
        self, names: Iterable[str] | None = None, *, scope: Scope = UNLIMITED
    ) -> Flow[list[r.AppInfo]]:
        """Those of the named apps that exist, or all of them."""
        if names is None:
            listed = yield from apps.names(self._store, scope)
        else:
            listed = yield from pages.ids_of(self._store, _names(names, "names"), scope)
        keyspaces = map(self._store.keyspace, listed)
        replies = yield from apps.describe_each(self._store, keyspaces)
        return [
            _app_info(name, reply)
            for name, reply in zip(listed, replies, strict=True)
            if "reason" not in reply
        ]

    @operation
    def list_writers(
        self, app: str, offset: int = 0, limit: int = MAX_PAGE_SIZE
    ) -> Flow[list[r.WriterInfo]]:
        """The app's live sessions. Looking renews none of them."""
        require(offset, _Offset, "offset")
        require(limit, _PageSize, "limit")
        request = {"verb": "writers", "offset": offset, "limit": limit}
        reply = yield from self._in_app(app, _ask_app, request)
        return [r.WriterInfo.model_validate(_with_writer(row)) for row in reply["writers"]]

    @operation
    def list_locks(self, app: str) -> Flow[list[r.LockInfo]]:
        """The app's live locks, up to 10,000 of them."""
        locks = yield from self._in_app(app, read_locks)
        return list(map(r.LockInfo.model_validate, locks))

    @operation
    def list_agents(self, app: str) -> Flow[list[str]]:
        """The ids of the agents in the app's history, up to 1,000 of them."""
        reply = yield from self._in_app(app, _ask_app, {"verb": "agents"})
        return sorted(map(unquote, reply["agents"]))

    @operation
    def list_transactions(self, app: str, agent_id: str, session_id: str) -> Flow[r.Transactions]:
        """A writer's stacks. Unlike the writer's own tool, looking does not renew its session."""
        writer = writer_token(agent_id, session_id)
        stacks = yield from self._in_app(app, partial(read_stacks, renew=False), writer)
        return r.Transactions.model_validate(stacks)

    @operation
    def sweep(self) -> Flow[r.SweepReport]:
        """Clear away ended sessions, leases and transactions. Workers do this by themselves."""
        return apps.sweep(self._store)

    @operation
    def last_sweep(self) -> Flow[r.SweepReport | None]:
        return apps.last_sweep(self._store)

    @operation
    def share_archive(self, archive_id: str, shared: bool = True) -> Flow[None]:
        """Let every scope read and replay an archive, or with False only its own app's again."""
        require(shared, bool, "shared")
        request = {"verb": "share", "id": require_name(archive_id, "archiveId"), "shared": shared}
        yield from self._store.ask("archive", self._store.archives, request, replicate=True)

    @operation
    def export_archives(self, ids: Iterable[str] | None = None) -> Flow[str]:
        """The text of an archive file with the named archives, or all of them."""
        if ids is not None:
            wanted = list(dict.fromkeys(_names(ids, "ids")))
        else:
            wanted = []
            page: Message = {"cursor": ""}
            while page["cursor"] is not None:
                page = yield from archives.read_page(
                    self._store, page["cursor"], MAX_PAGE_SIZE, UNLIMITED
                )
                wanted += [each["archiveId"] for each in page["archives"]]
        found = []
        for archive_id in wanted:
            try:
                found.append((yield from archives.read_archive(self._store, archive_id, UNLIMITED)))
            except Refused as refusal:
                # One that is deleted during a full export is simply not in it.
                if ids is not None or refusal.reason != "archive-not-found":
                    raise
        return archive_format.write_file(found)

    @operation
    def import_archives(self, data: bytes | str) -> Flow[r.Imported]:
        """Store a file's archives under their own ids. Nothing is stored if one is refused."""
        if not isinstance(data, str | bytes | bytearray):
            raise invalid("data", "must be an archive file's content, as text or bytes")
        found = archive_format.read_file(data, self.settings)
        size = _ARCHIVES_PER_STORE
        batches = [found[first : first + size] for first in range(0, len(found), size)]
        for batch in batches[1:]:
            yield from archives.store_archives(self._store, batch, check_only=True)
        stored = 0
        for batch in batches:
            stored += yield from archives.store_archives(self._store, batch)
        return r.Imported(archive_ids=[each["archiveId"] for each in found], stored=stored)
