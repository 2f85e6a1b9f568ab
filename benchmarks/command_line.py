"""`takeback call` from start to exit, beside a program that only imports Typer and Pydantic."""

import os
import subprocess
import sys
import tempfile

from benchmarks.jobs import variables_of
from benchmarks.measure import connect, interleave, p50, print_table, timed, verdict

CALL = "`takeback call set_instance_properties`"
TARGET_MS = 150
SET = ["set_instance_properties", '{"id": "root", "properties": {"n": 1}}', "--app", "app"]
LEAST = """
import atexit, gc, os
gc.set_threshold(100_000)
atexit.register(gc.freeze)
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
import typer, pydantic
class Model(pydantic.BaseModel): n: int
"""
PROGRAMS = {
    "Python, doing nothing": ["-c", ""],
    "Python, importing Typer and making one Pydantic model": ["-c", LEAST],
    CALL: ["-m", "takeback_workers", "call", *SET],
}


def run(url, rounds=10):
    with connect(url) as client, tempfile.TemporaryDirectory() as compiled:
        client.create_app("app")
        # An install compiles the sources once. Here the round that warms up does that.
        variables = {"PYTHONPYCACHEPREFIX": compiled, "PYTHONDONTWRITEBYTECODE": ""}
        variables = os.environ | variables_of(client) | variables

        def each_program():
            for name, args in PROGRAMS.items():
                yield name, timed(subprocess.check_output, [sys.executable, *args], env=variables)

        samples = interleave([each_program], rounds)
    times = {name: p50(each) * 1000 for name, each in samples.items()}
    print_table(
        ["Program", "ms", "Target"],
        [
            [name, f"{ms:.0f}", verdict(ms, TARGET_MS if name == CALL else None)]
            for name, ms in times.items()
        ],
    )
