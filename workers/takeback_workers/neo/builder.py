"""Build components from an agent's config, or from a description of some that have gone."""

from collections.abc import Iterator
from typing import Any

from takeback.errors import Refused
from takeback.internal import Tree
from takeback_workers.neo.describer import AS_BUILT, VOLATILE, Describer
from takeback_workers.neo.instances import Child, Instances, results
from takeback_workers.neo.link import PageError, result_of
from takeback_workers.neo.values import BASELINE, GIVEN, KEPT, named_store

# A field's `toJSON` has the last two, so copied trees do. One is a getter, the other a method.
NOT_CONFIGS = {AS_BUILT, BASELINE, GIVEN, KEPT, "items", "isDirty", "isValid"}


class Builder:
    def __init__(self, instances: Instances, describer: Describer) -> None:
        self._instances = instances
        self._describer = describer

    async def build(self, parent_id: str | None, index: int, tree: Tree) -> None:
        """All of it, or nothing."""
        try:
            await self._build(parent_id, index, tree)
        except PageError:
            await self._clear_away(parent_id, tree)
            raise

    async def _build(self, parent_id: str | None, index: int, tree: Tree) -> None:
        stepwise = any(AS_BUILT in node for node in _nodes(tree))
        config = _config(tree, with_items=not stepwise)
        if parent_id is not None:
            result_of(await self._instances.call(parent_id, "insert", index, config))
        else:
            if "className" in config:
                config.pop("ntype", None)  # the page takes only one of the two
            await self._instances.link.call("create_instance", {"config": config})
        if stepwise:
            await self._fill(tree)

    async def _fill(self, tree: Tree) -> None:
        """Give a new component the described children, adopting the parts it made for itself.

        Its own parts are worth more than copies: it refers to them, and they have their handlers.
        """
        neo_class = await self._instances.class_of(tree["id"])
        parts = await self._instances.children(tree["id"], neo_class.children_at)
        for index, item in enumerate(tree.get("items", ())):
            if parts and parts[0].class_name == item.get("className"):
                await self._adopt(parts.pop(0), item)
            else:
                await self._build(tree["id"], index, item)
        if AS_BUILT in tree:
            gone = [part for part in parts if part.class_name]
            await results([self._instances.call(tree["id"], "remove", {"id": p.id}) for p in gone])

    async def _adopt(self, part: Child, described: Tree) -> None:
        now = await self._describer.tree(part.id, described["className"], 1, lean=False)
        changed = {
            name: value
            for name, value in described.items()
            if now.get(name) != value and name not in {"id", *NOT_CONFIGS, *VOLATILE}
        }
        if changed:
            result_of(await self._instances.set(part.id, changed))
        await self._fill(described | {"id": part.id, AS_BUILT: True})

    async def _clear_away(self, parent_id: str | None, tree: Tree) -> None:
        """A constructor that throws leaves its instance registered, and its id taken."""
        if parent_id is not None:
            await self._instances.call(parent_id, "remove", {"id": tree["id"]})
        for instance_id in await self._instances.existing(ids_in(tree)[::-1]):
            if "error" in await self._instances.call(instance_id, "destroy", False, True):
                await self._instances.call(instance_id, "afterSetId", None, instance_id)


def ids_in(tree: Tree) -> list[str]:
    """The ids that building this takes."""
    return [*(node["id"] for node in _nodes(tree)), *ids_outside_items(tree)]


def ids_outside_items(tree: Tree) -> Iterator[str]:
    """Those of stores, and of components in other configs, such as a panel's `headers`."""
    for node in _nodes(tree):
        yield from named_store(node)
        for name, value in node.items():
            if name not in ("items", "data"):
                yield from _nested_ids(value)


def check_buildable(tree: Tree) -> None:
    for node in _nodes(tree):
        for name in ("parentComponent", "__proto__"):
            if name in node:
                raise Refused("invalid-arguments", f"config.{name}: a page sets this itself.")


def _nested_ids(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("id"), str) and ("ntype" in value or "className" in value):
            yield value["id"]
        value = [each for name, each in value.items() if name != "data"]
    if isinstance(value, list):
        for each in value:
            yield from _nested_ids(each)


def _nodes(tree: Tree) -> Iterator[Tree]:
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending += node.get("items", ())


def _config(tree: Tree, with_items: bool) -> Tree:
    config = {name: value for name, value in tree.items() if name not in NOT_CONFIGS}
    config[GIVEN] = {n: v for n, v in config.items() if n not in ("id", "ntype", "className")}
    if with_items and "items" in tree:
        config["items"] = [_config(item, with_items) for item in tree["items"]]
    return config
