"""A scope covers a page by its `appName`, since its id is new after every reload."""

import uuid

import pytest
from websockets import CloseCode

from takeback import Refused, Scope
from tests.gateway.helpers import ScriptedPage, closing, dial
from tests.support import neo
from tests.support.hosting import HostedTree, hosting
from tests.support.waiting import wait_for
from tests.support.web import PUBLIC_KEY, bearer


def page(settings, app, app_name):
    target, namespace = HostedTree({"id": "root"}), settings["namespace"]
    return hosting(settings["redis_url"], app, target, None, True, app_name, namespace=namespace)


@pytest.fixture(scope="module")
def link(settings):
    with neo.gateway(**settings, token_public_key=PUBLIC_KEY) as link:
        yield link


@pytest.fixture
def saved(settings, real_client):
    """An archive from a page of Globex's that has closed, saved by a caller without a scope."""
    app = str(uuid.uuid4())
    with page(settings, app, "Globex"):
        writer = real_client.writer(app, "a", "1")
        writer.set_instance_properties("root", {"text": "Secret"})
        archive = writer.save_work()
    yield archive
    writer.delete_archive(archive.archive_id)


@pytest.mark.parametrize("first_name", ["Globex", None])
def test_a_closed_pages_id_is_only_for_a_page_of_the_same_name(
    settings, real_client, link, first_name
):
    app = str(uuid.uuid4())
    with page(settings, app, first_name):
        pass
    with dial(link.url, appWorkerId=app, appName="Acme") as other:
        assert closing(other).code == CloseCode.POLICY_VIOLATION
    with pytest.raises(Refused, match="another appName"), page(settings, app, "Acme"):
        pass
    with page(settings, app, first_name):
        assert real_client.describe_app(app).app_name == first_name


def test_a_pages_archives_and_jobs_are_its_names(settings, real_client, saved):
    def writer(*apps):
        return real_client.writer("Globex", "b", "1", scope=Scope(apps))

    for apps in (["Globex"], [saved.app], ["*"]):
        listed = writer(*apps).list_archives()
        assert ([each.app_name for each in listed.archives], listed.total) == (["Globex"], 1)
    with page(settings, "reloaded", "Globex"):
        assert writer("Globex").replay_transaction(saved.archive_id).replayed
        job = {"jobId": writer("Globex").submit_replay(saved.archive_id).job_id}
    assert writer("Globex").call("get_job", job)["ok"]
    assert writer("Acme").call("get_job", job)["reason"] == "job-not-found"
    assert writer("Acme").list_archives().total == 0
    real_client.share_archive(saved.archive_id)
    (shared,) = writer("Acme").list_archives().archives
    assert (shared.app, shared.app_name) == (None, None)


def test_a_page_that_takes_a_deleted_pages_id_does_not_get_its_archives(real_client, link, saved):
    real_client.delete_app(saved.app)
    token = bearer("mallory", apps=["Scripted"])["Authorization"].split()[1]
    with neo.Agent(link.url, token=token) as agent:
        with ScriptedPage(link.url, saved.app):
            agent.wait_for_app(saved.app)
            assert agent.call(saved.app, "list_archives")["archives"] == []
        agent.wait_for_event(type="app_disconnected", appWorkerId=saved.app)
    wait_for(lambda: not real_client.describe_app(saved.app).online)
