"""The commands that go back in time."""

import time
from datetime import UTC

import pytest

from takeback_workers.points import parse_point

SHOP = "--app", "shop"


def text_of(agent):
    return agent.get_instance_properties("one", ["text"]).properties["text"]


@pytest.fixture
def spoilt(cli, agent):
    assert "at revision 0" in cli("checkpoint", "create", "good", *SHOP).out
    agent.set_instance_properties("one", {"text": "Oops"})
    agent.create_component("right", {"id": "junk"})
    agent.release_locks()
    return agent


def test_checkpoints(cli, spoilt):
    assert "Dry run" in cli("checkpoint", "create", "\x1b[31m", *SHOP, "--dry-run").out
    assert cli("checkpoint", "create", "good", *SHOP).code == 1
    assert "Dry run" in cli("checkpoint", "delete", "good", *SHOP, "--dry-run").out
    assert cli("checkpoint", "delete", "good", *SHOP, stdin=b"n\n").code == 1
    assert [each["name"] for each in cli("checkpoint", "list", *SHOP, "--json").json] == ["good"]
    cli("checkpoint", "create", "{\x1b[31m}", *SHOP)
    assert "{\\u001b[31m}" in cli("checkpoint", "list", *SHOP).out
    assert "Deleted good." in cli("checkpoint", "delete", "good", *SHOP, "--yes").out
    assert "checkpoint-not-found" in cli("checkpoint", "delete", "good", *SHOP).err


@pytest.mark.parametrize("point", ["good", "0", "10m", "2001-02-03T04:05"])
def test_looking_back(cli, spoilt, point):
    assert '~ one.text: "One" → "Oops"' in cli("diff", point, *SHOP).out
    assert cli("diff", point, point, *SHOP).out == "No difference.\n"
    shown = cli("app", "show", "shop", "--at", point).out
    assert '"One"' in shown and "junk" not in shown


def test_restore(cli, spoilt):
    assert "planner" in cli("restore", "good", *SHOP).err
    assert '"Oops" → "One"' in cli("restore", "good", *SHOP, "--force", "--dry-run").out
    assert text_of(spoilt) == "Oops"
    assert cli("restore", "good", *SHOP, "--force", "--root", "left").code == 0
    assert (text_of(spoilt), len(spoilt.diff_tree({"revision": 0}).changes)) == ("One", 1)
    assert cli("undo", *SHOP).code == 0
    assert text_of(spoilt) == "Oops"


def test_reverting_and_saving_a_selection(cli, spoilt):
    assert "+ junk" in cli("archive", "save", "--all", *SHOP, "--dry-run").out
    assert "Saved the net effect as ar-" in cli("archive", "save", "--all", *SHOP).out
    selection = "--by", "planner", "--since", "10m", *SHOP
    assert "- junk" in cli("revert", *selection, "--dry-run").out
    assert "Reverted 2 transactions" in cli("revert", *selection).out
    assert text_of(spoilt) == "One"


@pytest.mark.parametrize(
    "args",
    [
        ("revert",),
        ("revert", "tx-1", "--by", "planner"),
        ("revert", "--meta", "{"),
        ("archive", "save"),
        ("archive", "save", "tx-1", "--all"),
        ("diff", "2027-13-45"),
    ],
)
def test_bad_usage(cli, spoilt, args):
    outcome = cli(*args, *SHOP)
    assert (outcome.code, outcome.err[:7]) == (2, "Error: ")


def test_typed_points():
    assert parse_point("12") == {"revision": 12}
    assert parse_point("checkpoint:12") == {"checkpoint": "12"}
    assert parse_point("10 m") == {"checkpoint": "10 m"}
    assert parse_point("1970-01-01T01:00", UTC) == parse_point("1970-01-01T03:00+02:00")
    assert parse_point("1970-01-01T01:00Z") == {"time": 3_600_000}
    earliest = time.time() - 5401
    assert earliest < parse_point("1h30m")["time"] / 1000 < time.time() - 5399
