"""Three writers make random calls on an app and on the model, and the two must agree.

The calls draw from few ids and two values, since unique values hide a comparison by value. After
each call the trees are equal, so no write in effect has vanished and no siblings have changed
sides. A call is refused exactly when the model has an obstacle. A dry run foretells the real call,
and a mirror that sees only the feed equals the tree.
"""

import random

import takeback
from tests.support.model_parts import KEYS, OBJECT, PLACE, Impossible
from tests.support.sessions_model import Tools

AGENTS, VALUES = "abc", (0, 1)
STACK_DEPTH = 4
"""The `max_stack_depth` that the game's client must have."""

_NEW_IDS = ("n1", "n2", "n3", "one", "left")
_WRITES = {
    "set_instance_properties": 5,
    "patch_instance_properties": 3,
    "create_component": 3,
    "remove_component": 2,
    "move_component": 3,
}
_TAKING_BACK = ("undo", "redo", "revert_transaction", "revert_work", "rollback_transaction")
_PREVIEWED = ("undo", "redo", "revert_transaction", "revert_work", "apply")
_COUNTS = {
    "undo": "reverted",
    "redo": "reapplied",
    "revert_transaction": "reverted",
    "revert_work": "reverted",
}


def _without(mapping, *names):
    return {name: value for name, value in mapping.items() if name not in names}


class Nested:
    """How the model's trees, with each slot's children under its name, look as documents.

    Override `config` and `read` for a shape that is not nested in this way.
    """

    def __init__(self, slots=("items",)):
        self.slots = slots

    def start(self):
        values = {"x": 0, OBJECT: {"p": 0}, "rows": [0]}
        row = [{"id": "one", **values}, {"id": "two", **values}, {"id": "three"}]
        children = [{"id": "left", self.slots[-1]: row}, {"id": "right", **values}]
        return {"id": "root", self.slots[0]: children}

    def config(self, tree):
        """The `config` of a create."""
        return tree

    def read(self, document):
        """What `get_component_tree` gave, in the model's form, which has no empty slots."""
        slots = {slot: list(map(self.read, document.get(slot, ()))) for slot in self.slots}
        properties = _without(document, *slots)
        return properties | {slot: row for slot, row in slots.items() if row}


