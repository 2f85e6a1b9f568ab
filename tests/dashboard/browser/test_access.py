"""On a phone, and by keyboard alone."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import NARROW, App, follow, label, labels, node, top_of
from tests.dashboard.story import every_page, tell

pytestmark = pytest.mark.browser


def tab_to(page, locator, most):
    for _ in range(most):
        page.keyboard.press("Tab")
        if locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"{most} presses of Tab did not reach {locator}")


def test_a_tapped_component_s_properties_are_in_sight(page, client):
    App(client, *labels(150))
    page.set_viewport_size(NARROW)
    page.goto("/apps/app")
    row, panel = node(page, "c12"), page.locator("#properties")
    row.click()
    expect(panel.locator("h2")).to_have_text("c12")
    expect(panel).to_be_in_viewport(ratio=0.99)
    assert top_of(row) + row.bounding_box()["height"] <= top_of(panel)
    follow(panel, "Close")
    expect(panel).not_to_be_in_viewport()


def test_no_page_is_wider_than_a_phone_or_squeezes_its_title(page, client):
    page.set_viewport_size(NARROW)
    for name, address in every_page(client, tell(client)).items():
        assert page.goto(address).ok, name
        assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"], name
        for title in page.locator(".title").all():
            assert title.bounding_box()["width"] > 200, name


def test_a_long_name_leaves_room_for_the_timeline(page, client):
    App(client, label("one")).set("a-long-name-" * 20, "one", text="new")
    page.set_viewport_size(NARROW)
    page.goto("/apps/app/timeline")
    expect(page.locator(".chart circle")).to_be_in_viewport()
    assert page.locator(".chart").bounding_box()["width"] > 200


def test_the_tree_is_one_stop_and_the_properties_are_next(page, client):
    App(client, *labels(150))
    page.goto("/apps/app")
    tab_to(page, node(page, "root"), 15)
    for key in ("End", "PageUp", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#properties h2")).to_have_text("c138")
    tab_to(page, page.locator("#properties a").first, 2)


def test_a_point_is_chosen_and_a_revert_confirmed_by_keyboard(page, client):
    app = App(client, label("one"))
    for text in ("first", "second"):
        app.set("a", "one", text=text)
    page.goto("/apps/app/timeline")
    tab_to(page, page.locator(".chart a").last, 20)
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(node(page, "one")).to_contain_text("first")
    expect(page.locator("#difference time")).to_contain_text("UTC")

    tab_to(page, page.get_by_role("link", name="Take back work since…"), 25)
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("button", name="Take back 1 change"), 25)
    page.keyboard.press("Enter")
    expect(page.locator("#done")).to_be_visible()
    assert app.texts() == {"one": "first"}


def test_tab_stays_in_a_dialog_and_escape_gives_the_focus_back(page, client):
    App(client, label("one")).set("a", "one", text="new")
    page.goto("/apps/app/writers/a/s1")
    opener = page.get_by_role("button", name="Disconnect…")
    tab_to(page, opener, 15)
    page.keyboard.press("Enter")
    focused = page.locator("dialog :focus")
    expect(focused).to_have_text("Cancel")
    for key, name in [("Tab", "Disconnect"), ("Tab", "Cancel"), ("Shift+Tab", "Disconnect")]:
        page.keyboard.press(key)
        expect(focused).to_have_text(name)
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()
    assert len(client.list_writers("app")) == 1
