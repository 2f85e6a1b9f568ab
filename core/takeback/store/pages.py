"""Live pages by their `appName`. A page's own id is new after every reload.

The catalog lists each page while its host holds the lease. A name is only looked up there once it
has turned out to be no app's id, so it costs other calls nothing.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from takeback.errors import Refused
from takeback.model.scope import UNLIMITED, Scope
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace

T = TypeVar("T")

_MOST_IDS_IN_A_REFUSAL = 20


class Page(NamedTuple):
    app_name: str
    app: str


def announce(store: Store, page: Page, is_live: bool) -> Flow[None]:
    verb = "list_page" if is_live else "unlist_page"
    yield from store.ask("catalog", store.catalog, {"verb": verb, "page": page})


def live_pages(store: Store, scope: Scope) -> Flow[list[Page]]:
    reply = yield from store.ask("catalog", store.catalog, {"verb": "pages"})
    return [Page(*names) for names in reply["pages"] if scope.covers(*names)]


def find(store: Store, name: str, scope: Scope) -> Flow[Page]:
    """The live page that has this id, or is the only one with this `appName`."""
    found = [page for page in (yield from live_pages(store, scope)) if name in page]
    if len(found) > 1:
        ids = sorted(page.app for page in found)[:_MOST_IDS_IN_A_REFUSAL]
        message = f"{len(found)} live pages are named {name!r}. Use an id: {', '.join(ids)}."
        raise Refused("unknown-app", message, apps=ids)
    if not found:
        raise store.unknown_app(name)
    return found[0]


def in_app(
    store: Store, name: str, work: Callable[[Keyspace], Flow[T]], scope: Scope = UNLIMITED
) -> Flow[T]:
    """Do `work` in the app that has this id, or else in the page that has this name."""
    keyspace = store.keyspace(name)
    if scope.covers(name):
        try:
            return (yield from work(keyspace))
        except Refused as refusal:
            if refusal.reason != "unknown-app":
                raise
    page = yield from find(store, name, scope)
    return (yield from work(store.keyspace(page.app)))


def ids_of(store: Store, names: list[str], scope: Scope) -> Flow[list[str]]:
    """The apps that these may mean. A name that several live pages have means them all."""
    live = yield from live_pages(store, scope)
    ids: dict[str, None] = {}
    for name in names:
        meant = [name] if scope.covers(name) else []
        ids.update(dict.fromkeys([*meant, *(page.app for page in live if name in page)]))
    return list(ids)
