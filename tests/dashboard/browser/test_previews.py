"""A preview shows all that an action destroys, and its confirmation does that or nothing."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import App, follow, label, labels, press

pytestmark = pytest.mark.browser


def test_a_force_preview_puts_later_work_first_and_everything_can_be_opened(page, client):
    app = App(client)
    made = app.do("builder", "create_component", "root", {"id": "form", "items": labels(50, "f")})
    app.set("alice", "f47", text="by Alice")
    app.do("bob", "create_component", "form", label("extra", "by Bob"))
    page.goto(f"/apps/app/revert/{made}")
    expect(page.locator(".notice")).to_contain_text("Refused: changed-since")
    follow(page, "Preview with force")

    first_table = page.locator("#preview table").first
    expect(first_table.locator("tr", has_text="f47")).to_contain_text("alice")
    expect(first_table.locator("tr", has_text="extra")).to_contain_text("bob")
    expect(page.locator(".diff")).to_contain_text("by Alice")
    expect(page.locator(".diff")).to_contain_text("by Bob")
    follow(page, "7 more")
    expect(page.locator(".before")).to_contain_text('"f49"')
    whole = page.locator(".before").inner_text()
    assert all(f'"f{number}"' in whole for number in range(50))
    press(page, "Revert 1 change by force")
    expect(page.locator("#done")).to_be_visible()
    assert app.texts() == {}


def test_overwritten_values_come_before_the_others_and_show_where_they_differ(page, client):
    app = App(client, *labels(70))
    start = "Lorem ipsum. " * 400
    app.set("a", "c0", text=start + "first end")
    sets = [{"id": each["id"], "properties": {"text": "new"}} for each in labels(70)]
    tx_id = app.do("a", "apply", [{"tool": "set_instance_properties", "args": s} for s in sets])
    app.set("alice", "c0", text=start + "Alice's end")
    page.goto(f"/apps/app/revert/{tx_id}?force=1")
    row = page.locator(".diff tbody tr").first
    expect(row).to_contain_text("alice")
    expect(row.locator("mark")).to_have_text(["Alice's", "first"])
    row.get_by_role("link", name="characters").first.click()
    expect(page.locator(".before")).to_have_text(f'"{start}Alice\'s end"')
    follow(page, "Back to all 70 changes")
    follow(page, "Next")
    expect(page.locator(".diff tbody tr")).to_have_count(20)


@pytest.mark.parametrize("force", ["", "1"])
def test_a_write_between_a_replay_s_preview_and_its_confirmation_is_kept(page, client, force):
    source = App(client, label("one"), name="source")
    saved = source.writer("a").save_transaction(source.set("a", "one", text="archived"))
    app = App(client, label("one"), label("elsewhere"))
    page.goto(f"/archives/{saved.archive_id}/replay?app=app&force={force}")
    app.set("alice", "one", text="by Alice")
    page.get_by_role("button", name="Replay 1 change").click()
    expect(page.locator(".later-work")).to_contain_text("alice")
    assert app.texts()["one"] == "by Alice"

    if not force:
        follow(page, "Preview with force")
    expect(page.locator(".before")).to_have_text('"by Alice"')
    app.set("alice", "elsewhere", text="no obstacle")
    press(page, "Replay 1 change by force")
    expect(page.locator("#done")).to_be_visible()
    assert app.texts() == {"one": "archived", "elsewhere": "no obstacle"}


def test_a_revert_can_leave_what_others_have_built_on(page, client):
    app = App(client, label("one"))
    tx_id = app.set("a", "one", text="mine", cls="mine")
    app.set("alice", "one", text="by Alice")
    page.goto(f"/apps/app/revert/{tx_id}")
    follow(page, "Leave what others have built on")
    expect(page.locator(".later-work")).to_contain_text("alice")
    press(page, "Revert 1 change")
    expect(page.locator("#done")).to_be_visible()
    assert app.tree("one") == label("one", "by Alice")


def test_back_after_a_revert_tells_the_truth(page, client):
    app = App(client, label("one"))
    app.do("a", "remove_component", "one")
    page.goto("/apps/app/history")
    follow(page, "Revert…")
    page.get_by_role("button", name="Revert 1 change").click()
    expect(page.locator("#done")).to_be_visible()
    page.go_back()
    expect(page.locator(".notice")).to_contain_text("It is already reverted")
    expect(page.get_by_role("button")).to_have_count(0)
    assert app.texts() == {"one": "old"}


def test_a_change_in_an_open_transaction_can_be_seen(page, client):
    app = App(client, label("one"), label("two"))
    tx_id = app.set("a", "one", text="mine")
    busy = app.writer("busy")
    busy.begin_transaction("Half done")
    busy.set_instance_properties("one", {"text": "not committed"})
    busy.set_instance_properties("two", {"text": "nor this"})
    busy.release_locks()
    page.goto(f"/apps/app/revert/{tx_id}")
    follow(page, "See that change")
    expect(page.locator("#transaction .facts")).to_contain_text("open")
    expect(page.locator(".diff .after")).to_have_text(['"not committed"', '"nor this"'])
