import json
import re
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

import takeback
from takeback_workers.dashboard.urls import from_segment, to_segment
from tests.dashboard.reading import ODD_NAMES, Page
from tests.support.hosting import HostedTree, hosting
from tests.support.waiting import wait_for


def crawl(site):
    """A page of each kind that links lead to from the front page, rq-dashboard's aside."""
    pages, kinds, waiting = {}, set(), ["/"]
    while waiting:
        url = waiting.pop()
        path, _, query = url.partition("#")[0].partition("?")
        kind = path, frozenset(parse_qs(query))
        if path and kind not in kinds and not path.startswith("/rq/"):
            kinds.add(kind)
            response = site.get(url)
            if response.headers.get("Content-Disposition", "").startswith("attachment"):
                assert response.json["archives"]
                continue
            pages[url] = Page(response)
            waiting += [href for _, href in pages[url].links]
    return pages


def labels(count, prefix="c"):
    return [{"id": f"{prefix}{number}", "ntype": "label"} for number in range(count)]


def test_the_front_page_lists_apps_and_problems(site, saved):
    page = Page(site.get("/"))
    assert "Apps 2 Archives 1 Workers 0" in page.text
    assert "shop In Redis 16 3 5" in page.text
    assert "takeback worker" in page.text


def test_apps_are_paged_and_found_by_name(site, real_client):
    for number in range(55):
        real_client.create_app(f"App-{number:02}")
    second = Page(site.get(Page(site.get("/")).link("Next")))
    assert re.findall(r"App-(\d+)", second.text) == ["50", "51", "52", "53", "54"]
    assert re.findall(r"App-(\d+)", Page(site.get("/?q=app-07")).text) == ["07"]


def test_the_tree_shows_holders_and_properties(site, saved):
    page = Page(site.get("/apps/shop?select=checkout"))
    assert "container banner planner s1" in page.text
    assert "panel teapot Teapot stocker s7" in page.text
    assert "panel kettle Kettle label" in page.text
    assert 'style stylist s3 {"marginTop": "12px"}' in page.text
    inside = Page(site.get("/apps/shop?root=teapot-buy"))
    assert "inside teapot , held by stocker s7" in inside.text
    assert "There is no component gone" in Page(site.get("/apps/shop?root=gone")).text


def test_the_tree_follows_changes_without_being_read_again(site, real_client, monkeypatch):
    real_client.create_app("app", {"id": "root", "items": labels(2)})
    site.get("/apps/app")
    monkeypatch.setattr("takeback.Client.watch", None)
    writer = real_client.writer("app", "a", "s")
    writer.remove_component("c0")
    writer.set_instance_properties("c1", {"text": "new"})
    writer.create_instance("store", {"id": "stock"})
    writer.release_locks()
    page = Page(site.get("/apps/app"))
    assert "component root label c1 new" in page.text
    assert "store stock" in Page(site.get(page.link("stock"))).text


@pytest.mark.parametrize("gap", ["journal", "events", "new app"])
def test_a_tree_whose_feed_has_a_gap_is_read_again(site, redis_url, namespace, monkeypatch, gap):
    room = 2000 if gap == "journal" else 2**20
    with takeback.connect(redis_url, namespace=namespace, journal_max_bytes=room) as client:
        client.create_app("app")
        site.get("/apps/app")
        if gap == "new app":
            client.delete_app("app")
            client.create_app("app")
        elif gap == "events":
            monkeypatch.setattr("takeback_workers.dashboard.mirrors._MOST_EVENTS_BEHIND", 10)
        for label in labels(60):
            client.writer("app", "a", "s").create_component("root", label)
    assert len(re.findall(r"label c\d+", Page(site.get("/apps/app")).text)) == 60


def test_every_component_of_a_large_tree_can_be_reached(site, real_client):
    deep = {"id": "bottom"}
    for level in range(254):
        deep = {"id": f"d{level}", "items": [deep]}
    wide = {"id": "wide", "items": labels(450)}
    real_client.create_app("app", {"id": "root", "items": [wide, deep]})
    seen, visited, waiting = set(), set(), ["/apps/app"]
    while waiting:
        if (address := waiting.pop()) in visited:
            continue
        visited.add(address)
        page = Page(site.get(address))
        ids = re.findall(r"(?:label|component) (\w+)", page.text)
        assert len(ids) <= 401
        seen.update(ids)
        waiting += [href for text, href in page.links if text.endswith("more…")]
    assert len(seen) == real_client.describe_app("app").components


