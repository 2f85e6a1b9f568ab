"""How the demo looks."""

from collections.abc import Iterator
from typing import Any

from takeback.internal import NEO
from takeback_workers.cli.drawing import tree_lines
from takeback_workers.cli.exits import ExitCode, Failure
from takeback_workers.cli.terminal import Piece, say, show
from takeback_workers.text import count

Json = dict[str, Any]

_INDENT = "   "
# A tree is drawn at every step, so a large one is cut down to what fits on a screen.
_FIRST_CHILDREN, _LEVELS = 3, 3


class Screen:
    def __init__(self, widget: Json) -> None:
        self._widget_id = widget["id"]
        self._steps = 0
        self._checks = 0
        self._drawn: dict[str, set[str]] = {}

    def open(self, setting: str) -> None:
        say(("Takeback", "bold"), ": undo, redo, save and replay for agents that share a tree")
        say((setting, "dim"))
        say()

    def step(self, title: str) -> None:
        self._steps += 1
        say()
        say((f"{self._steps}. {title}", "bold blue"))

    def act(self, actor: str, action: str, outcome: str) -> None:
        say(_INDENT, (actor, "magenta"), f": {action} ", ("→ ", "dim"), (outcome, "yellow"))

    def draw(self, app: str, tree: Json) -> None:
        ids = set(_ids(tree))
        notes: dict[str, list[Piece]] = {
            each: [("  + new", "green")] for each in ids - self._drawn.get(app, ids)
        }
        notes[tree["id"]] = [(f"  (app {app})", "dim")]
        self._drawn[app] = ids
        show(tree_lines(self._abridged(tree, _LEVELS, notes), NEO, notes, (f"{_INDENT}  ", "")))

    def check(self, holds: bool, claim: str) -> None:
        if not holds:
            say(_INDENT, (f"✗ {claim}", "bold red"))
            raise Failure(f"Step {self._steps} went wrong. Not true: {claim}.", ExitCode.REFUSED)
        self._checks += 1
        say(_INDENT, ("✓ ", "green"), claim)

    def close(self) -> None:
        say()
        say((f"All {self._checks} checks passed.", "bold green"), " Next: takeback --help")

    def _abridged(self, tree: Json, levels: int, notes: dict[str, list[Piece]]) -> Json:
        children = [child for _, child in NEO.children_of(tree)]
        shown = [
            each
            for place, each in enumerate(children)
            if (levels > 1 and place < _FIRST_CHILDREN) or each["id"] == self._widget_id
        ]
        if hidden := len(children) - len(shown):
            more = count(hidden, "more item")
            notes.setdefault(tree["id"], []).append((f"  … {more}", "dim"))
        return {**tree, "items": [self._abridged(each, levels - 1, notes) for each in shown]}


def _ids(tree: Json) -> Iterator[str]:
    pending = [tree]
    while pending:
        component = pending.pop()
        pending += (child for _, child in NEO.children_of(component))
        yield component["id"]
