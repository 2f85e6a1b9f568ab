"""The limits that the docs list are Neo.mjs's own: each shows on its stock Bridge too."""

import contextlib

import pytest

from tests.gateway.helpers import Live, box, label
from tests.support import neo
from tests.support.neo import BUTTON, CONTAINER, RpcError

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module", params=["stock Bridge", "gateway"])
def relay(request, browser, link):
    is_stock = request.param == "stock Bridge"
    with neo.stock_bridge() if is_stock else contextlib.nullcontext(link) as relay:
        yield relay


@pytest.fixture
def live(browser, relay, stack):
    """A page of its own, since a setter that throws stops the drawing under the stock Bridge."""
    live = Live(stack, relay, stack.enter_context(browser.open(relay.url)), client=None)
    live.b.agent.close()
    return live


def test_numbers_are_javascripts(live):
    live.a.set(BUTTON, whole=1.0, large=2**53 + 1)
    assert (repr(live.a.get(BUTTON, "whole")), live.a.get(BUTTON, "large")) == ("1", 2**53)


def test_the_pages_own_changes_are_in_no_transaction(live):
    before = live.a("list_transactions")
    live.page.in_app("id => {Neo.get(id).text = 'by the page'}", BUTTON)
    live.shows(BUTTON, "by the pageBadge")
    assert live.a("list_transactions") == before


def test_a_field_that_no_class_declares_goes_with_an_undone_create(live):
    live.a.create(box("panel", label("inside")))
    live.shows("panel", "inside")
    live.page.in_app("() => {Neo.get('inside').noteOfThePage = 1}")
    live.a.undo()
    live.shows("panel", None)


def test_an_undo_restores_the_value_and_not_what_its_setter_left(live):
    live.a.create({"id": "bar", "ntype": "toolbar"})
    direction = live.a.get("bar", "layout.direction")
    live.a.set("bar", dock="left")
    with contextlib.suppress(RpcError):
        live.a("undo")
    assert live.a.get("bar", "dock") is None
    assert (direction, live.a.get("bar", "layout.direction")) == ("row", "column-reverse")


def test_a_setter_that_throws_on_the_old_value_cannot_be_undone(live):
    live.a.create({"id": "number", "ntype": "numberfield"}, CONTAINER)
    live.a.set("number", triggerPosition="sides")
    assert not live.a("undo")["undone"]


def test_a_tab_in_the_background_draws_once_it_has_frames_again(live):
    with live.page.in_background():
        live.a.create(label("late"))
        assert live.a.has("late")
        assert live.page.text("late") is None
    live.shows("late", "late")
