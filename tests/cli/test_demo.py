import json
import os
import re
import signal

import pytest

import takeback
from tests.support.servers import RedisServer


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The demo's temporary folder, with no URL given."""
    monkeypatch.delenv("TAKEBACK_REDIS_URL")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def watch_it_start(demo, scratch):
    """The ids of its worker and its server."""
    demo.stdout.readline()
    worker = int(re.search(r"worker process (\d+)", demo.stdout.readline())[1])
    (pid_file,) = scratch.glob("*/redis/redis.pid")
    return worker, int(pid_file.read_text())


def assert_nothing_is_left(scratch, pids):
    assert list(scratch.parent.iterdir()) == [scratch]
    assert list(scratch.iterdir()) == []
    for pid in pids:
        # The server is a daemon, and in a container nothing may be there to reap it.
        assert os.popen(f"ps -o stat= -p {pid}").read().strip()[:1] in ("", "Z")


def test_the_demo_runs_its_story_and_leaves_nothing(spawn, scratch):
    demo = spawn("demo")
    pids = watch_it_start(demo, scratch)
    out = demo.stdout.read()
    assert (demo.stderr.read(), demo.wait(60)) == ("", 0)
    assert re.search(r"worker: replay as reviewer → txId tx-\w+", out)
    assert f"All {out.count('✓')} checks passed" in out
    assert_nothing_is_left(scratch, pids)


@pytest.mark.parametrize(
    ("send", "ending"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupted_demo_leaves_nothing(spawn, scratch, send, ending):
    demo = spawn("demo")
    pids = watch_it_start(demo, scratch)
    send(demo.pid, ending)
    assert demo.communicate(timeout=60)[1] == ""
    assert demo.returncode == 130
    assert_nothing_is_left(scratch, pids)


def deep_tree(levels):
    return {"items": [deep_tree(levels - 1)]} if levels > 1 else {}


@pytest.mark.parametrize(
    "tree",
    [
        {"items": []},
        {"id": "banner", "items": [{"id": "headline"}, *[{}] * 500, deep_tree(255)]},
    ],
    ids=["empty", "wide, deep and with the demo's ids"],
)
def test_any_tree_on_a_given_server_which_is_left_as_it_was(cli, tmp_path, tree):
    with RedisServer(tmp_path / "redis") as server:
        assert cli("--url", server.url, "app", "create", "shop").code == 0
        keys = set(server.client().keys())
        outcome = cli("demo", "--url", server.url, "--tree", "-", stdin=json.dumps(tree).encode())
        assert (outcome.code, outcome.err) == (0, "")
        assert set(server.client().keys()) == keys


def test_the_demo_fails_when_a_step_is_wrong(cli, monkeypatch):
    nothing = takeback.results.Redone(redone=True, reapplied=4)
    monkeypatch.setattr(takeback.Writer, "redo", lambda _: nothing)
    outcome = cli("demo")
    assert outcome.code == 1
    assert "Step 4 went wrong" in outcome.err
    assert "checks passed" not in outcome.out


def test_a_killed_demo_leaves_nothing(spawn, scratch):
    demo = spawn("demo")
    pids = watch_it_start(demo, scratch)
    demo.kill()
    assert demo.communicate(timeout=60)[1] == ""  # The janitor shares its pipes.
    assert_nothing_is_left(scratch, pids)


def test_a_killed_demo_leaves_a_given_server_as_it_was(spawn, tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        demo = spawn("demo", "--url", server.url)
        next(line for line in demo.stdout if "✓" in line)
        demo.kill()
        assert demo.communicate(timeout=60)[1] == ""
        assert server.client().keys("takeback:*") == []
