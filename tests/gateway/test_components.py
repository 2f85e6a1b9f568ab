"""Neo.mjs's own kinds of component and property, and what stays alive in the page."""

import pytest

from tests.gateway.helpers import box, denied, label
from tests.support.neo import BUTTON, CONTAINER, RpcError
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

STORE = {"model": {"fields": [{"name": "id"}, {"name": "name"}]}, "data": [{"id": 1, "name": "Al"}]}
COLUMNS = [{"dataField": "name", "text": "Name"}]
WIDGETS = {
    "button": {
        "text": "Go",
        "tooltip": "tip",
        "handler": "onGo",
        "style": {"color": "red"},
        "x": 5,
    },
    "textfield": {"labelText": "Name", "value": "a", "required": True},
    "numberfield": {"value": 3},
    "checkboxfield": {"checked": True},
    "combobox": {"store": ["a", "b"], "value": "a"},
    "container": {"hidden": True, "layout": "hbox", "items": [label("inside")]},
    "panel": {"headers": [{"dock": "top", "text": "Head"}], "items": [label("body")]},
    "toolbar": {"items": ["->", {"text": "tool"}]},
    "tab-container": {"items": [label(name) | {"header": {"text": name}} for name in "xy"]},
    "fieldset": {"title": "Legend", "items": [{"ntype": "textfield"}]},
    "list": {"store": STORE},
    "table-container": {"height": 200, "columns": COLUMNS, "store": STORE},
    "grid-container": {"height": 200, "columns": COLUMNS, "store": STORE},
}
MODULES = ("tab/Container", "form/Fieldset", "table/Container", "grid/Container")


def without_generated_ids(tree):
    node = {name: each for name, each in tree.items() if name != "id" or "neo-" not in each}
    return node | {"items": [without_generated_ids(item) for item in tree.get("items", ())]}


def test_an_honest_undo_is_never_refused(live):
    """Each widget is changed, moved, removed and given a sibling; then all of it is undone."""
    live.load(*MODULES)
    a, start = live.a, live.tree()
    for ntype, config in WIDGETS.items():
        a.create(box("outer", {"id": "it", "ntype": ntype, **config}, box("elsewhere")))
        wait_for(lambda: a.get("elsewhere", "mounted"))
        a.set("it", disabled=True, width=333, cls=["mine"], style={"margin": "1px"}, extra=[1])
        a("create_component", parentId="outer", config=label("sibling"), index=0)
        a("move_component", componentId="it", parentId="elsewhere")
        a.remove("it")
        for _ in range(5):
            a.undo()
        assert live.tree() == start, ntype
    live.lays_out(CONTAINER, [BUTTON])


def test_every_widget_is_rebuilt_when_nothing_was_kept(live):
    live.load(*MODULES)
    a = live.a
    for ntype, config in WIDGETS.items():
        a.create({"id": "it", "ntype": ntype, **config})
        before = live.tree("it")
        a.remove("it")
        removal = a.last_tx()
        assert a("disconnect")["ok"]
        wait_for(lambda: not live.alive("it"))
        answer = a("revert_transaction", txId=removal)
        assert answer["ok"], answer
        assert without_generated_ids(live.tree("it")) == without_generated_ids(before)
        a.undo()


@pytest.mark.parametrize("reverted", [False, True])
def test_a_removed_button_comes_back_with_its_handler(live, reverted):
    live.page.in_app("id => {Neo.get(id).handler = () => {globalThis.clicked = true}}", BUTTON)
    live.a.remove(BUTTON)
    live.shows(BUTTON, None)
    if reverted:
        live.a.release()
        assert live.b("revert_transaction", txId=live.a.last_tx())["ok"]
    else:
        live.a.undo()
    # Neo.mjs attaches listeners a moment after it mounts.
    wait_for(lambda: live.page.click(BUTTON) or live.page.in_app("globalThis.clicked"))


