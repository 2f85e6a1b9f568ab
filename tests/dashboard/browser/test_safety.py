"""Users' text stays text, and other sites stay out."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import MARKUP, follow, press
from tests.dashboard.reading import ODD_NAMES
from tests.dashboard.story import tell

pytestmark = pytest.mark.browser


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
    follow(page, "Timeline")
    page.get_by_label("Checkpoint name").fill(MARKUP)
    press(page, "Create a checkpoint")
    page.locator("#checkpoints").get_by_role("link", name=MARKUP).click()
    expect(page.locator("#difference .title h2")).to_have_text(f"Checkpoint {MARKUP}")
    assert page.locator("i").count() == 0
    assert scene.client.writer(name, "a", "s").get_component_tree().tree["items"][0]["id"] == name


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
