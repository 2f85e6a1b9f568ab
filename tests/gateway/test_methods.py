"""A `call_method` that is not recorded changes only what it has locked."""

import pytest

from tests.gateway.helpers import box, denied, label
from tests.support.neo import BUTTON, CONTAINER

pytestmark = pytest.mark.browser


def test_a_dotted_method_stays_inside_its_lock(live):
    live.a.set(BUTTON, text="held")
    live.b.create(box("mine", label("inner")))
    for method in ("parent.items.0.set", "parent.layout.set", "parent.items.pop", "a." * 99 + "b"):
        with denied("invalid-arguments"):
            live.b("call_method", id="mine", method=method, args=[{"text": "other"}])
    assert live.a.get(BUTTON, "text") == "held"
    live.b("call_method", id="mine", method="items.0.set", args=[{"text": "changed"}])
    live.b("call_method", id="mine", method="layout.set", args=[{"align": "center"}])
    live.shows("inner", "changed")


@pytest.mark.parametrize(
    ("method", "argument"),
    [
        ("setConfigs", {"id": BUTTON, "text": "other"}),
        ("destroyNeoInstance", BUTTON),
        ("createNeoInstance", {"ntype": "button", "parentId": CONTAINER}),
        ("moveComponent", {"id": BUTTON, "parentId": CONTAINER, "index": 1}),
    ],
)
def test_the_app_worker_is_no_way_round_a_lock(live, method, argument):
    live.a.create(label("second"))
    live.a.set(CONTAINER, width=400)
    before = live.tree(CONTAINER)
    call = {"id": live.page.app, "method": method, "args": [argument]}
    with denied("conflict" if method == "moveComponent" else "invalid-arguments"):
        live.b("call_method", **call)
    live.b.release()
    assert live.writer().call("call_method", call)["reason"] == "invalid-arguments"
    assert live.tree(CONTAINER) == before


def test_the_app_workers_move_is_recorded(live):
    live.a.create(box("shelf"))
    to = {"id": BUTTON, "parentId": "shelf"}
    moved = live.a("call_method", id=live.page.app, method="moveComponent", args=[to])
    assert moved == {"result": {"success": True}}
    live.lays_out("shelf", [BUTTON])
    live.a.undo()
    live.lays_out(CONTAINER, [BUTTON, "shelf"])
