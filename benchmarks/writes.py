"""Writes from Python, beside the floor script on a bare socket and beside Loro."""

import asyncio
import itertools
import time

import redis
import uvloop

import takeback
from benchmarks import peers
from benchmarks.measure import connect, interleave, print_compared, set_op, timed, tree_of

CALLS = 50
WRITERS = 64
FLOOR, LARGE = "Floor", ", 20,000 components and 2,000 lock holders"
MANY = f"Each set of {WRITERS} async writers"
texts = (f"text {number}" for number in itertools.count())


def writer_on(client, app, size=100):
    client.create_app(app, tree_of(size))
    return client.writer(app, "agent", "session")


def sets(writer, name, calls=CALLS):
    def contender():
        for _ in range(calls):
            yield name, timed(writer.set_instance_properties, "c0", {"text": next(texts)})

    return contender


def single_calls(writer, suffix=""):
    def contender():
        yield from sets(writer, f"Set{suffix}")()
        for name, call in (("Undo", writer.undo), ("Redo", writer.redo)):
            for _ in range(CALLS):
                yield name + suffix, timed(call)

    return contender


def structure(writer, suffix=""):
    def contender():
        for _ in range(CALLS // 5):
            config = {"id": "new", "ntype": "label", "text": "Sale"}
            yield f"Create{suffix}", timed(writer.create_component, "box0", config)
            yield f"Move{suffix}", timed(writer.move_component, "new", "box0", 3)
            yield f"Remove{suffix}", timed(writer.remove_component, "new")

    return contender


def batches(writer):
    def ops():
        return [set_op(f"c{number}", next(texts)) for number in range(100)]

    archive_id = writer.save_transaction(writer.apply(ops()).tx_id).archive_id

    def contender():
        yield "`apply` of 100 sets", timed(writer.apply, ops())
        yield "Its undo", timed(writer.undo)
        yield "Its replay", timed(writer.replay_transaction, archive_id)

    return contender


def concurrent(runner, url, name, **settings):
    client = runner.run(takeback.aio.connect(url, **settings).__aenter__())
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


def from_nothing(client):
    """Any node can serve any writer, so a write needs nothing in memory but a connection."""
    writer_on(client, "cold", 2000)

    def write():
        client.writer("cold", "agent", "session").set_instance_properties(
            "c0", {"text": next(texts)}
        )

    def contender():
        for _ in range(5):
            yield "Set from a node that holds nothing", timed(write)

    return contender


def loro(url):
    usual, bare = peers.Loro(redis.Redis.from_url(url)), peers.Loro(peers.BareSocket(url))
    large = peers.Loro(redis.Redis.from_url(url), 2000)

    def contender():
        for name, call in (
            ("Loro: write", usual.write),
            ("Loro: undo", usual.undo),
            ("Loro: write, bare socket", bare.write),
        ):
            for _ in range(CALLS):
                yield name, timed(call)
        yield "Loro: 100 edits", timed(usual.write, 100)
        yield "Loro: load 2,000 and write", timed(large.load_and_write)

    return contender


def own_time(url, name, contender):
    """What Redis itself spends in the script, by its own clock."""
    server = redis.Redis.from_url(url)

    def measured():
        server.config_resetstat()
        count = len(list(contender()))
        stats = server.info("commandstats")
        spent = sum(
            stats.get(f"cmdstat_{verb}", {}).get("usec", 0) for verb in ("fcall", "evalsha")
        )
        yield name, spent / count / 1e6

    return measured


def run(url, rounds=60):
    with (
        connect(url) as client,
        asyncio.Runner() as plain,
        asyncio.Runner(loop_factory=uvloop.new_event_loop) as fast,
    ):
        small, large = writer_on(client, "small"), writer_on(client, "large", 20_000)
        for number in range(2000):
            other = client.writer("large", "other", str(number))
            other.set_instance_properties(f"c{number * 9 + 100}", {"text": "held"})
        floor = peers.bare_script(url, FLOOR, peers.FLOOR, CALLS)
        contenders = [
            floor,
            loro(url),
            single_calls(small),
            structure(small),
            own_time(url, "Redis's time for the floor", floor),
            own_time(url, "Redis's time for a set", sets(small, "")),
            batches(writer_on(client, "batches")),
            concurrent(plain, url, MANY),
            concurrent(fast, url, f"{MANY}, uvloop"),
            from_nothing(client),
            single_calls(large, LARGE),
            structure(large, LARGE),
        ]
        samples = interleave(contenders, rounds)
    verbs = ("Set", "Undo", "Redo")
    print_compared(
        samples,
        [
            *((verb, FLOOR, 1.3) for verb in verbs),
            ("Redis's time for a set", "Redis's time for the floor", 2),
            *(
                (name, "Loro: 100 edits", 1)
                for name in ("`apply` of 100 sets", "Its undo", "Its replay")
            ),
            (MANY, "Loro: write", 0.33),
            (MANY, "Loro: write, bare socket", None),
            (f"{MANY}, uvloop", "Loro: write", 0.33),
            ("Set from a node that holds nothing", "Loro: load 2,000 and write", 0.03),
            *((verb + LARGE, verb, 1.2) for verb in (*verbs, "Create", "Move", "Remove")),
        ],
    )
