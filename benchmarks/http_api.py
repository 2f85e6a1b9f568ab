"""The HTTP API: a set against a route that does nothing, and 1,000 watchers of one app.

The server is `takeback api` with one more route, the no-op. That passes the same checks of Host,
Origin and token, and reads the same request, over a connection that is kept open. The watchers are
sockets in this process, and a delay runs from just before a write to a watcher's receiving it.
"""

import asyncio
import http.client
import itertools
import json
import resource
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import httpx2
import redis
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks.measure import (
    connect,
    interleave,
    p50,
    p99,
    print_compared,
    print_table,
    timed,
    tree_of,
    verdict,
)
from takeback_workers import cli
from takeback_workers.children import END_WITH_PARENT, python_child
from takeback_workers.web.api import Api
from takeback_workers.web.guard import caller_of
from tests.support.servers import free_port
from tests.support.waiting import wait_for
from tests.support.web import PUBLIC_KEY, bearer, read_events, variables

WATCHERS, CHANGES = 1000, 40
HEADERS = bearer("bench")
SET = "/tools/set_instance_properties"


def run(url):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * WATCHERS), most_files))
    with connect(url) as client, _serving(url, client.settings.namespace) as port:
        for size in (100, 20_000):
            client.create_app(f"tree{size}", tree_of(size))
        _sets(port)
        _event_sizes(client, port)
        asyncio.run(_watchers(client, redis.from_url(url), port))


def _sets(port):
    numbers = itertools.count()
    usual = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=HEADERS, trust_env=False)
    lean = http.client.HTTPConnection("127.0.0.1", port)

    def arguments():
        return {"app": "tree100", "id": "c1", "properties": {"text": f"Hello {next(numbers)}"}}

    def with_httpx(path):
        assert usual.post(path, json=arguments()).json()["ok"]

    def with_http_client(path):
        lean.request("POST", path, json.dumps(arguments()).encode(), HEADERS)
        assert json.load(lean.getresponse())["ok"]

    clients = {"httpx": with_httpx, "http.client": with_http_client}
    contenders = [
        lambda name=f"{work} with {name}", post=post, path=path: [(name, timed(post, path))]
        for name, post in clients.items()
        for work, path in (("A set", SET), ("A no-op", "/nothing"))
    ]
    comparisons = [(f"A set with {name}", f"A no-op with {name}", 1.3) for name in clients]
    print_compared(interleave(contenders, 800), comparisons)


def _event_sizes(client, port):
    rows = []
    for size in (100, 20_000):
        address, writer = f"http://127.0.0.1:{port}/events", client.writer(f"tree{size}", "w", "s")
        query = {"app": writer.app}
        with httpx2.stream("GET", address, params=query, headers=HEADERS, trust_env=False) as reply:
            events, seconds = read_events(reply.iter_bytes()), []
            snapshot = next(events)
            for number in range(100, 300):
                started = time.perf_counter()
                writer.set_instance_properties("c50", {"text": number})
                delta = next(events)
                seconds.append(time.perf_counter() - started)
        writer.release_locks()
        sizes = [f"{len(json.dumps(event, separators=',:')):,}" for _, event in (snapshot, delta)]
        rows.append([f"{size:,}", *sizes, f"{p50(seconds) * 1e6:,.0f}"])
    print_table(["Components", "Snapshot, bytes", "A set's event, bytes", "Set to event, µs"], rows)


class _Watcher(asyncio.Protocol):
    def __init__(self, arrivals):
        self._arrivals = arrivals

    def connection_made(self, transport):
        head = f"Host: localhost\r\nAuthorization: {HEADERS['Authorization']}"
        transport.write(f"GET /events?app=tree100 HTTP/1.1\r\n{head}\r\n\r\n".encode())

    def data_received(self, data):
        if b"}\n\n" in data:
            self._arrivals.put_nowait(time.perf_counter())


async def _watchers(client, server, port):
    loop, arrivals, delays = asyncio.get_running_loop(), asyncio.Queue(), []
    writer = client.writer("tree100", "w", "s")
    streams = []
    for _ in range(WATCHERS):
        streams.append(await loop.create_connection(lambda: _Watcher(arrivals), "127.0.0.1", port))
        await arrivals.get()
    for number in range(CHANGES):
        started = time.perf_counter()
        writer.set_instance_properties("c50", {"text": number})
        delays += [await arrivals.get() - started for _ in range(WATCHERS)]
    # All but this process's two: the writer's, and the one that asks.
    connections = server.info("clients")["connected_clients"] - 2
    for transport, _ in streams:
        transport.close()
    slowest = p99(delays) * 1000
    print_table(
        [f"{WATCHERS:,} watchers of one app", "Measured", "Target"],
        [
            ["Delay at p50, ms", f"{p50(delays) * 1000:.0f}", ""],
            ["Delay at p99, ms", f"{slowest:.0f}", verdict(slowest, 100)],
            ["The node's Redis connections", connections, verdict(connections, 4)],
        ],
    )


@contextmanager
def _serving(url, namespace):
    settings = {"redis_url": url, "namespace": namespace, "token_public_key": PUBLIC_KEY}
    port, environment = free_port(), variables(settings) | {"PYTHONPATH": "."}
    command = ["-m", __name__, END_WITH_PARENT, "api", "--port", str(port)]
    with python_child(*command, env=environment, stderr=subprocess.DEVNULL):
        wait_for(lambda: _listens(port), timeout=60)
        yield port


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _ApiWithNoOp(Api):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._router.routes.insert(0, Route("/nothing", self._nothing, methods=["POST"]))

    async def _nothing(self, request):
        await caller_of(request, self._authenticate)
        await request.body()
        return JSONResponse({"ok": True})


if __name__ == "__main__":
    with mock.patch("takeback_workers.web.server.Api", _ApiWithNoOp):
        sys.exit(cli.main())
