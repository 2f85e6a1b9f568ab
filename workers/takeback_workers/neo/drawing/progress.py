"""How far one window has got with drawing."""

import asyncio
import time
from collections.abc import Collection

from takeback_workers.neo.instances import Instances, Reply, results
from takeback_workers.neo.link import result_of

UPDATING = ["parent." * level + "isVdomUpdating" for level in range(16)]
SECONDS_FOR_A_FRAME = 1.0
FRAMES_FOR_AN_UPDATE = 10

Update = tuple[str, int | None]
"""A component, and the timer that tells this update from its next one."""


class Progress:
    def __init__(self, instances: Instances, window_id: str) -> None:
        self._instances = instances
        self._window_id = window_id
        self._frame: Reply | None = None
        self._frame_is_due = 0.0

    async def drawn(self, component_ids: Collection[str]) -> bool:
        """Wait for the updates above and below these. False if one of them does not end."""
        lasting: set[Update] = set()
        for frame in range(FRAMES_FOR_AN_UPDATE):
            if not (component_ids and await self._is_busy(component_ids)):
                return True
            if not await self.draws():
                return False
            if frame == FRAMES_FOR_AN_UPDATE // 2:
                lasting = await self._updates()
        return bool(lasting) and lasting.isdisjoint(await self._updates())  # an animation

    async def draws(self) -> bool:
        """Whether the next frame comes in time."""
        frame = self.next_frame()
        await asyncio.wait([frame], timeout=self._frame_is_due - time.monotonic())
        return frame.done() and not frame.exception()

    def next_frame(self) -> Reply:
        """A change to the DOM that changes nothing, which the window answers as it draws."""
        if self._frame is None or self._frame.done():
            app, nothing = self._instances.link.app, {"id": "document.body"}
            self._frame = self._instances.call(app, "applyDeltas", self._window_id, nothing)
            self._frame_is_due = time.monotonic() + SECONDS_FOR_A_FRAME
        return self._frame

    async def stuck(self) -> list[str]:
        """The components whose update Neo.mjs will never finish, as when its diff threw."""
        before = await self._updates()
        await asyncio.sleep(SECONDS_FOR_A_FRAME)
        return [component_id for component_id, _ in before & await self._updates()]

    async def _updates(self) -> set[Update]:
        instances = self._instances
        manager = await instances.update_manager()
        updating = {"isVdomUpdating": True, "windowId": self._window_id}
        ids = [each["id"] for each in await instances.find(updating, ["id"])]
        timers = await results([instances.call(manager, "watchdogTimerMap.get", i) for i in ids])
        return {(each, timer.get("result")) for each, timer in zip(ids, timers, strict=True)}

    async def _is_busy(self, component_ids: Collection[str]) -> bool:
        instances = self._instances
        manager = await instances.update_manager()
        # No update starts while a style sheet is loading.
        above = [instances.get(instances.link.app, ["countLoadingThemeFiles"])]
        above += [instances.get(each, UPDATING) for each in component_ids]
        below = [instances.call(manager, "hasInFlightDescendants", each) for each in component_ids]
        return any(answer["result"] for answer in await results(below)) or any(
            any(result_of(reply)["properties"].values())
            for reply in await asyncio.gather(*above)
            if "error" not in reply  # the page has destroyed that one
        )
