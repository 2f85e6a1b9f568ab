"""An app's tree at points in its past.

The tree at a revision is the present one with the journal's later entries taken back. The tree at a
checkpoint does not need the journal: it is the present one with the saved values put back.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

from takeback.errors import Refused
from takeback.model.authorship import PERSON, Work
from takeback.model.diff import diff, retyped
from takeback.model.flat import slot_of
from takeback.model.lines import only, value_in
from takeback.model.ops import Insert, Move, Patch, Set, SubtreeOp, TreeOp, as_seen
from takeback.model.points import Point
from takeback.model.refusals import refusal_from
from takeback.model.shapes import Shape
from takeback.model.tree import Tree
from takeback.model.values import Json, quote_text
from takeback.model.wording import changes_of
from takeback.store.checkpoints import Saved, read_saved
from takeback.store.components import Components
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.journal import Entry, read_changes, work_in_effect
from takeback.store.large_trees import current_copy
from takeback.store.parts import Part
from takeback.store.scripts import Message
from takeback.tools.routing import read_tree

Points = Mapping[str, Point | None]
"""By the name of the argument that gave each."""


class Moment(NamedTuple):
    """A point that has been found. The last three fields are a checkpoint's."""

    revision: int
    checkpoint: str = ""
    number: int = 0
    root_id: str = ""


