import io
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple
from unittest import mock

import pytest

from takeback_workers.cli import main

TREE = {
    "id": "root",
    "ntype": "viewport",
    "items": [
        {"id": "left", "ntype": "panel", "items": [{"id": "one", "ntype": "label", "text": "One"}]},
        {"id": "right", "ntype": "panel"},
    ],
}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def environment(redis_url, namespace, tmp_path):
    settings = {
        "TAKEBACK_REDIS_URL": redis_url,
        "TAKEBACK_NAMESPACE": namespace,
        "TAKEBACK_DATA_DIR": str(tmp_path / "data"),
    }
    with mock.patch.dict(os.environ, settings):
        yield


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*args, stdin=b""):
        capsys.readouterr()
        with (
            mock.patch.dict(os.environ),
            mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        ):
            code = main(list(map(str, args)))
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Starts a command as a process, with a process group of its own as a shell would."""
    with ExitStack() as processes:

        def start(*args, program=(sys.executable, "-m", "takeback_workers"), **options):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
            process = subprocess.Popen(
                [*program, *map(str, args)], text=True, start_new_session=True, **options
            )
            processes.enter_context(process)
            processes.callback(process.terminate)
            return process

        yield start


@pytest.fixture
def agent(real_client):
    real_client.create_app("shop", TREE)
    return real_client.writer("shop", "planner", "s1")
