import contextlib
import functools
import uuid

import pytest

import takeback
from tests.gateway.helpers import Live, ScriptedPage
from tests.support import neo


@pytest.fixture(scope="package")
def browser():
    neo.require()
    with neo.Browser() as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_settings(redis_url):
    """Small caps, so that tests reach them. Each page is an app of its own, so tests can share."""
    return {
        "redis_url": redis_url,
        "namespace": f"gateway-{uuid.uuid4().hex}",
        "max_ops_per_transaction": 30,
        "max_op_payload_bytes": 100_000,
        "max_frame_bytes": 2**20,
        "sweep_interval": 0.1,
    }


@pytest.fixture(scope="package")
def link(shared_settings):
    with neo.gateway(**shared_settings) as link:
        yield link
        assert "Traceback" not in link.log()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def join(link, shared_settings, stack):
    """Two new agents on a page. They leave with the test, and their locks with them."""
    return lambda page: Live(
        stack, link, page, stack.enter_context(takeback.connect(**shared_settings))
    )


@pytest.fixture
def open_live(browser, link, join, stack):
    """Takes the arguments of `Browser.open` after the link."""
    return lambda *arguments, **config: join(
        stack.enter_context(browser.open(link.url, *arguments, **config))
    )


@pytest.fixture(scope="module")
def shared_pages(browser, link):
    """Opens each example once, for tests that leave it as they found it."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda example: stack.enter_context(browser.open(link.url, example)))


@pytest.fixture
def live(open_live):
    return open_live()


@pytest.fixture
def scripted(link):
    with ScriptedPage(link.url) as page:
        yield page
