"""A set on a flat shape against one on the default shape, in a small tree and a large one."""

import itertools

from benchmarks.measure import connect, interleave, print_compared, timed, tree_of
from takeback.model.shapes import NAMED_SHAPES

SIZES = 100, 20_000
ROUNDS, SETS_PER_ROUND = 60, 20
TARGET = 1.1


def flat_components(tree):
    children = tree.get("items", [])
    own = {name: value for name, value in tree.items() if name != "items"}
    yield own | ({"children": [child["id"] for child in children]} if children else {})
    for child in children:
        yield from flat_components(child)


def document(shape, size):
    tree = tree_of(size)
    components = list(flat_components(tree))
    if shape == "json-render":
        return {"root": tree["id"], "elements": {each.pop("id"): each for each in components}}
    return {"components": components} if shape == "a2ui" else tree


def sets(client, shape, size):
    name, values = f"Set, {shape}, {size:,} components", itertools.count()
    client.create_app(name, document(shape, size), shape=shape)
    writer = client.writer(name, "agent", "session")

    def one_round():
        for value in itertools.islice(values, SETS_PER_ROUND):
            yield name, timed(writer.set_instance_properties, f"c{value % 100}", {"text": value})

    return name, one_round


def run(url):
    flat = [name for name, shape in NAMED_SHAPES.items() if shape.flat]
    with connect(url) as client:
        made = {
            (shape, size): sets(client, shape, size) for size in SIZES for shape in ["neo", *flat]
        }
        samples = interleave([one_round for _, one_round in made.values()], ROUNDS)
    pairs = itertools.product(flat, SIZES)
    print_compared(samples, [(made[pair][0], made["neo", pair[1]][0], TARGET) for pair in pairs])
