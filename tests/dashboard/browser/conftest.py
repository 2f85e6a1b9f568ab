from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.dashboard.browser.scene import Scene
from tests.support import neo


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    neo.require()
    with ExitStack() as stack:
        yield Scene(stack, tmp_path_factory.mktemp("redis"))


@pytest.fixture
def client(scene):
    return scene.client


@pytest.fixture
def page(scene):
    """A script error, or a blocked or foreign resource, fails the test."""
    faults = []

    def note_request(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost", None):
            faults.append(request.url)

    def open_page():
        page = scene.browser.new_page(base_url=scene.url, timezone_id="Asia/Tokyo")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", note_request)
        return page

    scene.redis.client().flushall()
    page = scene.run(open_page)
    yield page
    scene.run(page.close)
    assert not faults


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs each test on Playwright's thread."""
    test, scene = pyfuncitem.obj, pyfuncitem.funcargs["scene"]
    pyfuncitem.obj = lambda **fixtures: scene.run(lambda: test(**fixtures))
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test
