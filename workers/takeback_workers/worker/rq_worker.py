"""RQ's worker, without forking, with a short lease, and for Takeback's own jobs only."""

import contextlib
import logging
import math
import signal
import threading
import time
from typing import Any

from redis.exceptions import RedisError
from rq import Queue, SimpleWorker
from rq.job import Job, JobStatus
from rq.rate_limit import release_slot
from rq.results import Result
from rq.serializers import JSONSerializer
from rq.suspension import WORKERS_SUSPENDED
from rq.utils import now

from takeback import Client, Refused, Unavailable
from takeback_workers.jobs import SWEEP_JOB, BadJob, perform
from takeback_workers.signals import endings
from takeback_workers.worker.transitions import LEASE_SECONDS, Claim, Transitions

log = logging.getLogger("takeback.worker")

BEAT_SECONDS = 0.5
MAX_WORKERS_LOST = 5
_OUTAGES = (RedisError, Unavailable)
_MOST_SECONDS = 2**31 - 1
_UNKNOWN = "A replay may or may not have been applied; requeue the job, which never applies twice."


class _OutOfTime(BaseException):
    """The job's time is up. It is no `Exception`, so that it is not taken for a policy's error."""


class Worker(SimpleWorker):
    """From RQ it keeps the worker's record in Redis, signals, remote shutdown and time limits."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._settings = client.settings
        self._queue = Queue(
            self._settings.namespace, client.transport.queue_connection(), serializer=JSONSerializer
        )
        super().__init__(
            [self._queue],
            serializer=JSONSerializer,
            worker_ttl=LEASE_SECONDS,
            default_result_ttl=math.ceil(self._settings.job_result_ttl),
        )
        self._transitions = Transitions(self._queue, self.name)
        # Remote commands are read at each heartbeat, since RQ's own listener thread can hold up a
        # stop for a minute.
        self._commands = self.connection.pubsub(ignore_subscribe_messages=True)
        self._in_hand: Claim | None = None
        self._ended = threading.Event()
        self._redis_lost = False

    def serve(self, burst: bool = False) -> None:
        """Run jobs until a signal, or with `burst` until there are none left."""
        for ending in endings():
            signal.signal(ending, self.request_stop)
        self.birth_date = now()  # The first beat registers the worker, also on a full Redis.
        self._commands.subscribe(self.pubsub_channel_name)
        self._beat(sweeping=True)
        beating = threading.Thread(target=self._keep_beating, args=(not burst,), daemon=True)
        beating.start()
        log.info("Worker %s is listening on queue %s", self.name, self._queue.name)
        try:
            while not self._stop_requested:
                try:
                    if burst and self._burst_is_over():
                        break
                    self._take_one()
                except _OUTAGES as error:
                    # A job that was in hand loses its lease and is delivered again.
                    self._report_outage(error)
                    time.sleep(BEAT_SECONDS)
        finally:
            self._ended.set()
            beating.join()
            with contextlib.suppress(*_OUTAGES):
                self._commands.close()
                self.register_death()  # type: ignore[no-untyped-call]
        log.info("Worker %s has stopped", self.name)

    def _burst_is_over(self) -> bool:
        # RQ's own check uses MULTI, which a full Redis refuses.
        suspended = self.connection.exists(WORKERS_SUSPENDED)
        return bool(suspended) or not self._transitions.work_remains()

    def _take_one(self) -> None:
        self._in_hand = self._transitions.claim(
            min(BEAT_SECONDS, self._settings.socket_timeout / 2)
        )
        if self._redis_lost:
            self._redis_lost = False
            log.info("Redis is back")
        if self._in_hand:
            try:
                self._deliver(self._in_hand)
            except _OUTAGES:
                raise
            except Exception:
                # As after a crash, the job is delivered again unless it has ended.
                log.exception("Job %r could not be wound up", self._in_hand.job_id)
            finally:
                self._in_hand = None

    def _deliver(self, claim: Claim) -> None:
        job = Job(connection=self.connection, serializer=JSONSerializer)
        try:
            job = self._read(claim)
            if claim.workers_lost >= MAX_WORKERS_LOST:
                job.meta = {}  # Its meta may be what kills workers, so end it without.
                raise BadJob(
                    f"{claim.workers_lost} workers died or stalled on this job. {_UNKNOWN}"
                )
            limit = _within_range(job.timeout, Queue.DEFAULT_TIMEOUT)
            with self.death_penalty_class(max(limit, 0), _OutOfTime):
                answer = perform(self._client, job)
        except Unavailable as error:
            if (spent := claim.seconds_spent()) < self._settings.job_retry_timeout:
                pause = self._transitions.postpone(claim)
                log.warning("Job %s: next try in %.1f s. %s", job.id, pause, error)
            else:
                self._end(claim, job, error=f"Gave up after {spent:.0f} s. {error} {_UNKNOWN}")
        except Refused as refusal:
            self._end(claim, job, answer=refusal.answer())
        except BadJob as error:
            self._end(claim, job, error=str(error))
        except _OutOfTime as error:
            self._end(claim, job, error=f"{error}. {_UNKNOWN}")
        except Exception as error:
            log.exception("Job %s raised", job.id)
            self._end(claim, job, error=f"{type(error).__name__}: {error}")
        else:
            self._end(claim, job, answer=answer)

    def _read(self, claim: Claim) -> Job:
        try:
            job = Job(claim.job_id.decode(), self.connection, JSONSerializer)
            job.restore(claim.fields)
        except Exception as error:  # RQ's parser raises whatever its conversions do.
            raise BadJob(f"The job's record is garbled ({type(error).__name__}).") from None
        if not isinstance(job.meta, dict) or "unserialized" in job.meta:
            job.meta = {}
        return job

    def _end(
        self, claim: Claim, job: Job, answer: dict[str, Any] | None = None, error: str | None = None
    ) -> None:
        if error is None:
            job._status, kind, keep = JobStatus.FINISHED, Result.Type.SUCCESSFUL, job.result_ttl
        else:
            job._status, kind, keep = JobStatus.FAILED, Result.Type.FAILED, job.failure_ttl
            error = error.encode(errors="backslashreplace").decode()
        result = Result(
            job.id,
            kind,
            self.connection,
            return_value=answer,
            exc_string=error,
            worker_name=self.name,
            serializer=JSONSerializer,
        )
        name = claim.job_id.decode(errors="replace")
        if not self._transitions.finish(
            claim, job, result, _within_range(keep, self.default_result_ttl)
        ):
            log.warning("Job %s was taken over or withdrawn: this try's outcome is dropped", name)
            return
        release_slot(job)
        if error is not None:
            log.error("Job %s failed: %s", name, error)
        else:
            level = logging.DEBUG if job.func_name == SWEEP_JOB else logging.INFO
            log.log(level, "Job %s: %s", name, job.description)

    def _beat(self, sweeping: bool) -> float:
        """Returns the seconds until the next beat."""
        self.last_heartbeat = now()
        self._transitions.tend(self._in_hand, self.serialize())
        if not sweeping:
            return BEAT_SECONDS
        return min(BEAT_SECONDS, self._transitions.queue_sweep(self._settings.sweep_interval))

    def _keep_beating(self, sweeping: bool) -> None:
        pause = min(BEAT_SECONDS, self._settings.sweep_interval)
        while not self._ended.wait(max(pause, 0.001)):
            try:
                pause = self._beat(sweeping)
                self._obey_commands()
            except _OUTAGES as error:
                self._report_outage(error)
                pause = BEAT_SECONDS

    def _obey_commands(self) -> None:
        while message := self._commands.get_message():
            with contextlib.suppress(ValueError, KeyError, TypeError):
                self.handle_payload(message)  # type: ignore[no-untyped-call]

    def _report_outage(self, error: Exception) -> None:
        if not self._redis_lost:
            self._redis_lost = True
            log.warning("Waiting for the queue's Redis: %s", error)

    def _shutdown(self) -> None:
        # RQ raises from the signal handler here, which could drop a job that was just claimed.
        self._stop_requested = True


def _within_range(seconds: float | None, default: int) -> int:
    """A producer's number of seconds, made fit for an alarm or an expiry."""
    return default if seconds is None else int(min(max(seconds, -1), _MOST_SECONDS))
