"""What the largest calls cost another app on the same Redis, whose memory is capped.

A second process writes to its own small app all along. The longest hold is Redis's own figure, from
its slow log.
"""

import math
import multiprocessing
import resource
import sys
import tempfile
import time

import takeback
from benchmarks.measure import longest_hold, p99, print_table, tree_of, verdict
from tests.support.servers import RedisServer

MEMORY_CAP = 2 * 2**30
WRITE_TARGET, LARGE_TREE_TARGET = 300, 100
PERIOD = 0.002


def bystander(url, pipe):
    """Writes every 2 ms. Any message gets the delays since the last one, and the failures.

    Writes that were due while one was held up count as having waited too. Otherwise a long stall
    would be a single sample, and hide from the p99.
    """
    with takeback.connect(url) as client:
        client.create_app("bystander", tree_of(10))
        writer, times, failures = client.writer("bystander", "agent", "session"), [], 0
        while True:
            started = time.perf_counter()
            try:
                writer.set_instance_properties("c0", {"text": str(started)})
            except takeback.TakebackError:
                failures += 1
            waited = time.perf_counter() - started
            times += [waited - PERIOD * due for due in range(math.ceil(waited / PERIOD))]
            if pipe.poll(PERIOD - waited % PERIOD):
                pipe.recv()
                pipe.send((times, failures))
                times, failures = [], 0


def op(tool, **args):
    return {"tool": tool, "args": args}


def labels(count):
    return {"items": [{"ntype": "label"} for _ in range(count)]}


def tiny_sets(client, writer, about, properties):
    client.create_app(writer.app, {"id": "root", "items": [{"id": "big", **properties}]})
    ops = [op("set_instance_properties", id="big", properties={"n": n}) for n in range(1000)]
    yield f"1,000 tiny sets on a component with {about}", lambda: writer.apply(ops)
    yield "Their undo", writer.undo


def creates(client, writer, count, children):
    client.create_app(writer.app)
    ops = [op("create_component", parentId="root", config=labels(children))] * count
    what = "One create" if count == 1 else f"{count:,} creates, each"
    yield f"{what} with {children:,} children", lambda: writer.apply(ops)
    if writer.list_transactions().committed:
        yield "The undo of that", writer.undo


def largest_subtree(client, writer):
    size = client.settings.max_components_per_transaction
    client.create_app(writer.app, tree_of(size - 1, size))
    yield f"Remove {size:,} components of 13 properties", lambda: writer.remove_component("box0")
    (removal,) = writer.list_transactions().committed
    yield "Save that", lambda: writer.save_transaction(removal.tx_id)
    yield "Undo it", writer.undo
    yield "Redo it", writer.redo


def large_values(client, writer):
    client.create_app(writer.app)

    def write():
        for number in range(100):
            writer.set_instance_properties("root", {"text": f"{number:04}" * 1_000_000})

    yield "100 sets of 4 MB", write
    yield "Then `list_transactions`", writer.list_transactions
    yield "Then a save of an unknown id", lambda: writer.save_transaction("tx-unknown")


def largest_transaction(client, writer):
    count = client.settings.max_transaction_bytes // 4_001_000
    client.create_app(writer.app, tree_of(count))
    text = {"text": "x" * 4_000_000}
    ops = [op("set_instance_properties", id=f"c{n}", properties=text) for n in range(count)]
    yield f"One `apply` of {4 * count} MB", lambda: writer.apply(ops)
    yield "Its undo", writer.undo


def with_new_texts(children):
    return [{**child, "text": "new"} for child in children]


def rewriting(client, writer, about, change):
    """One op for each component, which costs more than one op on all of them."""
    size = client.settings.max_components_per_transaction
    client.create_app(writer.app, {"id": "root", **labels(size)})
    read = writer.get_component_tree(lean=False)
    changed = {**read.tree, "items": change(read.tree["items"])}
    name = f"`replace_component` that {about} {size:,} children"
    yield name, lambda: writer.replace_component("root", changed, read.revision)
    yield "Its undo", writer.undo


