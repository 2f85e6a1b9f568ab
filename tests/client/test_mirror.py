"""A mirror follows its feed, also when the events have travelled as JSON."""

import takeback
from takeback.results import Change, Snapshot
from tests.support.world import APP


def test_events_that_were_passed_on_as_json_give_the_same_tree(world):
    feed = world.client.watch(APP, timeout=0)
    events = [next(feed)]
    world.a.create_component("right", {"id": "box", "items": [{"id": "in", "opts": {"a": [1]}}]})
    world.a.create_instance(ntype="store", config={"id": "store"})
    world.a.move_component("one", "box", 0)
    world.a.set_instance_properties("one", {"text": None}, unset=["x"])
    world.a.remove_component("two")
    events += feed

    direct, relayed = takeback.Mirror(), takeback.Mirror()
    for event in events:
        direct.apply(event)
        kind = Snapshot if event.kind == "snapshot" else Change
        relayed.apply(kind.model_validate_json(event.model_dump_json()))
    assert direct.tree == relayed.tree == world.tree()
    assert direct.instances == relayed.instances == [{"id": "store", "ntype": "store"}]
    assert direct.components.path("one") == ["root", "right", "box", "one"]