class Timeline:
    """One call's view of an app: its present, and the points that the call asks about."""

    def __init__(self, call: Call, located: Message) -> None:
        self._call = call
        self._located = located
        self._epoch: str = located["epoch"]
        self.hosted: bool = located["hosted"]
        self.revision: int = located["revision"]
        """That of the present tree."""
        self.moments = {field: Moment(*found) for field, *found in located["moments"]}
        self._components = Components.of_hashes(*located.get("attached", ([], [])))
        self._present: Tree | None = None
        self._subtree_id: str | None = None
        """Nothing has moved into it or out of it, so what was done elsewhere is passed over."""
        self._changes: dict[int, list[Entry]] = {}
        self._saved: dict[int, Saved] = {}
        self._unlisted: list[tuple[str, str]] = []

    @property
    def shape(self) -> Shape:
        return self._call.shape

    @classmethod
    def locate(cls, call: Call, points: Points, with_tree: bool = False) -> Flow[Self]:
        """Find the points. Without the tree, only the journal can be read afterwards."""
        given = [
            {"field": field, **point.model_dump(exclude_none=True)}
            for field, point in points.items()
            if point
        ]
        request = {"verb": "locate", "points": given, "hashes": with_tree}
        located = yield from call.ask("past", request)
        call.learn_shape(located)
        return cls(call, located)

    @classmethod
    def open(cls, call: Call, points: Points, part: Part | None = None) -> Flow[Self]:
        """With `part`, its trees may have no more than that."""
        tried = None
        if part:
            tried = yield from cls.locate(call, points)
            read = tried._read_hosted_subtree if tried.hosted else tried._read_part
            if (yield from read(part)):
                return tried
        timeline = yield from cls.locate(call, points, with_tree=True)
        if "version" in timeline._located:
            yield from timeline._read_in_slices()
        if tried and (tried.revision, tried._epoch) == (timeline.revision, timeline._epoch):
            timeline._changes, timeline._saved = tried._changes, tried._saved
        return timeline

    def _read_in_slices(self) -> Flow[None]:
        store, keyspace, version = self._call.store, self._call.keyspace, self._located["version"]
        copy = yield from current_copy(store, keyspace, version)
        if copy is None or copy.version[0] != version[0]:
            raise store.unknown_app(keyspace.name)
        self._components, self.revision = Components(copy.lines, copy.places), copy.revision

    def _read_part(self, part: Part) -> Flow[bool]:
        """False if it is too large, or a component has come, gone or moved since `locate`."""
        moments = self.moments.values()
        if part.within and not any(each.checkpoint for each in moments):
            ops = yield from self.ops_since(self._earliest())
            if not _crosses_edge(ops, part.within):
                self._subtree_id = part.within
        for moment in moments:
            if moment.checkpoint:
                part.note_saved((yield from self._read_saved(moment)))
            else:
                part.note_ops((yield from self.ops_since(moment.revision)))
        copy = yield from part.read(self._call.store, self._call.keyspace)
        if copy is None or copy.version[0] != self._epoch:
            return False
        entries = yield from self.read_changes(self.revision, copy.revision)
        meanwhile = [op for entry in entries for op in entry.ops]
        if not all(isinstance(op, Set | Patch) for op in meanwhile):
            return False
        self._present = tree = Components(copy.lines, copy.places).tree(self._located["root"])
        tree.take_back(meanwhile)
        self._components = Components({each: tree.lines(each) for each in tree}, copy.places)
        return True

    def _read(self, request: Message) -> Flow[Message]:
        return read_tree(self._call.store, self._call.keyspace, request)

    def _read_subtree(self, root_id: str) -> Flow[Message | None]:
        request = {"verb": "tree", "rootId": root_id, "depth": None, "lean": False}
        try:
            return (yield from self._read(request))
        except Refused as refusal:
            if refusal.reason != "unresolvable-target":
                raise
            return None

    def _earliest(self) -> int:
        revisions = (each.revision for each in self.moments.values())
        return min(filter(self.reaches, revisions), default=self.revision)

    def reaches(self, revision: int) -> bool:
        """Whether the journal still has every change after `revision`."""
        return bool(revision >= self._located["oldest"])

    def require_reach(self, revision: int, field: str) -> int:
        """A checkpoint outlives the journal, but what was done after it cannot always be listed."""
        if self.reaches(revision):
            return revision
        oldest = {
            "oldestRevision": self._located["oldest"],
            "oldestTime": self._located["oldestAt"],
        }
        reply = {"reason": "history-trimmed", "field": field, **oldest}
        raise refusal_from(reply, self._call.keyspace.name, self._call.store.settings)

    def read_changes(self, after: int, upto: int) -> Flow[list[Entry]]:
        after = max(after, self._located["firstEntry"] - 1)
        return read_changes(
            self._call.keyspace, self._epoch, after, upto, self._located["segmentEnds"]
        )

    def changes_since(self, revision: int) -> Flow[list[Entry]]:
        if revision not in self._changes:
            self._changes[revision] = yield from self.read_changes(revision, self.revision)
        return self._changes[revision]

    def ops_since(self, revision: int) -> Flow[list[TreeOp]]:
        ops = [op for entry in (yield from self.changes_since(revision)) for op in entry.ops]
        if subtree_id := self._subtree_id:
            return [
                op for op in ops if subtree_id in op.path[: -1 if isinstance(op, Move) else None]
            ]
        return ops

    def present(self) -> Flow[Tree]:
        if self._present is None and self.hosted:
            self._present = yield from self._read_hosted()
        elif self._present is None:
            self._present = self._components.tree(self._located["root"])
        return self._present

    def _read_hosted(self) -> Flow[Tree]:
        """A host lists neither instances without a parent nor every property.

        The journal tells which of those Takeback has written.
        """
        snapshot = yield from self._read({"verb": "snapshot"})
        tree, self.revision = Tree(snapshot["root"], snapshot["trees"]), snapshot["revision"]
        ops = list(map(as_seen, (yield from self.ops_since(self._earliest()))))
        for top in dict.fromkeys(op.path[0] for op in ops if op.path[0] not in tree):
            if found := (yield from self._read_subtree(top)):
                tree.apply_what_fits([Insert(top, found["nodes"])])
        # Nor does it list a component's parts, such as its store. They count as parentless here.
        came_or_went = {each for op in ops if isinstance(op, SubtreeOp) for each in op.nodes[::3]}
        for part in dict.fromkeys(op.id for op in ops if isinstance(op, Set)):
            if (
                part not in tree
                and part not in came_or_went
                and (yield from self._read_subtree(part))
            ):
                tree.apply(Insert(part, [part, 0, ""]))
        yield from self._add_unlisted(tree, ops)
        return tree

    def _read_hosted_subtree(self, part: Part) -> Flow[bool]:
        """False unless the part is one subtree, and only properties have changed since."""
        is_one_subtree = len(part.subtrees) == 1 and not (part.ids or part.changes)
        if not is_one_subtree or any(each.checkpoint for each in self.moments.values()):
            return False
        (root_id,) = part.subtrees
        found = yield from self._read({"verb": "in_place", "rootId": root_id})
        self.revision, nodes = found["revision"], found["nodes"]
        ops = list(map(as_seen, (yield from self.ops_since(self._earliest()))))
        if not (nodes and all(isinstance(op, Set | Patch) for op in ops)):
            return False
        self._present = Tree(nodes[0], [nodes])
        yield from self._add_unlisted(self._present, [op for op in ops if root_id in op.path])
        return True

    def _add_unlisted(self, tree: Tree, ops: list[TreeOp]) -> Flow[None]:
        sets = (op for op in ops if isinstance(op, Set) and op.id in tree)
        written = {(op.id, name): new for op in sets for name, _, new in op.changes}
        absent: dict[str, list[str]] = {}
        for (component_id, name), value in written.items():
            if value and not value_in(tree.lines(component_id), name):
                absent.setdefault(component_id, []).append(name)
        for component_id, names in absent.items():
            request = {"verb": "properties", "componentId": component_id, "keys": names}
            lines = (yield from self._read(request))["found"][2]
            tree.apply(Set(component_id, [(name, "", value_in(lines, name)) for name in names]))
            self._unlisted += ((component_id, name) for name in names if value_in(lines, name))

    def tree_at(self, moment: Moment) -> Flow[Tree]:
        """A hosted checkpoint gains what its host did not list, if the present has been read."""
        if not moment.checkpoint:
            return (yield from self._taken_back_to(moment))
        saved = yield from self._read_saved(moment)
        then = self._components.with_fields(saved.props, saved.links)
        if saved.links or self.hosted or self._present is None:
            tree = then.tree(moment.root_id)
        else:
            tree = self._present.copy(then.lines)
        if self.hosted and self._present is not None and self.reaches(moment.revision):
            known = yield from self._taken_back_to(moment)
            tree.apply_what_fits(Insert(each, known.nodes(each)) for each in known.instance_ids)
            tree.apply_what_fits(
                Set(each, [(name, "", value_in(known.lines(each), name))])
                for each, name in self._unlisted
                if each in known and each in tree and not value_in(tree.lines(each), name)
            )
        return tree

    def _read_saved(self, moment: Moment) -> Flow[Saved]:
        if moment.number not in self._saved:
            saved = yield from read_saved(
                self._call.store, self._call.keyspace, moment.checkpoint, moment.number
            )
            self._saved[moment.number] = saved
        return self._saved[moment.number]

    def _taken_back_to(self, moment: Moment) -> Flow[Tree]:
        tree = (yield from self.present()).copy()
        tree.take_back((yield from self.ops_since(moment.revision)))
        return tree

    def writers_since(self, moment: Moment) -> Flow[set[str]]:
        """Everyone who may be in `work_since`, which costs much more."""
        if moment.checkpoint:
            return (yield from self._read_saved(moment)).writers()
        writers = {entry.writer for entry in (yield from self.changes_since(moment.revision))}
        return writers | {PERSON.writer} if self.hosted else writers

    def work_since(self, moment: Moment, exact: bool = True) -> Flow[Work]:
        """A checkpoint's own record is quick to read, but may have work that was taken back."""
        if moment.checkpoint and not (exact and self.reaches(moment.revision)):
            return (yield from self._read_saved(moment)).work()
        work = work_in_effect((yield from self.changes_since(moment.revision)))
        if self.hosted and not moment.checkpoint:
            work.note_ops((yield from self._direct_edits(moment)), PERSON)
        return work

    def _direct_edits(self, moment: Moment) -> Flow[list[TreeOp]]:
        """A person's edits are where a hosted tree differs from what its journal leads to."""
        expected = yield from self._taken_back_to(moment)
        expected.apply_what_fits(map(as_seen, (yield from self.ops_since(moment.revision))))
        edits = diff(expected, (yield from self.present()))
        # A sibling that a person has added shifts the journal's indexes, which moves nothing.
        return [op for op in edits if not isinstance(op, Move) or op.parent != op.old_parent]

    def to_rebuild(self, source: Tree, target: Tree) -> list[str]:
        """In Redis a type is a property like any other. A live component cannot change its own."""
        return retyped(source, target) if self.hosted else []

    def changes_between(self, source: Tree, target: Tree) -> list[Json]:
        return changes_of(diff(source, target, self.to_rebuild(source, target)), self.shape)


