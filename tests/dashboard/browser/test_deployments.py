"""The dashboard beside the other real parts of a deployment."""

import http.client
import http.server
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import takeback
from takeback import embedded
from takeback.embedded.folder import LOCK
from tests.dashboard.browser.scene import App, follow, label, node, press
from tests.dashboard.processes import dashboard
from tests.support import neo
from tests.support.servers import SentinelGroup
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def revert_the_newest(page):
    follow(page.locator("#tabs"), "History")
    follow(page, "Revert…")
    press(page, "Revert 1 change")
    expect(page.locator("#done")).to_be_visible()


def test_a_live_neo_page_is_shown_reverted_and_restored(page, client, scene):
    with (
        neo.Browser() as browser,
        neo.gateway(redis_url=scene.redis.url) as link,
        browser.open(link.url) as live,
        neo.Agent(link.url) as agent,
    ):

        def write(text):
            writer.set_instance_properties(neo.BUTTON, {"text": text})
            writer.release_locks()
            wait_for(lambda: text in live.text(neo.BUTTON))

        agent.wait_for_app(live.app)
        writer, before = client.writer(live.app, "planner", "s1"), live.text(neo.BUTTON)
        page.goto(f"/apps/{live.app}?select={neo.BUTTON}")
        write("Changed")
        expect(page.locator(".property", has_text="Changed")).to_contain_text("planner")
        revert_the_newest(page)
        wait_for(lambda: live.text(neo.BUTTON) == before)

        follow(page, "Timeline")
        page.get_by_label("Checkpoint name").fill("clean")
        press(page, "Create a checkpoint")
        expect(page.locator("#done")).to_be_visible()
        write("Again")
        follow(page, "Restore…")
        follow(page, "Preview with force")
        press(page, "Restore 1 change by force")
        wait_for(lambda: live.text(neo.BUTTON) == before)


def test_a_flat_document_is_shown_as_a_tree_and_a_removal_reverted(page, client):
    document = {
        "root": "card",
        "elements": {
            "card": {"type": "Card", "props": {"title": "Revenue"}, "children": ["row"]},
            "row": {"type": "Stack", "props": {}, "children": ["total"]},
            "total": {"type": "Metric", "props": {"label": "Total"}, "children": []},
        },
    }
    client.create_app("app", document, shape="json-render")
    page.goto("/apps/app")
    nested = page.locator('[id="row:card"] [id="row:row"] [id="row:total"]')
    expect(nested).to_contain_text("Metric total Total")
    writer = client.writer("app", "a", "s1")
    writer.remove_component("row")
    writer.release_locks()
    expect(node(page, "total")).to_have_count(0)

    follow(page, "Timeline")
    page.get_by_role("link", name="The start").click()
    expect(nested).to_be_visible()
    expect(page.locator(".before li li")).to_contain_text("Metric total")
    revert_the_newest(page)
    assert writer.get_component_tree(lean=False).tree == document


def test_a_page_follows_a_sentinel_failover_and_acts_after_it(page, tmp_path):
    with (
        SentinelGroup(tmp_path) as group,
        takeback.connect(group.url, retry_timeout=60) as client,
        dashboard(redis_url=group.url, retry_timeout=0.2) as served,
    ):
        app = App(client, label("one"))
        app.set("a", "one", text="before")
        page.goto(f"{served.url}/apps/app?select=one")
        page.get_by_label("Find by id or text").fill("half typed")
        group.kill_primary()
        app.set("a", "one", text="after")
        expect(page.locator("#properties")).to_contain_text("after")
        expect(page.locator("#pulse")).to_have_text("Live")
        expect(page.get_by_label("Find by id or text")).to_have_value("half typed")
        revert_the_newest(page)
        assert app.texts() == {"one": "before"}


@contextmanager
def proxy_to(url):
    """Passes requests on with their `Host` unchanged, as the manual asks of a proxy."""

    class Relay(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream = http.client.HTTPConnection(urlsplit(url).netloc)
            headers = {**self.headers, "X-Forwarded-For": self.client_address[0]}
            upstream.request(self.command, self.path, body, headers)
            with upstream.getresponse() as answer:
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())
            upstream.close()

        do_GET = do_POST = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"localhost:{server.server_port}"
        finally:
            server.shutdown()


def test_a_password_behind_a_proxy(page, client, scene):
    app = App(client, label("one"))
    with (
        dashboard(redis_url=scene.redis.url, dashboard_password="sesame") as served,
        proxy_to(served.url) as front,
    ):
        assert page.request.get(f"http://{front}/apps/app").status == 401
        assert page.request.get(f"http://operator:wrong@{front}/apps/app").status == 401
        page.goto(f"http://operator:sesame@{front}/apps/app")
        node(page, "one").click()
        app.set("a", "one", text="new")
        expect(page.locator("#properties")).to_contain_text("new")
        revert_the_newest(page)
        assert urlsplit(page.url).netloc.endswith(front)
        assert app.texts() == {"one": "old"}


def stop_embedded_servers(folder):
    """Wherever they were started, and whether or not the `takeback` command works."""
    for lock in folder.rglob(LOCK):
        embedded.stop(lock.parents[1])
        assert not embedded.running(lock.parents[1])


@pytest.mark.parametrize("server", ["url", "embedded"])
def test_the_empty_list_s_command_works_as_printed(page, scene, tmp_path, server):
    where = {"redis_url": scene.redis.url} if server == "url" else {"data_dir": tmp_path / "a b"}
    # A command that missed its server would use the default folder, which must not be the user's.
    shell = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    with ExitStack() as stack:
        stack.callback(stop_embedded_servers, tmp_path)
        page.goto(stack.enter_context(dashboard(namespace="elsewhere", **where)).url)
        subprocess.run(page.locator(".blank code").inner_text(), shell=True, check=True, env=shell)
        expect(page.get_by_role("link", name="my-app")).to_be_visible()
