"""The DOM shows the tree, however fast the calls come and whether or not the page is drawing."""

import contextlib
import json
import random

import pytest

import takeback
from tests.gateway.helpers import Live, assert_dom_follows, box, label, outline
from tests.support.neo import BUTTON, gateway
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

BOXES, LABELS = ["root", "b0", "b1", "b2"], ["l0", "l1", "l2", "l3"]


def build(live, *items):
    live.a.create(box("root", *items))
    assert_dom_follows(live)
    return live.a


def move(agent, component_id, parent_id, **index):
    assert agent("move_component", componentId=component_id, parentId=parent_id, **index)["ok"]


def random_call(rng, make_box=box, make_label=label):
    subject, parent = rng.choice(BOXES[1:] + LABELS), rng.choice(BOXES)
    config = make_box(subject) if subject in BOXES else make_label(subject)
    where = {"parentId": parent, **rng.choice([{}, {"index": 0}])}
    text = {"id": rng.choice(LABELS), "properties": {"text": str(rng.randrange(1000))}}
    hidden = {"id": subject, "properties": {"hidden": rng.random() < 0.2}}
    return rng.choice(
        [
            *[("create_component", {"config": config, **where})] * 2,
            *[("move_component", {"componentId": subject, **where})] * 2,
            ("remove_component", {"componentId": subject}),
            *[("set_instance_properties", text)] * 2,
            ("set_instance_properties", hidden),
            *[("undo", {})] * 2,
            ("redo", {}),
        ]
    )