def test_a_writer_s_stacks(site, saved):
    listed = Page(site.get("/apps/shop/writers"))
    assert re.search(r"stylist s3 open tx-\w+ just now \(.*?\) 1 0 2", listed.text)
    stylist = Page(site.get(listed.link("stylist"))).text
    assert re.search("Open transaction Rename the cart 1 op tx-.* set title on cart", stylist)
    assert "Undo stack Make checkout stand out 2 ops" in stylist
    assert "Redo stack move teapot to catalog" in Page(site.get(listed.link("stocker"))).text


def test_history_has_diffs_and_filters(site, saved):
    def names(query):
        return re.findall(
            r"(?:commit|undo) (\w+)", Page(site.get(f"/apps/shop/history?{query}")).text
        )

    page = Page(site.get("/apps/shop/history"))
    assert 'checkout text "Checkout" "Pay now"' in page.text
    assert 'checkout style absent {"marginTop": "12px"}' in page.text
    assert "teapot moved in catalog at 1 in catalog at 0" in page.text
    assert page.text.count("Revert…") == 3  # not the move, which is undone
    assert names("agent=stylist") == ["Make"]
    assert names("component=teapot&agent=&tx=") == ["move", "move", "create"]
    assert names(f"tx={saved.source_tx_id}") == ["Add"]


def test_history_archives_and_long_diffs_are_paged(site, real_client):
    real_client.create_app("app")
    writer = real_client.writer("app", "a", "s")
    tx_id = writer.set_instance_properties("root", {f"p{n}": n for n in range(120)}).tx_id
    for number in range(51):
        writer.save_transaction(writer.set_instance_properties("root", {"n": number}).tx_id, "kept")
    page = Page(site.get("/apps/app/history"))
    while older := page.link("Older"):
        page = Page(site.get(older))
    whole = Page(site.get(page.link("All 120 changes")))
    assert tx_id in whole.text
    while following := whole.link("Next"):
        whole = Page(site.get(following))
    assert "p119 absent 119" in whole.text
    assert Page(site.get(Page(site.get("/archives")).link("Older"))).text.count("kept") == 1


def test_looking_renews_no_session_and_changes_nothing(site, real_client, saved):
    def state():
        return (
            [(real_client.list_writers(app), real_client.list_locks(app)) for app in apps],
            real_client.describe_apps(),
            real_client.export_archives(),
        )

    apps = real_client.list_apps()
    before = state()
    assert len(crawl(site)) > 50
    Page(site.get(f"/archives/{saved.archive_id}/replay?app=preview"))
    site.get("/metrics")
    assert state() == before


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(min_size=1) | st.text("~%2EF./", min_size=1))
def test_any_name_makes_one_plain_path_segment(name):
    assert re.fullmatch(r"[\w~-][\w.~-]*", to_segment(name), re.ASCII)
    assert from_segment(to_segment(name)) == name


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_text_works_in_links_and_stays_text(site, real_client, name):
    real_client.create_app(name)
    writer = real_client.writer(name, name, name)
    with writer.transaction(name) as tx:
        writer.create_component("root", {"id": name, "ntype": name, "text": f"{name}\ud83d"})
        writer.set_instance_properties(name, {f"{name}\udc00": name})
    archive = json.loads(
        real_client.export_archives([writer.save_transaction(tx.tx_id).archive_id])
    )
    archive["archives"][0]["archiveId"] = name
    real_client.import_archives(json.dumps(archive))
    pages = crawl(site)
    for address, page in pages.items():
        assert "i" not in page.tags, address
        assert "There is no component" not in page.text
    segment = to_segment(name)
    assert f"/archives/{segment}" in pages
    assert "\\ud83d" in pages[f"/apps/{segment}"].text
    assert "Undo stack Nothing" not in pages[f"/apps/{segment}/writers/{segment}/{segment}"].text


