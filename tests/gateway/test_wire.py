"""The Bridge's protocol, and that one connection's bad behaviour stays its own."""

import contextlib
import json
import socket

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from websockets import CloseCode, ConnectionClosed

from takeback.tools.registry import TOOLS
from tests.gateway.helpers import ScriptedPage, closing, dial
from tests.support.neo import Agent, RpcError
from tests.support.waiting import wait_for


@pytest.fixture
def agent(link, scripted):
    with Agent(link.url) as agent:
        agent.wait_for_app(scripted.app)
        yield agent


def test_an_agent_is_greeted_and_told_who_comes_and_goes(link, agent):
    assert agent.info["type"] == "bridge_info"
    assert (agent.info["protocolVersion"], agent.info["features"]) == (1, ["agent-message-sidecar"])
    with Agent(link.url) as other, ScriptedPage(link.url) as page:
        agent.wait_for_event(type="agent_connected", agentId=other.id)
        assert agent.wait_for_app(page.app)["appName"] == "Scripted"
    agent.wait_for_event(type="app_disconnected", appWorkerId=page.app)
    agent.wait_for_event(type="agent_disconnected", agentId=other.id)
    with pytest.raises(RpcError, match=rf"Target App \[{page.app}\] not found"):
        agent.call(page.app, "undo")


def test_notifications_reach_every_agent_and_a_late_one_learns_the_windows(link, scripted, agent):
    for window in ("open", "closed"):
        scripted.notify("window_connected", windowId=window)
    scripted.notify("window_disconnected", windowId="closed")
    methods = [
        agent.wait_for_event(appWorkerId=scripted.app)["message"]["method"] for _ in range(3)
    ]
    assert methods == ["window_connected", "window_connected", "window_disconnected"]
    with Agent(link.url) as late:
        late.call(scripted.app, "echo")
        told = [each for each in late.events if each.get("appWorkerId") == scripted.app]
        assert [each["message"]["params"] for each in told[1:]] == [{"windowId": "open"}]


def test_a_reply_goes_only_to_the_agent_that_asked(link, scripted, agent):
    with Agent(link.url) as other:
        assert agent.send(scripted.app, "echo", {"n": 1}) == other.send(scripted.app, "echo", {})
        assert (agent.reply(1), other.reply(1)) == ({"n": 1}, {})
        scripted.socket.send(json.dumps({"id": 2, "result": "unasked"}))
        scripted.socket.send(json.dumps({"id": 2, "method": "console_log", "result": "unasked"}))
        scripted.notify("done")
        for each in (agent, other):
            assert each.call(scripted.app, "echo", {"n": 2}) == {"n": 2}
            assert not [event for event in each.events if "id" in event.get("message", {})]


def test_the_page_is_told_who_asks(scripted, agent):
    text = "é \ud800 \x00"
    assert agent.call(scripted.app, "echo", {"text": text}) == {"text": text}
    frame = scripted.seen[-1]
    assert (frame["type"], frame["agentId"]) == ("agent_message", agent.id)
    assert frame["sessionId"] == agent.info["sessionId"]


def test_a_slow_call_holds_up_no_other_and_ends_with_its_page(scripted, agent):
    unanswered = agent.send(scripted.app, "ignore")
    assert agent.call(scripted.app, "echo") == {}
    scripted.socket.close()
    with pytest.raises(RpcError, match="disconnected before it answered"):
        agent.reply(unanswered)


def test_two_connections_with_one_id_are_two_writers(link, agent):
    with Agent(link.url, agent.id) as twin:
        assert twin.info["sessionId"] != agent.info["sessionId"]
    with dial(link.url, role="agent", id=agent.id, sessionId=agent.info["sessionId"]) as intruder:
        assert closing(intruder).code == CloseCode.POLICY_VIOLATION


def test_a_clean_disconnect_ends_the_session_and_a_lost_connection_does_not(link, scripted, agent):
    for leave, is_open in [(Agent.drop, True), (Agent.close, False)]:
        leaver = Agent(link.url)
        assert leaver.call(scripted.app, "begin_transaction", {"name": "work"})["opened"]
        leave(leaver)
        agent.wait_for_event(type="agent_disconnected", agentId=leaver.id)
        with Agent(link.url, leaver.id) as back:
            assert bool(back.call(scripted.app, "list_transactions")["open"]) is is_open


def test_an_oversized_frame_closes_only_its_connection(link, scripted, agent, shared_settings):
    with Agent(link.url) as big:
        big.send(scripted.app, "echo", {"text": "x" * shared_settings["max_frame_bytes"]})
        assert closing(big.socket).code == CloseCode.MESSAGE_TOO_BIG
    assert agent.call(scripted.app, "echo") == {}


