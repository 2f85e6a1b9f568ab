import uuid

import pytest

import takeback
from tests.support.web import ApiNode


@pytest.fixture(scope="package")
def settings(redis_url):
    return {
        "redis_url": redis_url,
        "namespace": f"web-{uuid.uuid4().hex}",
        "allowed_hosts": ["api.example"],
        "allowed_origins": ["https://shop.example"],
        "max_frame_bytes": 100_000,
    }


@pytest.fixture(scope="package")
def node(settings):
    with ApiNode(settings) as node:
        yield node


@pytest.fixture
def real_client(settings):
    with takeback.connect(**settings) as client:
        yield client
        for app in client.list_apps():
            client.delete_app(app)


@pytest.fixture
def app(real_client):
    """Under a name of its own, so that no stream of an earlier test is still open for it."""
    name = f"shop-{uuid.uuid4().hex[:8]}"
    items = [{"id": "title", "ntype": "label", "text": "Shop"}]
    real_client.create_app(name, {"id": "root", "ntype": "viewport", "items": items})
    return name


@pytest.fixture
def writer(real_client, app):
    return real_client.writer(app, "neighbour", "s1")
