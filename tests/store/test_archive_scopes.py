"""Whose an archive is, and sharing it."""

import json

import pytest

from takeback import Refused, Scope

ACME = Scope(["acme-*"])


def save_in(client, app):
    client.create_app(app)
    writer = client.writer(app, "a", "1")
    written = writer.create_component("root", {"ntype": "label"})
    return writer.save_transaction(written.tx_id).archive_id


def listed(writer):
    page = writer.list_archives(limit=2)
    ids = [each.archive_id for each in page.archives]
    while page.cursor:
        page = writer.list_archives(page.cursor, 2)
        ids += [each.archive_id for each in page.archives]
    assert page.total == len(ids)
    return ids


def test_a_scope_lists_its_apps_archives_and_the_shared_ones(client):
    apps = ["acme-a", "globex", "acme-b", "acme-a", "globex", "acme-b", "acme-a"]
    ids = [save_in(client, app) for app in apps]
    everyone, acme = (
        client.writer("acme-a", "a", "1"),
        client.writer("acme-a", "a", "1", scope=ACME),
    )
    for shared in (ids[1], ids[2], ids[2]):
        client.share_archive(shared)
    assert listed(acme) == [each for each in listed(everyone) if each != ids[4]]
    client.share_archive(ids[1], False)
    client.share_archive(ids[2], False)
    acme.delete_archive(ids[0])
    assert listed(acme) == [each for each in listed(everyone) if each not in (ids[1], ids[4])]
    assert len(listed(acme)) == 4


def test_a_shared_archive_is_read_and_replayed_but_stays_its_owners(client):
    archive_id = save_in(client, "globex")
    client.create_app("acme-a")
    acme = client.writer("acme-a", "a", "1", scope=ACME)
    # The client has compiled the archive by now, which must not get round the scope.
    client.writer("globex", "a", "1").replay_transaction(archive_id)
    assert (
        acme.call("replay_transaction", {"archiveId": archive_id})["reason"] == "archive-not-found"
    )
    client.share_archive(archive_id)
    assert acme.replay_transaction(archive_id)
    assert "globex" not in json.dumps([acme.call("list_archives"), acme.call("list_history")])
    assert acme.get_archive(archive_id).archive.app is None
    assert acme.call("delete_archive", {"archiveId": archive_id})["reason"] == "out-of-scope"
    with pytest.raises(Refused, match="archive-not-found"):
        client.share_archive("none")


def test_a_file_keeps_the_app_and_an_archive_without_one_is_in_no_scope(client):
    archive_id = save_in(client, "acme-a")
    client.share_archive(archive_id)
    exported = json.loads(client.export_archives())
    client.writer("acme-a", "a", "1").delete_archive(archive_id)
    (archive,) = exported["archives"]
    exported["archives"].append({**archive, "archiveId": "old", "app": None})
    client.import_archives(json.dumps(exported))
    anyone = client.writer("acme-a", "a", "1", scope=Scope(["*"]))
    assert listed(anyone) == [archive_id]
    assert listed(client.writer("globex", "a", "1", scope=Scope(["globex"]))) == []
    client.share_archive("old")
    assert set(listed(anyone)) == {archive_id, "old"}
