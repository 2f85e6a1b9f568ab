"""What other undo systems get wrong, on a live page. Faults are in `test_faults.py`."""

import pytest

from tests.gateway.helpers import box, denied, label
from tests.support.neo import BUTTON, CONTAINER
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def test_create_undo_redo_cycles_without_end(live):
    created = live.a.create({"ntype": "container", "items": [{"ntype": "label", "text": "hi"}]})
    before = live.tree(created["id"])
    for _ in range(3):
        live.a.undo()
        assert not live.a.has(created["id"])
        live.shows(created["id"], None)
        live.a.redo()
        assert live.tree(created["id"]) == before
        live.shows(created["id"], "hi")


def test_a_removed_container_comes_back_whole_and_goes_again(live):
    a = live.a
    a.create(box("outer", label("one"), box("inner", label("two"))))
    a.create(label("last"))
    before = live.tree()
    a.remove("outer")
    live.lays_out(CONTAINER, [BUTTON, "last"])
    a.undo()
    assert live.tree() == before
    live.lays_out(CONTAINER, [BUTTON, "outer", "last"])
    live.shows("outer", "onetwo")
    a.redo()
    assert not a.has("two")
    live.lays_out(CONTAINER, [BUTTON, "last"])


def test_an_undo_with_one_target_gone_is_refused_whole(live):
    a, b = live.a, live.b
    a.create(label("doomed"))
    with a.transaction("two sets") as tx_id:
        a.set("doomed", text="new")
        a.set(BUTTON, text="new")
    a.release()
    b.remove("doomed")
    b.release()
    assert a("undo")["code"] == "unresolvable-target"
    assert a.get(BUTTON, "text") == "new"
    assert a("discard_transaction", txId=tx_id)["ok"]
    assert a.last_tx() != tx_id


def test_an_op_past_the_cap_is_refused_and_the_batch_stays_open(live, shared_settings):
    a, cap = live.a, shared_settings["max_ops_per_transaction"]
    with a.transaction("full"):
        for number in range(cap):
            a.set(BUTTON, width=100 + number)
        with denied("max-ops-per-transaction"):
            a.set(BUTTON, width=1)
        assert a.get(BUTTON, "width") == 99 + cap
    assert a.undo()["reverted"] == cap


def test_an_oversized_set_is_refused(live, shared_settings):
    with denied("max-op-payload-bytes"):
        live.a.set(BUTTON, text="x" * shared_settings["max_op_payload_bytes"])
    assert live.a.get(BUTTON, "text") == "Hello World"


def test_another_writers_later_edit_is_not_overwritten(live):
    a, b = live.a, live.b
    a.set(BUTTON, text="a")
    a.release()
    b.set(BUTTON, text="b")
    b.release()
    assert a("undo")["reason"].startswith("undo-denied: changed-since")
    assert a.get(BUTTON, "text") == "b"
    assert a("undo", force=True)["undone"]
    assert a.get(BUTTON, "text") == "Hello World"


def test_what_a_person_types_is_not_overwritten_or_removed(live):
    a = live.a
    a.create(box("form", {"id": "name", "ntype": "textfield"}))
    a.set("name", value="agent")
    # The page draws a moment after it answers, and could draw into the middle of the typing.
    wait_for(lambda: live.page.evaluate("document.querySelector('#name input')?.value") == "agent")
    live.page.type("name", "person")
    wait_for(lambda: a.get("name", "value") == "person")
    assert a("undo")["code"] == "changed-since"
    a("discard_transaction", txId=a.last_tx())
    assert a("undo")["code"] == "changed-since"
    assert a.get("name", "value") == "person"


def test_undo_inside_an_open_batch_is_refused(live):
    a = live.a
    a.set(BUTTON, text="older")
    with a.transaction("open"):
        a.set(BUTTON, text="newer")
        assert a("undo")["reason"] == "transaction-already-open"
    assert a.get(BUTTON, "text") == "newer"


def test_a_new_property_comes_back_null(live):
    a = live.a
    a.set(BUTTON, brandNew=1)
    for _ in range(2):
        a.undo()
        read = a("get_instance_properties", id=BUTTON, properties=["brandNew"])
        assert read == {"properties": {"brandNew": None}}
        a.redo()
        assert a.get(BUTTON, "brandNew") == 1


