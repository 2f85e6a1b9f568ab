"""The commands that run until they are stopped."""

import json
import os
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from takeback.jobs.queue import JobQueue
from tests.support.servers import free_port
from tests.support.waiting import wait_for
from tests.support.web import PUBLIC_KEY

ROOT = Path(__file__).parents[2]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def ports(monkeypatch):
    ports = free_port(), free_port()
    monkeypatch.setenv("TAKEBACK_GATEWAY_PORT", str(ports[0]))
    monkeypatch.setenv("TAKEBACK_DASHBOARD_PORT", str(ports[1]))
    return ports


@pytest.fixture
def running(real_client, ports):
    """Whether the worker, the gateway and the dashboard are up."""
    queue = JobQueue(real_client.transport, real_client.settings)
    return lambda: [queue.overview().workers == 1, *map(listening, ports)]


def test_honcho_starts_the_procfile_and_ctrl_c_ends_it(spawn, running, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("HOST", raising=False)
    web_port = free_port()
    monkeypatch.setenv("PORT", str(web_port))
    honcho = spawn("start", program=(sys.executable, "-m", "honcho", "--env", os.devnull), cwd=ROOT)
    wait_for(lambda: all(running()) and listening(web_port), timeout=60)
    os.killpg(honcho.pid, signal.SIGINT)
    output = "".join(honcho.communicate(timeout=30))
    assert sorted(re.findall(r"(\w+)\.1 stopped \(rc=0\)", output)) == [
        "dashboard",
        "gateway",
        "web",
        "worker",
    ]
    assert "Traceback" not in output
    assert not any(running())


@pytest.mark.parametrize(
    ("send", "ending"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_serve_runs_all_three_and_ends_them(spawn, running, send, ending):
    serve = spawn("serve")
    wait_for(lambda: all(running()), timeout=60)
    send(serve.pid, ending)
    assert "Traceback" not in serve.communicate(timeout=30)[1]
    assert serve.returncode == 0
    assert not any(running())


def test_serve_adds_the_api_when_a_key_is_set(spawn, running, monkeypatch):
    monkeypatch.setenv("TAKEBACK_TOKEN_PUBLIC_KEY", PUBLIC_KEY)
    serve = spawn("serve", "--api-port", str(port := free_port()))
    wait_for(lambda: all(running()) and listening(port), timeout=60)
    serve.terminate()
    assert "Traceback" not in serve.communicate(timeout=30)[1]
    assert not listening(port)


def test_serve_ends_when_one_cannot_start(spawn, running, ports):
    with socket.create_server(("127.0.0.1", ports[0])):
        serve = spawn("serve")
        errors = serve.communicate(timeout=60)[1]
    assert serve.returncode == 1
    assert str(ports[0]) in errors
    assert "The gateway ended" in errors
    assert "Traceback" not in errors
    assert not any(running())


def test_following_the_history(spawn, agent):
    past = agent.set_instance_properties("one", {"x": 1}).tx_id
    follower = spawn("history", "--app", "shop", "--follow", "--json", "--component", "one")
    assert json.loads(follower.stdout.readline())["txId"] == past

    agent.set_instance_properties("right", {"x": 1})
    with agent.transaction("two steps") as transaction:
        agent.set_instance_properties("one", {"x": 2})
        agent.set_instance_properties("one", {"x": 3})
    agent.undo()
    for event in ("commit", "undo"):
        entry = json.loads(follower.stdout.readline())
        assert (entry["event"], entry["txId"]) == (event, transaction.tx_id)

    follower.send_signal(signal.SIGINT)
    assert follower.communicate(timeout=10) == ("", "")
    assert follower.returncode == 130


def test_the_children_of_a_killed_serve_end(spawn, running):
    serve = spawn("serve")
    wait_for(lambda: all(running()), timeout=60)
    serve.kill()
    # They share its pipes, so this returns when the last has gone.
    assert "Traceback" not in serve.communicate(timeout=30)[1]
    assert not any(running())
