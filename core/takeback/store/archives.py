"""Stored archives, as far as a scope may see them. `lua/scripts/archive.lua` has the layout."""

import heapq
import json

from takeback.model.refusals import refuse
from takeback.model.scope import Scope
from takeback.model.values import Json
from takeback.store.archive_format import to_stored
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.transport.command import Command

_TIME_DIGITS = 15


def read_archive(store: Store, archive_id: str, scope: Scope) -> Flow[Json]:
    return (yield from read_unless_known(store, archive_id, scope, None))[0]


def read_unless_known(
    store: Store, archive_id: str, scope: Scope, known: str | None
) -> Flow[tuple[Json, str]]:
    """The archive and its digest. Its ops are left out if that digest is `known`."""
    request = {"verb": "get", "id": archive_id, "known": known}
    stored = yield from store.ask("archive", store.archives, request)
    if (archive := _shown(stored, scope)) is None:
        raise refuse("archive-not-found", store.settings)
    return archive, stored["digest"]


def read_page(store: Store, cursor: str | None, limit: int, scope: Scope) -> Flow[Json]:
    """A scope's page is merged from its own indexes, so other tenants' archives cost it nothing."""
    indexes = yield from _indexes_of(store, scope)
    newest = b"(" + cursor.encode() if cursor else b"+"
    page = (newest, b"-", b"LIMIT", b"0", b"%d" % (limit + 1))
    replies = yield [
        Command(args, index)
        for index in indexes
        for args in ((b"ZREVRANGEBYLEX", index, *page), (b"ZCARD", index))
    ]
    found = heapq.nlargest(limit + 1, {member for each in replies[::2] for member in each})
    members = [member.decode() for member in found]
    request = {"verb": "summaries", "ids": [member[_TIME_DIGITS:] for member in members[:limit]]}
    reply = yield from store.ask("archive", store.archives, request)
    return {
        "archives": [shown for each in reply["archives"] if (shown := _shown(each, scope))],
        "cursor": members[limit - 1] if len(members) > limit else None,
        "total": sum(replies[1::2]),
    }


def store_archives(store: Store, archives: list[Json], check_only: bool = False) -> Flow[int]:
    request = {"verb": "store", "archives": list(map(to_stored, archives)), "dry": check_only}
    reply = yield from store.ask("archive", store.archives, request, replicate=True)
    return int(reply["stored"])


def _indexes_of(store: Store, scope: Scope) -> Flow[list[bytes]]:
    prefix = store.archives.prefix
    if scope.apps is None:
        return [prefix + b"index"]
    owners = yield Command((b"ZRANGE", prefix + b"owners", b"0", b"-1"), prefix + b"owners")
    own = [each for each in owners if scope.covers(*map(bytes.decode, each.split(b"\xff")))]
    return [prefix + b"shared", *(prefix + b"index:" + each for each in own)]


def _shown(stored: Message, scope: Scope) -> Json | None:
    """None if the scope may not see it. A shared one does not give away another tenant's app."""
    archive: Json = json.loads(stored["summary"])
    if not scope.covers(archive.get("app"), archive.get("appName")):
        if not stored["shared"]:
            return None
        archive.pop("app", None)
        archive.pop("appName", None)
    archive["replayCount"] = stored["replays"]
    if stored["shared"]:
        archive["shared"] = True
    if "ops" in stored:
        archive["ops"] = json.loads(stored["ops"])
    return archive
