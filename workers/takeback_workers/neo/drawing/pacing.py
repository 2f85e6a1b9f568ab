"""Make each change to a container's children wait for those that it must not overlap."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Collection
from typing import Literal

from takeback.errors import Unavailable
from takeback_workers.neo.drawing.progress import Progress
from takeback_workers.neo.drawing.repair import Repair
from takeback_workers.neo.instances import Instances, results
from takeback_workers.neo.locator import Locator
from takeback_workers.neo.values import HELD

Change = Literal["arrival", "departure", "move", "visibility"]

PAUSE_THAT_ENDS_A_BURST = 1.0


class Pacing:
    """Each window draws by itself: one may be in the background while another is not."""

    def __init__(self, instances: Instances, locator: Locator) -> None:
        self._instances = instances
        self._locator = locator
        self._windows: dict[str, Window] = {}

    async def make_way(self, change: Change, *container_ids: str) -> None:
        """Call this before each change to these containers' children."""
        for window, ids in (await self._by_window(container_ids)).items():
            await window.make_way(change, ids)

    async def get_ready(self, change: Change) -> None:
        """Do now what waiting can be done without knowing the containers."""
        for window in [*self._windows.values()]:
            await window.get_ready(change)

    async def note(self, change: Change, *container_ids: str) -> None:
        """For a change that has been made without waiting."""
        for window, ids in (await self._by_window(container_ids)).items():
            window.note(change, ids)

    async def wait(self, *container_ids: str) -> None:
        """Until the changes so far are drawn, and nothing above or below these is on its way."""
        for window, ids in (await self._by_window(container_ids)).items():
            await window.wait(ids)

    async def let_go_of(self, component_ids: Collection[str], are_reused: bool) -> None:
        """Call this before destroying removed components."""
        for window in [*self._windows.values()]:
            await window.let_go_of(component_ids, are_reused)

    async def resume(self) -> None:
        """See to what a gateway that died has left held."""
        held = [each["id"] for each in await self._instances.find({HELD: True}, ["id"])]
        for window, ids in (await self._by_window(held)).items():
            window.repair.doubt(ids)
            await window.repair.hold()

    async def finish(self) -> None:
        for window in [*self._windows.values()]:
            await window.repair.finish()

    async def _by_window(self, component_ids: Collection[str]) -> dict["Window", list[str]]:
        reads = await results([self._instances.get(each, ["windowId"]) for each in component_ids])
        found = defaultdict(list)
        for each, read in zip(component_ids, reads, strict=True):
            if window_id := read["properties"].get("windowId"):
                if window_id not in self._windows:
                    self._windows[window_id] = Window(self._instances, self._locator, window_id)
                found[self._windows[window_id]].append(each)
        return found


class Window:
    def __init__(self, instances: Instances, locator: Locator, window_id: str) -> None:
        self._progress = Progress(instances, window_id)
        self.repair = Repair(instances, locator, self._progress)
        self._change: Change | None = None
        self._changed_at = 0.0
        self._undrawn: set[str] = set()
        self._follower: asyncio.Task[None] | None = None

    async def make_way(self, change: Change, container_ids: Collection[str]) -> None:
        await self.get_ready(change, container_ids)
        self.note(change, container_ids)
        if change == "move" and self.repair.in_doubt:
            await self._hold_unless_it_draws()

    async def get_ready(self, change: Change, container_ids: Collection[str] = ()) -> None:
        if change == "move":
            await self.wait(container_ids)
        elif change != self._change or self.repair.in_doubt:
            await self.wait()

    def note(self, change: Change, container_ids: Collection[str]) -> None:
        if self.repair.in_doubt:
            self.repair.doubt(container_ids)
        self._change, self._changed_at = change, time.monotonic()
        self._undrawn.update(container_ids)
        if not self._follower or self._follower.done():
            self._follower = asyncio.create_task(self._follow_up())

    async def wait(self, container_ids: Collection[str] = ()) -> None:
        async with self.repair.at_work:
            waiting_for = {*self._undrawn, *container_ids}
            if not await self._progress.drawn(waiting_for):
                self.repair.doubt(waiting_for)
            self._undrawn -= waiting_for

    async def let_go_of(self, component_ids: Collection[str], are_reused: bool) -> None:
        if self._change != "arrival":
            await self.wait()
        if self.repair.in_doubt:
            await self.repair.release(component_ids)  # an update of theirs would never end
            if are_reused:  # to the diff, that is a move
                await self._hold_unless_it_draws()

    async def _hold_unless_it_draws(self) -> None:
        if not await self._progress.draws():
            await self.repair.hold()

    async def _follow_up(self) -> None:
        """Else containers that were drawn long ago would come into doubt with the next burst."""
        with contextlib.suppress(Unavailable):
            while self._undrawn:
                await asyncio.sleep(PAUSE_THAT_ENDS_A_BURST)
                if time.monotonic() - self._changed_at >= PAUSE_THAT_ENDS_A_BURST:
                    await self.wait()
