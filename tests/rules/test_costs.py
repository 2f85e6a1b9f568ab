"""No app stalls the others: what a call costs Redis is bounded, and counted rather than timed."""

import pytest

import takeback
from tests.support.scene import edit
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE

MB = 2**20


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "no") as server:
        yield server


@pytest.fixture
def client(server):
    with takeback.connect(server.url, socket_timeout=120) as client:
        client.create_app(APP, TREE)
        yield client


@pytest.fixture
def writer(client):
    return client.writer(APP, "a", "1")


def op(tool, **args):
    return {"tool": tool, "args": args}


def labels(count):
    return {"ntype": "container", "items": [{"ntype": "label"}] * count}


def peak_resident_bytes(server):
    """Unlike Redis's own figures, this counts what a script's strings took."""
    with open(f"/proc/{server.process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def stored_bytes(server):
    redis = server.client()
    return sum(redis.memory_usage(key, samples=0) for key in redis.keys("*"))


@pytest.mark.parametrize(("count", "size"), [(150, 4000), (20_000, 1)])
def test_many_sets_on_a_large_component_cost_their_own_size(server, writer, count, size):
    writer.set_instance_properties("one", {f"p{n}": "v" * size for n in range(count)})
    before = peak_resident_bytes(server)
    writer.apply(
        [op("set_instance_properties", id="one", properties={"x": n}) for n in range(1000)]
    )
    assert writer.undo() and writer.redo()
    assert peak_resident_bytes(server) - before < 100 * MB


def test_many_edits_of_a_large_value_cost_their_own_size_or_are_refused(server, writer):
    writer.set_instance_properties("one", {"big": {"rows": [], "text": "v" * MB}})
    before = peak_resident_bytes(server)
    patch = op("patch_instance_properties", id="one", patch=[edit("add", "/big/rows/-", 1)])
    answer = writer.call("apply", {"ops": [patch] * 1000})
    assert writer.undo() if answer["ok"] else answer["reason"].startswith("max-")
    assert peak_resident_bytes(server) - before < 200 * MB


@pytest.mark.parametrize(("creates", "children"), [(1, 50_000), (1000, 100)])
def test_too_many_components_are_refused_before_they_reach_redis(server, writer, creates, children):
    before = server.info()["total_net_input_bytes"]
    ops = [op("create_component", parentId="right", config=labels(children))] * creates
    answer = writer.call("apply", {"ops": ops})
    assert answer["reason"] == "max-components"
    assert "max_components_per_transaction" in answer["message"]
    assert server.info()["total_net_input_bytes"] - before < MB


def test_the_default_limit_allows_20_000_components(writer):
    writer.create_component("right", labels(19_999))
    assert writer.undo()


def test_created_removed_and_changed_components_all_count(make_world):
    world = make_world(max_components_per_transaction=3)
    sets = [op("set_instance_properties", id=key, properties={"x": 1}) for key in ("one", "two")]
    create = op("create_component", parentId="right", config=labels(1))
    world.refused(world.a, "remove_component", {"componentId": "left"}, reason="max-components")
    world.refused(world.a, "apply", {"ops": [*sets, create]}, reason="max-components")
    world.a.begin_transaction("grows")
    world.a.apply([sets[0], create])
    world.refused(world.a, create["tool"], create["args"], reason="max-components")
    assert world.a.commit_transaction().ops == 2


def test_what_was_written_under_a_higher_limit_can_be_taken_back(world):
    world.a.create_component("right", labels(10))
    strict = world.connect(max_components_per_transaction=3).writer(APP, "a", "1")
    assert strict.undo() and strict.redo() and strict.undo()
    assert world.tree() == TREE


def test_a_stack_keeps_to_its_bytes_and_always_keeps_its_newest_entry(make_world):
    world = make_world(max_stack_bytes=35_000)
    written = [world.a.set_instance_properties("one", {f"p{n}": "v" * 10_000}) for n in range(6)]
    stack = [each.tx_id for each in world.a.list_transactions().committed]
    assert stack == [each.tx_id for each in written[-3:]]
    assert all(world.a.undo() for _ in stack) and all(world.a.redo() for _ in stack)
    largest = world.a.set_instance_properties("one", {"large": "v" * 100_000})
    assert [each.tx_id for each in world.a.list_transactions().committed] == [largest.tx_id]
    assert world.a.undo()


def test_listing_or_searching_a_stack_reads_no_bodies(server, writer):
    for number in range(30):
        writer.set_instance_properties("one", {"text": str(number % 10) * MB})
    before = peak_resident_bytes(server)
    assert len(writer.list_transactions().committed) == 30
    for tool in ("save_transaction", "discard_transaction"):
        assert writer.call(tool, {"txId": "tx-unknown"})["reason"] == "transaction-not-found"
    assert peak_resident_bytes(server) - before < 10 * MB


def test_authors_of_what_is_gone_do_not_pile_up(server):
    settings = {"journal_max_bytes": 20_000, "max_stack_depth": 2}
    with takeback.connect(server.url, **settings) as client:
        client.create_app(APP, TREE)
        writer, sizes = client.writer(APP, "a", "1"), []
        writer.set_instance_properties("one", {"opts": {}})
        for first in range(0, 6000, 2000):
            for name in (f"name-{number}" for number in range(first, first + 2000, 10)):
                names = [f"{name}-{number}" for number in range(10)]
                added = [edit("add", f"/opts/{each}", 1) for each in names]
                removed = [edit("remove", f"/opts/{each}") for each in names]
                writer.apply(
                    [
                        op("set_instance_properties", id="one", properties=dict.fromkeys(names, 1)),
                        op("set_instance_properties", id="one", unset=names),
                        op("patch_instance_properties", id="one", patch=added + removed),
                        op("create_component", parentId="right", config={"id": name, **labels(9)}),
                        op("remove_component", componentId=name),
                    ]
                )
            writer.disconnect()
            sizes.append(stored_bytes(server))
    assert sizes[-1] - sizes[0] < 30_000, sizes


def test_a_patch_that_would_take_too_many_steps_is_refused(writer):
    writer.set_instance_properties("one", {"rows": [[[1]]] * 100_000})
    args = {"id": "one", "patch": [edit("test", "/rows", [[[1.0]]] * 100_000)]}
    assert writer.call("patch_instance_properties", args)["reason"] == "max-op-payload-bytes"


def test_thousands_of_members_come_back_in_their_order(writer):
    members = {f"k{number}": {} for number in range(6000)}
    writer.set_instance_properties("one", {"big": members})
    writer.patch_instance_properties("one", [edit("remove", f"/big/k{n}") for n in range(5000)])
    assert writer.undo()
    assert list(writer.get_instance_properties("one", ["big"]).properties["big"]) == list(members)
