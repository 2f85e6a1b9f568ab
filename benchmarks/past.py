"""Going back 1,000 edits in a tree of 2,000 components, beside Loro and LangGraph.

Loro loads its snapshot from Redis each time, since a Takeback client holds nothing either. It then
checks the old version out and builds its value, or reverts to it and appends the update.
LangGraph's SQLite saver stores the same tree as a graph's state, in a file, with its defaults.
"""

import itertools
import random
import tempfile

import loro
import redis
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.measure import (
    component,
    connect,
    interleave,
    print_compared,
    print_table,
    timed,
    tree_of,
    verdict,
)

SIZE, EDITS, CHECKPOINTS = 2000, 1000, 1000
names = (f"checkpoint {number}" for number in itertools.count())


def edited_ids():
    return [f"c{number}" for number in random.Random(1).choices(range(SIZE), k=EDITS)]


def takeback_past(client):
    client.create_app("past", tree_of(SIZE))
    writer = client.writer("past", "agent", "1")
    writer.create_checkpoint("start")
    for number, component_id in enumerate(edited_ids()):
        writer.set_instance_properties(component_id, {"text": f"text {number}"})
    return writer


def going_back(url, kind, point):
    """Each restore has an app of its own, so that the point is always 1,000 edits back."""

    def contender():
        with connect(url) as client:
            writer = takeback_past(client)
            writer.restore(point, dry_run=True)  # assembles the scripts, as a running node has
            yield (
                f"Read the tree at a {kind}",
                timed(writer.get_component_tree, lean=False, at=point),
            )
            yield f"Restore a {kind}", timed(writer.restore, point)
            client.delete_app("past")

    return contender


def loro_past(server):
    document = loro.LoroDoc()
    tree, nodes = document.get_tree("tree"), {}
    root = tree.create()
    boxes = [tree.create(root) for _ in range(SIZE // 100)]
    for number in range(SIZE):
        nodes[f"c{number}"] = node = tree.get_meta(tree.create(boxes[number // 100]))
        for name, value in component(f"c{number}").items():
            node.insert(name, value)
    document.commit()
    start = document.oplog_frontiers
    for number, component_id in enumerate(edited_ids()):
        nodes[component_id].insert("text", f"text {number}")
        document.commit()
    server.set("loro", document.export(loro.ExportMode.Snapshot()))

    def load():
        loaded = loro.LoroDoc()
        loaded.import_(server.get("loro"))
        return loaded

    def checkout():
        loaded = load()
        loaded.checkout(start)
        return loaded.get_deep_value()

    def revert():
        loaded = load()
        version = loaded.oplog_vv
        loaded.revert_to(start)
        loaded.commit()
        server.xadd("loro-updates", {"update": loaded.export(loro.ExportMode.Updates(version))})

    def contender():
        yield "Loro checkout", timed(checkout)
        yield "Loro checkout, without building the value", timed(lambda: load().checkout(start))
        yield "Loro revert_to", timed(revert)

    return contender


def checkpoints(client, size, name):
    client.create_app(name, tree_of(size))
    writer = client.writer(name, "agent", "1")

    def contender():
        for _ in range(20):
            writer.set_instance_properties("c0", {"text": next(names)})
            yield name, timed(writer.create_checkpoint, next(names))

    return contender


def langgraph_checkpoints(saver):
    tree, config = tree_of(SIZE), {"configurable": {"thread_id": "1", "checkpoint_ns": ""}}

    def contender():
        for _ in range(20):
            checkpoint = {**empty_checkpoint(), "channel_values": {"tree": tree}}
            yield "LangGraph's SQLite saver", timed(saver.put, config, checkpoint, {}, {})

    return contender


def memory_of_checkpoints(client, server):
    """All that Redis gains, the edits' history and the session's receipts included."""
    client.create_app("many", tree_of(SIZE))
    writer, before = client.writer("many", "agent", "1"), server.info("memory")["used_memory"]
    for number in range(CHECKPOINTS):
        writer.create_checkpoint(next(names))
        writer.set_instance_properties(f"c{number}", {"text": "changed"})
    return (server.info("memory")["used_memory"] - before) / 1e6


def run(url):
    small, large = "Make a checkpoint", "Make a checkpoint, 20,000 components"
    with (
        connect(url) as client,
        redis.Redis.from_url(url) as server,
        tempfile.TemporaryDirectory() as folder,
        SqliteSaver.from_conn_string(f"{folder}/checkpoints.db") as saver,
    ):
        megabytes = memory_of_checkpoints(client, server)
        contenders = [
            going_back(url, "revision", {"revision": 0}),
            going_back(url, "checkpoint", {"checkpoint": "start"}),
            loro_past(server),
            checkpoints(client, SIZE, small),
            checkpoints(client, 10 * SIZE, large),
            langgraph_checkpoints(saver),
        ]
        samples = interleave(contenders, 11)
    kinds = "revision", "checkpoint"
    comparisons = [(f"Read the tree at a {kind}", "Loro checkout", 0.5) for kind in kinds]
    bare_checkout = "Loro checkout, without building the value"
    comparisons += [(f"Read the tree at a {kind}", bare_checkout, None) for kind in kinds]
    comparisons += [(f"Restore a {kind}", "Loro revert_to", 1) for kind in kinds]
    comparisons += [(name, "LangGraph's SQLite saver", 0.5) for name in (small, large)]
    print_compared(samples, [*comparisons, (large, small, None)])
    row = ["1,000 checkpoints, one edit apart", f"{megabytes:.1f}", verdict(megabytes, 5)]
    print_table(["Work", "MB", "Target"], [row])
