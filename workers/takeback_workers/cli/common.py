"""Options and steps that several commands share."""

import getpass
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli.exits import ExitCode, Failure

if TYPE_CHECKING:
    from takeback import Client, Writer

App = Annotated[str, typer.Option("--app", metavar="APP", help="The app.")]
Agent = Annotated[
    str | None,
    typer.Option(
        "--agent", metavar="ID", help="Act as this agent. Default: operator-<your login>."
    ),
]
Session = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="In this session. Default: cli.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

OPERATOR_SESSION = "cli"


def connect() -> "Client":
    import takeback

    return takeback.connect()


def _operator_id() -> str:
    try:
        return f"operator-{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return "operator"


def operator(client: "Client", app: str = "@archives") -> "Writer":
    """For looking, which must not keep an agent's session alive. Archives need no real app."""
    return client.writer(app, _operator_id(), OPERATOR_SESSION)


def acting_writer(client: "Client", app: str, agent: str | None, session: str | None) -> "Writer":
    """The operator's session is the same from one command to the next, so `undo` finds its work."""
    settings = client.settings
    return client.writer(
        app,
        settings.agent_id or _operator_id() if agent is None else agent,
        settings.session_id or OPERATOR_SESSION if session is None else session,
    )


def holds_locks(client: "Client", writer: "Writer") -> bool:
    from takeback.arguments import MAX_PAGE_SIZE

    identity = (writer.agent_id, writer.session_id)
    for offset in range(0, client.describe_app(writer.app).sessions, MAX_PAGE_SIZE):
        for each in client.list_writers(writer.app, offset):
            if (each.writer.agent_id, each.writer.session_id) == identity:
                return each.locks > 0
    return False


@contextmanager
def releasing_locks(writer: "Writer", wanted: bool) -> Iterator[None]:
    """Also on Ctrl-C, when the write may have gone through."""
    from takeback import Unavailable

    try:
        yield
    except Unavailable:
        wanted = False
        raise
    finally:
        if wanted:
            writer.call("release_locks")


def accepted(answer: dict[str, Any], as_json: bool = False) -> dict[str, Any]:
    """End the command on a refusal. With `as_json`, print the answer in either case."""
    from takeback_workers.cli.terminal import show_json

    if as_json:
        show_json(answer)
    if not answer["ok"]:
        raise Failure(f"{answer['reason']}: {answer['message']}", ExitCode.REFUSED)
    return answer


@contextmanager
def refusals_as_json(as_json: bool) -> Iterator[None]:
    from takeback import Refused

    try:
        yield
    except Refused as refusal:
        accepted(refusal.answer(), as_json)


def read_file(name: str) -> bytes:
    """`-` is standard input."""
    return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()


def parse(data: bytes | str, what: str) -> Any:
    from takeback import Refused, parse_json

    try:
        return parse_json(data, what)
    except Refused as refusal:
        raise Failure(refusal.message) from None


def read_tree(name: str) -> dict[str, Any]:
    tree = parse(read_file(name), name)
    if not isinstance(tree, dict):
        raise Failure(f'{name} must hold one object, the root: {{"id": "root", "items": [...]}}.')
    return tree


def confirm(question: str, yes: bool) -> None:
    from takeback_workers.cli.terminal import plain

    if yes:
        return
    try:
        agreed = typer.confirm(plain(question), err=True)
    except typer.Abort as abort:
        if not isinstance(abort.__context__, EOFError):
            raise
        raise Failure("No answer came, so nothing was deleted. Pass --yes to skip it.") from None
    if not agreed:
        raise Failure("Nothing was deleted.", ExitCode.REFUSED)
