"""One write on a hosted tree: what `change.lua` does at once in Redis, in stages.

The script still decides everything. For each step it gets the facts just read from the target,
admits the step and notes it as intent; only then is the target touched. The finish records the
transaction and clears the intent in one go, so intent that is left over is taken back.
"""

import json
import os
import time
from typing import Any, Protocol

from takeback.errors import Refused, Unavailable
from takeback.hosting.effects import perform, steps_of
from takeback.hosting.facts import Reader
from takeback.model.ops import Method, Remove, SubtreeOp, TreeOp, with_ids
from takeback.model.refusals import as_reply
from takeback.store.codec import WireOp, decode_op, decode_ops, encode_ops
from takeback.store.scripts import Message

# Seconds. People go on editing the tree while Redis stalls or fails over.
_FACTS_GO_STALE = 0.25


class Leaseholder(Protocol):
    """What an execution needs of its host."""

    reader: Reader
    keeps_subtrees: bool

    def require_lease(self) -> None: ...

    async def script(self, name: str, request: Message, *extra: bytes) -> Message: ...


def target_refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    return Refused(
        "target-error", f"The app turned the call down: {str(error)[:1000] or repr(error)}"
    )


class Execution:
    def __init__(self, host: Leaseholder, request: Message, deadline: int | None) -> None:
        self._host = host
        self._reader = host.reader
        self._deadline = deadline
        self._request: Message = {**request, "attempt": os.urandom(6).hex()}
        self._wires: list[WireOp] | None = self._request.pop("ops", None)
        self.steps: list[list[TreeOp]] = []
        """Those that have been admitted, until the transaction is recorded."""
        self.performed = 0

    async def _ask(self, **fields: Any) -> Message:
        # Once the target has been touched, the call runs to its end.
        deadline = None if self.steps else self._deadline
        return await self._host.script("change", {**self._request, "deadline": deadline, **fields})

    async def run(self) -> Message:
        if "decline" in self._request:
            return await self._ask(ops=[])
        try:
            if self._request["verb"] == "method":
                return await self._call_method()
            return await self._write()
        except Unavailable:
            raise
        except Exception as error:
            return await self._ask(ops=[], decline=as_reply(target_refusal(error)))

    async def _write(self) -> Message:
        request = self._request
        if self._wires is None:
            peeked = await self._ask(mode="peek")
            if "applied" not in peeked:
                return peeked
            ops, request["expect"] = decode_ops(peeked["applied"]), peeked["expect"]
        else:
            ops = decode_ops(self._wires)
            for at, op in enumerate(ops):
                if isinstance(op, SubtreeOp):
                    op.token = f"{request['nonce']}/{at}"

        steps, id_map = steps_of(ops), request.pop("idMap", None)
        if len(steps) > 1 or id_map is not None or request.get("dry"):
            facts = await self._reader.facts(
                [with_ids(op, id_map) for op in ops] if id_map else ops
            )
            rehearsed = await self._ask(
                mode="rehearse", ops=encode_ops(ops), facts=facts, idMap=id_map
            )
            if "applied" not in rehearsed or request.get("dry"):
                return rehearsed
            if id_map is not None:
                steps, id_map = steps_of(decode_ops(rehearsed["applied"])), dict(rehearsed["idMap"])

        applied: list[TreeOp] = []
        for step in steps:
            admitted = await self._admit(step, len(applied))
            if "applied" not in admitted:
                return admitted
            self.steps.append(decode_ops(admitted["applied"]))
            self._host.require_lease()
            await perform(self._reader, self.steps[-1])
            self.performed += 1
            applied += self.steps[-1]

        for op in applied:
            if isinstance(op, Remove):
                self._host.keeps_subtrees = True
                if request["verb"] == "undo":
                    op.seen = op.nodes  # what a redo will bring back
        finished = await self._ask(mode="finish", ops=encode_ops(applied), idMap=id_map)
        if "txId" in finished and "reason" not in finished:
            self.steps = []
        return finished

    async def _admit(self, step: list[TreeOp], offset: int) -> Message:
        number = len(self.steps) + 1
        if isinstance(step[0], Remove):
            await self._reader.target.prepare_to_remove()
        facts = await self._reader.facts(step)
        while True:
            read_at = time.monotonic()
            admitted = await self._ask(
                mode="step",
                ops=encode_ops(step),
                facts=facts,
                step=number,
                previous=encode_ops(self.steps[-1]) if self.steps else None,
                offset=offset,
            )
            if "applied" not in admitted or time.monotonic() - read_at < _FACTS_GO_STALE:
                return admitted
            admitted_on, facts = facts, await self._reader.facts(step)
            if facts == admitted_on:
                return admitted
            await self._host.script("host", {"verb": "retreat", "step": number})

    async def _call_method(self) -> Message:
        assert self._wires is not None
        op: Method = decode_op(self._wires[0])
        admitted = await self._ask(ops=self._wires, facts=await self._reader.facts([op]))
        if admitted.get("attempt") != self._request["attempt"]:
            return admitted
        self._host.require_lease()
        unlock = None
        try:
            result = await self._reader.target.call_method(op.id, *json.loads(op.call))
            answer = {"result": self._reader.encode(result, "result")}
        except Unavailable:
            raise
        except Exception as error:
            answer, unlock = as_reply(target_refusal(error)), not admitted["wasHeld"] and op.id
        request = {**self._request, "verb": "remember", "answer": answer, "final": True}
        await self._host.script("session", {**request, "unlock": unlock})
        return answer
