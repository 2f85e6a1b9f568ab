"""What the demo runs on, and the clearing away of all of it, however the demo ends."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from rq import Queue, Worker

from takeback import Client
from takeback.internal import Command, Keyspace, embedded
from takeback.settings import Settings, load_settings
from takeback_workers.children import child, python_child
from takeback_workers.signals import ignore_signals, interrupted_by_signals
from takeback_workers.worker.transitions import sweep_timer_key

# A small process that clears up if the demo is killed. It waits for the end of its standard input,
# which comes once the demo and its worker are both gone.
_JANITOR = f"""
import pathlib, sys
sys.stdin.read()
from {__name__} import clear_away, load_settings
clear_away(pathlib.Path(sys.argv[1]), load_settings(namespace=sys.argv[2]))
"""


@dataclass(frozen=True)
class Stage:
    client: Client
    temporary: bool
    """Whether the server is the demo's own."""
    worker: "subprocess.Popen[bytes]"
    worker_log: Path


@contextmanager
def stage() -> Iterator[Stage]:
    settings = load_settings()
    # Its own namespace, so that on a server in use it meets nobody's apps, archives or workers.
    # It lies inside the usual one, which may be all that an ACL allows.
    own = {"namespace": f"{settings.namespace:.80}:demo-{uuid4().hex[:8]}"}
    temporary = settings.redis_url is None
    with interrupted_by_signals(), ExitStack() as clean_up:
        try:
            folder = Path(tempfile.mkdtemp(prefix="takeback-"))
            # On any ordinary exit, this process clears up by itself and ends the janitor.
            janitor = clean_up.enter_context(
                python_child("-c", _JANITOR, str(folder), own["namespace"])
            )
            assert janitor.stdin
            clean_up.callback(clear_away, folder, settings.model_copy(update=own))
            if temporary:
                url = embedded.ensure_running(load_settings(data_dir=folder))
                own |= {"redis_url": url, "queue_url": url}
            client = clean_up.enter_context(Client(load_settings(None, **own)))
            log_path = folder / "worker.log"
            log = clean_up.enter_context(log_path.open("wb"))
            environment = os.environ | {f"TAKEBACK_{name.upper()}": own[name] for name in own}
            worker = clean_up.enter_context(
                child(
                    "worker",
                    env=environment,
                    stdout=log,
                    stderr=log,
                    pass_fds=[janitor.stdin.fileno()],
                )
            )
            yield Stage(client, temporary, worker, log_path)
        finally:
            ignore_signals()


def clear_away(folder: Path, settings: Settings) -> None:
    """Remove the demo's folder. Stop its own server, or empty its namespace on a given one."""
    try:
        if settings.redis_url is None:
            embedded.stop(folder)
        else:
            with Client(settings) as client:
                redis = client.transport.queue_connection()
                _clear_queue(Queue(settings.namespace, redis, serializer="json"))
                _clear_data(client)
    finally:
        shutil.rmtree(folder)


def _clear_queue(queue: Queue) -> None:
    job_ids = queue.get_job_ids()
    for registry in (
        queue.scheduled_job_registry,
        queue.started_job_registry,
        queue.finished_job_registry,
        queue.failed_job_registry,
    ):
        job_ids += registry.get_job_ids(cleanup=False)
        queue.connection.delete(registry.key)
    for job in filter(None, map(queue.fetch_job, job_ids)):
        job.delete()
        queue.connection.delete(f"{Worker.redis_worker_namespace_prefix}{job.worker_name}")
    queue.delete(delete_jobs=False)
    queue.connection.delete(sweep_timer_key(queue.name))


def _clear_data(client: Client) -> None:
    # Deleting an archive leaves a receipt in the writer's app, so the apps go last.
    for app in client.list_apps():
        cleaner = client.writer(app, "demo", "clean-up")
        for archive in cleaner.list_archives().archives:
            cleaner.delete_archive(archive.archive_id)
        client.delete_app(app)
    last_sweep = Keyspace(client.settings.namespace, "@apps").prefix + b"sweep"
    client.transport.send(Command((b"DEL", last_sweep), last_sweep))
