"""Every fault at every request of every write.

A clean run lists the requests. Each is then spoilt in each way, and what is left must be what a
clean run leaves, or, if the caller was not told that it is done, what no run at all leaves.
"""

import os
import random

import pytest
import uvloop

from takeback.tools.registry import TOOLS
from tests.faults.injection import LATE_FAULTS, Fault
from tests.faults.scenarios import SCENARIOS
from tests.faults.trial import UNKNOWN, Trial, clients_of, comparable

SEED = os.environ.get("FAULTS_SEED", "1")
PAIRS = int(os.environ.get("FAULTS_PAIRS", "4"))
ROUTES = {"sync": "redis", "async": "redis", "mailbox": "hosted", "local": "hosted"}
DISCONNECT = "disconnect", {}

# A request is remembered as long as its session, app or archive, and leaves no key after that. A
# copy that comes later still is a new request. These are the cases in which that shows: each must
# fail, so that the list stays true.
_OUTLIVES_SESSION = {
    "move_component": ("write", "post"),
    "set_instance_properties": ("write", "post"),
    "set in a transaction": ("write", "post"),
    "patch_instance_properties": ("write", "post"),
    "any method": ("post", "method"),
    "begin_transaction": ("begin",),
    "create_checkpoint": ("create",),
    "delete_checkpoint": ("delete",),
}
_OUTLIVES_WHAT_IT_MADE = {
    "save_transaction": "store",
    "save_work": "store",
    "import_archives": "store",
    "create_app": "create",
    "stacks.sweep": "disconnect",
}


def is_forgotten(scenario, route, step, fault):
    if fault is Fault.LAST_COPY and step.request in _OUTLIVES_SESSION.get(scenario.name, ()):
        is_only_redirected = route == "mailbox" and (
            step.request in ("write", "method") or step[1:] == ("create", 1)
        )
        return not (step.party == "caller" and is_only_redirected)
    return fault in LATE_FAULTS and step.request == _OUTLIVES_WHAT_IT_MADE.get(scenario.name)


def faults_at(step, route):
    lost = [Fault.DROP, Fault.LOSE_REPLY, Fault.STOP]
    if route in ("async", "local"):
        # The same flows as on the other two routes, under a driver that can be cancelled.
        return [Fault.CANCEL, Fault.LOSE_REPLY]
    if step.request.startswith("target."):
        # A host sends nothing to its target twice.
        return [*lost, Fault.REFUSE, Fault.BREAK]
    cancel = [Fault.CANCEL] if step.party == "caller" and route == "mailbox" else []
    return [*lost, *cancel, Fault.TWICE, *LATE_FAULTS]


def differences(state, expected):
    parts = [part for part in state if state[part] != expected[part]]
    return f"{', '.join(parts)} wrong\n" + "\n".join(
        f"  {part} is {state[part]}\n  and not {expected[part]}" for part in parts
    )


