"""A replay job from submit to result, beside a job that does nothing on RQ's stock worker."""

import os
import subprocess
import sys
from contextlib import contextmanager

import redis
from rq import Queue

from benchmarks.measure import (
    connect,
    interleave,
    print_compared,
    set_op,
    timed,
    tree_of,
)

STOCK, REPLAY = "no-op job on RQ's stock worker", "replay job of 100 ops"


@contextmanager
def process(*args, **variables):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, *args], env=os.environ | variables, **quiet)
    try:
        yield child
    finally:
        child.terminate()
        child.wait()


def variables_of(client):
    settings = client.settings
    return {"TAKEBACK_REDIS_URL": settings.redis_url, "TAKEBACK_NAMESPACE": settings.namespace}


def worker_for(client):
    return process("-m", "takeback_workers", "worker", **variables_of(client))


def run(url, rounds=200):
    queue = Queue("stock", redis.Redis.from_url(url))
    stock_worker = process("-m", "rq.cli", "worker", "--url", url, "--quiet", "stock")
    with connect(url) as client, worker_for(client), stock_worker:
        client.create_app("app", tree_of(100))
        writer = client.writer("app", "agent", "session")
        ops = [set_op(f"c{number}", "replayed") for number in range(100)]
        archive_id = writer.save_transaction(writer.apply(ops).tx_id).archive_id

        def nothing():
            assert queue.enqueue("os.getpid").latest_result(timeout=4)

        def both():
            yield STOCK, timed(nothing)
            yield REPLAY, timed(lambda: writer.submit_replay(archive_id).wait(30))

        samples = interleave([both], rounds)
    print_compared(samples, [(REPLAY, STOCK, 0.75)])
