"""Have a container's next update cover all that is in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from takeback_workers.gateway.neo.instances import Instances, Reply

WHOLE = {"updateDepth": -1}
PENDING = WHOLE | {"needsVdomUpdate": True}


@contextmanager
def drawing_whole(instances: Instances, container_id: str) -> Iterator[None]:
    """Around the sending of a change. Twice, since an update that starts resets the depth."""
    instances.set(container_id, WHOLE)
    yield
    instances.set(container_id, WHOLE)


def draw(instances: Instances, container_ids: Iterable[str]) -> list[Reply]:
    return [instances.set(each, PENDING) for each in container_ids]
