"""Lines up one session's calls with its journal entries. Both are in order, with no overlap."""

import math
from collections import Counter, deque
from itertools import islice

from tests.soak.model import Tenure
from tests.soak.plan import LOCK_TTL, MAX_STACK_DEPTH

LOST = "lost acknowledged write"
DOUBLE = "double apply"
HALF = "half-applied transaction"
UNASKED = "write that was refused or never asked for"
STACKS = "wrong stacks"

_WRITES = (
    "set_instance_properties",
    "patch_instance_properties",
    "create_component",
    "remove_component",
    "move_component",
    "apply",
)
_EVENTS = {
    **dict.fromkeys(_WRITES, ("commit", "write")),
    **dict.fromkeys(("replay_transaction", "submit_replay"), ("replay",)),
    **{f"{event}_transaction": (event,) for event in ("commit", "abort", "rollback", "revert")},
    "revert_work": ("revert",),
    "restore": ("commit",),
    "replace_component": ("commit", "write"),
    **{event: (event,) for event in ("undo", "redo")},
}
_LOOK_AHEAD = 50


def asked_for(tool, args):
    """What a write's arguments ask for, in the form of `outline`."""
    match tool:
        case "apply":
            return [asked_for(op["tool"], op["args"])[0] for op in args["ops"]]
        case "set_instance_properties":
            return [("set", args["id"], *item) for item in args["properties"].items()]
        case "patch_instance_properties":
            return [("set", args["id"], edit["path"], edit["value"]) for edit in args["patch"]]
        case "create_component":
            return [("insert", args["config"]["id"], args["parentId"])]
        case "remove_component":
            return [("remove", args["componentId"])]
    return [("move", args["componentId"], args["parentId"])]


def outline(change):
    kind, key = change["kind"], change["id"]
    if kind in ("set", "patch"):
        return "set", key, change.get("path", change["property"]), change.get("after")
    if kind == "move":
        return kind, key, change["after"]["parentId"]
    return ("insert", key, change["parentId"]) if kind == "insert" else ("remove", key)


def _leads_to(config, outlined):
    """Whether a replacement may make this change."""
    kind, key, *rest = outlined
    members = {each["id"]: each for each in (config, *config["items"])}
    if kind == "set":
        return key in members and members[key].get(rest[0]) == rest[1]
    return (key in members) != (kind == "remove")


def _without_new_ids(outlines):
    return [each if each[0] == "set" else (each[0], *each[2:]) for each in outlines]


class Ledger:
    """What an app's sessions share: each transaction's changes, and each archive's source."""

    def __init__(self, report):
        self.report = report
        self.forward, self.sources = {}, {}
        self.ended, self.op_counts = set(), Counter()

    def record(self, entry):
        self.forward.setdefault(entry.tx_id, []).extend(map(outline, entry.changes))
        self.op_counts[entry.tx_id] += entry.ops


