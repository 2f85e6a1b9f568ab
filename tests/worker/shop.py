"""An app, an archive that adds one label to it, and real worker processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from rq import Queue

import takeback
from takeback.jobs.queue import REPLAY_JOB, JobQueue
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
POLICIES = {"faults": "tests.worker.faults:policy"}


class Shop(ExitStack):
    def __init__(self, url, namespace, folder):
        super().__init__()
        self.url, self.namespace, self.folder = url, namespace, folder
        self.client = self.enter_context(
            takeback.connect(url, namespace=namespace, policies=POLICIES)
        )
        self.redis = self.client.transport.queue_connection()
        self.rq = Queue(namespace, self.redis, serializer="json")
        self.jobs = JobQueue(self.client.transport, self.client.settings)
        self.client.create_app("source")
        self.client.create_app("shop", policy="faults")
        self.writer = self.client.writer("shop", "reviewer", "s2")
        self.archive_id = self.archive("Sale")

    def archive(self, text):
        planner = self.client.writer("source", "planner", "s1")
        created = planner.create_component("root", {"ntype": "label", "text": text})
        return planner.save_transaction(created.tx_id).archive_id

    def labels(self):
        return [
            each["text"]
            for each in self.writer.get_component_tree(lean=False).tree.get("items", [])
        ]

    def enqueue(self, **options):
        """As a producer with nothing but RQ."""
        replay = {"app": "shop", "agent_id": "reviewer", "session_id": "s2"}
        return self.rq.enqueue(REPLAY_JOB, **{**replay, "archive_id": self.archive_id, **options})

    def outcome(self, job_id):
        state = self.jobs.status(job_id, wait=30)
        assert state.status in ("finished", "failed")
        return state

    def start_worker(self, *args, fault=None, **settings):
        settings = {"redis_url": self.url, "namespace": self.namespace, **settings}
        environment = {
            **os.environ,
            **{f"TAKEBACK_{name.upper()}": str(value) for name, value in settings.items()},
            "TAKEBACK_POLICIES": json.dumps(POLICIES),
            "WORKER_FAULT": fault or "",
        }
        log = self.enter_context((self.folder / "workers.log").open("ab"))
        command = [sys.executable, "-m", "takeback_workers", "worker", *args]
        worker = subprocess.Popen(command, env=environment, cwd=ROOT, stdout=log, stderr=log)
        self.callback(worker.wait)
        self.callback(worker.kill)
        return worker

    def burst(self, **options):
        assert self.start_worker("--burst", **options).wait(30) == 0, self.log()

    def log(self):
        return (self.folder / "workers.log").read_text()

    def wait_for_workers(self, count):
        wait_for(lambda: self.jobs.overview().workers == count, timeout=30)

    def expire_lease(self, job_id):
        """Spares a test the five seconds that this takes by itself."""
        (lease,) = self.redis.keys(f"rq:execution:{job_id}:*")
        self.redis.delete(lease)