def test_what_is_kept_cannot_be_seen_or_written(live):
    a, b = live.a, live.b
    a.create(box("gone", {"id": "inner", "ntype": "button", "text": "secret"}))
    layout = a.get("gone", "layout.id")
    a.remove("gone")
    a.release()
    assert live.alive("inner")
    wait_for(lambda: "gone" not in repr(a.get(CONTAINER, "vnode")))  # which mirrors the DOM
    for method, params in [
        ("get_component_tree", {}),
        ("get_component_tree", {"rootId": "gone"}),
        ("find_instances", {"selector": {}, "returnProperties": ["ntype"]}),
        ("query_component", {"selector": {"ntype": "button"}}),
        ("query_component", {"rootId": CONTAINER, "selector": {}}),
        ("get_dom_event_summary", {}),
    ]:
        answer = repr(b(method, **params))
        assert not any(f"'{each}'" in answer for each in ("gone", "inner", layout, "takeback-kept"))
    with pytest.raises(RpcError, match="Instance not found"):
        b.get("inner", "text")
    with pytest.raises(RpcError, match="Component not found"):
        b("highlight_component", componentId="inner")
    for write in (lambda: b.set("inner", text="x"), lambda: b.set(layout, gap="1px")):
        with denied("unresolvable-target"):
            write()
    assert live.writer().call("find_instances", {"selector": {"text": "secret"}})["instances"] == []


def test_what_is_kept_is_destroyed_once_no_stack_wants_it(live):
    live.a.create(box("gone", label("inner")))
    live.a.undo()
    assert live.alive("inner")
    live.a.set(BUTTON, text="this clears redo")
    wait_for(lambda: not live.alive("inner"))


def test_what_is_kept_is_not_seen_by_a_read_that_it_does_not_outlive(live):
    a, b = live.a, live.b
    a.create(label("gone"))
    a.undo()
    live.page.in_app(
        """() => {
            const service = Neo.ai.Client.services.instance, find = service.findInstances;
            service.findInstances = params => {
                const found = find.call(service, params);
                if (params.selector.id !== 'gone') return found;
                globalThis.asked = true;
                return new Promise(answer => setInterval(() => Neo.get('gone') || answer(found), 5))
            }
        }"""
    )
    reading = b.agent.send(live.page.app, "find_instances", {"selector": {"id": "gone"}})
    wait_for(lambda: live.page.in_app("globalThis.asked"))
    a.set(BUTTON, text="this clears redo")
    assert b.agent.reply(reading) == {"instances": []}


def test_a_removed_components_id_is_free(live):
    a, b = live.a, live.b
    a.create(box("old", label("same", "first")))
    a.remove("old")
    a.release()
    b.create(label("same", "second"))
    b.release()
    live.shows("same", "second")
    assert a("undo")["code"] == "duplicate-id"
    b.undo()
    b.release()
    a.undo()
    live.shows("old", "first")
    a.undo()


@pytest.mark.parametrize("wrapped", [False, True])
def test_but_not_at_the_price_of_the_pages_own_handlers(live, wrapped):
    a = live.a
    if wrapped:
        a.create(box("wrapper"))
        a("move_component", componentId=BUTTON, parentId="wrapper")
    a.remove("wrapper" if wrapped else BUTTON)
    with denied("duplicate-id.*discard"):
        a.create(label(BUTTON))
    a("discard_transaction", txId=a.last_tx())
    a.create(label(BUTTON, "new"))
    live.shows(BUTTON, "new")


def test_a_store_without_a_parent(live):
    a = live.a
    created = a("create_instance", className="Neo.data.Store", config=STORE)
    assert created == {"id": created["id"], "className": "Neo.data.Store"}

    def listed():
        return created["id"] in [store["id"] for store in a("list_stores")["stores"]]

    a.undo()
    assert not listed()
    a.redo()
    assert listed()
    live.page.in_app("id => {Neo.get(id).add({id: 2, name: 'Bo'})}", created["id"])
    assert a("undo")["code"] == "changed-since"


def test_a_floating_component_without_a_parent(live):
    a = live.a
    window = {name: a.get(BUTTON, name) for name in ("appName", "windowId")}
    config = label("floating") | window | {"autoInitVnode": True, "autoMount": True}
    a("create_instance", ntype="label", config=config)
    for step, text in [(a.undo, "floating"), (a.redo, None), (a.undo, "floating")]:
        live.shows("floating", text)
        step()
    assert not a.has("floating")


