"""The server's side of the job pages and of rq-dashboard. Both are also tested in a browser."""

import json
import pickle
import time
from pathlib import Path

import pytest
from rq import Queue
from rq.job import Callback
from rq.results import Result
from rq.serializers import PickleSerializer

from tests.dashboard.reading import Page

REGISTRIES = ["queued", "scheduled", "deferred", "started", "finished", "failed", "canceled"]
called = []


def callback(*arguments):
    called.append(arguments)


class LeavesAFile:
    """Shows that it was unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def queue(real_client, namespace):
    return Queue(namespace, real_client.transport.queue_connection(), serializer="json")


def fail(queue, job):
    queue.remove(job)
    job.set_status("failed")
    queue.failed_job_registry.add(job, ttl=60)


def visit_everything(site, queue, job):
    urls = ["view/queues", "view/workers", "view/jobs", "data/queues.json", "data/workers.json"]
    urls += [f"view/job/{job.id}", f"data/job/{job.id}.json"]
    for registry in REGISTRIES:
        page = f"jobs/{queue.name}/{registry}/8/asc/1"
        urls += [f"view/{page}", f"data/{page}.json"]
    for url in urls:
        response = site.get(f"/rq/0/{url}", follow_redirects=True)
        assert response.status_code == 200, url
        assert "<%=" not in response.text, url
    assert site.get("/jobs").status_code == 200
    assert job.id in Page(site.get(f"/jobs/{job.id}")).text


def test_a_pickled_job_is_shown_requeued_and_deleted_but_never_loaded(site, queue, tmp_path):
    trace = LeavesAFile(tmp_path / "unpickled")
    pickling = Queue(queue.name, queue.connection, serializer=PickleSerializer)
    job = pickling.enqueue("builtins.print", trace, meta={"trace": trace})
    Result.create(job, Result.Type.SUCCESSFUL, 60, return_value=trace)
    stored = queue.connection.hmget(job.key, "data", "meta")
    fail(pickling, job)

    visit_everything(site, queue, job)
    assert "not JSON" in site.get(f"/rq/0/data/job/{job.id}.json").json["result"]
    assert site.post(f"/rq/job/{job.id}/requeue").json == {"status": "OK"}
    assert queue.connection.hmget(job.key, "data", "meta") == stored
    assert queue.job_ids == [job.id]
    assert site.post(f"/rq/job/{job.id}/delete").json == {"status": "OK"}
    assert queue.job_ids == []

    assert not trace.path.exists()
    pickle.loads(stored[1])
    assert trace.path.exists()


def test_no_callback_of_an_abandoned_job_runs(site, queue):
    job = queue.enqueue("builtins.print", on_failure=Callback(f"{__name__}.callback"))
    queue.remove(job)
    job.set_status("started")
    queue.connection.zadd(queue.started_job_registry.key, {f"{job.id}:lost": time.time() - 60})
    visit_everything(site, queue, job)
    for url in ("/", "/metrics"):
        site.get(url)
    site.post(f"/rq/requeue/{queue.name}")
    assert not called
    queue.started_job_registry.cleanup()
    assert called.pop()


def test_requeue_all_needs_a_post(site, queue):
    job = queue.enqueue("builtins.print")
    fail(queue, job)
    for method in ("GET", "HEAD"):
        assert site.open(f"/rq/requeue/{queue.name}", method=method).status_code == 405
    assert queue.job_ids == []
    assert site.post(f"/rq/requeue/{queue.name}").json["count"] == 1
    assert queue.job_ids == [job.id]


def test_a_garbled_or_expired_job_is_not_in_the_way(site, queue):
    garbled, expired, whole = (
        queue.enqueue("builtins.print", job_id=f"{queue.name}-{n}") for n in range(3)
    )
    for job in (garbled, expired, whole):
        fail(queue, job)
    queue.connection.hset(garbled.key, "created_at", "yesterday")
    queue.connection.delete(expired.key)
    visit_everything(site, queue, garbled)
    site.post(f"/rq/requeue/{queue.name}")
    assert queue.job_ids == [whole.id]
    assert site.post(f"/rq/queue/{queue.name}/failed/empty").status_code == 200
    assert queue.failed_job_registry.get_job_count(cleanup=False) == 0


def test_a_job_with_a_dependency_has_a_page(site, queue):
    first = queue.enqueue("builtins.print")
    second = queue.enqueue("builtins.print", depends_on=first, meta={"a": 1})
    shown = site.get(f"/rq/0/data/job/{second.id}.json").json
    assert (shown["depends_on"], json.loads(shown["metadata"])) == ([first.id], {"a": 1})


@pytest.mark.parametrize("order", ["asc", "dsc"])
@pytest.mark.parametrize("registry", ["queued", "failed"])
def test_each_job_is_on_one_page(site, queue, registry, order):
    jobs = [queue.enqueue("builtins.print", job_id=f"{queue.name}-{n}") for n in range(8)]
    for job in jobs if registry == "failed" else ():
        fail(queue, job)
    address = f"/rq/0/data/jobs/{queue.name}/{registry}/3/{order}"
    pages = [site.get(f"{address}/{page}.json").json["jobs"] for page in (1, 2, 3, 4)]
    assert list(map(len, pages)) == [3, 3, 2, 0]
    listed = [job["id"] for page in pages for job in page]
    assert listed == sorted((job.id for job in jobs), reverse=order == "dsc")


@pytest.mark.parametrize(
    "url",
    [
        "1/view/queues",
        "0/view/job/gone",
        "0/view/job/a:b",
        "0/data/jobs/q/other/8/asc/1.json",
        "0/data/jobs/q/queued/0/asc/1.json",
        "0/data/jobs/q/queued/8/asc/x.json",
    ],
)
def test_a_bad_address_is_not_found(site, url):
    assert site.get(f"/rq/{url}").status_code == 404


def test_an_action_that_does_not_apply_is_refused(site, queue):
    assert site.post(f"/rq/job/{queue.enqueue('builtins.print').id}/requeue").status_code == 409


def test_there_is_no_compact(site, queue):
    job = queue.enqueue("builtins.print")
    page = site.get(f"/rq/0/view/jobs/{queue.name}/queued/8/asc/1").text
    assert "Empty queue" in page
    assert "/compact" not in page
    assert site.post(f"/rq/queue/{queue.name}/compact").status_code == 404
    assert queue.job_ids == [job.id]
