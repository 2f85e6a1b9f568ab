"""Changes to one part of a tree, while the rest of it has moved on."""

from collections.abc import Sequence
from dataclasses import replace

from takeback.model.ops import Insert, Move, Remove, TreeOp
from takeback.model.tree import TOP, ChildList, Tree


def grafted(tree: Tree, donor: Tree, root_id: str) -> Tree:
    """A copy of `tree` in which the subtree of `root_id` is as it is in `donor`.

    Its components come back from wherever they are. One that has been moved into it goes back to
    where `donor` has it, if that parent is still there, so that it is not lost. Raises `Mismatch`
    if the subtree has to be put back and its parent is gone.
    """
    nodes = donor.nodes(root_id) if root_id in donor else []
    result, replaced = tree.copy(), {root_id, *nodes[::3]}
    doomed: set[str] = set()
    for each in replaced:
        if each in tree and replaced.isdisjoint(tree.path(each)[:-1]):
            doomed.update(tree.nodes(each)[::3])
    for top in donor.children(TOP):
        for each in donor.nodes(top)[::3]:
            parent = donor.parent(each)
            is_stray = each in doomed and each not in replaced
            if is_stray and parent in result and parent not in doomed:
                result.put(each, donor.list_of(each), index_among(result, donor, each))
                doomed.difference_update(
                    result.nodes(each, keep=lambda one: one not in replaced)[::3]
                )
    # The subtree may now lie inside a former part of itself. It then takes that part's place.
    path = result.path(root_id) if root_id in result else []
    anchor = next((each for each in path if each in replaced), None)
    for each in replaced - {anchor}:
        if each in result:
            result.apply(Remove(each, []))
    if anchor:
        (parent, slot), index = result.list_of(anchor), result.index(anchor)
        result.apply(Remove(anchor, []))
    elif nodes:
        (parent, slot), index = donor.list_of(root_id), index_among(result, donor, root_id)
    if nodes:
        result.apply(Insert(root_id, nodes, parent, index, slot))
    return result


def index_among(tree: Tree, model: Tree, component_id: str, near: int = 0) -> int:
    """The index in `tree` just after the nearest sibling that precedes it in `model`.

    Both lists are searched from index `near` first, so a run of ops on one list takes linear time.
    """
    child_list = model.list_of(component_id)
    siblings, wanted = tree.children(*child_list), model.children(*child_list)
    for place in reversed(range(_find(wanted, component_id, near))):
        if wanted[place] in tree and tree.list_of(wanted[place]) == child_list:
            index = _find(siblings, wanted[place], near)
            is_sibling = component_id in tree and tree.list_of(component_id) == child_list
            return index + (not is_sibling or _find(siblings, component_id, near) > index)
    return 0


def _find(ids: Sequence[str], wanted: str, near: int) -> int:
    try:
        return ids.index(wanted, max(near - 1, 0))
    except ValueError:
        return ids.index(wanted)


def rebased(ops: Sequence[TreeOp], base: Tree, present: Tree) -> list[TreeOp]:
    """`ops`, which fit `base`, with the indexes that give the same neighbours in `present`.

    Both trees are changed. The removal of what has gone already is dropped. Any other op that
    no longer fits is kept, for the store to refuse.
    """
    differs: dict[ChildList, bool] = {}
    for op in ops:
        if isinstance(op, Insert | Move) and (into := (op.parent, op.slot)) not in differs:
            differs[into] = base.children(*into) != present.children(*into)
    result = []
    for op in ops:
        base.apply(op)
        if isinstance(op, Remove) and op.id not in present:
            continue
        if isinstance(op, Insert | Move) and differs[op.parent, op.slot]:
            op = replace(op, index=index_among(present, base, op.id, op.index or 0), appended=False)
        present.apply_what_fits([op])
        result.append(op)
    return result
