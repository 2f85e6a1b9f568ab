"""The one pair of loops that run generators which do no I/O themselves.

Such a generator yields a request, and is sent its result or thrown its exception. Both a tool's
flow and the transport's delivery of a command are written that way, once for sync and async.
"""

from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar

N = TypeVar("N")
R = TypeVar("R")


def drive(flow: Generator[N, Any, R], perform: Callable[[N], Any]) -> R:
    try:
        need = next(flow)
        while True:
            try:
                result = perform(need)
            except BaseException as error:
                need = flow.throw(error)
            else:
                need = flow.send(result)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]


async def drive_async(flow: Generator[N, Any, R], perform: Callable[[N], Awaitable[Any]]) -> R:
    try:
        need = next(flow)
        while True:
            try:
                result = await perform(need)
            except BaseException as error:
                need = flow.throw(error)
            else:
                need = flow.send(result)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
