"""What a writer does next. It draws from two values, since unique ones hide a lost write."""

import random
from collections import deque
from itertools import accumulate

from tests.soak.plan import CARDS, FIELDS_PER_PANEL, PANELS
from tests.support.model import KEYS

_FORCEABLE = (
    *("undo", "redo", "rollback_transaction", "revert_transaction"),
    *("replay_transaction", "submit_replay"),
)


def _op(tool, **args):
    return {"tool": tool, "args": args}


class Workload:
    def __init__(self, seed, writer, recent):
        """`recent` has transactions to revert, and is shared with other writers of the app."""
        self.random = random.Random(seed)
        self._writer = writer
        self._home = writer % PANELS
        self._stamp = ""
        self._is_open = False
        self._recent = recent
        self._batch = None
        self._archives = deque()
        anywhere = {self._set: 34, self._patch: 6, self._apply: 5}
        anywhere |= {self._create: 5, self._remove: 5, self._move: 4}
        self._menus = {
            True: self._menu(
                anywhere,
                {"commit_transaction": 16, "rollback_transaction": 4, "abort_transaction": 2},
            ),
            False: self._menu(
                anywhere,
                {self._begin: 4, "undo": 14, "redo": 7, self._revert: 2, "release_locks": 8},
                {self._save: 0.4, self._replay: 1, self._submit: 0.4},
                {"list_transactions": 0.5, "disconnect": 0.1},
            ),
        }

    @staticmethod
    def _menu(*parts):
        weights = {choice: weight for part in parts for choice, weight in part.items()}
        return list(weights), list(accumulate(weights.values()))

    def next(self, number):
        self._stamp = f"{self._writer}/{number}"
        choices, weights = self._menus[self._is_open]
        (choice,) = self.random.choices(choices, cum_weights=weights)
        op = _op(choice) if isinstance(choice, str) else choice() or self._apply()
        if op["tool"] in _FORCEABLE and self.random.random() < 0.1:
            op["args"]["force"] = True
        return op["tool"], op["args"]

    def learn(self, call):
        tool, answer = call.tool, call.answer
        if answer is None or tool == "disconnect":
            self._is_open = False
        elif tool == "begin_transaction" or answer.get("reason") == "transaction-already-open":
            self._is_open = True
        elif tool in ("commit_transaction", "abort_transaction", "rollback_transaction"):
            self._is_open = tool == "rollback_transaction" and answer.get("reason") == "conflict"
        elif tool == "save_transaction" and answer["ok"]:
            self._archives.append(answer["archiveId"])
        elif "txId" in answer and answer["ok"] and not self._is_open:
            self._recent.append(answer["txId"])
            if tool == "apply":
                self._batch = answer["txId"]

    def _panel(self):
        return self._home if self.random.random() < 0.7 else self.random.randrange(PANELS)

    def _card(self):
        return f"card-{self.random.randrange(CARDS)}"

    def _field(self):
        return f"field-{self._panel()}-{self.random.randrange(FIELDS_PER_PANEL)}"

    def _value(self):
        return self.random.choice(("on", "off"))

    def _patch(self):
        edit = {"op": "add", "path": f"/opts/{self.random.choice(KEYS)}", "value": self._value()}
        return _op("patch_instance_properties", id=self._field(), patch=[edit])

    def _set(self):
        target = self._field()
        if (luck := self.random.random()) < 0.06:
            target = f"panel-{self._panel()}" if luck < 0.01 else self._card()
        name = self.random.choice(("value", "hint"))
        return _op("set_instance_properties", id=target, properties={name: self._value()})

    def _create(self, card=None):
        card = card or self._card()
        config = {"id": card, "value": self._value(), "items": [{"id": f"{card}-title"}]}
        index = self.random.randrange(2 * FIELDS_PER_PANEL)
        return _op(
            "create_component", parentId=f"panel-{self._panel()}", config=config, index=index
        )

    def _remove(self, card=None):
        return _op("remove_component", componentId=card or self._card())

    def _move(self, card=None):
        place = {"parentId": f"panel-{self._panel()}", "index": self.random.randrange(8)}
        return _op("move_component", componentId=card or self._card(), **place)

    def _apply(self):
        """All four kinds of op. It leaves the tree no larger, however often it is replayed."""
        card = f"card-{self._stamp}"
        ops = [self._create(card), self._set(), self._move(card), self._set(), self._remove(card)]
        return _op("apply", ops=ops)

    def _begin(self):
        return _op("begin_transaction", name=self._stamp)

    def _revert(self):
        return self._recent and _op("revert_transaction", txId=self.random.choice(self._recent))

    def _save(self):
        if len(self._archives) > 2:
            return _op("delete_archive", archiveId=self._archives.popleft())
        return self._batch and _op("save_transaction", txId=self._batch)

    def _replay(self, tool="replay_transaction"):
        if not self._archives:
            return self._save()
        return _op(tool, archiveId=self.random.choice(self._archives))

    def _submit(self):
        return self._replay("submit_replay")
