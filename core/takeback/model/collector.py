"""Keeping Python's garbage collector out of the building of large values."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many containers and no garbage, and does no I/O.

    The collector would go through all that exists again and again as the number grows, which makes
    ten times the size take twenty times as long.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
