"""Have a container's next update cover all that is in it."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from takeback_workers.neo.drawing.progress import UPDATING
from takeback_workers.neo.instances import Instances, Reply, results

WHOLE = {"updateDepth": -1}
PENDING = WHOLE | {"needsVdomUpdate": True}
WAITING = [path.replace("isVdomUpdating", "needsVdomUpdate") for path in UPDATING]


def draw(instances: Instances, container_ids: Iterable[str]) -> list[Reply]:
    return [instances.set(each, PENDING) for each in container_ids]


@asynccontextmanager
async def drawing_whole(
    instances: Instances, container_ids: Collection[str]
) -> AsyncIterator[None]:
    """Around a change. The depth is set twice, since an update that starts resets it."""
    for each in container_ids:
        instances.set(each, WHOLE)
    yield
    for each in container_ids:
        instances.set(each, WHOLE)


async def crowded(instances: Instances, container_ids: Collection[str]) -> list[str]:
    """Those whose next update has to wait, so that their children's may join it.

    Only these are drawn whole, since Neo.mjs then trims what is being typed inside.
    """
    reads = await results([instances.get(each, UPDATING + WAITING) for each in container_ids])
    flags = [read["properties"].values() for read in reads]
    return [each for each, found in zip(container_ids, flags, strict=True) if any(found)]
