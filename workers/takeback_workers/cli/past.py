"""`takeback checkpoint ...`, `takeback diff` and `takeback restore`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from takeback_workers.cli import common
from takeback_workers.cli.acting import Acting, BasedOn, DryRun
from takeback_workers.cli.choosing import PointArgument, point
from takeback_workers.cli.common import Agent, App, AsJson, RequestId, Session, Yes

if TYPE_CHECKING:
    from takeback import Writer
    from takeback.results import Checkpoint

commands = typer.Typer()
checkpoint_commands = typer.Typer(help="Create, list and delete checkpoints.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The checkpoint's name.")]
Root = Annotated[str | None, typer.Option(metavar="ID", help="Only this component's subtree.")]


@commands.command()
def diff(
    since: PointArgument,
    app: App,
    until: Annotated[str | None, typer.Argument(metavar="[POINT]", help="Default: now.")] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Show what has changed between two points, net."""
    from takeback.internal import NEO
    from takeback_workers.cli.drawing import change_lines
    from takeback_workers.cli.terminal import say, show

    args = {"since": point(since), "until": point(until), "rootId": root}
    with common.connect(as_json) as client:
        answer = common.operator(client, app).call("diff_tree", args)
        shape = common.shape_of_app(client, app) if answer["ok"] else NEO
    common.accepted(answer, as_json)
    if as_json:
        return
    show(change_lines(answer["changes"], shape))
    if not answer["changes"]:
        say("No difference.")


@commands.command()
def restore(
    to: PointArgument,
    app: App,
    root: Root = None,
    agent: Agent = None,
    session: Session = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also take back other agents' work.")
    ] = False,
    based_on: BasedOn = None,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Make the tree as it was, in one transaction that can be undone."""
    args = {"to": point(to), "rootId": root, "force": force, "basedOn": based_on}
    done = "Restored as {txId}. `takeback undo` takes that back."
    Acting(app, agent, session, dry_run, request_id, as_json).run("restore", args, done)


def _every_checkpoint(reader: "Writer") -> Iterator["Checkpoint"]:
    from takeback.internal import MAX_PAGE_SIZE

    cursor = None
    while True:
        page = reader.list_checkpoints(cursor, MAX_PAGE_SIZE)
        yield from page.checkpoints
        if (cursor := page.cursor) is None:
            return


def _change(tool: str, name: str, acting: Acting, done: str, question: str | None = None) -> None:
    from takeback_workers.cli.terminal import say

    request_id = acting.chosen_request_id()
    with common.connect(acting.as_json, request_id) as client:
        writer = common.acting_writer(client, acting.app, acting.agent, acting.session)
        if question and writer.call(tool, {"name": name, "dryRun": True})["ok"]:
            common.confirm(question, yes=False)
        answer = writer.call(tool, {"name": name, "dryRun": acting.dry_run}, request_id=request_id)
    common.accepted(answer, acting.as_json)
    if not acting.as_json:
        dry = "Dry run: it would be allowed. Nothing was changed."
        say(dry if acting.dry_run else done.format_map({"name": name, **answer}))


@checkpoint_commands.command()
def create(
    name: Name,
    app: App,
    agent: Agent = None,
    session: Session = None,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Name the present state of an app's tree."""
    acting = Acting(app, agent, session, dry_run, request_id, as_json)
    _change("create_checkpoint", name, acting, "Created {name} at revision {revision}.")


@checkpoint_commands.command("list")
def list_checkpoints(app: App, as_json: AsJson = False) -> None:
    """List an app's checkpoints, newest first."""
    from takeback_workers.cli.drawing import when, who
    from takeback_workers.cli.terminal import say, show_json, show_table

    with common.connect(as_json) as client:
        found = list(_every_checkpoint(common.operator(client, app)))
    if as_json:
        show_json([each.model_dump(by_alias=True) for each in found])
    elif not found:
        say("No checkpoints yet. Make one with: takeback checkpoint create NAME --app APP")
    else:
        rows = ((each.name, each.revision, when(each.at), who(each.writer)) for each in found)
        show_table(("Checkpoint", "Revision", "When", "Made by"), rows)


@checkpoint_commands.command()
def delete(
    name: Name,
    app: App,
    yes: Yes = False,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Delete a checkpoint. The tree stays as it is."""
    question = None if yes or dry_run else f"Delete the checkpoint {name} of {app}, for good?"
    acting = Acting(app, None, None, dry_run, request_id, as_json)
    _change("delete_checkpoint", name, acting, "Deleted {name}.", question)
