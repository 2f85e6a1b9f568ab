"""One call on a `Target`, in the steps that `lua/change/stages.lua` describes.

The script still decides everything. For each step it gets the facts just read from the target,
admits the step and notes it as intent; only then is the target touched. The finish records the
transaction and clears the intent in one go, so intent that is left over is taken back.
"""

import time
from itertools import accumulate
from typing import Any

from takeback.hosting.attempt import Attempt, Leaseholder
from takeback.hosting.effects import perform, steps_of
from takeback.hosting.target import Target
from takeback.model.ops import Insert, NewOp, Remove, TreeOp, with_ids
from takeback.model.refusals import invalid
from takeback.model.shapes import is_entry
from takeback.model.values import Json
from takeback.store.codec import decode_op, decode_ops, encode_ops
from takeback.store.scripts import Message

# Seconds. People go on editing the tree while Redis stalls or fails over.
_FACTS_GO_STALE = 0.25
_NOTHING = {"stamps": {}, "positions": {}, "leftOut": [], "components": 0}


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


class StepwiseAttempt(Attempt):
    def __init__(
        self, host: Leaseholder, script: str, request: Message, deadline: int | None, target: Target
    ) -> None:
        super().__init__(host, script, request, deadline)
        self._target = target
        self._carried = Carried()
        self.steps: list[list[TreeOp]] = []
        """Those that have been admitted, until the transaction is recorded."""
        self.performed = 0

    async def _run(self) -> Message:
        if self._wires is None:
            recorded = await self._peek()
            return recorded if isinstance(recorded, dict) else await self._write(recorded)
        ops = decode_ops(self._wires)
        if self._script == "method":
            started = await self._start_method(ops[0])
            return started if isinstance(started, dict) else await started
        for op in ops:
            if isinstance(op, Insert) and any(map(is_entry, op.nodes[::3])):
                raise invalid("items", "this app takes only components' configs")
        self._give_tokens(ops)
        return await self._write(ops)

    async def _write(self, ops: list[NewOp]) -> Message:
        request = self._request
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
            self.steps, self.is_unrecorded = [], False
        return finished

    async def _perform(self, admitted: Message) -> list[TreeOp]:
        """Change the target. Returns the ops to record, in which a patch is a patch again."""
        self._carried.add(admitted["carry"])
        effects: list[TreeOp] = decode_ops(admitted["applied"])
        if effects:
            self.steps.append(effects)
            self.is_unrecorded = True
            self._host.require_lease()
            await perform(self._target, self._reader, effects)
            self.performed += 1
            self._host.keeps_subtrees |= any(isinstance(op, Remove) for op in effects)
        patches = {index: decode_op(wire) for index, wire in admitted["patches"]}
        return [patches.get(index, effect) for index, effect in enumerate(effects)]

    async def _admit(self, step: list[NewOp], offset: int) -> Message:
        number = len(self.steps) + 1
        if isinstance(step[0], Remove):
            await self._target.prepare_to_remove()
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
