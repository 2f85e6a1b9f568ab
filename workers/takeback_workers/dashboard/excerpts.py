"""Values as JSON text that fits on a page."""

import json
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

_CONTEXT_CHARS = 24


@dataclass(frozen=True)
class Excerpt:
    lead: str
    differing: str
    """The part in which the value differs from the one that it is compared with."""
    tail: str
    length: int
    """Of the whole text."""
    is_cut: bool


def excerpt(value: Any, most: int | None) -> Excerpt:
    """The start of the value. Without `most` it is whole, and indented."""
    text = _text(value, most)
    start = _start(text, most)
    return Excerpt(start, "", "", len(text), start != text)


def contrast(before: Any, after: Any, most: int | None) -> tuple[Excerpt, Excerpt]:
    """Both values, around the part in which they differ."""
    old, new = _text(before, most), _text(after, most)
    same_start = _common_start(old, new)
    same_end = _common_start(old[same_start:][::-1], new[same_start:][::-1])
    return _around(old, same_start, same_end, most), _around(new, same_start, same_end, most)


def _text(value: Any, most: int | None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2 if most is None else None)


def _start(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else text[:most] + "…"


def _common_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _around(text: str, same_start: int, same_end: int, most: int | None) -> Excerpt:
    end = len(text) - same_end
    lead, differing, tail = text[:same_start], text[same_start:end], text[end:]
    if most is None or len(text) <= most:
        # Between two short values, such as "Save" and "Close", marking letters is only noise.
        if len(text) <= _CONTEXT_CHARS:
            return Excerpt(text, "", "", len(text), is_cut=False)
        return Excerpt(lead, differing, tail, len(text), is_cut=False)
    if len(lead) > _CONTEXT_CHARS:
        lead = "…" + lead[-_CONTEXT_CHARS:]
    tail = _start(tail, _CONTEXT_CHARS) if len(differing) <= most else ""
    return Excerpt(lead, _start(differing, most), tail, len(text), is_cut=True)
