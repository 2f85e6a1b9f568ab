"""Taking back a call that failed midway spares what a person did meanwhile."""

import pytest

import takeback
from tests.support.hosting import HostedTree, hosting
from tests.support.world import APP, TREE

OPS = [
    {"tool": "set_instance_properties", "args": {"id": "one", "properties": {"x": 1, "y": 1}}},
    {
        "tool": "create_component",
        "args": {"parentId": "right", "config": {"id": "new", "text": ""}},
    },
    {"tool": "move_component", "args": {"componentId": "two", "parentId": "right"}},
]


class Interrupted(HostedTree):
    """A person acts during the move, which then fails."""

    person = failure = None

    async def move(self, *args):
        if not self.failure:
            return await super().move(*args)
        failure, self.failure = self.failure, None
        await self.person(self)
        raise failure


async def types(target):
    target.properties["one"]["x"] = "mine"
    target.properties["new"]["text"] = "mine"


async def drags(target):
    target.properties["one"]["x"] = "mine"
    await target.move("three", "new", 0)


@pytest.mark.parametrize("person", [types, drags])
@pytest.mark.parametrize("failure", [RuntimeError("no"), takeback.Unavailable("gone")])
def test_a_persons_edits_stay_and_what_stays_with_them_can_be_reverted(
    real_client, redis_url, namespace, person, failure
):
    target = Interrupted(TREE)
    target.person, target.failure = person, failure
    writer = real_client.writer(APP, "a", "1")
    with hosting(redis_url, APP, target, namespace=namespace):
        with pytest.raises((takeback.Refused, takeback.Unavailable)):
            writer.apply(OPS)
        assert writer.get_instance_properties("one", ["x", "y"]).properties == {"x": "mine"}
        new = writer.get_component_tree("new", lean=False).tree
        assert new["text"] == "mine" if person is types else new["items"][0]["id"] == "three"
        (entry,) = writer.list_history().entries
        assert (entry.event, entry.writer.agent_id) == ("abort", "a")
        assert writer.call("revert_transaction", {"txId": entry.tx_id})["reason"] == "changed-since"
        writer.revert_transaction(entry.tx_id, force=True)
        assert "new" not in target.properties


class MakesParts(HostedTree):
    """Like a panel that makes its own header."""

    gone = False

    async def insert(self, parent_id, index, tree, kept):
        await super().insert(parent_id, index, tree, kept)
        if "items" not in tree:
            await super().insert(tree["id"], 0, {"id": "header"}, None)
            self.gone = True

    async def tree(self, *args):
        if self.gone:
            raise takeback.Unavailable("gone")
        return await super().tree(*args)

    async def locate(self, wanted):
        await self.tree(None, 1, True)
        return await super().locate(wanted)


def test_a_create_that_was_never_read_back_goes_and_its_further_parts_can_come_back(
    real_client, redis_url, namespace
):
    target, writer = MakesParts(TREE), real_client.writer(APP, "a", "1")
    with hosting(redis_url, APP, target, namespace=namespace), pytest.raises(takeback.Unavailable):
        writer.create_component("right", {"id": "new"})
    target.gone = False
    with hosting(redis_url, APP, target, namespace=namespace):
        assert writer.get_component_tree(lean=False).tree == TREE
        writer.revert_transaction(writer.list_history().entries[0].tx_id)
        assert target.items["new"] == ["header"]


class HasMethods(HostedTree):
    async def call_method(self, instance_id, method, args):
        return {"double": 2 * args[0]}[method]


def test_a_method_is_locked_like_a_write_unless_it_is_refused(real_client, redis_url, namespace):
    a, b = (real_client.writer(APP, agent, "1") for agent in "ab")
    with hosting(redis_url, APP, HasMethods(TREE), namespace=namespace):
        refused = a.call("call_method", {"id": "left", "method": "missing", "args": [1]})
        assert (refused["reason"], real_client.list_locks(APP)) == ("target-error", [])
        args = {"id": "left", "method": "double", "args": [21]}
        for _ in range(2):
            answer = a.call("call_method", args, request_id="r")
            assert answer == {"ok": True, "undoable": False, "result": 42}
        assert b.call("call_method", {**args, "id": "one"})["reason"] == "conflict"
        assert not a.undo()
