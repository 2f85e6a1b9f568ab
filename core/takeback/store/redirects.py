"""The one loop in which a request is sent again because a script has asked for that."""

from collections.abc import Callable

from takeback.errors import Unavailable
from takeback.store.flow import Flow, Pause
from takeback.store.scripts import Message, unpack
from takeback.transport.command import Command

_SEND_AGAIN = frozenset({"releasing", "again", "app", "recover", "busy"})
# Most redirects report a slice of work done, such as 1,000 locks cleared, so the bound is generous.
_MOST_ATTEMPTS = 10_000
# For others to be served between two slices of a long write, and for those who wait for its end.
_BETWEEN_SLICES = Pause(0.005)


def until_answered(attempt: Callable[[], Flow[Message]]) -> Flow[Message]:
    """The first reply that does not ask for another attempt."""
    for _ in range(_MOST_ATTEMPTS):
        reply = yield from attempt()
        if reply.get("redirect") not in _SEND_AGAIN:
            return reply
        if reply["redirect"] == "busy":
            yield _BETWEEN_SLICES
    raise Unavailable(
        f"The app kept changing under this call ({reply['redirect']}). Send it again."
    )


def resumed(command: Command) -> Flow[Message]:
    """The reply to a long write that has paused. See `lua/prelude/library.lua`."""
    command = command._replace(args=(*command.args, b"resumed"))
    for _ in range(_MOST_ATTEMPTS):
        yield _BETWEEN_SLICES
        reply: Message = unpack((yield command))
        if reply.get("redirect") not in ("paused", "busy"):
            return reply
    raise Unavailable("Redis did not finish this call. Send it again.")
