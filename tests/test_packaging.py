"""What an install needs: declared imports, optional extras, and nothing that Windows lacks."""

import ast
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
SOURCES = [*(ROOT / "core").rglob("*.py"), *(ROOT / "workers").rglob("*.py")]

HIDE = """
import sys
class Hide:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in {hidden!r}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, Hide())
"""
COMMAND = "from takeback_workers.cli import main; sys.exit(main(sys.argv[1:]))"


def normal(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def declared(*extras):
    """The distributions that the base install and these extras name."""
    requirements = list(PROJECT["dependencies"])
    waiting = list(extras)
    while waiting:
        for requirement in EXTRAS[waiting.pop()]:
            if normal(requirement) == "takeback":
                waiting += re.findall(r"\w+", requirement)[1:]
            else:
                requirements.append(requirement)
    return set(map(normal, requirements))


@pytest.fixture(scope="module")
def providers():
    return {name: set(map(normal, each)) for name, each in packages_distributions().items()}


@pytest.fixture
def run_with(providers, tmp_path):
    """Runs Python as if only the given extras were installed."""

    def run(extras, code, *args, **environment):
        absent = declared("dev") - declared(*extras)
        # The MCP SDK needs some of what other extras name.
        if "mcp" in declared(*extras):
            absent -= {"httpx2", "jsonschema"}
        hidden = {name for name, each in providers.items() if each & absent}
        return subprocess.run(
            [sys.executable, "-c", HIDE.format(hidden=hidden) + code, *args],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**os.environ, "TAKEBACK_DATA_DIR": str(tmp_path), **environment},
        )

    return run


def test_every_import_is_declared(providers):
    everything = declared("all")
    for source in SOURCES:
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            else:
                modules = [node.module] if isinstance(node, ast.ImportFrom) else []
            for top in {module.partition(".")[0] for module in modules if module}:
                if top not in sys.stdlib_module_names and not top.startswith("takeback"):
                    assert providers[top] & everything, f"{source} imports {top}"


def test_the_base_install_has_no_web_stack():
    assert not declared() & {"mcp", "flask", "starlette", "websockets", "fakeredis", "uvloop"}


def test_the_base_install_runs_the_demo(run_with):
    demo = run_with([], COMMAND, "demo")
    assert demo.returncode == 0, demo.stderr


@pytest.mark.parametrize(
    ("extra", "module"),
    [
        ("mcp", "takeback_workers.mcp_server.stdio"),
        ("api", "takeback_workers.web.server"),
        ("gateway", "takeback_workers.gateway"),
        ("dashboard", "takeback_workers.dashboard"),
        ("testing", "takeback.transport.memory"),
    ],
)
def test_an_extra_is_enough_for_its_feature(run_with, extra, module):
    imported = run_with([extra], f"import {module}")
    assert imported.returncode == 0, imported.stderr


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("mcp", "mcp"),
        ("api", "api"),
        ("gateway", "gateway"),
        ("dashboard", "dashboard"),
        ("serve", "gateway,dashboard"),
        ("token keygen key.pem", "gateway"),
        ("--url memory:// status", "testing"),
    ],
)
def test_a_missing_extra_prints_the_pip_line(run_with, command, extra):
    outcome = run_with([], COMMAND, *command.split())
    (line,) = outcome.stderr.splitlines()
    assert outcome.returncode == 2
    assert "pip install" in line
    assert f"[{extra}]" in shlex.split(line.partition("Install it with: ")[2])[-1]


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///", "dir_info": {"editable": True}}, ["-e", "/[testing]"]),
        ({"url": "file:///", "dir_info": {}}, ["takeback[testing] @ file:///"]),
        (
            {"url": "https://example.org/t.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["takeback[testing] @ git+https://example.org/t.git@abc"],
        ),
        ({"url": "file:///deleted.whl", "archive_info": {}}, ["takeback[testing]==9"]),
        ({}, ["takeback[testing]==9"]),
    ],
)
def test_the_pip_line_names_where_takeback_came_from(run_with, tmp_path, origin, requirement):
    record = tmp_path / "takeback-9.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: takeback\nVersion: 9\n")
    (record / "direct_url.json").write_text(json.dumps(origin))
    outcome = run_with([], COMMAND, "--url", "memory://", "status", PYTHONPATH=str(tmp_path))
    line = outcome.stderr.partition("Install it with: ")[2]
    assert shlex.split(line) == [sys.executable, "-m", "pip", "install", *requirement]


def test_the_library_needs_nothing_that_windows_lacks(redis_url, namespace):
    code = """
import asyncio, os, signal, socket, subprocess, sys
for name in ("fcntl", "pwd", "grp", "resource", "termios", "uvloop"):
    sys.modules[name] = None
del signal.SIGHUP, os.getuid, socket.AF_UNIX
import takeback, takeback.aio, takeback.embedded
with takeback.connect(sys.argv[1], namespace=sys.argv[2]) as client:
    client.create_app("shop")
sys.platform = "win32"
takeback.connect()
"""
    outcome = subprocess.run(
        [sys.executable, "-c", code, redis_url, namespace], capture_output=True, text=True
    )
    assert "ConfigurationError: The embedded server needs Linux" in outcome.stderr
