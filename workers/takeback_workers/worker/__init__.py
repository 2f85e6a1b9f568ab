"""`takeback worker`: runs replay jobs and the periodic sweep."""

import time
from pathlib import Path

from redis.exceptions import RedisError

from takeback import Client, ConfigurationError, Unavailable
from takeback.internal import Command, permissions
from takeback.jobs.queue import JobQueue, accept_ids_of_older_producers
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
    accept_ids_of_older_producers()
    _check_permissions(client)
    # `serve` raises only as it starts. Later it waits out any outage.
    give_up = time.monotonic() + client.transport.queue_transport().retry_seconds
    while True:
        try:
            return Worker(client).serve(burst)
        except RedisError as error:
            if time.monotonic() >= give_up:
                raise Unavailable(f"The queue's Redis is out of reach: {error}") from None
            time.sleep(_PAUSE)


def _check_permissions(client: Client) -> None:
    """A script that met a denied command halfway could drop the job that it had just taken."""
    key = f"rq:queue:{client.settings.namespace}"
    request = permissions.ask_for_denied(key, Path(__file__).parent)
    denied = client.transport.queue_transport().send(Command(request, key.encode()))
    permissions.refuse_if_denied("The queue's Redis", denied)
