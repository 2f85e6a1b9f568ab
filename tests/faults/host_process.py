"""A host in a process of its own, which signals itself at a chosen stage of its work."""

import asyncio
import multiprocessing
import os
import signal
from functools import partial
from typing import NamedTuple

import takeback
from tests.faults.injection import name_of
from tests.faults.remote_target import RemoteTarget
from tests.support.waiting import eventually

REQUEST_ID = "the-request"
LEASE = 1.0

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])


class Halt(NamedTuple):
    stage: int
    """Which request, counted from the letter that has `REQUEST_ID`."""
    signal: int
    before: bool = False
    """Just before the request is made, rather than once it has been answered."""


class _Stages:
    def __init__(self, pipe, halt, counting):
        self._pipe, self._halt, self._counting = pipe, halt, counting
        self._count = 0

    async def passing(self, name, request):
        if not self._counting or name in ("lease", "BLPOP"):
            reply = await request()
            if name == "BLPOP" and reply and not self._counting and REQUEST_ID.encode() in reply[1]:
                self._counting = True
                await self.passing("letter", partial(asyncio.sleep, 0))
            return reply
        stage, self._count = self._count, self._count + 1
        self._pipe.send(name)
        self._halt_at(stage, before=True)
        reply = await request()
        self._halt_at(stage, before=False)
        return reply

    def _halt_at(self, stage, before):
        if self._halt and (self._halt.stage, self._halt.before) == (stage, before):
            self._pipe.send("halted")
            os.kill(os.getpid(), self._halt.signal)


class _Watched:
    def __init__(self, inner, stages):
        self._inner, self._stages = inner, stages

    def send(self, command):
        return self._stages.passing(name_of(command), partial(self._inner.send, command))

    def __getattr__(self, method):
        call = getattr(self._inner, method)
        return lambda *args: self._stages.passing(f"target.{method}", partial(call, *args))


def _main(url, namespace, app, port, pipe, halt, count_from_start):
    async def serve():
        client = await takeback.aio.connect(url, namespace=namespace, host_lease_ttl=LEASE)
        stages = _Stages(pipe, halt, count_from_start)
        client.transport = _Watched(client.transport, stages)
        async with RemoteTarget(port) as target, client.host(app, _Watched(target, stages)):
            pipe.send("hosting")
            await asyncio.Event().wait()

    asyncio.run(serve())


class HostProcess:
    def __init__(self, url, namespace, app, port, halt=None, count_from_start=False):
        self._pipe, theirs = _processes.Pipe(duplex=False)
        self._said = []
        arguments = (url, namespace, app, port, theirs, halt, count_from_start)
        self._process = _processes.Process(target=_main, args=arguments, daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    @property
    def said(self):
        try:
            while self._pipe.poll():
                self._said.append(self._pipe.recv())
        except EOFError:
            pass
        return self._said

    @property
    def stages(self):
        return [each for each in self.said if each not in ("hosting", "halted")]

    async def until(self, word):
        await eventually(lambda: word in self.said, timeout=30)

    def wake(self):
        os.kill(self._process.pid, signal.SIGCONT)
