"""Mistakes get a message, and users' text stays text."""

import json
import re
import sys

import pytest

from tests.support.servers import free_port

HOSTILE = "[bold red]x[/] :smile: \x1b[2J\x9b1m\x07\r\n\u202e"


@pytest.mark.parametrize(
    ("args", "stdin", "code", "named"),
    [
        (["nonsense"], "", 2, "nonsense"),
        (["history"], "", 2, "--app"),
        (["history", "--app", "shop", "--limit", "0"], "", 2, "--limit"),
        (["history", "--app", "shop", "--agent", ""], "", 1, "agentId"),
        (["history", "--app", "nowhere", "--follow"], "", 1, "nowhere"),
        (["gateway", "--port", "70000"], "", 2, "--port"),
        (["status", "--url", "http://127.0.0.1"], "", 2, "redis_url"),
        (["--url", "", "status"], "", 2, "--url"),
        (["--config", "missing.toml", "status"], "", 2, "missing.toml"),
        (["app", "create", "x", "--tree", "missing.json"], "", 2, "missing.json"),
        (["app", "create", "x", "--tree", "."], "", 2, "directory"),
        (["app", "create", "x", "--tree", "-"], '{\n"id": }', 2, "line 2"),
        (["app", "create", "x", "--tree", "-"], "null", 2, "one object"),
        (["app", "create", "x", "--tree", "-"], '{"items": [{"x": NaN}]}', 1, "tree.items[0].x"),
        (["app", "create", "x", "--tree", "-"], "[" * 100_000, 2, "nested"),
        (["app", "create", "\udcff"], "", 1, "app"),
        (["app", "show", "shop", "--depth", str(2**70)], "", 1, "depth"),
        (["archive", "import", "-"], '{"format": 1}', 1, "format"),
        (["archive", "export", "missing"], "", 1, "archive-not-found"),
        (["call", "undo", "{", "--app", "shop"], "", 2, "column 2"),
        (["replay", "x", "--app", "shop", "--map", "a"], "", 2, "OLD=NEW"),
        (["undo", "--app", "shop"], "", 1, "nothing-to-undo"),
        (["redo", "--app", "shop", "--agent", "a"], "", 1, "The writer was a/cli"),
        (["call", "undo"], "", 2, "--app"),
        (["app", "create", "x", "--url", "memory://"], "", 2, "keeps nothing"),
        (["tools", "undoo"], "", 2, "undoo"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_a_mistake_is_named_and_changes_nothing(cli, agent, real_client, args, stdin, code, named):
    outcome = cli(*args, stdin=stdin.encode())
    assert (outcome.code, outcome.out) == (code, "")
    assert named in outcome.err
    assert real_client.list_apps() == ["shop"]


def test_a_settings_file_is_read_and_its_bad_field_named(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("TAKEBACK_NAMESPACE")
    config = tmp_path / "takeback.toml"
    config.write_text('namespace = "from-the-file"\n')
    assert cli("status", "--json", "--config", config).json["namespace"] == "from-the-file"
    config.write_text('lock_ttl = "long"\n')
    outcome = cli("--config", config, "status")
    assert outcome.code == 2
    assert "lock_ttl" in outcome.err


def test_an_outage_has_its_own_code_and_shows_no_password(cli, monkeypatch):
    monkeypatch.setenv("TAKEBACK_RETRY_TIMEOUT", "0.01")
    outcome = cli("--url", f"redis://:hunter2@127.0.0.1:{free_port()}", "app", "list")
    assert outcome.code == 3
    assert "hunter2" not in outcome.err


def test_users_text_reaches_the_terminal_as_text(cli, real_client):
    real_client.create_app(HOSTILE, {"id": HOSTILE, "ntype": HOSTILE, "text": "\ud800" + HOSTILE})
    writer = real_client.writer(HOSTILE, HOSTILE, HOSTILE)
    with writer.transaction(HOSTILE) as transaction:
        writer.set_instance_properties(HOSTILE, {HOSTILE: HOSTILE})
    archive_id = writer.save_transaction(transaction.tx_id).archive_id
    app = ("--app", HOSTILE)
    for args in (
        ("app", "list"),
        ("app", "show", HOSTILE),
        ("app", "delete", HOSTILE),
        ("history", *app),
        ("history", *app, "--diff"),
        ("history", *app, "--json"),
        ("undo", *app, "--agent", HOSTILE, "--session", HOSTILE, "--dry-run"),
        ("revert", transaction.tx_id, *app),
        ("archive", "list"),
        ("archive", "show", archive_id),
        ("archive", "export"),
        ("archive", "import", HOSTILE),
        ("call", "get_component_tree", *app),
        ("status", HOSTILE),
    ):
        outcome = cli(*args)
        shown = outcome.out + outcome.err
        assert "[bold red]x[/] :smile:" in shown, args
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown), args


def test_help_imports_nothing_slow(spawn):
    process = spawn(
        "--help", program=(sys.executable, "-X", "importtime", "-m", "takeback_workers")
    )
    out, imports = process.communicate(timeout=30)
    assert "history" in out
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"takeback", "pydantic", "redis", "rq", "rich"}


@pytest.mark.parametrize("args", [("app", "show", "shop"), ("app", "show", "shop", "--json")])
def test_a_closed_pipe_ends_it_quietly(spawn, agent, args):
    process = spawn(*args)
    process.stdout.close()
    assert (process.stderr.read(), process.wait(30)) == ("", 141)


def test_a_terminal_that_has_only_ascii(spawn, agent, monkeypatch):
    agent.set_instance_properties("one", {"text": "日本"})
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    drawn, raw = spawn("app", "show", "shop"), spawn("app", "show", "shop", "--json")
    assert "\\u65e5\\u672c" in drawn.communicate(timeout=30)[0]
    assert "日本" in str(json.loads(raw.communicate(timeout=30)[0]))


def test_ctrl_c_is_not_lost_in_a_finalizer(spawn):
    script = """
import sys, time
from takeback_workers.cli import main, root

class Doomed:
    def __del__(self):
        raise KeyboardInterrupt

root.run = lambda _: (bool(Doomed()), time.sleep(60))
sys.exit(main())
"""
    process = spawn(program=(sys.executable, "-c", script))
    assert (process.communicate(timeout=30), process.returncode) == (("", ""), 130)


@pytest.mark.parametrize(
    "args",
    [
        ("{}",),
        ("status", "{}"),
        ("status", "--uri={}"),
        ("--config", "{}", "status"),
        ("tools", "{}"),
        ("history", "--app", "a", "--limit", "{}"),
        ("archive", "import", "{}"),
    ],
)
@pytest.mark.parametrize("url", ["redis://u:hun@ter2@127.0.0.1", "unix:///a?password=hunter2"])
def test_a_url_in_the_wrong_place_shows_no_password(cli, args, url):
    outcome = cli(*(each.format(url) for each in args))
    assert outcome.code == 2
    assert "ter2" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    "args",
    [("app", "list"), ("archive", "list"), ("call", "list_archives"), ("undo", "--app", "a")],
)
def test_an_outage_is_json_too(cli, monkeypatch, args):
    monkeypatch.setenv("TAKEBACK_RETRY_TIMEOUT", "0.01")
    outcome = cli(*args, "--json", "--url", f"redis://127.0.0.1:{free_port()}")
    assert (outcome.code, outcome.json["reason"]) == (3, "unavailable")


def test_a_followed_history_ends_with_one_line(cli):
    (line,) = cli("history", "--app", "nowhere", "--follow", "--json").out.splitlines()
    assert json.loads(line)["reason"] == "unknown-app"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("app list >&-", 0),
        ("app create x --tree - <&-", 2),
        ("mcp <&- >&-", 0),
        ("nonsense 2>&-", 2),
        ("tools --json >/dev/full", 2),
    ],
)
def test_a_closed_or_full_standard_stream(spawn, line, code):
    process = spawn(program=("sh", "-c", f'"$0" -m takeback_workers {line}', sys.executable))
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == code
