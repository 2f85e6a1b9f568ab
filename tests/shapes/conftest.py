import pytest

import takeback
from tests.support.documents import EVERY


@pytest.fixture
def start(client, url, namespace):
    """Creates an app, and gives a writer whose client has yet to learn the app's shape."""
    with takeback.connect(url, namespace=namespace) as other:

        def start(name, document=None, app="app"):
            shape, usual = EVERY[name]
            other.create_app(app, document or usual, shape=shape, locks="transaction")
            return client.writer(app, "a", "1")

        yield start
