"""The real command in real Chromium."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from rq import Queue

import takeback
from tests.dashboard.processes import dashboard, worker
from tests.dashboard.reading import ODD_NAMES, Page
from tests.dashboard.story import tell
from tests.support import neo
from tests.support.hosting import HostedTree, hosting
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

MARKUP = '<i>it\'s "odd"</i>'
expect.set_options(timeout=20_000)


class Scene:
    """A Redis, a dashboard and a browser of their own, as rq-dashboard shows every queue."""

    def __init__(self, stack, directory):
        self.redis = stack.enter_context(RedisServer(directory))
        self.client = stack.enter_context(takeback.connect(self.redis.url))
        self.url = stack.enter_context(dashboard(redis_url=self.redis.url, retry_timeout=0.2)).url
        self.thread = stack.enter_context(ThreadPoolExecutor(1))
        playwright = self.run(lambda: sync_playwright().start())
        stack.callback(self.run, playwright.stop)
        options = {"executable_path": neo.chromium(), "args": neo.QUIET_CHROMIUM}
        self.browser = self.run(lambda: playwright.chromium.launch(**options))
        stack.callback(self.run, self.browser.close)

    def run(self, function):
        """On Playwright's own thread: its event loop would break `asyncio.run` in other tests."""
        return self.thread.submit(function).result()


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    neo.require()
    with ExitStack() as stack:
        yield Scene(stack, tmp_path_factory.mktemp("redis"))


def in_browser(test):
    """Hands the test a page. A script error, or a blocked or foreign resource, fails it."""

    def browse(scene):
        scene.redis.client().flushall()
        faults = []
        with scene.browser.new_page(base_url=scene.url, timezone_id="Asia/Tokyo") as page:
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
            local = (scene.url, "http://localhost:", "data:")
            page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
            test(scene, page)
        assert not faults

    return lambda scene: scene.run(lambda: browse(scene))


@in_browser
def test_the_tree_updates_by_itself(scene, page):
    tell(scene.client)
    page.goto("/")
    page.get_by_role("link", name="shop").click()
    page.locator(".node", has_text="Corner Shop").click()
    expect(page.locator("#properties")).to_contain_text('"Corner Shop"')
    page.get_by_label("Go to an id").fill("half typed")

    writer = scene.client.writer("shop", "copywriter", "s9")
    writer.set_instance_properties("logo", {"text": "Open late"})
    expect(page.locator(".held", has_text="Open late")).to_contain_text("copywriter")
    expect(page.locator("#properties")).to_contain_text('"Open late"')
    writer.release_locks()
    expect(page.locator("main")).not_to_contain_text("copywriter")
    expect(page.get_by_label("Go to an id")).to_have_value("half typed")


@in_browser
def test_an_operator_disconnects_reverts_and_replays_whatever_the_names(scene, page):
    name = "".join(ODD_NAMES)
    for app in ("..", name):
        scene.client.create_app(app)
    stuck = scene.client.writer("..", name, ".")
    made = stuck.create_component("root", {"id": name, "ntype": MARKUP, "text": "\ud83d"})
    stuck.save_transaction(made.tx_id, MARKUP)

    page.goto("/")
    page.get_by_role("link", name="..", exact=True).click()
    expect(page.locator(".held")).to_contain_text(MARKUP)
    page.get_by_role("link", name="History").first.click()
    page.get_by_role("link", name="Revert…").click()
    page.get_by_role("link", name="See the holder").click()
    page.get_by_role("button", name="Disconnect…").click()
    page.get_by_role("button", name="Disconnect", exact=True).click()
    expect(page.locator(".notice")).to_contain_text("1 lock released")
    page.get_by_role("link", name="History").click()
    page.get_by_role("link", name="Revert…").click()
    page.get_by_role("button", name="Revert 1 change").click()
    expect(page.locator(".notice")).to_contain_text("Done")
    assert "items" not in stuck.get_component_tree().tree

    page.get_by_role("link", name="Archives").click()
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_label("On app").select_option(index=2)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Replay 1 change").click()
    expect(page.locator(".diff .after")).to_contain_text(MARKUP)
    assert page.locator("i").count() == 0
    assert scene.client.writer(name, "a", "s").get_component_tree().tree["items"][0]["id"] == name


