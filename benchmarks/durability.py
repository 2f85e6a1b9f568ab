"""What a sync on every write costs, and what waiting for a replica costs."""

import asyncio
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.measure import connect, interleave, print_compared
from benchmarks.writes import MANY, concurrent, sets, writer_on
from takeback import embedded
from tests.support.servers import HOST, RedisServer, wait_for_replicas

NO_SYNC, SYNC, REPLICA = "no sync", "a sync on every write", "no sync, waiting for a replica"
EMBEDDED, EMBEDDED_NO_SYNC = "embedded, as by default", "embedded, no sync"


def run(url, rounds=25):
    with ExitStack() as stack:
        # Beside the project, because /tmp may be in memory, where a sync is free.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=".", prefix=".bench-")))
        synced = stack.enter_context(RedisServer(folder / "synced", "--appendfsync", "always"))
        primary = stack.enter_context(RedisServer(folder / "primary"))
        following = ("--replicaof", HOST, primary.port, "--appendonly", "no")
        stack.enter_context(RedisServer(folder / "replica", *following))
        wait_for_replicas(primary, 1)
        for name in ("default", "fast"):
            stack.callback(embedded.stop, folder / name)
        places = {
            NO_SYNC: (url, {}),
            SYNC: (synced.url, {}),
            REPLICA: (primary.url, {}),
            EMBEDDED_NO_SYNC: (None, {"data_dir": folder / "fast", "embedded_fsync": "no"}),
            EMBEDDED: (None, {"data_dir": folder / "default"}),
        }
        runner = stack.enter_context(asyncio.Runner())
        alone, together = [], []
        for name, (place, settings) in places.items():
            client = stack.enter_context(connect(place, **settings))
            alone.append(sets(writer_on(client, "app"), f"Set, {name}"))
            together.append(concurrent(runner, place, f"{MANY}, {name}", **settings))
        samples = interleave([*alone, *together], rounds)
    pairs = [(SYNC, NO_SYNC), (REPLICA, NO_SYNC), (EMBEDDED, EMBEDDED_NO_SYNC)]
    print_compared(
        samples,
        [
            (f"{work}, {one}", f"{work}, {other}", None)
            for work in ("Set", MANY)
            for one, other in pairs
        ],
    )
