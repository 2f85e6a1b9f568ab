"""Other processes that a command starts, and must not leave behind."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

END_WITH_PARENT = "--end-with-parent"
# Longer than a call to a hosted app may take by default, so that a worker can drain.
_SECONDS_TO_STOP = 35


def child(*args: str, **popen_options: Any) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """A `takeback` command that ends with the block, or with this process if that is killed."""
    return python_child("-m", "takeback_workers", END_WITH_PARENT, *args, **popen_options)


@contextmanager
def python_child(*args: str, **popen_options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A Python process. Its standard input stays empty, and closes when this process ends."""
    # -P keeps the working folder off the import path, as it is for the `takeback` command.
    command = [sys.executable, "-P", *args]
    # It gets a process group of its own. Otherwise Ctrl-C would reach it twice: from the terminal,
    # and from here.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, process_group=0, **popen_options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                process.kill()


def end_with_parent() -> None:
    """The child's side: at the end of standard input, stop as on SIGTERM."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
