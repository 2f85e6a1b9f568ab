"""Run the benchmarks on one Redis with AOF on. Nothing else should be running."""

import argparse
import importlib
import os
import platform
import tempfile

from tests.support.servers import RedisServer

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
    "wide",
    "dashboard_pages",
    "http_api",
]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        version = server.info()["redis_version"]
        print(f"Redis {version}, Python {platform.python_version()}, {os.cpu_count()} cores")
        for part in parts:
            print(f"\n## {part}\n", flush=True)
            importlib.import_module(f"benchmarks.{part}").run(server.url)
            server.client().flushall()


if __name__ == "__main__":
    main()
