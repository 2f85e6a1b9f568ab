"""Retirement, and what a session stores."""

import pytest

import takeback
from takeback.store.scripts import FORMAT
from takeback.transport.command import Command
from tests.support.waiting import wait_for
from tests.support.world import APP, TREE

WHO = {"agentId": "a", "sessionId": "1"}
LASTING = {"meta", "props", "links", "order", "stamps", "journal", "index:1", "names", "sweep"}


def redis_call(client, *args):
    return client.transport.send(Command(tuple(str(arg).encode() for arg in args), b"any"))


def keys(client):
    found = redis_call(client, "KEYS", f"{client.settings.namespace}:*")
    return {key.decode().partition("}:")[2]: key.decode() for key in found}


def busy_session(writer):
    writer.set_instance_properties("one", {"x": 1})
    writer.set_instance_properties("two", {"x": 1})
    writer.undo()
    writer.begin_transaction("left open")
    writer.remove_component("three")


def test_expiry_and_the_sweep_leave_nothing_of_a_dead_session(client, url, namespace):
    client.create_app(APP, TREE)
    busy_session(client.writer(APP, "a", "1"))
    session_keys = [key for name, key in keys(client).items() if name.startswith("session:")]
    assert len(session_keys) == 4
    assert all(redis_call(client, "PTTL", key) > 0 for key in session_keys)
    with takeback.connect(url, namespace=namespace, session_ttl=0.05) as brief:
        brief.writer(APP, "a", "1").heartbeat()
    tree = client.writer(APP, "b", "1").get_component_tree(lean=False)
    report = wait_for(lambda: (report := client.sweep()).retired and report)
    assert (report.retired, report.released) == (1, 3)
    assert client.last_sweep() == report
    assert keys(client).keys() == LASTING | {"lapsed"}
    assert redis_call(client, "PTTL", keys(client)["lapsed"]) > 0
    assert client.writer(APP, "b", "1").get_component_tree(lean=False) == tree


def test_a_session_whose_keys_have_expired_starts_afresh_without_the_sweep(client, url, namespace):
    client.create_app(APP, TREE)
    with takeback.connect(url, namespace=namespace, session_ttl=0.05) as brief:
        brief.writer(APP, "a", "1").remove_component("one")
    wait_for(lambda: not any(name.startswith("session:") for name in keys(client)))
    writer = client.writer(APP, "a", "1")
    writer.set_instance_properties("right", {"x": 1})
    assert [lock.path[-1] for lock in client.list_locks(APP)] == ["right"]
    assert len(writer.list_transactions().committed) == 1


def test_a_disconnect_leaves_nothing(client):
    client.create_app(APP, TREE)
    writer = client.writer(APP, "a", "1")
    busy_session(writer)
    aborted = writer.list_transactions().open
    answer = {"ok": True, "released": 3, "swept": True, "txId": aborted.tx_id, "kept": 1}
    assert writer.call("disconnect") == answer
    assert writer.call("disconnect") == {"ok": True, "released": 0, "swept": False}
    assert keys(client).keys() == LASTING - {"sweep"}


@pytest.mark.parametrize(
    "tool", ["heartbeat", "get_component_tree", "list_archives", "list_history"]
)
def test_any_call_renews_the_session_but_an_onlooker_does_not(client, tool):
    client.create_app(APP, TREE)
    writer = client.writer(APP, "a", "1")
    writer.remove_component("one")
    (before,), (lock,) = client.list_writers(APP), client.list_locks(APP)
    assert client.list_transactions(APP, "a", "1").committed
    assert client.list_writers(APP) == [before]
    wait_for(
        lambda: writer.call(tool) and client.list_writers(APP)[0].expires_at > before.expires_at
    )
    assert client.list_locks(APP) == [lock]


def test_the_sweep_spares_what_is_alive_and_frees_what_has_ended(url, namespace):
    with takeback.connect(url, namespace=namespace, lock_ttl=0.01) as client:
        client.create_app(APP, TREE)
        writer = client.writer(APP, "a", "1")
        writer.remove_component("one")
        wait_for(lambda: client.sweep().released)
        assert "locks" not in keys(client)
        assert writer.undo()


def test_bare_stacks_are_swept_with_no_app(url, namespace):
    with takeback.connect(url, namespace=namespace, session_ttl=0.01) as client:
        client.stacks("never created").begin(WHO, "t")
        assert client.list_apps() == []
        wait_for(lambda: client.sweep().retired)
        assert keys(client).keys() == {"sweep"}


def test_deleting_an_app_leaves_no_key_and_frees_its_name(real_client):
    client = real_client
    assert client.create_app(APP, TREE) and not client.create_app(APP, {"id": "other"})
    busy_session(client.writer(APP, "a", "1"))
    for number in range(600):  # more than one batch
        client.writer(APP, "many", str(number)).begin_transaction("open")
    assert client.list_apps() == [APP]
    assert client.delete_app(APP) and not client.delete_app(APP)
    assert keys(client) == {}
    client.create_app(APP, TREE)
    assert client.writer(APP, "a", "1").list_transactions().committed == []


def test_receipts_are_bounded_but_cover_the_recent_requests(real_client):
    real_client.create_app(APP, TREE)
    writer = real_client.writer(APP, "a", "1")
    writer.remove_component("two")
    released = writer.release_locks(request_id="old")
    script = real_client._store.scripts["transition"]
    request = {"verb": "release", "writer": "a:1", "fingerprint": "f"}
    slot = real_client._store.keyspace(APP)

    def flood(tag):
        commands = [script.command(slot, {**request, "id": f"{tag}{n}"}) for n in range(20_000)]
        real_client.transport.send_all(commands)

    flood("first")
    assert writer.release_locks(request_id="old") == released
    flood("second")
    stored = keys(real_client)
    sizes = [
        redis_call(real_client, "HLEN", stored[f"session:a:1{end}"]) for end in ("", ":earlier")
    ]
    assert sum(sizes) < 20_100
    assert redis_call(real_client, "PTTL", stored["session:a:1"]) > 0
    assert writer.undo()


@pytest.mark.parametrize("key", ["meta", "session:a:1", "archive"])
def test_data_from_a_newer_version_is_refused(client, key):
    client.create_app(APP, TREE)
    writer = client.writer(APP, "a", "1")
    saved = writer.save_transaction(writer.remove_component("one").tx_id)
    stored = keys(client)[f"archive:{saved.archive_id}" if key == "archive" else key]
    redis_call(client, "HSET", stored, "format", FORMAT + 1)
    answer = writer.call("replay_transaction", {"archiveId": saved.archive_id})
    assert answer["reason"] == "unsupported-format"


def test_a_large_value_is_stored_apart_and_goes_when_its_property_or_component_does(client):
    client.create_app(APP, {"id": "root", "items": [{"id": "grid", "a": "a" * 5000}]})
    writer, props = client.writer(APP, "a", "1"), keys(client)["props"]
    writer.set_instance_properties("grid", {"b": "b" * 5000, "c": "c" * 5000})
    assert redis_call(client, "HSTRLEN", props, "grid") < 100
    writer.set_instance_properties("grid", {"b": "small"})
    assert redis_call(client, "HLEN", props) == 4
    writer.remove_component("grid")
    assert redis_call(client, "HKEYS", props) == [b"root"]
