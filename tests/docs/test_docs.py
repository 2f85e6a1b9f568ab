"""The docs are current, their examples run, and their links lead somewhere."""

import re
import subprocess
import sys

import pytest
from typer.main import get_group

import takeback
from benchmarks.__main__ import PARTS
from takeback.embedded import find_server
from takeback.model import refusals
from takeback.settings import load_settings
from takeback_workers.cli.root import every_command
from tests.docs.examples import ROOT, Example, Reader, examples_of, listens
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_for

ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def reader(redis_url, namespace, tmp_path):
    variables = {
        "TAKEBACK_REDIS_URL": redis_url,
        "TAKEBACK_NAMESPACE": namespace,
        "TAKEBACK_DATA_DIR": str(tmp_path / "data"),
    }
    with Reader(tmp_path, variables) as reader:
        yield reader


def test_the_generated_files_are_current():
    subprocess.run([sys.executable, "-m", "generate", "--check"], cwd=ROOT, check=True)


@pytest.mark.parametrize("page", [page for page in ALL_PAGES if examples_of(page)], ids=name_of)
def test_a_pages_examples_run(reader, page):
    examples = examples_of(page)
    if any("submit_replay(" in each.code and not each.how for each in examples):
        reader.start("takeback", "worker")
    for example in examples:
        assert example.language not in ("bash", "shell", "py"), "Write python, sh or console."
        if example.how.startswith("tests/"):
            assert page.name in read(ROOT / example.how), "That test does not read this page."
        else:
            assert example.how.partition(" ")[0] in ("", "file", "server")
        reader.follow(example)


@pytest.mark.parametrize(
    "example",
    [
        Example("python", "assert False", None, ""),
        Example("python", "print(1)", "2", ""),
        Example("sh", "false\ntrue", None, ""),
        Example("console", "$ echo one\ntwo\n", None, ""),
        Example("console", "$ false\n", None, ""),
    ],
)
def test_a_wrong_example_is_noticed(reader, example):
    with pytest.raises(AssertionError):
        reader.follow(example)


def test_the_tutorial_can_be_pasted_into_the_interpreter(reader):
    """There, an empty line ends a function or a block, which it does not in a file."""
    blocks = [each for each in examples_of(ROOT / "docs/tutorial.md") if each.language == "python"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    python = reader.start(sys.executable, "-i", **pipes)
    printed, prompts = python.communicate("\n".join(each.code for each in blocks))
    assert "Error" not in prompts
    assert "hours Open 8 to 6" in printed


def test_the_readmes_make_commands_exist():
    """`make test` cannot run inside itself, and `tests/cli/test_demo.py` runs the demo."""
    targets = set(re.findall(r"(?m)(?:^|`)make (\w+)", read(ROOT / "README.md")))
    planned = subprocess.check_output(["make", "--dry-run", *targets], cwd=ROOT, text=True)
    assert "takeback demo" in planned
    assert "pytest" in planned


def test_the_documented_redis_server_starts(reader):
    (command,) = re.findall(r"(?m)^redis-server .*", read(ROOT / "docs/how-to/redis.md"))
    words = command.replace("config/", f"{ROOT}/config/").replace("/var/lib/redis", ".").split()
    port = free_port()
    reader.start(find_server(), *words[1:], "--port", str(port))
    wait_for(lambda: listens(port))
    with takeback.connect(f"redis://{HOST}:{port}") as client:
        assert client.create_app("shop")


def test_the_example_target_runs(reader):
    code = read(ROOT / "examples/own_target.py")
    reader.follow(Example("python", code, "created: ['sale']\nundone:  []", ""))


def test_the_example_settings_load():
    assert load_settings(ROOT / "config/takeback.toml").session_ttl == 3600


def test_every_reason_that_the_library_gives_is_documented():
    source = "".join(read(path) for path in ROOT.glob("core/takeback/**/*.py"))
    raised = set(re.findall(r'(?:Refused|ValueFault)\(\s*"([a-z-]+)"', source))
    from_scripts = set(refusals._MESSAGES) - set(refusals._REASONS)
    documented = read(ROOT / "docs/explanation/rules.md")
    assert {each for each in raised | from_scripts if f"`{each}`" not in documented} == set()


def test_the_readme_lists_every_page():
    readme = read(ROOT / "README.md")
    assert [page for page in ALL_PAGES[1:] if f"({name_of(page)})" not in readme] == []


def commands_of(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def test_every_command_is_in_the_reference():
    page = read(ROOT / "docs/reference/cli.md")
    commands = commands_of(get_group(every_command()))
    assert [name for name in commands if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", ALL_PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(linked), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_performance_page_has_a_place_for_every_benchmark():
    places = re.findall(r"<!-- bench: (\w+) -->", read(ROOT / "docs/explanation/performance.md"))
    assert sorted(places) == sorted(["machine", *PARTS])
