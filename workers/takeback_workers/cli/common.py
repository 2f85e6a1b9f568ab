"""Options and steps that several commands share."""

import getpass
import secrets
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli.exits import ExitCode, Failure
from takeback_workers.operators import NO_APP

if TYPE_CHECKING:
    from takeback import Client, Writer
    from takeback.internal import Shape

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
RequestId = Annotated[
    str | None,
    typer.Option("--request-id", metavar="ID", help="A write sent again with it is applied once."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

OPERATOR_SESSION = "cli"


@contextmanager
def connect(
    as_json: bool = False, request_id: str | None = None, indent: int | None = 2
) -> Iterator["Client"]:
    """Reports a refusal or an outage in the block. `request_id` is that of the block's write."""
    import takeback
    from takeback_workers.cli.terminal import show_json, warn

    advice = request_id and (
        "It may or may not have been applied. To try again safely, run the same command with"
        f" --request-id {shlex.quote(request_id)}"
    )
    try:
        with takeback.connect() as client:
            yield client
    except takeback.Refused as refusal:
        accepted(refusal.answer(), as_json, indent)
    except takeback.Unavailable as outage:
        message = f"{str(outage).rstrip('.')}. {advice}" if advice else str(outage)
        if as_json:
            retry = {"requestId": request_id} if request_id else {}
            show_json({"ok": False, "reason": "unavailable", "message": message, **retry}, indent)
        raise Failure(message, ExitCode.UNAVAILABLE) from None
    except KeyboardInterrupt:
        if advice:
            warn(advice)
        raise


def request_id_or_new(given: str | None) -> str:
    return secrets.token_hex(8) if given is None else given


def require_lasting_server(client: "Client") -> None:
    if client.transport.in_memory:
        raise Failure(
            "memory:// keeps nothing once this command ends. Give a server's URL, or none for the"
            " embedded one."
        )


def _operator_id() -> str:
    try:
        return f"operator-{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return "operator"


def operator(client: "Client", app: str = NO_APP) -> "Writer":
    """The writer to read as. Reading as an agent would keep that agent's session alive."""
    return client.writer(app, _operator_id(), OPERATOR_SESSION)


def acting_writer(client: "Client", app: str, agent: str | None, session: str | None) -> "Writer":
    """The operator's session is the same from one command to the next, so `undo` finds its work."""
    settings = client.settings
    return client.writer(
        app,
        settings.agent_id or _operator_id() if agent is None else agent,
        settings.session_id or OPERATOR_SESSION if session is None else session,
    )


def shape_of_app(client: "Client", app: str) -> "Shape":
    from takeback.internal import shape_of

    return shape_of(client.describe_app(app).shape)


def accepted(
    answer: dict[str, Any], as_json: bool = False, indent: int | None = 2
) -> dict[str, Any]:
    """End the command on a refusal. With `as_json`, print the answer in either case."""
    from takeback_workers.cli.terminal import show_json

    if as_json:
        show_json(answer, indent)
    if not answer["ok"]:
        from takeback_workers.cli.drawing import conflict_text

        # The message describes the first conflict, so a list is worth showing only for several.
        conflicts = answer.get("conflicts", ())
        lines = list(map(conflict_text, conflicts)) if len(conflicts) > 1 else []
        raise Failure(f"{answer['reason']}: {answer['message']}", ExitCode.REFUSED, lines)
    return answer


def read_file(name: str) -> bytes:
    """`-` is standard input."""
    return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()


def parse(data: bytes | str, what: str) -> Any:
    from takeback import Refused, parse_json

    try:
        return parse_json(data, what)
    except Refused as refusal:
        raise Failure(refusal.message) from None


def confirm(question: str, yes: bool) -> None:
    from takeback_workers.text import plain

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
