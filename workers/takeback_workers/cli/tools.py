"""`takeback call` and `takeback tools`: the registry, as it is."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli import common
from takeback_workers.cli.common import Agent, App, AsJson, Session
from takeback_workers.cli.exits import ExitCode, Failure

if TYPE_CHECKING:
    from takeback.registry import Tool

commands = typer.Typer()


@commands.command()
def call(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="See `takeback tools`.")],
    app: App,
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="Its arguments, as an object; - is stdin.")
    ] = "{}",
    agent: Agent = None,
    session: Session = None,
    request_id: Annotated[
        str | None, typer.Option(metavar="ID", help="A write sent again with it is applied once.")
    ] = None,
) -> None:
    """Call any tool, and print its answer as JSON."""
    from takeback import Unavailable
    from takeback.registry import TOOLS
    from takeback_workers.cli.terminal import show_json

    args = common.parse(sys.stdin.buffer.read() if arguments == "-" else arguments, "The argument")
    with common.connect() as client:
        writer = common.acting_writer(client, app, agent, session)
        # A named session is a writer like any other, and holds its locks from call to call.
        unnamed = session is None and client.settings.session_id is None
        writes = tool in TOOLS and TOOLS[tool].tier != "read"
        try:
            with common.releasing_locks(writer, unnamed and writes):
                answer = writer.call(tool, args, request_id=request_id)
                show_json(answer)
        except Unavailable as outage:
            retry = f" To try again safely, add --request-id {outage.request_id}" if writes else ""
            raise Failure(f"{outage}{retry}", ExitCode.UNAVAILABLE) from None
    if not answer["ok"]:
        raise typer.Exit(ExitCode.REFUSED)


@commands.command()
def tools(
    name: Annotated[str | None, typer.Argument(metavar="[TOOL]", help="Only this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the tools that `call` reaches, with their arguments."""
    from takeback.registry import TOOLS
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
