"""Stores: their records are people's work too, and their ids are ids."""

import pytest

from tests.gateway.helpers import denied

pytestmark = pytest.mark.browser

MODEL = {"fields": [{"name": "id"}, {"name": "name"}]}
AL, BO, CY = ({"id": key, "name": name} for key, name in enumerate(("Al", "Bo", "Cy"), 1))


def records(live, store_id="people"):
    return live.page.in_app("id => Neo.get(id).items.map(({id, name}) => ({id, name}))", store_id)


def make_store(live, **config):
    config = {"id": "people", "model": MODEL, **config}
    live.a("create_instance", className="Neo.data.Store", config=config)


@pytest.mark.parametrize("config", [{}, {"data": [AL]}], ids=["loaded", "given"])
def test_undoing_a_set_of_data_brings_back_the_records_that_were_there(live, config):
    make_store(live, **config)
    live.page.in_app("record => {Neo.get('people').add(record)}", BO)
    before = records(live)
    assert BO in before
    for step in (lambda: live.a.set("people", data=[CY]), live.a.redo):
        step()
        assert records(live) == [CY]
        live.a.undo()
        assert records(live) == before


def test_a_record_edited_since_is_not_overwritten(live):
    make_store(live, data=[AL])
    live.a.set("people", data=[BO])
    live.page.in_app("() => {Neo.get('people').get(2).name = 'Bob'}")
    assert live.a("undo")["code"] == "changed-since"
    assert records(live) == [{"id": 2, "name": "Bob"}]


def test_adding_a_record_is_a_locked_write_and_not_a_create(live):
    make_store(live, data=[AL])
    assert live.a("call_method", id="people", method="add", args=[BO])["undoable"]
    with denied("conflict"):
        live.b("call_method", id="people", method="add", args=[CY])
    assert records(live) == [AL, BO]


@pytest.mark.parametrize("ntype", ["grid-container", "list"])
@pytest.mark.parametrize("named", [{}, {"className": "Neo.data.Store"}], ids=["plain", "class"])
def test_a_store_named_in_a_config_goes_with_its_component(live, ntype, named):
    live.load("grid/Container", "list/Base")
    a = live.a

    def widget(*data):
        store = {"id": "people", "model": MODEL, "data": data, **named}
        return {"ntype": ntype, "store": store, "columns": [{"dataField": "name"}]}

    a.create(widget(AL))
    with denied("duplicate-id"):
        a.create(widget(BO))
    a.undo()
    assert "people" not in [store["id"] for store in a("list_stores")["stores"]]
    a.redo()
    assert records(live) == [AL]
    a.undo()
    a.create(widget(BO))
    assert records(live) == [BO]
    a.undo()
    a.create({"id": "people", "ntype": "component"})
    assert not live.page.in_app("() => !!Neo.manager.Store.get('people')")


@pytest.mark.parametrize("in_a_burst", [False, True], ids=["rehearsed", "in a burst"])
def test_an_insert_keeps_an_edit_made_while_it_was_under_way(live, in_a_burst):
    make_store(live, data=[AL, BO])
    if not in_a_burst:
        live.a.release()
    live.page.hold_up("plan", after=True)
    call = {"id": "people", "method": "insert", "args": [1, CY]}
    sent = live.a.agent.send(live.page.app, "call_method", call)
    live.page.wait_until_held_up()
    live.page.in_app("() => {Neo.get('people').get(2).name = 'Bob'}")
    live.page.go_on()
    assert live.a.agent.reply(sent)["undoable"]
    assert records(live) == [AL, CY, {"id": 2, "name": "Bob"}]
    live.a.undo()
    assert records(live) == [AL, {"id": 2, "name": "Bob"}]
