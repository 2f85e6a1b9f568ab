"""Taking back one transaction, or the work of an agent, a session or a time range."""

from http import HTTPStatus

from flask import Blueprint, redirect, render_template
from flask.typing import ResponseReturnValue

from takeback import Refused
from takeback.results import Json
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.confirmation import preview_or_confirm
from takeback_workers.dashboard.query import given, here
from takeback_workers.dashboard.selection import (
    SELECTING,
    as_arguments,
    fix_times,
    typed_fields,
)

blueprint = Blueprint("reverting", __name__, url_prefix="/apps/<name:app>")
blueprint.before_request(fix_times)


def _on_conflict() -> Json:
    return {"onConflict": "skip"} if given("leave") else {}


@blueprint.route("/revert/<name:tx_id>", methods=["GET", "POST"])
def revert(app: str, tx_id: str) -> ResponseReturnValue:
    info, args = backend().client().describe_app(app), {"txId": tx_id, **_on_conflict()}
    shown = {"tx_id": tx_id, "entry": backend().latest_entry(app, tx_id)}
    return preview_or_confirm(info, "revert_transaction", args, "revert.html", **shown)


@blueprint.route("/take-back", methods=["GET", "POST"])
def take_back(app: str) -> ResponseReturnValue:
    info, agents = backend().client().describe_app(app), backend().client().list_agents(app)
    if (typed := given("agent")) and typed not in agents and typed.strip() in agents:
        return redirect(here(agent=typed.strip()))
    try:
        selection = as_arguments(typed_fields(SELECTING))
    except Refused as refusal:
        page = render_template("take_back.html", app=info, agents=agents, problem=refusal.message)
        return page, HTTPStatus.BAD_REQUEST
    if not selection:
        return render_template("take_back.html", app=info, agents=agents)
    args = selection | _on_conflict()
    return preview_or_confirm(info, "revert_work", args, "take_back.html", agents=agents)
