import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import App, follow, label, labels, press

pytestmark = pytest.mark.browser


def entries(page):
    return page.locator("article")


def test_a_transaction_shows_its_state_its_meta_and_its_exact_time(page, client):
    app = App(client, *labels(3))
    ops = [{"tool": "set_instance_properties", "args": {"id": "c0", "properties": {"text": "A"}}}]
    app.do("kept", "apply", ops, meta={"prompt": "Make it say A"})
    revert = app.do("desk", "revert_transaction", app.set("reverted", "c1", text="B"))
    app.set("regretful", "c2", text="C")
    app.do("regretful", "undo")

    page.goto("/apps/app/history?agent=kept")
    expect(entries(page)).to_contain_text("in effect")
    expect(entries(page)).to_contain_text('"prompt": "Make it say A"')
    expect(page.locator("time")).to_contain_text(re.compile(r"\d-\d\d \d\d:\d\d:\d\d\.\d{3} UTC"))
    page.goto("/apps/app/history?agent=regretful")
    expect(page.get_by_role("link", name="Revert…")).to_have_count(0)
    follow(page, "undone")
    expect(page.locator("#events .tag")).to_have_text(["undo", "commit"])
    page.goto("/apps/app/history?agent=reverted")
    expect(page.get_by_role("link", name="Revert…")).to_have_count(0)
    expect(entries(page).locator(".tag.bad")).to_have_text("reverted")
    follow(page, revert)
    expect(page.locator("#transaction")).to_contain_text("takes back")


def test_the_filtered_component_comes_first(page, client):
    app = App(client, *labels(12))
    sets = [{"id": each["id"], "properties": {"text": "new"}} for each in labels(12)]
    app.do("a", "apply", [{"tool": "set_instance_properties", "args": each} for each in sets])
    app.do("a", "create_component", "root", {"id": "box", "items": labels(40, "in")})
    page.goto("/apps/app/history?component=c8")
    expect(page.locator(".diff tbody a.id").first).to_have_text("c8")
    page.goto("/apps/app/history?component=in33")
    expect(page.locator(".marked")).to_have_text("label in33")


def test_pasted_and_partial_names_are_found(page, client):
    app = App(client, label("one"), label("two"))
    tx_id = app.set("alice", "one", text="by Alice")
    app.writer("alice").disconnect()
    for agent in ("bob", "bobby"):
        app.set(agent, "two", text=agent)
    for field, typed in [("Component", " one "), ("Agent", "ali")]:
        page.goto("/apps/app/history")
        page.get_by_label(field).fill(typed)
        press(page, "Filter")
        expect(page.locator(".diff .after")).to_have_text(['"by Alice"'])
    offered = page.locator("#agents option").evaluate_all("all => all.map(each => each.value)")
    assert offered == ["alice", "bob", "bobby"]
    page.goto(f"/apps/app/history?tx={tx_id}%20")
    expect(entries(page)).to_have_count(1)
    page.goto("/apps/app/history?agent=BO")
    follow(page, "bobby")
    expect(page.locator(".diff .after")).to_have_text(['"bobby"'])

    for typed in (" two ", "BOBBY"):
        page.goto("/apps/app")
        page.get_by_label("Find by id or text").fill(typed)
        page.keyboard.press("Enter")
        page.wait_for_url("**/app?*")
        if typed == "BOBBY":
            page.locator("#matches a").click()
        expect(page.locator("#properties h2")).to_have_text("two")


def test_filters_by_property_and_time_outlast_an_action(page, client):
    app = App(client, label("one"))
    app.set("a", "one", text="early")
    app.writer("a").create_checkpoint("noon")
    app.set("a", "one", text="late")
    app.set("a", "one", cls="other")
    page.goto("/apps/app/history")
    page.get_by_label("Property").fill("text")
    page.get_by_label("Since").fill("noon")
    press(page, "Filter")
    expect(page.locator(".diff .after")).to_have_text(['"late"'])
    follow(page, "Revert…")
    press(page, "Revert 1 change")
    expect(page.locator(".diff .after")).to_have_text(['"early"', '"late"'])
    expect(page.get_by_label("Property")).to_have_value("text")

    page.get_by_label("Since").fill("")
    page.get_by_label("Until").fill("2h")
    press(page, "Filter")
    expect(entries(page)).to_have_count(0)
    page.get_by_label("Until").fill("teatime")
    press(page, "Filter")
    expect(page.locator("#problem")).to_contain_text("teatime")
    expect(page.get_by_label("Property")).to_have_value("text")


def test_a_property_is_found_far_back(page, client):
    app = App(client, label("one"))
    app.set("a", "one", rare="found")
    op = {"tool": "set_instance_properties", "args": {"id": "one", "properties": {"text": "new"}}}
    for _ in range(5):
        app.do("a", "apply", [op] * 1000)
    assert not app.writer("a").list_history(property="rare", max_ops=5000).entries
    page.goto("/apps/app/history?property=rare", wait_until="commit")
    expect(page.locator(".diff .after")).to_have_text(['"found"'])
