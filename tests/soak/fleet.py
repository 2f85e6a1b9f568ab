"""Starting the processes of a run, and doing them harm."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import redis

from tests.soak import processes
from tests.soak.plan import HOST_LEASE_TTL, HOSTS, NODES, WORKERS
from tests.support.servers import HOST
from tests.support.waiting import wait_for

# A fork is ready in milliseconds, so a kill costs the run no time for imports.
_forks = multiprocessing.get_context("forkserver")
# Some tens of milliseconds. It counts, since Redis 8 stops the clock while a script runs.
_BUSY_SCRIPT = "local sum = 0 for i = 1, 1.5e7 do sum = sum + i end"


class Fleet:
    def __init__(self, plan, server, random):
        self._plan, self._server, self._random = plan, server, random
        self._forked, self._workers = {}, {}
        self._deck = []

    def __enter__(self):
        _forks.set_forkserver_preload([processes.__name__, "takeback.aio", "takeback.jobs"])
        return self

    def __exit__(self, *_):
        for process in (*self._forked.values(), *self._workers.values()):
            process.kill()
        for process in self._forked.values():
            process.join()
        for process in self._workers.values():
            process.wait()

    def start_services(self):
        for number in range(WORKERS):
            self._start_worker(number)
        self._fork("target", 0)
        wait_for((self._plan.folder / processes.TARGET_PORT).exists, 60)
        for number in range(HOSTS):
            self._fork("host", number)
        wait_for((self._plan.folder / processes.ACTIVE_HOST).exists, 60)

    def start_nodes(self):
        for number in range(NODES):
            self._fork("node", number)

    def stop_nodes(self):
        processes.stop_path(self._plan).touch()
        for number in range(NODES):
            node = self._forked["node", number]
            node.join(60)
            if node.exitcode != 0:
                raise RuntimeError(f"Node {number} did not stop cleanly. See its log.")
            del self._forked["node", number]

    def require_running(self):
        ended = [name for name, process in self._forked.items() if not process.is_alive()]
        ended += [("worker", n) for n, worker in self._workers.items() if worker.poll() is not None]
        if ended:
            raise RuntimeError(f"Nobody killed {ended}, and yet it has ended. See its log.")

    def strike(self):
        """The next fault from a shuffled deck, so that a short run has every kind. Its name."""
        if not self._deck:
            self._deck = [
                *[self.kill_node, self.cut_connections] * 3,
                *[self.kill_host, self.kill_worker] * 2,
                *[self.freeze_host, self.kill_redis],
            ]
            self._random.shuffle(self._deck)
        self.require_running()
        fault = self._deck.pop()
        fault()
        return fault.__name__

    def kill_node(self):
        self._replace("node", self._random.randrange(NODES))

    def kill_host(self):
        self._replace("host", self._active_host())

    def freeze_host(self):
        pid = self._forked["host", self._active_host()].pid
        os.kill(pid, signal.SIGSTOP)
        time.sleep(HOST_LEASE_TTL * self._random.uniform(1, 1.5))
        os.kill(pid, signal.SIGCONT)

    def kill_worker(self):
        """Most of a worker's time is idle, so this waits a little for a job to be under way."""
        number = self._random.randrange(WORKERS)
        with self._server.client() as client, suppress(AssertionError):
            wait_for(lambda: client.zcard("rq:wip:takeback"), timeout=0.3)
        self._workers[number].kill()
        self._workers[number].wait()
        self._start_worker(number)

    def kill_redis(self):
        self._server.kill()
        self._server.start()

    def cut_connections(self):
        """Requests pile up behind a busy script, and the cut comes after them in the same turn of
        the server's loop: they are carried out, and their replies are never sent."""
        busy, cutter = (redis.Connection(host=HOST, port=self._server.port) for _ in range(2))
        cutter.connect()
        busy.send_command("EVAL", _BUSY_SCRIPT, 0)
        time.sleep(0.025)
        cutter.send_command("CLIENT", "KILL", "TYPE", "normal")
        cutter.read_response()
        busy.disconnect()
        cutter.disconnect()

    def _active_host(self):
        return int((self._plan.folder / processes.ACTIVE_HOST).read_text())

    def _replace(self, role, number):
        self._forked[role, number].kill()
        self._forked[role, number].join()
        self._fork(role, number)

    def _fork(self, role, number):
        process = _forks.Process(target=processes.main, args=(role, self._plan, number))
        process.start()
        self._forked[role, number] = process

    def _start_worker(self, number):
        settings = {f"TAKEBACK_{name.upper()}": str(v) for name, v in self._plan.settings.items()}
        # A worker that finds Redis down as it starts says so and ends, for its supervisor to retry.
        settings["TAKEBACK_RETRY_TIMEOUT"] = "30"
        with (self._plan.folder / f"worker-{number}.log").open("ab") as log:
            self._workers[number] = subprocess.Popen(
                [sys.executable, "-m", "takeback_workers", "worker"],
                env={**os.environ, **settings},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
