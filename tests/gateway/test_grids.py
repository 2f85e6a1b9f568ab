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
FIRST_ROW = """() => [...document.querySelectorAll('[aria-rowindex="2"] > [role=gridcell]')]
    .filter(cell => cell.style.display !== 'none' && parseFloat(cell.style.width) > 0)
    .map(cell => cell.textContent)"""
TOBIAS = {"firstname": "Tobias", "lastname": "Uhlig", "githubId": "tobiu", "country": "Germany"}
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


def test_columns_come_back_with_their_renderers(grid):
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
        grid.shows(["Uhlig", "Waters", "Dehl", "Horan", "Sakalos", "Haustein"])
        a.undo()
        grid.shows(HEADERS, TITLES)
        grid.shows(PEOPLE)
        if again:
            again()
    assert grid.live.page.in_app("id => Neo.get(id).columns.last().renderer === mine", grid.id)
    grid.shows(["Tobias", "Uhlig", "tobiu", "mine"], FIRST_ROW)
    a.set(
        grid.id, columns=[{"dataField": f, "text": t} for f, t in zip(TOBIAS, HEADERS, strict=True)]
    )
    grid.shows([*TOBIAS.values()], FIRST_ROW)


def columns_of(*fields, **more):
    return [{"dataField": each, "text": each, **more} for each in fields]


@pytest.mark.parametrize(
    "columns",
    [
        columns_of("lastname"),
        columns_of(*reversed(TOBIAS)),
        columns_of("country", "firstname", width=None, flex=1),
        [*columns_of("country", locked="start"), *columns_of("lastname")],
    ],
    ids=["fewer", "as many", "measured", "locked"],
)
def test_rows_follow_columns_that_are_set_while_the_last_ones_are_drawn(grid, columns):
    """Each round lets more frames pass between the calls, to meet another stage of the drawing."""
    a, page = grid.a, grid.live.page
    for frames in range(4):
        a.set(grid.id, columns=columns)
        for call in (a.undo, a.redo):
            for _ in range(frames):
                page.evaluate("() => new Promise(requestAnimationFrame)")
            call()
        grid.shows([TOBIAS[each["dataField"]] for each in columns], FIRST_ROW)
        a.undo()
        grid.shows([*TOBIAS.values()], FIRST_ROW)


def test_rows_follow_columns_whose_header_is_never_told_that_it_was_drawn(open_live):
    """Neo.mjs drops the promise of an update that has joined another, which has joined a third."""
    grid = Grid(open_live(GRID))
    never = "id => {Neo.get(id).headerToolbar.promiseUpdate = () => new Promise(() => {})}"
    grid.live.page.in_app(never, grid.id)
    grid.a.set(grid.id, columns=columns_of("country", "lastname"))
    grid.shows(["Germany", "Uhlig"], FIRST_ROW)


def test_rows_follow_columns_that_were_set_while_the_grid_was_hidden(grid):
    grid.a.set(grid.id, hidden=True)
    grid.shows([], TITLES)
    grid.a.set(grid.id, columns=columns_of(*reversed(TOBIAS)))
    grid.a.set(grid.id, hidden=False)
    grid.shows([*reversed(TOBIAS.values())], FIRST_ROW)
    for _ in range(3):
        grid.a.undo()
    grid.shows([*TOBIAS.values()], FIRST_ROW)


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
