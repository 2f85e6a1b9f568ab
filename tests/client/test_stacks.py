"""The bare stack authority."""

import pytest
import redis

import takeback

WHO = {"agentId": "a", "sessionId": "1"}


def op(number, **changes):
    return {
        "sequenceId": f"s{number}",
        "originWriter": {"agentId": "someone", "sessionId": "else"},
        "targetSubtreePath": ["root", "n"],
        "forward": {"tool": "set", "args": {"v": [{}, [], None, 1.0, 2**63]}},
        "reverse": {"tool": "set", "args": {"v": number}},
        "label": f"set {number}",
        **changes,
    }


@pytest.fixture
def stacks(url, namespace):
    caps = {"max_stack_depth": 2, "max_ops_per_transaction": 2, "max_label_chars": 10}
    sizes = {"max_op_payload_bytes": 100, "max_reverse_payload_bytes": 200}
    with takeback.connect(url, namespace=namespace, **caps, **sizes) as client:
        yield client.stacks("no app needed")


def commit(stacks, tx_id, *ops):
    assert stacks.begin(WHO, tx_id)
    assert all(stacks.record(WHO, tx_id, each) for each in ops)
    return stacks.commit(WHO, tx_id)


def test_undo_gives_whole_ops_last_first_and_redo_in_order(stacks):
    commit(stacks, "t", op(1), op(2))
    assert stacks.undo(WHO).model_dump(by_alias=True) == {"txId": "t", "reverseOps": [op(2), op(1)]}
    assert stacks.undo(WHO).model_dump(by_alias=True) == {"txId": None, "reverseOps": None}
    undone = {"txId": "t", "status": "undone", "ops": [op(1), op(2)]}
    assert stacks.stack_of(WHO).model_dump() == {
        "open": None,
        "committed": [],
        "redo": [{"tx_id": undone.pop("txId"), **undone}],
    }
    assert stacks.redo(WHO).model_dump(by_alias=True) == {"txId": "t", "forwardOps": [op(1), op(2)]}


def test_a_commit_evicts_and_clears_redo_but_an_empty_one_does_not(stacks):
    for number in (1, 2, 3):
        commit(stacks, f"t{number}", op(number))
    stacks.undo(WHO)
    assert commit(stacks, "empty").reason == "empty-transaction"
    stack = stacks.stack_of(WHO)
    assert [[each.tx_id for each in side] for side in (stack.committed, stack.redo)] == [
        ["t2"],
        ["t3"],
    ]
    commit(stacks, "t4", op(4))
    assert stacks.stack_of(WHO).redo == []


def test_only_the_open_transaction_can_be_ended_and_only_by_its_writer(stacks):
    stacks.begin(WHO, "old")
    stacks.begin(WHO, "new")
    other = {"agentId": "a", "sessionId": "2"}
    assert stacks.record(WHO, "old", op(1)).reason == "no-open-transaction"
    assert stacks.commit(other, "new").reason == "no-open-transaction"
    assert not stacks.abort(WHO, "old").aborted
    assert stacks.timeout(WHO, "new").timed_out
    assert not stacks.sweep(other).swept
    assert stacks.sweep(WHO).swept


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (None, "malformed-op"),
        (op(1, label=""), "malformed-op"),
        (op(1, targetSubtreePath=[]), "malformed-op"),
        (op(1, originWriter={"agentId": "a"}), "malformed-op"),
        (op(1, label="x" * 11), "max-label-length"),
        (op(1, forward={"v": print}), "op-not-serializable"),
        (op(1, forward="x" * 101), "max-op-payload-bytes"),
        (op(1, reverse="é" * 101), "max-reverse-payload-bytes"),
    ],
)
def test_an_op_that_cannot_be_recorded(stacks, bad, reason):
    stacks.begin(WHO, "t")
    assert stacks.record(WHO, "t", bad).model_dump() == {"ok": False, "reason": reason}
    assert stacks.record(WHO, "t", op(1)) and stacks.record(WHO, "t", op(2))
    assert stacks.record(WHO, "t", op(3)).reason == "max-ops-per-transaction"


@pytest.mark.parametrize("who", [None, "a", {}, {"agentId": "a"}, {"agentId": 1, "sessionId": "1"}])
def test_nothing_raises_on_a_bad_writer(stacks, who):
    assert (
        stacks.begin(who, "t").reason == stacks.begin(WHO, None).reason == "invalid-session-or-tx"
    )
    assert not stacks.record(who, "t", op(1)) and not stacks.commit(who, print)
    assert stacks.undo(who).tx_id is stacks.redo(who).tx_id is stacks.stack_of(who).open is None
    assert not stacks.sweep(who).swept


def test_the_tools_do_not_run_what_the_bare_stacks_recorded(client):
    client.create_app("shared")
    commit(client.stacks("shared"), "t", op(1))
    writer = client.writer("shared", "a", "1")
    assert writer.list_transactions().committed[0].labels == ["set 1"]
    assert writer.call("undo")["reason"] == "invalid-arguments"
    assert writer.call("save_transaction", {"txId": "t"})["reason"] == "unknown-tool"


def test_receipts_of_large_answers_are_bounded_in_bytes(real_client, redis_url):
    stacks = real_client.stacks("large")
    commit(stacks, "t", op(1, forward="x" * 1_000_000))
    for _ in range(20):
        assert stacks.undo(WHO).tx_id == stacks.redo(WHO).tx_id == "t"
    with redis.Redis.from_url(redis_url) as server:
        keys = server.keys(f"{real_client.settings.namespace}:*")
        assert sum(server.memory_usage(key, samples=0) for key in keys) < 22_000_000


def test_the_bare_stacks_leave_what_the_tools_made_where_it_is(client):
    client.create_app("shared")
    stacks, writer = client.stacks("shared"), client.writer("shared", "a", "1")
    made = writer.set_instance_properties("root", {"x": 1})
    assert stacks.undo(WHO).tx_id is None
    assert writer.undo().tx_id == made.tx_id
    assert stacks.redo(WHO).tx_id is None
    assert writer.redo().tx_id == made.tx_id


def test_the_bare_stacks_and_the_tools_stay_out_of_each_others_open_transaction(client):
    client.create_app("shared")
    stacks, writer = client.stacks("shared"), client.writer("shared", "a", "1")
    with writer.transaction("by the tools") as tx:
        writer.set_instance_properties("root", {"x": 1})
        assert stacks.begin(WHO, "t").reason == "transaction-already-open"
        assert stacks.record(WHO, tx.tx_id, op(1)).reason == "no-open-transaction"
    assert writer.undo().reverted == 1
    assert stacks.begin(WHO, "t") and stacks.record(WHO, "t", op(1))
    answer = writer.call("set_instance_properties", {"id": "root", "properties": {"x": 2}})
    assert answer["reason"] == "transaction-already-open"
    assert stacks.commit(WHO, "t") and stacks.undo(WHO).reverse_ops == [op(1)]
    assert writer.set_instance_properties("root", {"x": 2})
