"""Input far past each limit is refused, in a process with little memory and time to spend."""

import resource
import subprocess
import sys
from pathlib import Path

import takeback

MEMORY_BYTES, CPU_SECONDS = 2**30, 30


def nested(levels, wrap):
    value = {}
    for _ in range(levels):
        value = wrap(value)
    return value


def oversized_calls():
    huge, one_set = "x" * 100_000_000, {"id": "root", "properties": {"x": 1}}
    values = {
        "max-op-payload-bytes": [huge, [huge] * 1000, nested(100, lambda inner: [inner, inner])],
        "max-nesting": [nested(100_000, lambda inner: [inner])],
    }
    for reason, each in values.items():
        for value in each:
            yield "set_instance_properties", {"id": "root", "properties": {"x": value}}, reason
            yield "find_instances", {"selector": {"x": value}}, reason
    deep = nested(100_000, lambda inner: {"items": [inner]})
    yield "create_component", {"parentId": "root", "config": deep}, "max-nesting"
    wide = {"items": [{}] * 10_000_000}
    yield "create_component", {"parentId": "root", "config": wide}, "max-components"
    many = [{"tool": "set_instance_properties", "args": one_set}] * 10_000_000
    yield "apply", {"ops": many}, "max-ops-per-transaction"
    heavy = {
        "tool": "set_instance_properties",
        "args": {**one_set, "properties": {"x": huge[:4_000_000]}},
    }
    yield "apply", {"ops": [heavy] * 1000}, "max-transaction-bytes"
    yield "begin_transaction", {"name": huge}, "max-label-length"
    yield "remove_component", {"componentId": huge}, "invalid-arguments"
    yield "set_instance_properties", {"id": "root", "unset": [huge]}, "max-op-payload-bytes"
    yield "get_instance_properties", {"id": "root", "properties": [huge]}, "max-op-payload-bytes"
    yield "list_history", {"limit": 10**9}, "invalid-arguments"
    yield "list_archives", {"cursor": huge}, "invalid-arguments"
    yield huge, {}, "unknown-tool"


def refuse_them_all(url, namespace):
    with takeback.connect(url, namespace=namespace) as client:
        client.create_app("app")
        writer = client.writer("app", "a", "1")
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        for tool, args, reason in oversized_calls():
            answer = writer.call(tool, args)
            assert answer.get("reason") == reason, (tool[:30], answer)
            assert len(str(answer)) < 2000
        assert writer.list_history().entries == []


def test_oversized_input_is_refused_within_caps_on_memory_and_time(redis_url, namespace):
    subprocess.run([sys.executable, Path(__file__), redis_url, namespace], check=True)


if __name__ == "__main__":
    refuse_them_all(*sys.argv[1:])
