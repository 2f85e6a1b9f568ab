"""A transaction's head, as scripts store it: `[txId, name, committedAt, op count, source]`."""

from typing import Any

from takeback.model.values import Json

TX_ID, NAME, COMMITTED_AT, COUNT, SOURCE = range(5)


def head_fields(head: list[Any]) -> Json:
    """What a transaction's head says of it, for stacks and history alike."""
    source = dict(head[SOURCE]) if len(head) > SOURCE else {}
    if "sourceWriter" in source:
        source["sourceWriter"] = dict(
            zip(("agentId", "sessionId"), source["sourceWriter"], strict=True)
        )
    return {"txId": head[TX_ID], "name": head[NAME] or None, **source}
