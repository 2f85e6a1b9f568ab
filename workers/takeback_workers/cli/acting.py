"""What the commands that change a tree share: their options, the write, and the report of it."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from takeback_workers.cli import common
from takeback_workers.operators import write_and_step_aside
from takeback_workers.text import count

if TYPE_CHECKING:
    from takeback import Client, Writer

Json = dict[str, Any]

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the verdict and the changes.")]
Force = Annotated[
    bool, typer.Option("--force", help="Overwrite later changes instead of refusing.")
]
BasedOn = Annotated[
    int | None,
    typer.Option(
        "--based-on",
        metavar="REVISION",
        min=0,
        help="Refuse if someone has changed the same things since. A dry run prints its revision.",
    ),
]
OnConflict = Annotated[
    Literal["refuse", "skip"] | None,
    typer.Option(
        "--on-conflict", help="skip: leave what others have built on, and take back the rest."
    ),
]


class Acting(NamedTuple):
    """Who writes where, and how: the options that every such command has."""

    app: str
    agent: str | None
    session: str | None
    dry_run: bool
    request_id: str | None
    as_json: bool

    def run(self, tool: str, args: Json, done: str) -> None:
        """Call the tool and report. `done` is what to say, with the answer's fields in braces."""
        request_id = self.chosen_request_id()
        with common.connect(self.as_json, request_id) as client:
            writer = common.acting_writer(client, self.app, self.agent, self.session)
            answer = write(writer, tool, args, request_id)
            report(client, self.app, answer, self.as_json, done)

    def chosen_request_id(self) -> str | None:
        return None if self.dry_run else common.request_id_or_new(self.request_id)


def write(writer: "Writer", tool: str, args: Json, request_id: str | None) -> Json:
    """Without a request id, it is a dry run. Options that were not given are left out."""
    args = {name: value for name, value in args.items() if value is not None and value is not False}
    if request_id is None:
        answer = writer.call(tool, {**args, "dryRun": True})
    else:
        answer = write_and_step_aside(
            writer, lambda: writer.call(tool, args, request_id=request_id)
        )
    if tool in ("undo", "redo") and answer.get("reason") == f"nothing-to-{tool}":
        answer["message"] += (
            f" The writer was {writer.agent_id}/{writer.session_id}; --agent and --session name"
            " another, and `takeback revert` takes back anyone's transaction."
        )
    return answer


def report(client: "Client", app: str, answer: Json, as_json: bool, done: str) -> None:
    from takeback_workers.cli.drawing import change_lines, conflict_text
    from takeback_workers.cli.terminal import line, say, show

    common.accepted(answer, as_json)
    if as_json:
        return
    if "changes" in answer:
        show(change_lines(answer["changes"], common.shape_of_app(client, app)))
        show(line(f"Would leave {conflict_text(each)}") for each in answer.get("skipped", ()))
        seen = f" at revision {answer['revision']}" if "revision" in answer else ""
        say((f"Dry run{seen}: it would be allowed. Nothing was changed.", "dim"))
    else:
        for listed, verb in (("conflicts", "Overwrote"), ("skipped", "Left")):
            show(line(f"{verb} {conflict_text(each)}") for each in answer.get(listed, ()))
        for each in answer.get("possibleReferences", ()):
            where = f"{each['componentId']}.{each['property']}"
            say(f"{where} still says {each['value']}. Change it if it refers to that component.")
        if answer.get("undone") and not answer["reverted"]:
            say("There was nothing left to take back, so the tree is unchanged.")
        show(line(f"{old} is {new} here") for old, new in answer.get("idMap", {}).items())
        transactions = count(len(answer.get("transactions", ())), "transaction")
        say(done.format(**answer, transactionCount=transactions))
