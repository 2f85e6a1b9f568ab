"""One run of a scenario on an empty server, with or without faults, and what it left behind."""

import asyncio
import copy
import inspect
import json
import re
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

from pydantic_core import to_jsonable_python

import takeback
from takeback import Unavailable
from takeback.jobs import queue_of
from tests.faults.injection import (
    FaultyAsyncTransport,
    FaultyQueue,
    FaultyTarget,
    FaultyTransport,
    Injector,
    Party,
)
from tests.faults.scenarios import BARE, WHO
from tests.support.hosting import HostedTree
from tests.support.world import APP, TREE

UNKNOWN = "unknown"
_CLOCK_FIELD = re.compile(r'"(at|\w+At|cursor)": ("[^"]*"|\d+)')
_NONCE = re.compile(r"[0-9a-f]{16,}")


def comparable(value):
    """Without times, and with generated ids numbered in the order in which they appear."""
    numbers = {}
    text = _CLOCK_FIELD.sub(r'"\1": 0', json.dumps(to_jsonable_python(value), sort_keys=True))
    return json.loads(_NONCE.sub(lambda m: f"#{numbers.setdefault(m[0], len(numbers))}", text))


class Bell(HostedTree):
    rings = 0

    async def call_method(self, instance_id, method, args):
        self.rings += 1
        return self.rings


@asynccontextmanager
async def clients_of(server):
    """Trials share these, since connecting would cost more than a trial does."""
    allow = {"lenient": lambda *_: True, "strict": lambda *_: True}
    settings = {"host_lease_ttl": 600, "policies": allow}
    async with AsyncExitStack() as stack:

        def blocking(**more):
            return stack.enter_context(takeback.connect(server.url, **settings, **more))

        def awaited():
            return stack.enter_async_context(takeback.aio.connect(server.url, **settings))

        yield SimpleNamespace(
            redis=stack.enter_context(server.client()),
            blocking=blocking(),
            brief=blocking(session_ttl=0.001),
            caller=await awaited(),
            host=await awaited(),
            onlooker=await awaited(),
        )


