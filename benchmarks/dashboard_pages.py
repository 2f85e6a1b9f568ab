"""The dashboard's pages, on an app with 20,000 components and 100,000 history entries.

Beside it are 1,000 apps, 10,000 archives and 2,000 writers. Each page is timed over HTTP against
the real command. `First` is the first request, which for a tree reads all of it; the median of the
following ones is held against the target.
"""

import asyncio
import json
from urllib.request import urlopen

import takeback
from benchmarks.measure import connect, p50, print_table, set_op, timed, verdict
from tests.dashboard.processes import dashboard

COMPONENTS, ENTRIES, APPS, ARCHIVES, WRITERS, OPS = 20_000, 100_000, 1000, 10_000, 2000, 1000
BUSY_AGENTS = 20
LEVELS = 250
ROUNDS = 5
TARGET_MS = 300


def label(number):
    return {"id": f"c{number}", "ntype": "label", "text": f"Label {number}", "cls": ["plain"]}


def wide(components):
    return {"id": "root", "items": [label(number) for number in range(1, components)]}


def branching(components, parent_of):
    nodes = [label(number) for number in range(components)]
    for number in range(1, components):
        nodes[parent_of(number)].setdefault("items", []).append(nodes[number])
    return nodes[0]


async def write_history(redis_url, namespace):
    async def work(client, number):
        writer = client.writer("busy", f"agent-{number}", "s")
        for step in range(number, ENTRIES, BUSY_AGENTS):
            await writer.set_instance_properties(f"c{1 + step % 10_000}", {"text": step})
        await writer.release_locks()

    async with takeback.aio.connect(redis_url, namespace=namespace) as client:
        await asyncio.gather(*(work(client, number) for number in range(BUSY_AGENTS)))


def fill(client, redis_url):
    """Returns the pages to time, by name."""
    client.create_app("busy", wide(COMPONENTS))
    client.create_app("deep", branching(COMPONENTS, lambda n: (n - 1) % LEVELS))
    client.create_app("bushy", branching(COMPONENTS, lambda n: (n - 1) // 8))
    for number in range(APPS - 3):
        client.create_app(f"app-{number}")
    asyncio.run(write_history(redis_url, client.settings.namespace))

    builder = client.writer("busy", "builder", "s")
    for text in range(20):
        large = builder.apply([set_op(f"c{number + 1}", f"v{text}") for number in range(OPS)])
    builder.release_locks()
    large_archive = builder.save_transaction(large.tx_id).archive_id
    for number in range(1, WRITERS + 1):
        if number == WRITERS - 100:
            builder.create_checkpoint("recent")
        writer = client.writer("busy", f"holder-{number}", "s")
        small = writer.set_instance_properties(f"c{COMPONENTS - number}", {"hidden": True})
    writer.release_locks()

    file = json.loads(client.export_archives([writer.save_transaction(small.tx_id).archive_id]))
    file["archives"] = [{**file["archives"][0], "archiveId": f"a{n}"} for n in range(ARCHIVES - 2)]
    client.import_archives(json.dumps(file))
    return {
        "Apps": "/",
        "Tree, with 2,000 locks": "/apps/busy",
        "Tree, last component selected": f"/apps/busy?select=c{COMPONENTS - 1}",
        "Tree, searched": "/apps/busy?q=label+199",
        "Tree of 250 levels": f"/apps/deep?select=c{LEVELS - 1}",
        "Tree with 8 children each": "/apps/bushy",
        "Timeline": "/apps/busy/timeline",
        "Timeline, 100 edits back": f"/apps/busy/timeline?at={small.revision - 100}",
        "Timeline, 5,000 edits back": f"/apps/busy/timeline?at={ENTRIES - 3000}",
        "Timeline, 50,000 edits back": f"/apps/busy/timeline?at={ENTRIES - 48_000}",
        "Timeline, at a checkpoint": "/apps/busy/timeline?at=recent",
        "Preview of a restore": f"/apps/busy/restore?at={small.revision - 1}&force=1",
        "Preview of taking back an agent": f"/apps/busy/take-back?agent=holder-{WRITERS}",
        "History": "/apps/busy/history",
        "History of one property": "/apps/busy/history?property=text&component=c5000",
        "History, a step of a vain search": "/apps/busy/history?property=never",
        "History of 1,000-op transactions": "/apps/busy/history?agent=builder",
        "One of them": f"/apps/busy/transactions/{large.tx_id}",
        "Preview of its revert": f"/apps/busy/revert/{large.tx_id}",
        "Writers": "/apps/busy/writers",
        "A stack of 1,000-op transactions": "/apps/busy/writers/builder/s",
        "Archives": "/archives",
        "Archives, searched in vain": "/archives?q=nothing",
        "An archive of 1,000 ops": f"/archives/{large_archive}",
        "Preview of its replay": f"/archives/{large_archive}/replay?app=bushy",
        "Jobs": "/jobs",
        "Metrics": "/metrics",
    }


def fetch(url):
    with urlopen(url) as response:
        return response.read()


def measure(name, url):
    first = timed(fetch, url) * 1000
    median = p50([timed(fetch, url) for _ in range(ROUNDS if first < 1000 else 1)]) * 1000
    return [name, f"{first:.0f}", f"{median:.0f}", verdict(median, TARGET_MS)]


def run(redis_url):
    with connect(redis_url) as client:
        pages, namespace = fill(client, redis_url), client.settings.namespace
    with dashboard(redis_url=redis_url, namespace=namespace) as served:
        rows = [measure(name, served.url + path) for name, path in pages.items()]
    print_table(["Page", "First, ms", "Median, ms", "Target"], rows)
