"""The page's instances: read, set and call them.

Each method that returns a `Reply` has sent its frame already. Frames are handled in order, so
sending several before awaiting any costs one round trip.
"""

import asyncio
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from takeback_workers.neo.frames import Json
from takeback_workers.neo.link import Link, PageError, result_of

Reply = asyncio.Future[Json]

# Past this many ids, one list of the whole page is cheaper than a frame for each.
MANY_IDS = 64
SPARE_SLOTS = 8
TAB_CARDS = "items.2.items"


class NeoClass(NamedTuple):
    ntypes: Sequence[str]
    defaults: Json
    """Every config that the class declares."""
    verbatim: frozenset[str]
    """Those with no hook that could change a value on its way in or out."""

    @property
    def children_at(self) -> str | None:
        """The path to an instance's children. A tab container's are its cards, not its parts."""
        if "tab-container" in self.ntypes:
            return TAB_CARDS
        return "items" if "container" in self.ntypes else None


class Child(NamedTuple):
    id: str
    class_name: str | None
    """None for a slot without a live component, such as a card that has not been loaded."""


class Instances:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._classes: dict[str, Reply] = {}
        self._parsed: dict[str, NeoClass] = {}
        self._child_counts: dict[str, int] = {}
        self._update_manager: str | None = None

    def get(self, instance_id: str, paths: Iterable[str]) -> Reply:
        return self.link.send(
            "get_instance_properties", {"id": instance_id, "properties": [*paths]}
        )

    def set(self, instance_id: str, properties: Json) -> Reply:
        params = {"id": instance_id, "properties": properties}
        return self.link.send("set_instance_properties", params)

    def call(self, instance_id: str, method: str, *args: Any) -> Reply:
        return self.link.send("call_method", {"id": instance_id, "method": method, "args": args})

    async def read(self, instance_id: str, paths: Iterable[str]) -> Json:
        values: Json = result_of(await self.get(instance_id, paths))["properties"]
        return values

    async def existing(self, ids: Sequence[str]) -> list[str]:
        """Those that the page has. Reading a missing one would log an error in its console."""
        if len(ids) > MANY_IDS:
            everything = {each["id"] for each in await self.find({}, ["ntype"])}
            return [each for each in ids if each in everything]
        probes = [
            self.call(self.link.app, "getConfigs", {"id": each, "keys": "id"}) for each in ids
        ]
        found = await results(probes)
        return [each for each, answer in zip(ids, found, strict=True) if answer["result"]]

    async def find(self, selector: Json, properties: Sequence[str]) -> list[Json]:
        params = {"selector": selector, "returnProperties": properties}
        found: list[Json] = (await self.link.call("find_instances", params))["instances"]
        return found

    async def subtree(self, root_id: str, properties: Sequence[str]) -> list[Json]:
        """A component and all below it, a field's triggers and a grid's rows included."""
        params = {"rootId": root_id, "selector": {}, "returnProperties": properties}
        found: list[Json] = (await self.link.call("query_component", params))["components"]
        return found

    async def main_view(self) -> str | None:
        tree = (await self.link.call("get_component_tree", {"depth": 1}))["tree"]
        return tree["id"] if tree else None

    async def update_manager(self) -> str:
        """The id of the singleton that knows which components are being drawn."""
        if self._update_manager is None:
            (found,) = await self.find({"className": "Neo.manager.VDomUpdate"}, ["id"])
            self._update_manager = found["id"]
        return self._update_manager

    async def class_named(self, name: str) -> NeoClass:
        if name not in self._parsed:
            if name not in self._classes:
                self._classes[name] = self.link.send("inspect_class", {"className": name})
            try:
                found = result_of(await asyncio.shield(self._classes[name]))
            finally:
                self._classes.pop(name, None)
            defaults = {key: config.get("value") for key, config in found["configs"].items()}
            verbatim = frozenset(
                key
                for key, config in found["configs"].items()
                if {"beforeGet", "beforeSet"}.isdisjoint(config.get("hooks", ()))
            )
            self._parsed[name] = NeoClass(found["ntypeChain"], defaults, verbatim)
        return self._parsed[name]

    async def class_of(self, instance_id: str) -> NeoClass:
        return await self.class_named((await self.read(instance_id, ["className"]))["className"])

    async def child_ids(self, parent_id: str, at: str | None) -> list[str]:
        """A slot without a component, such as a card yet to be loaded, gets a made-up id."""
        if at is None:
            return []
        length = f"{at}.length"
        expected = self._child_counts.get(parent_id, 0) + SPARE_SLOTS
        paths = _slots(at, "id", expected)
        read = await self.read(parent_id, [length, *paths])
        count = read.get(length, 0)
        if count > SPARE_SLOTS or parent_id in self._child_counts:
            self._child_counts[parent_id] = count
        if count > expected:
            return await self.child_ids(parent_id, at)
        return [read.get(path) or f"{parent_id}/{path}" for path in paths[:count]]

    async def children(self, parent_id: str, at: str | None) -> list[Child]:
        ids = await self.child_ids(parent_id, at)
        if not (ids and at):
            return []
        columns = [_slots(at, name, len(ids)) for name in ("id", "className", "isConstructed")]
        read = await self.read(parent_id, chain(*columns))
        return [
            Child(read[id_path], read[class_path]) if read.get(alive) else Child(each, None)
            for each, id_path, class_path, alive in zip(ids, *columns, strict=True)
        ]

    def place(self, component_id: str, parent_id: str, index: int) -> Reply:
        """The one way to hand a live component to a container. Check it with `placed`."""
        where = {"id": component_id, "parentId": parent_id, "index": index}
        return self.call(self.link.app, "moveComponent", where)


def _slots(at: str, name: str, count: int) -> list[str]:
    return [f"{at}.{index}.{name}" for index in range(count)]


async def results(replies: Iterable[Reply]) -> list[Any]:
    """Wait for all of them, then raise the first error."""
    return [result_of(reply) for reply in [await each for each in replies]]


async def placed(reply: Reply) -> None:
    outcome = result_of(await reply)["result"]
    if not outcome["success"]:
        raise PageError(outcome["error"]["message"])
