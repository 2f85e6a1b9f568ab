"""Writes that are worked out from a reading of the app, which may move on before they land."""

import json
from collections.abc import Callable

from takeback.errors import Refused
from takeback.model.authorship import Work
from takeback.model.conflicts import refusal_over
from takeback.model.ops import TreeOp
from takeback.model.values import Json
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.routing import change, declined

Planner = Callable[[int], Flow[Message]]
"""Reads the app and returns the request. It is told how many tries came before."""

_TRIES = 5
_MOST_CONFLICTS = 100
_PLAN_MAY_BE_STALE = ("changed-since", "unresolvable-target", "duplicate-id", "already-undone")


def planned_change(
    call: Call, script: str, plan: Planner, based_on: int | None, dry_run: bool
) -> Flow[Message]:
    """Plan again while that gives another request. Only the last refusal leaves a receipt."""
    previous = None
    for earlier_tries in range(_TRIES):
        request = None
        try:
            request = yield from plan(earlier_tries)
            if request == previous:
                break
            tentative = {**request, "tentative": True}
            return (yield from change(call, script, tentative, based_on, dry_run))
        except Refused as refused:
            refusal, previous = refused, request
            if request is None or refused.reason not in _PLAN_MAY_BE_STALE:
                break
    # A caller with `seen` has now been shown the change, and may go on under the same request id.
    if dry_run or (call.seen and request and refusal.reason == "changed-since"):
        raise refusal
    # If the request was applied before, this gives its answer instead.
    return (yield from change(call, script, declined({}, refusal)))


def obstacles_to(
    cause: str, work: Work, ops: list[TreeOp], is_other: Callable[[str], bool]
) -> list[Json]:
    """What `ops` would take back of others' `work`, in the form that scripts give obstacles."""
    return [
        {
            "cause": cause,
            "componentId": component_id,
            "property": aspect if aspect.startswith('"') else json.dumps("parentId"),
            "changedBy": author.writer,
            "changedIn": author.tx_id or None,
            "opIndex": index,
        }
        for index, component_id, aspect, author in work.obstacles(ops, is_other)
    ]


def refusal_for(obstacles: list[Json], revision: int) -> Refused:
    return refusal_over({"conflicts": obstacles[:_MOST_CONFLICTS], "revision": revision})
