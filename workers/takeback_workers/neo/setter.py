"""Set properties so that what they held can be written back."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from takeback import Update
from takeback.errors import Refused
from takeback_workers.neo.describer import watched
from takeback_workers.neo.drawing import Pacing, crowded, draw, drawing_whole
from takeback_workers.neo.frames import Json
from takeback_workers.neo.instances import Instances, NeoClass, results
from takeback_workers.neo.link import PageError
from takeback_workers.neo.locator import Locator
from takeback_workers.neo.values import BASELINE, GIVEN, KEPT, is_data, value_of

STRUCTURAL = {
    *("id", "items", "parentId", "parentComponent", "parent", "className", "ntype", "proto__"),
    *(BASELINE, GIVEN, KEPT),
}
STYLES = ("style", "wrapperStyle")
MANY_WRITES = 8
MOST_ITEMS_PER_WRITE = 4


class Setter:
    def __init__(self, instances: Instances, locator: Locator, pacing: Pacing) -> None:
        self._pacing = pacing
        self._instances = instances
        self._locator = locator
        self._seen: dict[str, tuple[Sequence[str], Json]] = {}

    def saw(self, wanted: Mapping[str, Sequence[str]], reads: Mapping[str, Json]) -> None:
        """The host reads what it is about to overwrite. That spares `apply` a round trip."""
        if any(wanted.values()):
            self._seen = {each: (wanted[each], read) for each, read in reads.items()}

    async def apply(self, updates: Sequence[Update]) -> dict[str, Json]:
        writes = [(each.id, {**each.properties, **dict.fromkeys(each.unset)}) for each in updates]
        written: dict[str, Json] = {}
        for instance_id, properties in writes:
            written.setdefault(instance_id, {}).update(properties)
        wanted = {each: [*properties] for each, properties in written.items()}
        reads = await self._read_before(wanted)
        before = {each: _restorable(each, names, reads[each]) for each, names in wanted.items()}
        marks, uncertain, parents = {}, {}, {}
        for each, properties in written.items():
            neo_class = await self._instances.class_named(reads[each]["className"])
            marks[each] = _baseline(neo_class, before[each], reads[each])
            if not all(_is_stored_as_is(neo_class, *item) for item in properties.items()):
                uncertain[each] = wanted[each]
            elif _parent_can_draw(neo_class, properties, reads[each]):
                parents[each] = reads[each]["parent.id"]
        drawing = await self._worth_drawing([parents[i] for i, _ in writes if i in parents])

        styles = {each: {**before[each]} for each in wanted}
        replies = []
        async with self._hiding_or_showing(writes, reads):
            for each, properties in writes:
                values = marks.pop(each, {}) | _clearing(properties, styles[each])
                if "data" in values and reads[each].get("isStore"):
                    # Else it would add to loaded records, and ignore the data it had last time.
                    replies.append(self._instances.set(each, {"_data": True}))
                if parents.get(each) in drawing:
                    replies.append(self._instances.call(each, "setSilent", values))
                else:
                    replies.append(self._instances.set(each, values))
        replies += draw(self._instances, drawing)
        try:
            reads = await self._locator.reread(uncertain) if uncertain else {}
            await results(replies)
            return written | {each: _restorable(each, wanted[each], reads[each]) for each in reads}
        except (PageError, Refused):
            await self._restore(before, styles)
            raise

    @asynccontextmanager
    async def _hiding_or_showing(
        self, writes: list[tuple[str, Json]], reads: Mapping[str, Json]
    ) -> AsyncIterator[None]:
        """That changes a container's children in the DOM."""
        hidden = [reads[each] for each, properties in writes if "hidden" in properties]
        parents = [*{read["parent.id"] for read in hidden if "parent.id" in read}]
        if not parents:
            yield
            return
        whole = parents if len(writes) > 1 else await crowded(self._instances, parents)
        async with drawing_whole(self._instances, whole):
            yield
        await self._pacing.note("visibility", *parents)

    async def _worth_drawing(self, parent_ids: list[str]) -> set[str]:
        """The containers with so many writes to their items that one update beats one for each."""
        if len(parent_ids) < MANY_WRITES:
            return set()
        counts = {
            each: count for each, count in Counter(parent_ids).items() if count >= MANY_WRITES
        }
        sizes = await results([self._instances.get(each, ["items.length"]) for each in counts])
        return {
            each
            for each, size in zip(counts, sizes, strict=True)
            if 0 < size["properties"].get("items.length", 0) <= MOST_ITEMS_PER_WRITE * counts[each]
        }

    async def _read_before(self, wanted: Mapping[str, Sequence[str]]) -> Mapping[str, Json]:
        seen, self._seen = self._seen, {}
        if all(each in seen and {*names} <= {*seen[each][0]} for each, names in wanted.items()):
            return {each: seen[each][1] for each in wanted}
        return await self._locator.reread(wanted)

    async def _restore(self, before: Mapping[str, Json], styles: Mapping[str, Json]) -> None:
        # A setter that throws keeps the bad value, and may trip over it once more.
        for _ in range(2):
            replies = [
                self._instances.set(each, _clearing({name: value}, styles[each]))
                for each, properties in before.items()
                for name, value in properties.items()
            ]
            if not any("error" in reply for reply in await asyncio.gather(*replies)):
                break
        for instance_id in before:
            await self._resume_drawing(instance_id)

    async def _resume_drawing(self, instance_id: str) -> None:
        """`set` holds drawing back while it runs, and for good if it throws."""
        for at in ("", "container."):  # a layout holds its container's back
            read = await self._instances.read(instance_id, [f"{at}id", f"{at}silentVdomUpdate"])
            if read.get(f"{at}silentVdomUpdate"):
                await self._instances.set(read[f"{at}id"], {"_silentVdomUpdate": 0})


def _baseline(neo_class: NeoClass, before: Json, read: Json) -> Json:
    """Make descriptions notice the properties that they would not look at otherwise."""
    baseline = read.get(BASELINE) or {}
    new = {n: v for n, v in before.items() if n not in baseline and not watched(n, neo_class)}
    return {BASELINE: baseline | new} if new else {}


def _parent_can_draw(neo_class: NeoClass, properties: Json, read: Json) -> bool:
    is_item = "parent.id" in read and "parentIndex" in read
    # Only `set` knows how to show what was hidden.
    return is_item and neo_class.children_at is None and "hidden" not in properties


def _is_stored_as_is(neo_class: NeoClass, name: str, value: Any) -> bool:
    """Then it need not be read back. Should the page change it after all, that is a later edit."""
    exact = isinstance(value, str | None) or (isinstance(value, int) and abs(value) < 2**53)
    return exact and name in neo_class.verbatim


def _restorable(instance_id: str, names: Sequence[str], read: Json) -> Json:
    values = {}
    for name in names:
        if "." in name or name.lstrip("_") in STRUCTURAL:
            raise Refused("invalid-arguments", f"properties.{name}: a page cannot have this set.")
        values[name] = value_of(name, read)
        if not is_data(name, values[name], read):
            raise Refused(
                "op-not-serializable",
                f"properties.{name}: on {instance_id} this holds code or an instance, which an undo"
                " could not bring back. To set it unrecorded, use call_method with method 'set'.",
            )
    return values


def _clearing(properties: Json, styles: Json) -> Json:
    """Neo.mjs leaves a style in the DOM until it is set to null. `styles` tracks the last ones."""
    for name in STYLES:
        if name in properties and isinstance(new := properties[name] or {}, dict):
            old: Any = styles.get(name)
            styles[name] = new
            properties = properties | {name: dict.fromkeys(old or ()) | new}
    return properties
