import json
import re

import pytest

import takeback
from takeback import Scope
from takeback.jobs.queue import JobQueue
from takeback.tools.registry import TOOLS
from takeback_workers.web.tokens import load_public_key, verify_token
from tests.support.hosting import HostedTree, hosting
from tests.support.waiting import wait_for

APP = ("--app", "shop")


def text_of(agent):
    return agent.get_instance_properties("one", ["text"]).properties["text"]


def set_text(agent, text):
    return agent.set_instance_properties("one", {"text": text}).tx_id


def archive_a_label(agent):
    created = agent.create_component("right", {"id": "new", "ntype": "label"})
    archive_id = agent.save_transaction(created.tx_id, "a label").archive_id
    agent.undo()
    agent.release_locks()
    return archive_id


def test_an_apps_life(cli, real_client):
    tree = {"id": "top", "items": [{"id": "a", "items": [{"id": "b", "text": "B"}]}, {"id": "c"}]}
    assert cli("app", "create", "shop", "--tree", "-", stdin=json.dumps(tree).encode()).code == 0
    assert cli("app", "create", "shop", "--json").json["created"] is False
    assert [(app["name"], app["components"]) for app in cli("app", "list", "--json").json] == [
        ("shop", 4)
    ]
    assert re.search(r"shop +in Redis +4", cli("app", "list").out)
    real_client.writer("shop", "x", "y").set_instance_properties("c", {"ntype": "button"})
    assert 'top\n├─ a\n│  └─ b "B"\n└─ c button  locked by x/y\n' in cli("app", "show", "shop").out
    assert cli("app", "show", "shop", "--root", "a", "--json").json["tree"] == tree["items"][0]

    assert cli("app", "delete", "shop", stdin=b"n\n").code == 1
    unanswered = cli("app", "delete", "shop")
    assert unanswered.code == 2
    assert "--yes" in unanswered.err
    assert real_client.list_apps() == ["shop"]
    assert cli("app", "delete", "shop", stdin=b"y\n").code == 0
    assert real_client.list_apps() == []
    assert cli("app", "delete", "shop", "--yes", "--json").json["reason"] == "unknown-app"


def test_a_hosted_app_without_its_host(cli, redis_url, namespace):
    with hosting(redis_url, "page", HostedTree({"id": "root"}), namespace=namespace):
        assert "\nroot\n" in cli("app", "show", "page").out
    assert "hosted, offline" in cli("app", "show", "page").out
    args = '{"id": "root", "properties": {"x": 1}}'
    outcome = cli("call", "set_instance_properties", args, "--app", "page", "--request-id", "r1")
    assert outcome.code == 3
    assert "--request-id r1" in outcome.err


def test_call_prints_the_answer_and_a_named_session_keeps_its_locks(cli, agent, real_client):
    write = ("call", "set_instance_properties", '{"id": "one", "properties": {"text": "Hi"}}', *APP)
    assert cli(*write).code == 0
    assert real_client.list_locks("shop") == []
    named = cli(*write, "--agent", "a", "--session", "s", "--request-id", "r")
    assert cli(*write, "--agent", "a", "--session", "s", "--request-id", "r") == named
    refused = cli(*write, "--agent", "b", "--session", "s")
    assert (refused.code, refused.json["heldBy"]) == (1, {"agentId": "a", "sessionId": "s"})
    assert cli("call", "undo", *APP, "--agent", "").json["reason"] == "no-writer-identity"
    assert cli("call", "get_component_tree", "-", *APP, stdin=b'{"depth": 1}').json["ok"]


def test_tools_lists_the_registry(cli):
    assert [tool["name"] for tool in cli("tools", "--json").json] == list(TOOLS)
    assert "move_component componentId, parentId, index?" in cli("tools").out
    for name, tool in TOOLS.items():
        assert tool.summary in cli("tools", name).out


def test_an_operators_revert_blocks_nobody_and_can_be_taken_back(cli, agent, real_client):
    tx_id = set_text(agent, "Bad")
    assert "conflict" in cli("revert", tx_id, *APP).err
    agent.disconnect()

    assert '~ one.text: "Bad" → "One"' in cli("revert", tx_id, *APP, "--dry-run").out
    assert text_of(agent) == "Bad"
    for command, text in ((("revert", tx_id), "One"), (("undo",), "Bad"), (("redo",), "One")):
        assert cli(*command, *APP).code == 0
        assert (text_of(agent), real_client.list_locks("shop")) == (text, [])

    set_text(agent, "Later")
    agent.release_locks()
    refused = cli("undo", *APP, "--json")
    assert (refused.code, refused.json["reason"]) == (1, "changed-since")
    assert cli("undo", *APP, "--force").code == 0


