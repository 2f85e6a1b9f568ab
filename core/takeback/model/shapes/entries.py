"""List entries that are not components, such as `"->"`, or an id that has no component yet.

Each is stored as a node, so that it keeps its place while its neighbours come and go. Its id
follows from its value and its parent, so reading the same config twice gives the same nodes.
"""

import hashlib
from typing import Any

ENTRY_PREFIX = "tb-entry:"
ENTRY_VALUE = "value"
"""The one property of an entry's node."""


def entry_id(parent_id: str, value: Any, text: str, earlier: int) -> str:
    """`text` is the value as JSON, and `earlier` counts the equal entries before it.

    `lua/tree/entries.lua` works out the same id for a placeholder.
    """
    name = f"{earlier}:{value}" if isinstance(value, str) else f"{earlier}={text}"
    digest = hashlib.sha1(name.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()
    return f"{ENTRY_PREFIX}{digest[:12]}:{parent_id}"


def is_entry(node_id: str) -> bool:
    return node_id.startswith(ENTRY_PREFIX)
