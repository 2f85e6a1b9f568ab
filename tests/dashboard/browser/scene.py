"""The real command, a Redis and Chromium, shared by the tests in this folder."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect, sync_playwright

import takeback
from tests.dashboard.processes import dashboard
from tests.support import neo
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for

NARROW = {"width": 390, "height": 780}
MARKUP = '<i>it\'s "odd"</i>'


class Scene:
    """The Redis is its own, because rq-dashboard shows every queue and tests stop the server."""

    def __init__(self, stack, directory):
        self.redis = stack.enter_context(RedisServer(directory))
        self.client = stack.enter_context(takeback.connect(self.redis.url))
        self.url = stack.enter_context(dashboard(redis_url=self.redis.url, retry_timeout=0.2)).url
        self.thread = stack.enter_context(ThreadPoolExecutor(1))
        playwright = self.run(lambda: sync_playwright().start())
        stack.callback(self.run, playwright.stop)
        options = {"executable_path": neo.chromium(), "args": neo.QUIET_CHROMIUM}
        self.browser = self.run(lambda: playwright.chromium.launch(**options))
        stack.callback(self.run, self.browser.close)
        expect.set_options(timeout=30_000)

    def run(self, function):
        """On Playwright's own thread: its event loop would break `asyncio.run` in other tests."""
        return self.thread.submit(function).result()


class App:
    """An app whose agents release their locks after each step."""

    def __init__(self, client, *children, name="app"):
        self.client, self.name = client, name
        client.create_app(name, {"id": "root", "items": list(children)})

    def writer(self, agent, session="s1"):
        return self.client.writer(self.name, agent, session)

    def do(self, agent, tool, *args, session="s1", **options):
        writer = self.writer(agent, session)
        answer = getattr(writer, tool)(*args, **options)
        writer.release_locks()
        return answer.tx_id

    def set(self, agent, component_id, session="s1", **properties):
        return self.do(agent, "set_instance_properties", component_id, properties, session=session)

    def tree(self, root_id=None):
        return self.writer("reader").get_component_tree(root_id, lean=False).tree

    def texts(self):
        return {child["id"]: child.get("text") for child in self.tree().get("items", ())}


def label(component_id, text="old"):
    return {"id": component_id, "ntype": "label", "text": text}


def labels(count, prefix="c"):
    return [label(f"{prefix}{number}") for number in range(count)]


def node(page, component_id):
    return page.locator(f'[id="node:{component_id}"]')


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).first.click()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def top_of(locator):
    return round(locator.bounding_box()["y"])


def wait_for_the_clock(scene):
    """Until Redis's clock shows a later millisecond, which is returned."""
    redis = scene.redis.client()

    def now():
        seconds, microseconds = redis.time()
        return seconds * 1000 + microseconds // 1000

    started = now()
    wait_for(lambda: now() > started)
    return now()