class Matrix:
    def __init__(self, clients, route, scenario):
        self.route, self.scenario = route, scenario
        self.trial = lambda plan=(): Trial(clients, route, scenario, plan)
        self.random = random.Random(f"{SEED} {route} {scenario.name}")

    async def learn(self):
        async with self.trial() as trial:
            self.never = await trial.state()
            self.answer = await trial.attempt()
            await trial.calm()
            self.steps = trial.injector.steps
            self.once = await trial.state()
            trial.injector.armed, trial.injector.steps = True, []
            self.later_refusals = await trial.work_on()
            self.later_requests = len(trial.injector.steps)
            await trial.calm()
            self.later = await trial.state()
            await trial.perform(DISCONNECT)
            self.last = await trial.state()

    def allowed_unless_retried(self):
        allowed = [self.once, self.never]
        if self.scenario.name.startswith("replay"):
            # The count lies in another cluster slot than the app. Only a retry can make it up.
            allowed.append({**self.once, "archives": self.never["archives"]})
        if self.scenario.name == "any method":
            # It runs at most once, so it is locked and marked as run before it is.
            allowed.append({**self.once, "rings": 0})
            # One that raises is refused, whatever it did first, and a refusal holds no lock.
            allowed.append({**self.once, "locks": self.never["locks"]})
        return allowed

    async def check_loss(self, plan, retry_at_once):
        async with self.trial(plan) as trial:
            answers = [await trial.attempt()]
            while retry_at_once and answers[-1] == UNKNOWN and len(answers) <= len(plan):
                answers.append(await trial.attempt())
            await trial.calm()
            assert trial.injector.struck, "the request was not made"
            if not retry_at_once:
                state = await trial.state()
                assert state in self.allowed_unless_retried(), differences(state, self.once)
                if answers[0] != UNKNOWN and not _is_refusal(answers[0]):
                    assert state["journal"] == self.once["journal"], "done, but not in the journal"
            trial.injector.plan.clear()
            answers.append(await trial.attempt())
            await trial.calm()
            self._check_answers(answers, await trial.state(), plan)
            assert not trial.clients.redis.keys("*:intent"), "an intent is left"

    def _check_answers(self, answers, state, plan):
        final, expected = answers[-1], [self.once]
        reason = final.get("reason") if isinstance(final, dict) else None
        if reason == "target-error" and {Fault.REFUSE, Fault.BREAK} & {*plan.values()}:
            is_method = self.scenario.name == "any method"
            expected = self.allowed_unless_retried() if is_method else [self.never]
        elif reason == "outcome-unknown" and self.scenario.name == "any method":
            expected = [self.once, {**self.once, "rings": 0}]
        elif self.scenario.same_answer:
            assert comparable(final) == comparable(self.answer)
        assert final != UNKNOWN
        if self.scenario.same_answer:
            assert all(answer in (UNKNOWN, final) for answer in answers), answers
        assert state in expected, differences(state, expected[0])

    async def check_copy(self, step, fault):
        async with self.trial({step: fault}) as trial:
            answer = await trial.attempt()
            if answer == UNKNOWN or fault is Fault.DELAY:
                answer = await trial.attempt()
            await trial.calm()
            assert trial.injector.struck, "the request was not made"
            if self.scenario.name == "any method" and answer.get("reason") == "outcome-unknown":
                trial.target.rings = 1
            if fault is Fault.LAST_COPY:
                refusals, expected = await trial.work_on(), self.last
                await trial.perform(DISCONNECT)
                trial.injector.deliver_copies()
            else:
                due_in = self.random.randint(0, 2 * self.later_requests)
                due_in = 10**6 if is_forgotten(self.scenario, self.route, step, fault) else due_in
                refusals, expected = await trial.work_on(due_in), self.later
            state = await trial.state()
            assert state == expected, differences(state, expected)
            assert refusals == self.later_refusals

    async def check_limit(self, step, fault):
        try:
            await self.check_copy(step, fault)
        except AssertionError:
            return
        raise AssertionError("it does no harm now, so take it off the list of limits")

    async def second_fault(self):
        """One fault, and another at a request that follows it, be that in the recovery."""
        first = self.random.choice(self.steps)
        plan = {first: self._loss_at(first)}
        async with self.trial(plan) as trial:
            await trial.attempt()
            await trial.attempt()
            steps = trial.injector.steps
        second = self.random.choice(steps[steps.index(first) + 1 :] or [first])
        return {second: self._loss_at(second), **plan}

    def _loss_at(self, step):
        faults = faults_at(step, self.route)
        return self.random.choice([fault for fault in faults if fault not in LATE_FAULTS])

    async def cases(self):
        for step in self.steps:
            for fault in faults_at(step, self.route):
                plan = {step: fault}
                if fault in LATE_FAULTS:
                    is_limit = is_forgotten(self.scenario, self.route, step, fault)
                    yield plan, (self.check_limit if is_limit else self.check_copy)(step, fault)
                    continue
                yield plan, self.check_loss(plan, retry_at_once=False)
                # Elsewhere nothing goes on between the fault and the retry, however soon it comes.
                if ROUTES[self.route] == "hosted" and fault in _UNANSWERED:
                    yield plan, self.check_loss(plan, retry_at_once=True)
        for _ in range(PAIRS if len(self.steps) > 1 else 0):
            plan = await self.second_fault()
            yield plan, self.check_loss(plan, retry_at_once=True)


_UNANSWERED = (Fault.LOSE_REPLY, Fault.CANCEL)


def _is_refusal(answer):
    return isinstance(answer, dict) and not answer["ok"]


@pytest.mark.parametrize(
    ("route", "scenario"),
    [
        pytest.param(route, scenario, id=f"{route}-{scenario.name}")
        for route, place in ROUTES.items()
        for scenario in SCENARIOS
        if place in scenario.places
    ],
)
def test_a_write_happens_once_or_not_at_all(server, route, scenario, monkeypatch):
    monkeypatch.setattr("takeback.hosting.host._PAUSE", 0.001)

    async def broken_rules():
        async with clients_of(server) as clients:
            matrix, broken = Matrix(clients, route, scenario), []
            await matrix.learn()
            assert matrix.steps
            assert (matrix.once != matrix.never) == scenario.changes
            async for plan, check in matrix.cases():
                try:
                    await check
                except AssertionError as error:
                    faults = ", and ".join(f"{step} {fault}" for step, fault in plan.items())
                    broken.append(f"When {faults}: {error}")
            return broken

    if broken := uvloop.run(broken_rules()):
        pytest.fail("\n".join(broken), pytrace=False)


def test_every_writing_tool_has_a_scenario():
    covered = {scenario.call[0] for scenario in SCENARIOS if not callable(scenario.call)}
    assert covered == {name for name, tool in TOOLS.items() if tool.tier != "read"}
