"""Host a target on a thread of its own, so that blocking tests can call it through the mailbox."""

import asyncio
import threading
from contextlib import AsyncExitStack, contextmanager

import takeback
from examples.own_target import DictTarget


class HostedTree(DictTarget):
    """The example's target, which also finds instances that have no parent."""

    async def find(self, selector):
        instances = ({"id": key, **properties} for key, properties in self.properties.items())
        return [
            each
            for each in instances
            if all(name in each and each[name] == value for name, value in selector.items())
        ]


@contextmanager
def event_loop_thread():
    """Yields a function that runs a coroutine on another thread's loop and returns its result."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(60)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def hosting(url, app, target, policy=None, transient=False, app_name=None, **settings):
    stack = AsyncExitStack()

    async def start():
        client = await stack.enter_async_context(takeback.aio.connect(url, **settings))
        host = client.host(app, target, policy=policy, transient=transient, app_name=app_name)
        return await stack.enter_async_context(host)

    with event_loop_thread() as run:
        try:
            yield run(start())
        finally:
            run(stack.aclose())
