"""The fewest ops that turn one tree into another, matching components by id.

Among the siblings that stay in a list, the longest run that is already in order stays put, and the
rest move. Lists are put right from the top down, so a component never moves into its own subtree.
The ops and their order follow from the two trees alone, however those were read.
"""

from bisect import bisect_left, insort
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate

from takeback.model.entries import is_entry
from takeback.model.lines import changes_between, value_in
from takeback.model.ops import Insert, Move, Remove, Set, TreeOp
from takeback.model.shapes import NEO
from takeback.model.tree import TOP, ChildList, Tree
from takeback.model.values import quote_text

_TYPE_NAMES = tuple(map(quote_text, NEO.types))

Seat = tuple[int, int]
"""Sorts as a sibling's place does: `(old index, 0)`, or `(n, k)` for the k-th arrival after n."""


def diff(
    source: Tree, target: Tree, rebuild: Iterable[str] = (), movable: Collection[str] | None = None
) -> list[TreeOp]:
    """Applied ops, each with what its inverse needs. Neither tree is changed.

    The ids in `rebuild` are removed and inserted rather than changed. With `movable`, an order is
    put right by moving those ids, where that is possible.
    """
    return _Diff(source, target, rebuild, movable).run()


def retyped(source: Tree, target: Tree) -> list[str]:
    """The components whose type differs. A live page has to build those again."""
    return [
        each
        for each in source
        if each in target
        and each != source.root_id
        and (before := source.lines(each)) != (after := target.lines(each))
        and any(value_in(before, name) != value_in(after, name) for name in _TYPE_NAMES)
    ]


