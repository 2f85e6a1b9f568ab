"""`takeback undo`, `redo`, `revert` and `replay`."""

import hashlib
import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli import common
from takeback_workers.cli.common import Agent, App, AsJson, RequestId, Session
from takeback_workers.cli.exits import ExitCode, Failure
from takeback_workers.operators import write_and_step_aside

if TYPE_CHECKING:
    from takeback import Client, Writer

commands = typer.Typer()

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the verdict and the changes.")]
Force = Annotated[
    bool, typer.Option("--force", help="Overwrite later changes instead of refusing.")
]


@commands.command()
def undo(
    app: App,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Take back a writer's newest transaction: by default, your own."""
    request_id = None if dry_run else common.request_id_or_new(request_id)
    with common.connect(as_json, request_id) as client:
        writer = common.acting_writer(client, app, agent, session)
        answer = _write(writer, "undo", {"force": force}, request_id)
    _report(answer, as_json, "Undid {txId}.")


@commands.command()
def redo(
    app: App,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Apply again what a writer undid last."""
    request_id = None if dry_run else common.request_id_or_new(request_id)
    with common.connect(as_json, request_id) as client:
        writer = common.acting_writer(client, app, agent, session)
        answer = _write(writer, "redo", {"force": force}, request_id)
    _report(answer, as_json, "Redid {txId}.")


@commands.command()
def revert(
    tx_id: Annotated[str, typer.Argument(metavar="TX_ID", help="From `takeback history`.")],
    app: App,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Take back any transaction in the history, whoever made it."""
    request_id = None if dry_run else common.request_id_or_new(request_id)
    with common.connect(as_json, request_id) as client:
        writer = common.acting_writer(client, app, agent, session)
        answer = _write(writer, "revert_transaction", {"txId": tx_id, "force": force}, request_id)
    _report(answer, as_json, "Reverted {revertOf} as {txId}. `takeback undo` takes that back.")


@commands.command()
def replay(
    archive_id: Annotated[str, typer.Argument(metavar="ARCHIVE_ID", help="What to replay.")],
    app: App,
    agent: Agent = None,
    session: Session = None,
    bindings: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="Bind an archived id to one in this app."),
    ] = None,
    direct: Annotated[
        bool, typer.Option("--direct", help="Run it here, even if a worker is up.")
    ] = False,
    timeout: Annotated[
        int, typer.Option(min=0, max=86_400, metavar="SECONDS", help="How long to wait for a job.")
    ] = 120,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Replay an archive on an app, as a job if a worker is up."""
    from takeback.jobs.queue import request_id_of

    id_map = dict(map(_binding, bindings or ()))
    request_id = None if dry_run else common.request_id_or_new(request_id)
    with common.connect(as_json, request_id) as client:
        writer = common.acting_writer(client, app, agent, session)
        args = {"archiveId": archive_id, "idMap": id_map or None}
        job_id = None if request_id is None else _job_id(client, writer, request_id)
        answer = None
        if job_id and not direct and _has_workers(client):
            answer = _replay_as_job(client, writer, job_id, archive_id, id_map, timeout)
        if answer is None:
            # As the job would send it, so that it is applied once whichever way it goes.
            answer = _write(writer, "replay_transaction", args, job_id and request_id_of(job_id))
    _report(answer, as_json, "Replayed {sourceArchiveId} as {txId}. `takeback undo` takes it back.")


def _binding(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new):
        raise Failure(f"--map takes OLD=NEW, not {text!r}.")
    return old, new


def _write(
    writer: "Writer", tool: str, args: dict[str, Any], request_id: str | None
) -> dict[str, Any]:
    """Only a dry run has no request id."""
    if request_id is None:
        answer = writer.call(tool, {**args, "dryRun": True})
    else:
        answer = write_and_step_aside(
            writer, lambda: writer.call(tool, args, request_id=request_id)
        )
    if answer.get("reason") in ("nothing-to-undo", "nothing-to-redo"):
        answer["message"] += (
            f" The writer was {writer.agent_id}/{writer.session_id}; --agent and --session name"
            " another, and `takeback revert` takes back anyone's transaction."
        )
    return answer


def _job_id(client: "Client", writer: "Writer", request_id: str) -> str:
    """A request id is one writer's own and may be any text. A job's id is neither."""
    from takeback.internal import require_name

    owner = [client.settings.namespace, writer.app, writer.agent_id, writer.session_id]
    request = json.dumps([*owner, require_name(request_id, "--request-id")])
    return f"replay-{hashlib.sha256(request.encode()).hexdigest()[:24]}"


def _has_workers(client: "Client") -> bool:
    from takeback import ConfigurationError
    from takeback.jobs.queue import JobQueue

    try:
        return JobQueue(client.transport, client.settings).overview().workers > 0
    except ConfigurationError:  # A cluster without queue_url has no queue.
        return False


def _replay_as_job(
    client: "Client",
    writer: "Writer",
    job_id: str,
    archive_id: str,
    id_map: dict[str, str],
    timeout: int,
) -> dict[str, Any] | None:
    """None if the last worker goes, as one that was killed a moment ago does."""
    import time

    from takeback import Unavailable
    from takeback.internal import require_name
    from takeback.jobs.queue import JobQueue
    from takeback_workers.cli.terminal import console, warn

    queue = JobQueue(client.transport, client.settings)
    # Not the submit_replay tool: only the job itself is sure to be there to release the locks.
    queue.submit_replay(
        job_id,
        app=require_name(writer.app, "--app"),
        agent_id=require_name(writer.agent_id, "--agent"),
        session_id=require_name(writer.session_id, "--session"),
        archive_id=require_name(archive_id, "ARCHIVE_ID"),
        id_map=id_map,
        release_locks=True,
    )
    carries_on = f"Job {job_id} carries on; see `takeback history` or the dashboard for its end."
    deadline = time.monotonic() + timeout
    try:
        with console(stderr=True).status(f"Job {job_id}: queued") as progress:
            while (state := queue.status(job_id, wait=0.2)) and state.result is None:
                if state.status == "failed":
                    raise Failure(f"Job {job_id} failed: {state.error}", ExitCode.REFUSED)
                if not queue.overview().workers:
                    return None
                if time.monotonic() > deadline:
                    raise Unavailable(f"No result in {timeout} s. {carries_on}")
                progress.update(f"Job {job_id}: {state.status}")
    except KeyboardInterrupt:
        warn(carries_on)
        raise
    if state is None or state.result is None:
        raise Failure(f"Job {job_id} was deleted before it gave a result.", ExitCode.REFUSED)
    return {**state.result, "jobId": job_id}


def _report(answer: dict[str, Any], as_json: bool, done: str) -> None:
    from takeback_workers.cli.drawing import change_lines
    from takeback_workers.cli.terminal import line, say, show

    common.accepted(answer, as_json)
    if as_json:
        return
    if "changes" in answer:
        show(change_lines(answer["changes"]))
        say(("Dry run: it would be allowed. Nothing was changed.", "dim"))
    else:
        show(line(f"{old} is {new} here") for old, new in answer.get("idMap", {}).items())
        say(done.format_map(answer))
