"""What a real worker makes of each kind of job."""

import pickle
import re
import signal
import socket
import zlib
from datetime import timedelta

import pytest
from rq import Callback, Queue, Worker
from rq.command import send_shutdown_command
from rq.suspension import resume, suspend
from rq.webhook import Webhook

from takeback import Scope
from takeback.jobs.queue import REPLAY_JOB
from takeback_workers.worker import rq_worker
from tests.support.hosting import HostedTree, hosting
from tests.support.waiting import wait_for
from tests.worker.shop import ROOT


def test_a_replay_and_a_refusal_are_both_finished_jobs_that_tell_their_outcome(shop):
    applied, refused = shop.writer.submit_replay(shop.archive_id), shop.writer.submit_replay("gone")
    shop.burst()

    tx_id = applied.wait(0).tx_id
    assert [each.tx_id for each in shop.writer.list_transactions().committed] == [tx_id]
    assert shop.labels() == ["Sale"]
    job = shop.rq.fetch_job(applied.job_id)
    assert job.description == f"Replay {shop.archive_id} on shop as reviewer/s2: txId {tx_id}"
    assert job.meta == {
        "app": "shop",
        "archiveId": shop.archive_id,
        "writer": {"agentId": "reviewer", "sessionId": "s2"},
        "txId": tx_id,
    }
    assert job.enqueued_at <= job.started_at <= job.ended_at

    job = shop.rq.fetch_job(refused.job_id)
    assert job.is_finished
    assert job.return_value()["reason"] == job.meta["refusal"]["reason"] == "archive-not-found"
    assert job.description.endswith(": refused, archive-not-found")
    assert {applied.job_id, refused.job_id} < set(shop.rq.finished_job_registry.get_job_ids())
    for key in shop.redis.keys(f"rq:*{applied.job_id}*"):
        assert 0 < shop.redis.ttl(key) <= shop.client.settings.job_result_ttl


def test_a_job_keeps_its_submitters_scope(shop):
    def submit(**scope):
        writer = shop.client.writer("shop", "reviewer", "s2", scope=Scope(**scope))
        return writer.submit_replay(shop.archive_id).job_id

    jobs = submit(apps=["shop"]), submit(subtree="elsewhere"), submit(apps=["shop", "source"])
    shop.burst()
    reasons = [shop.outcome(job_id).result.get("reason") for job_id in jobs]
    assert reasons == ["archive-not-found", "out-of-scope", None]


def test_the_documented_producer(shop, capsys):
    page = (ROOT / "docs/how-to/jobs.md").read_text()
    with_takeback, with_rq_alone = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    shop.client.create_app("preview")
    shop.start_worker()
    shop.wait_for_workers(1)
    names = {"redis_url": shop.url, "archive_id": shop.archive_id, "writer": shop.writer}
    exec(with_takeback, names)
    exec(with_rq_alone.replace('Queue("takeback"', f"Queue({shop.namespace!r}"), names)
    assert capsys.readouterr().out.split() == [
        shop.client.list_transactions(app, "reviewer", "s2").committed[0].tx_id
        for app in ("shop", "preview")
    ]


def test_a_job_id_gets_its_first_answer_or_a_clear_refusal(shop):
    shop.start_worker()
    job_id = f"{shop.namespace}-job"
    first = shop.outcome(shop.enqueue(job_id=job_id).id).result
    other_archive = shop.archive("Other")
    shop.writer.disconnect()
    shop.writer.delete_archive(shop.archive_id)

    assert shop.outcome(shop.enqueue(job_id=job_id).id).result == first
    shop.rq.push_job_id(job_id)
    wait_for(lambda: not shop.rq.count)
    assert shop.outcome(job_id).result == first
    reused = shop.outcome(shop.enqueue(job_id=job_id, archive_id=other_archive).id)
    assert (reused.status, reused.result["reason"]) == ("finished", "request-id-reused")
    assert "txId" not in shop.rq.fetch_job(job_id).meta
    assert shop.labels() == ["Sale"]


