"""An app's actor: it holds the lease, and runs the app's calls in turn."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from takeback.errors import Refused, TakebackError, Unavailable
from takeback.hosting import mailbox
from takeback.hosting.atomic_target import AtomicTarget
from takeback.hosting.attempt import Attempt, target_refusal
from takeback.hosting.batches import BatchAttempt, Burst, settle_latest_batch
from takeback.hosting.effects import Stage, take_back
from takeback.hosting.facts import Reader
from takeback.hosting.stepwise import StepwiseAttempt
from takeback.hosting.target import Target
from takeback.model.names import new_nonce
from takeback.model.ops import Remove, TreeOp
from takeback.model.refusals import as_reply, refusal_from
from takeback.store import apps, pages
from takeback.store.codec import decode_ops, encode_ops
from takeback.store.context import Store
from takeback.store.flow import AsyncDriven
from takeback.store.keys import Keyspace
from takeback.store.scripts import CHANGES, Message, milliseconds, pack, unpack

_log = logging.getLogger("takeback.host")
_COLLECT_INTERVAL = 5.0
_PAUSE = 0.05
_TAKE_BACK_TRIES = 3


def _met_taken_id(reply: Message) -> bool:
    causes = [each["cause"] for each in reply.get("conflicts", ())]
    return "duplicate-id" in (reply.get("reason"), *causes)


class Host(AsyncDriven):
    """If its lease is lost, it stands by and takes the lease again once that is free."""

    def __init__(
        self,
        store: Store,
        keyspace: Keyspace,
        target: Target | AtomicTarget,
        transient: bool,
        policy: str | None,
        app_name: str | None,
    ) -> None:
        self.reader = Reader(target, store.settings)
        self.app = keyspace.name
        self.epoch = ""
        self.keeps_subtrees = False
        self.running_methods: dict[str, asyncio.Task[Message]] = {}
        self.burst = Burst()
        self._letters: set[asyncio.Task[None]] = set()
        self._store = store
        self._keyspace = keyspace
        self._transient = transient
        self._policy = policy
        self._page = pages.Page(app_name, self.app) if app_name else None
        # Each unbroken term of the lease has its own fence, and a turn keeps the one it began with.
        self._fence = self._turn_fence = ""
        self._next_fence = os.urandom(8).hex()
        self._lease_until = 0.0
        self._turn = asyncio.Lock()
        self._closed = False
        self._loops: list[asyncio.Task[None]] = []
        self._resumed_fence = ""
        self._may_have_intent = True
        # A kept subtree may have had it, and the caller may have let go of that since.
        self._id_was_taken = False

    @property
    def active(self) -> bool:
        """Whether it holds the lease, by its own clock. Redis has the last word on every write."""
        return time.monotonic() < self._lease_until

    @property
    def _must_settle(self) -> bool:
        return self._may_have_intent or self._resumed_fence != self._fence

    def forget_stacks(self) -> None:
        """A call that does not pass through the host may change a writer's stacks."""
        self.burst.guesses.clear()

    def require_lease(self) -> None:
        if not self.active or self._turn_fence != self._fence:
            raise Unavailable(f"The host of {self.app!r} has lost its lease.")

    async def __aenter__(self) -> Self:
        settings = self._store.settings
        give_up = time.monotonic() + settings.host_lease_ttl + 4 * _PAUSE
        while not await self._renew():
            if time.monotonic() > give_up:
                raise Refused("already-hosted", f"Another node hosts {self.app!r}.")
            await asyncio.sleep(_PAUSE)
        self._repeat(self._renew, settings.host_lease_ttl / 3)
        try:
            async with self.turn():
                self._store.hosts[self.app] = self
        except BaseException:
            await self.__aexit__()
            raise
        self._repeat(self._serve_letter, 0)
        self._repeat(self.collect, min(settings.sweep_interval, _COLLECT_INTERVAL))
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._store.hosts.get(self.app) is self:
            del self._store.hosts[self.app]
        try:
            async with self._turn:  # lets a call that is running end
                self._closed = True
        finally:
            self._closed, self._lease_until = True, 0.0
            for task in (*self._loops, *self._letters):
                task.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        with suppress(Unavailable):
            if self._page:
                await self._run(pages.announce(self._store, self._page, is_live=False))
            await self.script("host", {"verb": "resign", "fence": self._fence})

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Have the tree to oneself, with nothing half done in it."""
        async with self._turn:
            self._turn_fence = self._fence
            if self._must_settle:
                await self._settle()
            yield

    async def script(self, name: str, request: Message, *extra: bytes) -> Message:
        replicate = self._store.settings.replicate_every_write and name in CHANGES
        fenced = {"fence": self._turn_fence, **request}
        command = self._store.scripts[name].command(
            self._keyspace, fenced, *extra, replicate=replicate
        )
        reply: Message = unpack(await self.transport.send(command))
        return reply

    async def execute(self, script: str, request: Message, deadline: int | None = None) -> Message:
        """Answer as the script would for a tree in Redis. A caller that leaves stops nothing."""
        task = asyncio.ensure_future(self._execute(script, request, deadline))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)

    async def collect(self) -> None:
        """Have the target destroy the kept subtrees that no stack refers to any more."""
        if not (self.active and (self.keeps_subtrees or self._must_settle)):
            return
        async with self._timeout(), self.turn():
            await self._discard_garbage()

    async def _discard_garbage(self) -> None:
        kept = (await self._ask_host("kept"))["kept"]
        garbage = {token: key for token, key, is_needed in kept if not is_needed}
        for token, component_id in garbage.items():
            await self.reader.target.discard(token, component_id)
        if garbage:
            await self._ask_host("forget", tokens=list(garbage))
        self.keeps_subtrees = len(kept) > len(garbage)

    @asynccontextmanager
    async def _timeout(self) -> AsyncIterator[None]:
        seconds = self._store.settings.call_timeout
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise Unavailable(f"{self.app!r} did not answer within {seconds:g} s.") from None

    async def _execute(self, script: str, request: Message, deadline: int | None) -> Message:
        async with self._timeout():
            async with self.turn():
                if self._closed:
                    return {"redirect": "fenced"}
                if script == "read":
                    return await self._read(request)
                if self._id_was_taken:
                    await self._discard_garbage()
                reply = await self._change(script, request, deadline)
                if isinstance(reply, dict):
                    self._id_was_taken = self.keeps_subtrees and _met_taken_id(reply)
                    return reply
            return await asyncio.shield(reply)  # a slow method holds up no other call

    async def _change(
        self, script: str, request: Message, deadline: int | None
    ) -> Message | Awaitable[Message]:
        target = self.reader.target
        attempt: Attempt
        if isinstance(target, AtomicTarget):
            attempt = BatchAttempt(self, script, request, deadline, target, self.burst)
        else:
            attempt = StepwiseAttempt(self, script, request, deadline, target)
        self._may_have_intent = True
        try:
            reply = await attempt.run()
        except Unavailable:
            # It may have been recorded even so, and only Redis can tell what to take back.
            with suppress(Unavailable):
                await self._settle(attempt)
            raise
        redirect = reply.get("redirect") if isinstance(reply, dict) else None
        if redirect == "fenced":
            return reply
        if attempt.is_unrecorded or redirect == "recover":
            await self._settle(attempt)
        self._may_have_intent = False
        return reply

    async def _read(self, request: Message) -> Message:
        reply = await self.script("read", {"writer": request.get("writer")})
        if "cursor" not in reply:
            return reply
        try:
            return {**reply, **await self.reader.read(request)}
        except Unavailable:
            self._may_have_intent = True  # another host may have turned to the tree
            raise
        except Exception as error:
            return as_reply(target_refusal(error))

    async def _ask_host(self, verb: str, **fields: Any) -> Message:
        reply = await self.script("host", {"verb": verb, **fields})
        if "redirect" in reply or "reason" in reply:
            raise Unavailable(f"The host of {self.app!r} has lost its lease.")
        return reply

    async def _settle(self, own: Attempt | None = None) -> None:
        """Take back whatever has been done to the tree and not recorded."""
        self.burst.end()
        target = self.reader.target
        kept = {token: key for token, key, _ in (await self._ask_host("kept"))["kept"]}
        self.keeps_subtrees = bool(kept)
        # A batch that is still on its way to the tree must not arrive after the verdict.
        if self._resumed_fence != self._turn_fence or isinstance(target, AtomicTarget):
            await target.resume(kept)
            self._resumed_fence = self._turn_fence
        if isinstance(target, AtomicTarget):
            await settle_latest_batch(self, target)
        await self._settle_intent(kept, own)
        self._may_have_intent = False

    async def _settle_intent(self, kept: dict[str, str], own: Attempt | None) -> None:
        """Last step first."""
        own_steps, performed = (
            (own.steps, own.performed) if isinstance(own, StepwiseAttempt) else ([], 0)
        )
        steps = list(map(decode_ops, (await self._ask_host("intent"))["steps"]))
        for number, step in reversed(list(enumerate(steps, 1))):
            stage: Stage = "done" if number < len(steps) else "unknown"
            if number <= len(own_steps):
                step, stage = own_steps[number - 1], "done" if number <= performed else "failed"
            retreat: Message = {"step": number}
            if ops := await self._take_back(step, kept, stage):
                retreat |= {
                    "ops": encode_ops(ops),
                    "stays": ops is step,
                    "txId": f"tx-{new_nonce()}",
                }
            elif isinstance(step[0], Remove):
                retreat["token"] = step[0].token
            await self._ask_host("retreat", **retreat)

    async def _take_back(
        self, step: list[TreeOp], kept: dict[str, str], stage: Stage
    ) -> list[TreeOp]:
        target = self.reader.target
        if isinstance(target, AtomicTarget):  # the intent is a former `Target`'s
            return step
        for tries_left in reversed(range(_TAKE_BACK_TRIES)):
            self.require_lease()
            try:
                return await take_back(target, self.reader, step, kept, stage)
            except Unavailable:
                raise
            except Exception:
                if not tries_left:  # refusing every later call over it would help nobody
                    _log.exception("A step in %r could not be taken back", self.app)
                await asyncio.sleep(_PAUSE)
        return step

    async def _renew(self) -> bool:
        asked_at = time.monotonic()
        lease: Message = {"verb": "lease", "fence": self._fence, "next": self._next_fence}
        if self._page:
            kept_for = milliseconds(self._store.settings.closed_page_ttl)
            lease |= {"appName": self._page.app_name, "keptFor": kept_for}
        reply = await self.script("host", {**lease, "transient": self._transient})
        if reply.get("reason") == "unknown-app":
            fields = {"hosted": True, "transient": self._transient, "policy": self._policy}
            await self._run(apps.create(self._store, self._keyspace, **fields))
            return await self._renew()
        if "reason" in reply:
            raise refusal_from(reply, self.app, self._store.settings)
        if "redirect" in reply:
            self._lease_until = 0.0
            return False
        self.epoch = reply["epoch"]
        if reply["fence"] != self._fence:
            self._fence, self._next_fence = reply["fence"], os.urandom(8).hex()
        self._lease_until = asked_at + self._store.settings.host_lease_ttl
        if self._page:
            await self._run(pages.announce(self._store, self._page, is_live=True))
        return True

    async def _serve_letter(self) -> None:
        if not self.active:
            await asyncio.sleep(_PAUSE)
            return
        popped = await self.transport.send(mailbox.pop(self._keyspace.prefix + b"mailbox", 1))
        if not popped:
            return
        deadline, letter = popped[1].split(b" ", 1)
        box, script, request = unpack(letter)

        async def answer() -> None:
            try:
                reply = await self.execute(script, request, int(deadline))
            except Unavailable as outage:
                reply = {"unavailable": str(outage)}
            except Refused as refusal:
                reply = as_reply(refusal)
            packed = pack(reply)
            sent = {"verb": "reply", "box": box, "length": len(packed)}
            await self.script("host", sent, packed + popped[1])

        if script == "method" and isinstance(self.reader.target, AtomicTarget):
            self._letters.add(task := asyncio.create_task(self._logging_failure(answer)))
            task.add_done_callback(self._letters.discard)
        else:
            await answer()

    async def _logging_failure(self, work: Callable[[], Awaitable[Any]]) -> None:
        try:
            await work()
        except Exception as error:
            traceback = not isinstance(error, TakebackError)
            _log.warning("Hosting %r: %s", self.app, error, exc_info=traceback)
            await asyncio.sleep(_PAUSE)

    def _repeat(self, work: Callable[[], Awaitable[Any]], interval: float) -> None:
        async def loop() -> None:
            while not self._closed:
                if interval:
                    await asyncio.sleep(interval)
                await self._logging_failure(work)

        self._loops.append(asyncio.create_task(loop()))
