"""The tree's algebra: apply, invert, diff and squash, on seeded random histories."""

from random import Random

import pytest

from takeback.model.diff import diff, retyped
from takeback.model.lines import Mismatch, same_value, value_in, with_values
from takeback.model.merging import grafted, rebased
from takeback.model.ops import Edit, Insert, Move, Patch, Remove, Set, invert
from takeback.model.squash import squash
from takeback.model.tree import TOP, Tree
from tests.model.histories import contents, random_history, random_tree


@pytest.fixture
def cases(request):
    """(random source, start, ops, end) for many seeds."""

    def generate():
        for seed in range(request.config.getoption("examples") * 10):
            rng = Random(seed)
            start = random_tree(rng)
            end = start.copy()
            yield rng, start, random_history(rng, end, rng.choice([2, 6, 25])), end

    return generate()


def applied(tree, ops):
    """A copy of `tree` after `ops`, each of which must find exactly what it says that it found."""
    tree = tree.copy()
    for op in ops:
        if isinstance(op, Set):
            found = [value_in(tree.lines(op.id), name) for name, _, _ in op.changes]
            assert all(map(same_value, found, [old for _, old, _ in op.changes])), op
        elif isinstance(op, Remove):
            assert (tree.path(op.id), tree.nodes(op.id)[::3]) == (op.path, op.nodes[::3]), op
            assert op.parent == TOP or tree.index(op.id) == op.index, op
        elif isinstance(op, Move):
            found = tree.path(op.id), tree.index(op.id), tree.list_of(op.id)[1]
            assert found == (op.old_path, op.old_index, op.old_slot), op
        tree.apply(op)
        if isinstance(op, Insert | Move) and op.parent != TOP:
            assert (tree.path(op.id), tree.index(op.id)) == (op.path, op.index), op
            assert not op.appended or tree.children(op.parent, op.slot)[-1] == op.id, op
    return tree


def row(ids):
    return Tree("root", [["root", 0, "", *(part for each in ids for part in (each, 1, ""))]])


def test_the_inverse_of_a_history_gives_its_start(cases):
    for _, start, ops, end in cases:
        assert contents(applied(end, invert(ops))) == contents(start)
        end.take_back(ops)
        assert contents(end) == contents(start)


def test_a_diff_leads_to_its_target_and_back(cases):
    for rng, start, _, end in cases:
        for target in end, random_tree(rng):
            for rebuild in (), retyped(start, target):
                ops = diff(start, target, rebuild)
                assert contents(applied(start, ops)) == contents(target)
                assert contents(applied(target, invert(ops))) == contents(start)
        assert diff(start, start.copy()) == []


def test_a_squash_has_the_effect_of_its_history(cases):
    for _, start, ops, end in cases:
        net = squash(ops)
        assert contents(applied(start, net)) == contents(end)
        assert contents(applied(end, invert(net))) == contents(start)


def test_a_history_and_its_inverse_squash_to_no_more_than_patches(cases):
    for _, _, ops, _ in cases:
        assert all(isinstance(op, Patch) for op in squash(ops + invert(ops)))


def test_a_squash_of_part_of_a_history_names_only_what_that_part_does(cases):
    for rng, _, ops, _ in cases:
        part = [op for op in ops if rng.random() < 0.6]
        assert "\\ud800" not in ascii(squash(part))


def test_a_squash_folds_later_work_into_what_it_created():
    tree = row("a")
    ops = [
        Insert("n", ["n", 0, '\n"x":1'], "root", 1, appended=True, path=["root", "n"]),
        Set("n", [('"x"', "1", "2")], ["root", "n"]),
        Insert("m", ["m", 0, ""], "n", 0, path=["root", "n", "m"]),
        Set("a", [('"x"', "", "1")], ["root", "a"]),
        Set("a", [('"x"', "1", "2")], ["root", "a"]),
    ]
    created, changed = net = squash(ops)
    assert (created.nodes, created.appended) == (["n", 0, '\n"x":2', "m", 1, ""], True)
    assert changed.changes == [('"x"', "", "2")]
    assert contents(applied(tree, net)) == contents(applied(tree, ops))


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [("abcde", "bcdea", 1), ("abcde", "eabcd", 1), ("abcde", "edcba", 4), ("abc", "axc", 2)],
)
def test_a_diff_makes_few_moves(before, after, count):
    assert len(diff(row(before), row(after))) == count


def test_a_diff_of_a_very_long_list_is_right():
    ids = [f"n{number}" for number in range(20_000)]
    tree, target = row(ids), row(Random(1).sample(ids, len(ids)))
    for op in diff(tree, target):
        tree.apply(op)
    assert tree.children("root") == target.children("root")


def test_a_graft_gives_the_subtree_as_it_was(cases):
    for rng, start, _, end in cases:
        root_id = rng.choice(sorted({*start, *end}))
        try:
            result = grafted(end, start, root_id)
        except Mismatch:
            assert root_id not in end
            continue
        if root_id in start:
            assert result.nodes(root_id) == start.nodes(root_id)
        else:
            assert root_id not in result
        assert contents(applied(end, diff(end, result))) == contents(result)


def test_a_graft_sends_back_what_was_moved_in():
    before = row("abc")
    now = before.copy()
    now.apply(Move("b", "a"))
    assert contents(grafted(now, before, "a")) == contents(before)


def test_rebased_ops_keep_their_neighbours():
    present = row("xaybc")
    rebased(diff(row("abc"), row("cabn")), row("abc"), present)
    assert "".join(present.children("root")) == "cxaybn"


@pytest.mark.parametrize(
    "op",
    [
        Set("gone", [('"x"', "", "1")]),
        Insert("a", ["a", 0, ""], "root"),
        Insert("n", ["n", 0, ""], "gone"),
        Move("root", "a"),
        Patch("a", [Edit("add", ['"x"'], "", "1"), Edit("add", ['"x"', '"k"'], "", "1")]),
    ],
)
def test_an_op_that_does_not_fit_changes_nothing(op):
    tree = row("a")
    with pytest.raises(Mismatch):
        tree.apply(op)
    assert contents(tree) == contents(row("a"))


def test_many_changes_at_once_equal_the_same_changes_one_by_one():
    lines = "".join(f'\n"p{number}":{number}' for number in range(30))
    changes = [(f'"p{number}"', "", "7" * (number % 3)) for number in range(10, 40)]
    one_by_one = lines
    for change in changes:
        one_by_one = with_values(one_by_one, [change])
    assert with_values(lines, changes) == one_by_one
