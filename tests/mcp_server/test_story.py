"""Build, undo, redo, save and replay, from the SDK's client through real processes."""

import pytest

from takeback.tools.registry import TOOLS
from tests.mcp_server.clients import stdio_agent, takeback_command
from tests.support import neo
from tests.support.waiting import wait_for


def build_banner(agent, app, parent):
    tx_id = agent("begin_transaction", app=app, name="add a banner")["txId"]
    agent(
        "create_component", app=app, parentId=parent, config={"id": "banner", "ntype": "container"}
    )
    label = {"id": "offer", "ntype": "label", "text": "Sale"}
    agent("create_component", app=app, parentId="banner", config=label)
    agent("set_instance_properties", app=app, id="offer", properties={"text": "Big sale"})
    assert agent("commit_transaction", app=app)["ops"] == 3
    return tx_id


def tell_story(agent, settings, app, parent, next_app, shows):
    """`shows(app, text)` checks the banner's text, None for no banner, from outside the agent."""
    tx_id = build_banner(agent, app, parent)
    shows(app, "Big sale")
    undone = agent("undo", app=app)
    assert (undone["undone"], undone["txId"], undone["reverted"]) == (True, tx_id, 3)
    shows(app, None)
    assert agent("redo", app=app)["reapplied"] == 3
    shows(app, "Big sale")
    archive_id = agent("save_transaction", app=app, txId=tx_id, name="banner")["archiveId"]

    app = next_app()
    shows(app, None)
    replayed = agent("replay_transaction", app=app, archiveId=archive_id)
    shows(app, "Big sale")
    assert agent("undo", app=app)["txId"] == replayed["txId"]
    shows(app, None)

    job_id = agent("submit_replay", app=app, archiveId=archive_id)["jobId"]
    assert agent("get_job", jobId=job_id)["status"] == "queued"
    takeback_command(settings, "worker", "--burst").check_returncode()
    job = agent("get_job", jobId=job_id, wait=10)
    assert job["status"] == "finished"
    shows(app, "Big sale")
    assert agent("undo", app=app)["txId"] == job["result"]["txId"]
    shows(app, None)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_on_a_tree_in_redis(settings, real_client, mode):
    real_client.create_app("shop")
    real_client.create_app("preview")

    def shows(app, text):
        tree = real_client.writer(app, "onlooker", "s1").get_component_tree(lean=False).tree
        offer = {"id": "offer", "ntype": "label", "text": text}
        banner = {"id": "banner", "ntype": "container", "items": [offer]}
        assert tree.get("items") == (text and [banner])

    with stdio_agent(settings, mode=mode) as agent:
        tell_story(agent, settings, "shop", "root", lambda: "preview", shows)


@pytest.mark.browser
def test_on_a_live_page_across_a_reload(settings):
    neo.require()
    with (
        neo.Browser() as browser,
        neo.gateway(**settings) as link,
        browser.open(link.url) as page,
        stdio_agent(settings) as agent,
    ):

        def served():
            listed = agent("list_apps")
            return set(listed["apps"]) - set(listed["offline"]) == {page.app}

        def reload():
            page.reload()
            wait_for(served)
            # The page from before is still an app, but only one can be meant.
            assert agent("get_component_tree") == agent("get_component_tree", app=page.app)
            return page.app

        def shows(app, text):
            wait_for(lambda: page.text("banner") == text)

        wait_for(served)
        tell_story(agent, settings, page.app, neo.CONTAINER, reload, shows)


def test_every_tool_answers_as_its_schemas_say(settings, shop):
    called = set()
    with stdio_agent(settings, "--admin") as agent:

        def call(tool, **arguments):
            called.add(tool)
            return agent(tool, **arguments)

        set_text = {"id": "title", "properties": {"text": "New"}}
        call("begin_transaction", name="kept")
        call("create_instance", className="Store", config={"id": "store"})
        assert call("list_transactions")["open"]["name"] == "kept"
        call("abort_transaction")
        call("begin_transaction", name="dropped")
        call("remove_component", componentId="title")
        call("rollback_transaction")
        call("begin_transaction", name="box")
        call("create_component", parentId="root", config={"id": "box", "ntype": "container"})
        tx_id = call("commit_transaction")["txId"]
        archive_id = call("save_transaction", txId=tx_id)["archiveId"]
        call("move_component", componentId="title", parentId="box", index=0)
        call("call_method", id="box", method="add", args=[{"ntype": "label"}])
        call("discard_transaction", txId=call("set_instance_properties", **set_text)["txId"])
        op = {"tool": "set_instance_properties", "args": {"id": "title", "unset": ["text"]}}
        assert call("apply", ops=[op], dryRun=True)["changes"]
        call("revert_transaction", txId=call("apply", ops=[op])["txId"])
        call("replay_transaction", archiveId=archive_id)
        call("undo")
        assert call("list_transactions")["redo"][0]["replayOf"] == archive_id
        call("redo")
        call("get_job", jobId=call("submit_replay", archiveId=archive_id)["jobId"])
        call("get_archive", archiveId=archive_id)
        assert call("list_archives")["total"] == 1
        call("delete_archive", archiveId=archive_id)
        call("get_component_tree", depth=2)
        assert call("get_instance_properties", id="title", properties=["text"])["properties"]
        assert call("find_instances", selector={"text": "New"})["instances"][0]["id"] == "title"
        call("create_checkpoint", name="draft")
        draft, patch = {"checkpoint": "draft"}, [{"op": "add", "path": "/rows", "value": [[None]]}]
        call("patch_instance_properties", id="title", patch=patch)
        assert call("diff_tree", since=draft)["changes"]
        call("replace_component", id="title", config={"ntype": "label"})
        call("save_work", since=draft)
        call("revert_work", last=1)
        call("restore", to=draft)
        assert call("list_checkpoints")["checkpoints"][0]["name"] == "draft"
        call("delete_checkpoint", name="draft")
        for tool in ("list_locks", "list_apps", "heartbeat", "release_locks", "disconnect"):
            call(tool)
        assert call("list_history", changes=True)["entries"][0]["event"] == "retire"
    assert called == agent.tools.keys() == {*TOOLS, "list_apps"}
