"""Slots: the places in a component that hold its children.

A slot is named by its path from the component, as in a JSON Pointer: `body`, or `tabs/0/child`. In
a shape's declaration, the step `*` stands for any key or index.

A stored component keeps its slots, emptied: `[]` for a list and `{}` for a single child. That is
how a document comes back with its keys in order and its empty lists in place.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

Holds = Literal["list", "one"]
LEFT_OUT: Any = object()
"""What a visitor returns to drop a slot from its component."""


@dataclass(slots=True)
class Rule:
    """What a shape says of one step of a path."""

    holds: Holds | None = None
    below: dict[str, "Rule"] = field(default_factory=dict)

    def step(self, key: str) -> "Rule | None":
        return self.below.get(key) or self.below.get("*")


def rules_of(lists: Iterable[str], singles: Iterable[str]) -> Rule:
    top = Rule()
    declared: list[tuple[Holds, Iterable[str]]] = [("list", lists), ("one", singles)]
    for holds, slots in declared:
        for slot in slots:
            rule = top
            for key in steps_of(slot):
                rule = rule.below.setdefault(key, Rule())
            rule.holds = holds
    return top


def steps_of(slot: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in slot.split("/")]


def as_step(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def visit_slots(value: Any, rule: Rule, slot: str, visit: Callable[[str, Any], Any]) -> Any:
    """A copy of `value` in which `visit(slot, held)` replaces what each slot holds."""
    if rule.holds and not (rule.below and isinstance(value, dict)):
        return visit(slot, value)

    def below(key: Any, item: Any) -> Any:
        # A slot's name is stored on one line, so a key with a control character is plain data.
        inner = rule.step(key) if isinstance(key, str) and key.isprintable() else None
        return visit_slots(item, inner, f"{slot}/{as_step(key)}", visit) if inner else item

    if isinstance(value, dict):
        members = {key: below(key, item) for key, item in value.items()}
        return {key: item for key, item in members.items() if item is not LEFT_OUT}
    if isinstance(value, list):
        items = [below(str(index), item) for index, item in enumerate(value)]
        return [item for item in items if item is not LEFT_OUT]
    return value


def visit_component(component: dict[str, Any], top: Rule, visit: Callable[[str, Any], Any]) -> None:
    """Replaces, in `component` itself, what each of its slots holds."""
    for name in [name for name in component if name in top.below]:
        component[name] = visit_slots(component[name], top.below[name], as_step(name), visit)
        if component[name] is LEFT_OUT:
            del component[name]


def fill(component: dict[str, Any], slot: str, children: list[Any], holds: Holds | None) -> None:
    """Puts children into a slot, in the form that it was written in, or else as it is declared."""
    *way, last = steps_of(slot)
    container: Any = component
    for key, following in zip(way, [*way[1:], last], strict=False):
        at = _place_in(container, key)
        is_list = isinstance(container[at], list) and following.isdecimal()
        if not (is_list or isinstance(container[at], dict)):
            container[at] = [] if following.isdecimal() else {}
        container = container[at]
    at = _place_in(container, last)
    is_single = container[at] == {} or (holds == "one" and container[at] != [])
    container[at] = children[0] if is_single and len(children) == 1 else children


def _place_in(container: Any, key: str) -> Any:
    """The key or index for a step, after making room for it."""
    if isinstance(container, dict):
        container.setdefault(key, None)
        return key
    container.extend({} for _ in range(len(container), int(key) + 1))
    return int(key)
