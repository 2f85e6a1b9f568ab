"""Host a tree of your own: here plain dicts, in place of widgets or a scene graph.

Run it with `python examples/own_target.py`.
"""

import asyncio
import copy

import takeback


class DictTarget(takeback.Target):
    def __init__(self, tree):
        self.properties, self.parent, self.items = {}, {}, {None: []}
        self.root = tree["id"]
        self._build(None, 0, tree)

    def _build(self, parent_id, index, tree):
        properties = copy.deepcopy({name: tree[name] for name in tree if name != "items"})
        key = properties.pop("id")
        self.properties[key], self.parent[key], self.items[key] = properties, parent_id, []
        self.items[parent_id].insert(index, key)
        for place, child in enumerate(tree.get("items", [])):
            self._build(key, place, child)

    def _path(self, key):
        return [*self._path(self.parent[key]), key] if key else []

    async def locate(self, wanted):
        return {
            key: takeback.Located(self._path(key), {n: have[n] for n in names if n in have})
            for key, names in wanted.items()
            if (have := self.properties.get(key)) is not None
        }

    async def tree(self, root_id, depth, lean):
        key = root_id or self.root
        shown = self.properties[key].items()
        tree = {"id": key, **{n: v for n, v in shown if not lean or n in ("ntype", "className")}}
        if self.items[key] and depth != 1:
            below = depth and depth - 1
            tree["items"] = [await self.tree(child, below, lean) for child in self.items[key]]
        return tree

    async def update(self, updates):
        for key, properties, unset in updates:
            self.properties[key].update(properties)
            for name in unset:
                self.properties[key].pop(name, None)
        return {update.id: self.properties[update.id] for update in updates}

    async def insert(self, parent_id, index, tree, kept):
        self._build(parent_id, index, tree)

    async def remove(self, component_id, keep):
        for child in list(self.items[component_id]):
            await self.remove(child, None)
        self.items[self.parent.pop(component_id)].remove(component_id)
        del self.items[component_id], self.properties[component_id]

    async def move(self, component_id, parent_id, index):
        self.items[self.parent[component_id]].remove(component_id)
        self.items[parent_id].insert(index, component_id)
        self.parent[component_id] = parent_id


async def main():
    target = DictTarget({"id": "root", "ntype": "viewport"})
    async with (
        takeback.aio.connect() as node,
        node.host("scene", target, transient=True),
        takeback.aio.connect() as elsewhere,  # any process that reaches the same Redis
    ):
        writer = elsewhere.writer("scene", agent_id="planner", session_id="s1")
        await writer.create_component("root", {"id": "sale", "ntype": "label", "text": "Sale"})
        print("created:", target.items["root"])
        await writer.undo()
        print("undone: ", target.items["root"])
        await writer.disconnect()


if __name__ == "__main__":
    asyncio.run(main())
