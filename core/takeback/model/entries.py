"""List entries that are not components, such as `"->"`, or an id that has no component yet.

Each is stored as a node, so that it keeps its place while its neighbours come and go. Its id
follows from its value and its parent, so reading the same config twice gives the same nodes.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

ENTRY_PREFIX = "tb-entry:"
ENTRY_VALUE = "value"
"""The property of an entry's node that holds the entry."""
SECOND_REFERENCE = '\n"isSecondReference":true'
"""The line that tells an id whose component was there from one that is still to come."""


def entry_id(parent_id: str, value: Any, text: str, earlier: int) -> str:
    """`text` is the value as JSON, and `earlier` counts the equal entries before it.

    `lua/tree/entries.lua` works out the same id for a placeholder.
    """
    name = f"{earlier}:{value}" if isinstance(value, str) else f"{earlier}={text}"
    digest = hashlib.sha1(name.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()
    return f"{ENTRY_PREFIX}{digest[:12]}:{parent_id}"


def following_parent(node_id: str, renamed: Mapping[str, str]) -> str:
    """The same entry, where `renamed` gives its parent another id."""
    prefix, digest, parent_id = node_id.split(":", 2)
    return f"{prefix}:{digest}:{renamed.get(parent_id, parent_id)}"


def component_of(node_id: str) -> str:
    """The component that a node is, or that has it as an entry."""
    return node_id.split(":", 2)[-1] if is_entry(node_id) else node_id


def components_on(path: Iterable[str]) -> list[str]:
    return [node_id for node_id in path if not is_entry(node_id)]


def is_entry(node_id: str) -> bool:
    return node_id.startswith(ENTRY_PREFIX)
