"""A short soak passes, and the checker finds each kind of fault when there is one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.soak import records
from tests.soak.authors import MISPLACED, NEEDLESS, OVERWRITTEN, WRONG_WAY_BACK
from tests.soak.checker import LEAK, OVERLAP, check
from tests.soak.plan import APPS
from tests.soak.sessions import DOUBLE, HALF, LOST, STACKS, UNASKED

APP = APPS[0]


def soak(folder, *arguments):
    command = [sys.executable, "-m", "tests.soak", "--keep", folder, *map(str, arguments)]
    options = {"cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            return process.communicate()[0], process.returncode
        finally:
            process.terminate()  # rather than kill, so that it ends what it has started


@pytest.fixture(scope="module")
def clean_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("soak") / "run"
    output, code = soak(folder, "--operations", 10_000, "--faults", 12, "--seed", 1)
    assert code == 0, output
    return folder


def test_a_short_soak_finds_nothing(clean_run):
    verdict = check(clean_run)
    assert not verdict.findings
    assert len(verdict.faults) == 6
    assert verdict.outcomes["done"] > verdict.outcomes["refused"] > 0
    assert all(verdict.entries[app] for app in APPS)
    tools = {"undo", "redo", "replay_transaction", "submit_replay"}
    tools |= {"create_checkpoint", "restore", "revert_work", "replace_component"}
    assert tools <= verdict.done_by_tool.keys()


def test_it_fails_when_deduplication_is_broken(tmp_path):
    two_cuts = "--seed", 4, "--faults", 3, "--operations", 3000
    output, code = soak(tmp_path / "run", *two_cuts, "--break-deduplication")
    assert code == 1
    assert f"FAILED: {DOUBLE}" in output


def _is_lone_set(entry):
    return entry.event == "commit" and [change["kind"] for change in entry.changes] == ["set"]


def _early(entries, condition):
    return next(index for index, entry in enumerate(entries) if condition(entry))


def lose_a_write(entries, final):
    del entries[_early(entries, _is_lone_set)]


def apply_twice(entries, final):
    index = _early(entries, _is_lone_set)
    entries.insert(index, entries[index])


def drop_half_a_batch(entries, final):
    del entries[_early(entries, lambda e: e.event == "commit" and len(e.changes) == 5)].changes[3]


def change_the_tree_unrecorded(entries, final):
    final["trees"][APP]["items"][0]["stray"] = True


def write_within_a_lock(entries, final):
    index = _early(entries, _is_lone_set)
    change = {"kind": "set", "id": "root", "property": "stray", "after": True}
    intruder = entries[index]._replace(session="other", at=entries[index].at - 1, changes=[change])
    entries.insert(index + 1, intruder)


def write_unasked(entries, final):
    change = {"kind": "set", "id": "root", "property": "stray", "after": True}
    # In a session that made no call, so that it cannot pass for one whose outcome is unknown.
    unasked = {"session": "other", "tx_id": "tx-0", "changes": [change]}
    entries.append(entries[_early(entries, _is_lone_set)]._replace(**unasked))


def undo_an_older_entry(entries, final):
    index = _early(entries, lambda entry: entry.event == "undo" and entry.changes)
    entries.insert(index, entries[index]._replace(event="commit", tx_id="tx-0", changes=[]))


def undo_over_an_equal_value(entries, final):
    """Several, since an undo that was forced may do so."""
    for index in range(len(entries) // 2, 0, -1):
        if (undo := entries[index]).event == "undo" and undo.changes[:1] == undo.changes != []:
            (change,) = undo.changes
            if change["kind"] == "set" and "before" in change:
                again = {"changes": [{**change, "after": change["before"]}], "tx_id": f"tx-{index}"}
                entries.insert(index, undo._replace(event="commit", session="other", **again))


def bring_back_elsewhere(entries, final):
    for entry in entries:
        for change in entry.changes:
            if entry.event in ("undo", "redo") and change["kind"] == "insert":
                change["index"] = 0


def undo_to_another_value(entries, final):
    index = _early(
        entries, lambda e: e.event == "undo" and e.changes and "property" in e.changes[0]
    )
    entries[index].changes[0]["after"] = "never there"


def lose_the_obstacles(entries, final):
    entries[:] = [entry for entry in entries if entry.agent == entries[0].agent]


def lose_the_archives(entries, final):
    final["archives"].clear()


def lose_the_jobs(entries, final):
    final["jobs"].clear()


def leak_a_key(entries, final):
    final["leaked"].append("takeback:{red}:held")


@pytest.mark.parametrize(
    ("forge", "kind"),
    [
        (lose_a_write, LOST),
        (lose_the_archives, LOST),
        (lose_the_jobs, LOST),
        (apply_twice, DOUBLE),
        (drop_half_a_batch, HALF),
        (change_the_tree_unrecorded, HALF),
        (write_within_a_lock, OVERLAP),
        (write_unasked, UNASKED),
        (undo_an_older_entry, STACKS),
        (leak_a_key, LEAK),
        (undo_over_an_equal_value, OVERWRITTEN),
        (bring_back_elsewhere, MISPLACED),
        (undo_to_another_value, WRONG_WAY_BACK),
        (lose_the_obstacles, NEEDLESS),
    ],
)
def test_the_checker_finds_a_forged_fault(clean_run, tmp_path, forge, kind):
    folder = shutil.copytree(clean_run, tmp_path / "run", ignore=shutil.ignore_patterns("redis"))
    entries = list(records.read_journal(folder, APP))
    final = json.loads(records.final_path(folder).read_bytes())
    forge(entries, final)
    records.journal_path(folder, APP).write_bytes(b"".join(map(records.line, entries)))
    records.final_path(folder).write_bytes(records.line(final))
    assert kind in check(folder).findings
