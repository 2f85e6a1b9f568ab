"""`takeback demo`, `status`, `sweep` and `stop`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli import common
from takeback_workers.cli.common import AsJson
from takeback_workers.cli.exits import ExitCode, Failure

if TYPE_CHECKING:
    from takeback import Client

commands = typer.Typer()

# One sweep may be late, or slow, without anything being wrong.
_SWEEPS_MISSED, _SWEEP_GRACE_SECONDS = 3, 10


@commands.command()
def demo(
    tree: Annotated[
        str | None, typer.Option(metavar="FILE", help="Run on this tree, as JSON; - is stdin.")
    ] = None,
) -> None:
    """Show the main job on a real Redis, with a real worker."""
    from takeback_workers.demo import run

    run(None if tree is None else common.read_tree(tree))


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Show the server, workers and queue, and what is wrong."""
    from dataclasses import asdict

    from takeback.transport.health import inspect_server
    from takeback_workers.cli import terminal
    from takeback_workers.cli.drawing import count, size, when

    with common.connect() as client, common.refusals_as_json(as_json):
        server, apps = inspect_server(client.transport), client.describe_apps()
        swept = client.last_sweep()
        queue, queue_problems, warnings = _inspect_queue(client)
        archives = common.operator(client).list_archives(limit=1).total
    sessions, locks = sum(app.sessions for app in apps), sum(app.locks for app in apps)
    problems = [*server.problems, *queue_problems]
    if queue and queue["workers"] and swept and _overdue(swept.at, client.settings.sweep_interval):
        problems.append(f"No sweep has finished since {when(swept.at)}. See the workers' logs.")

    if as_json:
        from pydantic.alias_generators import to_camel

        facts = {
            to_camel(name): fact for name, fact in asdict(server).items() if name != "problems"
        }
        terminal.show_json(
            {
                "ok": not problems,
                "server": {**facts, "durability": server.durability},
                "namespace": client.settings.namespace,
                "queue": queue,
                "apps": len(apps),
                "sessions": sessions,
                "locks": locks,
                "archives": archives,
                "lastSweep": swept and swept.model_dump(by_alias=True),
                "problems": problems,
                "warnings": warnings,
            }
        )
    else:
        limit = f" of {size(server.max_memory)}" if server.max_memory else ""
        jobs = queue and "{queued} queued, {started} started, {failed} failed".format_map(queue)
        rows = {
            "Server": f"{server.address} ({server.kind}, version {server.version})",
            "Durability": server.durability,
            "Layout": f"{count(server.shards, 'shard')}, {count(server.replicas, 'replica')}",
            "Memory": size(server.used_memory) + limit,
            "Namespace": client.settings.namespace,
            "Data": f"{count(len(apps), 'app')}, {count(archives, 'archive')}",
            "Sessions": f"{sessions:,}, holding {count(locks, 'lock')}",
            "Workers": queue["workers"] if queue else "unknown",
            "Jobs": jobs or "unknown",
            "Last sweep": when(swept.at) if swept else "never",
        }
        terminal.show_table((), rows.items())
        terminal.say()
        terminal.show(terminal.line(("Problem: ", "bold red"), each) for each in problems)
        terminal.show(terminal.line(("Warning: ", "yellow"), each) for each in warnings)
        if not (problems or warnings):
            terminal.say(("Nothing is wrong.", "green"))
    if problems:
        raise typer.Exit(ExitCode.REFUSED)


def _overdue(swept_at: int, interval: float) -> bool:
    import time

    return time.time() - swept_at / 1000 > _SWEEPS_MISSED * interval + _SWEEP_GRACE_SECONDS


def _inspect_queue(client: "Client") -> tuple[dict[str, Any] | None, list[str], list[str]]:
    """Its counts, its problems, and warnings about what holds nothing up."""
    from dataclasses import asdict

    from takeback import TakebackError
    from takeback.jobs import JobQueue

    try:
        overview = JobQueue(client.transport, client.settings).overview()
    except TakebackError as error:
        return None, [str(error)], []
    problems, warnings = [], []
    if not overview.workers and (overview.queued or overview.started):
        problems.append("Jobs are waiting, and no worker is up. Run `takeback worker`.")
    elif not overview.workers:
        warnings.append("No worker is up to run jobs and the sweep. Run `takeback worker`.")
    if overview.failed:
        warnings.append(f"Failed jobs: {overview.failed}. Requeue or delete them in the dashboard.")
    return asdict(overview), problems, warnings


@commands.command()
def sweep(as_json: AsJson = False) -> None:
    """Clear away ended sessions, locks and transactions now."""
    from takeback_workers.cli.drawing import count
    from takeback_workers.cli.terminal import say, show_json

    with common.connect() as client, common.refusals_as_json(as_json):
        report = client.sweep()
    if as_json:
        show_json({"ok": True, **report.model_dump(by_alias=True)})
    else:
        say(
            f"Swept {count(report.apps, 'app')}: {count(report.retired, 'session')} retired, "
            f"{count(report.released, 'lock')} released, "
            f"{count(report.timed_out, 'transaction')} timed out, "
            f"{count(report.apps_deleted, 'transient app')} deleted."
        )


@commands.command()
def stop() -> None:
    """Stop the embedded server. Its data stays, and the next use starts it again."""
    from takeback import embedded
    from takeback.settings import load_settings
    from takeback_workers.cli.terminal import say

    data_dir = load_settings().data_dir
    if not embedded.stop(data_dir):
        say(f"No embedded server is running in {data_dir}.")
    elif embedded.running(data_dir):
        message = "A worker or client that is still running has started it again. Stop that first."
        raise Failure(message, ExitCode.REFUSED)
    else:
        say(f"Stopped the embedded server. Its data is in {data_dir}.")
