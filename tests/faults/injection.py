"""Stand between a party (a caller or a host) and Redis, RQ or a target, and spoil one request."""

import re
from collections import Counter
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from takeback import Unavailable
from takeback.store.flow import AsyncDriven, Awaiting, SyncDriven
from takeback.store.scripts import unpack
from takeback.transport.command import Command


class Fault(StrEnum):
    DROP = "never arrives"
    LOSE_REPLY = "arrives, and its reply is lost"
    TWICE = "arrives twice"
    LATE_COPY = "arrives again during later work"
    LAST_COPY = "arrives again after its writer has disconnected"
    DELAY = "is given up on, and arrives during later work"
    STOP = "arrives, and its sender is never heard of again"
    CANCEL = "is on its way when the caller is cancelled"
    REFUSE = "is turned down by the target"
    BREAK = "is carried out by the target, which then raises"


LATE_FAULTS = (Fault.LATE_COPY, Fault.LAST_COPY, Fault.DELAY)


class Step(NamedTuple):
    party: str
    request: str
    occurrence: int

    def __str__(self):
        return f"the {self.party}'s `{self.request}` no. {self.occurrence}"


class Injector:
    """Names each request while it is armed, and gives those in `plan` their fault."""

    def __init__(self, plan, redis):
        self.plan = dict(plan)
        self.redis = redis
        """A blocking transport, for copies."""
        self.armed = False
        self.steps = []
        self.struck = 0
        self.cancel_caller = None
        self.on_stop = None
        self.copies = []
        self.copies_due_in = None
        """How many more requests pass before the copies arrive."""
        self._counts = Counter()

    def deliver_copies(self):
        self.copies_due_in = None
        while self.copies:
            self.copies.pop(0)()

    def fault_for(self, party, request):
        if self.copies_due_in == 0:
            self.deliver_copies()
        elif self.copies_due_in:
            self.copies_due_in -= 1
        if not self.armed:
            return None
        self._counts[party, request] += 1
        self.steps.append(Step(party, request, self._counts[party, request]))
        fault = self.plan.pop(self.steps[-1], None)
        self.struck += fault is not None
        return fault


class Party:
    def __init__(self, name, injector):
        self.name, self.injector = name, injector
        self.stopped = False

    def require_running(self):
        # Nothing gets out, so to everyone else it is dead, whatever its handlers go on to try.
        if self.stopped:
            raise Unavailable(f"The {self.name} has stopped.")

    def request(self, name, send, copy=None, unsend=None):
        """A flow, so that blocking and async callers share it."""
        self.require_running()
        injector = self.injector
        fault = injector.fault_for(self.name, name)
        if fault in LATE_FAULTS:
            injector.copies.append(copy)
        if fault in (Fault.DROP, Fault.DELAY):
            if unsend:
                unsend()
            raise Unavailable("The request was dropped.")
        if fault is Fault.REFUSE:
            raise RuntimeError("The target says no.")
        if fault is Fault.CANCEL:
            injector.cancel_caller()
        self.stopped = fault is Fault.STOP
        reply = yield Awaiting(send)
        if fault is Fault.TWICE:
            reply = yield Awaiting(send)
        if fault is Fault.BREAK:
            raise RuntimeError("The target broke.")
        if fault is Fault.STOP:
            injector.on_stop(self)
        if fault in (Fault.LOSE_REPLY, Fault.STOP):
            raise Unavailable("The reply was lost.")
        return reply

    def command(self, transport, command):
        copy = partial(self.injector.redis.send, command)
        return self.request(name_of(command), partial(transport.send, command), copy)


def name_of(command):
    if command.source is None:
        return command.args[0].decode()
    request = unpack(command.args[5])
    script = re.findall(r"return serve\(modules\['scripts/(\w+)", command.source)[0]
    return " ".join(filter(None, (request.get("verb", script), request.get("mode"))))


class FaultyTransport(SyncDriven):
    def __init__(self, transport, party):
        self.transport, self.party = transport, party

    def send(self, command):
        return self._run(self.party.command(self.transport, command))

    def send_all(self, commands):
        return [self.send(command) for command in commands]


class FaultyAsyncTransport(AsyncDriven):
    def __init__(self, transport, party):
        self.transport, self.party = transport, party

    async def send(self, command):
        if command.args[0] == b"BLPOP":
            return await self._pop(command.key)
        return await self._run(self.party.command(self.transport, command))

    async def send_all(self, commands):
        return [await self.send(command) for command in commands]

    async def _pop(self, key):
        """Only a pop that finds something is a step. After a fault, one that does not ends soon."""
        injector, popped = self.party.injector, None
        while not popped:
            self.party.require_running()
            popped = await self.transport.send(Command((b"BLPOP", key, b"0.004"), key, blocks=1))
            if not popped and injector.struck:
                return None
        found = [popped]

        async def send():
            return found.pop() if found else None

        # A copy comes on a connection that has closed, so it takes only what is there already.
        copy = partial(injector.redis.send, Command((b"LPOP", key), key))
        unsend = partial(injector.redis.send, Command((b"LPUSH", key, popped[1]), key))
        return await self._run(self.party.request("BLPOP", send, copy, unsend))


class FaultyQueue(SyncDriven):
    in_process = False

    def __init__(self, queue, party):
        self._queue, self._party = queue, party

    def submit_replay(self, *args, **kwargs):
        send = partial(self._queue.submit_replay, *args, **kwargs)
        return self._run(self._party.request("enqueue", send, send))


class FaultyTarget(AsyncDriven):
    def __init__(self, target, party):
        self._target, self._party = target, party

    def __getattr__(self, method):
        def call(*args):
            send = partial(getattr(self._target, method), *args)
            return self._run(self._party.request(f"target.{method}", send))

        return call