class Session:
    def __init__(self, name, calls, ledger):
        self.name, self._calls, self._ledger = name, calls, ledger
        self._next = 0
        self._latest = None
        self._open = self._written = None
        self._committed, self._redo = (deque(maxlen=MAX_STACK_DEPTH) for _ in range(2))
        self._before_retiring = None
        self._tenure = Tenure(name, 0)
        self._releases = deque(c for c in calls if c.tool in ("release_locks", "disconnect"))

    def take(self, entry):
        """Returns the call that made the entry, if one did."""
        call = None
        if entry.event in ("undo", "redo") and not entry.changes:
            return None  # not every idle call has an entry, so they are followed by their answers
        if entry.event == "retire":
            self._pass_idle_calls(before=math.inf)
            self._before_retiring = self._before_retiring or self._stacks()
            self._committed.clear()
            self._redo.clear()
            self._tenure.until = 0
        elif entry.event != "timeout" and not self._is_part_of_disconnect(entry):
            call = self._attribute(entry)
        self._follow(entry)
        return call

    def next_for(self, event, call):
        """The transaction that this undo, redo or rollback would take."""
        self._pass_idle_calls(before=call.number)
        stack = {"undo": self._committed, "redo": self._redo, "rollback": [self._written]}[event]
        return stack[-1] if stack else None

    def tenure(self, entry):
        """The locks that this entry's changes join. They last until they may have been let go."""
        if entry.at >= self._tenure.until:
            self._tenure = Tenure(self.name, 0)
        while self._releases and self._latest and self._releases[0].number < self._latest.number:
            self._releases.popleft()
        release = self._releases[0].at if self._releases else math.inf
        self._tenure.until = min(entry.at + LOCK_TTL * 1000, release)
        return self._tenure

    def close(self):
        self._pass_until(len(self._calls))

    def _report(self, kind, text):
        self._ledger.report(kind, f"{self.name}: {text}")

    def _is_due(self, call):
        return call.tool in _EVENTS and call.outcome != "refused" and not call.is_idle

    def _pass_idle_calls(self, before):
        for index in range(self._next, next(self._upcoming(), len(self._calls))):
            if self._calls[index].is_idle and self._calls[index].number < before:
                self._pass_until(index + 1)

    def _upcoming(self):
        calls = self._calls
        return (index for index in range(self._next, len(calls)) if self._is_due(calls[index]))

    def _is_part_of_disconnect(self, entry):
        is_last = entry.event == "abort" and next(self._upcoming(), None) is None
        return is_last and any(call.tool == "disconnect" for call in self._calls[-1:])

    def _attribute(self, entry):
        done = list(map(outline, entry.changes))
        for index in islice(self._upcoming(), _LOOK_AHEAD):
            call = self._calls[index]
            if self._is_answered_by(call, entry, done):
                self._pass_until(index)
                self._next, self._latest = index + 1, call
                self._verify(call, entry, done)
                return call
        # A second go at a call comes right after its first, and only one of them was answered.
        nearby = self._calls[self._next : self._next + _LOOK_AHEAD]
        repeats = [self._latest, *(self._calls[index] for index in islice(self._upcoming(), 1))]
        for call in filter(None, repeats):
            if entry.event in _EVENTS[call.tool] and self._expected(call, entry) in (done, None):
                return self._report(DOUBLE, f"{call} is also {entry}")
        refused = [call for call in nearby if entry.event in _EVENTS.get(call.tool, ())]
        return self._report(UNASKED, f"{entry}, near {refused[:1]}")

    def _is_answered_by(self, call, entry, done):
        if entry.event not in _EVENTS[call.tool]:
            return False
        if call.answer is None:
            return call is self._calls[next(self._upcoming())]
        if call.answer["txId"] != entry.tx_id:
            return False
        # The calls of an open transaction share its id, and so do its undos.
        if entry.changes and call.answer.get("revision") != entry.revision:
            return False
        is_planned = call.tool in ("restore", "replace_component")  # it may have nothing to do
        return entry.event != "commit" or is_planned or bool(done) == (call.tool in _WRITES)

    def _expected(self, call, entry):
        """None for a call that takes work back, which `Authors` or `Restores` judges."""
        ledger = self._ledger
        match call.tool:
            case "undo" | "redo" | "rollback_transaction" | "revert_transaction" | "revert_work":
                return None
            case "restore":
                return None
            case "replace_component":
                return [
                    each
                    for each in map(outline, entry.changes)
                    if _leads_to(call.args["config"], each)
                ]
            case "replay_transaction" | "submit_replay":
                source = ledger.forward.get(ledger.sources.get(call.args["archiveId"]), [])
                done = list(map(outline, entry.changes))
                return done if _without_new_ids(done) == _without_new_ids(source) else source
            case "commit_transaction" | "abort_transaction":
                return []
        return asked_for(call.tool, call.args)

    def _verify(self, call, entry, done):
        if (expected := self._expected(call, entry)) not in (done, None):
            self._report(HALF, f"{call} did {done}, and not {expected}")
        if call.tool == "commit_transaction" and call.answer:
            written = self._ledger.op_counts[entry.tx_id]
            if call.answer["ops"] != written:
                self._report(HALF, f"{call} follows {written} ops")
        is_open = self._open is not None and self._open not in self._ledger.ended
        if call.tool in _WRITES and is_open and entry.tx_id != self._open:
            self._report(LOST, f"{call} did not join {self._open}, which was begun")

    def _pass_until(self, index):
        for call in self._calls[self._next : index]:
            if call.answer and call.answer.get("reason") == "empty-transaction":
                self._open = None if call.tool == "commit_transaction" else self._open
            if call.outcome != "done":
                continue
            if call.is_idle:
                self._cross(call.tool, call.answer["txId"])
            elif call.tool in _EVENTS:
                self._report(LOST, f"{call} is not in the journal")
            elif call.tool == "begin_transaction":
                self._open = call.answer["txId"]
            elif call.tool == "list_transactions":
                self._verify_stacks(call)
        self._next, self._before_retiring = index, None

    def _verify_stacks(self, call):
        if call.answer["stacks"] not in (self._stacks(), self._before_retiring):
            self._report(STACKS, f"{call}, but the journal leaves {self._stacks()}")

    def _stacks(self):
        return [list(self._committed), list(self._redo)]

    def _cross(self, event, tx_id):
        stacks = self._committed, self._redo
        source, destination = stacks if event == "undo" else stacks[::-1]
        if not source or source.pop() != tx_id:
            self._report(STACKS, f"the {event} of {tx_id} did not take the newest entry")
        destination.append(tx_id)

    def _follow(self, entry):
        event, ledger = entry.event, self._ledger
        if event in ("undo", "redo"):
            self._cross(event, entry.tx_id)
        if event == "write":
            self._written = entry.tx_id
        if event in ("write", "commit", "replay"):
            ledger.record(entry)
        if event in ("commit", "replay", "revert"):
            self._committed.append(entry.tx_id)
            self._redo.clear()
        if event in ("abort", "timeout", "rollback") or (event == "commit" and not entry.changes):
            ledger.ended.add(entry.tx_id)
