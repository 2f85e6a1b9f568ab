"""Going back in time on a live page."""

import pytest

from takeback import Refused
from tests.gateway.helpers import box, label
from tests.support.neo import BUTTON, CONTAINER
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def shape_of(tree):
    return (
        tree["id"],
        tree.get("ntype"),
        tree.get("text"),
        list(map(shape_of, tree.get("items", ()))),
    )


@pytest.mark.parametrize("by_checkpoint", [True, False])
def test_a_restore_shows_the_page_as_it_was(live, by_checkpoint):
    writer = live.writer()
    writer.create_component(CONTAINER, box("card", label("one"), label("two"), label("three")))
    wait_for(lambda: live.page.text("three"))
    before, text = shape_of(live.tree()), live.page.text("card")
    revision = writer.create_checkpoint("start").revision
    point = {"checkpoint": "start"} if by_checkpoint else {"revision": revision}

    writer.set_instance_properties(BUTTON, {"text": "Changed"})
    writer.move_component("three", "card", 0)
    writer.remove_component("one")
    writer.remove_component("two")
    writer.create_component("card", {"id": "two", "ntype": "button", "text": "Another"})
    wait_for(lambda: live.page.text("two") == "Another")
    after = shape_of(live.tree())
    assert shape_of(writer.get_component_tree(lean=False, at=point).tree) == before

    writer.restore(point)
    assert shape_of(live.tree()) == before
    wait_for(lambda: live.page.text("card") == text)
    writer.undo()
    assert shape_of(live.tree()) == after


def test_a_subtree_is_written_again_and_that_work_is_saved_and_taken_back(live):
    writer = live.writer()
    writer.create_component(CONTAINER, box("card", label("one"), label("two")))
    wait_for(lambda: live.page.text("two"))
    read = writer.get_component_tree("card", lean=False)
    one, _ = read.tree["items"]
    config = {
        **read.tree,
        "items": [{"id": "go", "ntype": "button", "text": "Go"}, {**one, "text": "1"}],
    }
    assert writer.replace_component("card", config, read.revision).ops == 3
    wait_for(lambda: live.page.text("card") == "Go1")

    archive_id = writer.save_work().archive_id
    assert len(writer.revert_work(agent_id="python").transactions) == 2
    assert not live.a.has("card")
    live.reload()
    live.writer().replay_transaction(archive_id)
    wait_for(lambda: live.page.text("card") == "Go1")


def test_writing_a_subtree_again_describes_nothing_else_and_keeps_what_came_since(live):
    writer = live.writer()
    writer.create_component(CONTAINER, box("row", label("left"), box("card", label("one"))))
    writer.release_locks()
    read = writer.get_component_tree("card", lean=False)
    live.a.set("one", disabled=True)  # the read has left its default out
    live.a.release()
    writer.set_instance_properties("left", {"text": "elsewhere"})
    live.page.in_app(
        "() => {Neo.get('left').beforeGetCls = cls => (globalThis.wasRead = true, cls)}"
    )
    config = {**read.tree, "items": [{**read.tree["items"][0], "text": "1"}]}
    assert writer.replace_component("card", config, read.revision).ops == 1
    assert not live.page.in_app("globalThis.wasRead")
    assert (live.a.get("one", "text"), live.a.get("one", "disabled")) == ("1", True)
    then = writer.get_component_tree("card", lean=False, at={"revision": read.revision}).tree
    assert shape_of(then) == shape_of(read.tree)

    now = writer.get_component_tree("card").revision
    with pytest.raises(Refused, match="duplicate-id"):
        writer.replace_component("card", box("card", label(BUTTON)), now)
    writer.replace_component("card", label("card", "retyped"), now)
    live.shows("row", "elsewhereretyped")
