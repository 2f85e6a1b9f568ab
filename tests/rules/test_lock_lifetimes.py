"""How long a lock lasts, and what a writer learns who meets one."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import takeback
from tests.support.waiting import wait_for
from tests.support.world import APP, TREE

SET, ARGS = "set_instance_properties", {"id": "one", "properties": {"x": 1}}


def test_locks_end_when_their_open_transaction_times_out(world):
    slow = world.connect(lock_ttl=0.05, transaction_timeout=0.3).writer(APP, "a", "1")
    slow.begin_transaction("slow")
    slow.call(SET, ARGS)
    wait_for(lambda: world.b.call(SET, ARGS)["ok"])
    assert world.client.list_transactions(APP, "a", "1").open is None


def test_after_a_commit_locks_last_only_for_lock_ttl(world):
    brief = world.connect(lock_ttl=0.05).writer(APP, "a", "1")
    with brief.transaction("brief"):
        brief.call(SET, ARGS)
    wait_for(lambda: world.b.call(SET, ARGS)["ok"])


@pytest.mark.parametrize("swept", [False, True])
def test_a_commit_after_the_session_ended_under_it_is_refused_once(world, swept):
    world.connect(session_ttl=0.3).writer(APP, "a", "1").begin_transaction("slow")
    wait_for(lambda: not world.client.list_writers(APP))
    if swept:
        world.client.sweep()
    reasons = [world.a.call("commit_transaction")["reason"] for _ in range(2)]
    assert reasons == ["transaction-timed-out", "no-open-transaction"]


def test_locks_can_end_with_their_transaction(world):
    world.client.configure_app(APP, locks="transaction")
    written = world.a.set_instance_properties("one", {"x": 1})
    for tool, args in (("undo", {}), ("redo", {}), ("revert_transaction", {"txId": written.tx_id})):
        assert world.locks() == set()
        assert world.a.call(tool, args)["ok"]
    for ending in ("commit", "abort", "rollback"):
        assert world.locks() == set()
        world.a.begin_transaction("open")
        world.a.call(SET, ARGS)
        world.refused(world.b, SET, ARGS, reason="conflict")
        assert world.a.call(f"{ending}_transaction")["ok"]
    assert world.b.call(SET, ARGS)["ok"]
    world.client.configure_app(APP, locks="session")
    world.b.call(SET, ARGS)
    assert world.locks() == {("b", "one")}


def test_an_app_is_created_with_its_rule_for_locks(client):
    client.create_app(APP, TREE, locks="transaction")
    assert not client.create_app(APP, TREE)
    assert all(client.writer(APP, agent, "1").call(SET, ARGS)["ok"] for agent in "ab")


@pytest.mark.parametrize("settings", [{"locks": "never"}, {"journal_max_bytes": -1}])
def test_bad_settings_for_an_app_are_refused(client, settings):
    client.create_app(APP, TREE)
    with pytest.raises(takeback.Refused, match=f"invalid-arguments.*{next(iter(settings))}"):
        client.configure_app(APP, **settings)
    with pytest.raises(takeback.Refused, match="unknown-app"):
        client.configure_app("other", locks="session")


def test_a_conflict_and_the_list_of_locks_say_when_the_lock_ends(world):
    world.a.call(SET, ARGS)
    expires_at = world.refused(world.b, SET, ARGS, reason="conflict")["expiresAt"]
    assert expires_at / 1000 - time.time() == pytest.approx(world.client.settings.lock_ttl, abs=60)
    assert world.b.call("list_locks")["locks"] == [
        {
            "writer": {"agentId": "a", "sessionId": "1"},
            "path": ["root", "left", "one"],
            "expiresAt": expires_at,
        }
    ]


def test_a_writer_can_wait_for_a_lock(world):
    world.a.call(SET, ARGS)
    world.refused(world.client.writer(APP, "b", "1", lock_wait=0.05), SET, ARGS, reason="conflict")
    patient = world.client.writer(APP, "b", "1", lock_wait=60)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(patient.call, SET, ARGS, request_id="r")
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        world.a.release_locks()
        assert waiting.result()["ok"]
    assert patient.call(SET, ARGS, request_id="r") == waiting.result()
    assert len(patient.list_transactions().committed) == 1
