import pytest


@pytest.fixture
def settings(redis_url, namespace):
    return {"redis_url": redis_url, "namespace": namespace}


@pytest.fixture
def shop(real_client):
    """An app, and a writer in it that is not the server's."""
    items = [{"id": "title", "ntype": "label", "text": "Shop"}]
    real_client.create_app("shop", {"id": "root", "ntype": "viewport", "items": items})
    return real_client.writer("shop", "neighbour", "s1")
