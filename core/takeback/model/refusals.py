"""The words for each refusal that a script gives: the cause, and what to do."""

import difflib
import json
from datetime import UTC, datetime
from typing import Any

from takeback.errors import Refused
from takeback.model.conflicts import refusal_over
from takeback.model.names import writer_of
from takeback.model.values import pointer
from takeback.settings import Settings

_MESSAGES = {
    "unknown-app": "There is no app named {app!r}. Create it, or see list_apps.",
    "unsupported-format": (
        "This data is stored in format {format}, which a newer Takeback wrote. Upgrade this node."
    ),
    "request-id-reused": "This request id was used with other arguments. Use a new one.",
    "conflict": (
        "{lockedId!r} is locked by {heldBy[agentId]} / {heldBy[sessionId]}. Work on another"
        " subtree, or try again once that writer has released its locks or they have expired."
    ),
    "unresolvable-target": (
        "There is no component {componentId!r} in the tree. Read the tree for the current ids."
    ),
    "duplicate-id": "The id {componentId!r} is in use. Choose another, or leave the id out.",
    "changed-since": (
        "{property!r} of {componentId!r} has changed since, and that change would be lost."
        " Pass force to overwrite it."
    ),
    "future-revision": "basedOn: the app is only at revision {revision}. Read it again.",
    "out-of-scope": (
        "Your scope allows writes only in {subtree!r}, and this write to {componentId!r} would"
        " change something outside it."
    ),
    "patch-path-missing": "Nothing is at {path!r}, or at its parent. Read the property again.",
    "patch-test-failed": "The patch's test of {path!r} failed. Read the property again.",
    "patched-value-too-large": (
        "With {path!r}, the property would be over {settings.max_reverse_payload_bytes} bytes"
        " (max_reverse_payload_bytes). Spread the data over several properties."
    ),
    "patched-value-too-deep": "The value at {path!r} would be nested deeper than max_nesting.",
    "patch-too-costly": (
        "At {path!r}, this call's patches have gone through more data than one call may. Patch"
        " fewer large values at a time, or set the whole value."
    ),
    "no-parent": "{componentId!r} has no parent: it cannot be moved, nor a root removed.",
    "own-ancestor": "parentId: {componentId!r} cannot be moved into itself or a descendant.",
    "link-cycle": "That would make a cycle: {componentId!r} would be named inside itself.",
    "slot-needed": "slot: say which slot of {componentId!r} is meant. The choices are {slots}.",
    "slot-taken": (
        "slot: {slot!r} of {componentId!r} holds one child, and has one. Remove or move that first."
    ),
    "slot-in-other-use": (
        "slot: {componentId!r} holds something else where {slot!r} would be, such as a template."
        " Choose another slot, or write it again with replace_component."
    ),
    "not-hosted": (
        "The tree of {app!r} lives in Redis. It cannot be hosted, and its only methods are"
        " add [config] and destroy [true]."
    ),
    "other-app-name": "{app!r} was first hosted under another appName. Use a new id.",
    "not-transient": "{app!r} is a lasting app, so a transient host cannot take it over.",
    "bare-transaction": (
        "This transaction was recorded through the bare stacks, so only they can take it back."
    ),
    "transaction-already-open": (
        "Transaction {txId} is open. Commit it, roll it back or abort it first."
    ),
    "transaction-timed-out": (
        "Transaction {txId} was idle for too long and has timed out, so this call did nothing."
        " Its changes are still in the tree: revert_transaction takes them back."
    ),
    "block-has-ended": (
        "This block's transaction {txId} has ended, perhaps with its session, so the write would"
        " not be part of it. Its earlier changes are still in the tree."
    ),
    "no-open-transaction": "No transaction is open. Begin one first.",
    "empty-transaction": "The transaction has no ops, so nothing was recorded.",
    "nothing-to-undo": "This writer has nothing to undo.",
    "nothing-to-redo": "This writer has nothing to redo.",
    "transaction-not-found": (
        "No such transaction is at hand. See list_transactions or list_history for the ids;"
        " one that is open, undone or aborted cannot be saved."
    ),
    "transaction-still-open": (
        "{txId} is still open. Its writer can roll it back. Anyone can revert it once it has been"
        " committed, has timed out, or its writer has been disconnected."
    ),
    "transaction-trimmed": (
        "No such transaction is in the history. Older history was trimmed, and what is left starts"
        " at {since}. An app keeps journal_max_bytes of it; see `takeback app configure`."
    ),
    "already-undone": "Its writer has undone or rolled back this transaction already.",
    "history-trimmed": (
        "{field}: the history from that point on has been trimmed. The oldest point left is"
        " revision {oldestRevision}, at {since}. A checkpoint can be restored at any age."
    ),
    "future-point": "{field}: the app is only at revision {revision}.",
    "future-time": (
        "{field}: that time is in the future. Times are milliseconds since 1970; it is now {now},"
        " and the app is at revision {revision}."
    ),
    "checkpoint-exists": (
        "There is a checkpoint {name!r} already, at revision {revision}. Choose another name, or"
        " delete it first."
    ),
    "checkpoint-not-found": "There is no checkpoint {name!r}. {advice}",
    "already-reverted": "{revertedBy} has reverted this transaction already.",
    "archive-not-found": "There is no such archive. See list_archives.",
    "archive-exists": (
        "A different archive is stored as {archiveId!r}. Delete it, or change the id in the file."
    ),
    "outcome-unknown": (
        "The app's host stopped while the method ran, so it may or may not have. Read the tree."
    ),
    "max-ops-per-transaction": (
        "A transaction holds at most {settings.max_ops_per_transaction} ops"
        " (max_ops_per_transaction). Commit, and go on in a new one."
    ),
    "max-components": (
        "A transaction creates, removes or changes at most"
        " {settings.max_components_per_transaction} components (max_components_per_transaction)."
        " Very many properties in one op count towards that."
        " Do it in several transactions, a subtree or a stretch of time each."
    ),
    "max-transaction-bytes": (
        "A transaction holds at most {settings.max_transaction_bytes} bytes with its reverses"
        " (max_transaction_bytes). Commit, and go on in a new one."
    ),
    "max-reverse-payload-bytes": (
        "What this op overwrites or removes is over {settings.max_reverse_payload_bytes} bytes"
        " (max_reverse_payload_bytes), so it could not be undone. Do it in smaller parts."
    ),
    "max-tree-depth": (
        "The tree would be more than {settings.max_tree_depth} levels deep (max_tree_depth)."
    ),
    "max-label-length": (
        "name is longer than {settings.max_label_chars} characters (max_label_chars)."
    ),
}

