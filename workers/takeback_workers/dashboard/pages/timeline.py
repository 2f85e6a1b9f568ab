"""An app's past: its timeline, the tree at a point, checkpoints, and restoring."""

from http import HTTPStatus
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from takeback import Refused
from takeback.internal import MAX_PAGE_SIZE
from takeback.results import AppInfo, Checkpoint, Json
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.chart import Chart, Column, chart
from takeback_workers.dashboard.confirmation import preview_or_confirm
from takeback_workers.dashboard.display import clock
from takeback_workers.dashboard.pages.tree import tree_view
from takeback_workers.dashboard.query import given, paged
from takeback_workers.dashboard.selection import fix_times, point_of

blueprint = Blueprint("timeline", __name__, url_prefix="/apps/<name:app>")
blueprint.before_request(fix_times)

_STEPS, _OPS = 40, 10_000
_SINCE = {"set": "changed", "patch": "changed", "move": "moved", "remove": "removed"}


@blueprint.get("/timeline")
def show(app: str) -> ResponseReturnValue:
    info, checkpoints = backend().client().describe_app(app), _checkpoints(app)
    drawn, cursor = _chart(info, checkpoints)
    shown = {"app": info, "chart": drawn, "cursor": cursor, "checkpoints": paged(checkpoints)}
    shown["made"] = next((each for each in checkpoints if each.name == given("made")), None)
    try:
        past = _past(info, point_of(at), drawn) if (at := given("at")) else {}
    except Refused as refusal:
        page = render_template("timeline.html", **shown, problem=refusal.message)
        return page, HTTPStatus.BAD_REQUEST
    return render_template("timeline.html", **shown, **past)


def _checkpoints(app: str) -> list[Checkpoint]:
    """Newest first."""
    reader = backend().onlooker(app)
    page = reader.list_checkpoints(limit=MAX_PAGE_SIZE)
    found = page.checkpoints
    while page.cursor:
        page = reader.list_checkpoints(cursor=page.cursor, limit=MAX_PAGE_SIZE)
        found += page.checkpoints
    return found


def _chart(app: AppInfo, checkpoints: list[Checkpoint]) -> tuple[Chart, str | None]:
    """A page of the history with its checkpoints, and the cursor to earlier steps."""
    page = backend().onlooker(app.name).list_history(given("cursor"), _STEPS, max_ops=_OPS)
    revisions = [entry.revision for entry in page.entries] or [0]
    first = min(revisions) if page.cursor else 0
    last = max(revisions) if given("cursor") else app.revision
    within = [each for each in checkpoints if first <= each.revision <= last][:_STEPS]
    steps = [entry for entry in page.entries if entry.labels]
    return chart(steps, within, None if page.cursor else app.created_at), page.cursor


def _past(app: AppInfo, point: Json, drawn: Chart) -> dict[str, Any]:
    mirror, difference = backend().mirrors.look_back(backend().client(), app, point)
    return {
        **tree_view(mirror),
        "point": point,
        "point_name": _name_of(point),
        "chosen": next((each for each in drawn.columns if _is_at(each, point)), None),
        "difference": difference,
        "marks": {
            change["id"]: f"{_SINCE[change['kind']]} since"
            for change in difference
            if change["kind"] in _SINCE
        },
    }


def _is_at(column: Column, point: Json) -> bool:
    if column.checkpoint:
        return column.checkpoint == point.get("checkpoint")
    return column.revision == point.get("revision")


def _name_of(point: Json) -> str:
    ((kind, value),) = point.items()
    if kind == "time":
        return clock(value)
    return "the start" if value == 0 else f"{kind} {value}"


@blueprint.post("/checkpoints")
def create_checkpoint(app: str) -> ResponseReturnValue:
    name = request.form.get("name", "").strip()
    backend().operator(app).create_checkpoint(name, request_id=given("request"))
    return redirect(url_for(".show", app=app, made=name), HTTPStatus.SEE_OTHER)


@blueprint.post("/checkpoints/<name:name>/delete")
def delete_checkpoint(app: str, name: str) -> ResponseReturnValue:
    backend().operator(app).delete_checkpoint(name, request_id=given("request"))
    return redirect(url_for(".show", app=app), HTTPStatus.SEE_OTHER)


@blueprint.route("/restore", methods=["GET", "POST"])
def restore(app: str) -> ResponseReturnValue:
    if not (at := given("at")):
        abort(HTTPStatus.BAD_REQUEST, "Choose a point on the timeline to restore.")
    info, point = backend().client().describe_app(app), point_of(at)
    args = {"to": point, "rootId": given("root")}
    return preview_or_confirm(info, "restore", args, "restore.html", point_name=_name_of(point))
