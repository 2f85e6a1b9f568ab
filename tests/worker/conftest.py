import pytest

from tests.worker.shop import Shop


@pytest.fixture
def shop(redis_url, namespace, tmp_path):
    with Shop(redis_url, namespace, tmp_path) as shop:
        yield shop