def test_a_hosted_app_with_and_without_its_host(site, redis_url, namespace, real_client):
    target = HostedTree({"id": "root", "items": labels(1)})
    with hosting(redis_url, "page", target, namespace=namespace):
        assert "label c0" in Page(site.get("/apps/page")).text
        tx_id = (
            real_client.writer("page", "a", "s").set_instance_properties("c0", {"text": "A"}).tx_id
        )
        assert "label c0 A" in Page(site.get("/apps/page")).text
        target.properties["c0"]["text"] = "by hand"
        wait_for(lambda: "by hand" in site.get("/apps/page").text)
    page = Page(site.get("/apps/page"), 503)
    assert "No host" in page.text
    assert "Nothing hosts 'page' now" in page.text
    assert tx_id in Page(site.get(page.link("History"))).text
    assert "Nothing hosts" in Page(site.get(f"/apps/page/revert/{tx_id}"), 503).text


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("/apps/nope", 404, "No such app"),
        ("/apps/nope/history", 404, "No such app"),
        ("/apps/~FF~", 404, "No such app"),
        ("/archives/nope", 404, "No such archive"),
        ("/apps/" + "x" * 300, 400, "app must be text of 1 to 256"),
        ("/apps/shop/history?cursor=x", 400, "cursor"),
        ("/apps/shop/writers?skip=99999999999999", 200, "3 of 3"),
        ("/apps/shop/history?since=2027-13-01", 400, "is not a time"),
        ("/apps/shop/history?meta=[", 400, "not valid JSON"),
        ("/apps/shop/timeline?at=999999", 400, "revision"),
        ("/apps/shop/timeline?at=9999-12-31T23:59:59.9999", 400, "future"),
        ("/apps/shop/timeline?at=nope", 400, "nope"),
        ("/apps/shop/restore", 400, "Choose a point"),
        ("/apps/shop/restore?at=0&root=nope", 200, "unresolvable-target"),
        ("/apps/shop/take-back?agent=nobody", 200, "nothing-to-undo"),
        ("/apps/shop/transactions/nope", 404, "The history has no nope"),
        ("/apps/shop/components/nope", 200, "no such component"),
        ("/archives/nope/export", 404, "No such archive"),
        ("/jobs/a:b", 404, "No such job"),
        ("/jobs?skip=99999999999999999999999", 200, "No replay"),
        ("/apps/shop?skip=99999999999999999999999", 200, "viewport root"),
        ("/?skip=-1&endpoint=x&_scheme=y", 200, "shop"),
        ("/apps/shop/revert/nope", 200, "transaction-not-found"),
        ("/nowhere", 404, "Not Found"),
    ],
)
def test_a_bad_address_gets_a_clear_page(site, saved, url, status, words):
    assert words in Page(site.get(url), status).text


def test_metrics_and_health(site, real_client, saved):
    real_client.sweep()
    samples = {
        (sample.name.removeprefix("takeback_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(site.get("/metrics").text)
        for sample in family.samples
    }
    expected = {
        ("up",): 1,
        ("problems",): 1,
        ("apps", "redis"): 2,
        ("apps", "offline"): 0,
        ("components",): 17,
        ("sessions",): 3,
        ("locks",): 5,
        ("archives",): 1,
        ("workers",): 0,
        ("jobs", "queued"): 0,
        ("last_sweep_timestamp_seconds",): real_client.last_sweep().at / 1000,
    }
    assert {key: samples[key] for key in expected} == expected
    manual = (Path(__file__).parents[2] / "docs/how-to/dashboard.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`takeback_(\w+)`", manual)) == {key[0] for key in samples}
    assert site.get("/healthz").json == {"ok": True}


def test_a_cluster_without_a_queue(make_site, cluster_url, namespace):
    site = make_site(redis_url=cluster_url)
    assert "Set queue_url" in Page(site.get("/")).text
    assert "Set queue_url" in Page(site.get("/rq/"), 503).text
    assert "takeback_up 1" in site.get("/metrics").text


@pytest.mark.parametrize(
    ("shape", "document", "row"),
    [
        ("neo", {"id": "r", "items": ["->", {"id": "x", "ntype": "button"}]}, "r button x"),
        (
            "adaptive-card",
            {"type": "AdaptiveCard", "actions": [{"id": "x", "type": "Action.Submit"}]},
            "actions Action.Submit x",
        ),
        (
            "a2ui",
            {
                "components": [
                    {"id": "root", "component": "Card", "child": "x"},
                    {"id": "x", "component": "Text", "text": "Hello"},
                ]
            },
            "Card root child Text x Hello",
        ),
        (
            {"children": ["blocks"], "id": "key"},
            {"key": "r", "blocks": [{"key": "x", "type": "divider"}]},
            "r divider x",
        ),
    ],
    ids=["neo", "adaptive-card", "a2ui", "declared"],
)
def test_every_page_shows_a_document_of_any_shape(site, real_client, shape, document, row):
    real_client.create_app("app", document, shape=shape)
    assert row in Page(site.get("/apps/app")).text
    writer = real_client.writer("app", "a", "s")
    writer.save_transaction(writer.remove_component("x").tx_id)
    writer.release_locks()
    assert row in Page(site.get("/apps/app/timeline?at=0")).text
    for address, page in crawl(site).items():
        assert "tb-entry" not in page.text, address
        assert "None" not in page.text.replace("None.", ""), address
