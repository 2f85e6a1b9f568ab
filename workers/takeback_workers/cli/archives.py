"""`takeback archive ...`"""

import sys
from typing import Annotated

import typer

from takeback_workers.cli import choosing, common
from takeback_workers.cli.acting import DryRun, report
from takeback_workers.cli.common import App, AsJson, Yes
from takeback_workers.cli.exits import Failure

commands = typer.Typer(
    help="Save, list, show, share, export, import and delete archives.", no_args_is_help=True
)

_ROWS_SHOWN = 50

ArchiveId = Annotated[str, typer.Argument(metavar="ID", help="The archive's id.")]


@commands.command()
def save(
    app: App,
    tx_id: Annotated[
        str | None, typer.Argument(metavar="[TX_ID]", help="From `takeback history`.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="The net effect of all the work, or of a selection.")
    ] = False,
    by: choosing.By = None,
    in_session: choosing.InSession = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    meta: choosing.WithMeta = None,
    last: choosing.Last = None,
    name: Annotated[str | None, typer.Option(help="Default: the transaction's name.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Keep a committed transaction as an archive, or the net effect of many."""
    selection = choosing.Selection(by, in_session, since, until, meta, last).arguments()
    if (tx_id is not None) == bool(everything or selection):
        raise Failure(f"Give either a TX_ID, or --all, or some of {choosing.SELECTING_OPTIONS}.")
    if tx_id is None:
        tool, args = "save_work", {**selection, "dryRun": dry_run}
        done = "Saved the net effect as {archiveId}."
    elif dry_run:
        raise Failure("--dry-run is for a selection. `takeback history --tx ID --diff` shows one.")
    else:
        tool, args, done = "save_transaction", {"txId": tx_id}, "Saved {sourceTxId} as {archiveId}."
    with common.connect(as_json) as client:
        answer = common.operator(client, app).call(tool, {**args, "name": name})
        report(client, app, answer, as_json, done)


@commands.command("list")
def list_archives(
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The newest N. Default: 50, or all with --json."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List archives, newest first."""
    from takeback.internal import MAX_PAGE_SIZE
    from takeback_workers.cli.drawing import when, who
    from takeback_workers.cli.terminal import say, show_json, show_table

    limit = limit or (None if as_json else _ROWS_SHOWN)
    with common.connect(as_json) as client:
        reader, page_size = common.operator(client), min(limit or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
        page = reader.list_archives(limit=page_size)
        found = list(page.archives)
        while page.cursor and (limit is None or len(found) < limit):
            page = reader.list_archives(page.cursor, page_size)
            found += page.archives
    found = found[:limit]
    if as_json:
        show_json([each.model_dump(by_alias=True) for each in found])
    elif not found:
        say("No archives yet. Make one with: takeback archive save TX_ID --app APP")
    else:
        show_table(
            ("Archive", "Name", "Ops", "Replays", "Made by", "Saved"),
            (
                (
                    a.archive_id,
                    a.name,
                    a.op_count,
                    a.replay_count,
                    who(a.origin_writer),
                    when(a.archived_at),
                )
                for a in found
            ),
        )
        if len(found) < page.total:
            say((f"The newest {len(found):,} of {page.total:,}. --limit shows more.", "dim"))


@commands.command()
def show(archive_id: ArchiveId, as_json: AsJson = False) -> None:
    """Show an archive and its ops."""
    from takeback_workers.cli import terminal
    from takeback_workers.cli.drawing import brief, when, who

    with common.connect(as_json) as client:
        archive = common.operator(client).get_archive(archive_id).archive
    if as_json:
        terminal.show_json(archive.model_dump(by_alias=True))
        return
    origin = f"{who(archive.origin_writer)}, in {archive.source_tx_id}"
    facts = {
        "Archive": archive.archive_id,
        "Name": archive.name,
        "App": archive.app,
        "Shared": "with every scope" if archive.shared else "no",
        "Made by": origin,
        "Committed": when(archive.committed_at),
        "Saved": when(archive.archived_at),
        "Replays": archive.replay_count,
    }
    terminal.show_table((), facts.items())
    terminal.say()
    # Show the calls, not their labels. An imported file can give an op any label.
    terminal.show(
        terminal.line(
            (f"{number}. ", "dim"), (op.forward.tool, "bold"), " ", brief(op.forward.args, None)
        )
        for number, op in enumerate(archive.ops, 1)
    )


@commands.command()
def share(
    archive_id: ArchiveId,
    stop: Annotated[bool, typer.Option("--stop", help="Take the sharing back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let every tenant read and replay an archive, with all of its values."""
    from takeback_workers.cli.terminal import say

    with common.connect(as_json) as client:
        client.share_archive(archive_id, not stop)
    common.accepted({"ok": True, "archiveId": archive_id, "shared": not stop}, as_json)
    if not as_json:
        say(f"{archive_id} is {'no longer shared' if stop else 'shared with every scope'}.")


@commands.command()
def export(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Default: every archive.")
    ] = None,
) -> None:
    """Write archives to standard output, as JSON."""
    with common.connect() as client:
        sys.stdout.write(client.export_archives(ids or None))


@commands.command("import")
def import_archives(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export; - is stdin.")],
    as_json: AsJson = False,
) -> None:
    """Store a file's archives under their own ids, or none of them."""
    from takeback_workers.cli import terminal

    data = common.read_file(file)
    with common.connect(as_json) as client:
        common.require_lasting_server(client)
        imported = client.import_archives(data)
    if as_json:
        terminal.show_json({"ok": True, **imported.model_dump(by_alias=True)})
    else:
        terminal.show(map(terminal.line, imported.archive_ids))
        known = len(imported.archive_ids) - imported.stored
        terminal.say(f"Imported {imported.stored}; {known} were there already.")


@commands.command()
def delete(archive_id: ArchiveId, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete an archive."""
    from takeback_workers.cli.terminal import say

    with common.connect(as_json) as client:
        operator = common.operator(client)
        name = operator.get_archive(archive_id).archive.name or "no name"
        common.confirm(f"Delete {archive_id} ({name}), for good?", yes)
        common.accepted(operator.call("delete_archive", {"archiveId": archive_id}), as_json)
    if not as_json:
        say(f"Deleted {archive_id}.")
