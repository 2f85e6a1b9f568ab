"""Several gateways, and gateways, Redis servers and pages that go away."""

import signal
from contextlib import suppress

import pytest
from websockets import CloseCode
from websockets.exceptions import ConnectionClosed

import takeback
from tests.gateway.helpers import Driver, ScriptedPage, box, closing, denied, dial, label
from tests.support.neo import BUTTON, Agent, RpcError, gateway
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for


@pytest.fixture
def settings(redis_url, namespace):
    return {"redis_url": redis_url, "namespace": namespace, "host_lease_ttl": 1}


def answers(call):
    try:
        return call() is not None
    except RpcError:
        return False


def test_gateways_share_their_pages_and_agents(settings, stack):
    first = stack.enter_context(gateway(**settings))
    page = stack.enter_context(ScriptedPage(first.url))
    page.notify("register", userAgent="test")
    second = stack.enter_context(gateway(**settings))
    near, far = (stack.enter_context(Agent(each.url)) for each in (first, second))
    far.wait_for_app(page.app)
    assert far.wait_for_event(type="app_message")["message"]["method"] == "register"
    near.wait_for_event(type="agent_connected", agentId=far.id)
    assert far.call(page.app, "echo", {"n": 1}) == {"n": 1}
    page.notify("console_log", message="hello")
    assert far.wait_for_event(type="app_message")["message"]["params"] == {"message": "hello"}

    with Agent(first.url, far.id) as twin:
        assert twin.info["sessionId"] != far.info["sessionId"]
    with dial(second.url, appWorkerId=page.app, appName="Scripted") as intruder:
        assert closing(intruder).reason == "already-hosted"
    assert far.call(page.app, "echo") == {}

    first.kill()
    far.wait_for_event(type="app_disconnected", appWorkerId=page.app)
    far.wait_for_event(type="agent_disconnected", agentId=near.id)


@pytest.mark.browser
def test_work_goes_on_after_the_pages_gateway_is_killed(browser, settings, stack):
    doomed, other = (stack.enter_context(gateway(**settings)) for _ in range(2))
    page = stack.enter_context(browser.open(doomed.url))
    near, far = (Driver(stack.enter_context(Agent(each.url)), page) for each in (doomed, other))
    far.create(box("far", label("away")))
    page.in_app("id => {Neo.get(id).handler = function mine() {}}", BUTTON)
    near.create(label("near"))
    near.remove(BUTTON)

    doomed.kill()
    far.agent.wait_for_event(type="app_disconnected", appWorkerId=page.app)
    # The page knows one address, so this stands for the next gateway behind a load balancer.
    stack.enter_context(gateway(port=doomed.port, **settings))
    far.agent.wait_for_app(page.app)
    with denied("conflict"):
        far.set("near", text="still locked")
    assert not far.has(BUTTON)

    session = near.identity["sessionId"]
    resumed = Driver(stack.enter_context(Agent(other.url, near.agent.id, sessionId=session)), page)
    resumed.undo()
    assert resumed.get(BUTTON, "handler.name") == "mine"
    far.undo()
    wait_for(lambda: page.text(BUTTON) and page.text("far") is None)


@pytest.mark.browser
def test_a_page_that_dials_twice_after_an_outage_is_served(browser, settings, stack):
    link = stack.enter_context(gateway(**settings))
    page = stack.enter_context(browser.open(link.url))
    a = Driver(stack.enter_context(Agent(link.url)), page)
    a.set(BUTTON, text="before")
    for _ in range(2):
        a.agent.events.clear()
        # As Neo.mjs does by itself a second or more after it has reconnected.
        page.in_app("() => {Neo.ai.Client.socket.createSocket()}")
        while a.agent.wait_for_event(type="app_message")["message"]["method"] != "register":
            pass
        a.undo()
        a.redo()
    with dial(link.url, appWorkerId=page.app) as intruder:
        with suppress(ConnectionClosed):  # it may have been turned away already
            intruder.send('{"method": "register", "params": {"intruder": true}}')
        assert closing(intruder).code == CloseCode.POLICY_VIOLATION
    assert a.get(BUTTON, "text") == "before"
    assert "intruder" not in str(a.agent.events)
    assert link.log().count("Turned a connection away") == 1


