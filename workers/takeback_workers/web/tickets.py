"""Tickets for event streams.

A browser's `EventSource` cannot send a header, and a token in an address would end up in logs. A
ticket only reads one app's events, and is forgotten soon after its last stream has closed. Redis
keeps its hash, so it works on every node.
"""

import hashlib
import json
import secrets
from contextlib import suppress

from takeback import Refused, Scope
from takeback.aio import AsyncClient
from takeback.internal import Command, Keyspace
from takeback_workers.web.tokens import Caller, InvalidToken

IDLE_SECONDS = 300


class Tickets:
    def __init__(self, client: AsyncClient) -> None:
        self._transport = client.transport
        self._prefix = Keyspace(client.settings.namespace, "@tickets").prefix

    async def issue(self, caller: Caller, app: str) -> str:
        ticket = secrets.token_urlsafe(24)
        key, grant = self._key(ticket), json.dumps([caller.agent_id, app, caller.expires_at])
        command = (b"SET", key, grant.encode(), b"EX", b"%d" % IDLE_SECONDS)
        await self._transport.send(Command(command, key, replicate=True))
        return ticket

    async def redeem(self, ticket: str) -> Caller:
        key = self._key(ticket)
        if grant := await self._transport.send(Command((b"GET", key), key)):
            agent_id, app, expires_at = json.loads(grant)
            with suppress(InvalidToken):
                scope = Scope(read_only=True).only(app)
                return Caller(agent_id, scope, expires_at).require_unexpired()
        raise Refused("unauthenticated", "The ticket has expired. POST /events/tickets makes one.")

    async def renew(self, ticket: str) -> None:
        key = self._key(ticket)
        await self._transport.send(Command((b"EXPIRE", key, b"%d" % IDLE_SECONDS), key))

    def _key(self, ticket: str) -> bytes:
        return self._prefix + hashlib.sha256(ticket.encode()).hexdigest().encode()
