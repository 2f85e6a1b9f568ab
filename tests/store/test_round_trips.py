"""What a call costs, counted rather than timed."""

import pytest
import redis

import takeback
from tests.support.world import APP, TREE

SET = {"tool": "set_instance_properties", "args": {"id": "one", "properties": {"x": 1}}}
CALLS = [
    (SET["tool"], SET["args"]),
    (SET["tool"], {**SET["args"], "basedOn": 0}),
    (
        "patch_instance_properties",
        {"id": "one", "patch": [{"op": "add", "path": "/x", "value": 2}]},
    ),
    ("undo", {}),
    ("redo", {}),
    ("create_component", {"parentId": "right", "config": {"items": [{}]}}),
    ("move_component", {"componentId": "two", "parentId": "right", "index": 0}),
    ("remove_component", {"componentId": "three"}),
    ("apply", {"ops": [SET] * 100}),
    ("undo", {}),
    ("redo", {}),
]


class Counting:
    def __init__(self, transport):
        self.transport, self.sent = transport, 0

    def send(self, command):
        self.sent += 1
        return self.transport.send(command)


@pytest.mark.parametrize("policy", [None, "allow"])
def test_a_write_is_one_round_trip_and_a_policy_adds_a_dry_run(redis_url, namespace, policy):
    policies = {"allow": lambda writer, op: True}
    with takeback.connect(redis_url, namespace=namespace, policies=policies) as client:
        client.create_app(APP, TREE, policy=policy)
        writer = client.writer(APP, "a", "1")
        writer.set_instance_properties("one", {"x": 0})  # learns the policy's name
        writer.transport = counting = Counting(writer.transport)
        for tool, args in CALLS:
            counting.sent = 0
            assert writer.call(tool, args)["ok"]
            assert counting.sent == (2 if policy else 1), tool


def test_a_larger_tree_a_deeper_stack_and_more_locks_add_no_redis_command(real_client, redis_url):
    server = redis.Redis.from_url(redis_url)

    def commands_used(app):
        writer = real_client.writer(app, "a", "1")
        writer.set_instance_properties("one", {"x": 0})
        server.config_resetstat()
        assert all(writer.call(tool, args)["ok"] for tool, args in CALLS)
        return sum(stat["calls"] for stat in server.info("commandstats").values())

    for app, size in (("small", 1), ("large", 300)):
        crowd = [{"id": f"n{number}"} for number in range(size)]
        real_client.create_app(app, {**TREE, "items": [*TREE["items"], *crowd]})
        for each in crowd:
            real_client.writer(app, "other", each["id"]).set_instance_properties(
                each["id"], {"x": 1}
            )
        for value in range(size // 4 + 1):
            real_client.writer(app, "a", "1").set_instance_properties("one", {"x": value})
    # Renewing a session's keys, about once a second, takes six.
    assert commands_used("large") <= commands_used("small") + 6
