"""The four primitive ops, and the reads, on a live page."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import accumulate
from typing import Any

from takeback import Located, Target, Update
from takeback.errors import Refused, Unavailable
from takeback.internal import Tree
from takeback_workers.neo.builder import Builder, check_buildable, ids_in, ids_outside_items
from takeback_workers.neo.describer import Describer
from takeback_workers.neo.drawing import Pacing, crowded, drawing_whole
from takeback_workers.neo.frames import Json
from takeback_workers.neo.instances import TAB_CARDS, Instances, placed, results
from takeback_workers.neo.keeper import Keeper
from takeback_workers.neo.link import Link, result_of
from takeback_workers.neo.locator import Locator, Sighting
from takeback_workers.neo.setter import Setter
from takeback_workers.neo.tabs import showing_the_same_card
from takeback_workers.neo.values import FUNCTION, GIVEN, HOLDER, value_of

CARDS = "layout-card"
LONGEST_METHOD_PATH = 32
# Each changes a component that only its arguments name, and so would pass that one's lock.
WORKER_WRITES = {
    "createNeoInstance": "create_instance",
    "destroyNeoInstance": "remove_component",
    "moveComponent": "move_component",
    "setConfigs": "set_instance_properties",
}


class PageTarget(Target):
    def __init__(self, link: Link) -> None:
        self._instances = Instances(link)
        self._locator = Locator(self._instances)
        self._pacing = Pacing(self._instances, self._locator)
        self._setter = Setter(self._instances, self._locator, self._pacing)
        self._describer = Describer(self._instances)
        self._builder = Builder(self._instances, self._describer)
        self._keeper = Keeper(self._instances, self._pacing)
        # Each step of the host's begins with `locate`. These last from there to the step's write.
        self._sighted: dict[str, Sighting] = {}
        self._listed: dict[str, list[str]] = {}

    @property
    def hidden(self) -> Collection[str]:
        """The ids of removed instances that are still alive in the page."""
        return self._keeper.hidden

    async def locate(self, wanted: Mapping[str, Sequence[str]]) -> Mapping[str, Located]:
        self._sighted = found = await self._sight(wanted)
        self._listed = {}
        self._setter.saw(wanted, {each: sighting.read for each, sighting in found.items()})
        return {
            each: Located(path, _present(wanted[each], read))
            for each, (path, read) in found.items()
        }

    async def tree(self, root_id: str | None, depth: int | None, lean: bool) -> Tree:
        root_id = root_id or await self._instances.main_view()
        if root_id is None:
            raise Unavailable("The page has not shown its main view yet.")
        class_name = (await self._require(root_id)).read["className"]
        return await self._describer.tree(root_id, class_name, depth, lean)

    async def children(self, component_id: str) -> Sequence[str]:
        if component_id not in self._listed:
            at = await self._children_at(component_id)
            self._listed[component_id] = await self._instances.child_ids(component_id, at)
        return self._listed[component_id]

    async def find(self, selector: Mapping[str, Any]) -> list[Json]:
        # The page compares by identity, so lists and objects are compared here.
        nested = {name: each for name, each in selector.items() if isinstance(each, list | dict)}
        flat = {name: each for name, each in selector.items() if name not in nested}
        marks = ["isAbstractComponent", f"{GIVEN}.constructor.name"]
        hidden = {*self.hidden}  # some may be gone before the reply comes
        described = await asyncio.gather(
            *(
                self._describer.instance(each["id"], each["className"])
                for each in await self._instances.find(flat, marks)
                if each["properties"] and each["id"] not in hidden
            )
        )
        return [
            flat | each
            for each in described
            if all(each.get(name) == value for name, value in nested.items())
        ]

    async def update(self, updates: Sequence[Update]) -> Mapping[str, Mapping[str, Any]]:
        return await self._setter.apply(updates)

    async def insert(self, parent_id: str | None, index: int, tree: Tree, kept: str | None) -> None:
        async with self._changing(parent_id):
            await self._pacing.make_way("arrival", *filter(None, [parent_id]))
            token = self._keeper.token_of(tree["id"])
            # A revert has its own token, but may want what the remover's stack keeps.
            if token and (token == kept or await self._is_kept_as(tree)):
                await self._keeper.revive(token, parent_id, index)
                return
            check_buildable(tree)
            # The host has seen to those in `items`.
            for taken in await self._sight(dict.fromkeys(ids_outside_items(tree), ())):
                raise Refused("duplicate-id", f"The id {taken!r} is in use in the page.", id=taken)
            await self._keeper.make_room(ids_in(tree))
            await self._builder.build(parent_id, index, tree)

    async def prepare_to_remove(self) -> None:
        await self._pacing.get_ready("departure")

    async def remove(self, component_id: str, keep: str | None) -> None:
        parent_id = await self._parent_of(component_id)
        async with self._changing(parent_id):
            parents = [parent_id] if parent_id else []
            await self._pacing.make_way("departure", *parents)
            async with drawing_whole(self._instances, await crowded(self._instances, parents)):
                await self._keeper.keep(component_id, parent_id, keep)
        self._locator.forget(component_id)

    async def move(self, component_id: str, parent_id: str, index: int) -> None:
        instances = self._instances
        old_parent_id = await self._parent_of(component_id)
        if old_parent_id is None:
            raise Refused("invalid-arguments", f"componentId: {component_id} has no parent.")
        await self._pacing.make_way("move", old_parent_id, parent_id)
        if old_parent_id == parent_id:
            old_index = (await self.children(parent_id)).index(component_id)
            self._listed = {}
            is_tab = await self._children_at(parent_id) == TAB_CARDS
            async with (
                self._changing(parent_id)
                if is_tab
                else drawing_whole(instances, await crowded(instances, [parent_id]))
            ):
                result_of(await instances.call(parent_id, "moveTo", old_index, index))
            return
        async with self._changing(parent_id), self._changing(old_parent_id) as was_card:
            read = await instances.read(component_id, [GIVEN, "hidden", "parent.layout.ntype"])
            replies = [] if GIVEN in read else [instances.set(component_id, {GIVEN: False})]
            if was_card:  # moved directly, it would leave its tab button behind
                result_of(
                    await instances.call(old_parent_id, "remove", {"id": component_id}, False)
                )
                await self._pacing.wait(old_parent_id)
            async with drawing_whole(instances, [old_parent_id]):  # left at a limited depth else
                await placed(instances.place(component_id, parent_id, index))
            await results(replies)
            # Else it would go on sending updates for elements that are drawn elsewhere by then.
            if not (await instances.read(parent_id, ["mounted"]))["mounted"]:
                await instances.set(component_id, {"mounted": False})
            # An inactive card is out of the DOM, and only another card layout would put that right.
            if read.get("parent.layout.ntype") == CARDS and not read.get("hidden"):
                now = await instances.read(component_id, ["parent.layout.ntype"])
                if now.get("parent.layout.ntype") != CARDS:
                    result_of(await instances.call(component_id, "show"))

    async def call_method(self, instance_id: str, method: str, args: Sequence[Any]) -> Any:
        await self._stay_under_lock(instance_id, method)
        return result_of(await self._instances.call(instance_id, method, *args)).get("result")

    async def resume(self, kept: Mapping[str, str]) -> None:
        await self._keeper.resume()
        await self._pacing.resume()
        # Redis has forgotten these, as when the page was away for longer than a session lasts.
        for token in {*self._keeper.tokens()} - {*kept}:
            await self._keeper.discard(token)

    async def discard(self, token: str, component_id: str) -> None:
        await self._keeper.discard(token)

    async def finish(self) -> None:
        """Call this before leaving a page that stays open."""
        await self._pacing.finish()

    async def _stay_under_lock(self, instance_id: str, method: str) -> None:
        """Only `instance_id` is locked, and a method such as `parent.removeAll` leads elsewhere."""
        *steps, name = method.split(".")
        if instance_id == self._instances.link.app and name in WORKER_WRITES:
            raise Refused("invalid-arguments", f"method: use {WORKER_WRITES[name]} for {name}.")
        if len(steps) > LONGEST_METHOD_PATH:
            raise Refused("invalid-arguments", f"method: at most {LONGEST_METHOD_PATH} dots.")
        if not steps:
            return
        paths = [f"{prefix}id" for prefix in accumulate(f"{step}." for step in steps)]
        read = await self._instances.read(instance_id, paths)
        ids = [read[path] for path in reversed(paths) if isinstance(read.get(path), str)]
        found = await self._locator.locate(dict.fromkeys(ids, ()))
        for path, seen in (found[each] for each in ids if each in found):
            if instance_id not in path and (len(path) > 1 or seen.get("isAbstractComponent")):
                raise Refused(
                    "invalid-arguments",
                    f"method: {method} leads to {path[-1]}, which is outside {instance_id} and its"
                    " lock. Give that one as id.",
                )

    async def _sight(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, Sighting]:
        visible = {each: names for each, names in wanted.items() if each not in self.hidden}
        found = await self._locator.locate(visible)
        return {each: sighting for each, sighting in found.items() if sighting.path[0] != HOLDER}

    async def _require(self, instance_id: str) -> Sighting:
        if instance_id not in self._sighted:
            found = await self._sight({instance_id: ["id"]})
            if instance_id not in found:
                raise Refused("unresolvable-target", f"The page has no {instance_id!r}.")
            self._sighted[instance_id] = found[instance_id]
        return self._sighted[instance_id]

    async def _children_at(self, instance_id: str) -> str | None:
        class_name = (await self._require(instance_id)).read["className"]
        return (await self._instances.class_named(class_name)).children_at

    @asynccontextmanager
    async def _changing(self, parent_id: str | None) -> AsyncIterator[bool]:
        """Around a change to a parent's children. Gives whether they are tabs' cards."""
        if parent_id is None:
            self._sighted, self._listed = {}, {}
            yield False
            return
        read = (await self._require(parent_id)).read
        children_at = await self._children_at(parent_id)
        self._sighted, self._listed = {}, {}
        if children_at is None:
            raise Refused("invalid-arguments", f"parentId: {parent_id} is not a container.")
        if read.get("parent.bodyContainerId") == parent_id:
            raise Refused("invalid-arguments", "parentId: name the tab container, not its body.")
        if children_at == TAB_CARDS:
            async with showing_the_same_card(self._instances, self._pacing, parent_id):
                yield True
        else:
            yield False

    async def _parent_of(self, component_id: str) -> str | None:
        """Refuses what cannot be taken out of its place."""
        path, read = await self._require(component_id)
        if len(path) > 1:
            if component_id in await self.children(path[-2]):
                return path[-2]
            raise Refused("invalid-arguments", f"{component_id} is a fixed part of {path[-2]}.")
        if await self._instances.read(component_id, [GIVEN]) or (
            read.get("isAbstractComponent") and component_id != await self._instances.main_view()
        ):
            return None
        raise Refused("invalid-arguments", f"{component_id} is a fixed part of the page.")

    async def _is_kept_as(self, tree: Tree) -> bool:
        class_name = (await self._instances.read(tree["id"], ["className"]))["className"]
        return await self._describer.tree(tree["id"], class_name, None, lean=False) == tree


def _present(names: Sequence[str], read: Json) -> Json:
    return {
        name: value_of(name, read) if name in read else FUNCTION
        for name in names
        if name in read or f"{name}.constructor.name" in read
    }
