"""Bring back what agents built in a page that has been reloaded."""

from typing import TYPE_CHECKING, Annotated

import typer

from takeback_workers.cli import common
from takeback_workers.cli.acting import DryRun, Force, report, write
from takeback_workers.cli.common import Agent, AsJson, Session
from takeback_workers.cli.exits import ExitCode, Failure

if TYPE_CHECKING:
    from takeback import Client
    from takeback.results import AppInfo

commands = typer.Typer()


@commands.command()
def recover(
    app: Annotated[
        str | None, typer.Option(help="The live page, by id or appName. Default: the only one.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", help="The closed page. Default: the latest one of that appName."),
    ] = None,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """After a reload, replay all that agents built in the closed page, as one transaction."""
    with common.connect(as_json) as client:
        page = client.describe_app(app) if app else _only_live_page(client)
        source = source or _latest_closed_page(client, page).name
        saver, writer = (
            common.acting_writer(client, each, agent, session) for each in (source, page.name)
        )
        name = f"work in {source}"[: client.settings.max_label_chars]
        for entry in writer.list_history().entries:
            if entry.name == name and entry.state == "in-effect":
                raise Failure(f"That work is here already, as {entry.tx_id}.", ExitCode.REFUSED)
        saved = saver.call("save_work", {"name": name})
        if not saved["ok"]:
            common.accepted(saved, as_json)
        args = {"archiveId": saved["archiveId"], "force": force}
        answer = write(
            writer, "replay_transaction", args, None if dry_run else common.request_id_or_new(None)
        )
        if dry_run:
            saver.delete_archive(saved["archiveId"])
        done = "Brought it back as {txId}, from {sourceArchiveId}. `takeback undo` takes it back."
        report(client, page.name, answer, as_json, done)


def _only_live_page(client: "Client") -> "AppInfo":
    live = [each for each in client.describe_apps() if each.app_name and each.online]
    if len(live) != 1:
        advice = "Name one with --app." if live else "Open the page, with the gateway running."
        raise Failure(f"There are {len(live)} live pages. {advice}", ExitCode.REFUSED)
    return live[0]


def _latest_closed_page(client: "Client", page: "AppInfo") -> "AppInfo":
    closed = [
        each
        for each in client.describe_apps()
        if each.app_name and each.app_name == page.app_name and not each.online and each.revision
    ]
    if not closed:
        message = f"No closed page named {page.app_name or page.name!r} has any history."
        raise Failure(f"{message} Name one with --from.", ExitCode.REFUSED)
    return max(closed, key=lambda each: each.created_at)
