"""`takeback undo`, `redo`, `revert` and `replay`."""

import hashlib
import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from takeback_workers.cli import choosing, common
from takeback_workers.cli.acting import Acting, BasedOn, DryRun, Force, OnConflict, report, write
from takeback_workers.cli.common import Agent, App, AsJson, RequestId, Session
from takeback_workers.cli.exits import ExitCode, Failure

if TYPE_CHECKING:
    from takeback import Client, Writer

commands = typer.Typer()


@commands.command()
def undo(
    app: App,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    based_on: BasedOn = None,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Take back a writer's newest transaction: by default, your own."""
    acting = Acting(app, agent, session, dry_run, request_id, as_json)
    acting.run("undo", {"force": force, "basedOn": based_on}, "Undid {txId}.")


@commands.command()
def redo(
    app: App,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    based_on: BasedOn = None,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Apply again what a writer undid last."""
    acting = Acting(app, agent, session, dry_run, request_id, as_json)
    acting.run("redo", {"force": force, "basedOn": based_on}, "Redid {txId}.")


@commands.command()
def revert(
    app: App,
    tx_id: Annotated[
        str | None, typer.Argument(metavar="[TX_ID]", help="From `takeback history`.")
    ] = None,
    by: choosing.By = None,
    in_session: choosing.InSession = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    meta: choosing.WithMeta = None,
    last: choosing.Last = None,
    agent: Agent = None,
    session: Session = None,
    force: Force = False,
    on_conflict: OnConflict = None,
    based_on: BasedOn = None,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Take back any transaction in the history, or a selection of them in one step."""
    selection = choosing.Selection(by, in_session, since, until, meta, last).arguments()
    if (tx_id is None) == (not selection):
        raise Failure(f"Give either a TX_ID, or some of {choosing.SELECTING_OPTIONS}.")
    acting = Acting(app, agent, session, dry_run, request_id, as_json)
    args = {"force": force, "onConflict": on_conflict, "basedOn": based_on}
    if selection:
        done = "Reverted {transactionCount} as {txId}. `takeback undo` takes that back."
        acting.run("revert_work", {**selection, **args}, done)
    else:
        done = "Reverted {revertOf} as {txId}. `takeback undo` takes that back."
        acting.run("revert_transaction", {"txId": tx_id, **args}, done)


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
    force: Force = False,
    based_on: BasedOn = None,
    dry_run: DryRun = False,
    request_id: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Replay an archive on an app, as a job if a worker is up."""
    from takeback.jobs.queue import request_id_of

    id_map = dict(map(_binding, bindings or ()))
    request_id = Acting(app, agent, session, dry_run, request_id, as_json).chosen_request_id()
    with common.connect(as_json, request_id) as client:
        writer = common.acting_writer(client, app, agent, session)
        args = {
            "archiveId": archive_id,
            "idMap": id_map or None,
            "force": force,
            "basedOn": based_on,
        }
        job_id = None if request_id is None else _job_id(client, writer, request_id)
        answer = None
        if job_id and not direct and _has_workers(client):
            answer = _replay_as_job(client, writer, job_id, args, timeout)
        if answer is None:
            # This uses the job's request id, so that the replay is applied once even if a worker
            # also runs it.
            answer = write(writer, "replay_transaction", args, job_id and request_id_of(job_id))
        done = "Replayed {sourceArchiveId} as {txId}. `takeback undo` takes it back."
        report(client, app, answer, as_json, done)


def _binding(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new):
        raise Failure(f"--map takes OLD=NEW, not {text!r}.")
    return old, new


def _job_id(client: "Client", writer: "Writer", request_id: str) -> str:
    """Made from the request id, which may be any text and is unique only to its writer."""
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
    client: "Client", writer: "Writer", job_id: str, args: dict[str, Any], timeout: int
) -> dict[str, Any] | None:
    """None if no worker is left. One that was killed a moment ago still counts at first."""
    import time

    from takeback import Unavailable
    from takeback.internal import require_name
    from takeback.jobs.queue import JobQueue
    from takeback_workers.cli.terminal import console, warn

    queue = JobQueue(client.transport, client.settings)
    # This command may end before the job does, so the job itself must release the locks. The
    # submit_replay tool cannot ask for that.
    queue.submit_replay(
        job_id,
        app=require_name(writer.app, "--app"),
        agent_id=require_name(writer.agent_id, "--agent"),
        session_id=require_name(writer.session_id, "--session"),
        archive_id=require_name(args["archiveId"], "ARCHIVE_ID"),
        id_map=args["idMap"],
        force=args["force"],
        based_on=args["basedOn"],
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
