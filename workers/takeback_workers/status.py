"""How a deployment is doing, for `takeback status` and the dashboard."""

import time
from dataclasses import dataclass

from takeback import Client, ConfigurationError, Unavailable
from takeback.internal import ServerInfo, inspect_server, unlisted_apps
from takeback.jobs.queue import JobQueue, QueueOverview
from takeback.results import SweepReport
from takeback_workers.text import count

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
    held_up: bool
    """Some of them stop work or concern lost data. The others are only warnings."""


def read_status(client: Client, *, thorough: bool = False) -> Status:
    """Raises `Unavailable` when the server does not answer. `thorough` also walks all its keys."""
    server, last_sweep = inspect_server(client.transport), client.last_sweep()
    faults, warnings = list(server.problems), list(server.warnings)
    if thorough:
        faults += _catalog_faults(client)
    try:
        queue = JobQueue(client.transport, client.settings).overview()
        if client.settings.queue_url:
            queue_server = inspect_server(client.transport.queue_transport())
            faults += queue_server.problems
            warnings += queue_server.warnings
    except (Unavailable, ConfigurationError) as error:
        return Status(server, None, last_sweep, [*faults, *warnings, str(error)], held_up=True)
    idle = time.time() - last_sweep.at / 1000 if last_sweep else 0
    if not queue.workers:
        # The library needs no worker, so this holds work up only once there are jobs.
        (faults if queue.queued + queue.started else warnings).append(
            "No worker is up, so jobs wait and nothing is swept. Run `takeback worker`."
        )
    elif idle > _SWEEPS_MISSED * client.settings.sweep_interval + _SWEEP_GRACE_SECONDS:
        warnings.append(f"No sweep has finished for {idle:.0f} s. See the workers' logs.")
    if queue.failed:
        warnings.append(f"Failed jobs: {queue.failed}. Requeue or delete them in the dashboard.")
    # queue_url may name the main server, whose findings are then there twice.
    problems = list(dict.fromkeys([*faults, *warnings]))
    return Status(server, queue, last_sweep, problems, held_up=bool(faults))


def _catalog_faults(client: Client) -> list[str]:
    try:
        names = unlisted_apps(client.transport, client.settings)
    except Unavailable as error:
        return [str(error)]
    if not names:
        return []
    shown = ", ".join(names[:5]) + (" and more" if len(names) > 5 else "")
    return [
        f"The list of apps lacks {count(len(names), 'app')} whose data is in Redis: {shown}. "
        "Run `takeback app relist`."
    ]
