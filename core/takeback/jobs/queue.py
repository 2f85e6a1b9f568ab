"""The producer's side of the RQ queue: submit a replay, wait for its result, count what is there.

Jobs are stored as RQ stores them, with its JSON serializer, so RQ's own tools can read them.
"""

import hashlib
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import rq.job
from redis import exceptions as redis_errors
from rq import Queue
from rq.exceptions import DeserializationError, DuplicateJobError, NoSuchJobError
from rq.job import Job, JobStatus
from rq.results import Result
from rq.serializers import JSONSerializer
from rq.utils import now
from rq.worker_registration import get_keys as worker_keys

from takeback.errors import ConfigurationError, Refused, Unavailable
from takeback.model.names import LASTING_PREFIX, is_name
from takeback.model.scope import UNLIMITED, Scope
from takeback.settings import Settings
from takeback.transport.command import AsyncTransport, Command, Transport

REPLAY_JOB = "takeback_workers.jobs.replay"
JOB_ID_PATTERN = re.compile(r"[^:\ud800-\udfff]+")
"""The ids that a producer on RQ 2 may give. RQ 3 allows only letters, digits, `_` and `-`."""

T = TypeVar("T")
Status = Literal["queued", "started", "finished", "failed"]

# RQ's other statuses (scheduled, deferred and so on) are all ways of waiting for a worker.
_STATUSES: dict[bytes, Status] = {
    b"started": "started",
    b"finished": "finished",
    b"failed": "failed",
    b"stopped": "failed",
    b"canceled": "failed",
}
_RESEND_PAUSE = 0.05
# A job that is cancelled or deleted writes no result, so a waiter looks again this often.
_LONGEST_BLOCK = 1.0


@dataclass(frozen=True)
class JobState:
    status: Status
    result: dict[str, Any] | None = None
    """Of a finished job: the replay's answer or refusal."""
    error: str | None = None
    """Of a failed job: why it has no answer."""


@dataclass(frozen=True)
class QueueOverview:
    workers: int
    queued: int
    """Waiting for a worker, or for their next try."""
    started: int
    failed: int


def accept_ids_of_older_producers() -> None:
    """Let RQ load such jobs in this process. It checks every id, also of a job that it reads."""
    rq.job.JOB_ID_PATTERN = JOB_ID_PATTERN


def describe_replay(app: str, agent_id: str, session_id: str, archive_id: str) -> str:
    """A job's line in rq-dashboard and in the worker's log."""
    return f"Replay {archive_id} on {app} as {agent_id}/{session_id}"


def request_id_of(job_id: str) -> str:
    """The id under which the app remembers a job's replay."""
    if is_name(whole := LASTING_PREFIX + job_id):
        return whole
    # Job ids have no colon, so this cannot equal another job's request id.
    return f"{LASTING_PREFIX}sha256:{hashlib.sha256(job_id.encode()).hexdigest()}"


def was_left(job: Job) -> bool:
    """Whether the job's submitter has called `JobQueue.leave`. Ask after the replay."""
    try:
        return bool(job.connection.exists(_left_key(job.origin, job.id)))
    except redis_errors.RedisError as error:
        # The replay has landed, so the job must be tried again rather than end as failed.
        raise Unavailable(f"The queue's Redis is out of reach: {error}") from None


def _left_key(namespace: str, job_id: str) -> str:
    return f"{namespace}:{{@jobs}}:left:{job_id}"


def _results_key(job_id: str) -> str:
    return str(Result.get_key(job_id))  # type: ignore[no-untyped-call]


