"""The page module as the one file that a page imports."""

import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

FILE_NAME = "takeback-page.mjs"

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


class Source(NamedTuple):
    text: str
    digest: str
    """Tells whether a page has this very version."""


@cache
def page_module() -> Source:
    """The files of `page/`, each after those that it imports. A `data:` URL can import none."""
    joined: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in joined:
            text = files(__package__).joinpath("page", name).read_text(encoding="utf-8")
            for imported in _IMPORT.findall(text):
                add(imported)
            joined[name] = _EXPORT.sub("", _IMPORT.sub("", text))

    add("main.mjs")
    text = "\n".join(joined.values())
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return Source(text.replace("$DIGEST", digest), digest)
