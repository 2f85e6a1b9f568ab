"""What the processes of a run do: a node with its writers, a host, and the hosted tree."""

import asyncio
import os
import signal
import sys
import time
from collections import defaultdict, deque
from contextlib import suppress

import uvloop

import takeback
import takeback.store.scripts
from tests.faults.remote_target import RemoteTarget, TargetServer
from tests.soak.plan import HOSTED_APP, NODES, TREE, WRITERS, agent_of, app_of
from tests.soak.records import Call, History, history_path
from tests.soak.workload import Workload

ACTIVE_HOST, TARGET_PORT = "active-host", "target-port"
_RETRY_PAUSE = 0.05
# Milliseconds from one call to the next. Flat out, the others leave the hosted app little of Redis.
_PACE = 6
_KEPT_OF_ANSWERS = (
    "ok",
    "reason",
    "txId",
    "ops",
    "kept",
    "archiveId",
    "jobId",
    "revision",
    "reverted",
    "reapplied",
)


def main(role, plan, number):
    log = os.open(plan.folder / f"{role}-{number}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log, sys.stderr.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    uvloop.run({"node": _node, "host": _host, "target": _target}[role](plan, number))


def _break_deduplication():
    """Have the script that makes changes take every request's id for a new one."""
    read = takeback.store.scripts._read
    sabotage = "on_call(function() request.id = request.id and request.id .. now end)\n"
    takeback.store.scripts._read = lambda name: (
        (sabotage if name == "change/change" else "") + read(name)
    )


async def _connect(plan):
    while True:
        with suppress(takeback.Unavailable):
            return await takeback.aio.connect(**plan.settings)


def _now():
    return time.time_ns() // 1_000_000


async def _node(plan, number):
    os.nice(3)  # the recorder must keep up with the journal's retention
    if plan.break_deduplication:
        _break_deduplication()
    client = await _connect(plan)
    recent = defaultdict(lambda: deque(maxlen=16))
    writers = [
        _Writer(plan, client, each, recent[app_of(each)]) for each in range(number, WRITERS, NODES)
    ]
    await asyncio.gather(*(writer.run() for writer in writers))
    await client.close()


def stop_path(plan):
    return plan.folder / "stop"


class _Writer:
    def __init__(self, plan, client, number, recent):
        self._plan, self._client = plan, client
        self._app, self._agent = app_of(number), agent_of(number)
        self._history = History(history_path(plan.folder, number))
        self._made = self._history.last.number if self._history.last else 0
        self._workload = Workload(f"{plan.seed}/{number}/{self._made}", number, recent)
        self._session = None
        self._handle = None

    async def run(self):
        interrupted, stop = self._history.last, stop_path(self._plan)
        if interrupted and interrupted.answer is None and self._workload.random.random() < 0.7:
            self._session = interrupted.session if interrupted.tool != "submit_replay" else None
            await self._make(interrupted)
        look_at = 0
        while True:
            if (now := _now()) > look_at:
                if stop.exists():
                    break
                look_at = now + 100
            await self._begin(*self._workload.next(self._made + 1))
            await asyncio.sleep(max(0, now + _PACE - _now()) / 1000)
        await self._begin("list_transactions", {})

    async def _begin(self, tool, args):
        self._made += 1
        self._session = self._session or f"from-{self._made}"
        # A job runs whenever a worker gets to it, so it has a session to itself.
        session = f"job-{self._made}" if tool == "submit_replay" else self._session
        call = Call(self._made, session, _now(), tool, args)
        self._history.note_call(call)
        await self._make(call)

    async def _make(self, call):
        if self._handle is None or self._handle.session_id != call.session:
            self._handle = self._client.writer(self._app, self._agent, call.session)
        if (left := self._plan.patience - (_now() - call.at) / 1000) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    call.answer = await self._insist(call)
        if call.answer is not None:
            self._history.note_answer(call)
        # So a call whose outcome is unknown is the last of its session.
        if call.answer is None or call.tool == "disconnect":
            self._session = None
        self._workload.learn(call)

    async def _insist(self, call):
        while True:
            try:
                answer = await self._handle.call(call.tool, call.args, request_id=str(call.number))
            except takeback.Unavailable:
                await asyncio.sleep(_RETRY_PAUSE)
                if self._workload.random.random() < 0.02:
                    return None
            else:
                kept = {"at": _now()} | {
                    name: answer[name] for name in _KEPT_OF_ANSWERS if name in answer
                }
                if call.tool == "list_transactions" and answer["ok"]:
                    stacks = answer["committed"], answer["redo"]
                    kept["stacks"] = [[each["txId"] for each in stack] for stack in stacks]
                return kept


def target_of(plan, kind=RemoteTarget):
    return kind(int((plan.folder / TARGET_PORT).read_text()))


def _publish(path, number):
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(str(number))
    draft.replace(path)


async def _host(plan, number):
    class Announcing(RemoteTarget):
        async def resume(self, kept):
            await self._call("resume", [kept])
            _publish(plan.folder / ACTIVE_HOST, number)

    client = await _connect(plan)
    while True:
        with suppress(takeback.Unavailable):
            try:
                async with target_of(plan, Announcing) as target, client.host(HOSTED_APP, target):
                    await target.superseded.wait()
            except takeback.Refused as refusal:
                if refusal.reason != "already-hosted":
                    raise


async def _target(plan, _):
    async with TargetServer(TREE) as server:
        _publish(plan.folder / TARGET_PORT, server.port)
        await asyncio.Event().wait()
