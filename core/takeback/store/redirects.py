"""The one loop in which a request is sent again because a script has asked for that."""

from collections.abc import Callable

from takeback.errors import Unavailable
from takeback.store.flow import Flow
from takeback.store.scripts import Message

_SEND_AGAIN = frozenset({"releasing", "again", "app", "recover"})
# Most redirects report a slice of work done, such as 1,000 locks cleared, so the bound is generous.
_MOST_ATTEMPTS = 10_000


def until_answered(attempt: Callable[[], Flow[Message]]) -> Flow[Message]:
    """The first reply that does not ask for another attempt."""
    for _ in range(_MOST_ATTEMPTS):
        reply = yield from attempt()
        if reply.get("redirect") not in _SEND_AGAIN:
            return reply
    raise Unavailable(
        f"The app kept changing under this call ({reply['redirect']}). Send it again."
    )
