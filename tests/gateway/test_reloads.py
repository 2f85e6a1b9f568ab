"""A page is a new app after each reload. Its name and its history carry over."""

import json
import subprocess
import sys
import uuid

import pytest

import takeback
from takeback import Refused, Scope
from tests.gateway.helpers import ScriptedPage, box, command, label, run
from tests.support.neo import BUTTON, CONTAINER, Agent, McpServer, StockMcp, gateway
from tests.support.waiting import wait_for

DIALOGS = "examples/dialog"
AS_AGENT = [sys.executable, "-m", "takeback_workers", "as-agent"]


@pytest.fixture(scope="module")
def shared_settings(redis_url):
    """Nothing else is in this namespace, so that there can be one live page."""
    return {"redis_url": redis_url, "namespace": f"reloads-{uuid.uuid4().hex}"}


@pytest.fixture(scope="module")
def link(shared_settings):
    with gateway(**shared_settings) as link:
        yield link


@pytest.fixture
def client(shared_settings):
    with takeback.connect(**shared_settings) as client:
        yield client
        wait_for(lambda: not any(app.hosted and app.online for app in client.describe_apps()))
        for name in client.list_apps():
            client.delete_app(name)


def takeback_mcp(settings, *launcher):
    process = command(settings, "mcp")
    return McpServer([*launcher, *process["args"]], process["env"])


def test_a_name_stands_for_the_one_live_page_that_has_it(link, client, stack):
    agent = stack.enter_context(Agent(link.url))
    writer = client.writer("Scripted", "a", "1")

    def opened():
        page = ScriptedPage(link.url).__enter__()
        agent.wait_for_app(page.app)
        return page

    def close(page):
        page.__exit__()
        wait_for(lambda: not client.describe_app(page.app).online)

    assert writer.call("list_history")["reason"] == "unknown-app"
    client.create_app("a-tree")
    first = opened()
    assert client.describe_app("Scripted").name == first.app
    assert agent.call("Scripted", "echo", {"n": 1}) == {"n": 1}
    writer.begin_transaction("open")
    assert [each.open_tx_id is not None for each in client.list_writers("Scripted")] == [True]

    second = opened()
    with pytest.raises(Refused, match=f"2 live pages are named 'Scripted'.*{first.app}"):
        client.describe_app("Scripted")
    close(first)
    assert writer.list_transactions().open is None
    assert client.list_apps() == [second.app, "a-tree", first.app]
    assert [app.app_name for app in client.describe_apps()] == ["Scripted", None, "Scripted"]

    by_name, other = Scope(["Script*"]), Scope(["other"])
    assert client.list_apps(scope=by_name) == [second.app]
    for name in ("Scripted", second.app):
        assert client.writer(name, "b", "1", scope=by_name).call("list_history")["ok"]
        refused = client.writer(name, "b", "1", scope=other).call("list_history")
        assert refused["reason"] == "unknown-app"
    close(second)


@pytest.mark.browser
def test_a_closed_page_is_kept_only_if_it_has_history(client, live):
    untouched = live.page.app
    live.reload()
    worked_on = live.page.app
    live.a.set(BUTTON, text="history")
    live.leave()
    live.page.close()
    wait_for(lambda: client.sweep() and client.list_apps() == [worked_on])
    assert untouched != worked_on
    assert client.writer(worked_on, "a", "1").save_work().archive_id


@pytest.mark.browser
def test_one_command_brings_back_what_agents_built(client, live, shared_settings):
    a, b = live.a, live.b
    name = client.describe_app(live.page.app).app_name
    a.create(box("banner", label("title"), label("draft")))
    a.set(BUTTON, text="Buy")
    a.release()
    b.set("title", text="Sale")
    b.remove("draft")
    b.create(label("mistake"))
    b.undo()
    feed = client.watch(name, timeout=10)
    assert next(feed).tree == live.tree()
    for _ in range(2):
        live.reload()
        live.lays_out(CONTAINER, [BUTTON])
        assert "Brought it back" in run(shared_settings, "recover")
        live.shows(CONTAINER, "BuyBadgeSale")
    again = subprocess.run(**command(shared_settings, "recover"), capture_output=True, text=True)
    assert (again.returncode, "here already" in again.stderr) == (1, True)
    assert client.list_locks(name) == []

    listed = json.loads(run(shared_settings, "app", "list", "--json"))
    assert [(app["appName"], app["online"]) for app in listed] == [(name, True)] + [
        (name, False)
    ] * 2
    run(shared_settings, "undo", "--app", name)
    live.shows(CONTAINER, "Hello WorldBadge")
    assert client.list_locks(name) == []


