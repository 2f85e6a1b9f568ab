"""The producer's side of the RQ queue."""

from typing import TYPE_CHECKING, cast

from takeback.store.context import Store

if TYPE_CHECKING:
    from takeback.jobs.queue import JobQueue


def queue_of(store: Store) -> "JobQueue":
    """The client's queue. RQ is slow to import and most programs never need it, so it waits."""
    if store.queue is None:
        from takeback.jobs.queue import JobQueue

        store.queue = JobQueue(store.transport, store.settings)
    return cast("JobQueue", store.queue)
