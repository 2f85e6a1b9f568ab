"""Revisions, conflicts, states and an app's own settings, at the command line."""

import re

import pytest

from takeback.jobs.queue import JobQueue
from tests.support.waiting import wait_for


@pytest.fixture
def rival(agent, real_client):
    real_client.configure_app("shop", locks="transaction")
    return real_client.writer("shop", "stylist", "s2")


@pytest.fixture
def overwritten(agent, rival):
    """The agent's transaction, and the rival's, which overwrote two of its three properties."""
    first = agent.set_instance_properties("one", {"a": 1, "b": 1, "c": 1}).tx_id
    return first, rival.set_instance_properties("one", {"a": 2, "b": "two\x1b[2J"}).tx_id


def values(agent):
    return agent.get_instance_properties("one", ["a", "b", "c"]).properties


def test_a_refusal_lists_every_conflict(cli, overwritten):
    first, later = overwritten
    refused = cli("revert", first, "--app", "shop")
    assert (refused.code, refused.out) == (1, "")
    assert sorted(refused.err.splitlines()[1:]) == [
        f"  one.a: changed to 2 by stylist/s2 in {later}",
        f'  one.b: changed to "two\\u001b[2J" by stylist/s2 in {later}',
    ]
    assert len(cli("revert", first, "--app", "shop", "--json").json["conflicts"]) == 2


def test_force_shows_what_it_destroys(cli, agent, overwritten):
    first, later = overwritten
    preview = cli("revert", first, "--app", "shop", "--force", "--dry-run").out
    assert f"~ one.a: 2 → (absent)  destroys work by stylist/s2 in {later}\n" in preview
    assert "~ one.c: 1 → (absent)\n" in preview
    assert "Overwrote one.a: changed to 2" in cli("revert", first, "--app", "shop", "--force").out
    assert values(agent) == {}


def test_skipping_says_what_it_left(cli, agent, overwritten):
    revert = ("revert", overwritten[0], "--app", "shop", "--on-conflict", "skip")
    assert "Would leave one.a: changed to 2" in cli(*revert, "--dry-run").out
    assert "Left one.a: changed to 2" in cli(*revert).out
    assert values(agent).keys() == {"a", "b"}


@pytest.mark.parametrize("command", ["undo", "redo", "revert", "replay"])
def test_a_previews_revision_guards_the_real_call(cli, agent, rival, command):
    tx_id = agent.set_instance_properties("one", {"a": 1}).tx_id
    subject = {"revert": [tx_id], "replay": [agent.save_transaction(tx_id).archive_id]}
    if command == "redo":
        agent.undo()
    line = (command, *subject.get(command, ()), "--app", "shop", "--force")
    line += ("--agent", "planner", "--session", "s1")
    revision = re.search(r"at revision (\d+)", cli(*line, "--dry-run").out)[1]
    now = rival.set_instance_properties("one", {"a": 2}).revision
    assert "changed-since" in cli(*line, "--based-on", revision).err
    assert values(agent) == {"a": 2}
    assert cli(*line, "--based-on", now).code == 0
    assert values(agent) != {"a": 2}


def test_a_replay_job_takes_force_and_a_revision(cli, spawn, real_client, agent, overwritten):
    spawn("worker")
    queue = JobQueue(real_client.transport, real_client.settings)
    wait_for(lambda: queue.overview().workers, timeout=60)
    replay = ("replay", agent.save_transaction(overwritten[0]).archive_id, "--app", "shop")
    for options in ([], ["--force", "--based-on", 0]):
        answer = cli(*replay, *options, "--json").json
        assert (answer["reason"], "jobId" in answer) == ("changed-since", True)
    assert "jobId" in cli(*replay, "--force", "--json").json
    assert values(agent) == {"a": 1, "b": 1, "c": 1}


def test_a_replay_points_out_strings_that_may_be_references(cli, agent, rival):
    tx_id = agent.create_component("root", {"id": "mail", "ntype": "field", "name": "mail"}).tx_id
    replayed = cli("replay", agent.save_transaction(tx_id).archive_id, "--app", "shop")
    assert ".name still says mail." in replayed.out


def test_the_history_shows_states_and_patches(cli, agent, rival):
    agent.set_instance_properties("one", {"opts": {"color": "red"}})
    patch = [{"op": "replace", "path": "/opts/color", "value": "blue"}]
    patched = agent.patch_instance_properties("one", patch).tx_id
    revert = rival.revert_transaction(patched).tx_id
    opened = rival.begin_transaction("unfinished").tx_id
    rival.set_instance_properties("right", {"a": 1})
    table = cli("history", "--app", "shop").out
    for tx_id, state in (
        (patched, "reverted"),
        (revert, "in-effect"),
        (opened, "open"),
    ):
        assert re.search(f"{tx_id} .* {state}", table)
    shown = cli("history", "--app", "shop", "--tx", patched, "--diff").out
    assert f"(reverted by {revert})" in shown
    assert '~ one/opts/color: "red" → "blue"' in shown
    undone = cli("undo", "--app", "shop", "--agent", "planner", "--session", "s1")
    assert "the tree is unchanged" in undone.out


def test_the_historys_filters(cli, agent, rival):
    with agent.transaction("first", meta={"trace": 7}) as first:
        agent.set_instance_properties("one", {"a": 1})
    agent.create_checkpoint("between")
    second = rival.set_instance_properties("one", {"b": 1})
    for options, wanted in (
        (["--session", "s2"], second),
        (["--property", "a"], first),
        (["--meta", '{"trace": 7}'], first),
        (["--since", "between"], second),
        (["--until", "between"], first),
    ):
        entries = cli("history", "--app", "shop", "--json", *options).json
        assert [each["txId"] for each in entries] == [wanted.tx_id], options
    assert cli("history", "--app", "shop", "--meta", "{").code == 2
    assert "invalid-arguments" in cli("history", "--app", "shop", "--meta", "[]").err


def test_an_apps_own_settings(cli, real_client):
    cli("app", "create", "new", "--locks", "transaction", "--journal-max-bytes", 50_000)
    configure = ("app", "configure", "new")
    stored = {"ok": True, "locks": "transaction", "journalMaxBytes": 50_000}
    assert cli(*configure, "--json").json == stored
    assert cli(*configure, "--locks", "session", "--json").json == {**stored, "locks": "session"}
    assert "70000" in cli(*configure, "--journal-max-bytes", 70_000).out
    app = real_client.describe_app("new")
    assert (app.lock_rule, app.journal_max_bytes) == ("session", 70_000)
    assert cli(*configure, "--locks", "never").code == 2
    assert "unknown-app" in cli("app", "configure", "other", "--locks", "session").err
