"""One app with two writers, on any of the three places where a tree can live."""

from contextlib import ExitStack

import takeback
from tests.support.hosting import HostedTree, hosting

APP = "shop"
TREE = {
    "id": "root",
    "ntype": "viewport",
    "items": [
        {
            "id": "left",
            "ntype": "container",
            "items": [
                {"id": "one", "ntype": "button", "text": "One", "x": 0},
                {"id": "two", "ntype": "button", "text": "Two"},
                {"id": "three", "ntype": "label", "text": "Three"},
            ],
        },
        {"id": "right", "ntype": "container"},
    ],
}


class World(ExitStack):
    """Writers `a` and `b` use different clients, as two harness nodes would."""

    def __init__(self, url, hosted, tree=TREE, policy=None, **settings):
        super().__init__()
        self.url, self.hosted, self.settings = url, hosted, settings
        self.targets = {}
        self.client = self.connect()
        self.add_app(APP, tree, policy)
        self.a = self.client.writer(APP, "a", "1")
        self.b = self.connect().writer(APP, "b", "1")
        self.onlooker = self.client.writer(APP, "onlooker", "1")

    def connect(self, **settings):
        return self.enter_context(takeback.connect(self.url, **{**self.settings, **settings}))

    def add_app(self, name, tree=TREE, policy=None):
        """Returns something to `close`, for ending the app's host before the world ends."""
        lifetime = self.enter_context(ExitStack())
        if self.hosted:
            target = self.targets[name] = HostedTree(tree)
            lifetime.enter_context(hosting(self.url, name, target, policy, **self.settings))
        else:
            self.client.create_app(name, tree, policy=policy)
        return lifetime

    def tree(self, root_id=None):
        return self.onlooker.get_component_tree(root_id, lean=False).tree

    def children(self, parent_id):
        return [child["id"] for child in self.tree(parent_id).get("items", [])]

    def locks(self):
        return {(lock.writer.agent_id, lock.path[-1]) for lock in self.client.list_locks(APP)}

    def state(self):
        """Everything that a refusal must leave as it is."""
        stacks = [self.client.list_transactions(APP, agent, "1") for agent in "ab"]
        return self.tree(), stacks, self.locks(), self.onlooker.list_history().entries

    def refused(self, writer, tool, args=None, *, reason):
        """Call a tool, and check that it is refused for `reason` and changes nothing."""
        before = self.state()
        answer = writer.call(tool, args)
        assert (answer["ok"], answer.get("reason")) == (False, reason), answer
        assert answer["message"]
        assert self.state() == before
        return answer
