import pytest

from tests.support.world import APP


class Switch:
    """A policy that answers `verdict`, and notes what it was asked."""

    def __init__(self):
        self.verdict, self.asked = True, []

    def __call__(self, writer, op):
        self.asked.append((writer.agent_id, op.tool, op.args))
        if isinstance(self.verdict, Exception):
            raise self.verdict
        return self.verdict


@pytest.fixture
def switch():
    return Switch()


@pytest.fixture
def guarded(make_world, switch):
    return make_world(policy="house", policies={"house": switch})


def test_every_way_in_passes_the_policy_as_the_requester(guarded, switch):
    a, b = guarded.a, guarded.b
    first = a.set_instance_properties("one", {"x": 1})
    saved = a.save_transaction(first.tx_id)
    a.remove_component("two")
    a.undo()
    a.release_locks()
    b.begin_transaction("open")
    b.move_component("three", "right")
    b.release_locks()
    c = guarded.client.writer(APP, "c", "1")
    switch.verdict, switch.asked = "not today", []
    calls = [
        (a, "remove_component", {"componentId": "one"}),
        (a, "undo", {"force": True}),
        (a, "redo", {}),
        (b, "rollback_transaction", {}),
        (c, "revert_transaction", {"txId": first.tx_id}),
        (c, "replay_transaction", {"archiveId": saved.archive_id, "idMap": {"one": "two"}}),
    ]
    for writer, tool, args in calls:
        assert "not today" in guarded.refused(writer, tool, args, reason="policy-denied")["message"]
    restore = {"id": "one", "properties": {"x": 0}}
    assert switch.asked == [
        ("a", "remove_component", {"componentId": "one"}),
        ("a", "set_instance_properties", restore),
        ("a", "remove_component", {"componentId": "two"}),
        ("b", "move_component", {"componentId": "three", "parentId": "left", "index": 2}),
        ("c", "set_instance_properties", restore),
        ("c", "set_instance_properties", {"id": "two", "properties": {"x": 1}}),
    ]


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [(None, "policy-denied"), (1, "policy-denied"), (KeyError("secret"), "no-write-guard")],
)
def test_only_true_allows(guarded, switch, verdict, reason):
    switch.verdict = verdict
    answer = guarded.refused(guarded.a, "remove_component", {"componentId": "one"}, reason=reason)
    assert "secret" not in answer["message"]


def test_a_node_without_the_policy_reads_but_does_not_write(guarded):
    writer = guarded.connect(policies={}).writer(APP, "a", "1")
    guarded.a.remove_component("two")
    guarded.refused(writer, "remove_component", {"componentId": "one"}, reason="no-write-guard")
    guarded.refused(writer, "undo", reason="no-write-guard")
    assert writer.get_component_tree()


def test_a_change_of_policy_holds_at_once_on_every_node(guarded, switch):
    guarded.b.remove_component("one")
    switch.verdict = False
    guarded.client.set_policy(APP, None)
    assert guarded.b.undo()
    guarded.client.set_policy(APP, "house")
    guarded.refused(guarded.b, "redo", reason="policy-denied")


@pytest.mark.parametrize("tool", ["remove_component", "undo"])
def test_a_resend_is_not_denied_what_was_allowed_and_done(guarded, switch, tool):
    guarded.a.remove_component("two")
    args = {} if tool == "undo" else {"componentId": "one"}
    first = guarded.a.call(tool, args, request_id="r")
    switch.verdict = False
    assert guarded.a.call(tool, args, request_id="r") == first
    assert first["ok"]


def test_a_policy_sees_the_app_and_the_live_path(make_world):
    seen = []

    def watching(_, op):
        seen.append((op.app, op.tool, list(op.path)))
        return True

    world = make_world(policy="watching", policies={"watching": watching})
    patch = {"id": "inner", "patch": [{"op": "add", "path": "/x", "value": 1}]}
    ops = [
        (
            "create_component",
            {"parentId": "right", "config": {"id": "n", "items": [{"id": "inner"}]}},
        ),
        ("move_component", {"componentId": "n", "parentId": "left"}),
        ("patch_instance_properties", patch),
    ]
    world.a.apply([{"tool": tool, "args": args} for tool, args in ops])
    assert seen[-1] == (APP, "patch_instance_properties", ["root", "left", "n", "inner"])
    world.a.set_instance_properties("one", {"x": 1})
    world.a.release_locks()
    world.b.move_component("one", "right")
    world.b.release_locks()
    world.a.undo()
    assert seen[-1] == (APP, "set_instance_properties", ["root", "right", "one"])
