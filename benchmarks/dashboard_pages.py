"""The dashboard's pages with 1,000 apps, 10,000 archives and trees of 20,000 components.

Run it with `python -m benchmarks.dashboard_pages`. Each page is timed over HTTP, in turn with the
same page of a small deployment. `first` is the first request, which for a tree reads all of it.
`Chromium` is the time until the page has loaded there, where Chromium is installed.
"""

import json
import tempfile
from contextlib import ExitStack
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

from benchmarks.measure import connect, p50, timed
from tests.dashboard.processes import dashboard
from tests.support.neo import QUIET_CHROMIUM
from tests.support.neo_install import Missing, chromium
from tests.support.servers import RedisServer

ROUNDS = 9
LARGE = {"apps": 1000, "archives": 10_000, "components": 20_000, "writers": 2000, "ops": 1000}
SMALL = {"apps": 50, "archives": 50, "components": 500, "writers": 50, "ops": 100}
LEVELS = 250


def label(number):
    return {"id": f"c{number}", "ntype": "label", "text": f"Label {number}", "cls": ["plain"]}


def wide(components):
    return {"id": "root", "items": [label(number) for number in range(1, components)]}


def branching(components, parent_of):
    nodes = [label(number) for number in range(components)]
    for number in range(1, components):
        nodes[parent_of(number)].setdefault("items", []).append(nodes[number])
    return nodes[0]


def fill(client, apps, archives, components, writers, ops):
    """Returns the pages to time, by name."""
    client.create_app("wide", wide(components))
    client.create_app("deep", branching(components, lambda n: (n - 1) % LEVELS))
    client.create_app("bushy", branching(components, lambda n: (n - 1) // 8))
    client.create_app("busy", wide(components))
    for number in range(apps - 4):
        client.create_app(f"app-{number}")

    builder = client.writer("busy", "builder", "s")
    for text in range(20):
        sets = [{"id": f"c{n + 1}", "properties": {"text": text}} for n in range(ops)]
        large = builder.apply([{"tool": "set_instance_properties", "args": each} for each in sets])
    builder.release_locks()
    large_archive = builder.save_transaction(large.tx_id).archive_id
    for number in range(1, writers + 1):
        writer = client.writer("busy", f"agent-{number}", "s")
        small = writer.set_instance_properties(f"c{components - number}", {"hidden": True})

    file = json.loads(client.export_archives([writer.save_transaction(small.tx_id).archive_id]))
    file["archives"] = [{**file["archives"][0], "archiveId": f"a{n}"} for n in range(archives - 2)]
    client.import_archives(json.dumps(file))
    return {
        "apps": "/",
        "wide tree": "/apps/wide",
        "wide tree, last page": f"/apps/wide?skip={components - 200}",
        "deep tree": "/apps/deep",
        "deep tree, at the bottom": f"/apps/deep?root=c{LEVELS - 1}",
        "bushy tree": "/apps/bushy",
        "tree with every writer's lock": "/apps/busy",
        "writers": "/apps/busy/writers",
        "stack of large transactions": "/apps/busy/writers/builder/s",
        "history": "/apps/busy/history",
        "history of large transactions": "/apps/busy/history?agent=builder",
        "preview of a large revert": f"/apps/busy/revert/{large.tx_id}",
        "archives": "/archives",
        "a large archive": f"/archives/{large_archive}",
        "preview of its replay": f"/archives/{large_archive}/replay?app=wide",
        "metrics": "/metrics",
    }


def fetch(url):
    with urlopen(url) as response:
        return response.read()


def serve(stack, redis_url, sizes):
    with connect(redis_url) as client:
        pages, namespace = fill(client, **sizes), client.settings.namespace
    url = stack.enter_context(dashboard(redis_url=redis_url, namespace=namespace)).url
    return {name: url + path for name, path in pages.items()}


def open_tab(stack):
    try:
        program = chromium()
    except Missing:
        return None
    playwright = stack.enter_context(sync_playwright())
    browser = playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM)
    return stack.enter_context(browser).new_page()


def run(redis_url):
    with ExitStack() as stack:
        small, large = serve(stack, redis_url, SMALL), serve(stack, redis_url, LARGE)
        tab = open_tab(stack)
        print(f"large: {LARGE}\nsmall: {SMALL}\nTimes are in ms; all but `first` are medians.\n")
        print(f"{'page':32}{'first':>7}{'large':>7}{'small':>7}{'ratio':>7}{'kB':>6}  Chromium")
        for name, url in large.items():
            first = timed(fetch, url)
            rounds = [(timed(fetch, url), timed(fetch, small[name])) for _ in range(ROUNDS)]
            slow, quick = map(p50, zip(*rounds, strict=True))
            row = "".join(f"{seconds * 1000:7.1f}" for seconds in (first, slow, quick))
            row += f"{slow / quick:7.1f}{len(fetch(url)) / 1000:6.0f}"
            if tab:
                row += f"{p50([timed(tab.goto, url) for _ in range(3)]) * 1000:10.0f}"
                tab.goto("about:blank")
            print(f"{name:32}{row}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        run(server.url)
