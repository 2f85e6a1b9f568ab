"""What an op does to an app's document, as an RFC 6902 patch."""

import json
from functools import reduce
from typing import Any

from takeback.model.entries import ENTRY_VALUE, is_entry
from takeback.model.flat import Nodes, triples
from takeback.model.ops import Insert, Move, Patch, Remove, Set, TreeOp
from takeback.model.shapes.rendering import may_be_hidden, to_document
from takeback.model.shapes.shape import UNATTACHED, WRITTEN_ID, Shape
from takeback.model.shapes.slots import as_step, fill, steps_of
from takeback.model.tree import TOP, Tree, slot_order
from takeback.model.values import Json, pointer


class LiveDocument:
    """A tree, and the document that shows it. A patch costs about as much as its op."""

    def __init__(self, tree: Tree, shape: Shape) -> None:
        self.tree = tree
        self.shape = shape
        self._is_list = bool(shape.flat and not shape.root)
        self._order = _component_ids(tree.nodes(tree.root_id)) if self._is_list else []
        self._has_links = bool(shape.flat) and self._holds_link(tree.nodes(tree.root_id))

    def document(self) -> Json:
        return to_document(self.tree.nodes(self.tree.root_id), self.shape)

    def apply(self, op: TreeOp) -> list[Json]:
        """Applies the op to the tree, and returns the patch that does the same to the document."""
        tree = self.tree
        if isinstance(op, Insert) and self.shape.flat:
            self._has_links = self._has_links or self._holds_link(op.nodes)
        if self._changes_it_elsewhere(op):
            tree.apply(op)
            if self._is_list:
                self._order = _component_ids(tree.nodes(tree.root_id))
            return [{"op": "replace", "path": "", "value": self.document()}]
        if isinstance(op, Set | Patch):
            before = tree.lines(op.id) if op.id in tree else ""
            tree.apply(op)
            return self._edited(op, before) if self._is_shown(op.id) else []
        if isinstance(op, Insert):
            tree.apply(op)
            return self._arrived(op.id, is_new=True)
        return self._take_away(op)

    def _holds_link(self, nodes: Nodes) -> bool:
        return any(
            may_be_hidden(node_id, lines, self.shape) for node_id, _, lines in triples(nodes)
        )

    def _changes_it_elsewhere(self, op: TreeOp) -> bool:
        """These rare ops can show anywhere in the document, so all of it is sent again."""
        if isinstance(op, Set):
            names = [name for name, _, _ in op.changes]
        elif isinstance(op, Patch):
            names = [str(edit.keys[0]) for edit in op.edits]
        else:
            return self._has_links
        special = {WRITTEN_ID, *self.shape.structure}
        return is_entry(op.id) or not special.isdisjoint(map(json.loads, names))

    def _edited(self, op: Set | Patch, before: str) -> list[Json]:
        at = self._pointer(op.id)
        if isinstance(op, Patch):
            return [_step(each.action, at + pointer(each.keys), each.new) for each in op.edits]
        return [
            _step("add" if new else "remove", at + pointer([name]), new)
            for name, _, new in op.changes
            if new or f"\n{name}:" in before
        ]

    def _take_away(self, op: Remove | Move) -> list[Json]:
        tree, shape = self.tree, self.shape
        if op.id not in tree or not self._is_shown(op.id):
            tree.apply(op)
            return self._arrived(op.id, is_new=True) if isinstance(op, Move) else []
        parent_id, slot = tree.list_of(op.id)
        stays = isinstance(op, Move) and op.parent in tree and self._is_shown(op.parent)
        ids = _component_ids(tree.nodes(op.id)) if shape.flat else []
        place = self._list_place(op.id)
        parent_at = self._pointer(parent_id)
        is_shown = slot != UNATTACHED
        # The old parent is worked out in a state that the op passes through: out, and not yet in.
        old_index = tree.index(op.id)
        tree.put(op.id, (TOP, ""), None)
        patch = [_step("remove", parent_at + place)] if place and is_shown else []
        if is_shown and not place:
            patch.append(self._member(parent_id, slot, parent_at))
        tree.put(op.id, (parent_id, slot), old_index)
        tree.apply(op)
        if shape.flat and (self._is_list or not stays):
            patch += self._unlist(ids)
        return patch + (self._arrived(op.id, is_new=self._is_list) if stays else [])

    def _arrived(self, node_id: str, is_new: bool) -> list[Json]:
        """`is_new` says that a flat document does not list its components yet."""
        if not self._is_shown(node_id):
            return []
        patch = self._list(node_id) if self.shape.flat and is_new else []
        parent_id, slot = self.tree.list_of(node_id)
        if slot == UNATTACHED:
            return patch
        parent_at = self._pointer(parent_id)
        if place := self._list_place(node_id):
            return [*patch, {"op": "add", "path": parent_at + place, "value": self._value(node_id)}]
        return [*patch, self._member(parent_id, slot, parent_at)]

    def _is_shown(self, node_id: str) -> bool:
        """An instance without a parent is no part of the document."""
        return self.tree.path(node_id)[0] == self.tree.root_id

    def _value(self, node_id: str) -> Any:
        """What stands for a node in its parent's slot."""
        if is_entry(node_id):
            return self.tree.properties(node_id)[ENTRY_VALUE]
        return node_id if self.shape.flat else to_document(self.tree.nodes(node_id), self.shape)

    def _pointer(self, component_id: str) -> str:
        if flat := self.shape.flat:
            step = self._order.index(component_id) if self._is_list else as_step(component_id)
            return f"/{as_step(flat)}/{step}"
        at = ""
        for each in self.tree.path(component_id)[1:]:
            parent_id, slot = self.tree.list_of(each)
            at += f"/{slot or self.shape.children[0]}"
            if len(self.tree.children(parent_id, slot)) > 1 or self._lists_one(parent_id, slot):
                at += f"/{self.tree.index(each)}"
        return at

    def _list_place(self, node_id: str) -> str:
        """Its pointer within its parent, if it is in a list that is there without it too."""
        parent_id, slot = self.tree.list_of(node_id)
        others = len(self.tree.children(parent_id, slot)) - 1
        if others > 1 or (others and self._lists_one(parent_id, slot)):
            return f"/{slot or self.shape.children[0]}/{self.tree.index(node_id)}"
        return ""

    def _lists_one(self, parent_id: str, slot: str) -> bool:
        """Whether the slot would show a lone child in a list."""
        if self.shape.plain:
            return True
        parent = self.tree.properties(parent_id)
        fill(parent, slot, [None], self.shape.holds(slot))
        return reduce(_step_into, steps_of(slot), parent) is not None

    def _member(self, parent_id: str, slot: str, parent_at: str) -> Json:
        """Writes again the member of a component that has the slot in it."""
        tree, shape = self.tree, self.shape
        step = slot.partition("/")[0]
        nodes: Nodes = [parent_id, 0, tree.lines(parent_id)]
        for name, ids in sorted(
            tree.slots(parent_id).items(), key=lambda each: slot_order(each[0])
        ):
            for each in ids if name.partition("/")[0] == step else ():
                below = tree.nodes(each, 1 if shape.flat else None)
                below[1::3] = [depth + 1 for depth in below[1::3]]
                below[2] = name + below[2]
                nodes += below
        parent = self._components(nodes)[0] if shape.flat else to_document(nodes, shape)
        step = step or shape.children[0]
        if (member := steps_of(step)[0]) in parent:
            return {"op": "add", "path": f"{parent_at}/{step}", "value": parent[member]}
        return _step("remove", f"{parent_at}/{step}")

    def _components(self, nodes: Nodes) -> list[Json]:
        listed = to_document(nodes, self.shape, whole=False)[self.shape.flat or ""]
        return list(listed if self._is_list else listed.values())

    def _list(self, node_id: str) -> list[Json]:
        """Adds a subtree's components to a flat document."""
        if is_entry(node_id):
            return []
        nodes = self.tree.nodes(node_id)
        ids = _component_ids(nodes)
        if self._is_list:
            first = self._order.index(self._preceding(node_id)) + 1
            self._order[first:first] = ids
        steps = map(str, range(first, first + len(ids))) if self._is_list else map(as_step, ids)
        at = f"/{as_step(self.shape.flat or '')}"
        return [
            {"op": "add", "path": f"{at}/{step}", "value": component}
            for step, component in zip(steps, self._components(nodes), strict=True)
        ]

    def _unlist(self, ids: list[str]) -> list[Json]:
        if not (self._is_list and ids):
            return [_step("remove", self._pointer(each)) for each in ids]
        patch = [_step("remove", self._pointer(ids[0]))] * len(ids)
        first = self._order.index(ids[0])
        del self._order[first : first + len(ids)]
        return patch

    def _preceding(self, component_id: str) -> str:
        """The component that comes just before it in document order."""
        found = self.tree.parent(component_id)
        siblings = self.tree.children(found)
        candidates = siblings[: siblings.index(component_id)]
        while last := next((each for each in reversed(candidates) if not is_entry(each)), None):
            found, candidates = last, self.tree.children(last)
        return found


def _component_ids(nodes: Nodes) -> list[str]:
    return [node_id for node_id, _, _ in triples(nodes) if not is_entry(node_id)]


def _step(action: str, path: str, text: str = "") -> Json:
    return {"op": action, "path": path} | ({"value": json.loads(text)} if text else {})


def _step_into(container: Any, step: str) -> Any:
    return container[int(step) if isinstance(container, list) else step]
