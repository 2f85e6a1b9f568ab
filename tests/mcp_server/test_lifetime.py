"""The stdio process as a writer: kept alive, swept, resumed."""

import signal
import subprocess

import pytest

import takeback
from tests.mcp_server.clients import Piped, takeback_command
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for

SET = {"id": "root", "properties": {"cls": "dark"}}


@pytest.fixture
def apps(real_client):
    real_client.create_app("one")
    real_client.create_app("two")
    return ["one", "two"]


def outlast_a_session(settings, app):
    """Returns once a session that began now, and was left idle, has ended."""
    with takeback.connect(**settings) as client:
        client.writer(app, "idle", "s1").begin_transaction("nothing")
        wait_for(lambda: client.list_transactions(app, "idle", "s1").open is None)


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_clean_exit_sweeps_the_writer_in_every_app(settings, real_client, apps, ending):
    with Piped(settings) as server:
        for app in apps:
            server("set_instance_properties", app=app, **SET)
            assert real_client.list_writers(app)[0].writer.agent_id == "mcp"
        assert server.end(ending) == ""
    for app in apps:
        assert real_client.list_writers(app) == real_client.list_locks(app) == []
        assert real_client.writer(app, "a", "s").get_component_tree(lean=False).tree["cls"]


def test_two_processes_of_one_agent_are_two_writers(settings, shop):
    named = {**settings, "agent_id": "planner"}
    with Piped(named) as first, Piped(named) as second:
        first("set_instance_properties", **SET)
        assert second("undo")["reason"] == "nothing-to-undo"
        assert second("set_instance_properties", **SET)["heldBy"]["agentId"] == "planner"


def test_a_named_session_gives_up_its_locks_and_keeps_its_stacks(settings, real_client, shop):
    named = {**settings, "agent_id": "planner", "session_id": "monday"}
    with Piped(named) as server:
        tx_id = server("set_instance_properties", **SET)["txId"]
        server("begin_transaction", name="unfinished")
        server("remove_component", componentId="title")
        server.end()
    assert real_client.list_locks("shop") == []
    with Piped(named) as server:
        assert server("rollback_transaction")["reverted"] == 1
        assert server("undo")["txId"] == tx_id


def test_an_idle_writer_is_kept_alive_in_every_app(settings, apps):
    settings = {**settings, "session_ttl": 1.5}
    with Piped(settings) as server:
        for app in apps:
            server("set_instance_properties", app=app, **SET)
        outlast_a_session(settings, "one")
        assert all(server("undo", app=app)["ok"] for app in apps)


def test_a_resumed_session_is_kept_alive_before_it_is_used(settings, real_client, apps):
    real_client.writer("two", "mcp", "monday").call("set_instance_properties", SET)
    first_expiry = real_client.list_writers("two")[0].expires_at
    settings = {**settings, "session_ttl": 1.5}
    with Piped({**settings, "session_id": "monday"}) as server:
        wait_for(lambda: real_client.list_writers("two")[0].expires_at != first_expiry)
        outlast_a_session(settings, "two")
        assert server("undo", app="two")["ok"]


def test_a_waiting_call_does_not_hold_up_the_exit(settings, shop):
    archive_id = shop.save_transaction(shop.remove_component("title").tx_id).archive_id
    with Piped(settings) as server:
        job_id = server("submit_replay", archiveId=archive_id)["jobId"]
        server.start("get_job", number=2, jobId=job_id, wait=3600)
        assert server("get_job", jobId=job_id, wait=0.1)["status"] == "queued"
        server.end()


def test_calls_sent_just_before_the_end_of_input_are_answered(settings, shop):
    with Piped(settings, "--app", "shop") as server:
        for number in range(50):
            server.start("create_component", number, parentId="root", config={"id": str(number)})
        server.process.stdin.close()
        answers = [server.receive()["result"]["structuredContent"] for _ in range(50)]
        server.end()
    assert sorted(int(answer["id"]) for answer in answers) == list(range(50))


def test_a_client_that_stops_reading_does_not_hold_up_the_exit(settings, real_client, shop):
    with Piped(settings) as server:
        server("set_instance_properties", id="title", properties={"text": "x" * 2**20})
        server.start("get_component_tree", lean=False)
        server.process.stdout.read(1)
        server.end(signal.SIGTERM)
    assert real_client.list_writers("shop") == []


def test_a_client_that_dies_leaves_no_writer(settings, real_client, shop):
    with Piped(settings) as server:
        server.process.stdout.close()
        server.start("set_instance_properties", **SET)
        wait_for(lambda: real_client.list_writers("shop"))
        server.end()
    assert real_client.list_writers("shop") == []


def test_an_exit_without_redis_says_what_is_left(tmp_path):
    with RedisServer(tmp_path) as redis, takeback.connect(redis.url) as client:
        client.create_app("shop")
        with Piped({"redis_url": redis.url, "retry_timeout": 0.05}) as server:
            server("set_instance_properties", **SET)
            redis.kill()
            assert "left to expire" in server.end()


def test_input_may_be_a_file(settings):
    ended = takeback_command(settings, "mcp", stdin=subprocess.DEVNULL)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"", b"")


def test_a_bad_name_is_refused_at_the_start(settings):
    ended = takeback_command({**settings, "session_id": "s" * 300}, "mcp", input=b"")
    assert ended.returncode == 2
    assert b"session_id must be" in ended.stderr


@pytest.mark.parametrize("session", [{}, {"session_id": "monday"}])
def test_a_job_keeps_locks_only_while_its_submitter_is_there(settings, real_client, shop, session):
    created = shop.create_component("root", {"ntype": "label"})
    archive_id = shop.save_transaction(created.tx_id).archive_id
    shop.release_locks()
    with Piped(settings | session) as server:
        server("submit_replay", archiveId=archive_id)
        takeback_command(settings, "worker", "--burst")
        assert len(real_client.list_locks("shop")) == 1
        job_id = server("submit_replay", archiveId=archive_id)["jobId"]
        server.end()
    takeback_command(settings, "worker", "--burst")
    assert shop.call("get_job", {"jobId": job_id})["result"]["ok"]
    assert real_client.list_locks("shop") == []
