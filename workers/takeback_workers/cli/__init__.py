"""The `takeback` command.

Importing the library costs more than `--help` may take, so each command imports what it needs.
"""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from takeback_workers.cli.exits import ExitCode

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C that lands in a finalizer, or in pydantic's compiled code, is otherwise swallowed."""
    if lost.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def _open_closed_streams() -> None:
    """Open each closed standard stream as the null device, so that no socket takes its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))


def main(args: Sequence[str] | None = None) -> int:
    if args is None:
        sys.unraisablehook = _repeat_lost_interrupt
        # Imports make many objects and no garbage. Looking through them, as the command starts and
        # again as it ends, would take a fifth of a short command's time.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    _open_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        from takeback_workers.cli.root import run

        code = run(sys.argv[1:] if args is None else args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except OSError as error:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return ExitCode.PIPE_CLOSED
        print(f"Error: cannot write the output: {error.strerror}", file=sys.stderr)
        return ExitCode.BAD_INPUT
    return code
