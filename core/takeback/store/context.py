"""What flows work with: one client's shared state, and one writer's call."""

import secrets
from typing import Any, Protocol

from takeback.errors import Refused, Unavailable
from takeback.model.refusals import refusal_from
from takeback.model.scope import UNLIMITED
from takeback.model.shapes import Shape, stored_shape
from takeback.settings import MIB, Settings
from takeback.store import receipts
from takeback.store.flow import Flow
from takeback.store.keys import Keyspace
from takeback.store.recent import Recent
from takeback.store.redirects import until_answered
from takeback.store.scripts import Message, Scripts, unpack
from takeback.transport.command import AsyncTransport, Command, Transport


class ShapeChanged(Exception):
    """The call was compiled for another shape than its app has, and must start again."""


class LocalHost(Protocol):
    """The host of an app, where it runs in this process and can be called directly."""

    @property
    def active(self) -> bool: ...

    def forget_stacks(self) -> None: ...

    async def execute(self, script: str, request: Message) -> Message: ...


class Store:
    """One client's way to what is stored. Its writers, feeds and hosts all share it."""

    def __init__(self, settings: Settings, transport: Transport | AsyncTransport) -> None:
        self.settings = settings
        self.transport = transport
        self.scripts = Scripts(settings, transport.in_memory)
        self.archives = Keyspace(settings.namespace, "@archives")
        self.catalog = Keyspace(settings.namespace, "@apps")
        self.policy_of: dict[str, str | None] = {}
        self.shape_of: dict[str, str] = {}
        """The policy and the shape that each app had last. Every write has them confirmed."""
        self.compiled: dict[tuple[str, str], Any] = {}
        """Archives that were replayed lately, by id and shape."""
        self.copies: Recent[Any] = Recent(128 * MIB)
        """Copies of the large trees that were read lately, by app."""
        self.documents: Recent[tuple[list[Any], bytes]] = Recent(64 * MIB)
        """Recent answers of `get_component_tree`, frozen, each with its tree's version."""
        self.hosts: dict[str, LocalHost] = {}
        self.queue: Any = None
        """Opened on first use, by `jobs.queue_of`."""

    def keyspace(self, app: Any) -> Keyspace:
        return Keyspace.of_app(self.settings.namespace, app)

    def note_shape(self, app: str, text: str | None) -> None:
        if text:
            self.shape_of[app] = text
        else:
            self.shape_of.pop(app, None)

    def unknown_app(self, app: str) -> Refused:
        """What an app outside the caller's scope answers: the same as one that does not exist."""
        return refusal_from({"reason": "unknown-app"}, app, self.settings)

    def run(
        self,
        script: str,
        keyspace: Keyspace,
        request: Message,
        *extra: bytes,
        replicate: bool = False,
    ) -> Flow[Message]:
        """Run a script until it answers or refuses."""
        command = self.scripts[script].command(keyspace, request, *extra, replicate=replicate)

        def attempt() -> Flow[Message]:
            reply: Message = unpack((yield command))
            return reply

        return until_answered(attempt)

    def ask(
        self,
        script: str,
        keyspace: Keyspace,
        request: Message,
        *extra: bytes,
        replicate: bool = False,
    ) -> Flow[Message]:
        """Run a script, and raise its refusal."""
        reply = yield from self.run(script, keyspace, request, *extra, replicate=replicate)
        if "reason" in reply:
            raise refusal_from(reply, keyspace.name, self.settings)
        return reply

    def must_replicate(self, request: Message) -> bool:
        """Whether a request waits for a replica. Only one that writes has an `id`."""
        return self.settings.replicate_every_write and "id" in request

    def list_name(self, app: str) -> Command:
        """Put a name where the sweep and `list_apps` look.

        The sweep removes a name only if its score is unchanged, so a slow sweep cannot remove an
        app that was created again.
        """
        return self.on_catalog(b"ZADD", b"%d" % secrets.randbits(40), app.encode())

    def on_catalog(self, verb: bytes, *args: bytes) -> Command:
        key = self.catalog.prefix + b"names"
        return Command((verb, key, *args), key)


class Call:
    """One tool call. `nonce` is new each time, and names what the call creates."""

    __slots__ = (
        "args",
        "id",
        "is_signed",
        "keyspace",
        "lock_wait",
        "nonce",
        "scope",
        "seen",
        "shape_text",
        "store",
        "tool",
        "within",
        "writer",
    )

    def __init__(
        self,
        store: Store,
        keyspace: Keyspace,
        writer: str,
        tool: str,
        args: Any,
        id: str,
        nonce: str,
    ) -> None:
        self.store = store
        self.keyspace = keyspace
        self.writer = writer
        self.tool = tool
        self.args = args
        self.id = id
        self.nonce = nonce
        self.is_signed = False
        self.scope = UNLIMITED
        self.seen: dict[str, int] | None = None
        self.lock_wait = 0.0
        self.shape_text = store.shape_of.get(keyspace.name, "")
        self.within: str | None = None
        """The transaction of the `with` block that the call is made in."""

    @property
    def shape(self) -> Shape:
        """The app's, as far as this call knows."""
        return stored_shape(self.shape_text)

    def learn_shape(self, reply: Message) -> None:
        """From a reply that tells the app's shape."""
        self.shape_text = reply.get("shape") or ""
        self.store.note_shape(self.keyspace.name, self.shape_text)

    def confirm_shape(self) -> Flow[None]:
        """Start the call again if it guessed the shape wrongly. For when no script has checked."""
        guess = self.shape_text
        reply = yield from self.store.run("app", self.keyspace, {"verb": "describe"})
        if "reason" not in reply:
            self.learn_shape(reply)
        if self.shape_text != guess:
            raise ShapeChanged

    def signed(self, request: Message) -> Message:
        """Add the writer, the request id and a digest of the arguments, to recognise a resend by.

        The arguments must already have been checked to be JSON data.
        """
        self.is_signed = True
        request["writer"] = self.writer
        if self.id == self.nonce:
            request["id"], request["fingerprint"] = self.id, receipts.NO_FINGERPRINT
        else:
            request["id"], request["fingerprint"] = receipts.identify(self.id, self.tool, self.args)
        return request

    def interrupted_by(self, outage: Unavailable) -> Unavailable:
        """The error to raise, which has the id to send the call again with."""
        if self.is_signed and self.id == self.nonce:
            return Unavailable(str(outage), receipts.hand_out(self.id, self.tool, self.args))
        return Unavailable(str(outage), self.id)

    def ask(self, script: str, request: Message) -> Flow[Message]:
        request["writer"] = self.writer
        if host := self.store.hosts.get(self.keyspace.name):
            host.forget_stacks()
        replicate = self.store.must_replicate(request)
        return self.store.ask(script, self.keyspace, request, replicate=replicate)

    def renew(self) -> Flow[Message]:
        """Keep the session alive, for a tool that runs no other script in the app."""
        return self.ask("session", {"verb": "heartbeat", "bare": True})

    def remember(
        self, answer: Message, final: bool = False, needs_app: bool = False
    ) -> Flow[Message]:
        """Store `answer` as this request's receipt.

        Returns the stored receipt with its time, and with `needs_app` a page's `appName`. After a
        resend, that is the first attempt's.
        """
        request = {"verb": "remember", "bare": not needs_app, "answer": answer, "final": final}
        receipt = yield from self.ask("session", self.signed(request))
        if "unlisted" in receipt:
            yield self.store.list_name(self.keyspace.name)
        return receipt
