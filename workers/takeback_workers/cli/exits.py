"""How a command ends."""

from collections.abc import Sequence
from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    REFUSED = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Failure(Exception):
    """Ends the command with a message on standard error, and any `lines` below it."""

    def __init__(
        self, message: str, code: ExitCode = ExitCode.BAD_INPUT, lines: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.lines = lines
