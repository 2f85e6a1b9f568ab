"""How a deployment is doing, for `takeback status` and the dashboard."""

import time
from dataclasses import dataclass

from takeback import Client, ConfigurationError, Unavailable
from takeback.internal import ServerInfo, inspect_server
from takeback.jobs.queue import JobQueue, QueueOverview
from takeback.results import SweepReport

# One sweep may be late, or slow, without anything being wrong.
_SWEEPS_MISSED, _SWEEP_GRACE_SECONDS = 3, 10


@dataclass(frozen=True)
class Status:
    server: ServerInfo
    queue: QueueOverview | None
    """None when the queue's Redis cannot be asked; `problems` says why."""
    last_sweep: SweepReport | None
    problems: list[str]
    """Sentences for a person. Empty when all is well."""


def read_status(client: Client) -> Status:
    """Raises `Unavailable` when the server does not answer."""
    server, last_sweep = inspect_server(client.transport), client.last_sweep()
    problems = list(server.problems)
    try:
        queue = JobQueue(client.transport, client.settings).overview()
    except (Unavailable, ConfigurationError) as error:
        return Status(server, None, last_sweep, [*problems, str(error)])
    idle = time.time() - last_sweep.at / 1000 if last_sweep else 0
    if not queue.workers:
        problems.append(
            "No worker is up, so jobs wait and nothing is swept. Run `takeback worker`."
        )
    elif idle > _SWEEPS_MISSED * client.settings.sweep_interval + _SWEEP_GRACE_SECONDS:
        problems.append(f"No sweep has finished for {idle:.0f} s. See the workers' logs.")
    if queue.failed:
        problems.append(f"Failed jobs: {queue.failed}. Requeue or delete them in the dashboard.")
    return Status(server, queue, last_sweep, problems)
