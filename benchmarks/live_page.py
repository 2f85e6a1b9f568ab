"""Neo.mjs's stock Bridge and Takeback's gateway, each with a real page, interleaved in one run."""

import contextlib
import itertools
import random
import time
import uuid
from collections import defaultdict

from benchmarks.measure import print_compared, print_table, verdict
from benchmarks.measure import timed as seconds_for
from tests.support import neo
from tests.support.waiting import wait_for

BATCH = 100
LABELS = [f"label-{number}" for number in range(BATCH)]
MOVES, SECONDS_FOR_THE_MOVES = 1000, 3
COMPARISONS = [
    *((f"gateway {verb}", f"stock {verb}", 1.5) for verb in ("set", "undo")),
    *((f"gateway {verb}", f"stock {verb}", 2) for verb in ("create", "move", "remove")),
    ("gateway 100 sets, one component", "stock 100 sets, one component", 0.15),
    ("gateway 100 sets, 100 components", "stock 100 sets, 100 components", 0.15),
    ("gateway read of the whole page", "stock read of the whole page", None),
    ("gateway set, two agents in turn", "stock set", None),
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
        config = {"id": "labels", "ntype": "container", "items": items}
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

    def set_in_turn(self, other):
        """Each is rehearsed, since another agent holds a lock. Returns the seconds of one."""
        other.call(self.page.app, "set_instance_properties", self._set_args("spare"))
        return seconds_for(self.set)

    def move_many(self):
        """Seconds until the DOM shows the moves of one transaction."""
        chance, order, ops = random.Random(1), [*LABELS], []
        for _ in range(MOVES):
            moved, index = chance.choice(LABELS), chance.randrange(BATCH)
            order.remove(moved)
            order.insert(index, moved)
            args = {"componentId": moved, "parentId": "labels", "index": index}
            ops.append({"tool": "move_component", "args": args})
        start = time.perf_counter()
        assert self.call("apply", {"ops": ops})["ok"]
        wait_for(lambda: self.page.children("labels") == order)
        return time.perf_counter() - start

    def settle(self):
        """Let the page finish drawing, so that the other side's turn does not pay for it."""
        self.page.evaluate("new Promise(done => setTimeout(done, 30))")

    def _call_method(self, target, method, argument, **hint):
        self.call("call_method", {"id": target, "method": method, "args": [argument], **hint})

    def _set_args(self, target):
        return {"id": target, "properties": {"text": next(self._texts)}}


def measure(redis_url, rounds=20, calls=25):
    """Seconds per sample, by the names in `COMPARISONS`, and those of the many moves."""
    neo.install()
    samples = defaultdict(list)

    def timed(side, name, work, *args):
        samples[f"{side.name} {name}"].append(seconds_for(work, *args))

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
        for _, side in itertools.product(range(rounds + 1), sides):
            timed(side, "read of the whole page", side.call, "get_component_tree", {"lean": False})
        ours = sides[-1]
        many_moves = ours.move_many()
        ours.create("spare")
        ours.call("release_locks", {})
        with neo.Agent(gateway.url) as other:
            other.wait_for_app(ours.page.app)
            in_turn = [ours.set_in_turn(other) for _ in range(rounds * calls // 2)]
            samples["gateway set, two agents in turn"] = in_turn
        for side in sides:
            side.switch_to_mcp(stack)
        for _, side in itertools.product(range(rounds + 1), sides):
            single_calls(side, " through MCP")
    # The first round warms up.
    return {
        name: times[len(times) // (rounds + 1) :] for name, times in samples.items()
    }, many_moves


def run(redis_url):
    try:
        samples, many_moves = measure(redis_url)
    except neo.Missing as missing:
        print(f"Left out: {missing}.")
        return
    print_compared(samples, COMPARISONS)
    row = [f"{MOVES:,} moves in one transaction, until the DOM is right", f"{many_moves:.2f}"]
    print_table(["Work", "Seconds", "Target"], [[*row, verdict(many_moves, SECONDS_FOR_THE_MOVES)]])
