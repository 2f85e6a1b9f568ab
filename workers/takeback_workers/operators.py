"""Writing for someone who does not stay: a command or a click."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from takeback import Writer

NO_APP = "@no-app"
"""Every writer belongs to an app. This stands in for one where a tool needs none."""

log = logging.getLogger("takeback.operators")


def write_and_step_aside(writer: "Writer", write: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Also after Ctrl-C or an outage, when it may have gone through. A refusal changes nothing."""
    from takeback import TakebackError

    refused = False
    try:
        answer = write()
        refused = not answer["ok"]
        return answer
    finally:
        try:
            if not refused:
                writer.step_aside()
        except TakebackError:  # The write's own outcome is the one to report.
            log.warning("The locks could not be released. Any that were taken end after lock_ttl.")