class JobQueue:
    """The namespace's queue. Thread-safe; every method blocks."""

    def __init__(self, transport: Transport | AsyncTransport, settings: Settings) -> None:
        self._settings = settings
        self._server = transport.queue_transport()
        self._redis = transport.queue_connection()
        self._queue = Queue(settings.namespace, self._redis, serializer=JSONSerializer)
        self.result_ttl = math.ceil(settings.job_result_ttl)
        self.in_process = (settings.queue_url or settings.redis_url or "").startswith("memory:")
        """True for `memory://`, which no worker can reach. The submitter does the job itself."""

    def submit_replay(
        self,
        job_id: str,
        *,
        app: str,
        agent_id: str,
        session_id: str,
        archive_id: str,
        id_map: dict[str, str] | None,
        force: bool = False,
        based_on: int | None = None,
        release_locks: bool = False,
        scope: Scope = UNLIMITED,
        app_name: str | None = None,
        answer: dict[str, Any] | None = None,
    ) -> None:
        """Queue the replay, unless it is there already. With `answer`, store it as finished.

        `release_locks` is for a submitter that may be gone by the time the job runs.
        """
        who_and_what = {
            "app": app,
            "agent_id": agent_id,
            "session_id": session_id,
            "archive_id": archive_id,
        }
        options: dict[str, Any] = {"id_map": id_map or None, "release_locks": release_locks}
        if force:
            options["force"] = True
        if based_on is not None:
            options["based_on"] = based_on
        if scope != UNLIMITED:
            options["scope"] = scope.as_json()
        job = self._queue.create_job(
            REPLAY_JOB,
            kwargs=who_and_what | options,
            job_id=job_id,
            meta={"appName": app_name} if app_name else None,
            description=describe_replay(**who_and_what),
            result_ttl=self.result_ttl,
            failure_ttl=self.result_ttl,
        )
        if answer is None:
            self._resending(lambda: self._enqueue_safely(job))
        else:
            self._store_finished(job, answer)

    def leave(self, job_ids: Sequence[str]) -> None:
        """Have these jobs release the writer's locks, since their submitter is going.

        Release them yourself afterwards: a job that misses this has done its replay by then.
        """

        def mark() -> None:
            with self._redis.pipeline(transaction=False) as pipeline:
                for job_id in job_ids:
                    pipeline.set(_left_key(self._queue.name, job_id), 1, ex=self.result_ttl)
                pipeline.execute()

        self._resending(mark)

    def status(self, job_id: str, wait: float = 0, scope: Scope = UNLIMITED) -> JobState | None:
        """The job's state as soon as it has ended, or after `wait` seconds. None: no such job."""
        if not JOB_ID_PATTERN.fullmatch(job_id):
            return None
        if scope.apps is not None and not self._resending(lambda: self._is_in(scope, job_id)):
            return None
        deadline = time.monotonic() + wait
        state, newest = self._resending(lambda: self._read(job_id))
        while state and state.status in ("queued", "started") and time.monotonic() < deadline:
            state, newest = self._read_on_result(job_id, newest, deadline)
        return state

    def overview(self) -> QueueOverview:
        return self._resending(self._count)

    def _is_in(self, scope: Scope, job_id: str) -> bool:
        try:
            job = Job.fetch(job_id, self._redis, JSONSerializer)
            arguments = job.kwargs
        except (NoSuchJobError, DeserializationError):
            return False
        app = arguments.get("app") if isinstance(arguments, dict) else None
        return isinstance(app, str) and scope.covers(app, job.meta.get("appName"))

    def _enqueue_safely(self, job: Job) -> None:
        """Return once a replica has the job, so that a failover cannot drop it."""
        key = job.key.encode()
        is_there = Command((b"EXISTS", key), key, replicate=self._settings.replicate_every_write)
        self._enqueue_once(job)
        if not self._server.send(is_there):
            raise redis_errors.ConnectionError("its primary changed while the job was submitted")

    def _enqueue_once(self, job: Job) -> None:
        try:
            self._queue.enqueue_job(job, unique=True)
        except DuplicateJobError:
            try:
                stored = Job.fetch(job.id, self._redis, JSONSerializer)
                same = (stored.origin, stored.kwargs) == (job.origin, job.kwargs)
            except (NoSuchJobError, DeserializationError):
                same = False
            if not same:
                raise Refused(
                    "request-id-reused", f"Job {job.id} exists for other work. Use a new id."
                ) from None

    def _store_finished(self, job: Job, answer: dict[str, Any]) -> None:
        job.ended_at = now()
        with self._redis.pipeline() as pipeline:
            job.set_status(JobStatus.FINISHED, pipeline)
            job.save(pipeline)
            job.cleanup(self.result_ttl, pipeline)
            Result.create(job, Result.Type.SUCCESSFUL, self.result_ttl, answer, pipeline=pipeline)
            pipeline.execute()

    def _read_on_result(
        self, job_id: str, newest: bytes, deadline: float
    ) -> tuple[JobState | None, bytes]:
        def block_then_read() -> tuple[JobState | None, bytes]:
            left = deadline - time.monotonic()
            block = min(left, _LONGEST_BLOCK, self._settings.socket_timeout / 2)
            read: Any = self._redis.xread(
                {_results_key(job_id): newest}, 1, max(1, int(block * 1000))
            )
            for entry_id, fields in read[0][1] if read else ():
                result = self._restore(job_id, entry_id, fields)
                if result.type == Result.Type.SUCCESSFUL:
                    return JobState("finished", result.return_value), entry_id
            return self._read(job_id)

        return self._resending(block_then_read)

    def _read(self, job_id: str) -> tuple[JobState | None, bytes]:
        """The job's state, and the id of the newest entry in its stream of results."""
        # A full Redis refuses MULTI, so the stream is read on both sides of the status instead.
        with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.xrevrange(_results_key(job_id), count=1)
            pipeline.hmget(Job.key_for(job_id), ["origin", "status"])
            pipeline.xrevrange(_results_key(job_id), count=1)
            before, (origin, rq_status), after = pipeline.execute()
        newest = before[0][0] if before else b"0"
        if origin != self._queue.name.encode():
            return None, newest
        status = _STATUSES.get(rq_status, "queued")
        if status in ("queued", "started"):
            return JobState(status), newest
        if not after or rq_status == b"canceled":
            return JobState("failed", error=f"The job is {rq_status.decode()}: no answer."), newest
        result = self._restore(job_id, *after[0])
        return JobState(status, result.return_value, result.exc_string), newest

    def _restore(self, job_id: str, entry_id: bytes, fields: dict[Any, Any]) -> Result:
        return Result.restore(job_id, entry_id.decode(), fields, self._redis, JSONSerializer)

    def _count(self) -> QueueOverview:
        # RQ's own `count` first cleans the registry up, which would run callbacks that jobs name.
        queue = self._queue
        with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.llen(queue.key)
            pipeline.zcard(queue.scheduled_job_registry.key)
            pipeline.zcard(queue.started_job_registry.key)
            pipeline.zcount(queue.failed_job_registry.key, time.time(), "+inf")
            for key in worker_keys(queue):
                pipeline.exists(key)
            queued, scheduled, started, failed, *alive = pipeline.execute()
        return QueueOverview(sum(alive), queued + scheduled, started, failed)

    def _resending(self, request: Callable[[], T]) -> T:
        """Run a request that is safe to repeat, riding out `retry_timeout` of outage."""
        deadline = None
        while True:
            try:
                return request()
            except redis_errors.OutOfMemoryError:
                raise Refused(
                    "out-of-memory", "The queue's Redis is full. Free memory or raise maxmemory."
                ) from None
            except redis_errors.NoPermissionError as error:
                raise ConfigurationError(
                    "The ACL of the queue's Redis denies what RQ needs; grant this user the rules "
                    f"in config/users.acl. Redis said: {error}"
                ) from None
            except redis_errors.RedisError as error:
                deadline = deadline or time.monotonic() + self._server.retry_seconds
                if time.monotonic() >= deadline:
                    raise Unavailable(f"The queue's Redis is out of reach: {error}") from None
                time.sleep(_RESEND_PAUSE)
