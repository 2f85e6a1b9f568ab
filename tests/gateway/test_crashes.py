"""However a call is cut short, the page is whole and agrees with the history."""

import uuid

import pytest

import takeback
from tests.gateway.helpers import Live, assert_dom_follows, box, denied, label, outline
from tests.support.neo import gateway
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

START = box("root", label("first"), label("second"), box("side"))
OPS = [
    {"tool": "remove_component", "args": {"componentId": "first"}},
    {"tool": "set_instance_properties", "args": {"id": "second", "properties": {"text": "2"}}},
    {"tool": "create_component", "args": {"parentId": "side", "config": label("new")}},
    {"tool": "move_component", "args": {"componentId": "second", "parentId": "side"}},
]
CHANGED = box("root", box("side", label("new"), label("second", "2")))


class Crashing:
    """A page whose gateway is killed, and replaced."""

    def __init__(self, browser, settings, stack):
        self._settings, self._stack = settings, stack
        self.client = stack.enter_context(takeback.connect(**settings))
        self.link = stack.enter_context(gateway(**settings))
        self.page = stack.enter_context(browser.open(self.link.url))
        self.live = Live(stack, self.link, self.page, self.client)
        self.writer = self.live.writer()
        self.writer.create_component("neo-container-1", START)
        self.writer.step_aside()

    def kill_during(self, tool, args, verb, after, meanwhile=lambda: None):
        """Returns the request's id."""
        request_id = uuid.uuid4().hex
        self.page.hold_up(verb, after)
        self.live.a.agent.send(self.page.app, tool, {**args, "requestId": request_id})
        self.page.wait_until_held_up()
        self.link.kill()
        meanwhile()
        self.page.go_on()
        self.restart()
        return request_id

    def kill_the_next_too(self, after):
        """For `meanwhile`. The next gateway dies as the page takes the unrecorded call back."""
        self.page.go_on()
        self.page.hold_up("takeBack", after)
        self._start_gateway()
        self.page.wait_until_held_up()
        self.link.kill()

    def _start_gateway(self):
        self.link = self._stack.enter_context(gateway(port=self.link.port, **self._settings))

    def restart(self):
        agent_id = self.live.a.agent.id
        self._start_gateway()
        self.live = Live(self._stack, self.link, self.page, self.client, agent_id)

    def shows(self, tree):
        assert outline(self.live.tree("root")) == outline(tree)
        assert_dom_follows(self.live)

    def events(self):
        return [entry.event for entry in self.writer.list_history().entries]


@pytest.fixture
def crashing(browser, redis_url, namespace, stack):
    """A page of its own, since Neo.mjs opens more sockets after every outage."""
    settings = {"redis_url": redis_url, "namespace": namespace, "host_lease_ttl": 2}
    return Crashing(browser, settings, stack)


@pytest.mark.parametrize(
    ("verb", "after"),
    [("survey", True), ("apply", False), ("apply", True)],
    ids=["before the rehearsal", "before the write", "before the commit"],
)
def test_a_call_that_was_not_recorded_leaves_nothing_and_can_be_sent_again(crashing, verb, after):
    events = crashing.events()
    request_id = crashing.kill_during("apply", {"ops": OPS}, verb, after)
    crashing.shows(START)
    assert crashing.events() == events
    assert crashing.live.a("apply", ops=OPS, requestId=request_id)["ok"]
    crashing.shows(CHANGED)
    crashing.live.a.undo()
    crashing.shows(START)


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_a_second_crash_while_a_call_is_taken_back(crashing, after):
    events = crashing.events()
    crashing.page.in_app("() => {globalThis.first = Neo.get('first')}")
    request_id = crashing.kill_during(
        "apply", {"ops": OPS}, "apply", True, lambda: crashing.kill_the_next_too(after)
    )
    crashing.shows(START)
    assert crashing.events() == events
    assert crashing.page.in_app("Neo.get('first') === first")
    assert crashing.live.a("apply", ops=OPS, requestId=request_id)["ok"]
    crashing.shows(CHANGED)


def test_a_killed_gateways_take_back_does_not_touch_a_later_call(crashing):
    """It is held up on its way until another gateway has written."""
    crashing.page.hold_up("apply", after=True)
    crashing.live.a.agent.send(crashing.page.app, "apply", {"ops": OPS})
    crashing.page.wait_until_held_up()
    crashing.link.kill()
    crashing.kill_the_next_too(after=False)
    crashing.restart()
    assert crashing.live.a("apply", ops=OPS)["ok"]
    crashing.page.go_on()
    crashing.shows(CHANGED)