class _Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_what_can_never_run_fails_visibly_and_runs_nothing(shop, tmp_path):
    marker = tmp_path / "ran"

    def garbled(**fields):
        job = shop.enqueue()
        shop.redis.hset(job.key, mapping=fields)
        return job

    causes = {
        Queue(shop.namespace, shop.redis).enqueue(REPLAY_JOB, _Touch(marker)): "not RQ's JSON",
        shop.rq.enqueue("os.mkdir", str(marker)): "'os.mkdir' is not a Takeback job",
        shop.rq.enqueue("takeback_workers.jobs.perform"): "is not a Takeback job",
        shop.rq.enqueue(REPLAY_JOB, "shop"): "keyword arguments",
        shop.rq.enqueue(REPLAY_JOB, app="shop"): "archive_id: Field required",
        shop.enqueue(id_map=[]): "id_map",
        shop.enqueue(client="x"): "client: Extra inputs",
        garbled(data=b"\xff\x00"): "not RQ's JSON",
        garbled(data=zlib.compress(b"[" * 100_000)): "not RQ's JSON",
        garbled(data=b"[[], null, [], {}]"): "is not a Takeback job",
        garbled(data=f'["{REPLAY_JOB}", null, [], 7]'): "keyword arguments",
        garbled(created_at="yesterday"): "garbled",
        garbled(result_ttl="soon"): "garbled",
    }
    shop.redis.rpush(shop.rq.key, "no-such-job", b"\xff:")
    healthy = garbled(meta=pickle.dumps(_Touch(marker)), result_ttl=10**30, timeout=10**30)
    shop.burst()

    for job, cause in causes.items():
        state = shop.outcome(job.id)
        assert (state.status, state.result) == ("failed", None)
        assert cause in state.error
    assert shop.jobs.overview().failed == len(causes)
    assert shop.outcome(healthy.id).result["ok"]
    assert not marker.exists()
    assert "Traceback" not in shop.log()


def test_the_dependents_of_a_job_whose_result_is_not_kept_run(shop):
    first = shop.enqueue(result_ttl=0)
    dependent = shop.enqueue(depends_on=first)
    shop.burst()
    assert shop.outcome(dependent.id).result["ok"]
    assert not shop.redis.exists(first.key)


def test_dependents_run_though_the_worker_died_as_it_finished_their_parent(shop, monkeypatch):
    dependent = shop.enqueue(depends_on=shop.enqueue(result_ttl=0))
    worker = rq_worker.Worker(shop.client)
    monkeypatch.setattr(worker._transitions, "_queue_dependents", lambda: None)
    worker._take_one()
    assert dependent.get_status() == "deferred"
    shop.burst()
    assert shop.outcome(dependent.id).result["ok"]


