"""Changing a tree in two steps: a GET shows the dry run, and a POST does what was shown.

All arguments are in the address, where no browser rewrites them. The confirmation adds three:

- `request`, the request id, so that a second click or a resend after an outage is applied once;
- `basedOn`, the preview's revision, so that no other writer's later change is overwritten;
- `seen`, a digest of what the preview showed to be overwritten. It covers what `basedOn` cannot
  see: a person's direct edit of a hosted tree, and another operator, who is the same writer.
"""

import hashlib
import json
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from takeback import Refused, Writer
from takeback.results import AppInfo, Json
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.changes import later_work_first
from takeback_workers.dashboard.later_work import agents_behind, later_work
from takeback_workers.dashboard.query import given
from takeback_workers.operators import write_and_step_aside


def preview_or_confirm(
    app: AppInfo, tool: str, args: Json, template: str, **shown: Any
) -> ResponseReturnValue:
    operator = backend().operator(app.name)
    args = {**args, "force": True} if given("force") else args
    answer = _confirm(operator, tool, args) if request.method == "POST" else None
    if answer and answer["ok"]:
        return redirect(_after(app, answer["txId"]), HTTPStatus.SEE_OTHER)
    answer = answer or operator.call(tool, {**args, "dryRun": True})
    obstacles = answer.get("conflicts") or answer.get("skipped") or []
    later = later_work(app, obstacles)
    marked = [id for each in later.rows for id in each.component_ids]
    shown |= {
        "later": later,
        "later_agents": agents_behind(obstacles),
        "changes": later_work_first(answer.get("changes") or [], app, marked),
    }
    page = render_template(template, app=app, answer=answer, seen=_digest(answer), **shown)
    return page, HTTPStatus.CONFLICT if request.method == "POST" else HTTPStatus.OK


def _confirm(operator: Writer, tool: str, args: Json) -> Json | None:
    """The tool's answer, or None if the preview is out of date."""
    revision = request.args.get("basedOn", 0, type=int)
    if tool == "revert_work":
        # What a busy agent has done since the preview is not part of what was confirmed.
        args = {"until": {"revision": revision}, **args}
    is_as_shown = _digest(operator.call(tool, {**args, "dryRun": True})) == given("seen")
    if not (is_as_shown or _was_sent(operator)):
        return None
    bound = {**args, "basedOn": revision}
    answer = write_and_step_aside(
        operator, lambda: operator.call(tool, bound, request_id=given("request"))
    )
    return None if answer.get("reason") in ("changed-since", "request-id-reused") else answer


def _was_sent(operator: Writer) -> bool:
    """Whether this confirmation has arrived before, so that sending it gives its first answer.

    If not, a harmless call uses up its request id, and a delayed copy can no longer be applied.
    """
    try:
        operator.release_locks(request_id=given("request"))
    except Refused as refusal:
        return refusal.reason == "request-id-reused"
    return False


def _digest(answer: Json) -> str:
    """Leaves out what differs between two dry runs of the same work: order, indexes, new ids."""
    archived_id = {new: old for old, new in answer.get("idMap", {}).items()}
    overwritten = [
        (
            change["kind"],
            archived_id.get(change["id"], change["id"]),
            change.get("property"),
            change["before"]["parentId"] if change["kind"] == "move" else change["before"],
        )
        if "before" in change
        else (change["kind"], change.get("property"))
        for change in answer.get("changes") or ()
    ]
    text = json.dumps([answer["ok"], sorted(map(json.dumps, overwritten))])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _after(app: AppInfo, tx_id: str) -> str:
    """The history, with the filters that it had when the operator left it."""
    query = (given("filters"), urlencode({"done": tx_id}))
    return f"{url_for('history.index', app=app.name)}?{'&'.join(filter(None, query))}"
