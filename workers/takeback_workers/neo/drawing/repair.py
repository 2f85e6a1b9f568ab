"""Check containers that were changed without waiting, and draw anew those that came out wrong.

Their components stay as they are. What only the DOM knew, such as an iframe's content, starts over.
"""

import asyncio
import contextlib
from collections.abc import Collection

from takeback.errors import Unavailable
from takeback_workers.neo.drawing.depth import PENDING, draw
from takeback_workers.neo.drawing.progress import Progress
from takeback_workers.neo.instances import Instances
from takeback_workers.neo.link import PageError
from takeback_workers.neo.locator import Locator, Sighting
from takeback_workers.neo.values import HELD, HOLDER

LEFT_OUT = "vdom.removeDom"
SILENT = {HELD: True, "_silentVdomUpdate": 2, **PENDING}  # `set` takes one off as it ends
DRAWING = {HELD: None, "_silentVdomUpdate": 0}


class Repair:
    def __init__(self, instances: Instances, locator: Locator, progress: Progress) -> None:
        self._instances = instances
        self._locator = locator
        self._progress = progress
        self._held: set[str] = set()
        self._checker: asyncio.Task[None] | None = None
        self.in_doubt: set[str] = set()
        self.at_work = asyncio.Lock()

    def doubt(self, container_ids: Collection[str]) -> None:
        self.in_doubt.update(container_ids)
        if not self._checker or self._checker.done():
            self._checker = asyncio.create_task(self._check_once_it_draws())

    async def hold(self) -> None:
        """Stop all drawing around them until the check. A diff of several moves may never end."""
        async with self.at_work:
            roots = {seen.path[0] for seen in (await self._sight(self.in_doubt)).values()}
            roots -= self._held
            self._held |= roots
            await asyncio.gather(*(self._instances.set(each, SILENT) for each in roots))

    async def finish(self) -> None:
        """Leave nothing held, since no check will come."""
        if self._held:
            await self._redraw(stuck=())

    async def release(self, component_ids: Collection[str]) -> None:
        """Let the updates go ahead that are waiting for those of these components."""
        manager = await self._instances.update_manager()
        for method in ("unregisterInFlightUpdate", "triggerPostUpdates"):
            for each in component_ids:
                self._instances.call(manager, method, each)

    async def _check_once_it_draws(self) -> None:
        with contextlib.suppress(Unavailable):  # the page has gone
            while self.in_doubt:
                await asyncio.wait([frame := self._progress.next_frame()])
                if not frame.exception():
                    async with self.at_work:
                        with contextlib.suppress(Unavailable):  # it may only be slow to answer
                            await self._check()

    async def _check(self) -> None:
        progress, in_doubt = self._progress, await self._sight(self.in_doubt)
        alive = await self._instances.existing([*self.in_doubt])
        await self.release(self.in_doubt - {*alive})
        await progress.drawn(in_doubt)
        draw(self._instances, in_doubt)  # an update that failed shows only in the one after it
        stuck = () if await progress.drawn(in_doubt) else await progress.stuck()
        if not await progress.draws():
            return
        if stuck or self._held or not all(await asyncio.gather(*map(self._is_right, in_doubt))):
            focused = await self._focused()
            # Neo.mjs does not always put a container back at the right index.
            self.in_doubt = await self._redraw(stuck)
            if focused and await progress.drawn([focused]):
                await self._instances.call(focused, "focus")
        else:
            self.in_doubt.clear()

    async def _focused(self) -> str | None:
        found = await self._instances.find({"containsFocus": True}, ["id"])
        around = await self._sight([each["id"] for each in found])
        return max(around, key=lambda each: len(around[each].path), default=None)

    async def _is_right(self, container_id: str) -> bool:
        """Whether it is in the DOM at all, or has been destroyed, is its parent's affair."""
        try:
            params = {"componentId": container_id}
            seen = await self._instances.link.call("verify_component_consistency", params)
            slots = [f"items.{index}.vdom." for index in range(len(seen["itemIds"]))]
            paths = [slot + name for slot in slots for name in ("id", "removeDom")]
            read = await self._instances.read(container_id, paths)
        except PageError:
            return True
        elements = {
            item_id: None if read.get(slot + "removeDom") else read.get(slot + "id")
            for item_id, slot in zip(seen["itemIds"], slots, strict=True)
        }
        expected = [elements.get(each, each) for each in seen["vdomIds"]]
        return seen["domIds"] in (None, [each for each in expected if each])

    async def _redraw(self, stuck: Collection[str]) -> set[str]:
        """All that are in doubt, since a stray element may have had its twin's updates.

        Returns the parents of what was drawn anew.
        """
        instances = self._instances
        found = await self._sight([*self.in_doubt, *stuck])
        shown = {
            each: read
            for each, (path, read) in found.items()
            if found.keys().isdisjoint(path[:-1]) and read["mounted"] and not read.get(LEFT_OUT)
        }
        places = {each: await instances.call(each, "getMountedParentIndex") for each in shown}
        manager = await instances.update_manager()

        for each, read in shown.items():
            # `unmount` would also set `hidden`, which is the agents' to change.
            removal = {"action": "removeNode", "id": read["vdom.id"]}
            instances.call(instances.link.app, "applyDeltas", read["windowId"], removal)
            instances.call(each, "setSilent", {"mounted": False})
        for each in stuck:
            instances.call(each, "setSilent", {"_isVdomUpdating": False})
        await self.release(stuck)
        for each in sorted(shown, key=lambda id_: places[id_].get("result", {}).get("result", 0)):
            instances.call(each, "initVnode", True)
        held, self._held = self._held, set()
        # Neo.mjs would still diff those that joined an update and have left for elsewhere since.
        for each in (*self.in_doubt, *held):
            instances.call(manager, "mergedCallbackMap.remove", each)
        await asyncio.gather(*(instances.set(each, DRAWING) for each in held))
        return {parent for each in shown for parent in found[each].path[-2:-1]}

    async def _sight(self, component_ids: Collection[str]) -> dict[str, Sighting]:
        names = ("mounted", "windowId", "vdom.id", LEFT_OUT)
        found = await self._locator.locate(dict.fromkeys(component_ids, names))
        return {each: seen for each, seen in found.items() if seen.path[0] != HOLDER}
