import pytest
from playwright.sync_api import expect

import takeback
from tests.dashboard.browser.scene import App, follow, label, labels, press, wait_for_the_clock
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def disconnect(page, agent):
    page.goto(f"/apps/app/writers/{agent}/s1")
    press(page, "Disconnect…")
    return page.get_by_role("button", name="Disconnect", exact=True)


def test_a_second_click_on_disconnect_keeps_the_offer_to_revert(page, client):
    app = App(client, label("one"))
    stuck = app.writer("stuck")
    stuck.begin_transaction("Half done")
    stuck.set_instance_properties("one", {"text": "half"})
    button = disconnect(page, "stuck")
    # The first click's answer is thrown away, as it is in a double click.
    page.request.post(page.locator("dialog form").get_attribute("action"))
    button.click()
    expect(page.locator("#done")).to_contain_text("1 lock released")
    follow(page, "Preview reverting them.")
    press(page, "Revert 1 change")
    expect(page.locator("#done")).to_contain_text("Done")
    assert app.texts() == {"one": "old"}


def test_disconnect_claims_nothing_that_did_not_happen(page, client):
    app = App(client)
    for agent in ("idle", "gone"):
        app.writer(agent).begin_transaction("Nothing yet")
    disconnect(page, "idle").click()
    expect(page.locator("#done")).to_have_text("The writer is disconnected: 0 locks released.")
    button = disconnect(page, "gone")
    app.writer("gone").disconnect()
    button.click()
    expect(page.locator("#done")).to_contain_text("nothing to disconnect")
    page.goto("/apps/app/writers/never/s1")
    expect(page.locator("main")).to_contain_text("has no session")
    expect(page.get_by_role("button")).to_have_count(0)


def test_open_and_timed_out_transactions_come_first_then_the_latest_write(page, client, scene):
    app = App(client, *labels(5))
    app.writer("late").begin_transaction("Too slow")
    with takeback.connect(scene.redis.url, transaction_timeout=0.01) as hasty:
        hasty.writer("app", "late", "s1").set_instance_properties("c0", {"text": "half"})
    wait_for(lambda: not client.list_writers("app")[0].open_tx_id)
    app.writer("busy").begin_transaction("Still at it")
    for agent in ("second", "first", "second"):
        wait_for_the_clock(scene)
        app.set(agent, "c1", text=agent)
    app.writer("first").heartbeat()

    page.goto("/apps/app/writers")
    rows = page.locator("tbody tr")
    expect(rows.locator(".writer")).to_have_text(["late s1", "busy s1", "second s1", "first s1"])
    expect(rows.locator(".tag")).to_have_text(["timed out", "open"])
    client.writer("app", "late", "s1").release_locks()
    follow(rows.first, "Revert…")
    press(page, "Revert 1 change")
    follow(page, "Writers")
    expect(rows.locator(".tag")).to_have_text(["open"])
    assert app.texts()["c0"] == "old"
