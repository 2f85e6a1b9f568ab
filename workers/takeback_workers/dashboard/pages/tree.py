"""An app's tree, who holds which part of it, and one component's properties."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from flask import Blueprint, redirect, render_template
from flask.typing import ResponseReturnValue

from takeback import Mirror, Unavailable
from takeback.internal import is_entry
from takeback.results import AppInfo, HistoryEntry, Json, LockInfo
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.components import Component, InTree, path_to
from takeback_workers.dashboard.outline import LEVELS, outline
from takeback_workers.dashboard.query import Paged, given, here, paged, skipped
from takeback_workers.dashboard.selection import point_of

blueprint = Blueprint("tree", __name__, url_prefix="/apps/<name:app>")

_ROWS = 400
_PROPERTIES_IN_PANEL = 100


@blueprint.get("")
def show(app: str) -> ResponseReturnValue:
    client = backend().client()
    info, locks = client.describe_app(app), client.list_locks(app)
    holdings: dict[tuple[str, str], list[LockInfo]] = {}
    for lock in locks:
        holdings.setdefault((lock.writer.agent_id, lock.writer.session_id), []).append(lock)
    known = {"app": info, "holdings": list(holdings.values())}
    try:
        with backend().mirrors.current(client, info) as mirror:
            typed = given("q") or ""
            for candidate in (typed, typed.strip()):
                if candidate in mirror.components:
                    return redirect(here(q=None, select=candidate))
            view = tree_view(mirror)
            return render_template(
                "tree.html",
                **known,
                **view,
                matches=paged(_matching(mirror, typed)) if typed else None,
                authors=_authors(app, view["selected"], view["properties"].rows),
                last_change=_last_change(app, mirror),
                holder_of={lock.path[-1]: lock.writer for lock in locks},
                locked_inside=set().union(*(lock.path[:-1] for lock in locks)),
            )
    except Unavailable as outage:
        # Its history, writers and locks are in Redis, and still there to see.
        return render_template("tree.html", **known, outage=outage), HTTPStatus.SERVICE_UNAVAILABLE


@blueprint.get("/components/<name:component_id>")
def component(app: str, component_id: str) -> str:
    """Every property whole, as it is now or at the query's point."""
    info, at = backend().client().describe_app(app), given("at")
    with _mirror_at(info, at) as mirror:
        path = path_to(mirror, component_id)
        page = paged(list(path[-1].properties.items())) if path else None
    authors = _authors(app, path[-1], page.rows) if page and not at else {}
    return render_template("component.html", app=info, id=component_id, page=page, authors=authors)


@contextmanager
def _mirror_at(app: AppInfo, at: str | None) -> Iterator[Mirror]:
    if at:
        yield backend().client().mirror_at(app.name, point_of(at))
    else:
        with backend().mirrors.current(backend().client(), app) as mirror:
            yield mirror


def tree_view(mirror: Mirror) -> dict[str, Any]:
    """The rows that the query's `root` and `skip` ask for, and always the one that it selects."""
    path = path_to(mirror, given("root")) or path_to(mirror, mirror.components.root_id)
    to_selected = path_to(mirror, given("select"))
    pinned = {step.id for step in to_selected}
    if to_selected and (path[-1].id not in pinned or len(to_selected) - len(path) >= LEVELS):
        path = to_selected[: max(len(to_selected) - LEVELS // 2, 1)]
    selected = (to_selected or path)[-1]
    properties = list(selected.properties.items())
    return {
        "components": mirror.components,
        "path": path,
        "top": outline(path[-1], pinned, _ROWS, skipped()),
        "selected": selected,
        "properties": Paged(
            properties[:_PROPERTIES_IN_PANEL], 0, _PROPERTIES_IN_PANEL, len(properties)
        ),
    }


def _matching(mirror: Mirror, typed: str) -> list[Component]:
    """The components with this text in their id or in a value."""
    tree, wanted = mirror.components, typed.strip().casefold()
    found = (id for id in tree if wanted in id.casefold() or wanted in tree.lines(id).casefold())
    return [InTree(mirror, id) for id in found if not is_entry(id)]


def _authors(app: str, component: Component, shown: Sequence[tuple[str, Any]]) -> Json:
    """Who last wrote each property that is shown."""
    args = {"id": component.id, "properties": [name for name, _ in shown], "authors": True}
    # It is refused if the component has gone since the tree was read.
    answer = backend().onlooker(app).call("get_instance_properties", args)
    return dict(answer.get("authors") or {})


def _last_change(app: str, mirror: Mirror) -> HistoryEntry | None:
    """What became of a component that the query names and the tree does not have."""
    for wanted in (given("select"), given("root")):
        if wanted and wanted not in mirror.components:
            entries = backend().onlooker(app).list_history(limit=1, component_id=wanted).entries
            return entries[0] if entries else None
    return None
