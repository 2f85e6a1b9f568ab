"""Every tool through each interface, and on inputs of a usual size and of ten times that."""

import asyncio
import json
import os
import subprocess
import sys
import time
import tracemalloc
from collections import defaultdict
from contextlib import AsyncExitStack

import mcp

import takeback
from benchmarks.jobs import variables_of, worker_for
from benchmarks.measure import component, connect, p50, set_op, timed, tree_of
from takeback.tools.registry import TOOLS


def every_tool(target="c1", parent="box0"):
    """Yields each tool's call in an order that works, and is sent its answer."""
    made = yield "create_component", {"parentId": parent, "config": component("new")}
    yield "create_instance", {"ntype": "label", "parentId": "new"}
    yield "move_component", {"componentId": "new", "parentId": parent, "index": 0}
    yield "call_method", {"id": "new", "method": "add", "args": [{"ntype": "label"}]}
    yield "remove_component", {"componentId": "new"}
    yield "discard_transaction", {"txId": made["txId"]}
    written = yield "set_instance_properties", set_op(target, "changed")["args"]
    yield "undo", {}
    yield "redo", {}
    yield "revert_transaction", {"txId": written["txId"]}
    for ending in ("commit", "abort", "rollback"):
        yield "begin_transaction", {"name": "named"}
        yield "apply", {"ops": [set_op(target, str(number)) for number in range(10)]}
        yield f"{ending}_transaction", {}
    saved = yield "save_transaction", {"txId": written["txId"]}
    archive = {"archiveId": saved["archiveId"]}
    yield "get_archive", archive
    yield "list_archives", {}
    yield "replay_transaction", archive
    job = yield "submit_replay", archive
    yield "get_job", {"jobId": job["jobId"], "wait": 30}
    yield "delete_archive", archive
    yield "get_component_tree", {}
    yield "get_instance_properties", {"id": target, "properties": ["text"]}
    yield "find_instances", {"selector": {"text": "changed"}}
    for tool in ("list_transactions", "list_history", "heartbeat", "release_locks", "disconnect"):
        yield tool, {}


async def time_every_tool(call, rounds):
    samples = defaultdict(list)
    for _ in range(rounds):
        story, answer = every_tool(), None
        while step := next_step(story, answer):
            started = time.perf_counter()
            answer = await call(*step)
            samples[step[0]].append(time.perf_counter() - started)
            assert answer["ok"], (step, answer)
    assert samples.keys() == TOOLS.keys()
    return {tool: p50(times) for tool, times in samples.items()}


def next_step(story, answer):
    try:
        return story.send(answer)
    except StopIteration:
        return None


async def interfaces(client):
    client.create_app("app", tree_of(100))
    variables, command = variables_of(client), [sys.executable, "-m", "takeback_workers"]
    writer = client.writer("app", "agent", "session")
    async with AsyncExitStack() as stack:
        settings = {"namespace": client.settings.namespace}
        connecting = takeback.aio.connect(client.settings.redis_url, **settings)
        awaited = (await stack.enter_async_context(connecting)).writer("app", "agent", "session")
        arguments = [*command[1:], "mcp", "--app", "app", "--admin"]
        server = mcp.StdioServerParameters(command=command[0], args=arguments, env=variables)
        agent = await stack.enter_async_context(mcp.Client(server))

        async def blocking(tool, args):
            return writer.call(tool, args)

        async def through_mcp(tool, args):
            return (await agent.call_tool(tool, args)).structured_content

        async def command_line(tool, args):
            who = ["--app", "app", "--agent", "agent", "--session", "session"]
            line = [*command, "call", tool, json.dumps(args), *who]
            return json.loads(subprocess.check_output(line, env=os.environ | variables))

        columns = {
            "sync": await time_every_tool(blocking, 50),
            "async": await time_every_tool(awaited.call, 50),
            "MCP": await time_every_tool(through_mcp, 30),
            "command line": await time_every_tool(command_line, 1),
        }
    print(f"{'p50 µs, 100 components':28}" + "".join(f"{name:>14}" for name in columns))
    for tool in TOOLS:
        print(f"{tool:28}" + "".join(f"{times[tool] * 1e6:14,.0f}" for times in columns.values()))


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


SHAPES = [
    ("children in one container", wide_tree, 2000, 5),
    ("levels", deep_tree, 25, 5),
    ("mixed ops", many_ops, 100, 5),
    ("bytes in one value", large_value, 100_000, 5),
    ("archives", many_archives, 1000, 1),
]


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(client):
    for unit, shape, usual, rounds in SHAPES:
        samples = defaultdict(list)
        for gauge in [timed] * rounds + [peak_bytes]:
            for size in (usual, usual * 10):
                writer = client.writer("shape", "agent", "session")
                for name, work in shape(client, writer, size):
                    samples[name, gauge, size].append(gauge(work))
                client.delete_app("shape")
        title = f"{usual:,} and {usual * 10:,} {unit}"
        print(f"\n{title:46}{'ms':>9}{'ms':>9}{'time':>8}{'memory':>8}")
        for name in dict.fromkeys(key[0] for key in samples):
            small, large, light, heavy = (
                p50(samples[name, gauge, size])
                for gauge in (timed, peak_bytes)
                for size in (usual, usual * 10)
            )
            times = f"{small * 1e3:9.2f}{large * 1e3:9.2f}"
            print(f"  {name:44}{times}{large / small:7.1f}×{heavy / light:7.1f}×")


def run(url):
    with connect(url) as client, worker_for(client):
        asyncio.run(interfaces(client))
        growth(client)
