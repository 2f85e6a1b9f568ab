"""The only functions that a worker runs. A producer names one by its import path."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from rq.exceptions import DeserializationError
from rq.job import Job

from takeback import Client, Refused, Scope, TakebackError
from takeback.jobs.queue import REPLAY_JOB, describe_replay, request_id_of, was_left

SWEEP_JOB = "takeback_workers.jobs.sweep"


class BadJob(TakebackError):
    """A job that can never run, however often it is tried."""


class _Replay(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    app: str
    agent_id: str
    session_id: str
    archive_id: str
    id_map: dict[str, str] | None = None
    force: bool = False
    based_on: int | None = None
    release_locks: bool = False
    scope: dict[str, Any] | None = None


def replay(client: Client, job: Job, /, **arguments: Any) -> dict[str, Any]:
    """Replay `archive_id` on `app` as `agent_id` and `session_id`."""
    try:
        wanted = _Replay(**arguments)
        scope = Scope.from_json(wanted.scope or {})
    except Refused as refusal:
        raise BadJob(f"Bad job arguments. {refusal.message}") from None
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise BadJob(f"Bad job arguments. {'; '.join(faults)}.") from None
    job.description = describe_replay(
        wanted.app, wanted.agent_id, wanted.session_id, wanted.archive_id
    )
    job.meta.update(
        app=wanted.app,
        archiveId=wanted.archive_id,
        writer={"agentId": wanted.agent_id, "sessionId": wanted.session_id},
    )
    writer = client.writer(wanted.app, wanted.agent_id, wanted.session_id, scope=scope)
    args: dict[str, Any] = {"archiveId": wanted.archive_id}
    if wanted.id_map:
        args["idMap"] = wanted.id_map
    if wanted.force:
        args["force"] = True
    if wanted.based_on is not None:
        args["basedOn"] = wanted.based_on
    # The app keeps the answer under this id, even a refusal, so every delivery gets the same one.
    answer = writer.call("replay_transaction", args, request_id=request_id_of(job.id))
    if answer["ok"] and (wanted.release_locks or was_left(job)):
        writer.step_aside()
    if answer["ok"]:
        job.meta.pop("refusal", None)
        job.meta["txId"] = answer["txId"]
        job.description += f": txId {answer['txId']}"
    else:
        job.meta.pop("txId", None)
        job.meta["refusal"] = {"reason": answer["reason"], "message": answer["message"]}
        job.description += f": refused, {answer['reason']}"
    return answer


def sweep(client: Client, job: Job, /) -> dict[str, Any]:
    """Clear away the ended sessions, locks and transactions that Redis cannot expire by itself."""
    return client.sweep().model_dump(by_alias=True)


_FUNCTIONS: dict[str, Callable[..., dict[str, Any]]] = {REPLAY_JOB: replay, SWEEP_JOB: sweep}


def perform(client: Client, job: Job) -> dict[str, Any]:
    """Run the job's function. Nothing that the job names is ever imported."""
    try:
        name, instance, args, kwargs = job.func_name, job.instance, job.args, job.kwargs
    except DeserializationError:
        raise BadJob(
            "The job's data is not RQ's JSON, so it was not loaded. "
            "Submit it to Queue(..., serializer=rq.serializers.JSONSerializer)."
        ) from None
    if instance is not None or not isinstance(name, str) or name not in _FUNCTIONS:
        raise BadJob(f"{name!r:.200} is not a Takeback job. Use {' or '.join(_FUNCTIONS)}.")
    if args or not isinstance(kwargs, dict) or (kwargs and name == SWEEP_JOB):
        raise BadJob("Bad job arguments. A replay takes keyword arguments only, and a sweep none.")
    return _FUNCTIONS[name](client, job, **kwargs)
