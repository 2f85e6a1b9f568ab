"""The part of a tree that fits on a page."""

from collections import deque
from dataclasses import dataclass, field

from takeback.internal import Tree

CHILDREN_PER_PAGE = 200
_CHILDREN_FURTHER_DOWN = 25
_LEVELS = 12


@dataclass
class Row:
    component: Tree
    children: list["Row"] = field(default_factory=list)
    left_out: int = 0
    """How many of its children, after those shown, have no row."""


def outline(root: Tree, rows: int, skip: int = 0) -> Row:
    """Up to `rows` descendants, level by level, without the first `skip` children."""
    top = Row(root)
    waiting = deque([(top, 1)])
    while waiting:
        row, level = waiting.popleft()
        children = row.component.get("items", [])
        first, most = (skip, CHILDREN_PER_PAGE) if row is top else (0, _CHILDREN_FURTHER_DOWN)
        shown = children[first : first + min(most, rows)] if level < _LEVELS else []
        row.children = [Row(child) for child in shown]
        row.left_out = max(len(children) - first - len(shown), 0)
        rows -= len(shown)
        waiting.extend((child, level + 1) for child in row.children)
    return top


def path_to(trees: list[Tree], component_id: str) -> list[Tree]:
    """From a tree's root down to the component. Empty if there is none with this id."""
    for tree in trees:
        if tree["id"] == component_id:
            return [tree]
        if "items" in tree and (rest := path_to(tree["items"], component_id)):
            return [tree, *rest]
    return []
