"""Sending a request to an app's host, on whatever node that is."""

import os
import time

from takeback.errors import Unavailable
from takeback.store.context import Store
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.store.scripts import Message, milliseconds, pack, unpack
from takeback.transport.command import Command

# A letter or its answer can be lost with a connection or a host, so it is posted again this often.
REPOST_INTERVAL = 0.5


def pop(key: bytes, seconds: float) -> Command:
    return Command((b"BLPOP", key, b"%.3f" % max(seconds, 0.01)), key, blocks=seconds)


def send(store: Store, keyspace: Keyspace, script: str, request: Message) -> Flow[Message]:
    """The letter carries its deadline, on Redis's clock, and no host begins it after that."""
    timeout = store.settings.call_timeout
    give_up = time.monotonic() + timeout
    post: Message = {"verb": "post", "box": os.urandom(8).hex(), "wait": milliseconds(timeout)}
    letter = pack([post["box"], script, request])
    problem = f"The host of {keyspace.name!r} did not answer within {timeout:g} s."
    while (left := give_up - time.monotonic()) > 0:
        posted = yield from store.ask("host", keyspace, post, letter)
        if "redirect" in posted:
            problem = (
                f"Nothing hosts {keyspace.name!r} now. Is its page open, and its gateway running?"
            )
            break
        post.update(posted)
        box = keyspace.prefix + b"reply:" + post["box"].encode()
        if popped := (yield pop(box, min(left, REPOST_INTERVAL))):
            reply: Message = unpack(popped[1])
            if "unavailable" in reply:
                raise Unavailable(reply["unavailable"])
            if reply.get("redirect") not in ("fenced", "late"):
                return reply
    if "deadline" in post:
        yield from store.ask("host", keyspace, {**post, "verb": "withdraw"}, letter)
    raise Unavailable(problem)
