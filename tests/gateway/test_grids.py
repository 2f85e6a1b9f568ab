"""A grid's store, columns and selection are locked, recorded, undone and replayed."""

import pytest

from tests.gateway.helpers import denied
from tests.support.neo import RpcError
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

GRID = "examples/grid/container"
PEOPLE = ["Tobias", "Rich", "Nils", "Gerard", "Jozef", "Bastian"]
HEADERS = ["Firstname", "Lastname", "Github Id", "Country"]
ADA = {"githubId": "ada@example.org", "firstname": "Ada", "lastname": "L", "country": "UK"}
BY_NAME = [{"property": "firstname", "direction": "ASC"}]
GERMANS = [{"property": "country", "operator": "===", "value": "Germany"}]
# Rows are recycled, so their order is in their positions.
FIRST_NAMES = """() => [...document.querySelectorAll('.neo-grid-row')]
    .filter(row => row.style.display !== 'none')
    .sort((a, b) => a.ariaRowIndex - b.ariaRowIndex)
    .map(row => row.querySelector('[aria-colindex="1"]')?.textContent)"""
TITLES = "() => [...document.querySelectorAll('.neo-grid-header-button')].map(e => e.textContent)"


class Grid:
    def __init__(self, live):
        self.live, self.a, self.b = live, live.a, live.b
        self.look()

    def look(self):
        # The package has no built themes, and a grid draws only the rows that it has room for.
        self.live.page.evaluate(
            "() => document.head.insertAdjacentHTML('beforeend', `<style>"
            " .neo-grid-container {height: 600px !important; width: 1000px !important}"
            " .neo-grid-header-toolbar {display: flex; height: 30px}</style>`)"
        )
        (self.id,) = self.live.find(ntype="grid-container")
        self.store, self.view = (self.a.get(self.id, f"{each}.id") for each in ("store", "view"))
        self.shows(PEOPLE)

    def shows(self, expected, script=FIRST_NAMES):
        self.live.waits_for(script, expected)


@pytest.fixture
def grid(shared_pages, join):
    grid = Grid(join(shared_pages(GRID)))
    yield grid
    grid.live.leave()


