"""Follows one app's journal on the model of the rules about later work."""

from collections import deque

from tests.soak.plan import TREE
from tests.support.model import Model
from tests.support.model_parts import (
    ABSENT,
    IN_EFFECT,
    OPEN,
    Impossible,
    Transaction,
    cells_of,
)

OVERWRITTEN = "later work overwritten without force"
MISPLACED = "siblings that changed sides"
WRONG_WAY_BACK = "wrong result of an undo, redo, rollback or revert"
NEEDLESS = "refusal without an obstacle"

_EVENT_OF_TOOL = {
    "undo": "undo",
    "redo": "redo",
    "rollback_transaction": "rollback",
    "revert_transaction": "revert",
}
_NOTHING_LEFT = "nothing left to do"
_OBSTRUCTED = ("changed-since", "unresolvable-target", "duplicate-id", "already-undone")


def is_obstructed(call):
    """Whether a call to take work back, or do it again, did not."""
    is_refused = call.tool in _EVENT_OF_TOOL and (call.answer or {}).get("reason") in _OBSTRUCTED
    return is_refused or call.is_idle


class Authors:
    """`journalled` is the tree that the journal's own changes lead to.

    `refusals` are the calls that were obstructed, each with its session.
    """

    def __init__(self, journalled, refusals, report):
        self._model, self._journalled, self._report = Model(TREE), journalled, report
        self._transactions = {}
        self._refusals = deque(sorted(refusals, key=lambda refusal: refusal[0].at))
        self._unexplained = []

    def explain_refusals(self, until):
        """The tree stays as it is until then. A refused call needs an obstacle while it ran."""
        while self._refusals and self._refusals[0][0].at <= until:
            self._unexplained.append(self._refusals.popleft())
        unexplained, self._unexplained = self._unexplained, []
        for call, session in unexplained:
            if call.answer.get("reason", _NOTHING_LEFT) in self._reasons_against(call, session):
                continue
            if call.answer["at"] < until:
                self._report(NEEDLESS, f"{session.name}: {call}")
            else:
                self._unexplained.append((call, session))

    def follow(self, entry, call):
        """Call it once the journalled tree has the entry's changes."""
        if entry.tx_id is None:
            return
        model = self._model
        transaction = self._transactions.setdefault(entry.tx_id, Transaction(entry.agent, OPEN))
        model.start(entry.agent, entry.revision)
        try:
            if entry.event in _EVENT_OF_TOOL.values():
                self._take_back(entry.event, transaction, entry.reverted)
                self._judge(entry, call)
            else:
                earlier = len(transaction.edits)
                for change in entry.changes:
                    self._write(transaction, change)
                if call and "basedOn" in call.args:
                    self._spare(entry, transaction.edits[earlier:], call.args["basedOn"])
                if entry.event != "write" and transaction.state == OPEN:
                    transaction.state = IN_EFFECT
        except Impossible as impossible:
            self._report(WRONG_WAY_BACK, f"{entry} should have been {impossible}")
        model.locks.clear()

    def _spare(self, entry, edits, revision):
        """The edits must not overwrite or remove what another agent wrote after the revision."""
        for edit in edits:
            for each in edit.beneath.values() if edit.kind in ("set", "patch", "remove") else ():
                write = each.write
                if write and write.transaction.agent != entry.agent and write.made_at > revision:
                    self._report(OVERWRITTEN, f"{entry}, despite {write} in {write.made_at}")

    def _write(self, transaction, change):
        model, key = self._model, change["id"]
        match change["kind"]:
            case "set":
                values = {change["property"]: change.get("after", ABSENT)}
                model.set(transaction, key, cells_of(values))
            case "patch":
                cell = tuple(change["path"].split("/")[1:])
                model.set(transaction, key, {cell: change["after"]}, "patch")
            case "insert":
                place = change["parentId"], "items", change["index"]
                model.create(transaction, *place, change["after"])
            case "remove":
                model.remove(transaction, key)
            case "move":
                place = change["after"]["parentId"], "items", change["after"]["index"]
                model.move(transaction, key, *place)

    def _take_back(self, event, transaction, reverted):
        if event == "revert":
            targets = [self._transactions.get(tx_id) for tx_id in reverted]
            if any(target is None or target.state not in (IN_EFFECT, OPEN) for target in targets):
                raise Impossible("already-undone")
            return self._model.revert(transaction, targets)
        return (self._model.bring_back if event == "redo" else self._model.take_back)(transaction)

    def _judge(self, entry, call):
        model, journalled = self._model, self._journalled
        if model.verdict.obstacles and not (call and call.args.get("force")):
            self._report(OVERWRITTEN, f"{entry}, despite {model.verdict.obstacles}")
        if swapped := model.settle(lambda parent, _: journalled.children(parent.id)):
            self._report(MISPLACED, f"{swapped} in {entry}")
        changed = {component.id for component, _ in model.overwritten + model.added}
        for key in changed | {change["id"] for change in entry.changes}:
            component = model.live.get(key)
            expected = component and (component.path(), component.properties())
            if journalled.describe(key) != expected:
                self._report(WRONG_WAY_BACK, f"{entry} does not leave {key} as {expected}")

    def _reasons_against(self, call, session):
        model, event, reasons = self._model, _EVENT_OF_TOOL[call.tool], set()
        if event == "revert":
            transaction, reverted = Transaction(session.name, OPEN), [call.args["txId"]]
        else:
            tx_id = call.answer["txId"] if call.is_idle else session.next_for(event, call)
            transaction, reverted = self._transactions.get(tx_id), []
        model.start(session.name, model.clock)
        try:
            if transaction and not self._take_back(event, transaction, reverted):
                reasons.add(_NOTHING_LEFT)
        except Impossible as impossible:
            reasons.update(impossible.args)
        if not call.args.get("force") and (model.verdict.obstacles or model.verdict.doubtful):
            reasons.add("changed-since")
        model.drop()
        return reasons
