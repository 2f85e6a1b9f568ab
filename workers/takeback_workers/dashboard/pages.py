"""The pages that only look."""

from http import HTTPStatus

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from takeback import Unavailable, WriterId
from takeback.results import LockInfo
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.outline import CHILDREN_PER_PAGE, outline, path_to
from takeback_workers.status import read_status

blueprint = Blueprint("pages", __name__)

PAGE_SIZE = 50
_HISTORY_PAGE_SIZE = 20
_TREE_ROWS = 400


def _given(name: str) -> str | None:
    return request.args.get(name) or None


def _skip() -> int:
    return max(request.args.get("skip", 0, type=int), 0)


@blueprint.get("/")
def apps() -> str:
    client, wanted, skip = backend().client(), request.args.get("q", "").casefold(), _skip()
    names = client.list_apps()
    found = [name for name in names if wanted in name.casefold()]
    return render_template(
        "apps.html",
        status=read_status(client),
        app_count=len(names),
        archive_count=backend().onlooker().list_archives(limit=1).total,
        apps=client.describe_apps(found[skip : skip + PAGE_SIZE]),
        paging=(skip, PAGE_SIZE, len(found)),
    )


@blueprint.get("/apps/<name:app>")
def tree(app: str) -> ResponseReturnValue:
    client = backend().client()
    info, locks = client.describe_app(app), client.list_locks(app)
    holdings: dict[tuple[str, str], list[LockInfo]] = {}
    for lock in locks:
        holdings.setdefault((lock.writer.agent_id, lock.writer.session_id), []).append(lock)
    known = {"app": info, "holdings": list(holdings.values())}
    try:
        with backend().mirrors.current(client, info) as mirror:
            trees, skip = [mirror.tree, *mirror.instances], _skip()
            path = path_to(trees, _given("root") or mirror.tree["id"])
            return render_template(
                "tree.html",
                **known,
                path=path,
                top=outline(path[-1], _TREE_ROWS, skip) if path else None,
                paging=(skip, CHILDREN_PER_PAGE, len(path[-1].get("items", ())) if path else 0),
                selected=path_to(trees, wanted) if (wanted := _given("select")) else path,
                instances=mirror.instances,
                holder_of={lock.path[-1]: lock.writer for lock in locks},
                locked_inside=set().union(*(lock.path[:-1] for lock in locks)),
            )
    except Unavailable as outage:
        # Its history, writers and locks are in Redis, and still there to see.
        return render_template("tree.html", **known, outage=outage), HTTPStatus.SERVICE_UNAVAILABLE


@blueprint.get("/apps/<name:app>/writers")
def writers(app: str) -> str:
    client, skip = backend().client(), _skip()
    info = client.describe_app(app)
    return render_template(
        "writers.html",
        app=info,
        writers=client.list_writers(app, skip, PAGE_SIZE),
        paging=(skip, PAGE_SIZE, info.sessions),
    )


@blueprint.get("/apps/<name:app>/writers/<name:agent>/<name:session>")
def writer(app: str, agent: str, session: str) -> str:
    client, who = backend().client(), WriterId(agent_id=agent, session_id=session)
    return render_template(
        "writer.html",
        app=client.describe_app(app),
        writer=who,
        stacks=client.list_transactions(app, agent, session),
        locks=[lock for lock in client.list_locks(app) if lock.writer == who],
    )


@blueprint.get("/apps/<name:app>/history")
def history(app: str) -> str:
    page = (
        backend()
        .onlooker(app)
        .list_history(
            _given("cursor"),
            _HISTORY_PAGE_SIZE,
            _given("component"),
            _given("agent"),
            tx_id=_given("tx"),
            changes=True,
        )
    )
    return render_template("history.html", app=backend().client().describe_app(app), page=page)


@blueprint.get("/archives")
def archives() -> str:
    page = backend().onlooker().list_archives(_given("cursor"), PAGE_SIZE)
    return render_template("archives.html", page=page)


@blueprint.get("/archives/<name:archive_id>")
def archive(archive_id: str) -> str:
    found, skip = backend().onlooker().get_archive(archive_id).archive, _skip()
    return render_template(
        "archive.html",
        archive=found,
        apps=backend().client().list_apps(),
        ops=found.ops[skip : skip + PAGE_SIZE],
        paging=(skip, PAGE_SIZE, len(found.ops)),
    )
