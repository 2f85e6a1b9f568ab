"""What all ways of running a call on a hosted tree have in common."""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Protocol

from takeback.errors import Refused, Unavailable
from takeback.hosting.facts import Reader
from takeback.model.ops import Method, NewOp, SubtreeOp
from takeback.model.refusals import as_reply
from takeback.store.codec import WireOp, decode_ops, encode_ops
from takeback.store.scripts import Message


class Leaseholder(Protocol):
    """What an attempt needs of its host."""

    app: str
    epoch: str
    reader: Reader
    keeps_subtrees: bool
    running_methods: dict[str, asyncio.Task[Message]]
    """By attempt."""

    def require_lease(self) -> None: ...

    async def script(self, name: str, request: Message, *extra: bytes) -> Message: ...


def target_refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    return Refused(
        "target-error", f"The app turned the call down: {str(error)[:1000] or repr(error)}"
    )


class Attempt(ABC):
    def __init__(
        self, host: Leaseholder, script: str, request: Message, deadline: int | None
    ) -> None:
        self._host = host
        self._reader = host.reader
        self._script = script
        self._deadline = deadline
        self._request: Message = {**request, "attempt": os.urandom(6).hex()}
        self._wires: list[WireOp] | None = self._request.pop("ops", None)
        self.is_unrecorded = False
        """The target may have been changed, and Redis has not recorded that."""

    @abstractmethod
    async def _run(self) -> Message | Awaitable[Message]: ...

    async def run(self) -> Message | Awaitable[Message]:
        """The script's reply, or a method that is still running and will give it."""
        if "decline" in self._request:
            return await self._ask(ops=[])
        try:
            return await self._run()
        except Unavailable:
            raise
        except Exception as error:
            return await self._ask(ops=[], decline=as_reply(target_refusal(error)))

    async def _ask(self, **fields: object) -> Message:
        # Once the target has been touched, the call runs to its end.
        deadline = None if self.is_unrecorded else self._deadline
        request = {**self._request, "deadline": deadline, **fields}
        return await self._host.script(self._script, request)

    async def _peek(self) -> list[NewOp] | Message:
        """The ops that an undo, a redo, a rollback or a revert would run, or its refusal."""
        peeked = await self._ask(mode="peek")
        if "applied" not in peeked:
            return peeked
        self._request["expect"] = peeked["expect"]
        return decode_ops(peeked["applied"])

    def _give_tokens(self, ops: list[NewOp]) -> None:
        for at, op in enumerate(ops):
            if isinstance(op, SubtreeOp):
                op.token = f"{self._request['nonce']}/{at}"

    async def _start_method(self, op: Method) -> Message | asyncio.Task[Message]:
        facts = await self._reader.facts([op])
        # The app as a whole is no component, and a lock on it would protect nothing.
        is_lockless = op.id == self._host.app
        admitted = await self._ask(ops=encode_ops([op]), facts=facts, lockless=is_lockless)
        running, attempt = self._host.running_methods, self._request["attempt"]
        if admitted.get("attempt") != attempt:  # a refusal, or a resend
            return running.get(admitted.get("attempt", ""), admitted)
        self._host.require_lease()
        task = running[attempt] = asyncio.create_task(self._call(op, admitted["wasHeld"]))
        task.add_done_callback(lambda _: running.pop(attempt).cancelled() or task.exception())
        return task

    async def _call(self, op: Method, was_held: bool) -> Message:
        method, args = json.loads(op.call)
        request = {**self._request, "verb": "remember", "final": True}
        try:
            result = await self._reader.target.call_method(op.id, method, args)
            answer = {"result": self._reader.encode(result, "result")}
            request["unrecorded"] = {"id": op.id, "method": method}
        except Unavailable:
            raise
        except Exception as error:
            answer, request["unlock"] = as_reply(target_refusal(error)), not was_held and op.id
        await self._host.script("session", {**request, "answer": answer})
        return answer
