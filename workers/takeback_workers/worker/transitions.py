"""A job's moves through RQ's keys, each one atomic script and one round trip.

RQ's own take a dozen round trips, do not check that the worker still holds the job, and bring a
killed worker's job back only after minutes and only if its producer asked for that.
"""

import hashlib
import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from importlib.resources import files
from itertools import chain
from typing import Any
from uuid import uuid4

from redis.exceptions import NoScriptError, RedisError, ResponseError
from rq import Queue
from rq.defaults import RQ_KEY_PREFIX
from rq.job import Job, JobStatus
from rq.results import Result
from rq.utils import now, utcformat

from takeback_workers.jobs import SWEEP_JOB

log = logging.getLogger("takeback.worker")

LEASE_SECONDS = 5
LONGEST_PAUSE = 5.0


@dataclass(frozen=True)
class Claim:
    """A job in this worker's hands, as Redis has it: nothing in it has been checked."""

    job_id: bytes
    execution_id: str
    fields: dict[bytes, bytes]
    began: float

    @property
    def workers_lost(self) -> int:
        return int(self.fields.get(b"takeback_lost", 0))

    def seconds_spent(self) -> float:
        """Seconds spent on this try, and on earlier ones that found the app out of reach."""
        return float(self.fields.get(b"takeback_waited", 0)) + time.monotonic() - self.began


def sweep_timer_key(namespace: str) -> str:
    return f"{namespace}:sweep-timer"


class Transitions:
    def __init__(self, queue: Queue, worker_name: str) -> None:
        self._queue = queue
        self._redis = queue.connection
        self._parents_key = f"{RQ_KEY_PREFIX}:takeback-parents:{queue.name}"
        self._names = (RQ_KEY_PREFIX, queue.name, worker_name)
        lua = files(__package__) / "lua"
        self._scripts = {
            name: self._redis.register_script(
                (lua / "common.lua").read_bytes() + (lua / f"{name}.lua").read_bytes()
            )
            for name in ("claim", "finish", "postpone", "tend", "queue_sweep")
        }

    def claim(self, wait: float) -> Claim | None:
        """Start the next job, waiting up to `wait` seconds for one."""
        execution_id = uuid4().hex
        args = (execution_id, LEASE_SECONDS * 1000, utcformat(now()))
        # Sent together, so that the job starts the moment it arrives.
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.execute_command(  # type: ignore[no-untyped-call]
            "BLMOVE", self._queue.key, self._queue.intermediate_queue_key, "LEFT", "RIGHT", wait
        )
        pipeline.evalsha(self._scripts["claim"].sha, 0, *self._names, *args)
        moved, reply = pipeline.execute(raise_on_error=False)
        if isinstance(reply, NoScriptError):
            reply = self._run("claim", *args)
        elif isinstance(reply, ResponseError):
            raise reply
        if not reply:
            if moved:  # It did not block: Redis is full, or the workers are suspended.
                time.sleep(wait)
            return None
        job_id, flat = reply
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        return Claim(job_id, execution_id, fields, time.monotonic())

    def finish(self, claim: Claim, job: Job, result: Result, keep: int) -> bool:
        """Store the outcome for `keep` seconds. False: the job is no longer this worker's."""
        ended, worked = now(), time.monotonic() - claim.began
        outcome = self._run(
            "finish",
            claim.job_id,
            claim.execution_id,
            job.get_status(refresh=False).value,
            keep,
            f"{worked:.6f}",
            utcformat(ended - timedelta(seconds=worked)),
            utcformat(ended),
            (job.description or "").encode(errors="backslashreplace"),
            job.serializer.dumps(job.meta),
            *_flat(result.serialize()),
        )
        if outcome == 2:
            self._queue_dependents()
        return bool(outcome)

    def postpone(self, claim: Claim) -> float:
        """Put the job aside, for longer the longer it has been tried. Returns the pause."""
        spent = claim.seconds_spent()
        pause = min(max(spent / 4, 0.25), LONGEST_PAUSE)
        self._run("postpone", claim.job_id, claim.execution_id, pause, spent + pause)
        return pause

    def tend(self, in_hand: Claim | None, worker_fields: Mapping[str, Any]) -> None:
        entry = b"%b:%b" % (in_hand.job_id, in_hand.execution_id.encode()) if in_hand else b""
        if self._run("tend", LEASE_SECONDS * 1000, entry, *_flat(worker_fields)):
            self._queue_dependents()

    def queue_sweep(self, interval: float) -> float:
        """Queue the sweep if it is due. Returns the seconds until it is due again."""
        namespace = self._queue.name
        job_id = f"sweep-{hashlib.sha256(namespace.encode()).hexdigest()[:16]}"
        job = self._queue.create_job(SWEEP_JOB, job_id=job_id, description="Sweep")
        job.enqueued_at = now()
        timer, interval_ms = sweep_timer_key(namespace), math.ceil(interval * 1000)
        left_ms: int = self._run("queue_sweep", timer, interval_ms, job_id, *_flat(job.to_dict()))
        return left_ms / 1000

    def work_remains(self) -> bool:
        """Whether a job waits, is about to be tried again, or may yet lose its worker."""
        queue = self._queue
        with self._redis.pipeline(transaction=False) as pipeline:
            # The beat may move a job from the first to the second in between, never back.
            pipeline.zcount(queue.scheduled_job_registry.key, 0, time.time() + LONGEST_PAUSE)
            pipeline.exists(self._parents_key)
            pipeline.exists(queue.key, queue.intermediate_queue_key, queue.started_job_registry.key)
            return any(pipeline.execute())

    def _queue_dependents(self) -> None:
        """Any worker may do this, and more than once, so one that dies here strands no job."""
        parents: Any = self._redis.hgetall(self._parents_key)
        for job_id, status in parents.items():
            try:
                # The parent's own record may be gone already, if its `result_ttl` was 0.
                parent = Job(job_id.decode(), self._redis, self._queue.serializer)
                parent._status = JobStatus(status.decode())
                self._queue.enqueue_dependents(parent, refresh_job_status=False)
                # RQ leaves jobs here if it was interrupted, or met another worker at the same task.
                ready = self._queue.ready_job_registry
                ready.cleanup()
                if self._redis.zcard(ready.key):
                    continue
            except RedisError:
                raise
            except Exception:  # RQ's parser raises whatever its conversions do.
                log.exception("A job that depends on %r is garbled", job_id)
            self._redis.hdel(self._parents_key, job_id)

    def _run(self, script: str, *args: Any) -> Any:
        return self._scripts[script](args=(*self._names, *args))


def _flat(fields: Mapping[str, Any]) -> list[Any]:
    return list(chain.from_iterable(fields.items()))
