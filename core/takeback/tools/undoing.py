"""Tools that take a transaction back, or apply it again."""

from typing import Literal

from pydantic import Field

from takeback.model.answers import Changed, Previewable, Written
from takeback.model.arguments import Arguments, BasedOn, DryRun, Force, Id, OnConflict
from takeback.model.refusals import invalid
from takeback.model.values import Json
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.routing import change, outcome_of


class UndoOrRedo(Arguments):
    force: Force = False
    dry_run: DryRun = False
    based_on: BasedOn = None


class Undone(Previewable):
    undone: bool
    tx_id: str | None = None
    reverted: int = 0
    reason: str | None = None


@tool(
    Undone,
    "write-locked",
    role="committed → undone",
    flag="undone",
    destructive=True,
    positional=["force"],
    falsy_on="nothing-to-undo",
)
def undo(call: Call, args: UndoOrRedo) -> Flow[Json]:
    """Take back your newest transaction. Refused if that would lose someone's later change."""
    reply = yield from change(call, "undo", {"force": args.force}, args.based_on, args.dry_run)
    return {**outcome_of(reply), "undone": True, "reverted": reply["ops"]}


class Redone(Previewable):
    redone: bool
    tx_id: str | None = None
    reapplied: int = 0
    reason: str | None = None


@tool(
    Redone,
    "write-locked",
    role="undone → committed",
    flag="redone",
    destructive=True,
    positional=["force"],
    falsy_on="nothing-to-redo",
)
def redo(call: Call, args: UndoOrRedo) -> Flow[Json]:
    """Apply again the transaction that you undid last."""
    reply = yield from change(call, "redo", {"force": args.force}, args.based_on, args.dry_run)
    return {**outcome_of(reply), "redone": True, "reapplied": reply["ops"]}


class Rollback(Arguments):
    force: Force = False
    based_on: BasedOn = None


class RolledBack(Changed):
    rolled_back: bool
    reverted: int
    conflicts: list[Json] | None = None


@tool(
    RolledBack,
    "write-locked",
    role="drops the open one, and takes its changes back",
    flag="rolledBack",
    destructive=True,
    positional=["force"],
)
def rollback_transaction(call: Call, args: Rollback) -> Flow[Json]:
    """Drop the open transaction and take its changes back."""
    reply = yield from change(call, "rollback", {"force": args.force}, args.based_on)
    return {**outcome_of(reply), "rolledBack": True, "reverted": reply["ops"]}


def revert_request(
    tx_ids: list[str], force: bool, on_conflict: Literal["refuse", "skip"] | None
) -> Message:
    if force and on_conflict == "skip":
        raise invalid("onConflict", "skip leaves later work and force overwrites it, so give one")
    return {"txIds": tx_ids, "force": force, "skip": on_conflict == "skip"}


class RevertTransaction(Arguments):
    tx_id: Id
    force: Force = False
    on_conflict: OnConflict = None
    dry_run: DryRun = False
    based_on: BasedOn = None


class Reverted(Written, Previewable):
    reverted: int
    revert_of: str
    skipped: list[Json] = Field(default=[], description="With onConflict skip: what was left.")


@tool(Reverted, "write-locked", role="lands as a new one", destructive=True, positional=["force"])
def revert_transaction(call: Call, args: RevertTransaction) -> Flow[Json]:
    """Take back any transaction in the history, whoever made it, as a new undoable one."""
    request = revert_request([args.tx_id], args.force, args.on_conflict)
    request["name"] = f"revert {args.tx_id}"[: call.store.settings.max_label_chars]
    request["source"] = {"revertOf": args.tx_id}
    reply = yield from change(call, "revert", request, args.based_on, args.dry_run)
    return {"skipped": [], **outcome_of(reply), "reverted": reply["ops"], "revertOf": args.tx_id}
