"""Takeback's column of the table in docs/explanation/comparison.md."""

import pytest

import takeback


@pytest.fixture
def writers(real_client):
    tree = {"id": "root", "text": "first", "items": [{"id": name} for name in "abcd"]}
    real_client.create_app("page", tree, locks="transaction")
    return [real_client.writer("page", name, "s1") for name in "AB"]


def tree_of(writer):
    return writer.get_component_tree(lean=False).tree


def assert_undo_is_refused_over_b(a):
    before = tree_of(a)
    assert a.call("undo")["changedBy"]["agentId"] == "B"
    assert tree_of(a) == before


def test_two_removals_undone(writers):
    a, b = writers
    a.remove_component("b")
    b.remove_component("c")
    a.undo()
    b.undo()
    assert [each["id"] for each in tree_of(a)["items"]] == list("abcd")


def test_an_overwritten_set(writers):
    a, b = writers
    a.set_instance_properties("root", {"color": "red"})
    a.set_instance_properties("root", {"text": "by A"})
    b.set_instance_properties("root", {"text": "by B"})
    assert_undo_is_refused_over_b(a)


def test_a_create_with_later_work_inside(writers):
    a, b = writers
    a.create_component("root", {"id": "panel", "ntype": "panel"})
    b.create_component("panel", {"ntype": "button"})
    assert_undo_is_refused_over_b(a)


def test_undo_after_a_restart(writers, real_client, redis_url, namespace):
    writers[0].set_instance_properties("root", {"text": "by A"})
    real_client.close()
    with takeback.connect(redis_url, namespace=namespace) as restarted:
        a = restarted.writer("page", "A", "s1")
        a.undo()
        assert tree_of(a)["text"] == "first"
