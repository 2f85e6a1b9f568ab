"""The rules, as plainly as they can be written: dicts, lists and copies."""

import copy
from collections import defaultdict
from dataclasses import dataclass, field


class Refusal(Exception):
    pass


@dataclass
class Session:
    open: int | None = None
    undo: list = field(default_factory=list)
    redo: list = field(default_factory=list)


def walk(node, path=()):
    path = (*path, node["id"])
    yield node, path
    for child in node.get("items", []):
        yield from walk(child, path)


def tidy(node):
    items = [tidy(child) for child in node.get("items", [])]
    return {k: v for k, v in node.items() if k != "items"} | ({"items": items} if items else {})


class Model:
    """A transaction is a number. `steps[number]` is what would take back its latest run."""

    def __init__(self, root, depth):
        self.root, self.depth = root, depth
        self.locks = {}  # component id: (agent, path)
        self.sessions = defaultdict(Session)
        self.steps, self.takes_back = {}, {}

    def tree(self):
        return tidy(self.root)

    def find(self, key):
        for node, path in walk(self.root):
            if node["id"] == key:
                return node, path
        raise Refusal("unresolvable-target")

    def siblings(self, path):
        return self.find(path[-2])[0]["items"]

    def admit(self, agent, path, with_subtree):
        for key, (holder, held) in self.locks.items():
            if holder != agent and (key in path or (with_subtree and held[: len(path)] == path)):
                raise Refusal("conflict")

    def set(self, agent, key, values, expected=None):
        node, path = self.find(key)
        self.admit(agent, path, True)
        old = {name: node.get(name) for name in values}
        if expected not in (None, old):
            raise Refusal("changed-since")
        for name, value in values.items():
            node.pop(name, None)
            node.update({} if value is None else {name: value})
        self.locks[key] = agent, path
        return "set", key, old, values

    def insert(self, agent, parent_id, index, config):
        parent, path = self.find(parent_id)
        self.admit(agent, path, False)
        ids = [node["id"] for node, _ in walk(config)]
        if any(node["id"] in ids for node, _ in walk(self.root)):
            raise Refusal("duplicate-id")
        self.admit(agent, ids, False)
        items = parent.setdefault("items", [])
        items.insert(len(items) if index is None else index, copy.deepcopy(config))
        self.locks[config["id"]] = agent, (*path, config["id"])
        return "remove", config["id"], (parent_id, tidy(config))

    def remove(self, agent, key, expected=None):
        node, path = self.find(key)
        self.admit(agent, path, True)
        if len(path) == 1:
            raise Refusal("invalid-arguments")
        if expected not in (None, (path[-2], tidy(node))):
            raise Refusal("changed-since")
        index = self.siblings(path).index(node)
        del self.siblings(path)[index]
        self.locks = {each["id"]: (agent, ()) for each, _ in walk(node)} | self.locks
        self.locks[key] = agent, path
        return "insert", path[-2], index, tidy(node)

    def move(self, agent, key, parent_id, index, expected=None):
        node, path = self.find(key)
        self.admit(agent, path, True)
        parent, parent_path = self.find(parent_id)
        if len(path) == 1:
            raise Refusal("invalid-arguments")
        self.admit(agent, parent_path, False)
        order = [each["id"] for each in self.siblings(path)]
        at = order.index(key)
        if expected:
            was_in, was_at, before, after = expected
            passed = set(before) & set(order[at:]) or set(after) & set(order[:at])
            if path[-2] != was_in or (at != was_at and passed):
                raise Refusal("changed-since")
        if key in parent_path:
            raise Refusal("changed-since" if expected else "invalid-arguments")
        del self.siblings(path)[at]
        items = parent.setdefault("items", [])
        items.insert(len(items) if index is None else index, node)
        self.locks = {
            k: (v[0], ()) if v[1][: len(path)] == path else v for k, v in self.locks.items()
        }
        self.locks[key] = agent, (*parent_path, key)
        order = [each["id"] for each in items]
        now = order.index(key)
        return "move", key, path[-2], at, (parent_id, now, order[:now][-1:], order[now + 1 :][:1])

    def run(self, agent, steps):
        before = copy.deepcopy((self.root, self.locks))
        try:
            return [getattr(self, kind)(agent, *args) for kind, *args in steps][::-1]
        except Refusal:
            self.root, self.locks = before
            raise

    def new_transaction(self, steps):
        self.steps[len(self.steps)] = steps
        return len(self.steps) - 1

    def push(self, session, number):
        session.undo, session.redo = [*session.undo, number][-self.depth :], []
        self.takes_back[number] = self.steps[number]
        return number

    def apply(self, agent, ops):
        session, inverses = self.sessions[agent], self.run(agent, map(step_of, ops))
        if session.open is None:
            return self.push(session, self.new_transaction(inverses))
        self.steps[session.open] = inverses + self.steps[session.open]
        return session.open

    set_instance_properties = create_component = remove_component = move_component = apply

    def closed_session(self, agent):
        if self.sessions[agent].open is not None:
            raise Refusal("transaction-already-open")
        return self.sessions[agent]

    def cross(self, agent, source, destination, verb):
        if not source:
            raise Refusal(f"nothing-to-{verb}")
        number = source[-1]
        self.run_back(agent, number, verb == "redo")
        destination.append(source.pop())
        return number

    def run_back(self, agent, number, is_redo):
        steps = self.steps[number]
        self.steps[number] = self.run(agent, steps)
        self.takes_back[number] = self.steps[number] if is_redo else None

    def undo(self, agent):
        session = self.closed_session(agent)
        return self.cross(agent, session.undo, session.redo, "undo")

    def redo(self, agent):
        session = self.closed_session(agent)
        return self.cross(agent, session.redo, session.undo, "redo")

    def revert_transaction(self, agent, number):
        session = self.closed_session(agent)
        if number not in self.takes_back:
            raise Refusal("transaction-not-found")
        if self.takes_back[number] is None:
            raise Refusal("already-undone")
        if not self.takes_back[number]:
            raise Refusal("empty-transaction")
        return self.push(session, self.new_transaction(self.run(agent, self.takes_back[number])))

    def begin_transaction(self, agent):
        self.sessions[agent].open = self.new_transaction([])
        return self.sessions[agent].open

    def commit_transaction(self, agent):
        session = self.sessions[agent]
        number, session.open = session.open, None
        if not self.steps[number]:
            raise Refusal("empty-transaction")
        return self.push(session, number)

    def abort_transaction(self, agent):
        number, self.sessions[agent].open = self.sessions[agent].open, None
        self.takes_back[number] = self.steps[number]
        return number

    def rollback_transaction(self, agent):
        number = self.sessions[agent].open
        self.run_back(agent, number, False)
        self.sessions[agent].open = None
        return number

    def release_locks(self, agent):
        self.locks = {key: lock for key, lock in self.locks.items() if lock[0] != agent}

    def disconnect(self, agent):
        if self.sessions[agent].open is not None:
            self.abort_transaction(agent)
        self.sessions[agent] = Session()
        self.release_locks(agent)


def step_of(op):
    args = op["args"]
    match op["tool"]:
        case "set_instance_properties":
            return "set", args["id"], args.get("properties") or dict.fromkeys(args["unset"])
        case "create_component":
            return "insert", args["parentId"], args["index"], args["config"]
        case "remove_component":
            return "remove", args["componentId"]
    return "move", args["componentId"], args["parentId"], args["index"]
