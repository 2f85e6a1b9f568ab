"""Whatever a call did, its opposite gives back the tree from before it.

These calls go where the model leaves the outcome open: patches deep in nested values, force over
paths that are gone, and reverts that skip.
"""

import json
import random

import takeback
from tests.support.scene import edit
from tests.support.world import APP

IDS = ("one", "two", "left", "right", "n1", "n2")
STEPS = 120


def value(chance, levels=2):
    kind = chance.choice(("plain", "list", "object", "object") if levels else ("plain",))
    if kind == "plain":
        return chance.choice((0, 1, None))
    members = {key: value(chance, levels - 1) for key in chance.sample("pqr", chance.randint(0, 3))}
    return members if kind == "object" else list(members.values())


def paths(within, path):
    yield path
    if isinstance(within, dict):
        yield f"{path}/r"
        for key, member in within.items():
            yield from paths(member, f"{path}/{key}")
    elif isinstance(within, list):
        yield f"{path}/-"
        for index, item in enumerate(within):
            yield from paths(item, f"{path}/{index}")


def patch(chance, component):
    known = [path for name in "vw" for path in paths(component.get(name), f"/{name}")]
    return [
        edit(op, chance.choice(known), value(chance, 1)) | {"from": chance.choice(known)}
        for op in chance.choices(
            ("add", "replace", "remove", "move", "copy"), (4, 2, 2, 1, 1), k=chance.randint(1, 3)
        )
    ]


def write(chance, components):
    key, other = chance.choice(IDS), chance.choice(IDS)
    busy, place = (
        chance.choice(("one", "one", key)),
        {"parentId": other, "index": chance.randrange(3)},
    )
    choices = [
        *[
            (
                "patch_instance_properties",
                {"id": busy, "patch": patch(chance, components.get(busy, {}))},
            )
        ]
        * 6,
        *[
            (
                "set_instance_properties",
                {"id": busy, "properties": {chance.choice("vw"): value(chance)}},
            )
        ]
        * 2,
        *[("create_component", {**place, "config": {"id": key, "v": value(chance)}})] * 2,
        *[("move_component", {**place, "componentId": key})] * 2,
        ("remove_component", {"componentId": key}),
    ]
    return dict(zip(("tool", "args"), chance.choice(choices), strict=True))


def draw(chance, components, answers):
    force, earlier = {"force": chance.random() < 0.5}, chance.choice(answers[-8:])
    manner = chance.choice((force, {"onConflict": "skip"}))
    choices = [
        *[("apply", {"ops": [write(chance, components) for _ in range(chance.choice((1, 1, 2)))]})]
        * 12,
        *[("undo", force), ("redo", force)] * 3,
        *[("revert_transaction", {"txId": earlier["txId"], **manner})] * 2,
        ("revert_work", {"agentId": chance.choice("abc"), "last": 3, **manner}),
        ("restore", {"to": {"revision": earlier["revision"]}, **force}),
    ]
    return chance.choice(choices)


def by_id(tree):
    found = {tree["id"]: tree}
    for child in tree.get("items", ()):
        found |= by_id(child)
    return found


def play(client, app, seed, calls):
    chance, writers = random.Random(seed), [client.writer(app, name, "1") for name in "abc"]
    feed, mirror = client.watch(app, timeout=0), takeback.Mirror()

    def read():
        return writers[0].get_component_tree(lean=False).tree

    def call(writer, tool, args):
        answer = writer.call(tool, args)
        calls.append((writer.agent_id, tool, args, answer.get("reason")))
        writer.release_locks()
        return answer

    mirror.apply(next(feed))
    start = {"id": "one", "properties": {"v": {"p": [0, {"q": 1}], "q": {"p": 0}}, "w": [0, 1]}}
    answers, after = [call(writers[0], "set_instance_properties", start)], read()
    for _ in range(STEPS):
        writer, before = chance.choice(writers), after
        tool, args = draw(chance, by_id(before), answers)
        answer, after = call(writer, tool, args), read()
        if not answer["ok"]:
            assert after == before
            continue
        answers.append(answer)
        if after != before and chance.random() < 0.7:
            # A redo may have given back what a forced undo overwrote, which needs force again.
            back, again = ("redo", "undo") if tool == "undo" else ("undo", "redo")
            assert (refusal := call(writer, back, {"force": tool == "redo"}))["ok"], refusal
            assert read() == before, f"\n{read()} is not\n{before}"
            assert (refusal := call(writer, again, {"force": True}))["ok"], refusal
            assert read() == after, f"\n{read()} is not\n{after}"
    for event in feed:
        mirror.apply(event)
    assert json.dumps(mirror.tree, sort_keys=True) == json.dumps(after, sort_keys=True)


def test_the_opposite_of_any_call_gives_back_the_tree(make_world, request):
    world = make_world()
    games = 1 + request.config.getoption("--examples") // (
        6 if "[redis]" in request.node.name else 100
    )
    for seed in range(games):
        with world.add_app(f"{APP}-{seed}"):
            play(world.client, f"{APP}-{seed}", seed, calls=[])
