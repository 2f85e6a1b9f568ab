"""Replays that an RQ worker runs."""

import time
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from takeback.errors import Refused
from takeback.jobs import queue_of
from takeback.model.answers import Answer
from takeback.model.arguments import MAX_WAIT_SECONDS, Arguments, Id
from takeback.model.names import LASTING_PREFIX, writer_of
from takeback.model.values import Json
from takeback.store.context import Call
from takeback.store.flow import Blocking, Flow
from takeback.tools.declaration import tool
from takeback.tools.replaying import Replay, ReplayTransaction, replay_transaction

if TYPE_CHECKING:
    from takeback.jobs.queue import JobState

# A job is waited for in slices of this many seconds. An async client waits on a thread, which
# cannot be cancelled and which other calls may need.
_WAIT_SLICE = 0.25


class Submitted(Answer):
    job_id: str


@tool(
    Submitted,
    "write-locked",
    role="composition: a worker lands it as a new one",
    destructive=True,
    positional=["id_map"],
    starts_job=True,
)
def submit_replay(call: Call, args: Replay) -> Flow[Json]:
    """Have a worker replay an archive as you. Follow it with get_job."""
    store = call.store
    receipt = yield from call.remember({"jobId": f"replay-{call.nonce}"}, needs_app=True)
    job_id, writer = receipt["jobId"], writer_of(call.writer)
    queue = yield Blocking(lambda: queue_of(store))
    answer = (yield from _replay_here(call, job_id)) if queue.in_process else None
    yield Blocking(
        lambda: queue.submit_replay(
            job_id,
            app=call.keyspace.name,
            agent_id=writer["agentId"],
            session_id=writer["sessionId"],
            archive_id=args.archive_id,
            id_map=args.id_map,
            force=args.force,
            based_on=args.based_on,
            scope=call.scope,
            app_name=receipt.get("appName"),
            answer=answer,
        )
    )
    return {"ok": True, "jobId": job_id}


def _replay_here(call: Call, job_id: str) -> Flow[Json]:
    """No worker can reach a queue in `memory://`, so the submitter does the job."""
    replay = ReplayTransaction.model_validate(call.args)
    as_job = Call(
        call.store,
        call.keyspace,
        call.writer,
        call.tool,
        call.args,
        LASTING_PREFIX + job_id,
        call.nonce,
    )
    as_job.scope = call.scope
    try:
        return (yield from replay_transaction(as_job, replay))
    except Refused as refusal:
        return {**refusal.answer(), "replayed": False}


class GetJob(Arguments):
    job_id: Id
    wait: float | None = Field(
        default=None, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job's end."
    )


class Job(Answer):
    status: Literal["queued", "started", "finished", "failed"]
    result: Json | None
    error: str | None = None


@tool(Job, "read", needs_app=False, positional=["wait"])
def get_job(call: Call, args: GetJob) -> Flow[Json]:
    """Read a replay job's status, and its result once it has finished."""
    give_up = time.monotonic() + (args.wait or 0)

    def status() -> "JobState | None":
        wait = min(give_up - time.monotonic(), _WAIT_SLICE)
        return queue_of(call.store).status(args.job_id, wait, call.scope)

    while True:
        yield from call.renew()
        state = yield Blocking(status)
        if not state or state.status in ("finished", "failed") or time.monotonic() >= give_up:
            break
    if state is None:
        raise Refused("job-not-found", "There is no such job, or its result has expired.")
    answer = {"ok": True, "status": state.status, "result": state.result}
    return answer | ({"error": state.error} if state.error else {})
