"""The `takeback` command.

Importing the library costs more than `--help` may take, so each command imports what it needs.
"""

import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from takeback_workers.cli.exits import ExitCode


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C that lands in a finalizer, or in pydantic's compiled code, is otherwise swallowed."""
    if lost.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def main(args: Sequence[str] | None = None) -> int:
    if args is None:
        sys.unraisablehook = _repeat_lost_interrupt
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        from takeback_workers.cli.root import run

        code = run(sys.argv[1:] if args is None else args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.PIPE_CLOSED
    return code