@pytest.mark.browser
def test_undo_works_after_redis_and_then_the_gateway_restart(browser, tmp_path, stack):
    redis = stack.enter_context(RedisServer(tmp_path))
    settings = {"redis_url": redis.url, "host_lease_ttl": 1, "retry_timeout": 0.2}
    link, other = (stack.enter_context(gateway(**settings)) for _ in range(2))
    page = stack.enter_context(browser.open(link.url))
    near, far = (Driver(stack.enter_context(Agent(each.url)), page) for each in (link, other))
    near.set(BUTTON, text="one")
    near.set(BUTTON, text="two")
    archive_id = near("save_transaction", txId=near.last_tx())["archiveId"]

    redis.stop()
    with pytest.raises(RpcError) as outage:
        near("get_archive", archiveId=archive_id)
    assert outage.value.data["reason"] == "unavailable"
    far.agent.wait_for_event(type="app_disconnected", appWorkerId=page.app)
    redis.start()
    far.agent.wait_for_app(page.app)
    wait_for(lambda: answers(lambda: near("undo", requestId="after the outage")))
    assert far.get(BUTTON, "text") == "one"

    link.process.send_signal(signal.SIGINT)
    assert link.process.wait(10) == 0
    assert closing(near.agent.socket).code == CloseCode.SERVICE_RESTART
    assert "Traceback" not in link.log()
    stack.enter_context(gateway(port=link.port, **settings))
    back = Driver(stack.enter_context(Agent(link.url, near.agent.id)), page)
    back.undo()
    assert back.get(BUTTON, "text") == "Hello World"


@pytest.mark.browser
def test_a_lost_agents_locks_go_and_its_stack_stays(browser, settings, stack):
    link = stack.enter_context(gateway(**settings))
    page = stack.enter_context(browser.open(link.url))
    lost, other = (Driver(stack.enter_context(Agent(link.url)), page) for _ in range(2))
    lost.set(BUTTON, text="lost")
    lost.agent.drop()
    with denied("conflict"):
        other.set(BUTTON, width=200)
    wait_for(lambda: answers(lambda: other.set(BUTTON, width=200)))
    other.release()
    Driver(stack.enter_context(Agent(link.url, lost.agent.id)), page).undo()


@pytest.mark.browser
def test_sessions_last_while_connected_and_a_closed_page_leaves_no_keys(browser, tmp_path, stack):
    redis = stack.enter_context(RedisServer(tmp_path))
    timers = {"host_lease_ttl": 1, "session_ttl": 1, "sweep_interval": 0.1, "closed_page_ttl": 1}
    link = stack.enter_context(gateway(redis_url=redis.url, **timers))
    page = stack.enter_context(browser.open(link.url))
    a = Driver(stack.enter_context(Agent(link.url)), page)
    a.remove(BUTTON)

    client = stack.enter_context(takeback.connect(redis.url, **timers))
    client.writer(page.app, agent_id="idle", session_id="s").begin_transaction("left open")
    wait_for(lambda: len(client.list_writers(page.app)) == 1)
    a.undo()

    page.close()
    keys = redis.client().keys
    wait_for(lambda: client.list_apps() == [] and not keys(f"*{page.app}*"))


@pytest.mark.browser
def test_an_edit_made_between_the_check_and_the_write_is_not_lost(browser, tmp_path, stack):
    redis = stack.enter_context(RedisServer(tmp_path))
    link = stack.enter_context(gateway(redis_url=redis.url))
    page = stack.enter_context(browser.open(link.url))
    a = Driver(stack.enter_context(Agent(link.url)), page)
    a.set(BUTTON, text="first")
    a.release()
    page.hold_up("survey", after=True)
    undo = a.agent.send(page.app, "undo", {"requestId": "not in a burst"})
    page.wait_until_held_up()
    with redis.paused():
        page.go_on()
        page.in_app("id => {Neo.get(id).text = 'person'}", BUTTON)
    assert a.agent.reply(undo)["code"] == "changed-since"

    page.hold_up("apply")
    params = {"id": BUTTON, "properties": {"text": "agent"}}
    request = a.agent.send(page.app, "set_instance_properties", params)
    page.wait_until_held_up()
    page.in_app("id => {Neo.get(id).text = 'person, again'}", BUTTON)
    page.go_on()
    a.agent.reply(request)
    a.undo()
    wait_for(lambda: page.text(BUTTON) == "person, againBadge")
