"""Runs the examples of a page from the top down, as a reader would, in an empty folder.

| Fenced block | What happens |
|---|---|
| `python` | Runs in one interpreter, which the page's later blocks share |
| `sh` | Runs under `bash -e` |
| `console` | Each `$ command` runs, and must print the lines below it |
| `text`, straight after a `python` or `sh` block | Must be what that block printed |

In expected output `...` stands for anything, the amount of white space does not matter, and ids
such as `tx-8c415f0c1d2e3a4b6978` stand for the real ones, also in later commands. A command may
fail only if it shows the refusal. A comment on the line before a block changes what happens:

| Comment | What happens |
|---|---|
| `<!-- test: server -->` | The command goes on running. Default ports become free ones |
| `<!-- test: file tree.json -->` | The block, of any language, is written to that file |
| `<!-- test: tests/a/test_b.py -->` | That test reads the page and runs the block instead |
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from takeback import Settings
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
RUNNABLE = ("python", "sh", "console")

_BLOCK = re.compile(
    r"(?:^ *<!-- test: (?P<how>[^\n]*?) -->\n+)?"
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^(?P=indent)```\n"
    r"(?:\n(?P=indent)```text\n(?P<prints>.*?)^(?P=indent)```\n)?",
    re.MULTILINE | re.DOTALL,
)
_ID = r"\b[a-z]+-[0-9a-f]{16,}"
# Commands that take their port as an option, with its default. The others have a setting.
_PORT_OPTIONS = {"mcp": 8765, "api": 8780}
_INTERPRETER = """
import contextlib, io, json, sys
names = {"__name__": "__main__"}
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(json.loads(line), names)
    print(json.dumps(printed.getvalue()), flush=True)
"""


class Example(NamedTuple):
    language: str
    code: str
    prints: str | None
    how: str


def examples_of(page):
    return [
        Example(
            each["language"],
            re.sub(f"(?m)^{each['indent']}", "", each["code"]),
            each["prints"],
            each["how"] or "",
        )
        for each in _BLOCK.finditer(page.read_text(encoding="utf-8"))
    ]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Reader(ExitStack):
    """One reader's terminal and interpreter, and the servers that the page has them start."""

    def __init__(self, folder, variables):
        super().__init__()
        self.folder = folder
        self.real = {"0.0.0.0": HOST}
        """What the page's ids and addresses stand for."""
        self.ports = []
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = os.environ | variables | {"PATH": path}
        for name, field in Settings.model_fields.items():
            if name.endswith("_port"):
                self.ports.append(port := free_port())
                self.variables[f"TAKEBACK_{name.upper()}"] = str(port)
                self.real[f"{HOST}:{field.default}"] = f"{HOST}:{port}"
        self._python = None
        self._servers = {}

    def start(self, *command, **options):
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.variables,
            encoding="utf-8",
            start_new_session=True,
            **options,
        )
        self.enter_context(process)
        self.callback(self._stop, process)
        return process

    def _stop(self, process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)

    def follow(self, example):
        if example.how.startswith("file "):
            (self.folder / example.how.split()[1]).write_text(example.code, encoding="utf-8")
        elif example.how == "server":
            self._serve(example.code)
        elif example.how or example.language not in RUNNABLE:
            return
        elif example.language == "console":
            for step in re.split(r"(?m)^\$ ", example.code)[1:]:
                command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
                code, printed = self._shell(command, stderr=subprocess.STDOUT)
                assert code == 0 or (code == 1 and shown.strip(". \n")), printed
                self._expect(shown, printed)
        else:
            run = self._run_python if example.language == "python" else self._run_script
            printed = run(example.code)
            if example.prints is not None:
                self._expect(example.prints, printed)

    def _made_real(self, code):
        for shown, real in self.real.items():
            code = code.replace(shown, real)
        return code

    def _shell(self, script, **options):
        options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        process = self.start("bash", "-ec", self._made_real(script), **options)
        printed, _ = process.communicate()
        return process.returncode, printed

    def _run_script(self, script):
        code, printed = self._shell(script)
        assert code == 0, script
        return printed

    def _run_python(self, code):
        if self._python is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._python = self.start(sys.executable, "-c", _INTERPRETER, **pipes)
        print(json.dumps(self._made_real(code)), file=self._python.stdin, flush=True)
        printed = self._python.stdout.readline()
        assert printed, f"This example raised:\n{code}"
        return json.loads(printed)

    def _serve(self, script):
        # A page may show two ways to start one server, which would compete for its port.
        kind = re.search(r"takeback (\w+)|$", script)[1] or script
        if kind in self._servers:
            was_open = sum(map(listens, self.ports))
            self._stop(self._servers[kind])
            wait_for(lambda: sum(map(listens, self.ports)) < was_open, timeout=90)
        if kind in _PORT_OPTIONS:
            self.ports.append(port := free_port())
            self.real[f"{HOST}:{_PORT_OPTIONS[kind]}"] = f"{HOST}:{port}"
            script = f"{script.rstrip()} --port {port}"
        closed = [port for port in self.ports if not listens(port)]
        server = self.start("bash", "-ec", self._made_real(script), stdin=subprocess.DEVNULL)
        self._servers[kind] = server
        wait_for(lambda: server.poll() is not None or any(map(listens, closed)), timeout=90)
        assert server.poll() is None, script

    def _pattern(self, text):
        pieces = re.split(f"({_ID})", " ".join(text.split()))
        pieces[::2] = [re.escape(self._made_real(each)) for each in pieces[::2]]
        pieces[1::2] = [f"({_ID})" for _ in pieces[1::2]]
        return "".join(pieces).replace(r"\ ", " ?")

    def _expect(self, shown, printed):
        # The groups are atomic, or many wildcards would take for ever to fail.
        first, *others = map(self._pattern, shown.split("..."))
        middle = "".join(f"(?>.*?{each})" for each in others[:-1])
        pattern = first + middle + "".join(f".*{last}" for last in others[-1:])
        found = re.fullmatch(pattern, " ".join(printed.split()))
        assert found, f"The page shows:\n{shown}\nThe example printed:\n{printed}"
        for made_up, real in zip(re.findall(_ID, shown), found.groups(), strict=True):
            assert self.real.setdefault(made_up, real) == real, f"{made_up} stands for two ids"
