"""Taking back, or saving, a selection of transactions in one step."""

import json
from dataclasses import replace

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Previewable, Written
from takeback.model.arguments import BasedOn, DryRun, Force, OnConflict, Text
from takeback.model.compiler import invalid
from takeback.model.names import escape, writer_of
from takeback.model.ops import Insert, Move, Notes, Set, SubtreeOp, TreeOp, invert, tree_ops
from takeback.model.points import Selection
from takeback.model.refusals import refuse
from takeback.model.squash import squash
from takeback.model.values import Json, dumps, size_of
from takeback.model.wording import changes_of
from takeback.store.codec import decode_body, holds_bare_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.heads import Head
from takeback.store.journal import ENTRIES_PER_PAGE
from takeback.store.scripts import Message
from takeback.tools.archives import Saved, Work, preview_archive, save
from takeback.tools.declaration import tool
from takeback.tools.history import Listed, has_meta, parse_cursor, read_entries, revision_range
from takeback.tools.planning import planned_change
from takeback.tools.routing import outcome_of
from takeback.tools.timeline import Timeline
from takeback.tools.undoing import revert_request
from takeback.tools.writing import checked_meta

_SMALLEST_PAGE, _LARGEST_PAGE = 10, 1000


def _matches(selection: Selection, entry: Listed, head: Head) -> bool:
    if entry.state == "open" or holds_bare_ops(entry.body):
        return False
    if selection.last and (head.is_revert or entry.state != "in-effect"):
        return False
    if selection.session_id not in (None, writer_of(entry.header.writer)["sessionId"]):
        return False
    return not selection.meta or has_meta(entry.header, selection.meta)


def _select(call: Call, selection: Selection, timeline: Timeline) -> Flow[dict[str, Listed]]:
    """By id, newest first, the matching transactions that are in effect or undone.

    One that another of them has reverted is among them too, since the two only cancel out together.
    Each has its oldest entry in the selection's stretch of time.
    """
    names = ["a" + escape(selection.agent_id)] if selection.agent_id else []
    request: Message = {"names": names, "limit": _SMALLEST_PAGE, **revision_range(timeline)}
    selected: dict[str, Listed] = {}
    while True:
        page, cursor = yield from read_entries(call, request)
        for entry in page:
            head = entry.header.head
            if not head or not _matches(selection, entry, head):
                continue
            if entry.state == "reverted" and entry.reverted_by not in selected:
                continue
            needs_ops = entry.reverted_by or head.reverted_ids
            selected[head.tx_id] = entry if needs_ops else entry._replace(body=b"")
            if len(selected) == selection.last:
                return selected
        if cursor is None:
            return selected
        request["epoch"], request["from"] = parse_cursor(cursor)
        request["limit"] = min(4 * request["limit"], _LARGEST_PAGE)


def _to_take_back(
    selection: Selection, selected: dict[str, Listed], spare_pairs: bool
) -> list[str]:
    """A pair is a revert and what it took back exactly. Together they do nothing."""
    reverted: dict[str | None, list[Listed]] = {}
    for entry in selected.values():
        reverted.setdefault(entry.reverted_by, []).append(entry)
    taken: dict[str, None] = {}
    for tx_id, entry in selected.items():
        if entry.state == "undone" or (entry.reverted_by and entry.reverted_by not in taken):
            continue
        # One that was undone after `since` and then redone is as it was at that point.
        if selection.since and entry.header.event == "undo":
            continue
        if not (spare_pairs and tx_id in reverted and _is_exact(entry, reverted[tx_id])):
            taken[tx_id] = None
    return list(taken)


def _is_exact(revert: Listed, targets: list[Listed]) -> bool:
    """Whether it skipped nothing, and overwrote nobody else's work."""
    inverses = [op for each in targets for op in invert(tree_ops(decode_body(each.body)))]
    return list(map(_effect, inverses)) == list(map(_effect, tree_ops(decode_body(revert.body))))


def _effect(op: TreeOp) -> tuple[object, ...]:
    """What an op does, apart from indexes, which others' work shifts."""
    if isinstance(op, Move):
        return op.id, op.old_parent, op.parent
    if isinstance(op, SubtreeOp):
        return type(op), op.parent, op.nodes
    return op.id, op.changes if isinstance(op, Set) else op.edits


def _locate(call: Call, selection: Selection) -> Flow[Timeline]:
    return Timeline.locate(call, {"since": selection.since, "until": selection.until})


class RevertWork(Selection):
    on_conflict: OnConflict = None
    force: Force = False
    dry_run: DryRun = False
    based_on: BasedOn = None


class WorkReverted(Written, Previewable):
    reverted: int
    transactions: list[str] = Field(description="The ids of those taken back, newest first.")
    skipped: list[Json] = Field(default=[], description="With onConflict skip: what was left.")


