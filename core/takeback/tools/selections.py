"""Taking back, or saving, a selection of transactions in one step."""

import json
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Previewable, Written
from takeback.model.arguments import BasedOn, DryRun, Force, OnConflict, Text
from takeback.model.names import escape, writer_of
from takeback.model.ops import Insert, Move, Notes, Set, SubtreeOp, TreeOp, invert, tree_ops
from takeback.model.points import Selection
from takeback.model.refusals import invalid, refuse
from takeback.model.squash import squash
from takeback.model.values import Json, dumps, size_of
from takeback.model.wording import changes_of
from takeback.store.codec import decode_body, holds_bare_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.heads import Head
from takeback.store.journal import Entry, work_of
from takeback.store.scripts import Message
from takeback.tools.archives import Saved, Work, preview_archive, save
from takeback.tools.declaration import tool
from takeback.tools.history import Listed, has_meta, parse_cursor, read_entries, revision_range
from takeback.tools.planning import obstacles_to, planned_change, refusal_for
from takeback.tools.rewinding import entries_of, entries_to_rewind
from takeback.tools.routing import change, outcome_of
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


def _select(
    call: Call, selection: Selection, timeline: Timeline, revived: Container[str] = ()
) -> Flow[dict[str, Listed]]:
    """By id, newest first, the matching transactions that are in effect or undone.

    One that another of them has reverted is among them too, since the two only cancel out together.
    Each has its oldest entry in the selection's stretch of time. The `revived` count as in effect.
    """
    names = ["a" + escape(selection.agent_id)] if selection.agent_id else []
    request: Message = {"names": names, "limit": _SMALLEST_PAGE, **revision_range(timeline)}
    selected: dict[str, Listed] = {}
    while True:
        page, cursor = yield from read_entries(call, request)
        for entry in page:
            head = entry.header.head
            if head and head.tx_id in revived and entry.header.event != "undo":
                entry = entry._replace(state="in-effect")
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
    plan = partial(_plan_revert, call, args, revert_request([], args.force, args.on_conflict))
    reply = yield from planned_change(call, "revert", plan, args.based_on, args.dry_run)
    taken_back = {"reverted": reply["ops"], "transactions": reply["transactions"]}
    return {"skipped": [], **outcome_of(reply), **taken_back}


def _plan_revert(call: Call, args: RevertWork, options: Message, tries: int) -> Flow[Message]:
    """`options` force or skip. They come last, once no way has been found that needs neither."""
    timeline = yield from _locate(call, args)
    selected = yield from _select(call, args, timeline)
    whole = _to_take_back(args, selected, spare_pairs=False)
    if not whole:
        message = "No transaction that is in effect matches. See list_history for what there is."
        raise Refused("nothing-to-undo", message)
    yield from _check_based_on(call, args, timeline, whole)
    if not tries:
        return _revert_request(call, args, whole)
    undone = [tx_id for tx_id, entry in selected.items() if entry.state == "undone"]
    heads = [head for tx_id in whole + undone if (head := selected[tx_id].header.head)]
    # `last` is a way of undoing, so it meets the same obstacles as an undo of those steps would.
    if not args.last and (entries := (yield from entries_to_rewind(timeline, heads))):
        rewinding = {**_revert_request(call, args, whole), "entries": entries}
        with suppress(Refused):
            yield from change(call, "revert", dict(rewinding), dry_run=True)
            return rewinding
    # Taking a pair back can meet later work. That is no reason to refuse, or to overwrite it.
    tx_ids = _to_take_back(args, selected, spare_pairs=True) or whole
    return {**_revert_request(call, args, tx_ids), **options, "txIds": tx_ids}


def _check_based_on(
    call: Call, args: RevertWork, timeline: Timeline, tx_ids: list[str]
) -> Flow[None]:
    """Refuse if others have changed what is selected. The script sees only what it overwrites."""
    if args.based_on is None or not timeline.reaches(args.based_on):
        return
    later = yield from timeline.changes_since(args.based_on)
    taken, is_other = set(tx_ids), call.writer.__ne__
    # By the id of each transaction that was in effect then, the entry that has taken it back.
    gone: dict[str, Entry] = {}
    for entry in reversed(later):
        for tx_id in Head.decode(entry.stored_head).reverted_ids:
            gone[tx_id] = entry
        if entry.takes_back:
            gone[entry.tx_id] = entry
        else:
            gone.pop(entry.tx_id, None)
    changes = [entry for entry in later if entry.tx_id in taken]
    if args.last and gone:  # older work has moved up among the last
        then = yield from _select(call, args, timeline, revived=gone)
        changes += (gone[tx_id] for tx_id in then if tx_id in gone and tx_id not in taken)
    ops = [op for entry in changes for op in entry.ops]
    if obstacles := obstacles_to("changed-after", work_of(changes), ops, is_other):
        raise refusal_for(obstacles, timeline.revision)


def _revert_request(call: Call, selection: Selection, tx_ids: list[str]) -> Message:
    settings = call.store.settings
    if len(tx_ids) > settings.max_components_per_transaction:
        raise refuse("max-components", settings)
    what = tx_ids[0] if len(tx_ids) == 1 else f"{len(tx_ids)} transactions"
    name = f"revert {what}" + (f" by {selection.agent_id}" if selection.agent_id else "")
    return {
        **revert_request(tx_ids, False, None),
        "name": name[: settings.max_label_chars],
        "source": {"revertOf": tx_ids[0]} if len(tx_ids) == 1 else None,
        "isSelection": True,
    }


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
    heads = (entry.header.head for entry in selected.values())
    op_counts = {head.tx_id: head.op_count for head in heads if head}
    entries, _ = yield from entries_of(timeline, op_counts, since)
    return [op for entry in reversed(entries) for op in entry.ops]
