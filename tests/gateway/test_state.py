"""State providers, bindings, and the calls that cannot be recorded."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.gateway.helpers import TWO_WAY, denied
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


class Form:
    """A label that shows the names in two fields."""

    def __init__(self, live):
        self.live, self.a, self.b = live, live.a, live.b
        (self.label,), (self.first, self.last) = map(self._of_type, ("label", "textfield"))
        self.view = self.a.get(self.label, "parentId")
        self.provider = self.a.get(self.view, "stateProvider.id")

    def _of_type(self, ntype):
        return self.live.find(ntype=ntype)

    def modify(self, driver, **details):
        data = {"user": {"details": details}}
        return driver("modify_state_provider", providerId=self.provider, data=data)

    def shows(self, first="Tobias", last="Uhlig"):
        self.live.shows(self.label, f"{first} {last}")
        wait_for(lambda: self.live.page.input_text(self.first) == first)


@pytest.fixture
def form(shared_pages, join):
    form = Form(join(shared_pages(TWO_WAY)))
    yield form
    form.live.leave()


def test_a_providers_change_is_part_of_the_transaction(open_live):
    form = Form(open_live(TWO_WAY))
    a = form.a
    with a.transaction("rename"):
        a.set(form.last, labelText="Surname")
        assert form.modify(a, firstname="Ada") == {"success": True}
    form.shows("Ada")
    archive_id = form.live.saved()
    a.undo()
    form.shows()
    form.live.shows(form.last, "Lastname")
    form.live.reload()
    assert a("replay_transaction", archiveId=archive_id)["ok"]
    form.shows("Ada")
    form.live.shows(form.last, "Surname")


def test_every_way_to_write_a_provider_is_recorded(form):
    a, path = form.a, "user.details.firstname"
    for write in [
        lambda: a.call(form.provider, "setData", path, "Ada"),
        lambda: a.call(form.label, "setState", {path: "Ada"}),
        lambda: a.call(form.view, "stateProvider.setData", {path: "Ada", "brand": {"new": 1}}),
        lambda: a.set(form.provider, data={"user": {"details": {"firstname": "Ada"}}}),
        lambda: a.set(form.provider, **{"data/user/details/firstname": "Ada"}),
    ]:
        write()
        form.shows("Ada")
        a.undo()
        form.shows()


def test_data_that_a_locked_field_is_bound_to_is_locked(form):
    a, b = form.a, form.b
    b.set(form.first, labelText="Held")
    with denied("conflict"):
        form.modify(a, firstname="Ada")
    form.modify(a, lastname="Lovelace")
    form.shows(last="Lovelace")
    b.undo()
    b.release()
    b.set(form.label, width=200)
    assert a("undo")["code"] == "conflict"
    with denied("conflict"):
        a.set(form.first, value="through the binding")
    b.undo()
    b.release()
    a.undo()
    form.shows()


def test_what_a_person_types_into_a_bound_field_is_not_overwritten(form):
    form.modify(form.a, firstname="Ada")
    form.shows("Ada")
    form.live.page.type(form.first, "Augusta")
    form.shows("Augusta")
    assert form.a("undo")["code"] == "changed-since"
    assert form.a("undo", force=True)["undone"]
    form.shows()


def test_a_bound_label_that_was_destroyed_comes_back_bound(form):
    a, b = form.a, form.b
    a.remove(form.label)
    removal = a.last_tx()
    a("disconnect")
    wait_for(lambda: not form.live.alive(form.label))
    form.modify(b, lastname="Lovelace")
    assert b("revert_transaction", txId=removal)["ok"]
    form.shows(last="Lovelace")
    form.modify(b, lastname="Uhlig")
    form.shows()


def test_a_binding_that_has_changed_is_no_obstacle_to_undoing_a_create(form):
    bound = {"id": "echo", "ntype": "label", "bind": {"text": "user.details.lastname"}}
    form.a.create(bound, form.view)
    form.live.page.type(form.last, "Typed")
    form.live.shows("echo", "Typed")
    form.a.undo()
    form.live.page.type(form.last, "Uhlig")
    form.shows()
    form.a.redo()
    form.live.shows("echo", "Uhlig")
    form.a.undo()


def test_what_cannot_be_recorded_respects_locks_and_is_listed(form):
    a, b = form.a, form.b
    window_id = a.get(form.first, "windowId")
    event = {"targetId": f"{form.first}__input", "type": "focus", "windowId": window_id}
    calls = {
        "simulate_event": {"events": [event]},
        "patch_code": {"className": "Neo.form.field.Text", "methodName": "x", "source": "1"},
        "highlight_component": {"componentId": form.first, "options": {"duration": 1}},
        "set_route": {"hash": "elsewhere"},
    }
    b.set(form.first, labelText="Held")
    for method, params in calls.items():
        with denied("conflict"):
            a(method, **params)
    assert form.live.page.evaluate("location.hash") == ""
    b.undo()
    b.release()

    tx_id = a("begin_transaction", name="mixed")["txId"]
    a.set(form.last, labelText="Surname")
    for method, params in calls.items():
        assert a(method, **params)["undoable"] is False
    assert a.call(form.last, "validate")["undoable"] is False
    listed = a("commit_transaction")["unrecorded"]
    assert [each["method"] for each in listed] == [*calls, "validate"]
    assert a("list_history", txId=tx_id)["entries"][0]["unrecorded"] == listed
    wait_for(lambda: form.live.page.evaluate("location.hash") == "#elsewhere")
    assert b("simulate_event", events=[event])["undoable"] is False
    a.undo()


@pytest.mark.parametrize("through_redis", [False, True])
def test_a_slow_method_holds_nobody_up(form, through_redis):
    live, call = form.live, {"id": form.label, "method": "slow"}
    live.page.in_app(
        """id => {
            globalThis.calls = 0;
            Neo.get(id).slow = () => new Promise(end => {calls++; globalThis.end = end})
        }""",
        form.label,
    )
    with ThreadPoolExecutor(2) as pool:
        if through_redis:
            send = partial(live.writer().call, "call_method", call, request_id="slow")
        else:
            send = partial(form.a, "call_method", **call)
        answers = [pool.submit(send) for _ in range(1 + through_redis)]  # the second is a resend
        wait_for(lambda: live.page.in_app("calls"))
        assert form.b.get(form.last, "value") == "Uhlig"
        form.b.set(form.last, labelText="Meanwhile")
        live.shows(form.last, "Meanwhile")
        assert live.tree(form.last)["labelText"] == "Meanwhile"
        form.b.undo()
        assert not any(each.done() for each in answers)
        live.page.in_app("end('at last')")
    assert [each.result()["result"] for each in answers] == ["at last"] * len(answers)
    assert live.page.in_app("calls") == 1
    live.writer().disconnect()


def test_going_back_covers_a_providers_data(form):
    a = form.a
    point = {"revision": a("get_component_tree", depth=1)["revision"]}
    form.modify(a, firstname="Ada")
    form.modify(a, firstname="Augusta", lastname="King")
    changed = {each["property"] for each in a("diff_tree", since=point)["changes"]}
    assert changed == {"data/user/details/firstname", "data/user/details/lastname"}
    archive_id = a("save_work", since=point)["archiveId"]
    assert a("revert_work", since=point)["ok"]
    form.shows()
    assert a("replay_transaction", archiveId=archive_id)["ok"]
    form.shows("Augusta", "King")
    assert a("restore", to=point)["ok"]
    form.shows()

    a("create_checkpoint", name="start")
    form.modify(a, firstname="Ada")
    form.live.page.type(form.last, "Typed")
    form.shows("Ada", "Typed")
    assert a("restore", to={"checkpoint": "start"}, force=True)["ok"]
    form.shows()
    a.undo()
    form.shows("Ada", "Typed")
    a.redo()
    form.shows()


def test_one_value_written_through_its_field_and_its_provider_is_undone(form):
    a = form.a
    with a.transaction("twice"):
        a.set(form.first, value="Ada")
        form.modify(a, firstname="Augusta")
    for _ in range(2):
        a.undo()
        form.shows()
        a.redo()
        form.shows("Augusta")
    a.undo()
