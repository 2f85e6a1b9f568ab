"""Three writers who make random changes, drawn from few ids and values."""

from random import Random

from tests.support.world import APP

IDS = ["one", "two", "three", "left", "right", "n1", "n2", "n3", "n4"]
VALUES = [0, 1, "a", None, {"k": [1]}, {"k": [], "m": 2}, "long " * 1000]


class Activity:
    """`trees` has the tree after each revision. Refused calls are part of the game."""

    def __init__(self, world, seed, polite=False):
        """`polite` writers force nothing, and keep their locks while a transaction is open."""
        self.polite = polite
        self.world, self.random = world, Random(seed)
        self.writers = [world.a, world.b, world.client.writer(APP, "c", "1")]
        self.trees = {}
        self._made = []
        self._note()

    def _note(self):
        read = self.world.onlooker.get_component_tree(lean=False)
        self.trees[read.revision] = self._tree = read.tree

    def run(self, steps):
        for _ in range(steps):
            writer = self.random.choice(self.writers)
            answer = writer.call(*self._call())
            if self.polite:
                writer.step_aside()
            else:
                writer.release_locks()
            if answer["ok"] and "txId" in answer:
                self._made.append(answer["txId"])
            self._note()
        return self

    def settle(self):
        """End the open transactions, and keep their changes."""
        for writer in self.writers:
            writer.call(self.random.choice(["commit_transaction", "abort_transaction"]))
            writer.release_locks()
        return self

    def _call(self):
        choose = self.random.choice
        if self.random.random() < 0.7:
            return self._write()
        force = {"force": self.random.random() < 0.3 and not self.polite}
        writes = (self._write() for _ in range(2))
        return choose(
            [
                ("apply", {"ops": [{"tool": tool, "args": args} for tool, args in writes]}),
                ("undo", force),
                ("undo", force),
                ("redo", force),
                ("begin_transaction", {"name": "several"}),
                ("commit_transaction", {}),
                ("rollback_transaction", force),
                ("revert_transaction", {"txId": choose(self._made or ["none"]), **force}),
            ]
        )

    def _write(self):
        choose = self.random.choice
        present = [each for each in IDS if subtree(self._tree, each)]
        free = [each for each in IDS if each not in present] or IDS
        target, parent = choose(present or IDS), choose(["root", *present])
        place = {"parentId": parent, "index": choose([None, 0, 1, 2])}
        config = {"id": choose(free), "ntype": choose(["box", "label"])}
        child = {"id": choose(free), "x": choose(VALUES)}
        patch = [{"op": "add", "path": choose(["/x/k/-", "/x/k/0", "/x/m", "/y"]), "value": 7}]
        return choose(
            [
                ("set_instance_properties", {"id": target, "properties": {"x": choose(VALUES)}}),
                ("set_instance_properties", {"id": target, "unset": [choose(["x", "text"])]}),
                ("patch_instance_properties", {"id": target, "patch": patch}),
                ("create_component", {**place, "config": config}),
                ("create_component", {**place, "config": {**config, "items": [child]}}),
                ("move_component", {**place, "componentId": target}),
                ("move_component", {**place, "componentId": target}),
                ("remove_component", {"componentId": target}),
            ]
        )


def subtree(tree, component_id):
    if tree["id"] == component_id:
        return tree
    found = (subtree(child, component_id) for child in tree.get("items", ()))
    return next(filter(None, found), None)


def trim_journal(world):
    """Write until the journal has lost all that came before, and leave the tree as it is."""
    world.client.configure_app(APP, journal_max_bytes=4096)
    filler = world.client.writer(APP, "filler", "1")
    for _ in range(30):
        filler.set_instance_properties("root", {"filler": "x" * 200})
        filler.undo()
    filler.release_locks()
