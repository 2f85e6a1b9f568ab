"""`takeback demo`, `status`, `sweep` and `stop`."""

from typing import Annotated

import typer

from takeback_workers.cli import common
from takeback_workers.cli.common import AsJson
from takeback_workers.cli.exits import ExitCode, Failure

commands = typer.Typer()


@commands.command()
def demo(
    tree: Annotated[
        str | None, typer.Option(metavar="FILE", help="Run on this tree, as JSON; - is stdin.")
    ] = None,
) -> None:
    """Show the main features on a real Redis, with a real worker."""
    from takeback.internal import NEO
    from takeback_workers.cli.demo import run
    from takeback_workers.cli.documents import read_document

    run(None if tree is None else read_document(tree, NEO).content)


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Show the server, workers and queue, and what is wrong."""
    from dataclasses import asdict

    from takeback_workers.cli import terminal
    from takeback_workers.cli.drawing import size, when
    from takeback_workers.status import read_status
    from takeback_workers.text import count

    with common.connect(as_json) as client:
        found, apps = read_status(client, thorough=True), client.describe_apps()
        archives = common.operator(client).list_archives(limit=1).total
    sessions, locks = sum(app.sessions for app in apps), sum(app.locks for app in apps)
    server, queue, swept, problems = found.server, found.queue, found.last_sweep, found.problems
    held_up = found.held_up

    if as_json:
        from pydantic.alias_generators import to_camel

        facts = {
            to_camel(name): fact
            for name, fact in asdict(server).items()
            if name not in ("problems", "warnings")
        }
        terminal.show_json(
            {
                "ok": not held_up,
                "server": {**facts, "durability": server.durability},
                "namespace": client.settings.namespace,
                "queue": queue and asdict(queue),
                "apps": len(apps),
                "sessions": sessions,
                "locks": locks,
                "archives": archives,
                "lastSweep": swept and swept.model_dump(by_alias=True),
                "problems": problems,
            }
        )
    else:
        limit = f" of {size(server.max_memory)}" if server.max_memory else ""
        jobs = queue and f"{queue.queued} queued, {queue.started} started, {queue.failed} failed"
        rows = {
            "Server": f"{server.address} ({server.kind}, version {server.version})",
            "Durability": server.durability,
            "Layout": f"{count(server.shards, 'shard')}, {count(server.replicas, 'replica')}",
            "Memory": size(server.used_memory) + limit,
            "Namespace": client.settings.namespace,
            "Data": f"{count(len(apps), 'app')}, {count(archives, 'archive')}",
            "Sessions": f"{sessions:,}, holding {count(locks, 'lock')}",
            "Workers": queue.workers if queue else "unknown",
            "Jobs": jobs or "unknown",
            "Last sweep": when(swept.at) if swept else "never",
        }
        terminal.show_table((), rows.items())
        terminal.say()
        label = ("Problem: ", "bold red") if held_up else ("Warning: ", "yellow")
        terminal.show(terminal.line(label, each) for each in problems)
        if not problems:
            terminal.say(("Nothing is wrong.", "green"))
    if held_up:
        raise typer.Exit(ExitCode.REFUSED)


@commands.command()
def sweep(as_json: AsJson = False) -> None:
    """Clear away ended sessions, locks and transactions now."""
    from takeback_workers.cli.terminal import say, show_json
    from takeback_workers.text import count

    with common.connect(as_json) as client:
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
def stop(
    force: Annotated[bool, typer.Option("--force", help="Even while it is in use.")] = False,
) -> None:
    """Stop the embedded server. Its data stays, and the next use starts it again."""
    from takeback.internal import embedded
    from takeback.settings import load_settings
    from takeback_workers.cli.terminal import say
    from takeback_workers.text import count

    settings = load_settings()
    data_dir = settings.data_dir
    if not force and (others := embedded.connections(settings)):
        raise Failure(
            f"The embedded server is in use ({count(others, 'connection')}), and would be started"
            " again at once. First end `takeback serve`, and any worker, gateway, dashboard, MCP"
            " server or program that uses it. Or pass --force.",
            ExitCode.REFUSED,
        )
    if not embedded.stop(data_dir):
        say(f"No embedded server is running in {data_dir}.")
    else:
        again = " Any process that still uses it will start it again." if force else ""
        say(f"Stopped the embedded server. Its data is in {data_dir}.{again}")
