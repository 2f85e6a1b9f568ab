"""Inputs of a usual size and of ten times that. Time and memory should grow no faster."""

import tracemalloc
from collections import defaultdict

from benchmarks.jobs import worker_for
from benchmarks.measure import component, connect, p50, print_table, set_op, timed, tree_of, verdict

TARGET = 15  # ten, and room for larger data's worse use of the caches


def chain(levels):
    tree = component(f"c{levels - 1}")
    for level in reversed(range(levels - 1)):
        tree = component(f"c{level}", items=[tree])
    return tree


def on_a_tree(client, writer, tree, leaf, parent, subtree):
    yield "create_app", lambda: client.create_app(writer.app, tree)
    yield "read whole", lambda: writer.get_component_tree(lean=False)
    yield "find", lambda: writer.find_instances({"text": "none"})
    yield "snapshot", lambda: next(client.watch(writer.app))
    yield "set", lambda: writer.set_instance_properties(leaf, {"text": "changed"})
    yield "create", lambda: writer.create_component(parent, {"id": "new"}, 1)
    yield "move", lambda: writer.move_component("new", parent, 0)
    yield "remove subtree", lambda: writer.remove_component(subtree)
    yield "undo that", writer.undo
    yield "redo that", writer.redo


def many_properties(client, writer, size):
    client.create_app(writer.app, tree_of(100))
    names = [f"p{number}" for number in range(size)]
    yield "set them all", lambda: writer.set_instance_properties("c0", dict.fromkeys(names, 1))
    yield "read them by name", lambda: writer.get_instance_properties("c0", names, authors=True)
    yield "find by them all", lambda: writer.find_instances(dict.fromkeys(names, 1))
    yield "set one", lambda: writer.set_instance_properties("c0", {"p0": 2})
    writer.undo()
    yield "undo", writer.undo


def long_patch(client, writer, size):
    client.create_app(writer.app, {"id": "root", "rows": []})
    patch = [{"op": "add", "path": "/rows/0", "value": {"n": number}} for number in range(size)]
    yield "patch", lambda: writer.patch_instance_properties("root", patch)
    yield "undo", writer.undo
    yield "redo", writer.redo


def long_session(client, writer, size):
    client.create_app(writer.app, tree_of(size, size))
    start = {"revision": writer.create_checkpoint("start").revision}
    for number in range(size):
        if number % 2:
            writer.move_component(f"c{number}", "box0", 0)
        else:
            writer.set_instance_properties(f"c{number}", {"text": "changed"})
    yield "read the tree from before", lambda: writer.get_component_tree(at=start)
    yield "`diff_tree`", lambda: writer.diff_tree(start)
    yield "`save_work`", lambda: writer.save_work()
    yield "`revert_work`", lambda: writer.revert_work(agent_id="agent")
    writer.undo()
    yield "`restore`", lambda: writer.restore({"checkpoint": "start"})
    read = writer.get_component_tree("box0", lean=False)
    turned = {**read.tree, "items": read.tree["items"][::-1]}
    yield "`replace_component`", lambda: writer.replace_component("box0", turned, read.revision)


def wide_tree(client, writer, size):
    return on_a_tree(client, writer, tree_of(size, size), "c0", "box0", "box0")


def deep_tree(client, writer, size):
    return on_a_tree(client, writer, chain(size), f"c{size - 1}", f"c{size - 2}", "c1")


def a_transaction(client, writer, ops):
    client.create_app(writer.app, tree_of(100))
    yield "apply", lambda: writer.apply(ops)
    tx_id = writer.list_transactions().committed[0].tx_id
    yield "set beside it", lambda: writer.set_instance_properties("c0", {"width": 1})
    writer.undo()
    yield "undo", writer.undo
    yield "redo", writer.redo
    yield "list_transactions", writer.list_transactions
    yield "list_history", writer.list_history
    yield "save", lambda: writer.save_transaction(tx_id)
    archive_id = writer.list_archives(limit=1).archives[0].archive_id
    yield "revert", lambda: writer.revert_transaction(tx_id)
    yield "replay", lambda: writer.replay_transaction(archive_id)
    yield "replay job", lambda: writer.submit_replay(archive_id).wait(60)
    writer.delete_archive(archive_id)


def many_ops(client, writer, size):
    ops = []
    for number in range(size // 4):
        key, place = f"n{number}", {"parentId": f"c{number % 7}", "index": number % 3}
        ops += [
            {"tool": "create_component", "args": {"parentId": "box0", "config": component(key)}},
            set_op(key, "changed"),
            {"tool": "move_component", "args": {"componentId": key, **place}},
            set_op(f"c{number % 100}", key),
        ]
    return a_transaction(client, writer, ops)


def large_value(client, writer, size):
    rows = [
        {"id": number, "name": f"rów {number:06}", "price": 1.5} for number in range(size // 45)
    ]
    return a_transaction(client, writer, [set_op("c0", rows)])


def many_archives(client, writer, size):
    client.create_app(writer.app, tree_of(100))
    tx_id = writer.apply([set_op(f"c{number}", "x") for number in range(3)]).tx_id
    ids = [writer.save_transaction(tx_id).archive_id for _ in range(size - 1)]
    yield "save", lambda: ids.append(writer.save_transaction(tx_id).archive_id)
    yield "list a page", writer.list_archives
    yield "replay", lambda: writer.replay_transaction(ids[0])
    files = []
    yield "export all", lambda: files.append(client.export_archives())
    yield "import all", lambda: client.import_archives(files[0])
    for archive_id in ids:
        writer.delete_archive(archive_id)


INPUTS = [
    ("children in one container", wide_tree, 2000, 3),
    ("levels", deep_tree, 25, 3),
    ("properties", many_properties, 2000, 3),
    ("operations in one patch", long_patch, 100, 3),
    ("transactions in a session", long_session, 200, 1),
    ("mixed ops", many_ops, 100, 3),
    ("bytes in one value", large_value, 100_000, 3),
    ("archives", many_archives, 300, 1),
]


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(client, unit, steps, usual, rounds):
    sizes, samples = (usual, usual * 10), defaultdict(list)
    for gauge in [timed] * rounds + [peak_bytes]:
        for size in sizes:
            for name, work in steps(client, client.writer("app", "agent", "session"), size):
                samples[name, gauge, size].append(gauge(work))
            client.delete_app("app")
    title = f"{usual:,} {unit}"
    for name in dict.fromkeys(key[0] for key in samples):
        small, large, light, heavy = (
            p50(samples[name, gauge, size]) for gauge in (timed, peak_bytes) for size in sizes
        )
        times = [f"{small * 1e3:,.1f}", f"{large * 1e3:,.1f}", f"{large / small:.1f}"]
        yield [title, name, *times, verdict(large / small, TARGET), f"{heavy / light:.1f}"]
        title = ""


def run(url):
    with connect(url) as client, worker_for(client):
        rows = [row for each in INPUTS for row in growth(client, *each)]
    print_table(
        ["Input", "Work", "ms", "Ten times, ms", "Ratio", "Target", "Peak memory, ratio"], rows
    )