def test_a_reader_that_stalls_is_cut_off_and_nobody_waits_for_it(link, scripted, agent):
    with socket.create_connection(("127.0.0.1", link.port)) as stalled:
        stalled.sendall(
            b"GET /?role=agent&id=stalled HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        agent.wait_for_event(type="agent_connected", agentId="stalled")

        def cut_off():
            scripted.notify("console_log", message="x" * 500_000)
            assert agent.call(scripted.app, "echo") == {}
            return {"type": "agent_disconnected", "agentId": "stalled"} in agent.events

        wait_for(cut_off)


@pytest.mark.parametrize("method", ["echo", "set_instance_properties"])
def test_nesting_at_any_depth_is_answered_or_ends_the_connection(link, scripted, agent, method):
    for depth in (200, 695, 700, 980, 100_000):
        params = '{"id": "a", "properties": {"deep": ' + "[" * depth + "]" * depth + "}}"
        message = f'{{"id": 1, "method": "{method}", "params": {params}}}'
        with Agent(link.url) as sender, contextlib.suppress(RpcError, ConnectionClosed):
            sender.socket.send(f'{{"target": "{scripted.app}", "message": {message}}}')
            sender.reply(1)
    assert agent.call(scripted.app, "echo") == {}
    assert "Traceback" not in link.log()


def test_a_deeply_nested_notice_cannot_break_later_agents(link, scripted):
    for depth in (690, 985):
        with ScriptedPage(link.url) as page, Agent(link.url) as early:
            early.wait_for_app(page.app)
            page.socket.send('{"method": "register", "params": ' + "[" * depth + "]" * depth + "}")
            told = early.wait_for_event(appWorkerId=page.app)["type"]
            assert told == ("app_message" if depth < 700 else "app_disconnected")
            with Agent(link.url) as late:
                assert late.call(scripted.app, "echo") == {}


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)
NAMES = [
    "id",
    "method",
    "args",
    "properties",
    "config",
    "ops",
    "name",
    "txId",
    "requestId",
    "events",
]
methods = st.sampled_from([*sorted(TOOLS), "echo", "simulate_event"]) | values
messages = st.fixed_dictionaries(
    {"id": st.just(7) | values, "method": methods},
    optional={"params": st.dictionaries(st.sampled_from(NAMES), values, max_size=4) | values},
)
garbage = st.binary(max_size=20) | st.text(max_size=20) | values.map(json.dumps)
fuzzing = settings(
    max_examples=200, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


@fuzzing
@given(frame=messages | garbage)
@example("[" * 100_000)
@example('{"target": 1e999}')
@example('{"target": ' + "9" * 5000 + "}")
@example({"id": 7, "method": "begin_transaction", "params": {"name": "\ud800"}})
@example({"id": 7, "method": "undo", "params": {"requestId": ["not text"]}})
def test_any_frame_from_an_agent_is_answered_or_ends_its_connection(link, scripted, agent, frame):
    expects_reply = not isinstance(frame, dict) or frame["id"] is not None
    with Agent(link.url) as sender:
        wrapped = isinstance(frame, dict)
        sender.socket.send(
            json.dumps({"target": scripted.app, "message": frame}) if wrapped else frame
        )
        try:
            while expects_reply and (received := sender.receive())["type"] != "app_message":
                pass
        except ConnectionClosed as closed:
            assert closed.rcvd.code == CloseCode.INVALID_DATA
        else:
            assert not expects_reply or received["message"]["id"] == frame["id"]
    assert agent.call(scripted.app, "echo", {"still": "fine"}) == {"still": "fine"}
    assert "Traceback" not in link.log()


@settings(fuzzing, max_examples=60)
@given(frame=messages.map(json.dumps) | garbage)
@example('{"method": "window_connected", "params": {"windowId": []}}')
@example('{"id": [], "result": 1}')
def test_any_frame_from_a_page_affects_no_other(link, scripted, agent, frame):
    with ScriptedPage(link.url) as sender:
        agent.wait_for_app(sender.app)
        sender.socket.send(frame)
        try:
            assert agent.call(sender.app, "echo") == {}
        except RpcError:
            assert wait_for(lambda: sender.socket.close_code) == CloseCode.INVALID_DATA
    assert agent.call(scripted.app, "echo", {"still": "fine"}) == {"still": "fine"}
    assert "Traceback" not in link.log()
