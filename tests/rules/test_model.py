"""Several writers at random, against a plain model of the rules.

Along the way, a mirror built only from the feed equals the tree, and a dry run's verdict equals
the real call's.
"""

import copy
import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import takeback
from tests.support.model import Model, Refusal
from tests.support.world import TREE

DEPTH = 4
AGENTS = st.sampled_from("abc")
IDS = st.sampled_from(["root", "left", "right", "one", "two", "n1", "n2", "n3"])
NEW_IDS = st.sampled_from(["n1", "n2", "n3", "one"])
INDEXES = st.none() | st.integers(0, 3)


def op(tool, **args):
    return st.fixed_dictionaries({"tool": st.just(tool), "args": st.fixed_dictionaries(args)})


PROPERTIES = st.dictionaries(st.sampled_from("xy"), st.integers(0, 2), min_size=1)
CONFIGS = st.lists(NEW_IDS, min_size=1, max_size=2, unique=True).map(
    lambda ids: {"id": ids[0], "x": 0, "items": [{"id": each} for each in ids[1:]]}
)
WRITES = st.one_of(
    op("set_instance_properties", id=IDS, properties=PROPERTIES),
    op("set_instance_properties", id=IDS, unset=st.just(["x"])),
    op("create_component", parentId=IDS, config=CONFIGS, index=INDEXES),
    op("remove_component", componentId=IDS),
    op("move_component", componentId=IDS, parentId=IDS, index=INDEXES),
)
apps = (f"app-{number}" for number in itertools.count())


class Machine(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.app, self.client = next(apps), world.client
        self.lifetime = world.add_app(self.app)
        self.model = Model(copy.deepcopy(TREE), DEPTH)
        self.writers = {agent: self.client.writer(self.app, agent, "1") for agent in "abc"}
        self.tx_ids = {}
        self.feed, self.mirror = self.client.watch(self.app, timeout=0), takeback.Mirror()

    def teardown(self):
        self.lifetime.close()

    def check(self, agent, tool, args, model_args, release=False):
        writer = self.writers[agent]
        previewed = tool in ("undo", "redo", "apply", "revert_transaction")
        preview = previewed and writer.call(tool, {**args, "dryRun": True})
        answer = writer.call(tool, args)
        try:
            number = getattr(self.model, tool)(agent, *model_args)
        except Refusal as refusal:
            assert answer.get("reason") == refusal.args[0], answer
        else:
            assert answer["ok"], answer
            if number is not None:
                assert self.tx_ids.setdefault(number, answer["txId"]) == answer["txId"]
        if preview and not answer["ok"]:
            assert preview == answer
        elif preview:
            assert preview["changes"] == list(self.catch_up())[-1].changes
        if release:  # or else nearly everything would be a conflict
            self.check(agent, "release_locks", {}, ())

    def catch_up(self):
        for event in self.feed:
            self.mirror.apply(event)
            yield copy.deepcopy(event)

    @rule(agent=AGENTS, ops=st.lists(WRITES, min_size=1, max_size=3), release=st.booleans())
    def apply(self, agent, ops, release):
        self.check(agent, "apply", {"ops": ops}, (ops,), release)

    @rule(agent=AGENTS, write=WRITES, release=st.booleans())
    def write(self, agent, write, release):
        self.check(agent, write["tool"], write["args"], ([write],), release)

    @rule(agent=AGENTS, tool=st.sampled_from(["undo", "undo", "redo"]), release=st.booleans())
    def cross(self, agent, tool, release):
        self.check(agent, tool, {}, (), release)

    @rule(agent=AGENTS, pick=st.integers(0, 50), release=st.booleans())
    def revert(self, agent, pick, release):
        if self.tx_ids:
            number = sorted(self.tx_ids)[-1 - pick % len(self.tx_ids)]
            self.check(
                agent, "revert_transaction", {"txId": self.tx_ids[number]}, (number,), release
            )

    @rule(agent=AGENTS, ending=st.sampled_from(["commit", "commit", "abort", "rollback"]))
    def open_or_close(self, agent, ending):
        if self.model.sessions[agent].open is None:
            self.check(agent, "begin_transaction", {"name": "batch"}, ())
        else:
            self.check(agent, f"{ending}_transaction", {}, ())

    @rule(agent=AGENTS, leave=st.sampled_from([False, False, True]))
    def reconnect(self, agent, leave):
        self.feed = self.client.watch(self.app, self.feed.cursor, timeout=0)
        if leave:
            self.check(agent, "disconnect", {}, ())

    @invariant()
    def agrees(self):
        list(self.catch_up())
        tree = self.writers["a"].get_component_tree(lean=False).tree
        assert tree == self.model.tree() == self.mirror.tree
        for agent, session in self.model.sessions.items():
            listed = self.writers[agent].list_transactions()
            for real, modelled in ((listed.committed, session.undo), (listed.redo, session.redo)):
                assert [each.tx_id for each in real] == [self.tx_ids[tx] for tx in modelled]


def test_the_library_agrees_with_the_model(make_world, request):
    world = make_world(max_stack_depth=DEPTH)
    run_state_machine_as_test(
        lambda: Machine(world),
        settings=settings(
            max_examples=request.config.getoption("--examples")
            // (1 if "[redis]" in request.node.name else 4),
            stateful_step_count=50,
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
