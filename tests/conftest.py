import os
import signal
import uuid
from contextlib import ExitStack

import pytest

import takeback
from tests.support.servers import RedisCluster, RedisServer
from tests.support.world import World


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, default=60, help="size of the property tests")


def pytest_configure():
    # A developer's own settings must not point the tests at a server that they care about.
    for name in [name for name in os.environ if name.startswith("TAKEBACK_")]:
        if name != "TAKEBACK_REQUIRE_BROWSER":
            del os.environ[name]
    # Under nohup or in the background these are ignored, which the tests' processes inherit.
    for ending, handler in (
        (signal.SIGHUP, signal.SIG_DFL),
        (signal.SIGINT, signal.default_int_handler),
    ):
        signal.signal(ending, handler)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.url


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def real_client(redis_url, namespace):
    with takeback.connect(redis_url, namespace=namespace) as client:
        yield client


@pytest.fixture(params=["redis", "fakeredis"])
def url(request, namespace):
    real = request.param == "redis"
    return request.getfixturevalue("redis_url") if real else f"memory://{namespace}"


@pytest.fixture
def client(url, namespace):
    with takeback.connect(url, namespace=namespace) as client:
        yield client


@pytest.fixture(params=["redis", "fakeredis", "cluster", "hosted"])
def make_world(request, namespace):
    """Makes a `World` with the given settings, in each place where a tree can live."""
    shared = {"namespace": namespace}
    if request.param == "fakeredis":
        url = f"memory://{namespace}"
    else:
        url = request.getfixturevalue("redis_url")
    if request.param == "cluster":
        url, shared["queue_url"] = request.getfixturevalue("cluster_url"), url
    with ExitStack() as worlds:
        yield lambda **settings: worlds.enter_context(
            World(url, request.param == "hosted", **shared, **settings)
        )


@pytest.fixture
def world(make_world):
    return make_world()
