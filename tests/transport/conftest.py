import pytest

from takeback.settings import load_settings
from takeback.transport import open_transport
from tests.support.servers import RedisServer
from tests.transport.commands import LoopTransport


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as started:
        yield started


@pytest.fixture(params=[open_transport, LoopTransport], ids=["sync", "async"])
def connect(request, tmp_path):
    """Opens transports of either driver, behind the sync interface."""
    opened = []

    def connect(url, **settings):
        settings = {"data_dir": tmp_path / "data", **settings}
        opened.append(request.param(load_settings(redis_url=url, **settings)))
        return opened[-1]

    yield connect
    for transport in opened:
        transport.close()
