"""The producer's side, with no worker."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from rq.job import Job

import takeback
from takeback.jobs.queue import JobQueue, JobState, QueueOverview, was_left
from tests.support.servers import RedisServer

WORK = {"app": "a", "agent_id": "b", "session_id": "c", "archive_id": "d", "id_map": {"x": "y"}}


def test_a_job_submitted_many_times_at_once_is_queued_once(shop):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: shop.jobs.submit_replay(shop.namespace, **WORK), range(32)))
    assert shop.rq.job_ids == [shop.namespace]
    assert shop.jobs.status(shop.namespace) == JobState("queued")
    assert shop.jobs.overview() == QueueOverview(workers=0, queued=1, started=0, failed=0)


def test_an_id_in_use_is_refused_for_other_work(shop):
    shop.jobs.submit_replay(shop.namespace, **WORK)
    with pytest.raises(takeback.Refused, match="request-id-reused"):
        shop.jobs.submit_replay(shop.namespace, **{**WORK, "archive_id": "other"})


def test_losing_the_queue_after_a_replay_is_an_outage_and_no_failure(tmp_path):
    with RedisServer(tmp_path) as server, takeback.connect(server.url) as client:
        job = Job("landed", client.transport.queue_connection())
        assert not was_left(job)
        server.kill()
        with pytest.raises(takeback.Unavailable):
            was_left(job)


def test_only_this_queues_jobs_are_known(shop, redis_url):
    job = shop.enqueue()
    with takeback.connect(redis_url, namespace=f"{shop.namespace}-other") as other:
        assert JobQueue(other.transport, other.settings).status(job.id, wait=5) is None
    for unknown in ("missing", f"{job.id}:dependents", "", "é\ud800"):
        assert shop.jobs.status(unknown, wait=5) is None


def test_a_wait_may_be_longer_than_the_socket_timeout(shop, redis_url):
    job = shop.enqueue()
    with takeback.connect(redis_url, namespace=shop.namespace, socket_timeout=0.3) as client:
        began = time.monotonic()
        assert JobQueue(client.transport, client.settings).status(job.id, 0.8) == JobState("queued")
        assert time.monotonic() - began >= 0.8


def test_a_cancelled_job_has_failed(shop):
    job = shop.enqueue()
    job.cancel()
    assert shop.jobs.status(job.id, wait=30) == JobState(
        "failed", error="The job is canceled: no answer."
    )


def test_an_outage_is_not_an_unknown_job(tmp_path):
    with (
        RedisServer(tmp_path) as server,
        takeback.connect(server.url, retry_timeout=0.05) as client,
    ):
        queue = JobQueue(client.transport, client.settings)
        server.kill()
        for request in (
            lambda: queue.status("x"),
            lambda: queue.submit_replay("x", **WORK),
            queue.overview,
        ):
            with pytest.raises(takeback.Unavailable):
                request()


def test_in_memory_a_job_needs_no_worker(namespace):
    with takeback.connect(f"memory://{namespace}") as client:
        client.create_app("shop")
        writer = client.writer("shop", "a", "1")
        saved = writer.save_transaction(writer.create_component("root", {"ntype": "x"}).tx_id)
        replayed = writer.submit_replay(saved.archive_id).wait(timeout=1)
        assert writer.list_transactions().committed[-1].tx_id == replayed.tx_id
        with pytest.raises(takeback.Refused, match="archive-not-found"):
            writer.submit_replay("missing").wait(timeout=1)
