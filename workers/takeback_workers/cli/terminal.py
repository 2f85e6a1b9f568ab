"""Everything that reaches the terminal passes through here, so users' text stays text.

Rich is imported where it is used, because a command that prints only JSON should not wait for it.
"""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from takeback_workers.text import plain, plain_lines

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_WIDTH_OF_A_PIPE = 10_000
_COLUMNS_TO_COPY_FROM = ("Transaction", "Open transaction", "Archive")

Piece = str | tuple[str, str]
"""Text, or text and its style."""


def line(*pieces: Piece) -> "Text":
    from rich.text import Text

    return Text.assemble(
        *(
            plain(piece) if isinstance(piece, str) else (plain(piece[0]), piece[1])
            for piece in pieces
        )
    )


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    class Piped(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_OF_A_PIPE
    return Piped(file=stream, width=width, markup=False, emoji=False, highlight=False)


def say(*pieces: Piece) -> None:
    show([line(*pieces)])


def warn(*pieces: Piece) -> None:
    console(stderr=True).print(line(*pieces), soft_wrap=True)


def show(lines: Iterable["Text"]) -> None:
    out = console()
    with out:
        for each in lines:
            out.print(each, soft_wrap=True)


def show_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Without headers, a list of facts: a name and its value on each row."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=bool(headers))
    for header in headers or ("", ""):
        table.add_column(header, overflow="fold", no_wrap=header in _COLUMNS_TO_COPY_FROM)
    for row in rows:
        table.add_row(*(line("" if cell is None else str(cell)) for cell in row))
    console().print(table)


class _PlainFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return plain(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return plain_lines(super().format(record))


def start_logging(layout: str) -> None:
    """Takeback's own news, and other libraries' warnings, on standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter(layout, "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler], force=True)
    for name in ("takeback", "takeback_workers"):
        logging.getLogger(name).setLevel(logging.INFO)
    logging.getLogger("rq.worker").setLevel(logging.WARNING)
