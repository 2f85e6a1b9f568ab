"""A call stores its locks all at once. They must be what its ops would leave, one call each."""

import random
from itertools import islice, repeat

import pytest
import redis

IDS = "abcdef"
TREE = {
    "id": "root",
    "items": [
        {"id": "a", "items": [{"id": "b", "items": [{"id": "c"}]}, {"id": "d"}]},
        {"id": "e", "items": [{"id": "f"}]},
    ],
}


def random_op(draw):
    one, other, parent = *draw.sample(IDS, 2), draw.choice([*IDS, "root"])
    tool, args = draw.choice(
        [
            ("set_instance_properties", {"id": one, "properties": {"x": 1}}),
            ("move_component", {"componentId": one, "parentId": parent}),
            ("move_component", {"componentId": one, "parentId": parent, "index": 0}),
            ("remove_component", {"componentId": one}),
            ("create_component", {"parentId": parent, "config": {"id": one}}),
            (
                "create_component",
                {"parentId": parent, "config": {"id": one, "items": [{"id": other}]}},
            ),
        ]
    )
    return {"tool": tool, "args": args}


@pytest.mark.parametrize("seed", range(40))
def test_a_batch_holds_what_single_writes_would(real_client, redis_url, namespace, seed):
    draw = random.Random(seed)
    for app in ("single", "batch"):
        real_client.create_app(app, TREE)
    single, batch = (real_client.writer(app, "w", "1") for app in ("single", "batch"))

    with redis.Redis.from_url(redis_url) as server:

        def stored(app):
            prefix = f"{namespace}:{{{app}}}:"
            return server.hgetall(prefix + "held"), server.zrange(prefix + "locks", 0, -1)

        for _ in range(3):
            tried = map(random_op, repeat(draw))
            made = (op for op in tried if single.call(op["tool"], op["args"])["ok"])
            batch.apply(list(islice(made, 10)))
            assert stored("batch") == stored("single")


@pytest.mark.parametrize("held", ["n9", "inner9"])
def test_another_writer_s_lock_stops_the_last_op_of_a_long_call(client, held):
    items = [{"id": f"n{number}", "items": [{"id": f"inner{number}"}]} for number in range(10)]
    client.create_app("app", {"id": "root", "items": items})
    client.writer("app", "other", "1").set_instance_properties(held, {"x": 1})
    ops = [
        {"tool": "set_instance_properties", "args": {"id": each["id"], "properties": {"x": 2}}}
        for each in items
    ]
    answer = client.writer("app", "w", "1").call("apply", {"ops": ops})
    assert (answer["reason"], answer["opIndex"], answer["lockedId"]) == ("conflict", 9, held)