def test_a_command_releases_locks_unless_a_transaction_is_open(cli, agent, real_client):
    set_text(agent, "New")
    assert cli("redo", *APP, "--agent", "planner", "--session", "s1").code == 1
    assert len(real_client.list_locks("shop")) == 1
    assert cli("undo", *APP, "--agent", "planner", "--session", "s1").code == 0
    assert real_client.list_locks("shop") == []

    cli("call", "begin_transaction", '{"name": "two steps"}', *APP)
    cli("call", "remove_component", '{"componentId": "one"}', *APP)
    assert "transaction-already-open" in cli("undo", *APP).err
    assert len(real_client.list_locks("shop")) == 1
    assert cli("call", "commit_transaction", *APP).code == 0
    assert real_client.list_locks("shop") == []


def test_a_job_from_call_leaves_no_locks(cli, agent, real_client, spawn):
    args = json.dumps({"archiveId": archive_a_label(agent)})
    job_id = cli("call", "submit_replay", args, *APP, "--json").json["jobId"]
    assert spawn("worker", "--burst").wait(30) == 0
    assert cli("call", "get_job", json.dumps({"jobId": job_id})).json["result"]["ok"]
    assert real_client.list_locks("shop") == []


@pytest.mark.parametrize("command", ["undo", "redo", "revert", "replay"])
def test_a_retry_after_a_lost_reply_is_applied_once(cli, agent, real_client, monkeypatch, command):
    named = {
        "replay": [archive_a_label(agent)],
        "revert": [[set_text(agent, t) for t in "ABCD"][1]],
    }
    agent.undo()
    agent.undo()
    agent.release_locks()
    line = (
        command,
        *named.get(command, ()),
        *APP,
        "--agent",
        "planner",
        "--session",
        "s1",
        "--json",
    )
    real_call, answers = takeback.Writer.call, []

    def lose_the_reply_and_the_server(writer, *args, **options):
        if not answers:
            answers.append(real_call(writer, *args, **options))
        raise takeback.Unavailable("Redis has gone")

    with monkeypatch.context() as patch:
        patch.setattr(takeback.Writer, "call", lose_the_reply_and_the_server)
        patch.setattr(takeback.Writer, "step_aside", lose_the_reply_and_the_server)
        lost = cli(*line)
    request_id, tree = lost.json["requestId"], agent.get_component_tree(lean=False)
    assert lost.code == 3
    assert re.search(f"may not have been applied.*--request-id {request_id}", lost.err)
    assert real_client.list_locks("shop")

    assert cli(*line, "--request-id", request_id).json == answers[0]
    assert (agent.get_component_tree(lean=False), real_client.list_locks("shop")) == (tree, [])


def test_replay_with_and_without_a_worker(cli, agent, real_client, spawn):
    replay = ("replay", archive_a_label(agent), *APP)
    assert "+ new label  into left[1]" in cli(*replay, "--map", "right=left", "--dry-run").out
    assert "jobId" not in cli(*replay, "--json").json
    assert real_client.list_locks("shop") == []

    spawn("worker")
    wait_for(lambda: JobQueue(real_client.transport, real_client.settings).overview().workers, 30)
    answer = cli(*replay, "--json").json
    assert agent.get_job(answer["jobId"]).result["txId"] == answer["txId"]
    assert real_client.list_locks("shop") == []
    assert cli("undo", *APP, "--json").json["txId"] == answer["txId"]
    for request_id, routes in (("a b", ([], ["--direct"], [])), ("c", (["--direct"], []))):
        tries = [cli(*replay, "--json", "--request-id", request_id, *route) for route in routes]
        assert len({each.json["txId"] for each in tries}) == 1
    refused = cli("replay", "missing", *APP)
    assert refused.code == 1
    assert "archive-not-found" in refused.err
    assert "Nothing is wrong" in cli("status").out


def test_replay_does_not_wait_for_a_worker_that_was_killed(cli, agent, real_client, spawn):
    worker = spawn("worker")
    wait_for(lambda: JobQueue(real_client.transport, real_client.settings).overview().workers, 30)
    worker.kill()
    answer = cli("replay", archive_a_label(agent), *APP, "--json", "--timeout", 30).json
    assert answer["replayed"]
    spawn("worker", "--burst").wait(30)
    assert [entry.event for entry in agent.list_history().entries].count("replay") == 1


def test_history(cli, agent):
    first, second = set_text(agent, "A"), agent.move_component("one", "right").tx_id
    agent.remove_component("left")
    entries = cli("history", *APP, "--json", "--component", "one").json
    assert [entry["txId"] for entry in entries] == [second, first]
    assert len(cli("history", *APP, "--json", "--limit", 1).json) == 1
    assert re.search(rf"commit +{first} +planner/s1 +set text on one", cli("history", *APP).out)
    diff = cli("history", *APP, "--diff").out
    for change in ('~ one.text: "One" → "A"', "> one: left[0] → right[0]", "- left panel"):
        assert change in diff
    assert cli("history", *APP, "--agent", "nobody").out == "No entries.\n"


