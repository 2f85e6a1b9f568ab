"""A tab container shows the card at `activeIndex`, and loses track of it as cards come and go."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from takeback_workers.neo.drawing import Pacing, drawing_whole
from takeback_workers.neo.instances import TAB_CARDS, Instances, results


@asynccontextmanager
async def showing_the_same_card(
    instances: Instances, pacing: Pacing, tabs_id: str
) -> AsyncIterator[None]:
    """If that card has gone, its neighbour is shown."""
    before = await instances.child_ids(tabs_id, TAB_CARDS)
    read = await instances.read(tabs_id, ["activeIndex", "tabBarId", "bodyContainerId"])
    parts = tabs_id, read["tabBarId"], read["bodyContainerId"]
    index = read.get("activeIndex")
    # Bar and body are drawn apart, and Neo.mjs loses one of two updates that overlap there.
    await pacing.wait(*parts)
    async with drawing_whole(instances, parts[1:]):
        yield
    await pacing.wait(*parts)
    after = await instances.child_ids(tabs_id, TAB_CARDS)
    if after and isinstance(index, int):
        if 0 <= index < len(before) and before[index] in after:
            index = after.index(before[index])
        index = max(0, min(index, len(after) - 1))
        # The hook is called directly, since the number may be the same for another card.
        await results(
            [
                instances.set(tabs_id, {"_activeIndex": index}),
                instances.call(tabs_id, "afterSetActiveIndex", index, index),
            ]
        )
        await pacing.wait(*parts)
