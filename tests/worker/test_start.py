"""A worker whose connection is cut while it starts."""

import pytest
import redis

import takeback
from takeback_workers import worker


def start(redis_url, namespace, monkeypatch, cuts, **settings):
    """Returns how often the worker set out."""
    tries, beat = [], worker.Worker._beat

    def cut_at_first(self, sweeping):
        if self not in tries:
            tries.append(self)
        if len(tries) <= cuts:
            raise redis.ConnectionError("Connection closed by server.")
        beat(self, sweeping=sweeping)

    monkeypatch.setattr(worker.Worker, "_beat", cut_at_first)
    monkeypatch.setattr("takeback_workers.worker.rq_worker.endings", tuple)
    with takeback.connect(redis_url, namespace=namespace, **settings) as client:
        worker.run(client, burst=True)
    return len(tries)


def test_it_tries_again(redis_url, namespace, monkeypatch):
    assert start(redis_url, namespace, monkeypatch, cuts=2, retry_timeout=60) == 3


def test_it_gives_up_after_retry_timeout(redis_url, namespace, monkeypatch):
    with pytest.raises(takeback.Unavailable, match="out of reach: Connection closed"):
        start(redis_url, namespace, monkeypatch, cuts=1000, retry_timeout=0.3)