@in_browser
def test_a_page_tells_of_an_outage_and_comes_back(scene, page):
    tell(scene.client)
    page.goto("/apps/shop")
    scene.redis.stop()
    try:
        expect(page.locator("h1")).to_have_text("Out of reach")
        expect(page.locator("#pulse")).to_have_text("Retrying")
    finally:
        scene.redis.start()
    expect(page.locator(".tree")).to_contain_text("Corner Shop")


class Gated(HostedTree):
    def __init__(self):
        super().__init__({"id": "root"})
        self.gate = threading.Event()

    async def locate(self, wanted):
        await asyncio.to_thread(self.gate.wait)
        return await super().locate(wanted)


@in_browser
def test_rq_dashboard_shows_a_busy_worker_and_how_each_job_ended(scene, page):
    def shows(url, *texts):
        page.goto(url)
        for text in texts:
            expect(page.locator(".section")).to_contain_text(text, use_inner_text=True)
        assert page.locator("i").count() == 0

    saved, target = tell(scene.client), Gated()
    writer = scene.client.writer(MARKUP, MARKUP, "s2")
    connection = scene.client.transport.queue_connection()
    Queue(MARKUP.replace("/", ""), connection, serializer="json").enqueue("builtins.print")
    with hosting(scene.redis.url, MARKUP, target), worker(redis_url=scene.redis.url):
        try:
            applied = writer.submit_replay(saved.archive_id)
            shows("/rq/0/view/workers", saved.archive_id, f"{MARKUP}/s2")
            shows("/rq/0/view/jobs/takeback/started/8/asc/1", applied.job_id)
        finally:
            target.gate.set()
        tx_id = applied.wait(20).tx_id
        refused = writer.submit_replay(saved.archive_id, {"root": MARKUP})
        broken = Queue("takeback", connection, serializer="json").enqueue(f"no.{MARKUP}")
        assert writer.get_job(broken.id, wait=20).status == "failed"

    shows("/rq/", "takeback", "<i>")
    shows("/rq/0/view/jobs", tx_id, "refused, unresolvable-target", MARKUP)
    expect(page.locator(".creation_date").first).to_contain_text("second")
    shows(f"/rq/0/view/job/{applied.job_id}", saved.archive_id, MARKUP, tx_id)
    shows(f"/rq/0/view/job/{refused.job_id}", "There is no component", json.dumps(MARKUP))
    shows(f"/rq/0/view/job/{broken.id}", "is not a Takeback job")
    shows("/rq/0/view/jobs/it's/queued/8/asc/1", "No jobs")
    shows("/rq/0/view/jobs/takeback/failed/8/asc/1", "is not a Takeback job", MARKUP)
    page.get_by_role("link", name="Requeue All").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#jobs")).to_contain_text("No jobs")
    assert broken.get_status() == "queued"


@in_browser
def test_a_form_on_another_site_is_turned_away(scene, page):
    tell(scene.client)
    action = f"{scene.url}/apps/shop/writers/stylist/s3/disconnect"
    form = f'<form method="post" action="{action}"><button>Go</button></form>'
    other_site = scene.url.replace("127.0.0.1", "localhost") + "/form"
    page.route(other_site, lambda route: route.fulfill(body=form, content_type="text/html"))
    page.goto(other_site)
    with page.expect_response(action) as answer:
        page.get_by_role("button").click()
    assert answer.value.status == 403
    assert len(scene.client.list_writers("shop")) == 3


def test_a_live_page_is_shown_and_a_change_to_it_reverted(site, real_client, redis_url, namespace):
    neo.require()
    with (
        neo.Browser() as browser,
        neo.gateway(redis_url=redis_url, namespace=namespace) as link,
        browser.open(link.url) as page,
        neo.Agent(link.url) as agent,
    ):
        agent.wait_for_app(page.app)
        before = page.text(neo.BUTTON)
        writer = real_client.writer(page.app, "planner", "s1")
        tx_id = writer.set_instance_properties(neo.BUTTON, {"text": "Changed"}).tx_id
        assert f"{neo.BUTTON} Changed planner s1" in Page(site.get(f"/apps/{page.app}")).text
        wait_for(lambda: "Changed" in page.text(neo.BUTTON))
        writer.disconnect()
        site.post(Page(site.get(f"/apps/{page.app}/revert/{tx_id}")).action)
        wait_for(lambda: page.text(neo.BUTTON) == before)
