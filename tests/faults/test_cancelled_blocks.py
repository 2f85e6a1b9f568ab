"""A `transaction` block that is cancelled leaves nothing open for later writes to join."""

import pytest
import uvloop

from tests.faults.injection import Fault
from tests.faults.scenarios import Scenario
from tests.faults.trial import Trial, clients_of
from tests.support.world import APP


async def block(client, _):
    writer = client.writer(APP, "a", "1")
    async with writer.transaction("work"):
        await writer.set_instance_properties("one", {"x": 1})
        await writer.remove_component("two")


@pytest.mark.parametrize("route", ["async", "mailbox", "local"])
def test_a_cancelled_block_is_committed_or_rolled_back(server, route):
    async def outcome(clients, plan):
        async with Trial(clients, route, Scenario("block", block), plan) as trial:
            before = await trial.state()
            await trial.attempt()
            await trial.calm()
            return trial.injector.steps, before, await trial.state()

    async def story():
        async with clients_of(server) as clients:
            steps, never, once = await outcome(clients, {})
            for step in steps:
                *_, state = await outcome(clients, {step: Fault.CANCEL})
                assert state["stacks"]["open"] is None, step
                left = state["tree"], state["stacks"]
                assert left in [(each["tree"], each["stacks"]) for each in (never, once)], step

    uvloop.run(story())