# These causes have a message of their own, but callers see them under a broader reason.
_REASONS = {
    "block-has-ended": "no-open-transaction",
    "no-parent": "invalid-arguments",
    "own-ancestor": "invalid-arguments",
    "link-cycle": "invalid-arguments",
    "slot-needed": "invalid-arguments",
    "slot-taken": "invalid-arguments",
    "slot-in-other-use": "invalid-arguments",
    "other-app-name": "invalid-arguments",
    "not-transient": "invalid-arguments",
    "not-hosted": "invalid-arguments",
    "bare-transaction": "invalid-arguments",
    "max-tree-depth": "max-nesting",
    "future-revision": "invalid-arguments",
    "future-point": "invalid-arguments",
    "future-time": "invalid-arguments",
    "patch-path-missing": "patch-failed",
    "patch-test-failed": "patch-failed",
    "patched-value-too-large": "max-op-payload-bytes",
    "patched-value-too-deep": "max-nesting",
    "patch-too-costly": "max-op-payload-bytes",
    "transaction-still-open": "transaction-not-found",
    "transaction-trimmed": "transaction-not-found",
    "already-reverted": "already-undone",
}


def refusal_from(reply: dict[str, Any], app: str, settings: Settings) -> Refused:
    details = dict(reply)
    cause = details.pop("reason")
    if "message" in details:  # worded already, by a policy or a target
        return Refused(cause, details.pop("message"), **json.loads(details.get("details", "{}")))
    if cause == "obstacles":
        return refusal_over(reply)
    for internal in ("attempt", "wasHeld", "script"):
        details.pop(internal, None)
    if "steps" in details:
        details["path"] = pointer(details.pop("steps"))
    for name in ("heldBy", "changedBy"):
        if name in details:
            details[name] = writer_of(details[name])
    for name in ("property", "expected", "found"):
        if text := details.pop(name, ""):
            details[name] = json.loads(text)
    advice = _checkpoint_advice(details) if cause == "checkpoint-not-found" else ""
    since = datetime.fromtimestamp(
        details.get("historySince", details.get("oldestTime", 0)) // 1000, UTC
    ).isoformat()
    message = _MESSAGES[cause].format(
        app=app, settings=settings, since=since, advice=advice, **details
    )
    if by := details.get("changedBy"):
        message += f" {by['agentId']} / {by['sessionId']} changed it, in {details['changedIn']}."
    return Refused(_REASONS.get(cause, cause), message, **details)


def _checkpoint_advice(details: dict[str, Any]) -> str:
    names = details.pop("names")
    if close := difflib.get_close_matches(details["name"], names, 1):
        return f"Did you mean {close[0]!r}?"
    return f"The newest is {names[0]!r}; see list_checkpoints." if names else "This app has none."


def invalid(field: str, problem: str) -> Refused:
    return Refused("invalid-arguments", f"{field}: {problem}.", field=field)


def refuse(cause: str, settings: Settings) -> Refused:
    """One of the same refusals, found before a script was asked."""
    return refusal_from({"reason": cause}, "", settings)


def as_reply(refusal: Refused) -> dict[str, Any]:
    """A refusal in the form that a script stores and `refusal_from` reads."""
    details = json.dumps(refusal.details)
    return {"reason": refusal.reason, "message": refusal.message, "details": details}