@pytest.mark.parametrize(
    "config",
    [
        label(BUTTON),
        box("new", label(BUTTON)),
        {"ntype": "panel", "headers": [{"dock": "top", "items": [label(BUTTON)]}]},
    ],
    ids=["itself", "child", "header"],
)
def test_an_id_in_use_is_refused(live, config):
    before = live.tree()
    with denied("duplicate-id"):
        live.a.create(config)
    assert live.tree() == before


def test_undo_takes_back_only_its_own_property(live):
    a, b = live.a, live.b
    a.set(BUTTON, text="a")
    a.release()
    b.set(BUTTON, badgeText="b")
    b.release()
    a.undo()
    live.shows(BUTTON, "Hello Worldb")


@pytest.mark.parametrize(
    "later_work",
    [
        lambda b: b.create(label("child"), "panel"),
        lambda b: b.set("own", text="changed"),
        lambda b: b.set("own", undeclared={"deep": [1]}),
        lambda b: b.set("own", wrapperStyle={"color": "red"}),
        lambda b: b.set("panel", layout="hbox"),
    ],
    ids=["child", "text", "undeclared", "derived", "layout"],
)
def test_a_create_is_not_undone_over_later_work(live, later_work):
    a, b = live.a, live.b
    a.create(box("panel", label("own")))
    a.release()
    later_work(b)
    b.release()
    before = live.tree()
    assert a("undo")["code"] == "changed-since"
    assert live.tree() == before
    b.undo()
    b.release()
    a.undo()


def test_a_child_does_not_come_back_to_a_removed_parent(live):
    a, b = live.a, live.b
    a.create(box("parent", label("child")))
    a.remove("child")
    a.release()
    b.remove("parent")
    b.release()
    assert a("undo")["code"] == "unresolvable-target"
    assert not a.has("child")


def test_a_batch_that_sets_twice_and_removes(live):
    a = live.a
    with a.transaction("twice"):
        a.set(BUTTON, text="1")
        a.set(BUTTON, text="2")
    a.undo()
    assert a.get(BUTTON, "text") == "Hello World"
    with a.transaction("set and remove"):
        a.set(BUTTON, text="doomed")
        a.remove(BUTTON)
    a.undo()
    live.shows(BUTTON, "Hello WorldBadge")


def test_an_empty_batch_is_no_step(live):
    a = live.a
    a.set(BUTTON, text="set")
    a("begin_transaction", name="empty")
    assert a("commit_transaction")["reason"] == "empty-transaction"
    a.undo()
    assert a.get(BUTTON, "text") == "Hello World"


def test_a_redone_batch_keeps_its_name_id_and_provenance(live):
    a = live.a
    with a.transaction("named") as tx_id:
        a.set(BUTTON, text="x")
    listed = a("list_transactions")
    a.undo()
    assert a.redo()["txId"] == tx_id
    assert a("list_transactions") == listed
    assert a("save_transaction", txId=tx_id)["originWriter"] == a.identity


def test_a_create_that_is_sent_again_makes_one_component(live):
    request = {"ntype": "label", "parentId": CONTAINER, "requestId": "once"}
    first = live.a("create_instance", **request)
    assert live.a("create_instance", **request) == first
    live.lays_out(CONTAINER, [BUTTON, first["id"]])


def test_a_write_that_fails_in_the_page_leaves_no_lock_and_no_id_taken(live):
    before = live.tree()
    with denied("target-error.*no-such-type"):
        live.a.create(box("broken", label("fine"), {"ntype": "no-such-type"}))
    with denied("target-error"):
        live.a.set(CONTAINER, width=123, layout="no-such-layout")
    assert live.tree() == before
    assert live.client.list_locks(live.page.app) == []
    live.b.create(box("broken", label("fine")))
    live.b.set(CONTAINER, layout="hbox")
    live.shows("broken", "fine")


def test_a_replay_refused_at_its_last_op_leaves_nothing(live):
    a, b = live.a, live.b
    with a.transaction("two steps") as tx_id:
        a.create(label("first"))
        a.set(BUTTON, text="last")
    archive_id = a("save_transaction", txId=tx_id)["archiveId"]
    a.undo()
    a.release()
    b.set(BUTTON, badgeText="held")
    before, locks = live.tree(), live.client.list_locks(live.page.app)
    answer = a("replay_transaction", archiveId=archive_id)
    assert answer["reason"].startswith("replay-denied: conflict")
    assert live.tree() == before
    assert len(live.client.list_locks(live.page.app)) == len(locks)
    live.lays_out(CONTAINER, [BUTTON])
