"""A TypeScript client that a third party's generator makes from `openapi.json`."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import neo, neo_install
from tests.support.web import bearer

pytestmark = pytest.mark.browser


def test_a_generated_client_compiles_and_works(node, app, tmp_path):
    neo.require()
    neo_install.install_tools()
    shutil.copy(Path(__file__).with_name("use_generated_client.ts"), tmp_path / "use.ts")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "node_modules").symlink_to(neo_install.TOOLS / "node_modules")
    (tmp_path / "openapi.json").write_bytes(node.http.get(f"{node.url}/openapi.json").content)

    def run(*command):
        options = {"cwd": tmp_path, "capture_output": True, "text": True}
        ended = subprocess.run([neo_install.node(), *command], **options)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    run("node_modules/.bin/oazapfts", "openapi.json", "client.ts")
    run("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "use.ts")
    printed = run("use.js", node.url, bearer("ann")["Authorization"], app)
    properties, undone, status, refusal = json.loads(printed)
    assert (properties, undone) == ({"text": "Hi"}, True)
    assert (status, refusal["reason"]) == (409, "nothing-to-undo")
