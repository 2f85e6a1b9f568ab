"""A live page keeps the reader's place, and says "Live" only while it is."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import App, follow, label, labels, node, top_of

pytestmark = pytest.mark.browser


def test_place_scroll_and_focus_stay_while_rows_come_and_go_above(page, client):
    app = App(client, *labels(120))
    app.set("a", "c80", **{f"p{number}": number for number in range(60)})
    page.goto("/apps/app")
    page.get_by_label("Find by id or text").fill("half typed")
    row, panel = node(page, "c80"), page.locator("#beside")
    row.click()
    expect(panel).to_contain_text("p59")
    page.mouse.move(0, 0)
    panel.evaluate("panel => panel.scrollTop = 300")
    place = top_of(row)

    app.do("a", "create_component", "root", {"id": "box", "items": labels(20, "new")}, 79)
    app.set("a", "c80", p0="changed")
    expect(panel).to_contain_text("changed")
    assert top_of(row) == place
    app.do("a", "remove_component", "box")
    expect(node(page, "box")).to_have_count(0)
    assert top_of(row) == place
    assert panel.evaluate("panel => panel.scrollTop") == 300
    expect(row).to_be_focused()
    expect(page.get_by_label("Find by id or text")).to_have_value("half typed")


def test_selected_text_stays_selected_and_does_not_hold_the_panel(page, client):
    app = App(client, label("one", "first text"), label("two", "second text"))
    page.goto("/apps/app?select=one")
    panel = page.locator("#properties")
    panel.get_by_text("first text").select_text()
    app.set("a", "one", other="added")
    expect(panel).to_contain_text("added")
    assert page.evaluate("getSelection().toString()") == '"first text"'

    node(page, "two").click()
    expect(panel).to_contain_text("second text")
    expect(page.locator("#pulse")).to_have_text("Live")


def test_the_selected_component_stays_in_view_and_its_removal_is_told(page, client):
    app = App(client, {"id": "list", "items": labels(25)})
    page.goto("/apps/app")
    node(page, "c24").click()
    expect(node(page, "c24")).to_have_attribute("aria-current", "true")
    for each in labels(30, "new"):
        app.do("a", "create_component", "list", each, 0)
    expect(node(page, "new29")).to_be_attached()
    expect(node(page, "c24")).to_be_in_viewport()

    removal = app.do("remover", "remove_component", "c24")
    panel = page.locator("#properties")
    expect(panel).to_contain_text("There is no component c24 now")
    expect(panel).to_contain_text("remover")
    follow(panel, removal)
    expect(page.locator(".diff")).to_contain_text("removed from list")


@pytest.mark.parametrize("arriving", [1, 25], ids=["one entry", "more than a page"])
def test_nothing_moves_under_the_pointer(page, client, arriving):
    app = App(client, *labels(2))
    meant = app.set("a", "c0", text="mine")
    page.goto("/apps/app/history")
    box = page.get_by_role("link", name="Revert…").bounding_box()
    pointer = box["x"] + 9, box["y"] + 9
    page.mouse.move(*pointer)
    for number in range(arriving):
        app.set("b", "c1", text=f"later {number}")
    if arriving == 1:
        expect(page.locator("#history")).to_contain_text("later 0")
    else:
        expect(page.locator("#pulse")).to_have_text("Paused")
    page.mouse.click(*pointer)
    expect(page.locator("#preview")).to_contain_text(meant)


def test_a_row_under_the_pointer_stays_when_the_page_cannot_scroll_up(page, client):
    app = App(client, *labels(4))
    page.goto("/apps/app")
    node(page, "c3").hover()
    place = top_of(node(page, "c3"))
    app.do("a", "remove_component", "c0")
    expect(node(page, "c0")).to_have_count(0)
    assert top_of(node(page, "c3")) == place


def test_a_hanging_redis_is_told_within_three_seconds(page, client, scene):
    app = App(client, label("one"))
    # The page's clock moves only when it is told to.
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.goto("/apps/app")
    page.clock.run_for(1000)
    pulse = page.locator("#pulse")
    expect(pulse).to_have_text("Live")
    page.get_by_label("Find by id or text").fill("half typed")
    with scene.redis.paused():
        page.clock.run_for(3000)
        expect(pulse).to_have_text("Not live")
    page.clock.resume()
    app.set("a", "one", text="back again")
    expect(node(page, "one")).to_contain_text("back again")
    expect(pulse).to_have_text("Live")
    expect(page.get_by_label("Find by id or text")).to_have_value("half typed")


def test_an_outage_keeps_the_page_names_its_cause_and_ends_in_place(page, client, scene):
    App(client, label("one"))
    page.goto("/apps/app")
    scene.redis.stop()
    try:
        expect(page.locator("#outage")).to_contain_text("Redis")
        expect(page.locator("#pulse")).to_have_text("Not live")
        expect(node(page, "one")).to_be_visible()
        page.reload()
        expect(page.locator("h1")).to_have_text("Out of reach")
    finally:
        scene.redis.start()
    expect(node(page, "one")).to_be_visible()
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#outage")).to_be_empty()


def test_the_tree_shows_holders_and_who_wrote_each_property(page, client):
    app = App(client, label("one"))
    written = app.set("copywriter", "one", text="Open late")
    page.goto("/")
    follow(page, "app")
    node(page, "one").click()
    stylist = app.writer("stylist")
    stylist.set_instance_properties("one", {"cls": "loud"})
    expect(page.locator(".held")).to_contain_text("stylist")
    stylist.release_locks()
    expect(page.locator(".held")).to_have_count(0)
    expect(page.locator(".property", has_text="loud")).to_contain_text("stylist")
    follow(page, "Last written by copywriter")
    expect(page.locator("#transaction")).to_contain_text(written)
