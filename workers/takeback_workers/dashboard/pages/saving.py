"""Saving a transaction, or a selection of them, as an archive."""

from http import HTTPStatus

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from takeback_workers.dashboard.backend import backend, succeeded
from takeback_workers.dashboard.query import given
from takeback_workers.dashboard.selection import SELECTING, as_arguments, fix_times, typed_fields

blueprint = Blueprint("saving", __name__)
blueprint.before_request(fix_times)


@blueprint.route("/apps/<name:app>/save", methods=["GET", "POST"])
def save(app: str) -> ResponseReturnValue:
    tx_id = given("tx")
    fields = {"tx": tx_id} if tx_id else typed_fields(SELECTING)
    if request.method != "POST":
        info, entry = (
            backend().client().describe_app(app),
            tx_id and backend().latest_entry(app, tx_id),
        )
        return render_template("save.html", app=info, entry=entry, selection=fields)
    tool = "save_transaction" if tx_id else "save_work"
    args = {**as_arguments(fields), "name": request.form.get("name", "").strip() or None}
    saved = succeeded(backend().operator(app).call(tool, args, request_id=given("request")))
    return redirect(url_for("archives.show", archive_id=saved["archiveId"]), HTTPStatus.SEE_OTHER)
