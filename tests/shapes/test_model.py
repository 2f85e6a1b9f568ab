"""The model test, on a flat shape and on one with several slots."""

from collections import Counter

import pytest

import takeback
from tests.support.game import STACK_DEPTH, Game, Nested

STEPS = 50
FEWEST_GAMES = 15  # enough to meet each outcome that the test insists on


class JsonRender(Nested):
    """Reading fails on an id without its element, and on an element that nothing names."""

    def __init__(self):
        super().__init__(("children",))

    def config(self, tree):
        elements = {}

        def add(component):
            element = {name: value for name, value in component.items() if name != "id"}
            elements[component["id"]] = element
            if "children" in element:
                element["children"] = list(map(add, element["children"]))
            return component["id"]

        return {"root": add(tree), "elements": elements}

    def read(self, document):
        elements = dict(document["elements"])

        def nested(key):
            element = elements.pop(key)
            children = list(map(nested, element.get("children", ())))
            own = {name: value for name, value in element.items() if name != "children"}
            return {"id": key, **own} | ({"children": children} if children else {})

        tree = nested(document["root"])
        assert not elements
        return tree


@pytest.mark.parametrize(
    ("shape", "form"),
    [
        ("json-render", JsonRender()),
        ({"children": ["blocks", "elements"]}, Nested(("blocks", "elements"))),
    ],
    ids=["flat", "several slots"],
)
def test_the_library_agrees_with_the_model(redis_url, namespace, request, shape, form):
    outcomes = Counter()
    with takeback.connect(redis_url, namespace=namespace, max_stack_depth=STACK_DEPTH) as client:
        for seed in range(max(FEWEST_GAMES, request.config.getoption("--examples") // 4)):
            client.create_app(f"game-{seed}", form.config(form.start()), shape=shape)
            game = Game(client, f"game-{seed}", form)
            game.play(seed, STEPS)
            outcomes.update(game.outcomes)
    for tool in ("undo", "revert_transaction"):
        assert outcomes[tool, None] and outcomes[tool, "changed-since"], outcomes
