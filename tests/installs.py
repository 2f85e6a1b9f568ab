"""Installs the committed project in fresh environments, and tries it there: `make installs`.

This needs a package index and uv, so it is no part of `make test`.
"""

import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
SET = """'{"id": "root", "properties": {"n": 1}}'"""
STORY = f"""
--version
demo
app create shop
app configure shop --locks transaction
checkpoint create start --app shop
call set_instance_properties {SET} --app shop
app list
app show shop
app relist
history --app shop
undo --app shop
redo --app shop
diff start --app shop
archive save --all --app shop
archive list
archive show ARCHIVE
archive share ARCHIVE
archive export
archive import archives.json
revert --last 1 --app shop
replay ARCHIVE --app shop
restore start --app shop
checkpoint list --app shop
checkpoint delete start --app shop --yes
archive delete ARCHIVE --yes
tools
page-module
sweep
worker --burst
status
app delete shop --yes
"""
PAGES = {
    "dashboard --port": "/metrics",
    "api --port": "/openapi.json",
    "gateway --port": None,
    "mcp --http --port": None,
    "serve --gateway-port 0 --dashboard-port": "/healthz",
}


class Environment:
    def __init__(self, folder, *requirements):
        self.folder = folder
        subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
        python = ("--python", folder / "bin/python")
        subprocess.run([*UV, "pip", "install", *python, *requirements], check=True)
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("TAKEBACK_")}
        self.variables["TAKEBACK_DATA_DIR"] = str(folder / "data")
        self.variables["TAKEBACK_API_PORT"] = "0"
        self._options = {
            "cwd": folder,
            "env": self.variables,
            "stdin": subprocess.DEVNULL,
            "text": True,
        }
        print(f"{folder.name}: {len(list(folder.glob('lib/*/*/*.dist-info')))} packages")

    def _command(self, line):
        return [self.folder / "bin/takeback", *shlex.split(line)]

    def run(self, line, code=0):
        done = subprocess.run(self._command(line), capture_output=True, **self._options)
        assert done.returncode == code, f"takeback {line}\n{done.stdout}{done.stderr}"
        return done

    def serve(self, line, page):
        port = free_port()
        command = self._command(f"{line} {port}")
        with subprocess.Popen(command, **self._options) as server:
            try:
                wait_for(lambda: server.poll() is not None or listens(port), timeout=30)
                assert server.poll() is None, f"takeback {line} ended"
                if page:
                    urllib.request.urlopen(f"http://{HOST}:{port}{page}").read()
            finally:
                server.terminate()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def base_install(folder, source):
    """It runs the demo beside an old MCP SDK, and the line that it prints adds an extra."""
    environment = Environment(folder, source, "mcp<2")
    environment.run("demo")
    for command in ("dashboard", "mcp"):
        line = environment.run(command, code=2).stderr.partition("Install it with: ")[2]
        subprocess.run([*UV, *shlex.split(line)[1:]], check=True)
    try:
        environment.serve("dashboard --port", "/")
        environment.run("mcp")
    finally:
        environment.run("stop --force")


def lowest_base(folder):
    """Apart from the extras, which raise some of the bounds."""
    environment = Environment(folder, "--resolution", "lowest-direct", ROOT)
    try:
        archive_id = ""
        for line in STORY.strip().splitlines():
            printed = environment.run(line.replace("ARCHIVE", archive_id)).stdout
            if line.startswith("archive save"):
                archive_id = re.search(r"ar-\w+", printed)[0]
            elif line == "archive export":
                (folder / "archives.json").write_text(printed)
    finally:
        environment.run("stop --force")


def lowest_extras(folder):
    environment = Environment(folder, "--resolution", "lowest-direct", f"{ROOT}[all]")
    try:
        environment.variables["TAKEBACK_TOKEN_PUBLIC_KEY"] = environment.run(
            "token keygen k"
        ).stdout
        for line in (
            "token sign agent --key k",
            "--url memory:// status",
            "app create shop",
            "mcp",
        ):
            environment.run(line)
        for line, page in PAGES.items():
            environment.serve(line, page)
    finally:
        environment.run("stop --force")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([*UV, "build", "--wheel", "--out-dir", folder, ROOT], check=True)
        (wheel,) = folder.glob("*.whl")
        Environment(folder / "base", wheel)
        base_install(folder / "wheel", wheel)
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
        base_install(folder / "git", f"git+{ROOT.as_uri()}@{head}")
        lowest_base(folder / "lowest-base")
        lowest_extras(folder / "lowest-extras")
    print("Every install works.")


if __name__ == "__main__":
    main()
