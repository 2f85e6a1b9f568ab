"""Turning a subtree that was written again into the ops that lead to it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from takeback.errors import Refused
from takeback.model.diff import diff
from takeback.model.lines import Mismatch, value_in
from takeback.model.merging import rebased
from takeback.model.ops import (
    Insert,
    Move,
    NewOp,
    PatchRequest,
    Remove,
    Replacement,
    Set,
    TreeOp,
    as_request,
    with_ids,
)
from takeback.model.points import Point
from takeback.model.refusals import refusal_from
from takeback.model.shapes import Shape
from takeback.model.shapes.linking import dangling
from takeback.model.shapes.rewriting import rewritten
from takeback.model.tree import Tree
from takeback.store.context import Call, ShapeChanged
from takeback.store.flow import Flow
from takeback.store.parts import Part
from takeback.tools.timeline import Timeline

_UNKNOWN_VALUE = "NaN"  # no stored value has this text
_EMPTY_VALUES = ("null", "false", '""', "[]", "{}")


@dataclass
class Expanded:
    """A call's ops, with each replacement turned into primitive ones."""

    ops: list[NewOp] = field(default_factory=list)
    origins: list[int] = field(default_factory=list)
    """For each op, the index of the call's op that it came from."""
    based_on: list[int | None] = field(default_factory=list)
    """For each op of a replacement, the revision that it was worked out from."""


def expand(
    call: Call, given: Sequence[NewOp | Replacement], based_on: int | None = None
) -> Flow[Expanded]:
    """A replacement is compared with the tree at its revision, after the ops that precede it."""
    bases = {
        index: based_on if op.based_on is None else op.based_on
        for index, op in enumerate(given)
        if isinstance(op, Replacement)
    }
    fields = {
        index: "basedOn" if len(given) == 1 else f"ops[{index}].args.basedOn" for index in bases
    }
    points = {fields[at]: Point(revision=base) for at, base in bases.items() if base is not None}
    guess = call.shape
    timeline = yield from Timeline.open(call, points, _part_for(given, guess))
    if call.shape is not guess:
        raise ShapeChanged
    present = (yield from timeline.present()).copy()
    expanded = Expanded()
    for index, op in enumerate(given):
        ops: Sequence[NewOp]
        revision = None
        if not isinstance(op, Replacement):
            ops = [op]
            _follow(present, ops)
        elif (revision := bases[index]) is None or revision == timeline.revision:
            ops, revision = _ops_to(call, timeline, present, op, index), timeline.revision
            _follow(present, ops)
        else:
            base = yield from timeline.tree_at(timeline.moments[fields[index]])
            _follow(base, expanded.ops)
            changes = _ops_to(call, timeline, base, op, index)
            if timeline.hosted:
                changes = _sparing_defaults(changes, present)
            ops = rebased(changes, base, present)
        expanded.ops += ops
        expanded.origins += [index] * len(ops)
        expanded.based_on += [revision] * len(ops)
    return expanded


def _sparing_defaults(ops: list[TreeOp], present: Tree) -> list[TreeOp]:
    """A host does not list defaults. So a config without one must not unset what was set since."""
    for op in ops:
        if isinstance(op, Set) and op.id in present:
            now = present.lines(op.id)
            op.changes = [
                (name, old, new)
                for name, old, new in op.changes
                if new or old not in _EMPTY_VALUES or value_in(now, name) == old
            ]
    return [op for op in ops if not isinstance(op, Set) or op.changes]


def _part_for(given: Sequence[NewOp | Replacement], shape: Shape) -> Part:
    """The subtrees that are written again, and all that the other ops may bring into them."""
    part = Part()
    for op in given:
        (part.subtrees if isinstance(op, Replacement | Move) else part.ids).add(op.id)
        if isinstance(op, Insert | Move):
            part.ids.add(op.parent)
        elif isinstance(op, Replacement):  # A flat config may name any component of the app.
            part.ids.update(child for _, child in dangling(op.nodes, shape))
    return part


def expand_archived(
    call: Call, given: Sequence[NewOp | Replacement], id_map: Mapping[str, str]
) -> Flow[list[NewOp]]:
    """An archive's ops in its own ids, each with what the archive says that it found."""
    if not any(isinstance(op, Replacement) for op in given):
        return [op for op in given if not isinstance(op, Replacement)]
    expanded = yield from expand(call, [with_ids(op, id_map) for op in given])
    archived_ids = {bound: archived for archived, bound in id_map.items()}
    formers = {
        index: Tree(op.id, [op.former] if op.former else [])
        for index, op in enumerate(given)
        if isinstance(op, Replacement)
    }
    ops: list[NewOp] = []
    for op, index in zip(expanded.ops, expanded.origins, strict=True):
        if isinstance(original := given[index], Replacement):
            ops.append(_as_archived(with_ids(op, archived_ids), formers[index]))
        else:
            ops.append(original)
    return ops


def _as_archived(op: NewOp, former: Tree) -> NewOp:
    """The replay's own checks then compare the tree with the subtree that the archive replaced."""
    if isinstance(op, Set):
        lines = former.lines(op.id) if op.id in former else ""
        return Set(op.id, [(name, value_in(lines, name), new) for name, _, new in op.changes])
    if isinstance(op, Remove) and former:
        return Remove(op.id, former.nodes(op.id) if op.id in former else [op.id, 0, ""])
    return as_request(op)


def _follow(tree: Tree, ops: Sequence[NewOp]) -> None:
    """The script will refuse an op that does not fit, or give a replay's insert other ids."""
    for op in ops:
        if isinstance(op, PatchRequest):
            # Its result is not known here, so a later replacement has to write these properties.
            names = {
                each.keys[0] for each in op.instructions if each.keys and each.action != "test"
            }
            op = Set(op.id, [(name, "", _UNKNOWN_VALUE) for name in names])
        elif isinstance(op, Insert):
            tree.apply_what_fits(Remove(each, []) for each in op.nodes[::3])
        with suppress(Mismatch):
            tree.apply(op)


def _ops_to(
    call: Call, timeline: Timeline, base: Tree, op: Replacement, index: int
) -> list[TreeOp]:
    def refusal(reason: str, component_id: str) -> Refused:
        reply = {"reason": reason, "componentId": component_id, "opIndex": index}
        return refusal_from(reply, call.keyspace.name, call.store.settings)

    if op.id not in base:
        raise refusal("unresolvable-target", op.id)
    wanted, nodes = base.copy(), rewritten(op.nodes, base, call.shape)
    (parent, slot), place = base.list_of(op.id), base.index(op.id)
    wanted.apply(Remove(op.id, [], index=place))
    if taken := next((each for each in nodes[::3] if each in wanted), None):
        raise refusal("duplicate-id", taken)
    wanted.apply(Insert(op.id, nodes, parent, place, slot))
    return diff(base, wanted, timeline.to_rebuild(base, wanted))