@pytest.mark.browser
def test_an_agent_with_both_mcp_servers_is_one_writer(client, live, link, shared_settings, stack):
    live.reload()  # which leaves a closed page behind
    page = {"sessionId": live.page.app}
    stock, twin = (stack.enter_context(StockMcp(link, [*AS_AGENT, "ada"])) for _ in range(2))
    own = stack.enter_context(takeback_mcp(shared_settings, *AS_AGENT, "ada"))
    # The shell stands for another harness, with the same configuration.
    elsewhere = ["sh", "-c", '"$@"; true', "sh", *AS_AGENT, "ada"]
    other = stack.enter_context(takeback_mcp(shared_settings, *elsewhere))
    for each in (stock, twin):
        each.wait_for_app(live.page.app)

    tx_id = stock.call("begin_transaction", name="banner", **page)["txId"]
    stock.call("create_component", parentId=CONTAINER, config=label("title"), **page)
    own.call("set_instance_properties", id="title", properties={"text": "Sale"})
    assert stock.call("commit_transaction", **page)["ops"] == 2
    live.shows("title", "Sale")
    assert twin.call("list_transactions", **page)["committed"] == []
    assert other.call("list_transactions")["committed"] == []
    with pytest.raises(Exception, match="conflict"):
        other.call("revert_transaction", txId=tx_id)

    own.call("revert_transaction", txId=tx_id)
    live.shows("title", None)
    assert stock.call("undo", **page)["undone"]
    live.shows("title", "Sale")


@pytest.mark.browser
def test_a_replay_does_not_remove_another_dialog_with_the_same_id(client, open_live):
    live = open_live(DIALOGS)

    def open_dialog(title):
        script = """title => {
            const {appName, windowId} = Object.values(Neo.apps)[0].mainView;
            return Neo.create(Neo.dialog.Base, {appName, windowId, title}).id
        }"""
        dialog_id = live.page.in_app(script, title)
        live.shows(dialog_id, title)
        return dialog_id

    dialog_id = open_dialog("Advert")
    live.a.remove(dialog_id)
    live.shows(dialog_id, None)
    archive_id = live.saved()
    live.reload()
    assert open_dialog("Unsaved work") == dialog_id
    assert live.a("replay_transaction", archiveId=archive_id)["code"] == "changed-since"
    live.shows(dialog_id, "Unsaved work")
    live.reload()
    open_dialog("Advert")
    assert live.a("replay_transaction", archiveId=archive_id)["ok"]
    live.shows(dialog_id, None)


@pytest.mark.browser
def test_a_modal_dialog_shows_in_the_new_window_and_takes_its_mask_along(client, open_live):
    live = open_live(DIALOGS)
    masks = "() => document.querySelectorAll('.neo-dialog-modal-mask').length"
    (view, *_), a = live.find(ntype="toolbar"), live.a
    window = {name: a.get(view, name) for name in ("appName", "windowId")}
    config = {"id": "hello", "title": "Hello", "modal": True, **window}
    a("create_instance", className="Neo.dialog.Base", config=config)
    archive_id = live.saved()
    live.reload()
    assert a("replay_transaction", archiveId=archive_id)["ok"]
    for _ in range(2):
        live.shows("hello", "Hello")
        live.waits_for(masks, 1)
        a.undo()
        live.shows("hello", None)
        live.waits_for(masks, 0)
        a.redo()
