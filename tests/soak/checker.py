"""Judges a recorded run. It reads only the run's folder, and uses none of the library's code."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

from tests.soak import records
from tests.soak.authors import Authors, is_obstructed
from tests.soak.model import Mismatch, Model
from tests.soak.plan import APPS, TREE, WRITERS, agent_of, app_of
from tests.soak.restores import Restores
from tests.soak.sessions import DOUBLE, HALF, LOST, Ledger, Session

OVERLAP = "overlapping lock"
LEAK = "leaked key"
ERROR = "unexpected error"

_FAIR_REFUSALS = {
    "already-undone",
    "archive-not-found",
    "changed-since",
    "checkpoint-exists",
    "checkpoint-not-found",
    "conflict",
    "duplicate-id",
    "empty-transaction",
    "no-open-transaction",
    "nothing-to-redo",
    "nothing-to-undo",
    "transaction-already-open",
    "transaction-not-found",
    "transaction-timed-out",
    "unresolvable-target",
}


@dataclass
class Verdict:
    seconds: float
    faults: dict
    findings: dict = field(default_factory=lambda: defaultdict(list))
    outcomes: Counter = field(default_factory=Counter)
    done_by_tool: Counter = field(default_factory=Counter)
    entries: Counter = field(default_factory=Counter)

    def add(self, other):
        for kind, findings in other.findings.items():
            self.findings[kind] += findings
        self.outcomes += other.outcomes
        self.done_by_tool += other.done_by_tool
        self.entries += other.entries

    def report(self, kind, text):
        self.findings[kind].append(text)


def check(folder, map_apps=map):
    """`map_apps` may be the `map` of a pool of processes."""
    final = json.loads(records.final_path(folder).read_bytes())
    verdict = Verdict(final["seconds"], final["faults"])
    archive_calls = []
    for part, calls in map_apps(partial(_check_app, folder, final), APPS):
        verdict.add(part)
        archive_calls += calls
    _check_archives(archive_calls, final["archives"], verdict)
    for key in final["leaked"]:
        verdict.report(LEAK, key)
    for log in sorted(folder.glob("*.log")):
        if b"Traceback" in log.read_bytes():
            verdict.report(ERROR, f"{log.name} has a traceback")
    return verdict


def _check_app(folder, final, app):
    verdict = Verdict(0, {})
    ledger, calls_of, archive_calls = Ledger(verdict.report), defaultdict(list), []
    writers = [each for each in range(WRITERS) if app_of(each) == app]
    calls_by_agent = {agent_of(each): records.read_history(folder, each) for each in writers}
    for agent, calls in calls_by_agent.items():
        for call in calls:
            calls_of[agent, call.session].append(call)
            _count(call, verdict)
            if call.tool == "submit_replay" and call.outcome == "done":
                call.answer = _answer_of_job(call, final["jobs"], verdict)
            elif call.tool in ("save_transaction", "delete_archive"):
                archive_calls.append(call)
                if call.tool == "save_transaction" and call.outcome == "done":
                    ledger.sources[call.answer["archiveId"]] = call.args["txId"]
    sessions = {who: Session("/".join(who), calls, ledger) for who, calls in calls_of.items()}

    model = Model(TREE)
    refusals = [(c, sessions[who]) for who in calls_of for c in calls_of[who] if is_obstructed(c)]
    authors = Authors(model, refusals, verdict.report)
    restores = Restores(model, calls_by_agent, verdict.report)
    for entry in records.read_journal(folder, app):
        verdict.entries[app] += 1
        who = entry.agent, entry.session
        session = sessions.get(who) or sessions.setdefault(who, Session("/".join(who), [], ledger))
        authors.explain_refusals(until=entry.at)
        call = session.take(entry)
        tenure = entry.changes and session.tenure(entry)
        for change in entry.changes:
            if holder := model.take_lock(change, tenure, entry.at):
                verdict.report(OVERLAP, f"{app}: {entry} is within {holder}")
            try:
                model.apply(change)
            except Mismatch as mismatch:
                verdict.report(HALF, f"{app}: {change} of {entry.tx_id}, but {mismatch}")
        authors.follow(entry, call)
        restores.follow(entry, call)
    authors.explain_refusals(until=math.inf)
    for session in sessions.values():
        session.close()
    if model.tree() != final["trees"][app]:
        verdict.report(HALF, f"{app}: the journal does not lead to the final tree")
    return verdict, archive_calls


def _count(call, verdict):
    verdict.outcomes[call.outcome] += 1
    if call.outcome == "done":
        verdict.done_by_tool[call.tool] += 1
    elif call.answer and call.answer["reason"] not in _FAIR_REFUSALS:
        verdict.report(ERROR, str(call))


def _answer_of_job(call, jobs, verdict):
    """A submitted replay is judged by its job's result."""
    job = jobs.get(call.answer["jobId"])
    if job is None:
        verdict.report(LOST, f"{call} has no job")
    elif job["status"] != "finished":
        verdict.report(ERROR, f"{call} is {job}")
    return job and job["result"]


def _check_archives(calls, archives, verdict):
    saves = [call for call in calls if call.tool == "save_transaction"]
    saved = {call.answer["archiveId"] for call in saves if call.outcome == "done"}
    deletes = {call.args["archiveId"]: call for call in calls if call.tool == "delete_archive"}
    for archive_id in saved - archives.keys() - deletes.keys():
        verdict.report(LOST, f"the archive {archive_id} is gone")
    for archive_id, call in deletes.items():
        if call.outcome == "refused" or (call.outcome == "done" and archive_id in archives):
            verdict.report(LOST, f"{call}, for an archive that was saved")
    if len(archives.keys() - saved) > sum(call.outcome == "unknown" for call in saves):
        verdict.report(DOUBLE, f"no save accounts for all of {archives.keys() - saved}")