def _crosses_edge(ops: list[TreeOp], subtree_id: str) -> bool:
    """Whether an id has entered or left the subtree: by a move, or by being used on both sides."""
    inside, outside = {subtree_id}, {subtree_id}
    for op in ops:
        if isinstance(op, Move):
            if (subtree_id in op.path[:-1]) != (subtree_id in op.old_path[:-1]):
                return True
        elif isinstance(op, SubtreeOp):
            own, other = (inside, outside) if subtree_id in op.path else (outside, inside)
            if not other.isdisjoint(op.nodes[::3]):
                return True
            own.update(op.nodes[::3])
    return False


def read_at(call: Call, point: Point, request: Message) -> Flow[Message]:
    """What the `read` script would have answered at a point, for a tree or for properties."""
    component_id = request.get("rootId") or request.get("componentId")
    part = None
    if component_id:
        is_tree = request["verb"] == "tree"
        part = Part(subtrees={component_id}) if is_tree else Part({component_id})
    timeline = yield from Timeline.open(call, {"at": point}, part)
    moment = timeline.moments["at"]
    tree = yield from timeline.tree_at(moment)
    component_id = component_id or tree.root_id
    if component_id not in tree:
        raise absent_then(component_id)
    if request["verb"] == "properties":
        found = [component_id, tree.parent(component_id), tree.lines(component_id)]
        return {"found": found, "revision": moment.revision}
    nodes = tree.nodes(component_id, request["depth"])
    if request["lean"]:
        names = list(map(quote_text, call.shape.types))
        nodes[2::3] = [slot_of(lines) + only(lines, names) for lines in nodes[2::3]]
    return {"nodes": nodes, "revision": moment.revision}


def absent_then(component_id: str) -> Refused:
    message = (
        f"There was no component {component_id!r} at that point. Read the tree there for its ids."
    )
    return Refused("unresolvable-target", message, componentId=component_id)
