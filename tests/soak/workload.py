"""What a writer does next. It draws from two values, since unique ones hide a lost write."""

import random
from collections import deque
from itertools import accumulate

from tests.soak.plan import CARDS, FIELDS_PER_PANEL, PANELS, WRITERS, agent_of
from tests.support.model_parts import KEYS

_FORCEABLE = (
    *("undo", "redo", "rollback_transaction", "revert_transaction"),
    *("replay_transaction", "submit_replay", "restore", "revert_work"),
)
_BASED = ("set_instance_properties", "patch_instance_properties", "remove_component")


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
        self._revision = None
        self._checkpoint = f"of-{writer}"
        self._has_checkpoint = False  # None while that is in doubt
        anywhere = {self._set: 34, self._patch: 6, self._apply: 5}
        anywhere |= {self._create: 5, self._remove: 5, self._move: 4, self._replace: 0.3}
        self._menus = {
            True: self._menu(
                anywhere,
                {"commit_transaction": 16, "rollback_transaction": 4, "abort_transaction": 2},
            ),
            False: self._menu(
                anywhere,
                {self._begin: 4, "undo": 14, "redo": 7, self._revert: 2, "release_locks": 8},
                {self._save: 0.4, self._replay: 1, self._submit: 0.4},
                {self._revert_work: 0.4, self._restore: 0.3, self._renew_checkpoint: 0.1},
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
        choice = self._renew_checkpoint if number == 1 else choice
        op = _op(choice) if isinstance(choice, str) else choice() or self._apply()
        if op["tool"] in _FORCEABLE and self.random.random() < 0.1:
            op["args"]["force"] = True
        if op["tool"] in _BASED and self._revision and self.random.random() < 0.1:
            op["args"]["basedOn"] = self._revision
        return op["tool"], op["args"]

    def learn(self, call):
        tool, answer = call.tool, call.answer
        self._revision = (answer or {}).get("revision", self._revision)
        if tool.endswith("_checkpoint"):
            is_made = tool == "create_checkpoint"
            self._has_checkpoint = is_made if answer and (answer["ok"] or not is_made) else None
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
        """Often the first of its panel, so that writers overwrite one another."""
        number = 0 if self.random.random() < 0.3 else self.random.randrange(FIELDS_PER_PANEL)
        return f"field-{self._panel()}-{number}"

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

    def _revert_work(self):
        whose = (self._writer + self.random.choice((0, WRITERS // 2))) % WRITERS  # on the same app
        return _op("revert_work", agentId=agent_of(whose), last=self.random.randint(1, 3))

    def _renew_checkpoint(self):
        tool = "create_checkpoint" if self._has_checkpoint is False else "delete_checkpoint"
        return _op(tool, name=self._checkpoint)

    def _restore(self):
        if not self._has_checkpoint:
            return self._renew_checkpoint()
        root_id = self.random.choice((f"panel-{self._home}", self._field()))
        return _op("restore", to={"checkpoint": self._checkpoint}, rootId=root_id)

    def _replace(self):
        card = self._card()
        title = {"id": f"{card}-title", "value": self._value()}
        config = {"id": card, "value": self._value(), "items": [title]}
        replace = _op("replace_component", id=card, config=config, basedOn=self._revision)
        return self._revision and replace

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
