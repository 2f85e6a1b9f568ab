"""Other `takeback` processes that a command starts, and must not leave behind."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Longer than a call to a hosted app may take by default, so that a worker can drain.
_SECONDS_TO_STOP = 35
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def child(*args: str, **popen_options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    # -P keeps the working folder off the import path, as it is for the `takeback` command.
    command = [sys.executable, "-P", "-m", "takeback_workers", *args]
    # In a group of its own, so that Ctrl-C reaches it once, from here, and not twice.
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, process_group=0, **popen_options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt; later ones cannot cut the clean-up short."""

    def interrupt(*_: object) -> None:
        ignore_signals()
        raise KeyboardInterrupt

    earlier = {ending: signal.getsignal(ending) for ending in _ENDINGS}
    for ending, handler in earlier.items():
        if ending != signal.SIGHUP or handler != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, interrupt)
    try:
        yield
    finally:
        for ending, handler in earlier.items():
            signal.signal(ending, handler)


def ignore_signals() -> None:
    """For the rest of an `interrupted_by_signals` block."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
