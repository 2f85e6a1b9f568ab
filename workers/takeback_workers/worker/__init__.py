"""`takeback worker`: runs replay jobs and the periodic sweep."""

import time

from redis.exceptions import RedisError

from takeback import Client, ConfigurationError, Unavailable
from takeback.jobs.queue import JobQueue
from takeback_workers.worker.rq_worker import Worker

__all__ = ["run"]

_PAUSE = 0.2


def run(client: Client, burst: bool = False) -> None:
    """Block until SIGINT, SIGTERM or SIGHUP, or with `burst` until no job is left."""
    if JobQueue(client.transport, client.settings).in_process:
        raise ConfigurationError(
            "A worker cannot reach memory://, which lives inside one process and runs its own "
            "jobs. Set redis_url to a server, or leave it unset for the embedded one."
        )
    # A running worker waits out any outage. One that cannot start gives up after retry_timeout.
    give_up = time.monotonic() + client.settings.retry_timeout
    while True:
        try:
            return Worker(client).serve(burst)
        except RedisError as error:
            if time.monotonic() >= give_up:
                raise Unavailable(f"The queue's Redis is out of reach: {error}") from None
            time.sleep(_PAUSE)
