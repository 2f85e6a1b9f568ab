"""What an operator can do. A GET shows the dry run, and a POST to the same address does it.

All arguments are in the address, where no browser rewrites them. So is the request id, so that a
second click, or a reload after an outage, is applied once.
"""

import hashlib
import json
import secrets
from http import HTTPStatus
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from takeback import parse_json
from takeback.results import Json
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.urls import from_segment
from takeback_workers.operators import write_and_step_aside

blueprint = Blueprint("actions", __name__)


@blueprint.app_template_global()
def new_request_id() -> str:
    return secrets.token_hex(8)


def _preview_or_do(app: str, tool: str, args: Json, **shown: Any) -> ResponseReturnValue:
    info, wanted = backend().client().describe_app(app), request.method == "POST"
    seen = None
    if not wanted or args.get("force"):
        answer = backend().operator(app).call(tool, {**args, "dryRun": True})
        if args.get("force"):
            # Force is for the changes that the operator saw, not for those made while they read.
            seen = hashlib.sha256(json.dumps(answer.get("changes")).encode()).hexdigest()[:16]
    if wanted and seen in (None, request.args.get("seen")):
        operator = backend().operator(app)
        answer = write_and_step_aside(
            operator, lambda: operator.call(tool, args, request_id=request.args.get("request"))
        )
        if answer["ok"]:
            done = url_for("pages.history", app=app, tx=answer["txId"], done=1)
            return redirect(done, HTTPStatus.SEE_OTHER)
    page = render_template("preview.html", app=info, answer=answer, seen=seen, **shown)
    return page, HTTPStatus.CONFLICT if wanted else HTTPStatus.OK


@blueprint.route("/apps/<name:app>/revert/<name:tx_id>", methods=["GET", "POST"])
def revert(app: str, tx_id: str) -> ResponseReturnValue:
    force = request.args.get("force") == "1"
    entries = backend().onlooker(app).list_history(limit=1, tx_id=tx_id).entries
    args = {"txId": tx_id, "force": force}
    return _preview_or_do(
        app, "revert_transaction", args, tx_id=tx_id, entries=entries, force=force
    )


@blueprint.route("/archives/<name:archive_id>/replay", methods=["GET", "POST"])
def replay(archive_id: str) -> ResponseReturnValue:
    args = {"archiveId": archive_id}
    if id_map := request.args.get("idMap", "").strip():
        args["idMap"] = parse_json(id_map, "idMap")
    archive = backend().onlooker().get_archive(archive_id).archive
    app = from_segment(request.args.get("app", ""))
    return _preview_or_do(app, "replay_transaction", args, archive=archive)


@blueprint.post("/apps/<name:app>/writers/<name:agent>/<name:session>/disconnect")
def disconnect(app: str, agent: str, session: str) -> ResponseReturnValue:
    stuck = backend().client().writer(app, agent, session)
    open_transaction = backend().client().list_transactions(app, agent, session).open
    released = stuck.disconnect(request_id=request.args.get("request")).released
    aborted = open_transaction.tx_id if open_transaction else None
    done = url_for("pages.writers", app=app, released=released, aborted=aborted)
    return redirect(done, HTTPStatus.SEE_OTHER)
