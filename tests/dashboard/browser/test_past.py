"""The timeline, checkpoints, restoring, and taking back work in one step."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import (
    App,
    follow,
    label,
    labels,
    node,
    press,
    wait_for_the_clock,
)

pytestmark = pytest.mark.browser


def confirm(page, name):
    press(page, name)
    expect(page.locator("#done")).to_contain_text("Done")


def test_a_point_shows_the_tree_as_it_was_and_its_difference_from_now(page, client):
    app = App(client, label("one"), label("two"))
    app.set("alice", "one", text="first")
    app.writer("alice").create_checkpoint("good")
    app.set("bob", "one", text="second")
    page.goto("/apps/app")
    follow(page, "Timeline")
    app.do("alice", "remove_component", "two")

    expect(page.locator(".chart circle")).to_have_count(3)
    expect(page.locator(".lanes .writer")).to_have_text(["alice", "bob"])
    first, second, third = (dot.get_attribute("cy") for dot in page.locator("circle").all())
    assert first == third != second
    expect(page.locator(".chart .checkpoint text")).to_have_text("good")

    page.get_by_role("link", name="alice: commit set text on one").click()
    expect(node(page, "one")).to_contain_text("first")
    expect(page.locator("#difference tr", has_text="second")).to_contain_text('"first"')
    expect(page.locator("#difference")).to_contain_text("removed from root")
    node(page, "two").click()
    expect(page.locator("#properties")).to_contain_text('"old"')
    expect(page.locator("#pulse")).to_be_empty()

    page.get_by_label("Go to a point").fill("tomorrow")
    press(page, "Go")
    expect(page.locator(".notice")).to_contain_text("tomorrow")


def test_a_checkpoint_is_created_and_the_tree_restored_to_it(page, client):
    app = App(client, *labels(2))
    before = app.tree()
    page.goto("/apps/app/timeline")
    for _ in range(2):
        page.get_by_label("Checkpoint name").fill("10m")
        press(page, "Create a checkpoint")
    expect(page.locator("main")).to_contain_text("checkpoint-exists")
    app.set("a", "c0", text="wrong")
    app.do("a", "remove_component", "c1")

    page.goto("/apps/app/timeline")
    follow(page, "Restore…")
    expect(page.locator("#preview")).to_contain_text("Later work in the way")
    follow(page, "Preview with force")
    expect(page.locator(".later-work")).to_contain_text("a s1")
    app.set("b", "c0", text="unseen")
    press(page, "Restore 2 changes by force")
    expect(page.locator(".notice")).to_contain_text("this click did nothing")
    assert app.texts() == {"c0": "unseen"}
    confirm(page, "Restore 2 changes by force")
    assert app.tree() == before

    follow(page, "Take that back…")
    confirm(page, "Revert 2 changes")
    assert app.texts() == {"c0": "unseen"}

    follow(page, "Timeline")
    follow(page.locator("#checkpoints"), "10m")
    press(page, "Delete…")
    press(page, "Delete")
    expect(page.locator("#checkpoints")).to_contain_text("A checkpoint names the tree")


def test_a_subtree_is_restored_alone(page, client):
    app = App(client, {"id": "box", "items": labels(1)}, label("outside"))
    app.set("a", "c0", text="new")
    app.set("a", "outside", text="new")
    page.goto("/apps/app/timeline")
    page.get_by_role("link", name="The start").click()
    node(page, "box").click()
    expect(page.locator("#properties h2")).to_have_text("box")
    follow(page, "Restore this subtree…")
    follow(page, "Preview with force")
    confirm(page, "Restore 1 change by force")
    assert (app.tree("c0")["text"], app.texts()["outside"]) == ("old", "new")


@pytest.mark.parametrize(
    ("chosen", "taken_back"),
    [("agent", ["c0", "c1", "c3"]), ("session", ["c1"]), ("time range", ["c1", "c2"])],
)
def test_work_is_taken_back_in_one_step(page, client, scene, chosen, taken_back):
    def moment():
        between = wait_for_the_clock(scene)
        wait_for_the_clock(scene)
        return datetime.fromtimestamp(between / 1000, UTC).isoformat(timespec="milliseconds")

    app = App(client, *labels(4))
    app.set("rogue", "c0", text="new")
    since = moment()
    app.set("rogue", "c1", session="s2", text="new")
    app.set("good", "c2", text="new")
    until = moment()
    app.set("rogue", "c3", text="new")
    fields = {
        "agent": {"Agent": "rogue"},
        "session": {"Agent": "rogue", "Session": "s2"},
        "time range": {"Since": since, "Until": until},
    }

    page.goto("/apps/app/timeline")
    follow(page, "Take back work…")
    for name, text in fields[chosen].items():
        page.get_by_label(name).fill(text)
    press(page, "Preview")
    page.get_by_role("button", name=f"Take back {len(taken_back)} change").click()
    expect(page.locator("#done")).to_contain_text("Done")
    assert [name for name, text in app.texts().items() if text == "old"] == taken_back
    (entry,) = app.writer("reader").list_history(agent_id="operator").entries
    follow(page, entry.tx_id)
    expect(page.locator("#transaction")).to_contain_text("takes back")


def test_an_agent_is_taken_back_but_for_what_others_have_built_on(page, client):
    app = App(client, *labels(2))
    for name in ("c0", "c1"):
        app.set("rogue", name, text="wrong")
    app.set("good", "c1", text="mended")
    page.goto("/apps/app/history?agent=rogue")
    follow(page, "Take all of this back…")
    expect(page.locator(".later-work")).to_contain_text("good")
    page.get_by_label("Leave what others have built on").check()
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("Left as it is")
    confirm(page, "Take back 1 change")
    assert app.texts() == {"c0": "old", "c1": "mended"}
    expect(page.get_by_label("Agent")).to_have_value("rogue")
