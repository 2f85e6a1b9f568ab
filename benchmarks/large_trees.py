"""Creating, reading and searching very large trees. A first read is on a new client."""

import redis

import takeback
from benchmarks.measure import (
    connect,
    interleave,
    longest_hold,
    p50,
    print_table,
    timed,
    tree_of,
    verdict,
)

SIZES = (2000, 20_000, 10_000, 100_000)
HOLD_TARGET_MS = 100


def newcomer(client):
    return takeback.connect(client.settings.redis_url, namespace=client.settings.namespace)


def holds(server, client, width):
    app, tree = f"in lists of {width:,}", tree_of(100_000, width)
    steps = {
        "Create": lambda fresh: fresh.create_app(app, tree),
        "Read whole": lambda fresh: fresh.writer(app, "a", "1").get_component_tree(lean=False),
        "Read lean": lambda fresh: fresh.writer(app, "a", "1").get_component_tree(),
        "Read two levels": lambda fresh: fresh.writer(app, "a", "1").get_component_tree(depth=2),
        "Search": lambda fresh: fresh.writer(app, "a", "1").find_instances({"text": "none"}),
        "Start a feed": lambda fresh: next(fresh.watch(app)),
    }
    for name, step in steps.items():
        with newcomer(client) as fresh:
            seconds, hold = longest_hold(server, lambda: step(fresh))  # noqa: B023
        yield [
            f"{name}, {app}",
            f"{seconds * 1e3:,.0f}",
            f"{hold:.0f}",
            verdict(hold, HOLD_TARGET_MS),
        ]
    client.delete_app(app)


def reads(client, size):
    app = str(size)
    client.create_app(app, tree_of(size))

    def contender():
        with newcomer(client) as fresh:
            writer, trees = fresh.writer(app, "a", "1"), []

            def read():
                trees.append(writer.get_component_tree(lean=False))  # freed outside the timing

            yield ("first", size), timed(read)
            yield ("again", size), timed(read)
            writer.set_instance_properties("c0", {"text": "changed"})
            yield ("changed", size), timed(read)

    return contender


def run(url):
    with connect(url) as client:
        rows = [
            row
            for width in (100, 100_000)
            for row in holds(redis.Redis.from_url(url), client, width)
        ]
        print_table(["100,000 components", "ms", "Longest hold, ms", "Target"], rows)
        samples = interleave([reads(client, size) for size in SIZES], 3)
    times = {name: p50(each) * 1e3 for name, each in samples.items()}
    rows = []
    for size in SIZES:
        first, again, changed = (times[read, size] for read in ("first", "again", "changed"))
        tenth = times.get(("first", size // 10))
        growth = [f"{first / tenth:.1f}", verdict(first / tenth, 12)] if tenth else ["", ""]
        repeat = [f"{again:,.1f}", f"{again / first:.2f}", verdict(again / first, 0.25)]
        rows.append([f"{size:,}", f"{first:,.0f}", *growth, *repeat, f"{changed:,.0f}"])
    header = ["Components", "First read, ms", "Against a tenth the size", "Target"]
    print_table([*header, "Again, ms", "Ratio", "Target", "After a set, ms"], rows)
