import asyncio
import json
import threading

import pytest
from playwright.sync_api import expect
from rq import Queue

from tests.dashboard.browser.scene import MARKUP, App, follow, label
from tests.dashboard.processes import worker
from tests.dashboard.story import tell
from tests.support.hosting import HostedTree, hosting

pytestmark = pytest.mark.browser


class Gated(HostedTree):
    def __init__(self):
        super().__init__({"id": "root"})
        self.gate = threading.Event()

    async def locate(self, wanted):
        await asyncio.to_thread(self.gate.wait)
        return await super().locate(wanted)


def test_a_busy_worker_is_shown_and_each_job_with_how_it_ended(scene, page):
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

    page.goto("/")
    follow(page, "Jobs")
    rows = page.locator("tbody tr")
    expect(rows.locator("a.id").first).to_have_text(broken.id)
    expect(rows.locator(".tag")).to_have_text(["failed", "refused", "done"])
    assert page.locator("i").count() == 0
    follow(page, refused.job_id)
    expect(page.locator(".notice")).to_contain_text("Refused: unresolvable-target")
    follow(page, saved.archive_id)
    expect(page.locator("h1")).to_have_text("Add a sale banner")
    page.goto("/jobs")
    follow(page, tx_id)
    expect(page.locator("#transaction")).to_contain_text("Add a sale banner")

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


@pytest.mark.parametrize(
    ("address", "refresh", "before", "after"),
    [
        ("/jobs/{}", "**/jobs/*", "waiting", "cancelled"),
        ("/rq/0/view/job/{}", "**/data/job/*", "queued", "canceled"),
    ],
    ids=["own", "rq-dashboard"],
)
def test_a_job_s_page_outlives_a_failed_refresh(page, client, address, refresh, before, after):
    app = App(client, label("one"))
    saved = app.writer("a").save_transaction(app.set("a", "one", text="new"))
    job_id = app.writer("a").submit_replay(saved.archive_id).job_id
    page.goto(address.format(job_id))
    expect(page.locator("#job, #job-data")).to_contain_text(before)
    page.route(refresh, lambda route: route.abort())
    expect(page.locator("#pulse")).to_have_text("Not live")
    queue = Queue("takeback", client.transport.queue_connection(), serializer="json")
    queue.fetch_job(job_id).cancel()
    page.unroute(refresh)
    expect(page.locator("#job, #job-data")).to_contain_text(after)
    expect(page.locator("#pulse")).not_to_have_text("Not live")