def test_a_narrow_terminal_keeps_ids_in_one_piece(cli, agent, monkeypatch):
    monkeypatch.setattr("takeback_workers.cli.terminal._WIDTH_OF_A_PIPE", 60)
    tx_id = set_text(agent, "A")
    archive_id = agent.save_transaction(tx_id, "a long name " * 10).archive_id
    assert tx_id in cli("history", *APP).out
    assert archive_id in cli("archive", "list").out


def test_an_archives_life(cli, agent):
    tx_id = set_text(agent, "Grüße")
    archive_id = cli("archive", "save", tx_id, *APP, "--name", "hello", "--json").json["archiveId"]
    other_id = archive_a_label(agent)
    assert len(cli("archive", "list", "--json").json) == 2
    assert len(cli("archive", "list", "--json", "--limit", 1).json) == 1
    assert "The newest 1 of 2." in cli("archive", "list", "--limit", 1).out
    assert re.search(rf"{archive_id} +hello +1 +0 +planner/s1", cli("archive", "list").out)
    assert '"text": "Grüße"' in cli("archive", "show", archive_id).out
    stored = cli("archive", "show", archive_id, "--json").json

    exported = cli("archive", "export", archive_id).out
    assert other_id in cli("archive", "export").out
    assert other_id not in exported
    assert cli("archive", "delete", archive_id, stdin=b"\n").code == 1
    assert cli("archive", "delete", archive_id, "--yes").code == 0
    assert cli("archive", "show", archive_id).code == 1
    imported = cli("archive", "import", "-", "--json", stdin=exported.encode("utf-16"))
    assert imported.json == {"ok": True, "archiveIds": [archive_id], "stored": 1}
    assert cli("archive", "show", archive_id, "--json").json == stored


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_tree_file_as_windows_saves_it(cli, tmp_path, encoding):
    path = tmp_path / "tree.json"
    path.write_text('{\n"id": "root",\n"text": "Grüße"\n}\n', encoding, newline="\r\n")
    assert cli("app", "create", "shop", "--tree", path).code == 0
    assert cli("app", "show", "shop", "--json").json["tree"] == {"id": "root", "text": "Grüße"}


def test_status_and_sweep(cli, agent):
    set_text(agent, "A")
    report = cli("status", "--json")
    assert report.code == 0
    assert (report.json["apps"], report.json["sessions"], report.json["locks"]) == (1, 1, 1)
    assert report.json["lastSweep"] is None
    assert "No worker is up" in report.json["problems"][0]

    assert cli("sweep").out.startswith("Swept 1 app: 0 sessions retired")
    agent.submit_replay("any")
    stuck = cli("status")
    assert stuck.code == 1
    assert "Problem: No worker is up" in stuck.out
    assert cli("status", "--json").json["lastSweep"]["apps"] == 1


def test_the_embedded_server_stops_and_keeps_its_data(cli, monkeypatch):
    monkeypatch.delenv("TAKEBACK_REDIS_URL")
    try:
        assert cli("app", "create", "shop").code == 0
        assert cli("stop").out.startswith("Stopped")
        assert cli("stop").out.startswith("No embedded server")
        with takeback.connect() as user:
            assert user.list_apps() == ["shop"]
            refused = cli("stop")
            assert refused.code == 1
            assert "in use (1 connection)" in refused.err
            assert takeback.embedded.running(user.settings.data_dir)
            assert cli("stop", "--force").out.startswith("Stopped")
            assert not takeback.embedded.running(user.settings.data_dir)
    finally:
        cli("stop", "--force")


def test_a_token_is_signed_with_a_new_key(cli, tmp_path):
    key = tmp_path / "agents.key"
    public = cli("token", "keygen", key).out
    assert key.stat().st_mode & 0o777 == 0o600
    assert cli("token", "keygen", key).code == 2
    assert (
        verify_token(
            cli("token", "sign", "planner", "--key", key).out.strip(), load_public_key(public)
        ).agent_id
        == "planner"
    )
    wrong_half = cli("token", "sign", "planner", "--key", "-", stdin=public.encode())
    assert wrong_half.code == 2
    assert "private key" in wrong_half.err


def test_a_token_with_a_scope(cli, tmp_path):
    public = load_public_key(cli("token", "keygen", key := tmp_path / "key.pem").out)
    limits = ("--app", "a-*", "--app", "b", "--subtree", "side", "--read-only")
    token = cli("token", "sign", "planner", "--key", key, *limits).out.strip()
    assert verify_token(token, public).scope == Scope(["a-*", "b"], "side", read_only=True)
    assert "patterns" in cli("token", "sign", "planner", "--key", key, "--app", "").err


def test_sharing_an_archive(cli, agent):
    archive_id = agent.save_transaction(agent.remove_component("one").tx_id).archive_id
    for options, shared in [((), True), (("--stop",), False)]:
        assert cli("archive", "share", archive_id, *options).code == 0
        assert agent.get_archive(archive_id).archive.shared is shared
    assert "archive-not-found" in cli("archive", "share", "none").err
