"""`find_instances` in pages, wherever the tree lives."""

import pytest

import takeback

ROWS = [f"row{number}" for number in (3, 1, 4, 0, 2, 6, 5)]


@pytest.fixture
def writer(world):
    writer = world.a
    rows = [{"id": each, "ntype": "row", "done": False} for each in ROWS]
    writer.create_component("right", {"id": "list", "items": rows})
    return writer


def walk(writer, limit, visit=lambda component_id: None):
    pages, cursor = [], None
    while not pages or cursor:
        page = writer.find_instances({"done": False}, limit=limit, cursor=cursor)
        pages.append([each["id"] for each in page.instances])
        cursor = page.cursor
        for component_id in pages[-1]:
            visit(component_id)
    return pages


def test_pages_follow_the_documents_order(writer):
    assert walk(writer, None) == walk(writer, 7) == [ROWS]
    assert walk(writer, 3) == [ROWS[:3], ROWS[3:6], ROWS[6:]]


def test_none_is_passed_over_when_each_page_is_dealt_with(writer):
    pages = walk(writer, 3, lambda each: writer.set_instance_properties(each, {"done": True}))
    assert pages == [ROWS[:3], ROWS[3:6], ROWS[6:]]


def test_a_cursor_outlives_one_of_its_two_instances(writer):
    cursor = writer.find_instances({"done": False}, limit=3).cursor
    writer.remove_component(ROWS[3])
    rest = writer.find_instances({"done": False}, cursor=cursor).instances
    assert [each["id"] for each in rest] == ROWS[4:]
    writer.remove_component(ROWS[2])
    for bad in (cursor, "x", "[-1]"):
        with pytest.raises(takeback.Refused, match="invalid-arguments: cursor"):
            writer.find_instances({"done": False}, cursor=bad)
