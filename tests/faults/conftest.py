import pytest

from tests.support.servers import RedisServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Trials empty it, so it is not the shared one. A blocked pop ends on a tick, hence `hz`."""
    with RedisServer(tmp_path_factory.mktemp("redis"), "--hz", 500, "--appendonly", "no") as server:
        yield server