def test_undoing_a_style_clears_it_from_the_dom(live):
    def color():
        return live.page.evaluate("id => document.getElementById(id).style.color", BUTTON)

    live.a.set(BUTTON, style={"color": "red"})
    wait_for(lambda: color() == "red")
    live.a.undo()
    wait_for(lambda: color() == "")


def test_a_layout_and_a_combo_boxs_value_are_written_back(live):
    a = live.a
    a.create(box("row", {"id": "pick", "ntype": "combobox", "store": ["a", "b"], "value": "a"}))
    a.set("row", layout={"ntype": "hbox", "pack": "end"})
    a.set("pick", value="b")
    a.undo()
    a.undo()
    assert (a.get("row", "layout.direction"), a.get("pick", "value.id")) == ("column", "a")
    a.redo()
    a.redo()
    assert (a.get("row", "layout.pack"), a.get("pick", "value.id")) == ("end", "b")
    with denied("conflict"):
        live.b.set(a.get("row", "layout.id"), pack="start")


def test_what_an_undo_could_not_restore_is_not_written(live):
    a = live.a
    a.create({"id": "people", "ntype": "list", "store": STORE})
    store = a.get("people", "store.id")
    before = live.tree()
    for target, properties in [
        ("people", {"width": 5, "store": STORE}),
        (BUTTON, {"listeners": {}}),
    ]:
        with denied("op-not-serializable"):
            a.set(target, **properties)
    for name in ("style.color", "_items", "parentComponent"):
        with denied("invalid-arguments"):
            a.set(CONTAINER, **{name: None})
    assert live.tree() == before
    assert a.get("people", "store.id") == store


def test_an_undo_brings_back_functions_and_dates(live):
    held = "{handler() {}, options: {format: [() => 1], since: new Date(5), most: Infinity}}"
    live.page.in_app(f"id => {{Neo.get(id).set({{...globalThis.held = {held}}})}}", BUTTON)
    live.a.set(BUTTON, handler="onOther", options={}, keys={"Enter": "onEnter"})
    live.a.set(BUTTON, keys={"Space": "onSpace"})
    live.a.undo()
    assert "onEnter" in repr(live.a.get(BUTTON, "keys.keys"))
    live.a.undo()
    assert live.page.in_app(
        """id => {
            const {handler, keys, options: {format, since, most}} = Neo.get(id);
            const [was] = held.options.format;
            return [handler === held.handler, format[0] === was, +since, most, keys]
        }""",
        BUTTON,
    ) == [True, True, 5, float("inf"), None]


def test_what_has_no_place_in_a_container_is_refused(live):
    a = live.a
    a.create({"id": "field", "ntype": "textfield"})
    before = live.tree()
    for write in [
        lambda: a.create(label("x"), BUTTON),
        lambda: a.remove(before["id"]),
        lambda: a.remove(a.get("field", "triggers.0.id")),
        lambda: a.remove(live.page.app),
    ]:
        with denied("invalid-arguments"):
            write()
    assert not a("move_component", componentId="field", parentId=BUTTON)["ok"]
    assert live.tree() == before


def test_a_tab_goes_and_comes_with_its_button(live):
    live.load("tab/Container")
    a = live.a
    for _ in range(5):  # each change follows the last at once, while that is being drawn
        a.create({"id": "tabs", "ntype": "tab-container", **WIDGETS["tab-container"]})
        bar = a.get("tabs", "tabBarId")
        a.create(label("z") | {"header": {"text": "z"}}, "tabs")
        a.remove("x")
        a("move_component", componentId="y", parentId=CONTAINER)
        live.shows(bar, "z")
        live.shows("y", "y")
        a.undo()
        a.undo()
        live.shows(bar, "xyz")
        live.shows(a.get("tabs", "bodyContainerId"), "z")
        a.undo()
        a.undo()
        live.shows("tabs", None)


def test_many_siblings_are_read_right_after_they_shift(live):
    a, names = live.a, [f"l{number}" for number in range(6)]
    a.create(box("row", *map(label, names)))

    def set_all(suffix):
        sets = [{"id": name, "properties": {"text": name + suffix}} for name in names]
        return a("apply", ops=[{"tool": "set_instance_properties", "args": each} for each in sets])

    set_all("a")
    a("move_component", componentId="l5", parentId="row", index=0)
    a("move_component", componentId="l2", parentId=CONTAINER)
    set_all("b")
    a.undo()
    assert [a.get(name, "text") for name in names] == [name + "a" for name in names]
    a.release()
    live.b.set("l2", width=10)
    assert set_all("c")["reason"] == "conflict"