def test_the_ids_of_a_producer_on_rq_2(shop, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("rq.job.validate_job_id", lambda job_id: None)
        shop.enqueue(job_id="order 7/é", depends_on=shop.enqueue(job_id="order.6"))
    shop.burst()
    for job_id in ("order.6", "order 7/é"):
        assert shop.writer.get_job(job_id).result["ok"]
    assert shop.labels() == ["Sale", "Sale"]


def test_a_garbled_dependent_does_not_end_the_worker(shop):
    first = shop.enqueue()
    shop.redis.hset(shop.enqueue(depends_on=first).key, "created_at", "yesterday")
    last = shop.enqueue()
    shop.burst()
    assert [shop.outcome(job.id).result["ok"] for job in (first, last)] == [True, True]


def test_callbacks_and_webhooks_never_run(shop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        # Importing `this` prints a poem.
        hooks = {name: Callback("this.s") for name in ("on_success", "on_failure", "on_stopped")}
        hooks["webhooks"] = [Webhook(url, "finished"), Webhook(url, "failed")]
        good, bad = shop.enqueue(**hooks), shop.enqueue(archive_id=None, **hooks)
        shop.burst()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [shop.outcome(job.id).status for job in (good, bad)] == ["finished", "failed"]
    assert "Zen" not in shop.log()
    assert not shop.redis.hexists(bad.key, "failure_callback_name")


def test_rqs_options(shop):
    first = shop.enqueue(release_locks=True, meta={"ticket": 7}, result_ttl=-1)
    dependent = shop.enqueue(app="missing", depends_on=first, result_ttl=50)
    later = shop.rq.enqueue_in(timedelta(seconds=1), "takeback_workers.jobs.sweep")
    shop.burst()
    assert first.get_meta()["ticket"] == 7
    assert shop.redis.ttl(first.key) == -1
    assert shop.client.list_locks("shop") == []
    assert shop.outcome(dependent.id).result["reason"] == "unknown-app"
    assert 0 < shop.redis.ttl(dependent.key) <= 50
    assert shop.jobs.status(later.id).status == "finished"


def test_rq_can_list_suspend_and_stop_it(shop):
    process = shop.start_worker()
    shop.outcome(shop.enqueue().id)
    (worker,) = Worker.all(queue=shop.rq, serializer="json")
    assert (worker.pid, worker.failed_job_count) == (process.pid, 0)
    assert worker.successful_job_count >= 1

    suspend(shop.redis)
    try:
        job = shop.enqueue()
        assert shop.jobs.status(job.id, wait=0.6).status == "queued"
    finally:
        resume(shop.redis)
    assert shop.outcome(job.id).status == "finished"

    send_shutdown_command(shop.redis, worker.name)
    assert process.wait(10) == 0
    assert shop.jobs.overview().workers == 0


def test_a_job_waits_for_its_host_without_holding_up_others(shop):
    target = HostedTree({"id": "root"})
    with hosting(shop.url, "page", target, namespace=shop.namespace):
        pass
    waiting, other = shop.enqueue(app="page"), shop.enqueue()
    shop.start_worker()
    assert shop.outcome(other.id).result["ok"]
    assert shop.jobs.status(waiting.id).status in ("queued", "started")
    with hosting(shop.url, "page", target, namespace=shop.namespace):
        assert shop.outcome(waiting.id).result["ok"]
    assert len(target.items["root"]) == 1


def test_a_job_whose_host_stays_away_fails_and_can_be_requeued(shop):
    target = HostedTree({"id": "root"})
    with hosting(shop.url, "page", target, namespace=shop.namespace):
        pass
    job = shop.enqueue(app="page")
    shop.burst(job_retry_timeout=0.2)
    state = shop.outcome(job.id)
    assert state.status == "failed"
    assert "Gave up" in state.error

    job.refresh()
    job.requeue()
    with hosting(shop.url, "page", target, namespace=shop.namespace):
        shop.burst()
    assert shop.outcome(job.id).result["ok"]
    assert shop.jobs.overview().failed == 0


def test_a_job_past_its_time_limit_fails(shop):
    job = shop.enqueue(job_timeout=1)
    shop.burst(fault="hang")
    state = shop.outcome(job.id)
    assert state.status == "failed"
    assert "timeout" in state.error
    assert shop.labels() == []


def test_three_workers_sweep_once_per_interval_and_leave_no_pile(shop):
    workers = [shop.start_worker(sweep_interval=0.2) for _ in range(3)]
    shop.wait_for_workers(3)
    (job_id,) = wait_for(shop.rq.finished_job_registry.get_job_ids)
    job = shop.rq.fetch_job(job_id)
    wait_for(lambda: len(job.results()) >= 8)
    ends = [result.created_at.timestamp() for result in job.results()]
    # Each sweep is queued an interval after the last, and ends before the next is queued.
    assert ends[0] - ends[-1] >= 0.2 * (len(ends) - 2)
    assert shop.client.last_sweep().apps == 2

    for worker in workers:
        worker.send_signal(signal.SIGTERM)
    assert [worker.wait(10) for worker in workers] == [0, 0, 0]
    assert shop.rq.finished_job_registry.get_job_ids() == [job_id]
    assert len(shop.redis.keys(f"rq:*{job_id}*")) == 2


def test_users_text_sends_no_control_codes_to_the_log(shop):
    shop.enqueue(agent_id="a\x1b[2J\nforged line")
    shop.burst()
    assert "a\\u001b[2J\\u000aforged line" in shop.log()


def test_a_worker_refuses_memory(shop):
    assert shop.start_worker(redis_url="memory://").wait(30) == 2
    assert "cannot reach memory://" in shop.log()


def test_the_longest_job_ids_are_applied_once_each(shop):
    for _ in range(2):
        jobs = [shop.enqueue(job_id=shop.namespace.ljust(254, "x") + last) for last in "ab"]
        shop.burst()
        assert all(shop.outcome(job.id).result["ok"] for job in jobs)
        assert shop.labels() == ["Sale", "Sale"]


def test_a_job_is_read_by_its_id_from_any_app(shop):
    job = shop.writer.submit_replay(shop.archive_id)
    assert shop.client.writer("source", "other", "s").get_job(job.job_id).status == "queued"


def test_a_hang_up_stops_a_worker_cleanly(shop):
    worker = shop.start_worker()
    shop.wait_for_workers(1)
    worker.send_signal(signal.SIGHUP)
    assert (worker.wait(30), shop.jobs.overview().workers) == (0, 0)