def test_a_call_that_was_recorded_stays_and_is_not_applied_again(crashing):
    answer = crashing.live.a("apply", ops=OPS, requestId="recorded")
    crashing.link.kill()
    crashing.restart()
    crashing.shows(CHANGED)
    assert crashing.live.a("apply", ops=OPS, requestId="recorded") == answer
    crashing.live.a.undo()
    crashing.shows(START)


def test_an_undo_that_was_not_recorded_is_taken_back(crashing):
    answer = crashing.live.a("apply", ops=OPS)
    crashing.kill_during("undo", {}, "apply", after=True)
    crashing.shows(CHANGED)
    assert crashing.live.a.undo()["txId"] == answer["txId"]
    crashing.shows(START)


@pytest.mark.parametrize("crashes", [1, 2])
def test_what_a_person_has_built_on_meanwhile_stays_whole_and_is_in_the_history(crashing, crashes):
    """The second comes between the page's answer that the call must stay, and its journal entry."""

    def edit(text):
        crashing.page.in_app("text => {Neo.get('new').text = text}", text)

    def meanwhile():
        edit("person")
        if crashes == 2:
            crashing.kill_the_next_too(after=True)

    events = crashing.events()
    crashing.kill_during("apply", {"ops": OPS}, "apply", True, meanwhile)
    assert crashing.events() == ["abort", *events]
    crashing.shows(box("root", box("side", label("new", "person"), label("second", "2"))))
    entry = crashing.writer.list_history().entries[0]
    assert (entry.event, entry.state, len(entry.labels)) == ("abort", "in-effect", len(OPS))
    assert crashing.live.b("revert_transaction", txId=entry.tx_id)["reason"] == "changed-since"
    edit("new")
    assert crashing.live.b("revert_transaction", txId=entry.tx_id)["ok"]
    crashing.shows(START)


def test_a_step_that_throws_takes_the_others_back_before_anything_is_drawn(live):
    live.a.create(START)
    assert_dom_follows(live)
    live.page.evaluate("() => {document.getElementById('first').marked = true}")
    broken = {"parentId": "side", "config": box("broken", {"ntype": "no-such-type"})}
    ops = [*OPS, {"tool": "create_component", "args": broken}]
    assert live.a("apply", ops=ops)["reason"] == "target-error"
    assert outline(live.tree("root")) == outline(START)
    live.a.create(label("broken"), "side")
    assert_dom_follows(live)
    assert live.page.evaluate("() => document.getElementById('first').marked")


def test_a_burst_of_calls_does_not_touch_the_page_with_one_that_is_refused(live):
    a, b = live.a, live.b
    a.create(START)
    live.page.in_app(
        """() => {
            globalThis.texts = [];
            Neo.get('first').observeConfig('first', 'text', text => texts.push(text))
        }"""
    )
    a.set("first", text="mine")
    with denied("conflict"):
        b.set("first", text="never")
    a.release()
    b.set("second", text="held")
    a.set("first", text="mine again")
    with denied("conflict"):
        a.set("second", text="never")
    b.undo()
    b.release()
    a.set("first", text="last")
    with a.transaction("open"):
        assert a("undo")["reason"] == "transaction-already-open"
        a.set("second", text="2")
    live.shows("first", "last")
    assert live.page.in_app("texts") == ["mine", "mine again", "last"]


def test_a_refusal_that_a_burst_could_not_foresee_is_taken_back(live):
    live.a.create(START)
    live.a.set("first", text="mine")
    live.client.set_policy(live.page.app, "unknown-to-the-gateway")
    with denied("no-write-guard"):
        live.a.remove("second")
    live.lays_out("root", ["first", "second", "side"])
    wait_for(lambda: live.a.has("second"))


def test_an_answer_waits_while_the_page_is_still_dialling(live):
    """Any socket's close counts as a disconnection, also that of a spare one after an outage."""
    live.a.create(START)
    live.page.in_app("Neo.ai.Client.onSocketClose()")
    params = {"id": "first", "properties": {"text": "written"}}
    request = live.a.agent.send(live.page.app, "set_instance_properties", params)
    live.shows("first", "written")
    live.page.in_app("Neo.ai.Client.onSocketOpen()")
    assert live.a.agent.reply(request) == {"success": True}
