"""Replays that were submitted to the queue, and how each one ended."""

from dataclasses import dataclass
from typing import Any

from flask import Blueprint, render_template
from rq import Queue
from rq.exceptions import NoSuchJobError
from rq.job import Job

from takeback import WriterId
from takeback.internal import is_name
from takeback.jobs.queue import JOB_ID_PATTERN, REPLAY_JOB
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.query import PAGE_SIZE, Paged, skipped
from takeback_workers.dashboard.queues import TolerantJob
from takeback_workers.jobs import SWEEP_JOB

blueprint = Blueprint("jobs", __name__)

_LAST_ROW = 10_000
_STATES = {"started": "running", "finished": "done", "failed": "failed", "canceled": "cancelled"}


@dataclass(frozen=True)
class Replay:
    app: str
    archive_id: str
    writer: WriterId


@dataclass(frozen=True)
class JobRow:
    id: str
    description: str
    state: str
    submitted_at: int
    replay: Replay | None
    """None for a job that is not a well-formed replay. Anyone can put one on the queue."""
    answer: dict[str, Any]
    error: str | None


@blueprint.get("/jobs")
def index() -> str:
    queue, skip = _queue(), min(skipped(), _LAST_ROW)
    ids, total = _newest_ids(queue, skip + PAGE_SIZE)
    jobs = TolerantJob.fetch_many(ids[skip:], queue.connection)
    # The sweep is one job that runs again and again. The front page tells when it last did.
    listed = [job for job in jobs if job and _call_of(job)[:1] != [SWEEP_JOB]]
    rows = [_row(job) for job in sorted(listed, key=lambda job: job.created_at, reverse=True)]
    return render_template("jobs.html", page=Paged(rows, skip, PAGE_SIZE, min(total, _LAST_ROW)))


@blueprint.get("/jobs/<job_id>")
def show(job_id: str) -> str:
    if not JOB_ID_PATTERN.fullmatch(job_id):
        raise NoSuchJobError(job_id)
    return render_template("job.html", job=_row(TolerantJob.fetch(job_id, _queue().connection)))


def _queue() -> Queue:
    return Queue(backend().settings.namespace, backend().client().transport.queue_connection())


def _newest_ids(queue: Queue, most: int) -> tuple[list[str], int]:
    """Jobs that have not ended, then those that have, each newest first. Also how many there are.

    The keys are read directly, because a registry's own methods run callbacks that jobs name.
    """
    registries = (
        queue.scheduled_job_registry,
        queue.started_job_registry,
        queue.finished_job_registry,
        queue.failed_job_registry,
    )
    with queue.connection.pipeline(transaction=False) as pipeline:
        pipeline.lrange(queue.key, -most, -1)
        pipeline.llen(queue.key)
        for registry in registries:
            pipeline.zrange(registry.key, 0, most - 1, desc=True, withscores=True)
            pipeline.zcard(registry.key)
        replies = pipeline.execute()
    waiting, scheduled, started, finished, failed = replies[::2]
    # An ended job's score is the second in which it expires.
    ended = sorted(finished + failed, key=lambda member: member[1], reverse=True)
    members = [*reversed(waiting), *(member for member, _ in scheduled + started + ended)]
    # A started job's member goes on with a colon and its execution's id.
    ids = dict.fromkeys(member.decode(errors="replace").partition(":")[0] for member in members)
    return list(ids)[:most], sum(replies[1::2])


def _row(job: Job) -> JobRow:
    state = _STATES.get(job.get_status(refresh=False) or "", "waiting")
    result = job.latest_result() if state in ("done", "failed") else None
    answer = result.return_value if result and isinstance(result.return_value, dict) else {}
    return JobRow(
        id=job.id,
        description=job.description or job.id,
        state="refused" if answer.get("ok") is False else state,
        submitted_at=int(job.created_at.timestamp() * 1000),
        replay=_replay_of(job),
        answer=answer,
        error=result.exc_string if result else None,
    )


def _call_of(job: Job) -> list[Any]:
    """The function's name, its instance, and its arguments by position and by name."""
    call = job.serializer.loads(job.data)
    return call if isinstance(call, list) else []


def _replay_of(job: Job) -> Replay | None:
    match _call_of(job):
        case [name, None, [], dict(arguments)] if name == REPLAY_JOB:
            names = [arguments.get(key) for key in ("app", "archive_id", "agent_id", "session_id")]
            if all(map(is_name, names)):
                app, archive_id, agent_id, session_id = map(str, names)
                return Replay(app, archive_id, WriterId(agent_id=agent_id, session_id=session_id))
    return None
