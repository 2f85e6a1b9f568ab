"""One call on an `AtomicTarget`: one batch in the tree, and then one commit in Redis.

The script rehearses the call on a survey of the tree. The tree checks that survey again, writes
and reads back in one step. The script then runs the call once more, for good. If it does not, as
after a crash, the tree takes the batch back.

In a burst of calls by one writer the rehearsal is left out, where it could not refuse.
"""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field

from takeback.errors import Refused, Unavailable
from takeback.hosting.atomic_target import Applied, AtomicTarget, Batch, Step
from takeback.hosting.attempt import Attempt, Leaseholder
from takeback.hosting.facts import question_for
from takeback.hosting.steps import corrections_of, expectation_of, inverse_of, op_of, step_of
from takeback.hosting.target import Question
from takeback.model.names import new_nonce
from takeback.model.ops import Method, NewOp, Op, PatchRequest, Remove, Set, with_ids
from takeback.settings import Settings
from takeback.store.codec import decode_ops, encode_ops
from takeback.store.scripts import Message

_MOST_TRIES = 8
_LONGEST_PAUSE_IN_A_BURST = 1.0
_MOST_GUESSES = 100
# A request with any other field may be refused for a reason that only the script knows.
_PLAIN_FIELDS = frozenset(
    {
        "writer",
        "id",
        "fingerprint",
        "nonce",
        "attempt",
        "name",
        "meta",
        "within",
        "shape",
        "patient",
    }
)
_GUARDS = frozenset({"basedOn", "seen", "unchangedSince", "vetted"})


class _OutdatedPlanError(Exception):
    """The tree has changed since it planned the call."""


@dataclass
class Guess:
    """What an undo would do, if this transaction of sets is still on top of the stack."""

    tx_id: str
    steps: list[Step]
    question: Question


@dataclass
class Burst:
    """What a host knows after a commit at which no other writer held a lock.

    Locks are only taken through the host, so that holds until another writer's call.
    """

    writer: str | None = None
    until: float = 0
    room: int = 0
    """For ops in the writer's open transaction, or in a new one."""
    guesses: list[Guess] = field(default_factory=list)

    def end(self) -> None:
        self.writer = None
        self.guesses.clear()

    def go_on(self, writer: str, room: int, settings: Settings) -> None:
        pause = min(_LONGEST_PAUSE_IN_A_BURST, settings.transaction_timeout, settings.session_ttl)
        self.writer, self.room, self.until = writer, room, time.monotonic() + pause / 2


