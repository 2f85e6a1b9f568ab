"""An answer as a tool result: the same JSON as text and as structured content."""

from collections.abc import Callable

from pydantic_core import from_json

from takeback.errors import Refused
from takeback.internal import dumps
from takeback.results import Json

# The official TypeScript clients close the connection once 10 MiB wait in their buffer. That also
# holds the JSON-RPC envelope, and may hold the start of the next message.
MAX_RESULT_BYTES = 10 * 2**20 - 2**17
# The levels that a JSON-RPC message puts around an answer, and one to spare.
_ENVELOPE_LEVELS = 4
_LARGEST_FIELD_KEPT = 2**16
_TEXT_ONLY = (
    "Too deep or not valid Unicode, so only in this result's text content: {fields}."
    " To read a tree in parts, use depth and rootId."
)
_LEFT_OUT = "Too large for one MCP message: {fields}."
_ADVICE = {
    "tree": "Read it in parts, with rootId and depth, or with lean true.",
    "instances": "Pass a smaller limit, or name the properties that you need in returnProperties.",
    "properties": "Ask for fewer properties at a time.",
    "entries": "Pass a smaller limit, or leave changes out.",
    "changes": "Ask about less at a time: fewer ops, a shorter period, or one subtree.",
    "archive": "replay_transaction needs only its id. `takeback archive export` gives it whole.",
}


def tool_result(answer: Json, changed_something: bool = False) -> Json:
    text = dumps(answer)
    if (size := _result_bytes(text)) > MAX_RESULT_BYTES:
        answer = _cut_down(answer, size, changed_something)
        text = dumps(answer)
    if not _sdk_can_carry(text):
        # Escapes a lone surrogate the way JSON does.
        text = text.encode(errors="backslashreplace").decode()
        answer = _only_fields(answer, _sdk_can_carry, "textOnly", _TEXT_ONLY)
    return {
        "resultType": "complete",
        "content": [{"type": "text", "text": text}],
        "structuredContent": answer,
        "isError": not answer["ok"],
    }


def _cut_down(answer: Json, size: int, changed_something: bool) -> Json:
    """A refusal or a write's answer only loses its large fields: its outcome must stay true."""
    if changed_something or not answer["ok"]:
        return _only_fields(answer, _is_small, "leftOut", _LEFT_OUT)
    advice = next((_ADVICE[name] for name in answer if name in _ADVICE), "Ask for less at a time.")
    message = (
        f"The answer would take {size:,} bytes, and MCP clients take {MAX_RESULT_BYTES:,}. {advice}"
    )
    return Refused("answer-too-large", message, bytes=size, maxBytes=MAX_RESULT_BYTES).answer()


def _result_bytes(text: str) -> int:
    """The JSON once as it is, and once as a string, with its quotes and backslashes escaped."""
    return 2 * len(text.encode(errors="backslashreplace")) + text.count('"') + text.count("\\")


def _is_small(text: str) -> bool:
    return len(text) <= _LARGEST_FIELD_KEPT


def _sdk_can_carry(text: str) -> bool:
    """Asks the SDK's own parser. It stops at 200 levels, and its client then waits for ever."""
    try:
        from_json(("[" * _ENVELOPE_LEVELS + text + "]" * _ENVELOPE_LEVELS).encode())
    except ValueError:
        return False
    return True


def _only_fields(answer: Json, fits: Callable[[str], bool], note: str, wording: str) -> Json:
    kept = {name: value for name, value in answer.items() if fits(dumps({name: value}))}
    return kept | {note: wording.format(fields=", ".join(sorted(answer.keys() - kept.keys())))}
