"""Any name as one segment of a path.

Percent signs would not do: servers and proxies turn `%2F` back into a slash, and browsers resolve
`..` however it is spelled. So the escapes start with `~`, which all of them leave alone.
"""

import re
from urllib.parse import unquote

from werkzeug.routing import BaseConverter

_NEEDS_ESCAPE = re.compile(r"^\.|[^A-Za-z0-9_.-]")


def to_segment(name: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: "~" + match[0].encode().hex("~").upper(), name)


def from_segment(segment: str) -> str:
    return unquote(segment.replace("%", "%25").replace("~", "%"))


class NameConverter(BaseConverter):
    def to_python(self, value: str) -> str:
        return from_segment(value)

    def to_url(self, value: str) -> str:
        return to_segment(value)
