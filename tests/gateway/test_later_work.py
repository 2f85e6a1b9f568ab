"""The rules about other writers' work hold on a live page, and the DOM follows."""

import pytest

import takeback
from tests.gateway.helpers import assert_dom_follows
from tests.rules import test_other_writers
from tests.support.neo import CONTAINER, EXAMPLE
from tests.support.scene import Scene

pytestmark = pytest.mark.browser


class TestOnALivePage(test_other_writers.TestOtherWriters):
    @pytest.fixture
    def scene(self, shared_pages, join, shared_settings, stack):
        def connect(**settings):
            return stack.enter_context(takeback.connect(**shared_settings | settings))

        live = join(shared_pages(EXAMPLE))
        yield Scene(connect, live.page.app, CONTAINER)
        try:
            assert_dom_follows(live, "stage")
        finally:
            for each in live.client.list_writers(live.page.app):
                live.client.writer(live.page.app, each.writer.agent_id, "1").disconnect()
            live.a.remove("stage")
            live.leave()