def restoring(client, writer):
    client.create_app(writer.app)
    writer.create_checkpoint("empty")
    size = client.settings.max_components_per_transaction
    for _ in range(size // 1000):
        writer.apply([op("create_component", parentId="root", config={"ntype": "label"})] * 1000)
    writer.create_checkpoint("full")
    yield (
        f"`restore` that takes back {size:,} creates",
        lambda: writer.restore({"checkpoint": "empty"}),
    )
    yield "Its undo", writer.undo


def large_tree(client, writer):
    tree = tree_of(100_000, 100_000)
    yield "Create an app of 100,000 components", lambda: client.create_app(writer.app, tree)
    yield "Read it", lambda: writer.get_component_tree(lean=False)
    yield "Search it, from the same client", lambda: writer.find_instances({"text": "none"})
    yield "Remove its container", lambda: writer.remove_component("box0")
    yield "Delete the app", lambda: client.delete_app(writer.app)


def inputs(size):
    """Each one's target for the longest hold in ms, its steps, and their arguments."""
    return [
        (
            WRITE_TARGET,
            tiny_sets,
            "150 properties of 4 kB",
            {f"p{n}": "x" * 4000 for n in range(150)},
        ),
        (WRITE_TARGET, tiny_sets, "50,000 properties", {f"p{n}": n for n in range(50_000)}),
        (WRITE_TARGET, creates, 1, 280_000),
        (WRITE_TARGET, creates, 1000, 1000),
        (WRITE_TARGET, creates, 1, size - 1),
        (WRITE_TARGET, creates, 1000, size // 1000 - 1),
        (WRITE_TARGET, largest_subtree),
        (WRITE_TARGET, large_values),
        (WRITE_TARGET, largest_transaction),
        (WRITE_TARGET, rewriting, "sets a property of each of", with_new_texts),
        (WRITE_TARGET, rewriting, "reverses", lambda children: children[::-1]),
        (WRITE_TARGET, restoring),
        (LARGE_TREE_TARGET, large_tree),
    ]


def measure(server, pipe, name, work, target):
    def attempt():
        try:
            work()
        except takeback.Refused as refusal:
            outcome.append(f"`{refusal.reason}`")

    def others_writes():
        pipe.send("report")
        return pipe.recv()

    outcome = []
    others_writes()
    seconds, hold = longest_hold(server, attempt)
    times, failures = others_writes()
    row = [name, *(outcome or ["done"]), f"{seconds * 1e3:,.0f}", f"{hold:,.0f}"]
    return [*row, verdict(hold, target), f"{p99(times) * 1e3:,.1f}"], times, failures


def run(_):
    rows, all_times, all_failures = [], [], 0
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        if sys.platform == "linux":
            resource.prlimit(server.process.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        pipe, other_end = multiprocessing.Pipe()
        other = multiprocessing.Process(target=bystander, args=(server.url, other_end), daemon=True)
        other.start()
        with takeback.connect(server.url, socket_timeout=60) as client:
            for target, steps, *args in inputs(client.settings.max_components_per_transaction):
                for name, work in steps(client, client.writer("large", "agent", "session"), *args):
                    row, times, failures = measure(server.client(), pipe, name, work, target)
                    rows.append(row)
                    all_times += times
                    all_failures += failures
                client.delete_app("large")
        other.terminate()
        peak = server.info("memory")["used_memory_peak"]
    print_table(
        ["Input", "Outcome", "ms", "Longest hold, ms", "Target", "Other app's p99, ms"], rows
    )
    print(
        f"{len(all_times):,} writes of the other app fell due; {all_failures} failed. Their p99 "
        f"was {p99(all_times) * 1e3:,.1f} ms, and the slowest took {max(all_times) * 1e3:,.0f} ms. "
        f"Redis's memory peaked at {peak / 2**20:,.0f} MiB of a cap of {MEMORY_CAP // 2**20:,}."
    )
