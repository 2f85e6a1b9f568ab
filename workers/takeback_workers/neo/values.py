"""Turn what the page reports for a property into a value that can be compared and written back."""

from collections.abc import Iterable
from typing import Any

from takeback_workers.neo.frames import Json

# Plain fields that Takeback leaves on instances. They live in the page, so they outlast a gateway.
GIVEN = "takebackGiven"
"""The config that a component was made from. False on one of the page's own that was moved."""
BASELINE = "takebackBaseline"
"""For each property that a description would pass over, its value before Takeback first set it."""
KEPT = "takebackKept"
"""On the root of a removed subtree: its token, and what it takes to show it again."""
HELD = "takebackHeld"
"""On a root whose drawing has been stopped while its tab is in the background."""
HOLDER = "takeback-kept"
"""The id of the component, never shown, that is the parent of removed subtrees."""

FUNCTION = "[Function]"
JSON_KINDS = {None, "String", "Number", "Boolean", "Array", "Object"}
# Functions inside these are dropped on the way out of the page, without a trace.
HOLDS_CODE = {"bind", "domListeners", "listeners"}
LAYOUT_INTERNALS = {
    *("appName", "className", "containerCls", "containerId", "id", "isDestroyed", "prefix"),
    *("remote", "windowId"),
}
ALSO_READ = {
    "value": ("value.isRecord", "store.keyProperty"),
    "data": ("isStore", "items", "allItems.items"),
}
PASSING_CLASSES = (
    *("neo-draggable", "neo-focus", "neo-hovered", "neo-invalid", "neo-is-touched"),
    *("neo-is-dirty", "neo-not-valid", "neo-theme-", "neo-uses-shared-tooltip"),
)


def paths_to_read(names: Iterable[str]) -> list[str]:
    """The names, and what `value_of` needs besides."""
    paths = [*names]
    return [*paths, *(path for name, more in ALSO_READ.items() if name in paths for path in more)]


def value_of(name: str, read: Json) -> Any:
    value: Any = read.get(name)
    match name, value:
        case "layout", {"ntype": str(ntype), "containerId": _}:
            config = {key: each for key, each in value.items() if key not in LAYOUT_INTERNALS}
            return config | {"ntype": ntype.removeprefix("layout-")}
        case "style" | "wrapperStyle", dict():
            return {key: each for key, each in value.items() if each is not None}
        case "cls", list():
            # Neo.mjs reorders these, and toggles some as the pointer and the focus move.
            return sorted(str(each) for each in value if not str(each).startswith(PASSING_CLASSES))
        case "tooltip", {"text": text} if len(value) == 1:
            return text  # a string turns into this a moment after it is set
        case "value", dict() if read.get("value.isRecord") and "store.keyProperty" in read:
            return value.get(read["store.keyProperty"])  # a combo box takes a key, gives a record
        case "data", _ if read.get("isStore"):
            # A store's `data` is only what it was last given, without anything edited or loaded.
            return read.get("allItems.items", read["items"])
    return value


def is_data(name: str, value: Any, read: Json) -> bool:
    """Whether writing `value` back would restore the property."""
    if name == "layout" or (name == "value" and read.get("value.isRecord")):
        return not holds_instance(value)
    return (
        name not in HOLDS_CODE
        and read.get(f"{name}.constructor.name") in JSON_KINDS
        and not holds_instance(value)
    )


def named_store(config: Any) -> list[str]:
    """The id that a component's config gives to a store of its own, if it does."""
    match config:
        case {"store": {"id": str(store_id)}}:
            return [store_id]
    return []


def holds_instance(value: Any) -> bool:
    """Whether an instance's `toJSON` is anywhere inside."""
    if isinstance(value, dict):
        if "className" in value and "id" in value and "remote" in value:
            return True
        value = value.values()
    elif not isinstance(value, list):
        return False
    return any(map(holds_instance, value))
