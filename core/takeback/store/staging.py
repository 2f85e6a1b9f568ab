"""Loading a large first tree in chunks, so that no script holds Redis for long."""

from collections.abc import Iterator
from typing import Any

from takeback.errors import Refused
from takeback.model.flat import Nodes, triples
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message

COMPONENTS_PER_CHUNK = 2000
_CHARACTERS_PER_CHUNK = 2**21


def needs_staging(nodes: Nodes) -> bool:
    return (
        len(nodes) > 3 * COMPONENTS_PER_CHUNK or sum(map(len, nodes[2::3])) > _CHARACTERS_PER_CHUNK
    )


def create_staged(store: Store, keyspace: Keyspace, request: Message) -> Flow[Message]:
    """One attempt at the `app` script's `create`. The app appears whole, with the last request."""
    request = dict(request)
    nodes = request.pop("nodes")
    stage = keyspace.inner(f"stage:{request['nonce']}")
    request |= {"stage": stage.prefix.decode(), "root": nodes[0], "size": len(nodes) // 3}
    # This first try finds an app that exists already, before anything is loaded.
    reply = yield from store.ask("app", keyspace, request, replicate=True)
    if "redirect" not in reply:
        return reply
    try:
        for chunk in _chunks(nodes):
            yield from store.ask("stage", stage, chunk)
        reply = yield from store.ask("app", keyspace, request, replicate=True)
    except Refused:
        yield from store.ask("stage", stage, {})
        raise
    yield from store.ask("stage", stage, {})
    # The stage is incomplete only if a failover has dropped a chunk.
    return {"redirect": "again"} if "redirect" in reply else reply


def _chunks(nodes: Nodes) -> Iterator[Message]:
    rows: list[Any] = []
    first = characters = 0
    latest = {-1: ""}
    for (component_id, depth, lines), height in zip(triples(nodes), _heights(nodes), strict=True):
        if len(rows) == 4 * COMPONENTS_PER_CHUNK or characters > _CHARACTERS_PER_CHUNK:
            yield {"rows": rows, "first": first}
            rows, first, characters = [], first + len(rows) // 4, 0
        latest[depth] = component_id
        rows += (component_id, latest[depth - 1], height, lines)
        characters += len(lines)
    yield {"rows": rows, "first": first}


def _heights(nodes: Nodes) -> list[int]:
    """How many levels lie beneath each component."""
    heights = []
    tallest_at: dict[int, int] = {}
    for depth in reversed(nodes[1::3]):
        heights.append(tallest_at.pop(depth + 1, -1) + 1)
        tallest_at[depth] = max(tallest_at.get(depth, 0), heights[-1])
    return heights[::-1]
