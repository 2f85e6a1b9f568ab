"""An app's history, and one transaction in it."""

from http import HTTPStatus

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from takeback import Refused
from takeback.results import History
from takeback_workers.dashboard.backend import backend, succeeded
from takeback_workers.dashboard.query import PAGE_SIZE, given, here
from takeback_workers.dashboard.selection import SELECTING, as_arguments, typed_fields

blueprint = Blueprint("history", __name__, url_prefix="/apps/<name:app>")

_ENTRIES_PER_PAGE = 20
_OPS_PER_PAGE = 4000


@blueprint.get("/history")
def index(app: str) -> ResponseReturnValue:
    info, agents = backend().client().describe_app(app), backend().client().list_agents(app)
    filters = typed_fields((*SELECTING, "component", "property", "tx"))
    problem = None
    try:
        page = _page(app, filters)
    except Refused as refusal:
        page, problem = History(entries=[], cursor=None), refusal.message
    similar = _agents_like(filters.get("agent"), agents)
    if not page.entries and (meant := _as_meant(filters, similar)) != filters:
        return redirect(here(**meant))
    html = render_template(
        "history.html",
        app=info,
        page=page,
        problem=problem,
        filters=filters,
        is_selection=not problem and filters.keys() <= set(SELECTING),
        agents=agents,
        similar_agents=similar,
        done=backend().latest_entry(app, tx_id) if (tx_id := given("done")) else None,
    )
    if page.cursor and not page.entries:
        # A filter that the journal has no index for is searched a stretch at a time.
        return html, {"Refresh": f"0; url={here(cursor=page.cursor)}"}
    return html, HTTPStatus.BAD_REQUEST if problem else HTTPStatus.OK


def _page(app: str, filters: dict[str, str]) -> History:
    paging = {"cursor": given("cursor"), "limit": _ENTRIES_PER_PAGE, "maxOps": _OPS_PER_PAGE}
    args = {**as_arguments(filters), **paging, "changes": True}
    answer = backend().onlooker(app).call("list_history", args)
    return History.model_validate(succeeded(answer))


def _agents_like(typed: str | None, agents: list[str]) -> list[str]:
    if typed is None or typed in agents:
        return []
    if typed.strip() in agents:
        return [typed.strip()]
    return [name for name in agents if typed.strip().casefold() in name.casefold()][:PAGE_SIZE]


def _as_meant(filters: dict[str, str], similar_agents: list[str]) -> dict[str, str]:
    """For filters that found nothing: without stray spaces, and with a part of a name completed."""
    meant = {name: text if name == "agent" else text.strip() for name, text in filters.items()}
    if len(similar_agents) == 1:
        meant["agent"] = similar_agents[0]
    return meant


@blueprint.get("/transactions/<name:tx_id>")
def transaction(app: str, tx_id: str) -> str:
    info = backend().client().describe_app(app)
    events = backend().onlooker(app).list_history(tx_id=tx_id, changes=True).entries
    if not events:
        abort(HTTPStatus.NOT_FOUND, f"The history has no {tx_id}. It may have been trimmed away.")
    revision = request.args.get("revision", type=int)
    entry = next((each for each in events if each.revision == revision), events[-1])
    return render_template("transaction.html", app=info, entry=entry, events=events)
