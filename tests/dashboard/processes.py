"""The real commands, as child processes."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from takeback_workers.children import child
from tests.support.waiting import wait_for


def _environment(settings):
    given = {f"TAKEBACK_{name.upper()}": str(value) for name, value in settings.items()}
    return {**os.environ, **given}


def worker(*args, **settings):
    return child("worker", *args, env=_environment(settings))


@contextmanager
def dashboard(**settings):
    """Yields its `url`, its `process`, and `log()`."""
    with (
        tempfile.NamedTemporaryFile() as log,
        child("dashboard", "--port", "0", env=_environment(settings), stderr=log) as process,
    ):
        read_log = Path(log.name).read_text

        def address():
            assert process.poll() is None, read_log()
            return re.search(r"(http://\S+)/\n", read_log())

        yield SimpleNamespace(url=wait_for(address, 60)[1], process=process, log=read_log)
