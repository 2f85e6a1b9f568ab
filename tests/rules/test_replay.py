import json

import pytest

from tests.support.world import APP, TREE

CARD = {"id": "card", "ntype": "container", "items": [{"id": "title", "for": "card"}]}


@pytest.fixture
def saved(world):
    with world.a.transaction("add a card") as tx:
        world.a.create_component("right", CARD)
        world.a.set_instance_properties("title", {"text": "Sale"})
        world.a.create_component("right", {"id": "footer"})
        world.a.move_component("footer", "card", 0)
    saved = world.a.save_transaction(tx.tx_id)
    world.a.release_locks()
    return saved


def card(card_id, footer_id, title_id):
    items = [{"id": footer_id}, {"id": title_id, "for": card_id, "text": "Sale"}]
    return {"id": card_id, "ntype": "container", "items": items}


def test_an_archive_outlives_its_session_and_app_with_its_provenance(world, saved):
    world.add_app("preview")
    other = world.client.writer("preview", "reviewer", "2")
    before = other.get_archive(saved.archive_id).archive
    world.a.disconnect()
    world.client.delete_app(APP)
    world.client.sweep()
    assert other.get_archive(saved.archive_id).archive == before
    assert (before.name, before.origin_writer.agent_id, before.op_count) == ("add a card", "a", 4)
    assert before.committed_at == saved.committed_at <= saved.archived_at == before.archived_at

    replayed = other.replay_transaction(saved.archive_id)
    assert (replayed.ops, replayed.id_map, replayed.source_archive_id) == (4, {}, saved.archive_id)
    assert other.get_component_tree("card", lean=False).tree == card("card", "footer", "title")
    (entry,) = other.list_transactions().committed
    assert (entry.tx_id, entry.replay_of) == (replayed.tx_id, saved.archive_id)
    assert (entry.replay_writer.agent_id, entry.source_writer.agent_id) == ("reviewer", "a")
    assert other.get_archive(saved.archive_id).archive.replay_count == 1
    other.undo()
    assert other.get_component_tree(lean=False).tree == TREE


def test_ids_in_use_are_replaced_and_references_follow(world, saved):
    first, second = (world.b.replay_transaction(saved.archive_id) for _ in range(2))
    assert first.tx_id != second.tx_id
    copies = [
        card(*(each.id_map[old] for old in ("card", "footer", "title"))) for each in (first, second)
    ]
    assert world.tree("right")["items"] == [card("card", "footer", "title"), *copies]


def test_an_outside_id_can_be_bound_even_to_one_that_the_archive_creates(world, saved):
    ids = world.b.replay_transaction(saved.archive_id, {"right": "card"}).id_map
    assert world.children("card") == ["footer", "title", ids["card"]]
    assert world.tree(ids["card"]) == card(ids["card"], ids["footer"], ids["title"])


def test_a_replay_captures_fresh_reverses(world):
    saved = world.a.save_transaction(world.a.set_instance_properties("one", {"x": 1}).tx_id)
    world.a.set_instance_properties("one", {"x": 7})
    world.a.replay_transaction(saved.archive_id)
    world.a.undo()
    assert world.tree("one")["x"] == 7


def test_a_missing_parent_or_archive_is_refused(world, saved):
    args = {"archiveId": saved.archive_id, "idMap": {"right": "nowhere"}}
    world.refused(world.b, "replay_transaction", args, reason="unresolvable-target")
    world.b.delete_archive(saved.archive_id)
    for tool in ("replay_transaction", "get_archive", "delete_archive"):
        world.refused(world.b, tool, {"archiveId": saved.archive_id}, reason="archive-not-found")


def test_only_a_committed_transaction_is_saved(world):
    opened = world.a.begin_transaction("open")
    world.a.remove_component("one")
    args = {"txId": opened.tx_id}
    world.refused(world.a, "save_transaction", args, reason="transaction-not-found")
    world.a.commit_transaction()
    world.a.undo()
    assert (
        world.refused(world.a, "save_transaction", args, reason="transaction-not-found")["saved"]
        is False
    )
    world.a.redo()
    world.a.disconnect()
    assert world.b.save_transaction(opened.tx_id, "kept").origin_writer.agent_id == "a"


def test_a_save_that_is_sent_again_makes_one_archive(world):
    args = {"txId": world.a.remove_component("one").tx_id}
    first = world.a.call("save_transaction", args, request_id="r")
    world.a.undo()
    assert world.a.call("save_transaction", args, request_id="r") == first
    assert world.a.list_archives().total == 1


def test_archives_are_paged(world):
    tx_id = world.a.remove_component("one").tx_id
    ids = {world.a.save_transaction(tx_id).archive_id for _ in range(5)}
    first = world.a.list_archives(limit=3)
    rest = world.a.list_archives(first.cursor, 2)
    assert {each.archive_id for each in first.archives + rest.archives} == ids
    assert rest.cursor is None


def test_a_replay_uses_what_is_stored_under_the_id_now_and_makes_fresh_ids_each_time(world, saved):
    world.b.replay_transaction(saved.archive_id)
    document = json.loads(world.client.export_archives())
    (archive,) = document["archives"]
    archive["ops"], archive["opCount"] = archive["ops"][:1], 1
    archive["ops"][0]["forward"]["args"] = {"parentId": "left", "config": {"ntype": "other"}}
    world.a.delete_archive(saved.archive_id)
    world.client.import_archives(json.dumps(document))
    for _ in range(2):
        replayed = world.b.replay_transaction(saved.archive_id)
        assert (replayed.ops, replayed.id_map) == (1, {})
    assert len(world.a.find_instances({"ntype": "other"}).instances) == 2
