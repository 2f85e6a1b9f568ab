"""rq-dashboard under `/rq/`, mended where it is unsafe or does not work.

It offers no hook for most of this, so names in its module and in RQ's are replaced, for the whole
process. Both packages are pinned to a minor version.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import rq.serializers
from flask import Flask, abort, current_app, redirect, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import Environment, FileSystemLoader
from redis import Redis
from rq import Queue
from rq.exceptions import NoSuchJobError
from rq.job import Job
from rq.serializers import JSONSerializer
from rq_dashboard import web

from takeback.jobs.queue import JOB_ID_PATTERN, accept_ids_of_older_producers
from takeback_workers.dashboard.backend import backend

_REGISTRIES = ("queued", "scheduled", "deferred", "started", "finished", "failed", "canceled")
_PAGE_NUMBER = re.compile("[1-9][0-9]{0,5}")

_COMPACT_BUTTON = "\n        <a href=\"{{ url_for('rq_dashboard.compact_queue'"
_TEMPLATE_REPAIRS = {
    "{% if registry_name == 'queued' %}" + _COMPACT_BUTTON: "{% if false %}" + _COMPACT_BUTTON,
    # Its client-side templates print raw with `<%=`. Two fields are escaped by hand already.
    "<%=": "<%-",
    "$('<div/>').text(d.description).html()": "d.description",
    "$('<div/>').text(d.exc_info).html()": "d.exc_info",
    "'{{ queue.name }}'": "{{ queue.name|tojson }}",
    '<script type="text/javascript">': '<script nonce="{{ script_nonce() }}">',
    "contains all the queued jobs": "contains the {{ registry_name }} jobs",
    "filename='favicon.ico'": "filename='icon.svg'",
    # One failed refresh would be a job page's last.
    "if (err) {\n                return;\n            }\n            onJobLoaded": (
        "if (err) return done(); onJobLoaded"
    ),
    "</body>": """<script src="{{ url_for('static', filename='rq.js') }}"></script></body>""",
    "</head>": '{% include "rq_dashboard/styles.html" %}</head>',
}


class _RepairedTemplates(FileSystemLoader):
    def get_source(
        self, environment: Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        source, path, is_current = super().get_source(environment, template)
        for old, new in _TEMPLATE_REPAIRS.items():
            source = source.replace(old, new)
        return source, path, is_current


class _Unread(str):
    """Stands for data that is not JSON, and is stored again as it was."""

    raw: bytes


class _JsonOnly:
    @staticmethod
    def loads(data: bytes) -> Any:
        try:
            return JSONSerializer.loads(data)  # type: ignore[no-untyped-call]
        except (ValueError, RecursionError):
            unread = _Unread("(not JSON, so it was not loaded)")
            unread.raw = data
            return unread

    @staticmethod
    def dumps(value: Any) -> Any:
        if isinstance(value, _Unread):
            return value.raw
        return JSONSerializer.dumps(value)  # type: ignore[no-untyped-call]


class TolerantJob(Job):
    @property
    def dependency_ids(self) -> list[Any]:
        """rq-dashboard expects bytes."""
        return [each.encode() for each in super().dependency_ids]

    def restore(self, raw_data: dict[bytes, bytes]) -> None:
        """One garbled job must not hide those beside it, and must be there to delete."""
        try:
            super().restore(raw_data)
        except Exception:  # RQ's parser raises whatever its conversions do.
            origin = raw_data.get(b"origin", b"").decode(errors="replace").encode()
            super().restore({b"data": b"", b"origin": origin, b"description": b"(garbled)"})


def _requeue(job_id: str, connection: Redis) -> None:
    """One job that has expired or is garbled must not stop Requeue All."""
    with suppress(NoSuchJobError):
        job = TolerantJob.fetch(job_id, connection)
        if job.data:
            job.requeue()


def _current_job(job: Job | None) -> str | dict[str, Any]:
    """The description says more than the call does, and is there without loading the job's data."""
    if job is None:
        return "idle"
    return {**web.serialize_job(job), "job_id": job.id, "call_string": job.description or job.id}


def _page_of_jobs(
    queue_name: str, registry_name: str, skip: int, size: int, order: str, connection: Redis
) -> tuple[int, list[dict[str, Any]]]:
    """rq-dashboard's own repeats jobs on every page but the first."""
    queue = Queue(queue_name, connection)
    # A registry's clean-up would run the callbacks that its jobs name.
    registry = getattr(queue, f"{registry_name}_job_registry", None)
    total = queue.count if registry is None else registry.get_job_count(cleanup=False)
    places = range(total)[:: -1 if order == "dsc" else 1][skip : skip + size]
    if not places:
        return total, []
    if registry is None:
        ids = queue.get_job_ids(min(places), len(places))
    else:
        ids = registry.get_job_ids(min(places), max(places), cleanup=False)
    jobs = TolerantJob.fetch_many(ids[:: places.step], connection)
    return total, [web.serialize_job(job) for job in jobs if job]


def _prepare() -> ResponseReturnValue | None:
    """In place of rq-dashboard's own, which connects anew from a URL on every request."""
    given = request.view_args or {}
    if request.endpoint == "rq_dashboard.static":
        return None
    if request.endpoint == "rq_dashboard.compact_queue":
        abort(404)  # It moves the queue to another key and back, and strands jobs if cut short.
    if request.endpoint == "rq_dashboard.requeue_all" and request.method != "POST":
        abort(405, valid_methods=["POST"])
    if request.endpoint == "rq_dashboard.jobs_overview" and not given["queue_name"]:
        newest = {"queue_name": backend().settings.namespace, "registry_name": "finished"}
        return redirect(url_for(request.endpoint, **{**given, **newest, "order": "dsc"}))
    if not (
        given.get("instance_number", 0) == 0
        and given.get("registry_name", "queued") in _REGISTRIES
        and JOB_ID_PATTERN.fullmatch(given.get("job_id", "id"))
        and all(_PAGE_NUMBER.fullmatch(str(given.get(name, 1))) for name in ("page", "per_page"))
    ):
        abort(404)
    connection = backend().client().transport.queue_connection()
    connection.ping()  # so that an outage gets the same page everywhere
    current_app.redis_conn = connection  # type: ignore[attr-defined]
    return None


def install(app: Flask) -> None:
    # RQ falls back on this wherever it is given no serializer, and rq-dashboard often gives none.
    rq.serializers.PickleSerializer = web.config.serializer = _JsonOnly  # type: ignore[assignment]
    accept_ids_of_older_producers()
    web.Job = TolerantJob
    web.requeue_job = _requeue
    web.serialize_current_job = _current_job
    web.get_queue_registry_jobs_count = _page_of_jobs
    web.blueprint.jinja_loader = _RepairedTemplates(f"{web.blueprint.root_path}/templates")
    # It is never told the URL, so it cannot show the password.
    app.config["RQ_DASHBOARD_REDIS_URL"] = ()
    app.register_blueprint(web.blueprint, url_prefix="/rq")
    app.before_request_funcs[web.blueprint.name] = [_prepare]
