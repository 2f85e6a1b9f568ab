"""Two agents make the same random calls on a page and on a tree in Redis. The two must agree."""

import random

import pytest

from tests.gateway.helpers import assert_dom_follows, box, label, outline
from tests.support.neo import EXAMPLE

pytestmark = pytest.mark.browser

BOXES, LABELS = ["b0", "b1"], ["l0", "l1", "l2"]


def config_of(component_id):
    return box(component_id) if component_id in BOXES else label(component_id) | {"rows": []}


def random_op(rng):
    subject, text = rng.choice(BOXES + LABELS), rng.choice("xy")
    where = {"parentId": rng.choice(["root", *BOXES]), **rng.choice([{}, {"index": 0}])}
    patch = [{"op": "add", "path": "/rows/-", "value": text}]
    tool, args = rng.choice(
        [
            *[("create_component", {"config": config_of(subject), **where})] * 2,
            *[("move_component", {"componentId": subject, **where})] * 2,
            *[("set_instance_properties", {"id": rng.choice(LABELS), "properties": {"text": text}})]
            * 2,
            ("patch_instance_properties", {"id": rng.choice(LABELS), "patch": patch}),
            ("remove_component", {"componentId": subject}),
        ]
    )
    return {"tool": tool, "args": args}


def random_call(rng):
    force = rng.choice([{}, {}, {"force": True}])
    selection = {"agentId": rng.choice([0, 1]), "last": rng.choice([1, 2])}
    return rng.choice(
        [
            *[tuple(random_op(rng).values())] * 6,
            *[("apply", {"ops": [random_op(rng) for _ in range(rng.randint(2, 3))]})] * 6,
            *[("undo", force)] * 3,
            *[("redo", force)] * 2,
            ("revert_work", selection | rng.choice([force, {"onConflict": "skip"}])),
            *[("release_locks", {})] * 5,
        ]
    )


def summary(tree):
    rows = tree.get("rows")
    return outline(tree)[:2], rows, [summary(item) for item in tree.get("items", ())]


@pytest.mark.parametrize("seed", range(2))
def test_a_page_gives_the_verdicts_and_the_tree_that_redis_gives(shared_pages, join, seed):
    live, rng = join(shared_pages(EXAMPLE)), random.Random(seed)
    start = box("root", *map(config_of, BOXES[:1] + LABELS[:2]))
    twin = f"twin-{seed}-{live.page.app}"
    live.client.create_app(twin, tree=start)
    builder = live.writer()
    builder.create_component("neo-container-1", start)
    builder.release_locks()
    drivers = live.a, live.b
    twins = [live.client.writer(twin, *each.identity.values()) for each in drivers]
    turn, calls = 0, []
    try:
        for number in range(200):
            turn = turn if rng.random() < 0.7 else 1 - turn
            tool, args = random_call(rng)
            if "agentId" in args:
                args["agentId"] = drivers[args["agentId"]].agent.id
            calls.append((turn, tool, args))
            on_page, in_redis = drivers[turn].verdict(tool, args), twins[turn].call(tool, args)
            assert on_page == in_redis.get("reason"), calls[-12:]
            expected = twins[0].call("get_component_tree", {"lean": False})["tree"]
            assert summary(live.tree("root")) == summary(expected), calls[-12:]
            if number % 25 == 24:
                assert_dom_follows(live)
    finally:
        live.leave()
        builder.remove_component("root")
        builder.disconnect()
