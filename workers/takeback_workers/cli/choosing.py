"""The options that name a point in the past, or a selection of transactions."""

from typing import Annotated, Any, NamedTuple

import typer

from takeback_workers.cli import common
from takeback_workers.cli.exits import Failure
from takeback_workers.points import POINT_HELP, parse_point

Json = dict[str, Any]

PointArgument = Annotated[str, typer.Argument(metavar="POINT", help=POINT_HELP)]
At = Annotated[str | None, typer.Option(metavar="POINT", help=f"As it was then. {POINT_HELP}")]
Since = Annotated[str | None, typer.Option(metavar="POINT", help=f"Only after it. {POINT_HELP}")]
Until = Annotated[str | None, typer.Option(metavar="POINT", help="Only up to this point.")]
By = Annotated[str | None, typer.Option(metavar="AGENT", help="Only this agent's transactions.")]
InSession = Annotated[
    str | None, typer.Option(metavar="SESSION", help="Only those made in this session.")
]
WithMeta = Annotated[
    str | None, typer.Option(metavar="JSON", help="Only those whose meta has these values.")
]
Last = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Only the newest N, passing over reverts.")
]

SELECTING_OPTIONS = "--by, --in-session, --since, --until, --meta and --last"


def point(text: str | None) -> Json | None:
    try:
        return None if text is None else parse_point(text)
    except ValueError as error:
        raise Failure(str(error)) from None


class Selection(NamedTuple):
    by: str | None
    in_session: str | None
    since: str | None
    until: str | None
    meta: str | None
    last: int | None

    def arguments(self) -> Json:
        """For a tool. It is empty if no option was given."""
        given = {
            "agentId": self.by,
            "sessionId": self.in_session,
            "since": point(self.since),
            "until": point(self.until),
            "meta": None if self.meta is None else common.parse(self.meta, "--meta"),
            "last": self.last,
        }
        return {name: value for name, value in given.items() if value is not None}
