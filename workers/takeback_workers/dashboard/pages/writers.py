"""An app's sessions, their stacks and locks, and disconnecting one."""

from functools import partial
from http import HTTPStatus

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from takeback import WriterId
from takeback.internal import MAX_PAGE_SIZE
from takeback.results import AppInfo, WriterInfo
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.query import given, paged

blueprint = Blueprint("writers", __name__, url_prefix="/apps/<name:app>/writers")

_LOCKS_PER_PAGE = 200
_MOST_LOOKED_UP = 100


@blueprint.get("")
def index(app: str) -> str:
    info = backend().client().describe_app(app)
    writers = _every_writer(info)
    timed_out = [each.timed_out_tx_id for each in writers if each.timed_out_tx_id]
    revertible = set(filter(partial(_is_revertible, app), timed_out[:_MOST_LOOKED_UP]))
    revertible.update(timed_out[_MOST_LOOKED_UP:])

    def urgency(each: WriterInfo) -> tuple[bool, bool, int]:
        is_unfinished = each.timed_out_tx_id in revertible
        return not is_unfinished, not each.open_tx_id, -(each.last_write_at or 0)

    page = paged(sorted(writers, key=urgency))
    return render_template("writers.html", app=info, page=page, revertible=revertible)


def _is_revertible(app: str, tx_id: str) -> bool:
    entry = backend().latest_entry(app, tx_id)
    return entry is not None and entry.state == "in-effect" and bool(entry.labels)


def _every_writer(app: AppInfo) -> list[WriterInfo]:
    offsets = range(0, app.sessions, MAX_PAGE_SIZE)
    pages = (backend().client().list_writers(app.name, offset) for offset in offsets)
    # A session that is renewed between two pages can be on both.
    by_id = {
        (each.writer.agent_id, each.writer.session_id): each for page in pages for each in page
    }
    return list(by_id.values())


@blueprint.get("/<name:agent>/<name:session>")
def show(app: str, agent: str, session: str) -> str:
    client, who = backend().client(), WriterId(agent_id=agent, session_id=session)
    info = client.describe_app(app)
    return render_template(
        "writer.html",
        app=info,
        writer=who,
        stacks=client.list_transactions(app, agent, session),
        has_session=any(each.writer == who for each in _every_writer(info)),
        locks=paged(
            [lock for lock in client.list_locks(app) if lock.writer == who], _LOCKS_PER_PAGE
        ),
    )


@blueprint.post("/<name:agent>/<name:session>/disconnect")
def disconnect(app: str, agent: str, session: str) -> ResponseReturnValue:
    answer = backend().client().writer(app, agent, session).disconnect(request_id=given("request"))
    if answer.swept:
        aborted = answer.tx_id if answer.kept else None
        done = url_for(".index", app=app, released=answer.released, aborted=aborted)
    else:
        done = url_for(".index", app=app, absent=1)
    return redirect(done, HTTPStatus.SEE_OTHER)
