"""Interleaved timing, so that every contender meets the same machine, and the report."""

import random
import statistics
import time
import uuid
from collections import defaultdict

import takeback


def connect(url, **settings):
    return takeback.connect(url, namespace=f"bench-{uuid.uuid4().hex[:8]}", **settings)


def timed(work, *args, **kwargs):
    started = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - started


def interleave(contenders, rounds):
    """Each contender is called once a round, and yields (name, seconds).

    Round 0 warms up and sets the order of the report. Later ones are shuffled, since a contender
    pays for the caches that the one before it has filled.
    """
    samples, chance = defaultdict(list), random.Random(1)
    for number in range(rounds + 1):
        for contender in chance.sample(contenders, len(contenders)) if number else contenders:
            for name, seconds in contender():
                samples[name] += [seconds] if number else []
    return samples


def p50(times):
    return statistics.median(times)


def p99(times):
    return sorted(times)[int(len(times) * 0.99)]


def print_times(samples):
    print(f"{'':58}{'p50 µs':>11}{'p99 µs':>11}")
    for name, times in samples.items():
        print(f"{name:58}{p50(times) * 1e6:11,.1f}{p99(times) * 1e6:11,.1f}")


def print_ratios(samples, comparisons):
    """`comparisons` are (name, its peer, the highest ratio that meets the target or None)."""
    print()
    for name, peer, target in comparisons:
        ratio = p50(samples[name]) / p50(samples[peer])
        verdict = (
            "" if target is None else f"target {target}: {'met' if ratio <= target else 'MISSED'}"
        )
        print(f"{name + ' / ' + peer:84}{ratio:6.2f}  {verdict}")


def component(component_id, **more):
    """About as many properties as a component of a Neo.mjs page shows."""
    return {
        "id": component_id,
        "ntype": "button",
        "cls": ["neo-button", "neo-button-primary"],
        "style": {"margin": "20px"},
        "text": "Hello World",
        **dict.fromkeys(("height", "width", "reference", "role", "theme", "ui", "iconCls")),
        "disabled": False,
        "hidden": False,
        **more,
    }


def tree_of(size, width=100):
    """`size` components `c0`, `c1` and so on, in containers of `width`."""
    containers = [
        {
            "id": f"box{first}",
            "ntype": "container",
            "items": [component(f"c{number}") for number in range(first, min(first + width, size))],
        }
        for first in range(0, size, width)
    ]
    return {"id": "root", "ntype": "viewport", "items": containers}


def set_op(component_id, value):
    args = {"id": component_id, "properties": {"text": value}}
    return {"tool": "set_instance_properties", "args": args}