@tool(WorkReverted, "write-locked", role="lands as a new one", destructive=True)
def revert_work(call: Call, args: RevertWork) -> Flow[Json]:
    """Take back a selection of transactions, such as all that one agent did since a point, as one
    new transaction that you can undo. Others' work stays."""
    checked_meta(call, args.meta)
    if not args.narrows:
        raise invalid(
            "agentId", "give at least one of agentId, sessionId, since, until, meta, last"
        )
    options, settings = revert_request([], args.force, args.on_conflict), call.store.settings

    def plan(earlier_tries: int) -> Flow[Message]:
        selected = yield from _select(call, args, (yield from _locate(call, args)))
        # Taking a pair back can meet later work. That is no reason to refuse, or to overwrite it.
        tx_ids = _to_take_back(args, selected, spare_pairs=args.force or earlier_tries > 0)
        tx_ids = tx_ids or _to_take_back(args, selected, spare_pairs=False)
        if not tx_ids:
            message = (
                "No transaction that is in effect matches. See list_history for what there is."
            )
            raise Refused("nothing-to-undo", message)
        if len(tx_ids) > settings.max_components_per_transaction:
            raise refuse("max-components", settings)
        what = tx_ids[0] if len(tx_ids) == 1 else f"{len(tx_ids)} transactions"
        name = f"revert {what}" + (f" by {args.agent_id}" if args.agent_id else "")
        source = {"revertOf": tx_ids[0]} if len(tx_ids) == 1 else None
        return {
            **options,
            "txIds": tx_ids,
            "name": name[: settings.max_label_chars],
            "source": source,
        }

    reply = yield from planned_change(call, "revert", plan, args.based_on, args.dry_run)
    taken_back = {"reverted": reply["ops"], "transactions": reply["transactions"]}
    return {"skipped": [], **outcome_of(reply), **taken_back}


class SaveWork(Selection):
    name: Text | None = None
    dry_run: DryRun = False


class WorkSaved(Saved):
    changes: list[Json] | None = Field(default=None, description="With dryRun: what it would hold.")


@tool(WorkSaved, "write-locked", role="composition: copies many to one archive", flag="saved")
def save_work(call: Call, args: SaveWork) -> Flow[Json]:
    """Keep the net effect of a selection of transactions as one archive, to replay in any app.
    With no selection, that is everything that was done here."""
    checked_meta(call, args.meta)
    if not args.dry_run:
        return (yield from save(call, args.name, lambda: _net_work(call, args)))
    work = yield from _net_work(call, args)
    return {**preview_archive(call, args.name, work), "changes": changes_of(work.ops, call.shape)}


def _net_work(call: Call, selection: Selection) -> Flow[Work]:
    timeline = yield from _locate(call, selection)
    if not selection.narrows:
        timeline.require_reach(0, "since")
    selected = yield from _select(call, selection, timeline)
    ops = yield from _ops_in_order(timeline, selected)
    net, most_bytes = squash(ops), call.store.settings.max_op_payload_bytes
    if not net:
        problem = "the selected transactions cancel out" if ops else "no transaction matches"
        raise Refused(
            "empty-transaction", f"There is nothing to save: {problem}. See list_history."
        )
    if any(_bytes_of(op) > most_bytes for op in net if isinstance(op, Insert)):
        net = ops  # many creates would fold into one that is too large to replay
    standing = [entry.header for entry in selected.values() if entry.state != "undone"]
    newest, *earlier = standing or [entry.header for entry in selected.values()]
    assert newest.head is not None
    members = json.loads(newest.head.meta or "{}").items()
    shared = {
        key: value
        for key, value in members
        if all(has_meta(each, {key: value}) for each in earlier)
    }
    head = newest.head._replace(
        name=None if earlier else newest.head.name,
        committed_at=newest.at,
        meta=dumps(shared) if shared else None,
    )
    # What a redo gave back to others is part of the effect here, so ops keep only their types.
    return Work(
        head,
        [replace(op, notes=op.notes and Notes(types=op.notes.types)) for op in net],
        newest.writer,
    )


def _bytes_of(op: Insert) -> int:
    return sum(map(size_of, [*op.nodes[::3], *op.nodes[2::3]])) + 8 * len(op.nodes)


def _ops_in_order(timeline: Timeline, selected: dict[str, Listed]) -> Flow[list[TreeOp]]:
    """Every op of these transactions as it reached the tree, their undos and redos included.

    Open transactions interleave, and an index counts siblings that were undone later. So only the
    journal's own order gives the same tree again.
    """
    since = timeline.moments["since"].revision if "since" in timeline.moments else 0
    unseen = {
        tx_id: entry.header.head.op_count for tx_id, entry in selected.items() if entry.header.head
    }
    calls: list[list[TreeOp]] = []
    upto = timeline.revision
    while unseen and upto > since and timeline.reaches(upto - 1):
        after = max(upto - ENTRIES_PER_PAGE, since)
        for entry in reversed((yield from timeline.read_changes(after, upto))):
            if entry.tx_id in selected:
                calls.append(entry.ops)
            if entry.tx_id in unseen and entry.event not in ("undo", "redo", "rollback"):
                unseen[entry.tx_id] -= len(entry.ops)
                if unseen[entry.tx_id] <= 0:
                    del unseen[entry.tx_id]
        upto = after
    return [op for ops in reversed(calls) for op in ops]
