"""The filters and functions that templates use to show names, times and sizes."""

import secrets
import time
import zlib
from datetime import UTC, datetime
from typing import Any

from flask import Flask
from markupsafe import Markup, escape

from takeback import WriterId
from takeback.results import HistoryEntry
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.changes import sought_first
from takeback_workers.dashboard.excerpts import excerpt
from takeback_workers.dashboard.query import here, paged
from takeback_workers.dashboard.urls import to_segment
from takeback_workers.text import count, plain, plain_lines

_HUES = 12
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def install(app: Flask) -> None:
    app.jinja_options = {"finalize": _visible, "trim_blocks": True, "lstrip_blocks": True}
    texts = (as_writer, entry_key, excerpt, hue, lines, number, to_segment)
    times = (age, clock, exact, moment, time_of_day)
    lists = (paged, sought_first)
    app.jinja_env.filters.update({each.__name__: each for each in (*texts, *times, *lists)})
    app.jinja_env.globals.update(
        count=count,
        here=here,
        key=key,
        namespace_name=lambda: backend().settings.namespace,
        new_request_id=lambda: secrets.token_hex(8),
    )


def _visible(value: Any) -> Any:
    """Spell out what a page would hide, obey or fail to encode. Markup is escaped after this."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def lines(text: str) -> Markup:
    """Text that keeps its line breaks."""
    return escape(plain_lines(text))


def key(*names: object) -> str:
    """An element's id, by which a live update knows it again."""
    return ":".join(to_segment(plain(str(name))) for name in names)


def entry_key(entry: HistoryEntry) -> str:
    if entry.state == "open":  # Its time and revision change with each write.
        return key("open", entry.tx_id)
    about = entry.tx_id or key(entry.writer.agent_id, entry.writer.session_id)
    return key(entry.event, about, entry.revision, entry.at)


def as_writer(writer: WriterId | dict[str, str]) -> WriterId:
    return WriterId.model_validate(writer)


def hue(agent_id: str) -> str:
    """A class that gives an agent the same colour on every page."""
    return f"hue-{zlib.crc32(agent_id.encode()) % _HUES}"


def number(value: int) -> str:
    return f"{value:,}"


def age(milliseconds: int) -> str:
    seconds = milliseconds / 1000 - time.time()
    spans = (f"{abs(seconds) // size:.0f} {unit}" for unit, size in _TIME_UNITS)
    span = next((each for each in spans if not each.startswith("0")), None)
    if seconds > 1:
        return f"in {span or 'under a minute'}"
    return f"{span} ago" if span else "just now"


def clock(milliseconds: int) -> str:
    """To the second, with the date unless it is today."""
    return in_utc(milliseconds, "seconds").removeprefix(f"{datetime.now(UTC).date()} ")


def time_of_day(milliseconds: int) -> str:
    return clock(milliseconds).removesuffix(" UTC")


def moment(milliseconds: int) -> Markup:
    return Markup("<time>{} <small>({})</small></time>").format(
        age(milliseconds), clock(milliseconds)
    )


def exact(milliseconds: int) -> Markup:
    return Markup("<time>{} <small>({})</small></time>").format(
        in_utc(milliseconds, "milliseconds"), age(milliseconds)
    )


def in_utc(milliseconds: int, precision: str) -> str:
    try:
        when = datetime.fromtimestamp(milliseconds / 1000, UTC)
    except (ValueError, OverflowError, OSError):  # An imported archive may claim any time.
        return f"{milliseconds} ms"
    return when.isoformat(" ", precision).replace("+00:00", " UTC")