def test_many_sets_at_once_are_all_drawn(live):
    a, names = live.a, [f"l{number}" for number in range(12)]
    a.create(box("row", *map(label, names)))

    def set_all(**properties):
        sets = [{"id": name, "properties": properties} for name in names]
        return a("apply", ops=[{"tool": "set_instance_properties", "args": each} for each in sets])

    for text in "abc":
        assert set_all(text=text)["ok"]
    live.shows("row", "c" * 12)
    a.undo()
    live.shows("row", "b" * 12)
    a.set("row", hidden=True)
    set_all(text="d")
    a.set("row", hidden=False)
    live.shows("row", "d" * 12)
    a.set("l0", text="alone")
    live.shows("l0", "alone")


def test_a_deep_tree_is_locked_along_its_whole_path(live):
    tree = label("leaf")
    for level in range(30):
        tree = box(f"level-{level}", tree)
    live.a.create(tree)
    with denied("conflict"):
        live.b.set("leaf", text="x")


def test_a_field_is_built_from_a_copy_of_its_json(live):
    field = {"id": "copy", "ntype": "textfield", "value": "x", "isDirty": False, "isValid": True}
    live.a.create(field)
    assert live.a("call_method", id="copy", method="isValid")["result"] is True
    live.a.undo()


@pytest.mark.parametrize(
    ("config", "change"),
    [
        ({"ntype": "fieldset", "items": [label("inside")]}, {"collapsed": True}),
        ({"ntype": "list", "store": STORE}, {"useHeaders": True}),
    ],
)
def test_what_an_undone_set_leaves_behind_is_nobodys_work(live, config, change):
    live.load("form/Fieldset", "list/Base")
    live.a.set(live.a.create(config)["id"], **change)
    live.a.undo()
    live.a.undo()


def test_a_dialog_that_has_been_shown_can_be_undone(live):
    live.load("dialog/Base")
    window = {name: live.a.get(BUTTON, name) for name in ("appName", "windowId")}
    config = {"id": "dialog", "title": "Hello", "items": [label("inside")], **window}
    live.a("create_instance", className="Neo.dialog.Base", config=config)
    wait_for(lambda: live.a.get("dialog", "dragListenersAdded"))
    for _ in range(2):
        live.shows("inside", "inside")
        live.a.undo()
        live.shows("inside", None)
        live.a.redo()


def test_an_inactive_card_is_shown_once_it_has_left_its_layout(live):
    live.a.create(box("deck", label("top"), label("under")) | {"layout": "card"})
    assert live.a("move_component", componentId="under", parentId=CONTAINER)["ok"]
    live.lays_out(CONTAINER, [BUTTON, "deck", "under"])
    live.a.undo()
    live.lays_out(CONTAINER, [BUTTON, "deck"])
    assert "neo-inactive-item" in live.a.get("under", "wrapperCls")


def test_a_fragment_has_no_classes_and_is_described_all_the_same(live):
    live.load("container/Fragment")
    live.a.create({"id": "part", "ntype": "fragment", "items": [label("inside")]})
    live.shows("inside", "inside")
    live.a.undo()
    live.shows("inside", None)


def test_undoing_a_radios_check_checks_the_earlier_one(live):
    def radio(name, **more):
        return {"id": name, "ntype": "radiofield", "name": "size", "value": name, **more}

    def is_checked(name):
        script = "() => [...document.querySelectorAll('#sizes :checked')].map(each => each.value)"
        live.waits_for(script, [name])

    a = live.a
    a.create(box("sizes", radio("small", checked=True), radio("large")))
    for name, write in [
        ("large", lambda: a.set("large", checked=True)),
        ("huge", lambda: a.create(radio("huge", checked=True), "sizes")),
    ]:
        write()
        for _ in range(2):
            is_checked(name)
            a.undo()
            is_checked("small")
            a.redo()
        a.undo()


