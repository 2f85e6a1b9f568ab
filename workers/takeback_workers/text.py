"""Text for people to read, in a terminal, a log or a page."""

import re

# Control codes, the marks that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A URL that was taken for a path has lost one of its slashes.
_SECRET_IN_URL = re.compile(r"(:/+).*(?=@)|(password=)[^&\s]*")


def plain(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey spelled out as in JSON."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def plain_lines(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def without_passwords(text: str) -> str:
    """For a message that quotes what was typed, which may be a URL in the wrong place."""
    return _SECRET_IN_URL.sub(r"\1\2***", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
