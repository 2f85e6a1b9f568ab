"""One run: load and faults, then calm, with everything written to a folder for the checker."""

import asyncio
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple

import takeback
from takeback.embedded.process import _OPTIONS as EMBEDDED_OPTIONS
from takeback.jobs.queue import JobQueue
from tests.soak import records
from tests.soak.fleet import Fleet
from tests.soak.plan import APPS, HOSTED_APP, TREE, WRITERS, Plan
from tests.soak.processes import target_of
from tests.support.servers import RedisServer

_AS_EMBEDDED = ("save", "appendonly", "maxmemory-policy")
_LASTING_KEY = re.compile(
    r"takeback:\{(\w+\}:(meta|props|links|order|stamps|positions|journal|index:\d+|host)"
    r"|\w+\}:(reverted|checkpoints|checkpoint-order|saved|saved-at|copy-props|copy-links)|@\w+\}:.*)"
    r"|takeback:sweep-timer|rq:.*"
)
_STALL_SECONDS = 60
_FAULT_GAP = 0.7


class Goal(NamedTuple):
    """A run goes on until it has reached all three."""

    seconds: float
    operations: int
    faults: int


def run(folder, goal, seed, break_deduplication=False, say=print):
    options = [word for name in _AS_EMBEDDED for word in (f"--{name}", EMBEDDED_OPTIONS[name])]
    # Unlike `everysec`, this gives the kernel each write before its answer, so a kill loses none.
    options += ["--appendfsync", "no"]
    # Long enough to ride out a restart of Redis with all its data, short enough to wait for.
    session_ttl = 20 if goal.seconds > 60 or goal.operations > 200_000 else 5
    with ExitStack() as stack:
        server = stack.enter_context(RedisServer(folder / "redis", *options))
        plan = Plan(folder, server.url, seed, session_ttl, break_deduplication)
        client = stack.enter_context(takeback.connect(**plan.settings))
        for app in set(APPS) - {HOSTED_APP}:
            client.create_app(app, TREE)
        for writer in range(WRITERS):
            records.history_path(folder, writer).touch()
        fleet = stack.enter_context(Fleet(plan, server, random.Random(seed)))
        fleet.start_services()
        recorder = stack.enter_context(_Recorder(client, folder))
        fleet.start_nodes()
        started = time.monotonic()
        faults = _inflict(fleet, recorder, folder, goal, random.Random(seed), say)
        fleet.stop_nodes()
        final = {"faults": faults, "seconds": time.monotonic() - started}
        final |= _settle(plan, client, server.client())
        fleet.require_running()
        recorder.finish()
    with RedisServer(folder / "redis", *options) as server:
        final["leaked"] += _keys_after_deletion(server)
    records.final_path(folder).write_bytes(records.line(final))


def _operations(folder):
    last = (records.last_call(records.history_path(folder, each)) for each in range(WRITERS))
    return sum(call.number for call in last if call)


def _inflict(fleet, recorder, folder, goal, chance, say):
    faults, operations = Counter(), 0
    started = progressed = reported = struck = time.monotonic()
    while True:
        time.sleep(chance.uniform(0.05, 0.25))
        now, before, operations = time.monotonic(), operations, _operations(folder)
        progressed = now if operations > before else progressed
        if now - progressed > _STALL_SECONDS:
            raise RuntimeError(f"No writer has made a call for {_STALL_SECONDS} s.")
        recorder.require_running()
        if now - reported > 10:
            reported = now
            say(f"{now - started:4.0f} s: {operations:,} operations, {faults.total()} faults")
        shares = (now - started, goal.seconds), (operations, goal.operations)
        progress = min((done / wanted for done, wanted in shares if wanted), default=1)
        if progress >= 1 and faults.total() >= goal.faults:
            return faults
        # A number of faults is spread over the whole run.
        if faults.total() < progress * goal.faults if goal.faults else now - struck > _FAULT_GAP:
            faults[fleet.strike()] += 1
            struck = time.monotonic()


class _Recorder:
    """Copies each app's feed to a file, through every fault, since the journal is bounded."""

    def __init__(self, client, folder):
        self._finishing, self._abandoned = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(len(APPS))
        feeds = {app: client.watch(app, timeout=0.1) for app in APPS}
        for feed in feeds.values():
            assert next(feed).tree == TREE
        self._copies = [
            self._threads.submit(self._copy, feed, records.journal_path(folder, app))
            for app, feed in feeds.items()
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._abandoned.set()
        self._threads.shutdown()

    def require_running(self):
        for copy in self._copies:
            if copy.done():
                copy.result()

    def finish(self):
        self._finishing.set()
        for copy in self._copies:
            copy.result()

    def _copy(self, feed, path):
        with path.open("wb") as file:
            while not self._abandoned.is_set():
                is_last = self._finishing.is_set()
                with suppress(takeback.Unavailable):
                    for event in feed:
                        who = event.writer.agent_id, event.writer.session_id
                        row = event.event, *who, event.at, event.tx_id, event.changes
                        reverted = event.revert_of_all or [*filter(None, [event.revert_of])]
                        file.write(
                            records.line([*row, len(event.labels), event.revision, reverted])
                        )
                        if self._abandoned.is_set():
                            return
                    if is_last:
                        return


def _settle(plan, client, redis):
    """Leave the workers and the host to clear up by themselves, and see what remains."""
    queue = JobQueue(client.transport, client.settings)

    async def ask_target():
        async with target_of(plan) as target:
            return await target.tree(None, None, False), await target.kept_tokens()

    def is_notice(key):
        """Of transactions that timed out, for writers who never came back. It expires."""
        return key.endswith(":lapsed") and redis.ttl(key) != -1

    def leftovers():
        keys = [key.decode() for key in redis.keys("*")]
        jobs = queue.overview()
        return [
            *(key for key in keys if not _LASTING_KEY.fullmatch(key) and not is_notice(key)),
            *(f"the target's subtree {token}" for token in asyncio.run(ask_target())[1]),
            *["a job that has not ended"] * (jobs.queued + jobs.started),
        ]

    give_up = time.monotonic() + plan.session_ttl + 30
    while (leaked := leftovers()) and time.monotonic() < give_up:
        time.sleep(0.2)

    onlookers = {app: client.writer(app, "onlooker", "1") for app in APPS if app != HOSTED_APP}
    trees = {app: each.get_component_tree(lean=False).tree for app, each in onlookers.items()}
    job_ids = [key.decode().removeprefix("rq:job:") for key in redis.keys("rq:job:replay-*")]
    return {
        "leaked": leaked,
        "trees": {**trees, HOSTED_APP: asyncio.run(ask_target())[0]},
        "archives": {each.archive_id: each.op_count for each in _archives(client)},
        "jobs": {job_id: queue.status(job_id) for job_id in job_ids},
    }


def _archives(client):
    onlooker, cursor = client.writer(APPS[0], "onlooker", "1"), None
    while True:
        page = onlooker.list_archives(cursor)
        yield from page.archives
        if not (cursor := page.cursor):
            return


def _keys_after_deletion(server):
    """With every other process gone, delete all that users own. Only what expires may be left."""
    with takeback.connect(server.url) as client:
        janitor = client.writer(APPS[0], "janitor", "1")
        for archive in list(_archives(client)):
            janitor.delete_archive(archive.archive_id)
        for app in APPS:
            client.delete_app(app)
    redis = server.client()
    return [key.decode() for key in redis.keys("takeback:*") if redis.ttl(key) == -1]
