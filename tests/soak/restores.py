"""A restore must leave its subtree as the journal had it at the checkpoint.

A write that lands there while the restore is being worked out may stay, as if it had come after.
"""

from collections import defaultdict

INEXACT = "restore that is not exact"


class Restores:
    """`calls_by_agent` has each agent's calls in order. An agent has one checkpoint at a time."""

    def __init__(self, journalled, calls_by_agent, report):
        self._journalled, self._report = journalled, report
        self._waiting, self._expected = defaultdict(list), {}
        for agent, calls in calls_by_agent.items():
            revision = None
            for call in calls:
                if call.tool == "create_checkpoint" and call.outcome == "done":
                    revision = call.answer["revision"]
                elif call.tool == "restore" and call.outcome != "refused":
                    self._waiting[revision].append((agent, call))
        self._changed_at = {}
        self._note_subtrees(0)

    def follow(self, entry, call):
        """Call it once the journalled tree has the entry's changes."""
        self._note_subtrees(entry.revision)
        if (
            call
            and call.tool == "restore"
            and self._changed_at.get(call.args["rootId"], 0) < call.at
        ):
            expected = self._expected.get((entry.agent, call.number))
            if self._journalled.tree(call.args["rootId"]) != expected:
                self._report(INEXACT, f"{call} did {entry.changes}, which does not give {expected}")
        for change in entry.changes:
            places = [change[side] for side in ("before", "after") if change["kind"] == "move"]
            parents = [each["parentId"] for each in (change, *places) if "parentId" in each]
            for key in (change["id"], *parents):
                self._changed_at |= dict.fromkeys(self._journalled.path(key), entry.at)

    def _note_subtrees(self, revision):
        for agent, call in self._waiting.pop(revision, ()):
            self._expected[agent, call.number] = self._journalled.tree(call.args["rootId"])
