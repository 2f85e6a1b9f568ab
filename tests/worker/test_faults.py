"""Killed, paused and stopped workers, and a Redis that restarts or is full."""

import os
import signal

import pytest
from rq import Worker

import takeback
from takeback_workers.worker.rq_worker import MAX_WORKERS_LOST
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for
from tests.worker.shop import Shop


def _applied_once(shop, job):
    state = shop.outcome(job.id)
    assert state.status == "finished"
    assert [each.tx_id for each in shop.writer.list_transactions().committed] == [
        state.result["txId"]
    ]
    assert shop.labels() == ["Sale"]
    assert len(job.results()) == 1


def _paused_on_a_job(shop):
    job, paused = shop.enqueue(), shop.start_worker(fault="pause")
    assert os.WIFSTOPPED(os.waitpid(paused.pid, os.WUNTRACED)[1])
    return job, paused


def _wake_and_stop(shop, paused):
    paused.send_signal(signal.SIGCONT)
    wait_for(lambda: "outcome is dropped" in shop.log())
    paused.terminate()
    assert paused.wait(10) == 0


def test_a_killed_workers_job_is_finished_by_another_under_default_settings(shop):
    job = shop.enqueue()
    assert shop.start_worker(fault="die before").wait(30) == -signal.SIGKILL
    assert shop.jobs.status(job.id).status == "started"
    shop.start_worker()
    # RQ's own clean-up, which any client may run, must not fail the job meanwhile.
    wait_for(lambda: shop.rq.started_job_registry.count == 0, timeout=15)
    _applied_once(shop, job)
    shop.wait_for_workers(1)


def test_a_worker_killed_after_the_replay_does_not_have_it_applied_twice(shop):
    job = shop.enqueue()
    assert shop.start_worker(fault="die after").wait(30) == -signal.SIGKILL
    assert shop.labels() == ["Sale"]
    shop.expire_lease(job.id)
    shop.burst()
    _applied_once(shop, job)


def test_a_worker_killed_before_it_started_the_job_it_took(shop):
    job = shop.enqueue()
    shop.redis.lmove(shop.rq.key, shop.rq.intermediate_queue_key)
    shop.burst()
    _applied_once(shop, job)


def test_a_job_that_keeps_killing_workers_fails(shop):
    job = shop.enqueue()
    shop.redis.hset(job.key, "takeback_lost", MAX_WORKERS_LOST - 1)
    assert shop.start_worker(fault="die before").wait(30) == -signal.SIGKILL
    shop.expire_lease(job.id)
    shop.burst()
    state = shop.outcome(job.id)
    assert state.status == "failed"
    assert f"{MAX_WORKERS_LOST} workers died" in state.error


def test_a_slow_job_keeps_its_lease(shop):
    job = shop.enqueue()
    shop.start_worker(fault="hang")
    (lease,) = wait_for(lambda: shop.redis.keys(f"rq:execution:{job.id}:*"), timeout=30)
    first_deadline = shop.redis.pexpiretime(lease)
    wait_for(lambda: shop.redis.pexpiretime(lease) > first_deadline)
    (worker,) = Worker.all(queue=shop.rq, serializer="json")
    assert (worker.get_state(), worker.get_current_job_id()) == ("busy", job.id)
    assert shop.jobs.overview().started == 1


def test_a_paused_worker_that_wakes_applies_nothing_more(shop):
    job, paused = _paused_on_a_job(shop)
    shop.expire_lease(job.id)
    shop.burst()
    _wake_and_stop(shop, paused)
    _applied_once(shop, job)


def test_a_paused_worker_cannot_apply_what_its_successor_reported_as_refused(shop):
    job, paused = _paused_on_a_job(shop)
    rival = shop.client.writer("shop", "rival", "s9")
    rival.set_instance_properties("root", {"busy": True})
    shop.expire_lease(job.id)
    shop.burst()
    rival.release_locks()
    _wake_and_stop(shop, paused)
    assert shop.outcome(job.id).result["reason"] == "conflict"
    assert shop.labels() == []


def test_a_paused_worker_cannot_apply_what_was_refused_for_want_of_an_app(shop):
    job, paused = _paused_on_a_job(shop)
    shop.client.delete_app("shop")
    shop.expire_lease(job.id)
    shop.burst()
    shop.client.create_app("shop", policy="faults")
    _wake_and_stop(shop, paused)
    assert shop.outcome(job.id).result["reason"] == "unknown-app"
    assert shop.labels() == []


def test_a_paused_worker_cannot_apply_what_was_refused_for_want_of_memory(tmp_path, namespace):
    with RedisServer(tmp_path / "redis") as server, Shop(server.url, namespace, tmp_path) as shop:
        job, paused = _paused_on_a_job(shop)
        shop.expire_lease(job.id)
        server.client().config_set("maxmemory", 1)
        shop.burst()
        server.client().config_set("maxmemory", 0)
        shop.writer.disconnect()
        _wake_and_stop(shop, paused)
        assert shop.outcome(job.id).result["reason"] == "out-of-memory"
        assert shop.labels() == []


def test_a_job_deleted_while_it_runs_stays_deleted(shop):
    job, paused = _paused_on_a_job(shop)
    job.delete()
    _wake_and_stop(shop, paused)
    assert shop.redis.keys(f"rq:*{job.id}*") == []
    assert shop.jobs.overview().started == 0


def test_sigterm_finishes_the_job_in_hand_and_takes_no_other(shop):
    job, following = shop.enqueue(), shop.enqueue()
    assert shop.start_worker(fault="terminate").wait(30) == 0
    _applied_once(shop, job)
    assert shop.rq.job_ids == [following.id]
    assert shop.jobs.overview().workers == 0


def test_a_worker_outlives_a_restart_of_redis(tmp_path, namespace):
    with RedisServer(tmp_path / "redis") as server, Shop(server.url, namespace, tmp_path) as shop:
        worker = shop.start_worker()
        wait_for(lambda: "listening" in shop.log(), timeout=30)
        server.kill()
        wait_for(lambda: "Waiting for the queue's Redis" in shop.log())
        server.start()
        job = shop.writer.submit_replay(shop.archive_id)
        _applied_once(shop, shop.rq.fetch_job(job.job_id))

        server.kill()
        worker.terminate()
        assert worker.wait(10) == 0
        assert "Traceback" not in shop.log()


def test_a_full_redis_still_gets_swept_and_drained(tmp_path, namespace):
    with RedisServer(tmp_path / "redis") as server, Shop(server.url, namespace, tmp_path) as shop:
        job = shop.enqueue()
        server.client().config_set("maxmemory", 1)
        with pytest.raises(takeback.Refused, match="out-of-memory"):
            shop.jobs.submit_replay(
                "x", app="a", agent_id="b", session_id="c", archive_id="d", id_map=None
            )
        shop.start_worker()
        assert shop.outcome(job.id).result["reason"] == "out-of-memory"
        assert shop.client.last_sweep()
