"""Check containers that were changed without waiting, and draw anew those that came out wrong.

Their components stay as they are. What only the DOM knew, such as an iframe's content, starts over.
"""

import asyncio
import contextlib
from collections.abc import Collection

from takeback.errors import Unavailable
from takeback_workers.gateway.link import PageError
from takeback_workers.gateway.neo.drawing.depth import PENDING, draw
from takeback_workers.gateway.neo.drawing.progress import Progress
from takeback_workers.gateway.neo.instances import Instances, results
from takeback_workers.gateway.neo.locator import Locator
from takeback_workers.gateway.neo.values import HELD, HOLDER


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
            roots = {path[0] for path in (await self._paths(self.in_doubt)).values()} - self._held
            self._held |= roots
            silent = {HELD: True, "_silentVdomUpdate": 2, **PENDING}  # `set` takes one off
            await results([self._instances.set(each, silent) for each in roots])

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
                await asyncio.wait([self._progress.next_frame()])
                async with self.at_work:
                    with contextlib.suppress(PageError):  # one was destroyed meanwhile
                        await self._check()

    async def _check(self) -> None:
        progress, in_doubt = self._progress, await self._paths(self.in_doubt)
        await progress.drawn(in_doubt)
        draw(self._instances, in_doubt)  # an update that failed shows only in the one after it
        stuck = () if await progress.drawn(in_doubt) else await progress.stuck()
        if not await progress.draws():
            return
        if stuck or self._held or not all(await asyncio.gather(*map(self._is_right, in_doubt))):
            await self._redraw(stuck)
        self.in_doubt.clear()

    async def _is_right(self, container_id: str) -> bool:
        instances = self._instances
        seen = await instances.link.call(
            "verify_component_consistency", {"componentId": container_id}
        )
        if seen["domIds"] is None:
            return True  # whether it should be in the DOM is its parent's affair
        slots = [f"items.{index}.vdom." for index in range(len(seen["itemIds"]))]
        paths = [slot + name for slot in slots for name in ("id", "removeDom")]
        read = await instances.read(container_id, paths)
        elements = {
            item_id: None if read.get(slot + "removeDom") else read.get(slot + "id")
            for item_id, slot in zip(seen["itemIds"], slots, strict=True)
        }
        expected = [elements.get(each, each) for each in seen["vdomIds"]]
        return bool(seen["domIds"] == [each for each in expected if each])

    async def _redraw(self, stuck: Collection[str]) -> None:
        """All that are in doubt, since a stray element may have had its twin's updates."""
        instances = self._instances
        paths = await self._paths([*self.in_doubt, *stuck])
        outermost = [each for each, path in paths.items() if paths.keys().isdisjoint(path[:-1])]
        shown = [each for each in outermost if (await instances.read(each, ["mounted"]))["mounted"]]
        manager = await instances.update_manager()

        for each in shown:
            instances.call(each, "unmount")
            instances.call(each, "setSilent", {"_hidden": False})
        for each in stuck:
            instances.call(each, "setSilent", {"_isVdomUpdating": False})
        await self.release(stuck)
        for each in shown:
            instances.call(each, "initVnode", True)
        held, self._held = self._held, set()
        # Neo.mjs would still diff those that joined an update and have left for elsewhere since.
        for each in (*self.in_doubt, *held):
            instances.call(manager, "mergedCallbackMap.remove", each)
        await results([instances.set(each, {HELD: None, "_silentVdomUpdate": 0}) for each in held])

    async def _paths(self, component_ids: Collection[str]) -> dict[str, list[str]]:
        found = await self._locator.locate(dict.fromkeys(component_ids, ()))
        return {each: path for each, (path, _) in found.items() if path[0] != HOLDER}
