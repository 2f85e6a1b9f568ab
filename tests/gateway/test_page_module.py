"""The page module loads wherever Neo.mjs runs, and says what is wrong where it cannot."""

import asyncio
import json

import pytest

from takeback.errors import Unavailable
from takeback.hosting.target import question_about
from takeback_workers.neo.module import Module
from takeback_workers.neo.source import Source, page_module
from tests.gateway.helpers import TWO_WAY, box, denied, label, run
from tests.support import neo
from tests.support.neo import BUTTON, NEO, RpcError, Site
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def assert_writes_work(live):
    """On the two-way binding example."""
    a, (name,), (field, _) = live.a, live.find(ntype="label"), live.find(ntype="textfield")
    view = a.get(name, "parentId")
    start = live.page.children(view)
    with a.transaction("everything"):
        a.create(box("panel", label("title")), view)
        assert a("move_component", componentId=field, parentId="panel")["ok"]
        a.set(field, value="Ada")
        a.remove("title")
    live.lays_out("panel", [field])
    live.shows(name, "Ada Uhlig")
    a.undo()
    live.lays_out(view, start)
    live.shows(name, "Tobias Uhlig")


@pytest.mark.parametrize("config", [{}, {"useSharedWorkers": True}], ids=["dev", "shared worker"])
def test_it_works_without_a_build(open_live, config):
    live = open_live(TWO_WAY, **config)
    assert live.a.get(live.page.app, "isSharedWorker") == bool(config)
    assert_writes_work(live)


def test_it_works_in_a_production_build(open_live, stack):
    site = stack.enter_context(Site(neo.production_build()))
    live = open_live(f"dist/production/{TWO_WAY}", site)
    assert live.page.evaluate("Neo.config.environment") == "dist/production"
    assert_writes_work(live)


def test_under_a_strict_policy_it_says_how_to_serve_the_module(open_live, link, stack):
    site = stack.enter_context(Site(policy="script-src 'self'"))
    live = open_live(TWO_WAY, site)
    (name,) = live.find(ntype="label")
    advice = "`takeback page-module > takeback-page.mjs`"
    with denied(f"page-not-supported.*no copy at /takeback-page.mjs.*{advice}"):
        live.a.set(name, width=1)
    assert advice in link.log()

    source = run({}, "page-module")
    site.extra_files["/takeback-page.mjs"] = source.replace('DIGEST = "', 'DIGEST = "old')
    with denied("page-not-supported.*an older copy"):
        live.a.set(name, width=1)
    site.extra_files["/takeback-page.mjs"] = source
    assert_writes_work(live)
    live.reload()
    assert_writes_work(live)


@pytest.mark.parametrize(
    ("path", "name", "advice"),
    [
        ("src/worker/App.mjs", "async loadModule", "cannot load a module"),
        ("src/mixin/VdomLifecycle.mjs", "getVdomUpdatePayload", "has no .*getVdomUpdatePayload"),
    ],
)
def test_a_neo_version_that_lacks_something_is_named(open_live, stack, path, name, advice):
    site = stack.enter_context(Site())
    site.extra_files[f"/{path}"] = (NEO / path).read_text().replace(name, f"{name}Elsewhere")
    live = open_live(TWO_WAY, site)
    (name,) = live.find(ntype="label")
    with denied(f"page-not-supported: .*{advice}.* Use Neo.mjs 13.1.0"):
        live.a.set(name, text="x")
    live.shows(name, "Tobias Uhlig")


class DirectLink:
    """What a second gateway's frames would do in the page."""

    def __init__(self, page):
        self.app = page.app
        self._page = page

    async def call(self, method, params, timeout=None):
        script = "([method, params]) => Neo.ai.Client.handleRequest(method, JSON.parse(params))"
        return self._page.in_app(script, [method, json.dumps(params)])


def test_a_host_that_has_been_replaced_is_ignored(live):
    def set_text(module, text):
        step = {"kind": "set", "id": BUTTON, "values": {"text": text}, "unset": []}
        asyncio.run(module.ask("apply", steps=[step], question=question_about({})))

    earlier, later = (Module(DirectLink(live.page), "/nowhere.mjs") for _ in range(2))
    set_text(earlier, "one")
    set_text(later, "two")
    with pytest.raises(Unavailable, match="another gateway"):
        set_text(earlier, "late")
    live.shows(BUTTON, "twoBadge")

    # The gateway holds the lease, so it takes the page back.
    def is_set():
        try:
            return live.a.set(BUTTON, text="three")
        except RpcError:
            return False

    wait_for(is_set)
    live.shows(BUTTON, "threeBadge")
    with pytest.raises(Unavailable, match="another gateway"):
        set_text(later, "late")


def test_a_newer_module_takes_back_the_batch_of_an_older_one(live, monkeypatch):
    live.page.in_app("id => {Neo.get(id).handler = globalThis.mine = () => {}}", BUTTON)
    older, newer = (Module(DirectLink(live.page), "/nowhere.mjs") for _ in range(2))
    note = {"attempt": "unrecorded"}
    step = {"kind": "set", "id": BUTTON, "values": {"handler": None}, "unset": []}
    asyncio.run(older.ask("apply", steps=[step], question=question_about({}), note=note))

    text, digest = page_module()
    source = Source(text.replace(digest, "newer"), "newer")
    monkeypatch.setattr("takeback_workers.neo.module.page_module", lambda: source)
    for _ in range(2):
        with pytest.raises(Unavailable, match="must settle"):
            asyncio.run(newer.ask("survey", question=question_about({})))
    assert asyncio.run(newer.resume([])) == note
    assert asyncio.run(newer.ask("takeBack")) is None
    assert live.page.in_app("id => Neo.get(id).handler === mine", BUTTON)


def test_an_agent_cannot_call_the_module_past_the_locks(live):
    with pytest.raises(RpcError, match="Unknown method: takeback"):
        live.a("takeback", verb="resume", host="mine", tokens=[])
    assert live.a.set(BUTTON, text="still served")
