"""How templates show names, values, times and sizes."""

import json
import time
import zlib
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from flask import Flask, request, url_for
from markupsafe import Markup

from takeback import WriterId
from takeback.internal import Tree
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.outline import outline
from takeback_workers.dashboard.urls import to_segment
from takeback_workers.text import count, plain

_HUES = 12
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))
_CAPTIONS = ("text", "title", "labelText", "label", "name")


def install(app: Flask) -> None:
    app.jinja_options = {"finalize": _visible, "trim_blocks": True, "lstrip_blocks": True}
    filters = (as_json, caption, hue, kind, moment, number, properties, to_segment, outline)
    app.jinja_env.filters.update({each.__name__: each for each in filters})
    app.jinja_env.globals.update(
        count=count, here=here, namespace_name=lambda: backend().settings.namespace
    )


def _visible(value: Any) -> Any:
    """Spell out what a page would hide, obey or fail to encode. Markup is escaped after this."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def here(**changed: Any) -> str:
    """This page's address with other query arguments. None takes one away."""
    assert request.endpoint is not None
    args = {**request.args.to_dict(), **changed}
    query = urlencode({name: value for name, value in args.items() if value is not None})
    return url_for(request.endpoint, **(request.view_args or {})) + (query and f"?{query}")


def as_json(value: Any, most: int) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= most else f"{text[:most]}… ({len(text):,} characters)"


def properties(component: Tree) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in component.items() if name not in ("id", "items")]


def kind(component: Tree) -> str:
    return str(component.get("ntype") or component.get("className") or "component")[:80]


def caption(component: Tree) -> str:
    """What a person would know the component by."""
    texts = (component.get(name) for name in _CAPTIONS)
    return next((text[:120] for text in texts if text and isinstance(text, str)), "")


def hue(writer: WriterId) -> str:
    """A class that gives an agent the same colour on every page."""
    return f"hue-{zlib.crc32(writer.agent_id.encode()) % _HUES}"


def number(value: int) -> str:
    return f"{value:,}"


def moment(milliseconds: int) -> Markup:
    seconds = milliseconds / 1000 - time.time()
    spans = (f"{abs(seconds) // size:.0f} {unit}" for unit, size in _TIME_UNITS)
    span = next((each for each in spans if not each.startswith("0")), None)
    if seconds > 1:
        text = f"in {span or 'under a minute'}"
    else:
        text = f"{span} ago" if span else "just now"
    try:
        exact = f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError, OSError):  # an imported archive may claim any time
        exact = f"{milliseconds} ms"
    return Markup('<time title="{}">{}</time>').format(exact, text)
