import argparse
import os
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests import soak
from tests.soak.checker import check
from tests.soak.run import Goal, run

_SHOWN = 3


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))


def _arguments():
    parser = argparse.ArgumentParser("python -m tests.soak", description=soak.__doc__)
    option = parser.add_argument
    option("--seconds", type=float, default=0, help="run at least this long")
    option("--operations", type=int, default=0, help="and until this many calls are made")
    option("--faults", type=int, default=0, help="and this many faults, spread over the run")
    option("--seed", type=int, default=1)
    option("--keep", type=Path, metavar="FOLDER", help="record the run in this new folder")
    option("--check", type=Path, metavar="FOLDER", help="only judge a recorded run")
    option("--break-deduplication", action="store_true", help="the run must then fail")
    arguments = parser.parse_args()
    if not (arguments.seconds or arguments.operations or arguments.faults or arguments.check):
        parser.error("give --seconds, --operations or --faults")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"--keep: {arguments.keep} exists already")
    return arguments


def main():
    arguments = _arguments()
    folder = arguments.check or arguments.keep or Path(tempfile.mkdtemp(prefix="takeback-soak-"))
    if not arguments.check:
        # A developer's own settings must not point a run at a server that they care about.
        for name in [name for name in os.environ if name.startswith("TAKEBACK_")]:
            del os.environ[name]
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        folder.mkdir(parents=True, exist_ok=True)
        print(f"Seed {arguments.seed}, recording in {folder}", flush=True)
        goal = Goal(arguments.seconds, arguments.operations, arguments.faults)
        run(folder.resolve(), goal, arguments.seed, arguments.break_deduplication)

    with ProcessPoolExecutor(2) as pool:
        verdict = check(folder, pool.map)
    print(f"{verdict.outcomes.total():,} operations in {verdict.seconds:.0f} s:", end=" ")
    print(_listed(verdict.outcomes))
    print(f"{sum(verdict.faults.values())} faults: {_listed(verdict.faults)}")
    print(f"{verdict.entries.total():,} journal entries: {_listed(verdict.entries)}")
    for kind, findings in verdict.findings.items():
        print(f"FAILED: {kind} ({len(findings)})")
        for finding in findings[:_SHOWN]:
            print(f"  {finding}")
    if verdict.findings:
        return 1
    print("No lost write, double apply, half-applied transaction, overlapping lock or leaked key.")
    print("No later work overwritten, sibling misplaced, or refusal without an obstacle.")
    if not (arguments.check or arguments.keep):
        shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
