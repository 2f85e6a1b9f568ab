"""Writes from Python, beside the floor and pycrdt."""

import asyncio
import itertools
import time

import redis
import uvloop

import takeback
from benchmarks import peers
from benchmarks.measure import (
    connect,
    interleave,
    print_ratios,
    print_times,
    set_op,
    timed,
    tree_of,
)
from takeback.store.scripts import Script, assemble, limits_of, pack

CALLS = 50
WRITERS = 64
FLOOR, LARGE = "floor", ", 20,000 components, 2,000 lock holders"
texts = (f"text {number}" for number in itertools.count())


def single_calls(writer, suffix=""):
    def contender():
        for _ in range(CALLS):
            yield (
                f"write{suffix}",
                timed(writer.set_instance_properties, "c0", {"text": next(texts)}),
            )
        for _ in range(CALLS):
            yield f"undo{suffix}", timed(writer.undo)
        for _ in range(CALLS):
            yield f"redo{suffix}", timed(writer.redo)

    return contender


def structure(writer, suffix=""):
    def contender():
        for _ in range(CALLS // 5):
            config = {"id": "new", "ntype": "label", "text": "Sale"}
            yield f"create{suffix}", timed(writer.create_component, "box0", config)
            yield f"move{suffix}", timed(writer.move_component, "new", "box0", 3)
            yield f"remove{suffix}", timed(writer.remove_component, "new")

    return contender


def batches(writer):
    def ops():
        return [set_op(f"c{number}", next(texts)) for number in range(100)]

    archive_id = writer.save_transaction(writer.apply(ops()).tx_id).archive_id

    def contender():
        yield "per op of 100: apply", timed(writer.apply, ops()) / 100
        yield "per op of 100: undo", timed(writer.undo) / 100
        yield "per op of 100: replay", timed(writer.replay_transaction, archive_id) / 100

    return contender


def concurrent(runner, client, name):
    client = runner.run(client.__aenter__())
    runner.run(client.create_app(name, tree_of(100)))
    writers = [client.writer(name, "agent", str(number)) for number in range(WRITERS)]

    async def write(number):
        for _ in range(10):
            await writers[number].set_instance_properties(f"c{number}", {"text": next(texts)})

    async def everyone():
        started = time.perf_counter()
        await asyncio.gather(*map(write, range(WRITERS)))
        return (time.perf_counter() - started) / WRITERS / 10

    def contender():
        yield name, runner.run(everyone())

    return contender


def without_journal(client):
    """The same write with the journal cut out of its script, to show what the journal costs."""
    whole = assemble("change", False)
    cut = whole.replace("  if not app then return end\n", "  do return end\n")
    assert cut != whole
    client._store.scripts["change"] = Script(cut, pack(limits_of(client.settings)), True)
    return client


def redis_time_per_write(url, writer):
    server = redis.Redis.from_url(url)
    server.config_resetstat()
    for _ in range(2000):
        writer.set_instance_properties("c0", {"text": next(texts)})
    return server.info("commandstats")["cmdstat_fcall"]["usec_per_call"]


def run(url, rounds=150):
    def writer_on(client, app, size):
        client.create_app(app, tree_of(size))
        return client.writer(app, "agent", "session")

    with (
        connect(url) as client,
        connect(url) as unjournalled,
        asyncio.Runner() as plain,
        asyncio.Runner(loop_factory=uvloop.new_event_loop) as fast,
    ):
        small, large = writer_on(client, "small", 100), writer_on(client, "large", 20_000)
        for number in range(2000):
            other = client.writer("large", "other", str(number))
            other.set_instance_properties(f"c{number * 9 + 100}", {"text": "held"})
        many = f"per write of {WRITERS} async writers"
        contenders = [
            peers.bare_script(url, "a script that does nothing", "return 1", CALLS),
            peers.bare_script(url, FLOOR, peers.FLOOR, CALLS),
            peers.crdt(url, CALLS),
            single_calls(small),
            single_calls(large, LARGE),
            single_calls(writer_on(without_journal(unjournalled), "app", 100), ", no journal"),
            structure(small),
            structure(large, LARGE),
            batches(writer_on(client, "batches", 100)),
            concurrent(plain, takeback.aio.connect(url), many),
            concurrent(fast, takeback.aio.connect(url), f"{many}, uvloop"),
        ]
        samples = interleave(contenders, rounds)
        print_times(samples)
        verbs = ("write", "undo", "redo")
        print_ratios(
            samples,
            [
                *((verb, FLOOR, 1.5) for verb in verbs),
                *((verb + LARGE, verb, 1.2) for verb in (*verbs, "create", "move", "remove")),
                ("write", "write, no journal", 1.15),
                *(
                    (f"per op of 100: {verb}", "pycrdt write", 0.25)
                    for verb in ("apply", "undo", "replay")
                ),
                (many, "pycrdt write", 0.5),
                (f"{many}, uvloop", "pycrdt write", 0.5),
            ],
        )
        print(f"\nRedis's own time per write: {redis_time_per_write(url, small):.1f} µs")
