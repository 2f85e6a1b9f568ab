"""A person goes on typing while agents write."""

import contextlib
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.helpers import box, label
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

WORDS = ("the ", "quick ", "brown  ", "fox ")


def field(field_id):
    return {"id": field_id, "ntype": "textfield", "labelText": field_id}


def focus(live, field_id):
    wait_for(lambda: live.page.input_text(field_id) == "")
    # Neo.mjs attaches its listeners a moment after it mounts.
    wait_for(lambda: live.page.type(field_id, "x") or live.a.get(field_id, "value") == "x")
    live.page.type(field_id, "")


def test_a_thousand_writes_and_undos_on_the_form_lose_no_keystroke(live):
    a = live.a
    a.create(box("form", label("title"), field("name"), field("other"), box("side")))
    focus(live, "name")
    writes = [
        lambda: a.set("title", text="changed"),
        lambda: a.set("name", labelText="Your name", width=300),
        lambda: a.create(label("hint"), "form"),
        lambda: a("move_component", componentId="other", parentId="form", index=0),
        lambda: a.set("other", value="agent"),
        lambda: a.set("form", style={"padding": "2px"}),
        lambda: a.set("other", hidden=True),
        lambda: a("move_component", componentId="name", parentId="side"),
        lambda: a("move_component", componentId="title", parentId="side"),
        lambda: a.remove("title"),
    ]
    rng, done = random.Random(1), threading.Event()

    def type_on():
        typed, words = "", itertools.cycle(WORDS)
        while not done.is_set():
            live.page.press_keys(word := next(words), delay=5)
            typed += word
        return typed

    with ThreadPoolExecutor(1) as person, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        typing = person.submit(type_on)
        for _ in range(100):
            some = [writes[each] for each in sorted(rng.sample(range(len(writes)), 5))]
            for write in some:
                assert write().get("ok", True)
            for _ in some:
                a.undo()
    typed = typing.result()
    a.create(label("last"), "form")
    live.lays_out("form", ["title", "name", "other", "side", "last"])
    assert len(typed) > len("".join(WORDS))
    assert live.page.input_text("name") == typed
    wait_for(lambda: a.get("name", "value") == typed.strip())


def test_what_an_agent_writes_into_the_field_still_shows(live):
    live.a.create(field("name"))
    focus(live, "name")
    live.page.press_keys("typed ", delay=0)
    wait_for(lambda: live.a.get("name", "value") == "typed")
    live.a.set("name", value="agent")
    wait_for(lambda: live.page.input_text("name") == "agent")
    live.a.undo()
    wait_for(lambda: live.page.input_text("name") == "typed")


def test_a_field_that_is_wrapped_in_a_new_container_keeps_its_element(live):
    live.a.create(box("form", field("name")))
    focus(live, "name")
    live.page.press_keys("half a ", delay=0)
    wrapper = {"parentId": "form", "config": box("outer", box("inner", label("note")))}
    ops = [
        {"tool": "create_component", "args": wrapper},
        {"tool": "move_component", "args": {"componentId": "name", "parentId": "inner"}},
    ]
    assert live.a("apply", ops=ops)["ok"]
    live.lays_out("inner", ["note", "name"])
    live.page.press_keys("word", delay=0)
    live.a.undo()
    live.lays_out("form", ["name"])
    assert live.page.input_text("name") == "half a word"
