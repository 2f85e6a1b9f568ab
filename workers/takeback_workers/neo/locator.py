"""Read instances' properties and paths in as few frames as possible.

A frame costs far more than the properties in it. Where instances were last seen is remembered only
to shape the next request; every answer comes from the page.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from takeback_workers.neo.frames import Json
from takeback_workers.neo.instances import Instances, Reply
from takeback_workers.neo.link import PageError, result_of
from takeback_workers.neo.values import BASELINE, paths_to_read

ALWAYS = ("className", "parentIndex", BASELINE)
OWNERS = ("container.id", "component.id", "owner.id", "field.id")
USUAL_DEPTH = 8
DEEPEST = 1024
SIBLINGS_WORTH_A_FRAME = 3
MOST_REMEMBERED = 100_000

Chain = list[tuple[str, str | None]]
"""Each ancestor, nearest first, with the id of its body if it is a tab container."""


class Sighting(NamedTuple):
    path: list[str]
    read: Json
    """As the page gave it, by dotted path."""


class Place(NamedTuple):
    parent_id: str | None
    slot: int | None
    depth: int


class Locator:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._places: dict[str, Place] = {}

    async def locate(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, Sighting]:
        """Ids that the page does not have are left out."""
        doubtful = [each for each, names in wanted.items() if not (names or each in self._places)]
        if not doubtful:
            return await self._locate({each: _paths(names) for each, names in wanted.items()})
        others = wanted.keys() - doubtful
        found, existing = await asyncio.gather(
            self._locate({each: _paths(wanted[each]) for each in others}),
            self._instances.existing(doubtful),
        )
        return found | await self._locate(dict.fromkeys(existing, _paths(())))

    async def _locate(self, paths: Mapping[str, list[str]]) -> dict[str, Sighting]:
        found = {}
        if len(paths) >= SIBLINGS_WORTH_A_FRAME:
            found = await self._through_parents(paths)
        asked = [
            (each, depth := self._depth(each), self._ask(each, paths[each], depth))
            for each in paths
            if each not in found
        ]
        for instance_id, depth, reply in asked:
            if sighting := await self._sighting(instance_id, paths[instance_id], depth, reply):
                found[instance_id] = sighting
        return found

    async def reread(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, Json]:
        """The properties alone, of instances that are known to be there."""
        if len(wanted) >= SIBLINGS_WORTH_A_FRAME:
            return {each: found.read for each, found in (await self.locate(wanted)).items()}
        asked = {each: self._instances.get(each, _paths(names)) for each, names in wanted.items()}
        return {each: result_of(await reply)["properties"] for each, reply in asked.items()}

    def forget(self, instance_id: str) -> None:
        self._places.pop(instance_id, None)

    def _depth(self, instance_id: str) -> int:
        place = self._places.get(instance_id)
        return place.depth if place else USUAL_DEPTH

    def _ask(self, instance_id: str, paths: list[str], depth: int) -> Reply:
        return self._instances.get(instance_id, [*paths, "isAbstractComponent", *_ancestry(depth)])

    async def _sighting(
        self, instance_id: str, paths: list[str], depth: int, reply: Reply, owned: bool = True
    ) -> Sighting | None:
        try:
            read = result_of(await reply)["properties"]
        except PageError as error:
            if not str(error).startswith("Instance not found"):
                raise
            self.forget(instance_id)
            return None
        chain = _chain(read, depth) if read.get("isAbstractComponent") else []
        if chain is None:
            if depth >= DEEPEST:
                raise PageError(f"{instance_id} has more than {DEEPEST} ancestors.")
            deeper = self._ask(instance_id, paths, 2 * depth)
            return await self._sighting(instance_id, paths, 2 * depth, deeper, owned)
        self._remember(instance_id, chain, read.get("parentIndex"))
        above = await self._owner_path(instance_id) if owned and not chain else _path(chain)
        return Sighting([*above, instance_id], read)

    async def _owner_path(self, instance_id: str) -> list[str]:
        """A layout, a controller, a plugin or a trigger comes under its component's lock."""
        read = await self._instances.read(instance_id, OWNERS)
        for owner_id in read.values():
            if isinstance(owner_id, str) and await self._instances.existing([owner_id]):
                reply = self._ask(owner_id, [], USUAL_DEPTH)
                owner = await self._sighting(owner_id, [], USUAL_DEPTH, reply, owned=False)
                if owner and owner.read.get("isAbstractComponent"):
                    return owner.path
        return []

    def _remember(self, instance_id: str, chain: Chain, slot: object) -> None:
        if len(self._places) >= MOST_REMEMBERED:
            self._places.clear()
        parent_id = chain[0][0] if chain else None
        known = self._places.get(instance_id)
        if known and known.parent_id == parent_id:
            slot = known.slot  # `parentIndex` is the index at insertion, and goes stale
        self._places[instance_id] = Place(
            parent_id, slot if isinstance(slot, int) else None, len(chain) + 1
        )

    async def _through_parents(self, paths: Mapping[str, list[str]]) -> dict[str, Sighting]:
        """Read siblings in one frame to their parent. Those that have moved are left out."""
        families: dict[str, dict[str, Place]] = defaultdict(dict)
        for each in paths:
            place = self._places.get(each)
            if place and place.parent_id and place.slot is not None:
                families[place.parent_id][each] = place
        found = {}
        for family in await asyncio.gather(
            *(
                self._family(parent_id, places, paths)
                for parent_id, places in families.items()
                if len(places) >= SIBLINGS_WORTH_A_FRAME
            )
        ):
            found.update(family)
        return found

    async def _family(
        self, parent_id: str, places: dict[str, Place], paths: Mapping[str, list[str]]
    ) -> dict[str, Sighting]:
        depth = next(iter(places.values())).depth
        request = [*_ancestry(depth)]
        for each, place in places.items():
            slot = f"items.{place.slot}."
            request += [slot + "id", slot + "parent.id", *[slot + path for path in paths[each]]]
        try:
            read = await self._instances.read(parent_id, request)
        except PageError:
            return {}
        if (above := _chain(read, depth)) is None:
            return {}
        path = _path([(parent_id, None), *above])
        by_slot: dict[str, Json] = defaultdict(dict)
        for key, value in read.items():
            if key.startswith("items."):
                _, slot, name = key.split(".", 2)
                by_slot[slot][name] = value
        found = {
            each: Sighting([*path, each], own)
            for each, place in places.items()
            if (own := by_slot[str(place.slot)]).get("id") == each
            and own.get("parent.id") == parent_id
        }
        if len(found) < len(places):
            for index, each in enumerate(await self._instances.child_ids(parent_id, "items")):
                if each in places:
                    self._places[each] = places[each]._replace(slot=index)
        return found


def _paths(names: Sequence[str]) -> list[str]:
    return [*ALWAYS, *paths_to_read(names), *[f"{name}.constructor.name" for name in names]]


@cache
def _ancestry(depth: int) -> list[str]:
    names = ("id", "bodyContainerId")
    return ["parent." * level + name for level in range(1, depth + 1) for name in names]


def _chain(read: Json, depth: int) -> Chain | None:
    """None if there may be more ancestors than were asked for."""
    chain: Chain = []
    paths = iter(_ancestry(depth))
    for id_path, tab_body_path in zip(paths, paths, strict=True):
        if id_path not in read:
            return chain
        chain.append((read[id_path], read.get(tab_body_path)))
    return None


def _path(chain: Chain) -> list[str]:
    """A card counts as a child of its tab container, which is what adds and removes it."""
    tab_bodies = {body for _, body in chain}
    return [ancestor for ancestor, _ in reversed(chain) if ancestor not in tab_bodies]
