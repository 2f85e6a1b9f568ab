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


def longest_hold(server, work):
    """The work's seconds, and the milliseconds of the longest command that Redis ran meanwhile."""
    server.config_set("slowlog-log-slower-than", 500)
    server.config_set("slowlog-max-len", 100_000)
    server.slowlog_reset()
    seconds = timed(work)
    return seconds, max((entry["duration"] for entry in server.slowlog_get(-1)), default=500) / 1000


def verdict(value, target):
    """A table's cell for a figure that should be at most `target`."""
    if target is None:
        return ""
    return f"{target:,}: met" if value <= target else f"**{target:,}: missed**"


def print_table(header, rows):
    """In Markdown, for the performance page."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def _microseconds(times):
    return [f"{statistic(times) * 1e6:,.0f}" for statistic in (p50, p99)]


def _comparison(samples, name, peer, target):
    ratio = p50(samples[name]) / p50(samples[peer])
    return [peer, f"{ratio:.2f}", verdict(ratio, target)]


def print_times(samples):
    print_compared(samples, [])


def print_ratios(samples, comparisons):
    """`comparisons` are (name, its peer, the highest ratio that meets the target or None)."""
    rows = [[each[0], *_comparison(samples, *each)] for each in comparisons]
    print_table(["Work", "Against", "Ratio", "Target"], rows)


def print_compared(samples, comparisons):
    """Times and ratios in one table."""
    header = ["Work", "µs", "p99", *(["Against", "Ratio", "Target"] if comparisons else [])]
    rows = []
    for name, times in samples.items():
        figures = [name, *_microseconds(times)]
        against = [_comparison(samples, *each) for each in comparisons if each[0] == name]
        for cells in against or [[""] * (len(header) - len(figures))]:
            rows.append([*figures, *cells])
            figures = [""] * len(figures)
    print_table(header, rows)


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
