"""Run the benchmarks, and print Markdown tables. Nothing else should be running."""

import argparse
import importlib
import io
import os
import platform
import re
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from takeback.embedded.program import programs
from tests.support.servers import RedisServer

PAGE = Path(__file__).parents[1] / "docs/explanation/performance.md"
PARTS = [
    "writes",
    "durability",
    "transport",
    "large_trees",
    "neighbours",
    "command_line",
    "jobs",
    "mcp_stdio",
    "live_page",
    "past",
    "scale",
    "every_tool",
    "shapes",
    "growth",
    "dashboard_pages",
    "http_api",
]


def measure(part):
    """On a Redis of its own, with AOF on. Returns what the part printed."""
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        with redirect_stdout(io.StringIO()) as printed:
            importlib.import_module(f"benchmarks.{part}").run(server.url)
        server.kill()
    return printed.getvalue().strip()


def describe_machine():
    _, redis = next(programs())
    cpus = Path("/proc/cpuinfo")
    model = cpus.exists() and re.search(r"model name\s*: (.*)", cpus.read_text())
    return (
        f"Measured on {os.cpu_count()} cores ({model[1] if model else platform.machine()}), with "
        f"{platform.system()}, Python {platform.python_version()} and {redis}."
    )


def record(name, text):
    """Replace what stands between the page's two markers for `name`."""
    start, end = f"<!-- bench: {name} -->\n", "<!-- end -->"
    before, found, rest = PAGE.read_text(encoding="utf-8").partition(start)
    if not found:
        raise SystemExit(f"{PAGE} has no line {start}")
    PAGE.write_text(f"{before}{start}{text}\n\n{rest[rest.index(end) :]}", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--record", action="store_true", help="put the tables in the docs too")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {min(unknown)}")
    print(describe_machine(), flush=True)
    for part in options.parts or PARTS:
        started = time.monotonic()
        tables = measure(part)
        print(f"\n## {part} ({time.monotonic() - started:.0f} s)\n\n{tables}", flush=True)
        if options.record:
            record("machine", describe_machine())
            record(part, tables)


if __name__ == "__main__":
    main()
