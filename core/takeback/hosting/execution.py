"""One write on a hosted tree: in the stages that `lua/change/stages.lua` describes.

The script still decides everything. For each step it gets the facts just read from the target,
admits the step and notes it as intent; only then is the target touched. The finish records the
transaction and clears the intent in one go, so intent that is left over is taken back.
"""

import json
import os
import time
from itertools import accumulate
from typing import Any, Protocol

from takeback.errors import Refused, Unavailable
from takeback.hosting.effects import perform, steps_of
from takeback.hosting.facts import Reader
from takeback.model.ops import Method, NewOp, Remove, SubtreeOp, TreeOp, with_ids
from takeback.model.refusals import as_reply
from takeback.model.values import Json
from takeback.store.codec import WireOp, decode_op, decode_ops, encode_ops
from takeback.store.scripts import Message

# Seconds. People go on editing the tree while Redis stalls or fails over.
_FACTS_GO_STALE = 0.25
_NOTHING = {"stamps": {}, "positions": {}, "leftOut": [], "components": 0}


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


class Carried:
    """What the steps so far have changed beside the tree. The finish stores it."""

    def __init__(self) -> None:
        self._by_id: dict[str, Json] = {"stamps": {}, "positions": {}}
        self._lists: dict[str, list[Any]] = {"obstacles": [], "leftOut": []}
        self._components = 0

    def add(self, carry: Message) -> None:
        for name, values in self._by_id.items():
            values.update(carry[name])
        for name, items in self._lists.items():
            items += carry[name]
        self._components += carry["components"]

    def for_step(self, facts: Message) -> Message:
        """Only what bears on these facts, so that a long call does not cost its length squared."""
        ids = set(facts["parents"]).union(*facts["children"].values())
        by_id = {
            name: {key: values[key] for key in values.keys() & ids}
            for name, values in self._by_id.items()
        }
        return {**by_id, "components": self._components}

    def for_finish(self) -> Message:
        return {**self._by_id, **self._lists, "components": self._components}


class Execution:
    def __init__(
        self, host: Leaseholder, script: str, request: Message, deadline: int | None
    ) -> None:
        self._host = host
        self._reader = host.reader
        self._script = script
        self._deadline = deadline
        self._request: Message = {**request, "attempt": os.urandom(6).hex()}
        self._wires: list[WireOp] | None = self._request.pop("ops", None)
        self._carried = Carried()
        self.steps: list[list[TreeOp]] = []
        """Those that have been admitted, until the transaction is recorded."""
        self.performed = 0

    async def _ask(self, **fields: Any) -> Message:
        # Once the target has been touched, the call runs to its end.
        deadline = None if self.steps else self._deadline
        request = {**self._request, "deadline": deadline, **fields}
        return await self._host.script(self._script, request)

    async def run(self) -> Message:
        if "decline" in self._request:
            return await self._ask(ops=[])
        try:
            return await (self._call_method() if self._script == "method" else self._write())
        except Unavailable:
            raise
        except Exception as error:
            return await self._ask(ops=[], decline=as_reply(target_refusal(error)))

    async def _write(self) -> Message:
        request = self._request
        ops: list[NewOp]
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

        steps, is_replay = steps_of(ops), self._script == "replay"
        if len(steps) != 1 or is_replay or request.get("dry"):
            facts = await self._reader.facts([with_ids(op, request.get("idMap", {})) for op in ops])
            rehearsed = await self._ask(mode="rehearse", ops=encode_ops(ops), facts=facts)
            if "applied" not in rehearsed or request.get("dry"):
                return rehearsed
            request.pop("vetted", None)  # it is the digest of the whole call
            if is_replay:
                steps = steps_of(decode_ops(rehearsed["applied"]))
                request |= {"idMap": dict(rehearsed["idMap"]), "resolved": True}
                self._carried.add({**_NOTHING, "obstacles": rehearsed.get("conflicts", [])})

        applied: list[TreeOp] = []
        for step, offset in zip(steps, accumulate(map(len, steps), initial=0), strict=False):
            admitted = await self._admit(step, offset)
            if "applied" not in admitted:
                return admitted
            applied += await self._perform(admitted)
        carried = self._carried.for_finish()
        finished = await self._ask(mode="finish", ops=encode_ops(applied), carried=carried)
        if "txId" in finished and "reason" not in finished:
            self.steps = []
        return finished

    async def _perform(self, admitted: Message) -> list[TreeOp]:
        """Change the target. Returns the ops to record, in which a patch is a patch again."""
        self._carried.add(admitted["carry"])
        effects: list[TreeOp] = decode_ops(admitted["applied"])
        if effects:
            self.steps.append(effects)
            self._host.require_lease()
            await perform(self._reader, effects)
            self.performed += 1
            self._host.keeps_subtrees |= any(isinstance(op, Remove) for op in effects)
        patches = {index: decode_op(wire) for index, wire in admitted["patches"]}
        return [patches.get(index, effect) for index, effect in enumerate(effects)]

    async def _admit(self, step: list[NewOp], offset: int) -> Message:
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
                carried=self._carried.for_step(facts),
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
        if "result" in answer:
            request["unrecorded"] = {"id": op.id, "method": json.loads(op.call)[0]}
        await self._host.script("session", {**request, "unlock": unlock})
        return answer
