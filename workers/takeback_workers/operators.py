"""Writing for a person's single command or click, after which no lock should be left."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from takeback import Writer

NO_APP = "@no-app"
"""Every writer belongs to an app. This stands in for one where a tool needs none."""

log = logging.getLogger("takeback.operators")


def write_and_step_aside(writer: "Writer", write: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Make the write, then release the writer's locks.

    They are also released after Ctrl-C or an outage, since the write may have gone through. After a
    refusal they are not, because a refusal changes nothing.
    """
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
