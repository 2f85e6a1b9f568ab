import pytest
from playwright.sync_api import expect

from tests.dashboard.browser.scene import App, follow, label, labels, press

pytestmark = pytest.mark.browser


def save_as(page, name):
    page.get_by_label("Name").fill(name)
    press(page, "Save as an archive")
    expect(page.locator("h1")).to_have_text(name)


def test_a_transaction_is_saved_and_replayed_into_another_parent(page, client):
    source = App(client, {"id": "sidebar"}, name="source")
    source.do("a", "create_component", "sidebar", label("widget"))
    app = App(client, {"id": "footer"})
    page.goto("/apps/source/history")
    follow(page, "Save…")
    save_as(page, "Widget")
    expect(page.locator(".facts")).to_contain_text("from source")

    page.get_by_label("On app").select_option("app")
    press(page, "Preview")
    expect(page.locator("#bindings")).to_contain_text("not in this app")
    expect(page.locator("#components option[value=footer]")).to_be_attached()
    page.get_by_label("In place of sidebar").fill("footer")
    press(page, "Preview")
    page.get_by_role("button", name="Replay 1 change").click()
    expect(page.locator("#done")).to_be_visible()
    assert app.tree("footer")["items"] == [label("widget")]


def test_a_selection_is_saved_as_its_net_effect(page, client):
    app = App(client, *labels(2))
    for text in ("draft", "final"):
        app.set("author", "c0", text=text)
    app.set("other", "c1", text="not chosen")
    page.goto("/apps/app/history?agent=author")
    follow(page, "Save all of this…")
    save_as(page, "The author's work")
    copy = App(client, *labels(2), name="copy")
    (archive,) = copy.writer("a").list_archives().archives
    copy.writer("a").replay_transaction(archive.archive_id)
    assert (archive.op_count, copy.texts()) == (1, {"c0": "final", "c1": "old"})


def test_an_archive_is_exported_imported_found_and_shared(page, client, tmp_path):
    def import_file(file):
        page.goto("/archives")
        press(page, "Import…")
        page.get_by_label("Archive file").set_input_files(file)
        press(page, "Import")

    app = App(client, label("one"))
    writer, tx_id = app.writer("a"), app.set("a", "one", text="new")
    saved = writer.save_transaction(tx_id, "Sale banner")
    for number in range(60):
        writer.save_transaction(tx_id, f"Other {number}")
    page.goto("/archives")
    page.get_by_label("Find by name").fill(" SALE")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody").get_by_role("link", name="app", exact=True)).to_be_visible()
    follow(page, "Sale banner")

    press(page, "Share…")
    press(page, "Share")
    expect(page.locator(".heading .tag")).to_have_text("shared")
    assert writer.get_archive(saved.archive_id).archive.shared
    press(page, "Stop sharing")
    expect(page.locator(".heading .tag")).to_have_count(0)

    with page.expect_download() as download:
        follow(page, "Export")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    writer.delete_archive(saved.archive_id)
    import_file(file)
    expect(page.locator(".notice")).to_have_text("Imported 1 archive.")
    assert writer.get_archive(saved.archive_id).archive.name == "Sale banner"
    import_file(file)
    expect(page.locator(".notice")).to_contain_text("Skipped 1 that was already here")
    import_file({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Not an archive"})
    expect(page.locator("#failure")).to_contain_text("JSON")
