"""A look into the past reads only a part of the tree, and answers as if it had read it all."""

import pytest

import takeback
from takeback.store import large_trees, parts
from tests.past.activity import IDS, Activity, subtree
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE, World

NO_ID = {"txId": None, "results": None}  # each dry run makes up its own id


def with_bystanders(tree):
    """Each component gets children that no writer ever names."""
    names = [f"{tree['id']}-{each}" for each in "ab"]
    extra = [{"id": name, "x": 1, "items": [{"id": f"{name}-0", "x": 2}]} for name in names]
    return {**tree, "items": [extra[0], *map(with_bystanders, tree.get("items", ())), extra[1]]}


def questions(activity, points):
    choose = activity.random.choice
    for _ in range(25):
        point, root = choose(points), {"rootId": choose([None, *IDS])}
        yield "diff_tree", {"since": point, "until": choose([None, choose(points)]), **root}
        yield "restore", {"to": point, "force": choose([True, False]), "dryRun": True, **root}
        yield "get_component_tree", {"at": point, "lean": False, "rootId": choose(IDS)}
        names = ["x", "text", "parentId"]
        yield "get_instance_properties", {"at": point, "id": choose(IDS), "properties": names}
        revision, target = choose(sorted(activity.trees)), choose(IDS)
        if config := subtree(activity.trees[revision], target):
            args = {"id": target, "config": {**config, "items": config.get("items", [])[:0:-1]}}
            move = {"componentId": choose(IDS), "parentId": choose(IDS)}
            ops = [
                {"tool": "move_component", "args": move},
                {"tool": "replace_component", "args": {**args, "basedOn": revision}},
            ]
            yield "apply", {"ops": ops[choose([0, 1]) :], "dryRun": True}


@pytest.mark.parametrize("seed", [0, 311, 352])
def test_a_part_gives_the_answers_of_the_whole(redis_url, namespace, monkeypatch, seed):
    with World(redis_url, False, with_bystanders(TREE), namespace=namespace) as world:
        activity, points = Activity(world, seed), []
        for number in range(6):
            points.append({"checkpoint": f"c{number}"})
            points.append({"revision": world.onlooker.create_checkpoint(f"c{number}").revision})
            config = {"id": activity.random.choice(IDS)}
            world.b.call("create_instance", {"ntype": "store", "config": config})
            world.b.release_locks()
            activity.run(10)
        activity.settle()
        for tool, args in questions(activity, points):
            from_part = world.a.call(tool, args) | NO_ID
            with monkeypatch.context() as patched:
                patched.setattr(parts, "MOST_COMPONENTS", -1)
                assert from_part == world.a.call(tool, args) | NO_ID, (tool, args)


def boxes(count):
    def box(name):
        return {"id": name, "items": [{"id": f"{name}-{n}", "n": n} for n in range(10)]}

    items = [box(f"b{n}") for n in range(count)]
    return {"id": "root", "items": [{"id": "all", "data": [*range(count)], "items": items}]}


@pytest.mark.parametrize("point", [{"revision": 0}, {"checkpoint": "start"}], ids=str)
def test_what_is_read_does_not_grow_with_the_tree(real_client, monkeypatch, point):
    take, sizes = large_trees.Copy.take, []

    def measured(copy, rows):
        sizes.append((len(rows), sum(map(len, rows[4::5]))))
        take(copy, rows)

    monkeypatch.setattr(large_trees.Copy, "take", measured)

    def sizes_read(count):
        sizes.clear()
        real_client.create_app(f"app{count}", boxes(count))
        writer = real_client.writer(f"app{count}", "a", "1")
        writer.create_checkpoint("start")
        writer.set_instance_properties("b0-1", {"n": "changed"})
        writer.move_component("b0-2", "b1", 0)
        writer.remove_component("b1-3")
        writer.replace_component("b1-4", {"n": "again"}, based_on=0)
        assert len(writer.diff_tree(point).changes) == writer.restore(point).ops == 4
        assert writer.get_instance_properties("root", ["id"], at=point).properties
        return sizes.copy()

    assert sizes_read(2) == sizes_read(600) != []


def test_a_subtree_gets_back_a_component_whose_id_was_used_again_elsewhere(real_client):
    real_client.create_app(APP, boxes(2))
    writer = real_client.writer(APP, "a", "1")
    writer.remove_component("b0-1")
    writer.create_component("b1", {"id": "b0-1"})
    writer.restore({"revision": 0}, "b0")
    assert writer.get_component_tree(lean=False).tree == boxes(2)


def test_a_subtree_s_diff_reads_nothing_of_the_work_elsewhere(real_client, monkeypatch):
    real_client.create_app(APP, boxes(3))
    writer = real_client.writer(APP, "a", "1")
    writer.set_instance_properties("b0-1", {"n": "changed"})
    writer.create_component("b1", {"id": "new"})
    writer.move_component("b1-1", "b2")
    take, ids = large_trees.Copy.take, set()

    def noted(copy, rows):
        ids.update(rows[::5])
        take(copy, rows)

    monkeypatch.setattr(large_trees.Copy, "take", noted)
    assert len(writer.diff_tree({"revision": 0}, root_id="b0").changes) == 1
    assert ids == {"root", "all", "b0", "b0-1"}


@pytest.mark.parametrize("point", [{"revision": 0}, {"checkpoint": "start"}], ids=str)
@pytest.mark.parametrize("moves", [False, True])
def test_a_diff_is_of_one_revision_while_another_writes(real_client, point, moves):
    real_client.create_app(APP, boxes(3))
    writer, reader = (real_client.writer(APP, agent, "1") for agent in "ab")
    writer.create_checkpoint("start")
    transport = reader.transport

    class Meddling:
        count = 0

        def send(self, command):
            self.count += 1
            writer.set_instance_properties("b0-0", {"count": self.count})
            writer.set_instance_properties(f"b1-{self.count % 10}", {"count": self.count})
            if moves:
                writer.move_component("b2-0", f"b{self.count % 3}", 1)
            return transport.send(command)

    reader.transport = Meddling()
    found = reader.diff_tree(point)
    assert found.changes == writer.diff_tree(point, {"revision": found.revision}).changes != []


def test_changes_come_in_the_same_order_after_a_restart(tmp_path):
    def changes(client):
        _, found = client.look_back(APP, {"revision": 0})
        assert found == client.writer(APP, "a", "1").diff_tree({"revision": 0}).changes
        return found

    with RedisServer(tmp_path) as server, takeback.connect(server.url) as client:
        client.create_app(APP, boxes(60))
        writer = client.writer(APP, "a", "1")
        for number in range(20):
            writer.set_instance_properties(f"b{number}-1", {"n": "changed"})
            writer.create_component(f"b{number}", {"id": f"new{number}"})
            writer.remove_component(f"b{number}-2")
        before = changes(client)
        server.restart()
        assert changes(client) == before