@pytest.mark.parametrize("in_background", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_a_page_follows_a_redis_tree_through_random_calls(live, seed, in_background):
    """The same calls on both. Verdicts and structure agree, and the DOM after each burst."""
    rng = random.Random(seed)
    app = f"twin-{live.page.app}"
    live.client.create_app(app, tree=box("root"))
    build(live).release()
    writers = live.writer(), live.writer(app)
    for _ in range(8 if in_background else 20):
        with live.page.in_background() if in_background else contextlib.nullcontext():
            written = 0
            while written < 16:
                call = random_call(rng)
                on_page, in_redis = (writer.call(*call) for writer in writers)
                assert on_page.get("reason") == in_redis.get("reason"), (call, on_page)
                written += on_page["ok"]
        whole = {"rootId": "root", "lean": False}
        on_page, in_redis = (writer.call("get_component_tree", whole)["tree"] for writer in writers)
        assert outline(on_page, with_hidden=True) == outline(in_redis, with_hidden=True)
        assert_dom_follows(live)


def test_nested_tabs_show_a_button_for_each_card(live):
    def card(card_id):
        return label(card_id) | {"header": {"text": card_id}}

    def tabs(tabs_id):
        return {"id": tabs_id, "ntype": "tab-container", "header": {"text": tabs_id}}

    def bars_are_right():
        for each in filter(live.a.has, BOXES):
            cards = "".join(item["id"] for item in live.tree(each).get("items", ()))
            if live.page.text(live.a.get(each, "tabBarId")) not in (cards, None):
                return False
        return True

    rng = random.Random(2)
    live.load("tab/Container")
    live.a.create(tabs("root"))
    for _ in range(250):
        tool, args = random_call(rng, tabs, card)
        if "properties" not in args and live.a(tool, **args).get("reason") is None:
            wait_for(bars_are_right)


def test_an_update_of_one_child_keeps_track_of_the_next(live):
    """Which children an update leaves out depends on timing, so its result is made by hand."""
    build(live, label("updated"), label("left-out"))
    noted = live.page.in_app(
        """() => Neo.manager.Component.addVnodeComponentReferences({
            id: 'root',
            childNodes: [{id: 'updated'}, {id: 'left-out', componentId: 'left-out'}]
        }, 'root').childNodes.map(node => node.componentId)"""
    )
    assert noted == ["updated", "left-out"]


def test_a_removal_beside_a_changed_sibling_leaves_the_others_alone(live):
    a = build(live, *map(label, ["changed", "other", "first", "second"]))
    with live.page.in_background():
        a.remove("first")
        a.remove("second")
        a.set("changed", text="new")
    assert_dom_follows(live)
    a.create(label("later"), "root")
    assert_dom_follows(live)


def test_what_is_moved_out_of_sight_and_back_is_still_drawn(live):
    a = build(live, box("hidden") | {"hidden": True}, box("outer", label("inner"), label("last")))
    move(a, "outer", "hidden")
    move(a, "inner", "root")
    a.remove("last")
    a.create(label("later"), "root")
    assert_dom_follows(live)


def test_what_was_drawn_right_in_the_background_keeps_its_elements(live):
    a = build(live, label("stays"), label("goes"))
    live.page.evaluate("() => {document.getElementById('stays').marked = true}")
    with live.page.in_background():
        a.remove("goes")
        a.create(label("comes"), "root")
    assert_dom_follows(live)
    a.remove("comes")
    assert_dom_follows(live)
    assert live.page.evaluate("() => document.getElementById('stays').marked")


def test_a_button_moved_in_the_background_has_its_handler(live):
    a = build(live, box("left"), box("right"))
    live.page.in_app("id => {Neo.get(id).handler = () => {globalThis.clicked = true}}", BUTTON)
    with live.page.in_background():
        for parent_id in ("left", "right", "left"):
            move(a, BUTTON, parent_id)
    live.lays_out("left", [BUTTON])
    live.lays_out("right", [])
    wait_for(lambda: live.page.click(BUTTON) or live.page.in_app("globalThis.clicked"))


def test_an_animation_holds_nothing_up(live):
    a = build(live, label("clock"), box("left", label("ball")), box("right"))
    live.page.in_app("() => {let n = 0; setInterval(() => {Neo.get('clock').text = `${n++}`}, 1)}")
    for parent_id in ("right", "left", "right"):
        move(a, "ball", parent_id)
    live.lays_out("right", ["ball"])
    live.lays_out("left", [])


def test_an_update_that_never_ends_is_given_up(live):
    a = build(live, label("stuck"), label("other"))
    live.page.in_app(
        "() => {Neo.get('stuck').isVdomUpdating = true;"
        " Neo.manager.VDomUpdate.registerInFlightUpdate('stuck', 1)}"
    )
    a.remove("other")
    assert_dom_follows(live)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_gateway_that_goes_leaves_no_page_frozen(browser, redis_url, namespace, stack, is_killed):
    settings = {"redis_url": redis_url, "namespace": namespace, "host_lease_ttl": 2}
    link = stack.enter_context(gateway(**settings))
    page = stack.enter_context(browser.open(link.url))
    live = Live(stack, link, page, stack.enter_context(takeback.connect(**settings)))
    a = build(live, box("left", label("ball")), box("right"))
    with page.in_background():
        for parent_id in ("right", "left", "right"):
            move(a, "ball", parent_id)
        if is_killed:
            link.kill()
        else:
            link.process.terminate()
            link.process.wait(15)
    if is_killed:
        stack.enter_context(gateway(port=link.port, **settings))
    wait_for(lambda: (page.children("left"), page.children("right")) == ([], ["ball"]), 30)
    page.in_app("() => {Neo.get('ball').text = 'drawn'}")
    live.shows("ball", "drawn")


def test_what_is_hidden_in_the_background_stays_hidden(live):
    a = build(live, box("outer", box("left", label("ball")), box("right")))
    with live.page.in_background():
        for parent_id in ("right", "outer", "left"):
            move(a, "ball", parent_id)
        a.set("outer", hidden=True)
    live.lays_out("root", [])
    assert a.get("outer", "hidden")
    a.undo()
    assert_dom_follows(live)


@pytest.mark.parametrize("hide_mode", ["removeDom", "visibility"])
def test_containers_keep_their_places_as_a_child_passes_through(live, hide_mode):
    boxes = [box(f"box{number}") for number in range(5)]
    a = build(live, label("first") | {"hideMode": hide_mode}, *boxes, label("last"))
    a.create(label("ball"), "box0")
    move(a, "ball", "box1")
    assert_dom_follows(live)
    with live.page.in_background():
        for each in boxes:
            move(a, "ball", each["id"])
    assert_dom_follows(live)


def test_a_field_keeps_its_text_and_the_focus_as_siblings_move(live):
    live.a.create(box("root", {"id": "field", "ntype": "textfield"}, label("ball"), box("side")))
    live.lays_out("root", ["field", "ball", "side"])
    live.page.type("field", "typed")
    wait_for(lambda: live.a.get("field", "containsFocus") and live.a.get("field", "value"))
    with live.page.in_background():
        for parent_id in ("side", "root", "side"):
            move(live.a, "ball", parent_id)
    live.lays_out("side", ["ball"])
    wait_for(lambda: live.page.evaluate("document.activeElement.value") == "typed")


def test_the_page_may_destroy_what_has_just_been_changed(live):
    a = build(live, box("doomed"), label("other"))
    with live.page.in_background():
        a.create(label("new"), "doomed")
        live.page.in_app("() => {Neo.get('root').remove(Neo.get('doomed'))}")
    assert_dom_follows(live)


def test_a_removal_on_a_quiet_page_leaves_alone_what_a_person_is_typing(live):
    def is_quiet():
        return live.page.in_app("() => !Neo.manager.VDomUpdate.inFlightUpdateMap.size")

    live.a.create(box("root", box("form", {"id": "field", "ntype": "textfield"}), label("old")))
    live.lays_out("root", ["form", "old"])
    # Neo.mjs itself draws a new container whole, once.
    live.page.in_app("() => Neo.get('root').promiseUpdate().then(() => null)")
    for text in ("hello", "hello "):
        live.page.type("field", text)
        wait_for(lambda text=text: text + '"' in json.dumps(live.a.get("field", "vnode")))
        wait_for(lambda: live.a.get("root", "containsFocus") and is_quiet())
    live.a.remove("old")
    live.lays_out("root", ["form"])
    assert live.page.evaluate("document.activeElement.value") == "hello "


def test_a_thousand_moves_in_one_transaction_are_drawn_right(browser, redis_url, namespace, stack):
    settings = {"redis_url": redis_url, "namespace": namespace}
    link = stack.enter_context(gateway(**settings))
    page = stack.enter_context(browser.open(link.url))
    live = Live(stack, link, page, stack.enter_context(takeback.connect(**settings)))
    rng, names = random.Random(1), [f"l{number}" for number in range(300)]
    a = build(live, *map(box, BOXES[1:]), *map(label, names))
    start = outline(live.tree("root"))
    moves = [
        {"componentId": rng.choice(names), "parentId": rng.choice(BOXES), "index": 0}
        for _ in range(1000)
    ]
    assert a("apply", ops=[{"tool": "move_component", "args": each} for each in moves])["ok"]
    assert outline(live.tree("root")) != start
    assert_dom_follows(live)
    a.undo()
    assert outline(live.tree("root")) == start
    assert_dom_follows(live)


def test_a_removal_or_a_move_among_siblings_does_not_diff_what_is_inside_them(live):
    a = build(
        live, box("large", box("inner", label("deep"))), *map(label, ["first", "goes", "moves"])
    )
    a.remove("first")  # Neo.mjs makes a container's first update a deep one
    assert_dom_follows(live)
    wait_for(lambda: not live.page.in_app("Neo.manager.VDomUpdate.inFlightUpdateMap.size"))
    live.page.in_app(
        """() => {
            const {updateBatch} = Neo.vdom.Helper;
            globalThis.diffed = '';
            Neo.vdom.Helper.updateBatch = batch => {
                diffed += JSON.stringify(batch);
                return updateBatch(batch)
            }
        }"""
    )
    a.remove("goes")
    move(a, "moves", "root", index=0)
    a.set("moves", text="moved")
    assert_dom_follows(live)
    diffed = live.page.in_app("diffed")
    assert "moved" in diffed
    assert "deep" not in diffed