class _Diff:
    def __init__(
        self, source: Tree, target: Tree, rebuild: Iterable[str], movable: Collection[str] | None
    ) -> None:
        self._source, self._target, self._movable = source, target, movable
        self._ops: list[TreeOp] = []
        self._kept = set(source).intersection(target)
        # No move gives an instance a parent, or takes its parent away.
        top = set(source.children(TOP)).symmetric_difference(target.children(TOP))
        for each in self._kept.intersection([*rebuild, *top]):
            if each in self._kept:
                self._kept.difference_update(source.nodes(each)[::3])
        self._placed: set[str] = set()
        """Those that have been moved to the place that they have in the target."""
        self._departed: set[str] = set()
        self._seats: dict[ChildList, list[Seat]] = {}
        self._old_indexes: dict[str, int] = {}

    def run(self) -> list[TreeOp]:
        source, target = self._source, self._target
        changed = self._kept.intersection(target.ids_changed_from(source))
        # A plain entry has no properties that a user could set, so one that differs is replaced.
        self._kept -= {each for each in changed if is_entry(each)}
        if len(self._kept) < len(source) or not source.has_structure_of(target):
            self._restructure()
        for path in sorted(map(target.path, changed & self._kept)):
            self._set(path)
        return self._ops

    def _restructure(self) -> None:
        source, kept = self._source, self._kept
        parents = {source.parent(each) for each in source if each not in kept}
        leaving = [
            each
            for parent in sorted(parents)
            if parent in kept or parent == TOP
            for each in source.children(parent)
            if each not in kept
        ]
        # A subtree goes at once, which frees its ids, unless something must first move out of it.
        waiting = []
        for each in leaving:
            if kept.isdisjoint(source.nodes(each)[::3]):
                self._remove(each)
            else:
                waiting.append(each)
        self._remove_rebuilt(waiting)
        self._arrange()
        for each in waiting:
            self._remove(each)

    def _remove_rebuilt(self, waiting: list[str]) -> None:
        """An id that is to be inserted again must be free, even if its old parent has to wait."""
        pending = list(waiting)
        while pending:
            each = pending.pop()
            if each in self._target:
                self._remove(each)
            else:
                pending += (one for one in self._source.children(each) if one not in self._kept)

    def _arrange(self) -> None:
        source, target = self._source, self._target
        pending = [TOP]
        while pending:
            parent = pending.pop()
            for slot, wanted in sorted(target.slots(parent).items()):
                is_old = parent == TOP or parent in self._kept
                present = source.children(parent, slot) if is_old else ()
                if present != wanted or not self._kept.issuperset(wanted):
                    self._arrange_list((parent, slot), present, wanted, is_old)
                pending += filter(target.slots, reversed(wanted))

    def _arrange_list(
        self, into: ChildList, present: Sequence[str], wanted: Sequence[str], is_old: bool
    ) -> None:
        kept = self._kept
        if not is_old:  # its new children came with it, so only the old ones are missing
            for index, each in enumerate(wanted):
                if each in kept:
                    self._move(each, into, self._leave(each), index, index == len(wanted) - 1)
            return
        seats = self._seats_in(into)
        staying = self._staying(into, present, wanted)
        seat = -1, 0
        for each in wanted:
            if each in staying:
                seat = max(seat, (self._old_indexes[each], 0))
                continue
            old_index = self._leave(each) if each in kept else 0
            seat = seat[0], seat[1] + 1
            insort(seats, seat)
            index, is_last = bisect_left(seats, seat), seats[-1] == seat
            if each in kept:
                self._move(each, into, old_index, index, is_last)
            else:
                self._insert(each, into, index, is_last)

    def _staying(self, into: ChildList, present: Sequence[str], wanted: Sequence[str]) -> set[str]:
        kept, source, movable = self._kept, self._source, self._movable
        common = [each for each in wanted if each in kept and source.list_of(each) == into]
        if into[0] == TOP:  # instances without a parent cannot be moved
            return set(common)
        if movable is not None:
            # One that has passed a sibling which may not move has to move itself.
            staying = set(common)
            old = _fixed_before([each for each in present if each in staying], movable)
            new = _fixed_before(common, movable)
            common = [each for each in common if old[each] == new[each]]
        return _longest_run(common, self._old_indexes)

    def _seats_in(self, child_list: ChildList) -> list[Seat]:
        if child_list not in self._seats:
            ids = self._source.children(*child_list)
            self._old_indexes.update((each, index) for index, each in enumerate(ids))
            self._seats[child_list] = [(index, 0) for index in range(len(ids))]
        return self._seats[child_list]

    def _leave(self, component_id: str) -> int:
        """Give up its old seat. Returns its index at this moment."""
        seats = self._seats_in(self._source.list_of(component_id))
        index = bisect_left(seats, (self._old_indexes[component_id], 0))
        del seats[index]
        self._departed.add(component_id)
        return index

    def _old_path(self, component_id: str) -> list[str]:
        """Where it is at this moment, if it has not been placed itself."""
        path = []
        while component_id != TOP and component_id not in self._placed:
            path.append(component_id)
            component_id = self._source.parent(component_id)
        return self._target.path(component_id) + path[::-1]

    def _remove(self, component_id: str) -> None:
        nodes = self._source.nodes(component_id, keep=lambda each: each not in self._departed)
        parent, slot = self._source.list_of(component_id)
        path = self._old_path(component_id)
        self._ops.append(
            Remove(component_id, nodes, parent, self._leave(component_id), slot, path=path)
        )

    def _insert(self, component_id: str, into: ChildList, index: int, is_last: bool) -> None:
        nodes = self._target.nodes(component_id, keep=lambda each: each not in self._kept)
        path = self._target.path(component_id)
        self._ops.append(Insert(component_id, nodes, into[0], index, into[1], is_last, path))

    def _move(
        self, component_id: str, into: ChildList, old_index: int, index: int, is_last: bool
    ) -> None:
        paths = self._target.path(component_id), self._old_path(component_id)
        old_slot = self._source.list_of(component_id)[1]
        self._placed.add(component_id)
        self._ops.append(
            Move(component_id, into[0], index, into[1], is_last, *paths, old_index, old_slot)
        )

    def _set(self, path: list[str]) -> None:
        component_id = path[-1]
        lines = self._source.lines(component_id), self._target.lines(component_id)
        if changes := changes_between(*lines):
            self._ops.append(Set(component_id, changes, path))


def _fixed_before(ids: list[str], movable: Collection[str]) -> dict[str, int]:
    return dict(zip(ids, accumulate(int(each not in movable) for each in ids), strict=True))


def _longest_run(ids: list[str], old_indexes: dict[str, int]) -> set[str]:
    """The most ids that are in the same order as they were, by patience sorting."""
    ends: list[int] = []
    end_ids: list[str] = []
    previous: dict[str, str] = {}
    for each in ids:
        length = bisect_left(ends, old_indexes[each])
        if length:
            previous[each] = end_ids[length - 1]
        ends[length : length + 1] = [old_indexes[each]]
        end_ids[length : length + 1] = [each]
    run = set()
    link = end_ids[-1] if end_ids else None
    while link is not None:
        run.add(link)
        link = previous.get(link)
    return run