class Trial:
    """`route` is how the caller reaches the tree: `sync` or `async` to Redis, else by `mailbox`
    to a host, or `local` from the host's own client."""

    def __init__(self, clients, route, scenario, plan=()):
        self.clients, self.route, self.scenario = clients, route, scenario
        self.injector = Injector(plan, clients.blocking.transport)
        self.injector.on_stop = self._end_lease
        self.target = Bell(TREE) if route in ("mailbox", "local") else None
        self.known = {}
        self._hosting = AsyncExitStack()
        self._host_party = None

    async def __aenter__(self):
        clients = self.clients
        clients.redis.flushall()
        if self.target:
            await self._start_host()
        else:
            clients.blocking.create_app(APP, TREE)
        self._start_caller()
        self._feed, self._mirror = clients.onlooker.watch(APP, timeout=0), takeback.Mirror()
        self._mirror.apply(await anext(self._feed))
        for call in self.scenario.before:
            answer = await self.perform(call)
            assert not isinstance(answer, dict) or answer["ok"], answer
        return self

    async def __aexit__(self, *_):
        self.injector.armed = False
        await self._hosting.aclose()

    def _through(self, client, party):
        faulty = FaultyTransport if client is self.clients.blocking else FaultyAsyncTransport
        client = copy.copy(client)
        for name in [name for name, value in vars(client).items() if callable(value)]:
            delattr(client, name)  # methods that are bound to the original
        client.transport = faulty(client.transport, party)
        return client

    async def _start_host(self):
        self._host_party = party = Party("host", self.injector)
        host = self._through(self.clients.host, party).host(APP, FaultyTarget(self.target, party))
        await self._hosting.enter_async_context(host)

    def _start_caller(self):
        clients, self._caller_party = self.clients, Party("caller", self.injector)
        client = {"sync": clients.blocking, "local": clients.host}.get(self.route, clients.caller)
        self.caller = self._through(client, self._caller_party)
        self.caller.known, self.caller.abandon_session = self.known, self._abandon_session
        client._store.queue = FaultyQueue(queue_of(clients.onlooker._store), self._caller_party)

    def _end_lease(self, party):
        if party is self._host_party:
            self.clients.redis.delete(f"takeback:{{{APP}}}:host")

    async def _abandon_session(self):
        self.clients.brief.writer(APP, "gone", "1").set_instance_properties("two", {"x": 1})
        await asyncio.sleep(0.003)

    async def perform(self, call, request_id=None):
        if callable(call):
            answer = call(self.caller, request_id)
        else:
            tool, args = call
            try:
                args = args(self.known) if callable(args) else args
            except KeyError:
                return None
            answer = self.caller.writer(APP, "a", "1").call(tool, args, request_id=request_id)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, str):
            self.known["file"] = answer
        elif isinstance(answer, dict) and request_id is None:
            self.known.update(answer)
        elif isinstance(answer, dict):
            self.known.update({**answer, **self.known})
        return answer

    async def attempt(self):
        """The scenario's call, always under the same request id. Its answer, or `UNKNOWN`."""
        self.injector.armed = True
        task = asyncio.create_task(self.perform(self.scenario.call, self.scenario.request_id))
        loop = asyncio.get_running_loop()
        self.injector.cancel_caller = lambda: loop.call_soon_threadsafe(task.cancel)
        await asyncio.wait([task])
        await self._recover()
        if task.cancelled() or isinstance(task.exception(), Unavailable):
            return UNKNOWN
        return task.result()

    async def _recover(self):
        while self._host_party and self._host_party.stopped:
            await self._hosting.aclose()
            self._end_lease(self._host_party)
            try:
                await self._start_host()
            except (Unavailable, RuntimeError):  # a second fault, as it starts
                self._host_party.stopped = True
        self._start_caller()

    async def calm(self):
        """End the faults, and wait for whatever a cancelled caller had already sent."""
        self.injector.armed = False
        await self._recover()
        if self.route == "async" or self.route == "mailbox":
            await self.clients.caller.last_sweep()

    async def work_on(self, copies_due_in=None):
        self.injector.copies_due_in = copies_due_in
        answers = [await self.perform(call) for call in self.scenario.later]
        if copies_due_in is not None:
            self.injector.deliver_copies()
        return [answer.get("reason") for answer in answers if isinstance(answer, dict)]

    async def state(self):
        """Everything that a user can see. It also checks that the journal leads to the tree."""
        client = self.clients.onlooker
        onlooker = client.writer(APP, "onlooker", "1")
        # A read waits its turn behind whatever the host still has to do.
        tree = (await onlooker.get_component_tree(lean=False)).tree
        stacks, locks, history, archives, apps, bare, _ = await asyncio.gather(
            client.list_transactions(APP, "a", "1"),
            client.list_locks(APP),
            onlooker.list_history(changes=True),
            onlooker.list_archives(),
            client.describe_apps(),
            client.stacks(BARE).stack_of(WHO),
            self._follow_feed(),
        )
        assert self._mirror.tree == tree, "the journal does not lead to the tree"
        if self.target:
            roots = {each["id"] for each in (tree, *self._mirror.instances)}
            assert set(self.target.items[None]) == roots, "the journal does not lead to the roots"
        self._check_nothing_is_stranded()
        return comparable(
            {
                "tree": tree,
                "stacks": stacks,
                "locks": sorted((lock.writer.agent_id, lock.path) for lock in locks),
                "journal": history.entries,
                "archives": sorted(archives.archives, key=lambda archive: archive.name),
                "apps": [(app.name, app.policy, app.components) for app in apps],
                "bare": bare,
                "checkpoints": [
                    (
                        each.name,
                        await onlooker.get_component_tree(lean=False, at={"checkpoint": each.name}),
                    )
                    for each in (await onlooker.list_checkpoints()).checkpoints
                ],
                "jobs": self.clients.redis.llen("rq:queue:takeback"),
                "rings": self.target and self.target.rings,
            }
        )

    async def _follow_feed(self):
        async for event in self._feed:
            self._mirror.apply(event)

    def _check_nothing_is_stranded(self):
        redis = self.clients.redis
        listed = redis.zrange("takeback:{@apps}:names", 0, -1)
        for key in redis.keys("takeback:{[^@]*"):
            name = key[key.index(b"{") + 1 : key.index(b"}")]
            assert name in listed or redis.ttl(key) != -1, f"no sweep will ever find {key}"
