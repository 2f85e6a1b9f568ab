"""`takeback call` runs any tool by name, and `takeback tools` lists them."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli import common
from takeback_workers.cli.common import Agent, AsJson, RequestId, Session
from takeback_workers.cli.exits import ExitCode, Failure
from takeback_workers.operators import NO_APP, write_and_step_aside

if TYPE_CHECKING:
    from takeback.internal import Tool

commands = typer.Typer()


@commands.command()
def call(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="See `takeback tools`.")],
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="Its arguments, as an object; - is stdin.")
    ] = "{}",
    app: Annotated[
        str | None, typer.Option("--app", metavar="APP", help="The app, if the tool needs one.")
    ] = None,
    agent: Agent = None,
    session: Session = None,
    request_id: RequestId = None,
    as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: it is JSON.")] = True,
) -> None:
    """Call any tool, and print its answer as JSON."""
    from takeback.internal import TOOLS
    from takeback_workers.cli.terminal import show_json

    known = TOOLS.get(tool)
    if app is None and known and known.needs_app:
        raise Failure(f"{tool} needs --app.")
    args = common.parse(sys.stdin.buffer.read() if arguments == "-" else arguments, "The argument")
    writes = known is not None and known.tier != "read"
    request_id = common.request_id_or_new(request_id) if writes else None
    with common.connect(as_json, request_id) as client:
        writer = common.acting_writer(client, NO_APP if app is None else app, agent, session)
        # With a session of its own, the caller is an agent that comes back for its next call.
        leaves = writes and session is None and client.settings.session_id is None

        def send() -> dict[str, Any]:
            answer = writer.call(tool, args, request_id=request_id)
            if leaves and tool == "submit_replay" and answer["ok"]:
                from takeback.jobs.queue import JobQueue

                JobQueue(client.transport, client.settings).leave([answer["jobId"]])
            return answer

        answer = write_and_step_aside(writer, send) if leaves else send()
    show_json(answer)
    if not answer["ok"]:
        raise typer.Exit(ExitCode.REFUSED)


@commands.command()
def tools(
    name: Annotated[str | None, typer.Argument(metavar="[TOOL]", help="Only this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the tools that `call` reaches, with their arguments."""
    from takeback.internal import TOOLS
    from takeback_workers.cli.terminal import say, show_json, show_table

    if name is not None and name not in TOOLS:
        raise Failure(f"There is no tool {name!r}. The tools are {', '.join(TOOLS)}.")
    described = [_describe(tool) for tool in TOOLS.values() if name in (None, tool.name)]
    if as_json:
        show_json(described[0] if name else described)
        return
    for tool in described:
        schema = tool["arguments"]
        fields = {
            field + ("" if field in schema.get("required", ()) else "?"): about
            for field, about in schema["properties"].items()
        }
        say((tool["name"], "bold"), (f" {', '.join(fields)}".rstrip(), "cyan"))
        say(f"    {tool['summary']}")
        if name and fields:
            say()
            show_table(
                ("Argument", "Type", "Notes"),
                (
                    (field, _type(about), about.get("description"))
                    for field, about in fields.items()
                ),
            )


def _describe(tool: "Tool") -> dict[str, Any]:
    schema = tool.arguments.model_json_schema()
    return {"name": tool.name, "summary": tool.summary, "tier": tool.tier, "arguments": schema}


def _type(schema: dict[str, Any]) -> str:
    kinds = (each.get("type", "object") for each in schema.get("anyOf", [schema]))
    return " or ".join(kind for kind in kinds if kind != "null")
