"""The example, in two tabs of Chromium: one on its own server, and one on another API node."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest

import takeback
from tests.support import neo
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for
from tests.support.web import ApiNode, bearer, variables

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]


def texts_in(element):
    if isinstance(element, list):
        return [text for each in element for text in texts_in(each)]
    own = [element["text"]] if "text" in element else []
    return own + texts_in([element.get(slot, []) for slot in ("body", "columns", "items")])


def run_example(redis_url, stack):
    subprocess.run(["make", "--silent", "example-packages"], cwd=ROOT, check=True)
    command = [sys.executable, "examples/front_end/main.py", "--no-browser", "--pause", "0.1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = os.environ | variables({"redis_url": redis_url})
    example = stack.enter_context(subprocess.Popen(command, cwd=ROOT, env=environment, **pipes))
    stack.callback(example.kill)
    return example, next(line for line in example.stdout if line.startswith("http://")).strip()


def test_two_tabs_stay_equal_to_the_tree(tmp_path):
    neo.require()
    # Playwright gets a thread of its own: its event loop would break `asyncio.run` in other tests.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(tell_the_story, tmp_path).result()


def tell_the_story(folder):
    from playwright.sync_api import sync_playwright

    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        settings = {"redis_url": redis.url, "namespace": "takeback-example"}
        node = stack.enter_context(ApiNode(settings))
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=neo.chromium(), args=neo.QUIET_CHROMIUM)
        stack.callback(browser.close)
        first, second = tabs = browser.new_page(), browser.new_page()
        example, address = run_example(redis.url, stack)
        client = stack.enter_context(takeback.connect(**settings, retry_timeout=20))
        agent = client.writer("trip", "editor", "test")
        token = bearer("you", apps=["trip"])["Authorization"].split()[1]
        first.goto(address)
        second.goto(f"{address.split('#')[0]}#{urlencode({'token': token, 'api': node.url})}")

        def tree():
            return agent.get_component_tree(lean=False).tree

        def both_show(is_wanted):
            wait_for(lambda: is_wanted(texts_in(tree())), timeout=30)
            document = tree()
            for tab in tabs:
                wait_for(lambda tab=tab: tab.evaluate("card") == document, timeout=30)
                drawn = tab.locator(".ac-textBlock").all_inner_texts()
                assert [text.strip() for text in drawn] == texts_in(document)
            return document

        def press(tab, name):
            tab.get_by_role("button", name=name, exact=True).click()

        note = "Prices are for one person."
        finished = both_show(lambda texts: note in texts)
        press(first, "Undo")
        both_show(lambda texts: note not in texts and "€279" in texts)
        press(second, "Undo")
        both_show(lambda texts: "€315" in texts)
        press(first, "Redo")
        both_show(lambda texts: "€279" in texts)
        press(first, "Redo")
        assert both_show(lambda texts: note in texts) == finished

        press(second, "Take back flights")
        both_show(lambda texts: "Flights" not in texts and "€279" in texts)
        press(first, "Restore Outline")
        both_show(lambda texts: texts == ["A weekend in Lisbon", "Flights", "Stay"])

        node.kill()
        agent.set_instance_properties("title", {"text": "While a node was down"})
        node.start()
        both_show(lambda texts: "While a node was down" in texts)

        redis.restart()
        agent.set_instance_properties("title", {"text": "After Redis came back"})
        both_show(lambda texts: "After Redis came back" in texts)
        press(second, "Undo")
        both_show(lambda texts: "While a node was down" in texts)

        example.send_signal(signal.SIGINT)
        assert (example.communicate(timeout=30)[0], example.returncode) == ("", 0)