def test_a_class_that_comes_with_another_property_is_nobodys_work(live):
    def has_classes(*names):
        script = """id => [...document.getElementById(id).classList]
            .filter(each => ['mine', 'neo-disabled'].includes(each)).sort()"""
        live.waits_for(script, [*names], BUTTON)

    live.a.set(BUTTON, cls=["mine"])
    live.a.release()
    live.b.set(BUTTON, disabled=True)
    live.b.release()
    has_classes("mine", "neo-disabled")
    live.a.undo()
    has_classes("neo-disabled")


def test_a_spacer_is_built_through_every_interface(live):
    toolbar = {"id": "bar", "ntype": "toolbar", "items": ["->", {"id": "tool", "text": "Go"}]}
    writer = live.writer()
    writer.create_component(CONTAINER, toolbar)
    for _ in range(2):
        wait_for(lambda: live.page.children("bar")[1:] == ["tool"])
        live.shows("bar", "Go")
        assert writer.undo()
        live.shows("bar", None)
        writer.redo()


def op(tool, **args):
    return {"tool": tool, "args": args}


@pytest.mark.parametrize("case", ["same call", "twice", "nested", "earlier call", "policy"])
def test_a_refused_call_that_takes_a_removed_id_leaves_the_same_instances(live, case):
    a, page = live.a, live.page
    inner = {"id": "inner", "ntype": "button", "bind": {"text": "word"}}
    state = {"className": "Neo.state.Provider", "data": {"word": "before"}}
    live.load("state/Provider")
    a.create({**box("root", box("old", inner)), "stateProvider": state})
    live.shows("inner", "before")
    page.in_app("() => {globalThis.was = Neo.get('inner'); was.handler = () => was.clicks = 1}")
    page.evaluate("() => {document.getElementById('inner').marked = true}")
    remove = op("remove_component", componentId="old")
    config = label("inner") if case == "nested" else box("old", label("inner"), label("extra"))
    ops = [remove, op("create_component", parentId="root", config=config)]
    if case == "earlier call":
        a.remove("old")
        del ops[0]
    if case == "policy":  # which a burst of calls does not foresee
        a.set("root", ui="burst")
        live.client.set_policy(page.app, "unknown-to-the-gateway")
        assert a("apply", ops=ops)["reason"] == "no-write-guard"
        live.client.set_policy(page.app, None)
    else:
        ops *= 2 if case == "twice" else 1
        ops.append(op("create_component", parentId="root", config={"ntype": "no-such-type"}))
        assert a("apply", ops=ops)["reason"] == "target-error"
    if case == "earlier call":
        a.undo()
    assert page.in_app("Neo.get('inner') === was && !was.isDestroyed")
    assert not live.alive("extra")
    a.call("root", "setState", {"word": "after"})
    live.shows("old", "after")
    page.evaluate("() => document.getElementById('inner').click()")
    wait_for(lambda: page.in_app("was.clicks"))
    assert case == "earlier call" or page.evaluate("() => document.getElementById('inner').marked")


def test_a_component_that_takes_a_removed_id_inherits_nothing(live):
    a, page = live.a, live.page
    state = {"className": "Neo.state.Provider", "data": {"word": "before"}}
    bound = {"id": "same", "ntype": "label", "bind": {"text": "word"}}
    live.load("state/Provider")
    a.create({**box("root", box("old", bound, label("left"))), "stateProvider": state})
    page.in_app("() => {globalThis.was = ['old', 'same', 'left'].map(id => Neo.get(id))}")
    config = box("old", {"id": "same", "ntype": "button", "text": "new"}, label("more"))
    ops = [
        op("remove_component", componentId="old"),
        op("create_component", parentId="root", config=config),
        op(
            "set_instance_properties",
            id=a.get("root", "stateProvider.id"),
            properties={"data/word": "x"},
        ),
    ]
    assert a("apply", ops=ops)["ok"]
    live.shows("old", "newmore")
    assert page.in_app("was.every(each => each.isDestroyed)")
    assert page.in_app("Neo.get('old').down({ntype: 'button'}) === Neo.getComponent('same')")
    page.in_app("() => {Neo.get('same').handler = () => globalThis.clicked = true}")
    page.evaluate("() => document.getElementById('same').click()")
    wait_for(lambda: page.in_app("globalThis.clicked"))
    a.undo()
    live.shows("old", "beforeleft")
