"""A real host process is killed or frozen at each stage of a call. Its target lives on."""

import asyncio
import itertools
import time
from contextlib import AsyncExitStack, suppress
from signal import SIGKILL, SIGSTOP

import pytest
import redis

import takeback
from tests.faults.host_process import REQUEST_ID, Halt, HostProcess
from tests.faults.remote_target import WRITES, RemoteTarget, TargetServer
from tests.faults.scenarios import EVERY_KIND, UNDO, set_x
from tests.faults.trial import comparable
from tests.support.waiting import eventually
from tests.support.world import TREE

CALLS = {"apply": ([], EVERY_KIND), "undo": ([EVERY_KIND], UNDO)}
AT_A_TIME = 12
_app_numbers = itertools.count()


class Site(AsyncExitStack):
    """One app, with its target and its hosts."""

    def __init__(self, url, namespace):
        super().__init__()
        self.url, self.namespace, self.app = url, namespace, f"app-{next(_app_numbers)}"
        self.mailbox = f"{namespace}:{{{self.app}}}:mailbox"
        self.lease = f"{namespace}:{{{self.app}}}:host"

    async def __aenter__(self):
        self.server = await self.enter_async_context(TargetServer(TREE))
        self.redis = self.enter_context(redis.Redis.from_url(self.url))
        self.client = await self.connect()
        self.a = self.client.writer(self.app, "a", "1")
        return self

    def connect(self, **settings):
        connecting = takeback.aio.connect(self.url, namespace=self.namespace, **settings)
        return self.enter_async_context(connecting)

    def spawn(self, halt=None, count_from_start=False):
        where = (self.url, self.namespace, self.app, self.server.port)
        return self.enter_context(HostProcess(*where, halt, count_from_start))

    async def prepare(self, halt, before=()):
        process = self.spawn(halt)
        await process.until("hosting")
        for call in before:
            assert (await self.a.call(*call))["ok"]
        return process

    async def interrupt(self, process, call):
        """Make the call, and lose the caller and its letters when the host halts."""
        calling = asyncio.create_task(self.a.call(*call, request_id=REQUEST_ID))
        await process.until("halted")
        calling.cancel()
        with suppress(asyncio.CancelledError, takeback.Unavailable):
            await calling
        await self.client.last_sweep()  # comes after whatever the caller had sent
        self.redis.delete(self.mailbox)

    async def take_over(self):
        target = await self.enter_async_context(RemoteTarget(self.server.port))
        host = (await self.connect(host_lease_ttl=10)).host(self.app, target)
        self.host = await self.enter_async_context(host)

    async def state(self):
        return comparable(
            {
                "tree": await self.server.tree(),
                "kept": list(self.server.target.kept.values()),
                "stacks": await self.client.list_transactions(self.app, "a", "1"),
                "locks": sorted(lock.path for lock in await self.client.list_locks(self.app)),
                "journal": (await self.a.list_history(changes=True)).entries,
            }
        )


class Rehearsal:
    """A clean run: its stages, its answer, and the state before and after."""

    @classmethod
    async def of(cls, site, before, call):
        self = cls()
        async with site:
            process = await site.prepare(None, before)
            self.never = await site.state()
            self.answer = comparable(await site.a.call(*call, request_id=REQUEST_ID))
            self.once = await site.state()
            self.stages = process.stages[: process.stages.index("reply") + 1]
        self.finish = next(n for n, name in enumerate(self.stages) if name.endswith("finish"))
        assert self.once["tree"] != self.never["tree"]
        return self

    def outcome(self, process):
        return self.once if self.stages[self.finish] in process.stages else self.never

    async def check_retry(self, site, call):
        assert comparable(await site.a.call(*call, request_id=REQUEST_ID)) == self.answer
        assert await site.state() == self.once


@pytest.fixture
def new_site(redis_url, namespace):
    return lambda: Site(redis_url, namespace)


async def at_each(halts, stages, new_site, check):
    """Side by side, since each mostly waits for a lease to end."""
    room = asyncio.Semaphore(AT_A_TIME)

    async def one(halt):
        async with room, new_site() as site:
            try:
                await check(site, halt)
            except AssertionError as error:
                error.add_note(f"At `{stages[halt.stage]}`: {halt}")
                raise

    assert halts
    for outcome in await asyncio.gather(*map(one, halts), return_exceptions=True):
        if outcome:
            raise outcome


