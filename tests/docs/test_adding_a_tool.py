"""The architecture page's recipe works, in a copy of the source."""

import os
import shutil
import subprocess
import sys

from tests.docs.examples import ROOT, examples_of

USE = """
import takeback
client = takeback.connect("memory://")
client.create_app("shop", {"id": "root", "items": [{}, {}]})
counted = client.writer("shop", "planner", "s1").count_children("root")
assert counted == takeback.results.Counted(count=2)
"""


def test_a_tool_is_added_and_removed_by_touching_one_file(tmp_path):
    for folder in ("core", "generate", "docs/reference"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)

    def python(*args):
        variables = os.environ | {"PYTHONPATH": str(tmp_path / "core")}
        return subprocess.check_output(
            [sys.executable, *args], cwd=tmp_path, env=variables, text=True
        )

    examples = examples_of(ROOT / "docs/explanation/architecture.md")
    (declaration,) = (each.code for each in examples if "@tool(" in each.code)
    family = tmp_path / "core/takeback/tools/counting.py"
    family.write_text(declaration)
    generated = python("-m", "generate").replace("wrote ", "").split()
    python("-c", USE)
    assert "Count a component's children." in python("-m", "takeback_workers", "tools")
    assert "count_children" in (tmp_path / "docs/reference/tools.md").read_text()

    family.unlink()
    python("-m", "generate")
    for name in generated:
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()
