"""Comparing the tree with its past, and making it as it was."""

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Previewable, Revised, Written
from takeback.model.arguments import Arguments, BasedOn, DryRun, Id
from takeback.model.authorship import Work
from takeback.model.diff import diff
from takeback.model.lines import Mismatch
from takeback.model.merging import grafted
from takeback.model.names import writer_of
from takeback.model.ops import TreeOp, as_request
from takeback.model.points import Point
from takeback.model.refusals import refuse
from takeback.model.tree import Tree
from takeback.model.values import Json
from takeback.store.codec import encode_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.journal import work_of
from takeback.store.parts import Part
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.planning import obstacles_to, planned_change, refusal_for
from takeback.tools.routing import outcome_of
from takeback.tools.timeline import Moment, Timeline, absent_then

_EXACT_TRIES = 2


def _with_subtree_of(donor: Tree, tree: Tree, root_id: str | None) -> Tree:
    if root_id is None:
        return donor
    if root_id not in tree and root_id not in donor:
        raise absent_then(root_id)
    return grafted(tree, donor, root_id)


def _outermost_missing(tree: Tree, donor: Tree, root_id: str | None) -> str:
    return next(each for each in donor.path(root_id or "") if each not in tree)


class DiffTree(Arguments):
    since: Point
    until: Point | None = Field(default=None, description="Default: now.")
    root_id: Id | None = Field(default=None, description="Only this component's subtree.")


class Difference(Revised):
    changes: list[Json]


@tool(Difference, "read", positional=["until", "root_id"])
def diff_tree(call: Call, args: DiffTree) -> Flow[Json]:
    """List the net changes between two points, or since one, with values before and after."""
    points = {"since": args.since, "until": args.until}
    timeline = yield from Timeline.open(call, points, Part.changed(args.root_id))
    until = timeline.moments.get("until")
    after = yield from (timeline.tree_at(until) if until else timeline.present())
    before = yield from timeline.tree_at(timeline.moments["since"])
    try:
        target = _with_subtree_of(after, before, args.root_id)
    except Mismatch:  # it came inside a new parent, which is then the change
        target = grafted(before, after, _outermost_missing(before, after, args.root_id))
    return {
        "ok": True,
        "changes": timeline.changes_between(before, target),
        "revision": until.revision if until else timeline.revision,
    }


class Restore(Arguments):
    to: Point
    root_id: Id | None = Field(default=None, description="Only this component's subtree.")
    force: bool = Field(default=False, description="Take back other agents' work too.")
    dry_run: DryRun = False
    based_on: BasedOn = None


class Restored(Written, Previewable):
    ops: int


@tool(Restored, "write-locked", role="lands as a new one", destructive=True, positional=["root_id"])
def restore(call: Call, args: Restore) -> Flow[Json]:
    """Make the tree, or a subtree, as it was at a point, as one new transaction that you can undo.
    Refused if that would take back another agent's work."""
    restoring = _Restoring(call, args)
    reply = yield from planned_change(call, "write", restoring.plan, args.based_on, args.dry_run)
    if args.dry_run and restoring.obstacles:
        reply["conflicts"] = restoring.obstacles
    return {**outcome_of(reply), "ops": reply["ops"]}


class _Restoring:
    def __init__(self, call: Call, args: Restore) -> None:
        self._call, self._args = call, args
        self._agent_id = writer_of(call.writer)["agentId"]
        self.obstacles: list[Json] = []
        """The other agents' work that the latest plan takes back."""

    def _is_another_agent(self, writer: str) -> bool:
        return not writer or writer_of(writer)["agentId"] != self._agent_id

    def plan(self, earlier_tries: int) -> Flow[Message]:
        args, settings = self._args, self._call.store.settings
        timeline = yield from Timeline.open(self._call, {"to": args.to}, Part.changed(args.root_id))
        moment, present = timeline.moments["to"], (yield from timeline.present())
        target = self._target(present, (yield from timeline.tree_at(moment)))
        has_others = any(map(self._is_another_agent, (yield from timeline.writers_since(moment))))
        work = Work()
        if has_others or not present.has_structure_of(target):
            work = yield from timeline.work_since(moment, exact=False)
        # Of two siblings that have changed places, the one that was moved goes back.
        ops = diff(present, target, timeline.to_rebuild(present, target), work.placed())
        if len(ops) > 2 * settings.max_components_per_transaction:
            raise refuse("max-components", settings)
        yield from self._check_based_on(timeline, ops)
        if has_others and (args.dry_run or not args.force):
            yield from self._check_others_work(timeline, moment, work, ops)
        point = moment.checkpoint or f"revision {moment.revision}"
        return {
            "ops": encode_ops(map(as_request, ops)),
            "planned": True,
            "alone": True,
            # A forced restore does not wait for ever for a pause in a busy writer's work.
            **(
                {"skipMissing": True}
                if args.force and earlier_tries >= _EXACT_TRIES
                else {"unchangedSince": timeline.revision}
            ),
            "name": f"restore {point}"[: settings.max_label_chars],
            "source": {"restoreOf": moment.revision},
        }

    def _target(self, present: Tree, past: Tree) -> Tree:
        root_id = self._args.root_id
        try:
            return _with_subtree_of(past, present, root_id)
        except Mismatch:
            gone = _outermost_missing(present, past, root_id)
            message = f"{root_id!r} was inside {gone!r}, which is gone too. Restore that instead."
            raise Refused("unresolvable-target", message, componentId=gone) from None

    def _check_others_work(
        self, timeline: Timeline, moment: Moment, work: Work, ops: list[TreeOp]
    ) -> Flow[None]:
        self.obstacles = obstacles_to("others-work", work, ops, self._is_another_agent)
        if self.obstacles and moment.checkpoint:
            work = yield from timeline.work_since(moment)
            self.obstacles = obstacles_to("others-work", work, ops, self._is_another_agent)
        if self.obstacles and not self._args.force:
            raise refusal_for(self.obstacles, timeline.revision)

    def _check_based_on(self, timeline: Timeline, ops: list[TreeOp]) -> Flow[None]:
        """The script checks what is overwritten. Bringing back a later removal is new too."""
        based_on = self._args.based_on
        if based_on is None or not timeline.reaches(based_on):
            return
        work = work_of((yield from timeline.changes_since(based_on)))
        if obstacles := obstacles_to("changed-after", work, ops, self._call.writer.__ne__):
            raise refusal_for(obstacles, timeline.revision)
