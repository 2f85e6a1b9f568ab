import os
import re
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx2
import mcp
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import takeback
from takeback_workers.web.tokens import load_public_key, verify_token
from tests.mcp_server.clients import TAKEBACK, agent_on, over_http, takeback_command, variables
from tests.support.web import PUBLIC_KEY, bearer

SET = {"id": "title", "properties": {"text": "Mine"}}


@contextmanager
def serving(settings, ending=signal.SIGTERM):
    command = [*TAKEBACK, "mcp", "--http", "--port", "0"]
    environment = os.environ | variables(settings)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/mcp", process.stderr.readline())[0]
            process.send_signal(ending)
            assert (process.wait(15), process.stderr.read()) == (0, "")
        finally:
            process.kill()


@pytest.fixture(scope="module")
def settings(redis_url):
    return {
        "redis_url": redis_url,
        "namespace": f"mcp-{uuid.uuid4().hex}",
        "token_public_key": PUBLIC_KEY,
        "allowed_hosts": ["mcp.example"],
        "allowed_origins": ["https://console.example"],
        "max_frame_bytes": 100_000,
    }


@pytest.fixture(scope="module")
def address(settings):
    with serving(settings) as address:
        yield address


@pytest.fixture
def real_client(settings):
    with takeback.connect(**settings) as client:
        yield client
        client.delete_app("shop")


def post_write(address, headers, arguments=SET):
    params = {"name": "set_instance_properties", "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Accept": "application/json, text/event-stream", **headers}
    return httpx2.post(address, json=body, headers=headers, trust_env=False)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_token_says_who_writes(address, shop, mode):
    same_session = {"Takeback-Session": "s1"}
    with (
        agent_on(over_http(address, bearer("ann") | same_session), mode) as ann,
        agent_on(over_http(address, bearer("bob") | same_session), mode) as bob,
    ):
        values = {"ratio": 1.0, "big": 2**63, "none": None, "empty": {}}
        tx_id = ann("set_instance_properties", id="title", properties=values)["txId"]
        held = bob.refused("conflict", "set_instance_properties", **SET)["heldBy"]
        assert held == {"agentId": "ann", "sessionId": "s1"}
        bob.refused("nothing-to-undo", "undo")
        bob.refused("invalid-arguments", "undo", agentId="ann")
        bob("disconnect")
        read = bob("get_instance_properties", id="title", properties=list(values))
        assert repr(read["properties"]) == repr(values)
        assert ann("undo")["txId"] == tx_id


def test_a_session_outlives_its_token_and_its_server(settings, address, shop):
    with (
        serving(settings, signal.SIGINT) as other,
        agent_on(over_http(other, bearer("ann"))) as ann,
    ):
        tx_id = ann("set_instance_properties", **SET)["txId"]
    with agent_on(over_http(address, bearer("ann") | {"Takeback-Session": "other"})) as ann:
        ann.refused("nothing-to-undo", "undo")
    with agent_on(over_http(address, bearer("ann", lifetime=90))) as ann:
        assert ann("undo")["txId"] == tx_id


@pytest.mark.parametrize(
    ("headers", "status", "words"),
    [
        ({"Authorization": ""}, 401, "required"),
        ({"Authorization": "Bearer nonsense"}, 401, "malformed"),
        (bearer("ann", key=Ed25519PrivateKey.generate()), 401, "known key"),
        (bearer("ann", lifetime=-1), 401, "expired"),
        ({"Origin": "https://elsewhere.example"}, 403, "allowed_origins"),
        ({"Origin": "null"}, 403, "allowed_origins"),
        ({"Host": "elsewhere.example"}, 421, "allowed_hosts"),
        ({"Takeback-Session": "s" * 300}, 400, "Takeback-Session"),
    ],
)
def test_a_request_is_turned_away(address, shop, real_client, headers, status, words):
    response = post_write(address, bearer("ann") | headers)
    assert response.status_code == status
    assert words in response.json()["error"]["message"]
    assert real_client.list_writers("shop") == []


def test_the_client_is_told_why(address):
    with pytest.raises(ExceptionGroup) as caught, agent_on(over_http(address, {})):
        pass
    assert caught.group_contains(mcp.MCPError, match="A token is required")


def test_listed_hosts_and_origins_get_in(address, shop):
    listed = {"Host": "mcp.example", "Origin": "https://console.example"}
    assert post_write(address, bearer("ann") | listed).json()["result"]["isError"] is False


@pytest.mark.parametrize(("origin", "status"), [("console.example", 200), ("other.example", 403)])
def test_a_preflight_needs_no_token(address, origin, status):
    headers = {
        "Origin": f"https://{origin}",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, mcp-protocol-version",
    }
    response = httpx2.options(address, headers=headers, trust_env=False)
    assert response.status_code == status
    allowed = response.headers.get("access-control-allow-origin")
    assert allowed == (headers["Origin"] if status == 200 else None)


def test_a_body_has_a_limit(address, shop):
    large = {"id": "title", "properties": {"text": "x" * 100_000}}
    assert post_write(address, bearer("ann"), large).status_code == 413


def test_it_does_not_start_without_a_key_even_on_loopback(redis_url):
    ended = takeback_command({"redis_url": redis_url}, "mcp", "--http", "--port", "0")
    assert ended.returncode == 2
    assert b"token_public_key" in ended.stderr
    assert b"takeback token keygen" in ended.stderr


def test_a_port_in_use_is_named(settings):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        ended = takeback_command(settings, "mcp", "--http", "--port", port)
    assert ended.returncode == 2
    assert f"port {port}".encode() in ended.stderr


def test_the_manual_makes_a_key_and_a_token(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/how-to/mcp.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL)
    script = "".join(code for _, code in blocks if code.startswith("takeback token"))
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    token = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=variables, text=True)
    assert (
        verify_token(token.strip(), load_public_key((tmp_path / "agents.pub").read_text())).agent_id
        == "planner"
    )
