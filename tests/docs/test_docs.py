"""The docs are current, their examples run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from takeback.model import refusals
from takeback.settings import load_settings

ROOT = Path(__file__).parents[2]
ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture
def run_python(redis_url, namespace, tmp_path):
    """Runs a program with a real worker beside it, and returns what it printed."""
    variables = os.environ | {"TAKEBACK_REDIS_URL": redis_url, "TAKEBACK_NAMESPACE": namespace}
    command = [sys.executable, "-m", "takeback_workers", "worker"]
    with subprocess.Popen(command, env=variables) as worker:
        yield lambda code: subprocess.check_output(
            [sys.executable, "-"], input=code, env=variables, cwd=tmp_path, encoding="utf-8"
        )
        worker.terminate()


def python_of(page):
    blocks = re.findall(r"^```python\n(.*?)^```", read(ROOT / page), re.MULTILINE | re.DOTALL)
    assert blocks
    return "\n".join(blocks)


def test_the_generated_files_are_current():
    subprocess.run([sys.executable, "-m", "generate", "--check"], cwd=ROOT, check=True)


@pytest.mark.parametrize("page", ["docs/reference/python.md", "docs/how-to/history.md"])
def test_a_pages_examples_run(run_python, page):
    run_python(python_of(page))


def test_the_readmes_example_prints_what_the_readme_says(run_python):
    promised = re.search(r"^```text\n(.*?)^```", read(ROOT / "README.md"), re.MULTILINE | re.DOTALL)
    assert run_python(python_of("README.md")) == promised[1]


def test_the_example_target_runs(run_python):
    assert run_python(read(ROOT / "examples/own_target.py")) == "created: ['sale']\nundone:  []\n"


def test_the_example_settings_load():
    assert load_settings(ROOT / "config/takeback.toml").retry_timeout == 15


def test_every_reason_that_the_library_gives_is_documented():
    source = "".join(read(path) for path in ROOT.glob("core/takeback/**/*.py"))
    raised = set(re.findall(r'(?:Refused|ValueFault)\(\s*"([a-z-]+)"', source))
    from_scripts = set(refusals._MESSAGES) - set(refusals._REASONS)
    documented = read(ROOT / "docs/explanation/rules.md")
    assert {each for each in raised | from_scripts if f"`{each}`" not in documented} == set()


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(linked), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
