"""Neo.mjs's stock Bridge and Takeback's gateway, each with a real page, interleaved in one run."""

import contextlib
import itertools
import time
import uuid
from collections import defaultdict

from benchmarks.measure import print_ratios, print_times
from tests.support import neo

BATCH = 100
LABELS = [f"label-{number}" for number in range(BATCH)]
COMPARISONS = [
    ("gateway set", "stock set", 1.5),
    ("gateway undo", "stock undo", None),
    *((f"gateway {verb}", f"stock {verb}", None) for verb in ("create", "move", "remove")),
    ("gateway 100 sets, one component", "stock 100 sets, one component", 0.33),
    ("gateway 100 sets, 100 components", "stock 100 sets, 100 components", 0.33),
    ("gateway set through MCP", "stock set through MCP", None),
    ("gateway undo through MCP", "stock undo through MCP", None),
]


class Side:
    """One link with its page, an agent on the wire, and an agent behind the stock MCP server."""

    def __init__(self, name, link, browser, stack):
        self.name = name
        self.page = stack.enter_context(browser.open(link.url))
        self.agent = stack.enter_context(neo.Agent(link.url))
        self.agent.wait_for_app(self.page.app)
        self._link = link
        self._texts = (f"text {number}" for number in itertools.count())
        items = [{"id": each, "ntype": "label", "text": each} for each in LABELS]
        config = {"ntype": "container", "items": items}
        self._call_method(neo.CONTAINER, "add", config)

    def switch_to_mcp(self, stack):
        # The stock Bridge sends each reply to every agent, so only one may be connected at a time.
        self.agent.close()
        mcp = stack.enter_context(neo.StockMcp(self._link))
        mcp.wait_for_app(self.page.app)
        self.call = lambda tool, args: mcp.call(tool, sessionId=self.page.app, **args)

    def call(self, tool, args):
        return self.agent.call(self.page.app, tool, args)

    def set(self, target=neo.BUTTON):
        assert self.call("set_instance_properties", self._set_args(target))["success"]

    def undo(self):
        assert self.call("undo", {})["undone"]

    def create(self, component_id):
        config = {"id": component_id, "ntype": "label"}
        self._call_method(neo.CONTAINER, "add", config, undoKind="create_component")

    def move(self, component_id):
        place = {"id": component_id, "parentId": neo.CONTAINER, "index": 0}
        self._call_method(self.page.app, "moveComponent", place)

    def remove(self, component_id):
        self._call_method(component_id, "destroy", True, undoKind="remove_component")

    def set_many(self, targets):
        """The stock Bridge has no `apply`, so there it is one call after another."""
        if self.name == "stock":
            for target in targets:
                self.set(target)
        else:
            ops = [{"tool": "set_instance_properties", "args": self._set_args(t)} for t in targets]
            assert self.call("apply", {"ops": ops})["ok"]

    def settle(self):
        """Let the page finish drawing, so that the other side's turn does not pay for it."""
        self.page.evaluate("new Promise(done => setTimeout(done, 30))")

    def _call_method(self, target, method, argument, **hint):
        self.call("call_method", {"id": target, "method": method, "args": [argument], **hint})

    def _set_args(self, target):
        return {"id": target, "properties": {"text": next(self._texts)}}


def measure(redis_url, rounds=20, calls=25):
    """Seconds per sample, by the names in `COMPARISONS`. Raises `neo.Missing` without a browser."""
    neo.install()
    samples = defaultdict(list)

    def timed(side, name, work, *args):
        start = time.perf_counter()
        work(*args)
        samples[f"{side.name} {name}"].append(time.perf_counter() - start)

    def single_calls(side, suffix=""):
        for name, work in (("set", side.set), ("undo", side.undo)):
            for _ in range(calls):
                timed(side, name + suffix, work)
        side.settle()

    with contextlib.ExitStack() as stack:
        browser = stack.enter_context(neo.Browser())
        gateway = neo.gateway(redis_url=redis_url, namespace=f"bench-{uuid.uuid4().hex}")
        links = {"stock": neo.stock_bridge(), "gateway": gateway}
        sides = [Side(n, stack.enter_context(link), browser, stack) for n, link in links.items()]
        for _, side in itertools.product(range(rounds + 1), sides):
            single_calls(side)
            for shape, targets in (
                ("one component", [neo.BUTTON] * BATCH),
                ("100 components", LABELS),
            ):
                timed(side, f"100 sets, {shape}", side.set_many, targets)
                side.settle()
        for number, side in itertools.product(range(rounds + 1), sides):
            for work in (side.create, side.move, side.remove):
                for index in range(5):
                    timed(side, work.__name__, work, f"new-{number}-{index}")
                side.settle()
        for side in sides:
            side.switch_to_mcp(stack)
        for _, side in itertools.product(range(rounds + 1), sides):
            single_calls(side, " through MCP")
    # The first round warms up.
    return {name: times[len(times) // (rounds + 1) :] for name, times in samples.items()}


def run(redis_url):
    try:
        samples = measure(redis_url)
    except neo.Missing as missing:
        print(f"Left out: {missing}.")
        return
    print_times(samples)
    print_ratios(samples, COMPARISONS)
