"""The past is exact, whatever three writers have done."""

import pytest

from tests.past.activity import IDS, Activity, subtree, trim_journal
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE, World

SEEDS = range(2)


@pytest.fixture(params=["redis", "hosted"])
def world(request, redis_url, namespace):
    with World(redis_url, request.param == "hosted", namespace=namespace) as world:
        yield world


def tree_at(world, point, root_id=None):
    return world.onlooker.get_component_tree(root_id, lean=False, at=point).tree


def restores_exactly(world, point, expected):
    before, operator = world.tree(), world.client.writer(APP, "operator", "1")
    operator.restore(point, force=True)
    assert world.tree() == expected
    operator.undo()
    assert world.tree() == before
    operator.release_locks()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_revision_can_be_read_and_restored(world, seed):
    activity = Activity(world, seed).run(80).settle()
    assert len(activity.trees) > 25
    for revision, tree in activity.trees.items():
        assert tree_at(world, {"revision": revision}) == tree
        part = activity.random.choice(IDS)
        if subtree(tree, part):
            assert tree_at(world, {"revision": revision}, part) == subtree(tree, part)
    for revision, tree in activity.random.sample(sorted(activity.trees.items()), 8):
        restores_exactly(world, {"revision": revision}, tree)


@pytest.mark.parametrize("seed", SEEDS)
def test_checkpoints_outlast_the_journal_and_one_another(world, seed):
    activity, trees = Activity(world, seed), {}
    for number in range(9):
        world.onlooker.create_checkpoint(f"c{number}")
        trees[f"c{number}"] = world.tree()
        activity.run(15)
        if number % 3 == 2:
            name = activity.random.choice(sorted(trees))
            world.onlooker.delete_checkpoint(name)
            del trees[name]
    activity.settle()
    trim_journal(world)
    assert (
        world.onlooker.call("diff_tree", {"since": {"revision": 0}})["reason"] == "history-trimmed"
    )
    while trees:
        for name, tree in trees.items():
            assert tree_at(world, {"checkpoint": name}) == tree
        name = activity.random.choice(sorted(trees))
        restores_exactly(world, {"checkpoint": name}, trees.pop(name))
        world.onlooker.delete_checkpoint(name)


@pytest.mark.parametrize("seed", range(4))
def test_saved_work_replayed_on_the_starting_tree_gives_the_final_tree(world, seed):
    activity = Activity(world, seed).run(40).settle()
    halfway = world.onlooker.get_component_tree(lean=False)
    activity.run(50).settle()
    starts = {"whole": (TREE, None), "half": (halfway.tree, {"revision": halfway.revision})}
    for name, (start, since) in starts.items():
        saved = world.onlooker.save_work(since=since)
        world.add_app(name, start)
        copy = world.client.writer(name, "a", "1")
        copy.replay_transaction(saved.archive_id)
        assert copy.get_component_tree(lean=False).tree == world.tree()


@pytest.mark.parametrize("seed", SEEDS)
def test_replacing_the_root_gives_any_other_tree(world, seed):
    activity = Activity(world, seed).run(60).settle()
    for tree in activity.random.sample(list(activity.trees.values()), 8):
        world.a.replace_component("root", tree)
        assert world.tree() == tree


@pytest.mark.parametrize(("seed", "polite"), [(2, True), (3, True), (7, False), (17, False)])
def test_taking_back_all_work_gives_the_first_tree(world, seed, polite):
    Activity(world, seed, polite).run(40).settle()
    before = world.tree()
    world.onlooker.revert_work(since={"revision": 0}, force=not polite)
    assert world.tree() == TREE
    world.onlooker.undo()
    assert world.tree() == before
    world.onlooker.redo()
    assert world.tree() == TREE


def test_checkpoints_outlast_a_restart(tmp_path):
    with RedisServer(tmp_path) as server, World(server.url, hosted=False) as world:
        activity = Activity(world, 1).run(20)
        world.onlooker.create_checkpoint("before")
        tree = world.tree()
        activity.run(30).settle()
        server.restart()
        assert world.tree() != tree
        restores_exactly(world, {"checkpoint": "before"}, tree)