class Game:
    """Plays on an app that has the tree `form.start()`. Calls refer to earlier ones by number."""

    def __init__(self, client, app, form):
        self._form, self._tools = form, Tools(form.start(), form.slots, STACK_DEPTH)
        self._model = self._tools.model
        self._writers = {agent: client.writer(app, agent, "1") for agent in AGENTS}
        self._feed, self._mirror = client.watch(app, timeout=0), takeback.Mirror()
        self._mirror.apply(next(self._feed))
        self._transactions, self._tx_ids = {}, {}
        self._revisions, self._changes = {}, []
        self._revision = self._writers["a"].call("get_component_tree").get("revision")
        self.calls, self.outcomes = [], []

    def play(self, seed, steps):
        chance = random.Random(seed)
        holding, forcing = self._draw_style(chance)
        try:
            for number in range(steps):
                agent = chance.choice(AGENTS)
                tool, args = self._draw(chance, self._tools.sessions[agent], number)
                if tool in _TAKING_BACK and chance.random() < forcing:
                    args["force"] = True
                self.make(number, agent, tool, args, release=chance.random() >= holding)
            self.check_states()
        except AssertionError as failure:
            failure.add_note("\n".join([f"Seed {seed}:", *map(str, self.calls)]))
            raise

    def make(self, number, agent, tool, args, release):
        self.calls.append((number, agent, tool, args, release))
        self._call(number, agent, tool, args)
        self._check_stacks(agent)
        self._revisions[number] = self._revision
        if release:
            self._writers[agent].release_locks()
            self._model.release_locks(agent)

    def check_states(self):
        entries = self._writers["a"].call("list_history", {"limit": 1000})["entries"]
        modelled = {tx_id: transaction for transaction, tx_id in self._tx_ids.items()}
        for entry in entries:
            if transaction := modelled.get(entry["txId"]):
                expected = transaction.state, self._tx_ids.get(transaction.reverted_by)
                assert (entry["state"], entry.get("revertedBy")) == expected, (entry, expected)

    # Choosing a call

    def _draw_style(self, chance):
        """Returns how often a writer keeps its locks, and how often it uses force."""
        # Locks that stay, and force, each hide the other rules, so some games go without them.
        holding, forcing = chance.choice((0, 0, 0.3)), chance.choice((0, 0.1, 0.4))
        # So that some games pile their writes on few properties, and others on few places.
        self._weights = [weight * chance.choice((0.1, 1, 1)) for weight in _WRITES.values()]
        return holding, forcing

    def _draw(self, chance, session, number):
        menu = {"write": 8, "apply": 2, "disconnect": 0.1}
        if session.open:
            menu |= {"abort_transaction": 1, "rollback_transaction": 2, "undo": 0.2}
            menu["commit_transaction"] = 4 * bool(session.open.edits)
        else:
            menu |= {"undo": 6 if session.undo else 0.2, "redo": 6 if session.redo else 0.2}
            menu |= {
                "begin_transaction": 0.7,
                "revert_work": 1.5,
                "revert_transaction": 3 * bool(self._transactions),
            }
        (tool,) = chance.choices(list(menu), list(menu.values()))
        if tool == "write":
            tool, args = self._draw_write(chance).values()
        elif tool == "apply":
            args = {"ops": [self._draw_write(chance) for _ in range(chance.randint(2, 3))]}
        elif tool == "revert_transaction":
            args = {"txId": chance.choice(list(self._transactions)[-6:])}
        elif tool == "revert_work":
            args = {"agentId": chance.choice(AGENTS), "last": chance.choice((None, 1, 2, 3))}
        else:
            args = {"name": "batch"} if tool == "begin_transaction" else {}
        if number and tool in (*_WRITES, *_PREVIEWED) and chance.random() < 0.1:
            args["basedOn"] = chance.randrange(max(0, number - 8), number)
        return tool, args

    def _draw_write(self, chance):
        (tool,) = chance.choices(list(_WRITES), self._weights)
        ids = [*sorted(self._model.live), chance.choice(_NEW_IDS)]
        key, value = chance.choice(ids), chance.choice(VALUES)
        busy = chance.choice([key, *(each for each in ("one", "one", "n1") if each in ids)])
        place = {"parentId": chance.choice([*ids, "left", "left"])}
        if chance.random() < 0.7:
            place["index"] = chance.randrange(4)
        if len(self._form.slots) > 1:
            place["slot"] = chance.choice(self._form.slots)
        values = {"x": value, OBJECT: {chance.choice(KEYS): value}, "rows": [value]}
        names = chance.sample(sorted(values), chance.choice((1, 1, 2)))
        properties = {name: values[name] for name in names}
        match tool:
            case "set_instance_properties":
                unsets = chance.random() < 0.2
                args = {"id": busy, **({"unset": names} if unsets else {"properties": properties})}
            case "patch_instance_properties":
                member = f"/{OBJECT}/{chance.choice(KEYS)}"
                edits = [
                    *(
                        {"op": op, "path": member, "value": value}
                        for op in ("add", "add", "replace")
                    ),
                    {"op": "add", "path": "/rows/-", "value": value},
                    *({"op": "remove", "path": path} for path in (member, "/rows/0")),
                ]
                args = {"id": busy, "patch": [chance.choice(edits)]}
            case "create_component":
                outer, *inner = chance.sample(_NEW_IDS, chance.choice((1, 1, 2)))
                children = {self._form.slots[0]: [{"id": inner[0]}]} if inner else {}
                args = {**place, "config": {"id": outer, **properties, **children}}
            case "remove_component":
                args = {"componentId": key}
            case "move_component":
                args = {"componentId": chance.choice((key, busy)), **place}
        return {"tool": tool, "args": args}

    # Judging it

    def _call(self, number, agent, tool, args):
        model, writer, sent = self._model, self._writers[agent], self._on_the_wire(tool, args)
        transaction, count, required, allowed = self._foresee(agent, tool, args)
        if model.verdict.unspecified and (not required or "basedOn" in args):
            return model.drop()
        preview = tool in _PREVIEWED and writer.call(tool, {**sent, "dryRun": True})
        answer = writer.call(tool, sent)
        self.outcomes.append((tool, answer.get("reason")))
        if answer["ok"]:
            assert not required, f"not refused as {allowed}, despite {model.verdict}: {answer}"
            if transaction:
                assert self._tx_ids.setdefault(transaction, answer["txId"]) == answer["txId"]
                if transaction not in self._transactions.values():
                    self._transactions[number] = transaction
            if tool in _COUNTS:
                assert answer[_COUNTS[tool]] == count, (answer, count)
            self._changes += [(number, agent, *each) for each in model.overwritten + model.added]
        else:
            assert answer["reason"] in allowed, f"refused without an obstacle: {answer}"
            assert not preview or preview.get("reason") in allowed, f"{preview} foretold {answer}"
            model.drop()
        changes = self._check_tree()
        if preview and answer["ok"]:
            foretold = [_without(each, "changedBy", "changedIn") for each in preview["changes"]]
            assert foretold == changes, (preview, changes)
        return None

    def _foresee(self, agent, tool, args):
        """The transaction, its count of ops, whether a refusal is due, and the reasons that fit."""
        model, tools, transaction, count, allowed = self._model, self._tools, None, 0, set()
        model.start(agent)
        try:
            if tool in _WRITES or tool == "apply":
                transaction, count = tools.apply(args.get("ops") or [{"tool": tool, "args": args}])
            elif tool == "revert_transaction":
                transaction, count = tools.revert_transaction(self._transactions[args["txId"]])
            elif tool == "revert_work":
                transaction, count = tools.revert_work(args["agentId"], args.get("last"))
            else:
                transaction, count = getattr(tools, tool)()
        except Impossible as impossible:
            allowed.update(impossible.args)
        forced, verdict = args.get("force"), model.verdict
        is_stale, may_be_stale = self._staleness(agent, args.get("basedOn"))
        # Others may have changed what is selected, too.
        may_be_stale |= tool == "revert_work" and "basedOn" in args
        if is_stale or (verdict.obstacles and not forced):
            allowed.add("changed-since")
        required = bool(allowed)
        if may_be_stale or (verdict.doubtful and not forced) or (required and "basedOn" in args):
            allowed.add("changed-since")
        return transaction, count, required, allowed

    def _staleness(self, agent, based_on):
        """Whether another writer has since changed what the call changes, and whether it may have.

        The rules leave open a change that the writer itself has overwritten since, one to an
        earlier component of the same id, and one in or near a subtree that is moved or removed.
        """
        if based_on is None:
            return False, False
        since = [change[1:] for change in self._changes if change[0] > based_on]
        latest = {(component, cell): who for who, component, cell in since}
        touched = self._model.overwritten
        is_stale = any(latest.get(key, agent) != agent for key in touched)
        cells = {(component.id, cell) for component, cell in touched}
        moved = {each.id for one, cell in touched if cell == PLACE for each in one.walk()}
        may_be_stale = any(
            (component.id, cell) in cells or component.id in moved or cell == PLACE
            for who, component, cell in since
            if who != agent
        )
        return is_stale, may_be_stale

    def _on_the_wire(self, tool, args):
        sent = dict(args)
        if tool == "apply":
            sent["ops"] = [{**op, "args": self._on_the_wire(**op)} for op in args["ops"]]
        elif tool == "create_component":
            sent["config"] = self._form.config(args["config"])
        elif tool == "revert_transaction":
            sent["txId"] = self._tx_ids[self._transactions[args["txId"]]]
        if "basedOn" in args:
            sent["basedOn"] = self._revisions[args["basedOn"]]
        return sent

    def _check_tree(self):
        """Returns the changes that the feed has shown since the last check."""
        answer = self._writers["a"].call("get_component_tree", {"lean": False})
        tree, model, changes = self._form.read(answer["tree"]), self._model, []
        found = {each["id"]: each for each in self._walk(tree)}
        swapped = model.settle(
            lambda parent, slot: [each["id"] for each in found.get(parent.id, {}).get(slot, ())]
        )
        assert tree == model.root.tree(), f"\n{tree} is not\n{model.root.tree()}"
        assert not swapped, f"{swapped} have changed sides in {tree}"
        if model.overwritten or model.added:
            assert answer["revision"] > self._revision
        else:
            assert answer["revision"] >= self._revision
        self._revision = answer["revision"]
        for event in self._feed:
            changes += event.model_copy(deep=True).changes if event.kind == "change" else []
            self._mirror.apply(event)
        assert self._mirror.tree == answer["tree"], (self._mirror.tree, answer["tree"])
        return changes

    def _walk(self, tree):
        yield tree
        for slot in self._form.slots:
            for child in tree.get(slot, ()):
                yield from self._walk(child)

    def _check_stacks(self, agent):
        listed, session = (
            self._writers[agent].call("list_transactions"),
            self._tools.sessions[agent],
        )
        for real, modelled in ((listed["committed"], session.undo), (listed["redo"], session.redo)):
            assert [each["txId"] for each in real] == [self._tx_ids[each] for each in modelled]


class ForcefulGame(Game):
    """A few writes pile up on one to three components, and are forced to and fro."""

    def _draw_style(self, chance):
        self._ids = chance.choice((("one",), ("one", "n1"), ("one", "n1", "left")))
        self._weights = [weight * chance.choice((0.01, 1)) for weight in _WRITES.values()]
        return 0, chance.choice((0.3, 0.5, 0.7))

    def _draw(self, chance, session, number):
        while True:
            tool, args = super()._draw(chance, session, number)
            if tool in _TAKING_BACK or chance.random() < 0.35:
                return tool, _without(args, "basedOn")

    def _draw_write(self, chance):
        for _ in range(20):
            args = (write := super()._draw_write(chance))["args"]
            if (args.get("id") or args.get("componentId") or args["config"]["id"]) in self._ids:
                break
        return write
