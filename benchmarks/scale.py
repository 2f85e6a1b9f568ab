"""Memory, a long journal, and how long housekeeping holds Redis."""

import asyncio
import time

import redis

import takeback
from benchmarks.measure import (
    connect,
    interleave,
    longest_hold,
    print_compared,
    print_table,
    timed,
    tree_of,
    verdict,
)


def bytes_under(server, client, app, part):
    keys = server.scan_iter(f"{client.settings.namespace}:{{{app}}}:{part}", count=10_000)
    return sum(server.memory_usage(key, samples=0) for key in keys)


def memory(server, client):
    client.create_app("memory", tree_of(10_000))
    tree = sum(bytes_under(server, client, "memory", part) for part in ("props", "links", "order"))
    writer = client.writer("memory", "agent", "session")

    def session():
        parts = ("session:*", "held", "locks", "deadlines")
        return sum(bytes_under(server, client, "memory", part) for part in parts)

    writer.set_instance_properties("c0", {"text": "text"})
    first = session()
    for number in range(99):
        writer.set_instance_properties("c0", {"text": f"text {number}"})
    full = session()
    for number in range(9900):
        writer.set_instance_properties("c0", {"text": f"text {number}"})
    journal = sum(bytes_under(server, client, "memory", part) for part in ("journal", "index:*"))
    counted = client.describe_app("memory").journal_bytes
    sizes = {
        "A component with 13 properties": tree / 10_101,
        "A session with one transaction and one lock": first,
        "The same with 100 one-property transactions": full,
        "The same after 10,000 writes in a row, nearly all receipts": session(),
        "A journal entry for such a write, with its indexes": journal / 10_000,
        "What that entry counts towards `journal_max_bytes`": counted / 10_000,
    }
    print_table(["What", "Bytes"], [[what, f"{size:,.0f}"] for what, size in sizes.items()])


def in_bulk(client, count, call, **settings):
    """Run `call(async client, number)` for each number, many at a time."""

    async def run():
        given = {"namespace": client.settings.namespace, **settings}
        async with takeback.aio.connect(client.settings.redis_url, **given) as fast:
            for first in range(0, count, 200):
                numbers = range(first, min(first + 200, count))
                await asyncio.gather(*(call(fast, number) for number in numbers))

    asyncio.run(run())


def long_journal(client):
    def prepare(length):
        app = f"journal of {length:,}"
        client.create_app(app, tree_of(100))
        early = client.writer(app, "early", "session")
        oldest = early.set_instance_properties("c99", {"text": "old"}).tx_id
        early.disconnect()

        def write(fast, number):
            writer = fast.writer(app, "busy", str(number % 50))
            return writer.set_instance_properties(f"c{number % 50}", {"text": str(number)})

        in_bulk(client, length, write)
        assert client.describe_app(app).journal_entries > length
        operator = client.writer(app, "operator", "session")

        def contender():
            yield f"List a page, {app}", timed(operator.list_history)
            yield f"Find the oldest by agent, {app}", timed(operator.list_history, agent_id="early")
            yield f"Revert the oldest, {app}", timed(operator.revert_transaction, oldest)
            operator.undo()

        return contender

    samples = interleave([prepare(1000), prepare(100_000)], 200)
    long = [name for name in samples if name.endswith("100,000")]
    print_compared(samples, [(name, name.replace("100,000", "1,000"), None) for name in long])


def housekeeping(server, client):
    client.create_app("huge", tree_of(200_000))
    deleting = longest_hold(server, lambda: client.delete_app("huge"))
    client.create_app("crowd", tree_of(100_000))

    def write(fast, number):
        writer = fast.writer("crowd", "agent", str(number))
        return writer.set_instance_properties(f"c{number}", {"text": "held"})

    in_bulk(client, 100_000, write, session_ttl=1)
    time.sleep(1)  # the last session's whole life

    def sweep():
        assert client.sweep().retired == 100_000

    holds = {
        "Delete an app of 200,000 components": deleting,
        "Sweep 100,000 dead sessions": longest_hold(server, sweep),
    }
    print_table(
        ["Work", "In all, s", "Longest hold, ms", "Target"],
        [[work, f"{s:.2f}", f"{ms:.0f}", verdict(ms, 50)] for work, (s, ms) in holds.items()],
    )


def run(url):
    server = redis.Redis.from_url(url)
    with connect(url) as client:
        memory(server, client)
        long_journal(client)
        housekeeping(server, client)
        for app in client.list_apps():
            client.delete_app(app)