@pytest.mark.parametrize(("before", "call"), CALLS.values(), ids=CALLS)
def test_the_next_host_takes_back_what_a_killed_one_left(new_site, before, call):
    async def story():
        clean = await Rehearsal.of(new_site(), before, call)
        half_done = []

        async def check(site, halt):
            process = await site.prepare(halt, before)
            await site.interrupt(process, call)
            if await site.server.tree() not in (clean.never["tree"], clean.once["tree"]):
                half_done.append(halt)
            await site.take_over()
            assert await site.state() == clean.outcome(process)
            await clean.check_retry(site, call)
            await site.a.disconnect()
            await site.host.collect()
            assert site.server.target.kept == {}

        halts = [Halt(stage, SIGKILL) for stage in range(len(clean.stages))]
        await at_each(halts, clean.stages, new_site, check)
        assert half_done

    asyncio.run(story())


def test_a_host_that_is_killed_while_it_takes_back_is_no_worse(new_site):
    async def story():
        clean = await Rehearsal.of(new_site(), [], EVERY_KIND)

        async def crash_twice(site, halt):
            first = await site.prepare(Halt(clean.finish, SIGKILL, before=True))
            await site.interrupt(first, EVERY_KIND)
            second = site.spawn(halt, count_from_start=True)
            await second.until("halted" if halt else "hosting")
            return second.stages

        async def check(site, halt):
            await crash_twice(site, halt)
            await site.take_over()
            assert await site.state() == clean.never
            await clean.check_retry(site, EVERY_KIND)

        async with new_site() as site:
            stages = await crash_twice(site, None)
        # A kill after a read leaves what a kill before it does.
        writes = [n for n, name in enumerate(stages) if name not in ("kept", "target.locate")]
        await at_each([Halt(stage, SIGKILL) for stage in writes], stages, new_site, check)

    asyncio.run(story())


def test_a_host_frozen_past_its_lease_cannot_commit(new_site):
    async def story():
        clean = await Rehearsal.of(new_site(), [], EVERY_KIND)

        async def check(site, halt):
            process = await site.prepare(halt)
            await site.interrupt(process, EVERY_KIND)
            await site.take_over()
            assert await site.state() == (clean.never if halt.before else clean.outcome(process))
            b = site.client.writer(site.app, "b", "1")
            await b.create_component("root", {"id": "later", "ntype": "label"})
            expected = await site.state()
            process.wake()
            await process.until("reply")
            assert await site.state() == expected
            # It notices by itself, unless it froze between its last look at the clock and the call.
            in_the_act = halt.before and clean.stages[halt.stage].startswith("target.")
            assert site.server.writes_turned_away == in_the_act

        writes = [f"target.{method}" for method in WRITES]
        halts = [Halt(stage, SIGSTOP) for stage in range(clean.finish + 1)] + [
            Halt(stage, SIGSTOP, before=True)
            for stage, name in enumerate(clean.stages)
            if name in writes or stage == clean.finish
        ]
        await at_each(halts, clean.stages, new_site, check)

    asyncio.run(story())


def test_a_persons_edit_after_the_crash_is_not_taken_back(new_site):
    async def story():
        call = "set_instance_properties", {"id": "one", "properties": {"x": 1, "text": "Agent's"}}
        clean = await Rehearsal.of(new_site(), [], call)
        async with new_site() as site:
            await site.interrupt(await site.prepare(Halt(clean.finish, SIGKILL, before=True)), call)
            one = site.server.target.properties["one"]
            assert one["x"] == 1
            one["text"] = "A person's"
            await site.take_over()
            assert (one["x"], one["text"]) == (0, "A person's")

    asyncio.run(story())


def test_the_next_host_does_not_run_a_letter_whose_caller_has_given_up(new_site):
    async def story():
        async with new_site() as site:
            process = await site.prepare(Halt(0, SIGKILL))
            await site.interrupt(process, set_x(1))
            site.redis.set(site.lease, "seems alive for longer than the caller waits")
            hasty = (await site.connect(call_timeout=0.3)).writer(site.app, "a", "1")
            calling = asyncio.create_task(hasty.call(*set_x(2)))
            (letter,) = await eventually(lambda: site.redis.lrange(site.mailbox, 0, -1))
            with pytest.raises(takeback.Unavailable):
                await calling
            assert not site.redis.exists(site.mailbox)
            deadline = int(letter.split(b" ")[0])
            await eventually(lambda: time.time() * 1000 > deadline + 1)
            site.redis.rpush(site.mailbox, letter)  # as if its caller had died, and left it there
            site.redis.delete(site.lease)
            await site.take_over()
            assert (await site.a.get_instance_properties("one", ["x"])).properties == {"x": 0}
            assert not site.redis.exists(site.mailbox)

    asyncio.run(story())
