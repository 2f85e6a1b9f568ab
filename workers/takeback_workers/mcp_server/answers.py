"""An answer as a tool result: the same JSON as text and as structured content."""

from typing import Any

from pydantic_core import from_json

from takeback.internal import dumps
from takeback.results import Json

# The levels that a JSON-RPC message puts around an answer, and one to spare.
_ENVELOPE_LEVELS = 4
_TEXT_ONLY = (
    "Too deep or not valid Unicode, so only in this result's text content: {fields}."
    " To read a tree in parts, use depth and rootId."
)


def tool_result(answer: Json) -> Json:
    text = dumps(answer)
    if not _sdk_can_carry(text):
        # Escapes a lone surrogate the way JSON does.
        text = text.encode(errors="backslashreplace").decode()
        answer = _without_what_cannot_be_carried(answer)
    return {
        "resultType": "complete",
        "content": [{"type": "text", "text": text}],
        "structuredContent": answer,
        "isError": not answer["ok"],
    }


def _sdk_can_carry(text: str) -> bool:
    """Asks the SDK's own parser. It stops at 200 levels, and its client then waits for ever."""
    try:
        from_json(("[" * _ENVELOPE_LEVELS + text + "]" * _ENVELOPE_LEVELS).encode())
    except ValueError:
        return False
    return True


def _without_what_cannot_be_carried(answer: Json) -> Json:
    kept: dict[str, Any] = {
        name: value for name, value in answer.items() if _sdk_can_carry(dumps({name: value}))
    }
    left_out = ", ".join(name for name in answer if name not in kept)
    return kept | {"textOnly": _TEXT_ONLY.format(fields=left_out)}
