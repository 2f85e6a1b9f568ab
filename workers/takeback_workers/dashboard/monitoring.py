"""`/healthz` and `/metrics`. No metric has a label per app: pages come and go by the thousand."""

from collections.abc import Iterator
from http import HTTPStatus

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from takeback import TakebackError
from takeback_workers.dashboard.backend import backend
from takeback_workers.status import read_status

blueprint = Blueprint("monitoring", __name__)


@blueprint.get("/healthz")
def health() -> ResponseReturnValue:
    """It needs no login, so it tells nothing but whether Redis answers."""
    try:
        backend().client().last_sweep()
    except TakebackError:
        return {"ok": False}, HTTPStatus.SERVICE_UNAVAILABLE
    return {"ok": True}


@blueprint.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(_Deployment()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Deployment(Collector):
    def collect(self) -> list[Metric]:
        try:
            readings = list(_readings())
        except TakebackError:
            readings = []
        return [_gauge("up", "Whether Redis answers.", bool(readings)), *readings]


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"takeback_{name}", about, value)


def _by_state(name: str, about: str, **values: float) -> Metric:
    family = GaugeMetricFamily(f"takeback_{name}", about, labels=["state"])
    for state, value in values.items():
        family.add_metric([state], value)
    return family


def _readings() -> Iterator[Metric]:
    client = backend().client()
    status, apps = read_status(client), client.describe_apps()
    yield _gauge("problems", "Problems that the front page lists.", len(status.problems))
    yield _by_state(
        "apps",
        "Apps, by where their tree is.",
        redis=sum(not app.hosted for app in apps),
        hosted=sum(app.hosted and app.online for app in apps),
        offline=sum(not app.online for app in apps),
    )
    yield _gauge("components", "In Redis trees.", sum(app.components or 0 for app in apps))
    yield _gauge("sessions", "Sessions not yet swept.", sum(app.sessions for app in apps))
    yield _gauge("locks", "Locks not yet released or swept.", sum(app.locks for app in apps))
    yield _gauge("journal_entries", "In all journals.", sum(app.journal_entries for app in apps))
    yield _gauge("journal_bytes", "Of all journals.", sum(app.journal_bytes for app in apps))
    yield _gauge("archives", "Archives.", backend().onlooker().list_archives(limit=1).total)
    server = status.server
    yield _gauge("redis_used_memory_bytes", "Summed over the shards.", server.used_memory)
    yield _gauge("redis_max_memory_bytes", "0 when there is no limit.", server.max_memory)
    yield _gauge("redis_replicas", "Of the shard with the fewest.", server.replicas)
    if queue := status.queue:
        yield _gauge("workers", "Live workers.", queue.workers)
        yield _by_state(
            "jobs", "Jobs.", queued=queue.queued, started=queue.started, failed=queue.failed
        )
    if sweep := status.last_sweep:
        yield _gauge("last_sweep_timestamp_seconds", "When it ended.", sweep.at / 1000)
