"""The signals that ask a process to end."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def endings() -> list[signal.Signals]:
    """SIGINT, SIGTERM, and SIGHUP unless it is ignored, as under nohup."""
    if not hasattr(signal, "SIGHUP") or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGINT, signal.SIGTERM]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def event_set_by_signals() -> asyncio.Event:
    """For a process that runs an event loop."""
    stop = asyncio.Event()
    for ending in endings():
        asyncio.get_running_loop().add_signal_handler(ending, stop.set)
    return stop


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt; later ones cannot cut the clean-up short."""

    def interrupt(*_: object) -> None:
        ignore_signals()
        raise KeyboardInterrupt

    earlier = {ending: signal.signal(ending, interrupt) for ending in endings()}
    try:
        yield
    finally:
        for ending, handler in earlier.items():
            signal.signal(ending, handler)


def ignore_signals() -> None:
    """For the rest of an `interrupted_by_signals` block."""
    for ending in endings():
        signal.signal(ending, signal.SIG_IGN)
