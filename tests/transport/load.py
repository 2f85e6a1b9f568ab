"""Writers that keep writing, sync and async, while a test breaks things."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import takeback
import takeback.aio
from tests.support.waiting import wait_for

APPS = ["shop", "blog", "wiki", "mail"]
ASYNC_WRITERS = 3


class Load:
    """Each write adds a component without an id, so one that is applied twice shows twice."""

    def __init__(self, url, patient=False, **settings):
        """With `patient`, no write may fail: the client's own retries must be enough."""
        self._tolerated = () if patient else (takeback.Unavailable,)
        self.client = takeback.connect(url, **settings)
        self._settings = {"redis_url": url, **settings}
        agents = ["sync", *(f"async-{number}" for number in range(ASYNC_WRITERS))]
        self._acknowledged = {(app, agent): 0 for app in APPS for agent in agents}
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(len(APPS) + 1)

    def __enter__(self):
        for app in APPS:
            self.client.create_app(app)
        self._running = [self._threads.submit(self._write, app) for app in APPS]
        self._running.append(self._threads.submit(asyncio.run, self._write_async()))
        self.wait_for_progress()
        return self

    def __exit__(self, error_type, *_):
        with self.client:
            try:
                if error_type is None:
                    self.wait_for_progress()
            finally:
                self._stopping.set()
                self._threads.shutdown()
            if error_type is None:
                self._raise_writers_errors()
                self._check()

    def wait_for_progress(self, apps=APPS):
        goals = {who: count + 5 for who, count in self._acknowledged.items() if who[0] in apps}

        def reached():
            self._raise_writers_errors()
            return all(self._acknowledged[who] >= goal for who, goal in goals.items())

        wait_for(reached, timeout=60)

    def _raise_writers_errors(self):
        for writers in self._running:
            if writers.done():
                writers.result()

    def _create(self, writer, who):
        """The writer's next write. After `Unavailable`, that is the same one again."""
        number = self._acknowledged[who]
        config = {"ntype": "label", "agent": who[1], "number": number}
        return writer.create_component("root", config, request_id=f"write-{number}")

    def _write(self, app):
        writer = self.client.writer(app, "sync", "s")
        while not self._stopping.wait(0.005):
            with suppress(*self._tolerated):
                self._create(writer, (app, "sync"))
                self._acknowledged[app, "sync"] += 1

    async def _write_async(self):
        async def write(who):
            writer = client.writer(*who, "s")
            while not self._stopping.is_set():
                with suppress(*self._tolerated):
                    await self._create(writer, who)
                    self._acknowledged[who] += 1
                await asyncio.sleep(0.005)

        async with takeback.aio.connect(**self._settings) as client:
            await asyncio.gather(*(write(who) for who in self._acknowledged if who[1] != "sync"))

    def _check(self):
        found = Counter()
        for app in APPS:
            tree = self.client.writer(app, "checker", "s").get_component_tree(lean=False).tree
            found.update((app, item["agent"], item["number"]) for item in tree["items"])
        expected = Counter(
            (*who, number) for who, count in self._acknowledged.items() for number in range(count)
        )
        assert not expected - found, "acknowledged writes were lost"
        assert not found - expected, "writes were applied twice"
