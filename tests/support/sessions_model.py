"""The tools, on the model of `tests.support.model`: each writer's stacks and open transaction."""

from collections import defaultdict
from dataclasses import dataclass

from tests.support.model import Model
from tests.support.model_parts import (
    ABSENT,
    IN_EFFECT,
    NOTHING,
    OBJECT,
    OPEN,
    Impossible,
    Transaction,
    cells_of,
)


@dataclass(eq=False)
class Session:
    open: Transaction | None = None
    undo: tuple = ()
    redo: tuple = ()


class Tools:
    """Each method is a tool. It returns the transaction that it acted on and a number of ops."""

    def __init__(self, tree, slots, depth):
        self.model, self._slots, self._depth = Model(tree, slots), slots, depth
        self.sessions = defaultdict(Session)
        self.history = ()  # transactions, the one that last took effect first

    @property
    def _session(self):
        return self.sessions[self.model.agent]

    def apply(self, ops):
        transaction = self._session.open or self._push(Transaction(self.model.agent))
        for op in ops:
            self._write(transaction, op["tool"], op["args"])
        return transaction, len(ops)

    def undo(self):
        transaction = self._cross("undo", "redo")
        return transaction, self.model.take_back(transaction)

    def redo(self):
        transaction = self._cross("redo", "undo")
        if transaction.state != IN_EFFECT:
            self._note(transaction)
        return transaction, self.model.bring_back(transaction)

    def revert_transaction(self, target):
        self._require_none_open()
        if target.state == OPEN:
            raise Impossible("transaction-not-found", "transaction-already-open")
        if target.state != IN_EFFECT:
            raise Impossible("already-undone")
        revert, count = self._revert([target])
        if not count:
            raise Impossible("empty-transaction")
        return revert, count

    def _revert(self, targets):
        revert = self._push(Transaction(self.model.agent, is_revert=True))
        return revert, self.model.revert(revert, targets)

    def revert_work(self, agent, last):
        own = [each for each in self.history if each.agent == agent]
        selected = [
            each for each in own if each.state == IN_EFFECT and not (last and each.is_revert)
        ]
        if any(each.reverted_by in selected for each in own):
            self.model.verdict.unspecified = (
                True  # whether the two are left alone, or both reverted
            )
            return None, 0
        if not selected:
            raise Impossible("nothing-to-undo", "transaction-already-open")
        self._require_none_open()
        try:
            return self._revert(selected[:last])
        finally:
            # The library may find what a forced undo has taken away, by rewinding through it.
            may_rewind = not last and any(each.was_undone_by_force for each in self.history)
            if may_rewind and self.model.verdict.misses_its_work:
                self.model.give_up()

    def begin_transaction(self):
        self._require_none_open()
        self.model.assign(self._session, open=Transaction(self.model.agent, OPEN))
        return self._session.open, 0

    def commit_transaction(self):
        transaction, count = self.abort_transaction()
        return self._push(transaction), count

    def abort_transaction(self):
        transaction = self._close()
        self.model.assign(transaction, state=IN_EFFECT)
        self._note(transaction)
        return transaction, len(transaction.edits)

    def rollback_transaction(self):
        transaction = self._close()
        return transaction, self.model.take_back(transaction)

    def release_locks(self):
        self.model.release_locks(self.model.agent)
        return None, 0

    def disconnect(self):
        if self._session.open:
            self.abort_transaction()
        self.sessions[self.model.agent] = Session()
        return self.release_locks()

    def _write(self, transaction, tool, args):
        model, place = self.model, (args.get("slot", self._slots[0]), args.get("index"))
        match tool:
            case "set_instance_properties":
                values = args.get("properties") or dict.fromkeys(args["unset"], ABSENT)
                model.set(transaction, args["id"], cells_of(values))
            case "patch_instance_properties":
                self._patch(transaction, args["id"], *args["patch"])
            case "create_component":
                model.create(transaction, args["parentId"], *place, args["config"])
            case "remove_component":
                model.remove(transaction, args["componentId"])
            case "move_component":
                model.move(transaction, args["componentId"], args["parentId"], *place)

    def _patch(self, transaction, key, edit):
        """One edit of a key of the object, or of either end of a list."""
        name, last = edit["path"].split("/")[1:]
        cells = self.model.find(key).cells
        whole = cells.get((name,), NOTHING).value
        cell = (name, last) if name == OBJECT else (name,)
        old = cells.get(cell, NOTHING).value
        if whole is ABSENT or (edit["op"] != "add" and old in (ABSENT, [])):
            raise Impossible("patch-failed", "conflict")
        if name == OBJECT:
            new = edit.get("value", ABSENT)
        else:
            new = [*old, edit["value"]] if edit["op"] == "add" else old[1:]
        self.model.set(transaction, key, {cell: new}, "patch")
        if last == "-":
            self.model.added.append(self.model.overwritten.pop())

    def _note(self, transaction):
        others = (each for each in self.history if each is not transaction)
        self.model.assign(self, history=(transaction, *others))

    def _push(self, transaction):
        self._note(transaction)
        undo = (*self._session.undo, transaction)[-self._depth :]
        self.model.assign(self._session, undo=undo, redo=())
        return transaction

    def _cross(self, source, destination):
        self._require_none_open()
        stacks = vars(self._session)
        if not stacks[source]:
            raise Impossible(f"nothing-to-{source}")
        *rest, top = stacks[source]
        moved = {source: tuple(rest), destination: (*stacks[destination], top)}
        self.model.assign(self._session, **moved)
        return top

    def _close(self):
        if not (transaction := self._session.open):
            raise Impossible("no-open-transaction")
        self.model.assign(self._session, open=None)
        return transaction

    def _require_none_open(self):
        if self._session.open:
            raise Impossible("transaction-already-open")
