"""The request id that an outage hands out, where the caller chose none."""

import pytest

import takeback
from tests.support.world import APP, TREE


class Cut:
    """A connection that breaks before a command arrives, or just after."""

    def __init__(self, transport, arrives):
        self.transport, self.arrives = transport, arrives

    def send(self, command):
        if self.arrives:
            self.transport.send(command)
        raise takeback.Unavailable("The connection broke.")


def interrupted_create(client, arrives):
    client.create_app(APP, TREE)
    writer = client.writer(APP, "a", "1")
    writer.transport = Cut(writer.transport, arrives)
    with pytest.raises(takeback.Unavailable) as outage:
        writer.create_component("right", {"ntype": "label", "text": "Sale"})
    return outage.value.request_id


@pytest.mark.parametrize("arrives", [True, False])
def test_the_write_is_applied_once_however_often_it_is_resent(client, arrives):
    request_id = interrupted_create(client, arrives)
    writer = client.writer(APP, "a", "1")
    first = writer.create_component(
        "right", {"text": "Sale", "ntype": "label"}, request_id=request_id
    )
    again = writer.create_component(
        "right", {"ntype": "label", "text": "Sale"}, request_id=request_id
    )
    assert first == again
    assert [each.tx_id for each in writer.list_transactions().committed] == [first.tx_id]


@pytest.mark.parametrize("arrives", [True, False])
def test_the_id_serves_one_write_only(client, arrives):
    request_id = interrupted_create(client, arrives)
    writer = client.writer(APP, "a", "1")

    def create(text):
        args = {"parentId": "right", "config": {"ntype": "label", "text": text}}
        return writer.call("create_component", args, request_id=request_id).get("reason")

    expected = ["request-id-reused", None] if arrives else [None, "request-id-reused"]
    assert [create("Other"), create("Sale")] == expected


def test_a_bare_stack_s_call_can_be_resent(client):
    who, stacks = {"agentId": "a", "sessionId": "1"}, client.stacks("notes")
    stacks.transport = Cut(stacks.transport, arrives=True)
    with pytest.raises(takeback.Unavailable) as outage:
        stacks.begin(who, "one")
    answer = client.stacks("notes").begin(who, "one", request_id=outage.value.request_id)
    assert (answer.ok, answer.reason) == (True, None)


def test_a_caller_s_own_ids_are_not_taken_for_ones_that_were_handed_out(client):
    client.create_app(APP, TREE)
    writer, run = client.writer(APP, "a", "1"), "0123456789abcdef0123"
    made = [
        writer.create_component("right", {"ntype": "label"}, request_id=f"{run}.{step:012d}").id
        for step in (1, 2)
    ]
    assert made[0] != made[1]
