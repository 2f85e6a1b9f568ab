"""`takeback history`"""

import time
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli import choosing, common
from takeback_workers.cli.common import App, AsJson

if TYPE_CHECKING:
    from takeback import Client, Writer
    from takeback.internal import Shape
    from takeback.results import HistoryEntry

commands = typer.Typer()

_LABELS_SHOWN = 3
_COLUMNS = ("When", "Rev", "Event", "Transaction", "Writer", "What", "State")


@commands.command()
def history(
    app: App,
    limit: Annotated[int, typer.Option(min=1, max=2**31, metavar="N", help="Entries.")] = 20,
    component: Annotated[str | None, typer.Option(metavar="ID", help="Only its changes.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")] = None,
    tx: Annotated[str | None, typer.Option(metavar="TX_ID", help="Only this one's.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this session's.")] = None,
    property_name: Annotated[
        str | None, typer.Option("--property", metavar="NAME", help="Only what wrote this one.")
    ] = None,
    meta: choosing.WithMeta = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show what each changed.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Oldest first, then each new entry as it comes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, newest first."""
    from takeback_workers.cli import terminal

    filters = {
        "component_id": component,
        "agent_id": agent,
        "session_id": session,
        "tx_id": tx,
        "property": property_name,
        "meta": None if meta is None else common.parse(meta, "--meta"),
        "since": choosing.point(since),
        "until": choosing.point(until),
        "changes": diff,
    }
    with common.connect(as_json, indent=None if follow else 2) as client:
        reader, shape = common.operator(client, app), common.shape_of_app(client, app)
        if follow:
            for entry in _follow(client, reader, limit, filters):
                if as_json:
                    terminal.show_json(_as_json(entry), indent=None)
                else:
                    _show_entry(entry, shape)
            return
        entries = list(islice(_newest_first(reader, limit, filters), limit))
    if as_json:
        terminal.show_json(list(map(_as_json, entries)))
    elif not entries:
        terminal.say("No entries.")
    elif diff:
        for entry in entries:
            _show_entry(entry, shape)
    else:
        terminal.show_table(_COLUMNS, map(_row, entries))


def _newest_first(
    reader: "Writer", page_size: int, filters: dict[str, Any], cursor: str | None = None
) -> Iterator["HistoryEntry"]:
    from takeback.internal import MAX_PAGE_SIZE

    while True:
        page = reader.list_history(cursor, min(page_size, MAX_PAGE_SIZE), **filters)
        yield from page.entries
        if (cursor := page.cursor) is None:
            return


def _follow(
    client: "Client", reader: "Writer", limit: int, filters: dict[str, Any]
) -> Iterator["HistoryEntry"]:
    """The feed has no filters, so each new entry is looked up in the history, which has."""
    from takeback import Change, Unavailable
    from takeback_workers.cli.terminal import warn

    start = client.watch(reader.app, snapshot=False, timeout=0)
    next(start, None)
    cursor, waiting = start.cursor, False
    yield from reversed(list(islice(_newest_first(reader, limit, filters, cursor), limit)))
    while True:
        try:
            for event in client.watch(reader.app, cursor):
                if isinstance(event, Change) and event.event != "write":
                    newest = reader.list_history(event.cursor, 1, **filters).entries
                    yield from (each for each in newest if _identity(each) == _identity(event))
                cursor, waiting = event.cursor, False
        except Unavailable as outage:
            if not waiting:
                warn(f"Waiting: {outage}")
            waiting = True
            time.sleep(0.5)


def _identity(entry: "HistoryEntry") -> tuple[object, ...]:
    return entry.at, entry.event, entry.tx_id, entry.writer


def _as_json(entry: "HistoryEntry") -> dict[str, Any]:
    return entry.model_dump(by_alias=True, exclude_unset=True)


def _row(entry: "HistoryEntry") -> tuple[str, ...]:
    from takeback_workers.cli.drawing import when, who

    what = "; ".join(entry.labels[:_LABELS_SHOWN])
    if len(entry.labels) > _LABELS_SHOWN:
        what += f"; and {len(entry.labels) - _LABELS_SHOWN} more"
    what = ": ".join(filter(None, (entry.name, what)))
    revision, tx_id = str(entry.revision), entry.tx_id or ""
    return when(entry.at), revision, entry.event, tx_id, who(entry.writer), what, entry.state or ""


def _show_entry(entry: "HistoryEntry", shape: "Shape") -> None:
    from takeback_workers.cli.drawing import change_lines
    from takeback_workers.cli.terminal import line, say, show

    at, revision, event, tx_id, writer, what, state = _row(entry)
    if entry.reverted_by:
        state += f" by {entry.reverted_by}"
    heading = (f"{at}  r{revision}", "dim"), f"  {event:8}  ", (tx_id, "bold")
    say(*heading, (state and f" ({state})", "dim"), f"  {writer}  {what}")
    show(line("    ") + each for each in change_lines(entry.changes or (), shape))