WRITES = {
    "sorters": (lambda g: g.a.set(g.store, sorters=BY_NAME), sorted(PEOPLE)),
    "sort": (lambda g: g.a.call(g.id, "store.sort", *BY_NAME), sorted(PEOPLE)),
    "filters": (lambda g: g.a.set(g.store, filters=GERMANS), ["Tobias", "Nils", "Bastian"]),
    "add": (lambda g: g.a.call(g.store, "add", ADA), [*PEOPLE, "Ada"]),
    "insert": (lambda g: g.a.call(g.store, "insert", 1, ADA), ["Tobias", "Ada", *PEOPLE[1:]]),
    "remove": (lambda g: g.a.call(g.store, "remove", ["rwaters", "tobiu"]), PEOPLE[2:]),
    "removeAt": (lambda g: g.a.call(g.store, "removeAt", 0), PEOPLE[1:]),
    "clear": (lambda g: g.a.call(g.store, "clear"), []),
    "edit": (
        lambda g: g.a.call(g.store, "items.1.set", {"firstname": "Richard"}),
        ["Tobias", "Richard", *PEOPLE[2:]],
    ),
    "edit by name": (
        lambda g: g.a.set(g.store, **{"records/tobiu/firstname": "Toby"}),
        ["Toby", *PEOPLE[1:]],
    ),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_to_a_store_is_undone_redone_and_replayed(grid, name):
    write, changed = WRITES[name]
    a = grid.a
    a.set(grid.id, ui="older")
    assert write(grid).get("undoable", True)
    archive_id = grid.live.saved()
    for again in (a.redo, lambda: a("replay_transaction", archiveId=archive_id), None):
        grid.shows(changed)
        a.undo()
        grid.shows(PEOPLE)
        if again:
            again()
    assert a.get(grid.id, "ui") == "older"
    a.undo()


def test_a_store_is_under_the_lock_of_its_grid(grid):
    grid.b.set(grid.id, ui="held")
    for write, _ in WRITES.values():
        with denied("conflict"):
            write(grid)
    grid.b.undo()
    grid.shows(PEOPLE)


def test_two_agents_edits_to_one_store_undo_independently(grid):
    a, b, store = grid.a, grid.b, grid.store

    def in_turn(*steps):
        for driver, *call in steps:
            driver.call(store, *call) if call else driver.undo()
            driver.release()

    in_turn((a, "remove", "rwaters"), (b, "remove", "mrsunshine"), (b, "add", ADA), (a,))
    grid.shows(["Tobias", "Rich", *PEOPLE[3:], "Ada"])
    in_turn((a, "items.0.set", {"firstname": "T"}), (b, "items.0.set", {"lastname": "U"}), (a,))
    in_turn((b,), (b,), (b,))
    grid.shows(PEOPLE)


def test_a_persons_edit_to_a_record_is_not_lost(grid):
    edit = "([id, key, name]) => {Neo.get(id).get(key).firstname = name}"
    grid.a.call(grid.store, "add", ADA)
    grid.live.page.in_app(edit, [grid.store, ADA["githubId"], "Augusta"])
    assert grid.a("undo")["code"] == "changed-since"
    grid.shows([*PEOPLE, "Augusta"])
    assert grid.a("undo", force=True)["undone"]
    grid.shows(PEOPLE)


def test_records_come_and_go_behind_a_filter_and_a_sorter(grid):
    a, store = grid.a, grid.store
    a.set(store, filters=GERMANS, sorters=BY_NAME)
    a.call(store, "add", ADA)
    a.call(store, "remove", ["rwaters", "mrsunshine"])
    grid.shows(["Bastian", "Tobias"])
    a.set(store, filters=[])
    grid.shows(["Ada", "Bastian", "Gerard", "Jozef", "Tobias"])
    for _ in range(4):
        a.undo()
    grid.shows(PEOPLE)


def test_a_refused_write_changes_nothing(grid):
    with denied("duplicate-id"):
        grid.a.call(grid.store, "add", [ADA, {"githubId": "tobiu"}])
    with denied("invalid-arguments"):
        grid.a.set(grid.store, sorters=BY_NAME, **{"records/x": "no record"})
    with denied("op-not-serializable"):
        grid.a.set(grid.store, sorters=BY_NAME, model={})
    assert grid.a.get(grid.store, "sorters") == []
    grid.shows(PEOPLE)


def test_columns_come_back_with_their_renderers(open_live):
    """The rows are not checked: after sets in quick succession they can keep their old cells."""
    grid = Grid(open_live(GRID))
    a = grid.a
    grid.live.page.in_app(
        """id => {Neo.get(id).columns = [
            {dataField: 'firstname', text: 'Firstname', renderer: ({value}) => `${value}`},
            {dataField: 'lastname', text: 'Lastname'},
            {dataField: 'githubId', text: 'Github Id'},
            {dataField: 'country', text: 'Country', renderer: globalThis.mine = () => 'mine'}
        ]}""",
        grid.id,
    )
    a.set(grid.id, columns=[{"dataField": "lastname", "text": "Name"}])
    archive_id = grid.live.saved()
    for again in (a.redo, lambda: a("replay_transaction", archiveId=archive_id), None):
        grid.shows(["Name"], TITLES)
        a.undo()
        grid.shows(HEADERS, TITLES)
        if again:
            again()
    assert grid.live.page.in_app("id => Neo.get(id).columns.last().renderer === mine", grid.id)


@pytest.mark.parametrize("part", ["id", "view.id", "body.id"])
def test_a_selection_model_is_set_and_undone(grid, part):
    def has_class(name):
        script = "([id, name]) => document.getElementById(id).classList.contains(name)"
        wait_for(lambda: grid.live.page.evaluate(script, [grid.view, name]))

    grid.a.set(grid.a.get(grid.id, part), selectionModel={"ntype": "selection-grid-rowmodel"})
    has_class("neo-selection-rowmodel")
    grid.a.undo()
    has_class("neo-selection-cellmodel")
    assert grid.a.get(grid.id, "body.selectionModel.ntype") == "selection-grid-cellmodel"


def test_a_grid_that_was_worked_on_can_still_be_undone_and_leaves_no_store(grid):
    a, parent = grid.a, grid.a.get(grid.id, "parentId")
    fields = [{"name": "id"}, {"name": "firstname"}]
    store = {"model": {"fields": fields}, "data": [{"id": 1, "firstname": "B"}]}
    columns = [{"dataField": "firstname", "text": "Mine"}]
    a.create({"id": "mine", "ntype": "grid-container", "store": store, "columns": columns}, parent)
    store_id = a.get("mine", "store.id")
    assert a.call(store_id, "add", {"firstname": "A"})["result"] == [{"firstname": "A", "id": -1}]
    a.set(store_id, sorters=BY_NAME)
    a.set("mine", columns=[{"dataField": "id", "text": "Key"}])
    grid.shows([*HEADERS, "Key"], TITLES)
    for _ in range(4):
        a.undo()
    grid.shows(HEADERS, TITLES)
    with pytest.raises(RpcError, match=f"Store not found: {store_id}"):
        a("inspect_store", storeId=store_id)
    a("disconnect")
    wait_for(lambda: not grid.live.alive(store_id))


@pytest.mark.parametrize("kind", ["revision", "checkpoint"])
def test_a_restore_covers_a_stores_records(grid, kind):
    a, store = grid.a, grid.store
    revision = a("create_checkpoint", name=kind)["revision"]
    a.call(store, "remove", "rwaters")
    a.call(store, "add", ADA)
    a.call(store, "items.0.set", {"firstname": "Toby"})
    a.set(store, sorters=BY_NAME)
    changed = ["Ada", "Bastian", "Gerard", "Jozef", "Nils", "Toby"]
    grid.shows(changed)
    answer = a("restore", to={kind: revision if kind == "revision" else kind})
    assert answer["ok"], answer
    grid.shows(PEOPLE)
    a.undo()
    grid.shows(changed)
    a.redo()
    grid.shows(PEOPLE)