class BatchAttempt(Attempt):
    def __init__(
        self,
        host: Leaseholder,
        script: str,
        request: Message,
        deadline: int | None,
        target: AtomicTarget,
        burst: Burst,
    ) -> None:
        super().__init__(host, script, request, deadline)
        self._target = target
        self._burst = burst
        self._origins: list[int] = []
        """Where the tree has planned the call, the caller's op that each op stands for."""
        self._expected: dict[int, Message] = {}
        """By the number of a planned op, the values that it was made from."""
        self._result: Message = {}

    async def _run(self) -> Message | Awaitable[Message]:
        script, wires = self._script, self._wires
        for _ in range(_MOST_TRIES):
            try:
                return await self._plan_and_run()
            except _OutdatedPlanError:
                self._script, self._wires = script, wires
                self._origins, self._expected, self._result = [], {}, {}
        raise self._kept_changing()

    def _kept_changing(self) -> Unavailable:
        return Unavailable(f"{self._host.app!r} kept changing just where the call would write.")

    def _may_hurry(self) -> bool:
        """Whether the call goes on with a burst. If it does not, the burst ends."""
        request, burst = self._request, self._burst
        if burst.writer != request["writer"] or time.monotonic() > burst.until:
            burst.end()
            return False
        # Only a call from this process, under an id that was made for it, cannot be a resend.
        is_first_send = self._deadline is None and request.get("id") == request["nonce"]
        others = (request[name] for name in request.keys() - _PLAIN_FIELDS)
        return is_first_send and all(each is None or each is False for each in others)

    async def _plan_and_run(self) -> Message | Awaitable[Message]:
        may_hurry = self._may_hurry()
        if self._wires is None:
            if may_hurry and self._script == "undo" and (reply := await self._undo_by_guess()):
                return reply
            recorded = await self._peek()
            return recorded if isinstance(recorded, dict) else await self._rehearse_first(recorded)

        ops = decode_ops(self._wires)
        self._give_tokens(ops)
        is_planned = self._script == "replay" or self._request.get("planned")
        steps = [] if is_planned else [step_of(op) for op in ops]
        if any(map(self._target.may_plan, steps)):
            ops = await self._planned(ops, steps)
            steps = [step_of(op) for op in ops]
        if ops and isinstance(ops[0], Method):
            started = await self._start_method(ops[0])
            await asyncio.sleep(0)  # so that it reaches the tree before any later call
            return started
        self._wires = encode_ops(ops)
        is_plain = self._script == "write" and not any(isinstance(op, PatchRequest) for op in ops)
        reply = await self._write_first(ops, steps) if may_hurry and is_plain else None
        reply = reply or await self._rehearse_first(ops, is_blind=is_plain)
        for located in (reply, *reply.get("conflicts", ())) if self._origins else ():
            if "opIndex" in located:
                located["opIndex"] = self._origins[located["opIndex"]]
        return reply | self._result if "txId" in reply else reply

    async def _planned(self, ops: list[Op], steps: list[Step]) -> list[Op]:
        planned: list[Op] = []
        for number, plan in enumerate(await self._target.plan(steps)):
            op, step = ops[number], steps[number]
            instead = plan["steps"] if plan else [step]
            for at, each in enumerate(instead, len(planned)):
                if "expect" in each:
                    self._expected[at] = each["expect"]
            planned += [op if each == step else op_of(each, self._reader) for each in instead]
            self._origins += [number] * len(instead)
            if plan and isinstance(op, Method):
                self._script = "write"
                self._result = {"result": self._reader.encode(plan.get("result"), "result")}
        return planned

    async def _write_first(self, ops: Sequence[NewOp], steps: list[Step]) -> Message | None:
        """None if the tree turns it down, so that the script words the refusal."""
        # A new component may end the life of a removed one, which no refusal could then revive.
        if len(ops) > self._burst.room or {"insert", "remove"} <= {step["kind"] for step in steps}:
            return None
        question = question_for(ops, checks_locks=False)
        try:
            applied = await self._apply(steps, question, if_unchanged=False)
        except Refused:
            return None
        return applied and await self._commit(steps, applied, question)

    async def _undo_by_guess(self) -> Message | None:
        if not self._burst.guesses:
            return None
        guess = self._burst.guesses[-1]
        applied = await self._apply(guess.steps, guess.question, if_unchanged=False)
        if applied is None:
            return None
        self._request["expect"] = f"{guess.tx_id}/{len(guess.steps)}"
        return await self._commit(guess.steps, applied, guess.question)

    async def _rehearse_first(self, ops: Sequence[NewOp], is_blind: bool = False) -> Message:
        """A call that `is_blind` does not depend on what it finds."""
        request = self._request
        question = question_for([with_ids(op, request.get("idMap", {})) for op in ops])
        is_blind = (is_blind or request.get("force", False)) and _GUARDS.isdisjoint(request)
        is_new = self._wires is not None
        for tries in range(_MOST_TRIES):
            found = await self._target.survey(question)
            facts = self._reader.facts_from(found)
            # Only the tree knows the side effects of one op on the next, so at first it compares
            # what those may change. If something differs there, the script must say how.
            defers = not (tries or is_new or any(map(request.get, ("skip", "force", "dry"))))
            request["judgesAll"] = tries > 0 or request.get("skip", False)
            request["defersValues"] = defers and len(ops) > 1 and bool(facts["reaches"])
            rehearsed = await self._ask(mode="rehearse", ops=self._wires, facts=facts)
            if "applied" not in rehearsed or request.get("dry"):
                return rehearsed
            steps = [step_of(op, is_new) for op in decode_ops(rehearsed["applied"])]
            for op, step in zip(ops, steps, strict=True) if defers else ():
                if isinstance(op, Remove) or (isinstance(op, Set) and request["defersValues"]):
                    step["expect"] = expectation_of(op)
            must_match = not is_blind or any(isinstance(op, PatchRequest) for op in ops)
            if applied := await self._apply(steps, question, must_match):
                applied.setdefault("found", found)
                return await self._commit(steps, applied, question)
        raise self._kept_changing()

    async def _apply(
        self, steps: list[Step], question: Question, if_unchanged: bool
    ) -> Applied | None:
        request, host = self._request, self._host
        host.require_lease()
        for at, expected in self._expected.items():
            steps[at]["expect"] = expected
        note = {"attempt": request["attempt"], "writer": request["writer"], "epoch": host.epoch}
        batch = Batch(steps=steps, question=question, ifUnchanged=if_unchanged, note=note)
        self.is_unrecorded = True
        try:
            applied = await self._target.apply(batch)
        except Unavailable:
            raise
        except Exception:
            self.is_unrecorded = False
            raise
        self.is_unrecorded = applied is not None
        if applied is None and self._expected:
            raise _OutdatedPlanError
        return applied

    async def _commit(self, steps: list[Step], applied: Applied, question: Question) -> Message:
        burst, writer, outcomes = self._burst, self._request["writer"], applied["outcomes"]
        reply = await self._ask(
            mode="commit",
            ops=self._wires,
            facts=self._reader.facts_from(applied["found"]),
            corrections=corrections_of(steps, outcomes, applied["found"], self._reader),
            isAlone=burst.writer == writer,
        )
        # Another attempt's receipt means that this was a resend.
        if reply.pop("attempt", None) != self._request["attempt"]:
            burst.end()
            return reply
        self.is_unrecorded = False
        kinds = {step["kind"] for step in steps}
        self._host.keeps_subtrees |= "remove" in kinds
        if "room" not in reply:
            burst.end()
            return reply
        burst.go_on(writer, reply.pop("room"), self._reader.settings)
        if self._script == "undo" and burst.guesses and burst.guesses[-1].tx_id == reply["txId"]:
            burst.guesses.pop()
        elif self._script == "write" and kinds == {"set"} and not reply.pop("isOpen", False):
            inverse = list(map(inverse_of, reversed(steps), reversed(outcomes)))
            burst.guesses.append(Guess(reply["txId"], inverse, question))
            del burst.guesses[:-_MOST_GUESSES]
        else:
            burst.guesses.clear()
        return reply


async def settle_latest_batch(host: Leaseholder, target: AtomicTarget) -> None:
    """Have the tree take its latest batch back, unless Redis has recorded that."""
    note = await target.latest_note()
    if note is None or note["epoch"] != host.epoch:  # else the app has been deleted since
        return
    batch = {"attempt": note["attempt"], "writer": note["writer"]}
    verdict = await host.script("salvage", batch)
    if "isRecorded" not in verdict:
        raise Unavailable(f"The host of {host.app!r} has lost its lease.")
    if verdict["isRecorded"] or (stranded := await target.take_back()) is None:
        return
    steps, reader = stranded["steps"], host.reader
    request = {
        **batch,
        "txId": f"tx-{new_nonce()}",
        "ops": encode_ops(op_of(step, reader) for step in steps),
        "facts": reader.facts_from(stranded["found"]),
        "corrections": corrections_of(steps, stranded["outcomes"], stranded["found"], reader),
    }
    await host.script("salvage", request)
