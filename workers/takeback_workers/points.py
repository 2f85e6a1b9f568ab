"""Points in an app's past, as a person types them."""

import re
import time
from datetime import datetime, tzinfo
from typing import Any

POINT_HELP = "A checkpoint's name, a revision, a time ago such as 10m, or an ISO time."

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])"


def parse_point(text: str, zone: tzinfo | None = None) -> dict[str, Any]:
    """`checkpoint:NAME` is for a name that looks like one of the other forms.

    An ISO time without an offset is in `zone`, or local. Raises ValueError for an impossible date.
    """
    typed = text.strip()
    if text.startswith("checkpoint:"):
        return {"checkpoint": text.removeprefix("checkpoint:")}
    if re.fullmatch("[0-9]{1,15}", typed):
        return {"revision": int(typed)}
    if re.fullmatch(f"(?:{_PART})+", typed):
        ago = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, typed))
        return _at(time.time() - ago)
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9][0-9:.,+Z-]*)?", typed):
        try:
            moment = datetime.fromisoformat(typed)
            return _at(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{typed!r} is not a time: {error}.") from None
    return {"checkpoint": text}


def _at(seconds: float) -> dict[str, Any]:
    return {"time": max(round(seconds * 1000), 0)}
