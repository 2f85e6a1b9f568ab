import contextlib
import json
import os
import subprocess
import sys
import threading
import uuid
from urllib.parse import urlencode

import pytest
from cryptography.hazmat.primitives import serialization
from websockets import ConnectionClosed
from websockets.sync.client import connect

from tests.support.neo import CONTAINER, Agent, RpcError
from tests.support.waiting import wait_for

PATIENCE = 20
TWO_WAY = "examples/stateProvider/twoWay"


class Driver:
    """An agent on one page, sending what the stock MCP server sends."""

    def __init__(self, agent, page):
        self.agent = agent
        self.page = page
        self.identity = {name: agent.info.get(name) for name in ("agentId", "sessionId")}
        agent.wait_for_app(page.app)

    def __call__(self, method, /, **params):
        return self.agent.call(self.page.app, method, params)

    def verdict(self, tool, args):
        """Takeback's reason for refusing the call, or None."""
        try:
            answer = self(tool, **args)
        except RpcError as error:
            return error.data["reason"]
        return answer.get("code", answer.get("reason"))

    def create(self, config, parent=CONTAINER):
        kind = "create_component"
        return self("call_method", id=parent, method="add", args=[config], undoKind=kind)["result"]

    def remove(self, target):
        kind = "remove_component"
        return self("call_method", id=target, method="destroy", args=[True], undoKind=kind)

    def set(self, target, /, **properties):
        return self("set_instance_properties", id=target, properties=properties)

    def call(self, target, method, *args):
        return self("call_method", id=target, method=method, args=args)

    def get(self, target, name):
        return self("get_instance_properties", id=target, properties=[name])["properties"].get(name)

    def has(self, target):
        return bool(self("find_instances", selector={"id": target})["instances"])

    def undo(self):
        answer = self("undo")
        assert answer["undone"], answer
        return answer

    def redo(self):
        answer = self("redo")
        assert answer["redone"], answer
        return answer

    def release(self):
        assert self("release_locks")["ok"]

    def last_tx(self):
        return self("list_transactions")["committed"][-1]["txId"]

    @contextlib.contextmanager
    def transaction(self, name):
        yield self("begin_transaction", name=name)["txId"]
        assert self("commit_transaction")["committed"]


class Live:
    """A real page, two agents on it, and a Python client."""

    def __init__(self, stack, link, page, client, first_agent_id=None):
        self.page = page
        self.client = client
        agents = (stack.enter_context(Agent(link.url, each)) for each in (first_agent_id, None))
        self.a, self.b = (Driver(agent, page) for agent in agents)

    def writer(self, app=None):
        return self.client.writer(app or self.page.app, agent_id="python", session_id="s")

    def tree(self, root_id=None):
        root = {"rootId": root_id} if root_id else {}
        return self.writer().call("get_component_tree", {**root, "lean": False})["tree"]

    def load(self, *modules):
        for module in modules:
            self.page.in_app("path => import(path).then(() => null)", f"/src/{module}.mjs")

    def find(self, **selector):
        """The ids of the instances with these properties."""
        found = self.a("find_instances", selector=selector, returnProperties=["id"])
        return [each["id"] for each in found["instances"]]

    def saved(self, tx_id=None):
        """The id of an archive of one of A's transactions, by default its latest."""
        return self.a("save_transaction", txId=tx_id or self.a.last_tx())["archiveId"]

    def leave(self):
        """At once. The gateway takes a moment to notice a closed connection."""
        for driver in (self.a, self.b):
            driver("disconnect")

    def reload(self):
        self.page.reload()
        for driver in (self.a, self.b):
            driver.agent.wait_for_app(self.page.app)

    def waits_for(self, script, expected, argument=None):
        with contextlib.suppress(AssertionError):  # the comparison below says what differs
            wait_for(lambda: self.page.evaluate(script, argument) == expected, PATIENCE)
            return
        found = self.page.evaluate(script, argument)
        assert found == expected, f"{found} is not {expected}"

    def shows(self, element_id, text):
        self.waits_for("id => document.getElementById(id)?.textContent ?? null", text, element_id)

    def lays_out(self, parent_id, children):
        wait_for(lambda: self.page.children(parent_id) == children)

    def alive(self, instance_id):
        """In the page's memory, whether or not agents can see it."""
        return self.page.in_app("id => !!Neo.get(id)", instance_id)


OUTLINE = """id => {
    const outline = node => node && [
        node.id, node.children.length ? '' : node.textContent, [...node.children].map(outline)
    ];
    return outline(document.getElementById(id))
}"""


def outline(tree, with_hidden=False):
    items = [item for item in tree.get("items", ()) if with_hidden or not item.get("hidden")]
    return [tree["id"], tree.get("text") or "", [outline(item, with_hidden) for item in items]]


def assert_dom_follows(live, root_id="root"):
    """For a tree of plain containers and labels."""
    live.waits_for(OUTLINE, outline(live.tree(root_id)), root_id)


def command(settings, *arguments):
    """The arguments of `subprocess.Popen` for `takeback`."""
    variables = {f"TAKEBACK_{name.upper()}": str(value) for name, value in settings.items()}
    return {
        "args": [sys.executable, "-m", "takeback_workers", *arguments],
        "env": os.environ | variables,
    }


def run(settings, *arguments):
    return subprocess.check_output(**command(settings, *arguments), text=True, timeout=60)


def label(label_id, text=None):
    return {"id": label_id, "ntype": "label", "text": text or label_id}


def box(box_id, *items):
    return {"id": box_id, "ntype": "container", "items": list(items)}


@contextlib.contextmanager
def denied(reason):
    with pytest.raises(RpcError, match=f"Write denied for .*: {reason}") as caught:
        yield caught


def public_pem(private_key):
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return private_key.public_key().public_bytes(serialization.Encoding.PEM, form).decode()


def dial(url, origin=None, **query):
    return connect(f"{url}/?{urlencode(query)}", origin=origin, proxy=None, max_size=None)


def closing(socket):
    """Read until the gateway closes the connection, and return its close frame."""
    with pytest.raises(ConnectionClosed) as caught:
        while True:
            socket.recv(20)
    return caught.value.rcvd


class ScriptedPage:
    """A page without components or a browser, for tests of the wire. It echoes `echo`."""

    def __init__(self, url, app=None, **query):
        self.app = app or f"page-{uuid.uuid4().hex}"
        self.seen = []
        self._dialling = dial(url, appWorkerId=self.app, appName="Scripted", **query)

    def __enter__(self):
        self.socket = self._dialling.__enter__()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.socket.close()
        self._thread.join()

    def notify(self, method, **params):
        self.socket.send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}))

    def _serve(self):
        with contextlib.suppress(ConnectionClosed):
            for text in self.socket:
                self.seen.append(frame := json.loads(text))
                request = frame.get("message", frame)
                if request["method"] != "ignore":
                    self.socket.send(json.dumps({"id": request["id"], **_answer(request)}))


def _answer(request):
    match request:
        case {"method": "echo", "params": params}:
            return {"result": params}
        case {"method": "find_instances"}:
            return {"result": {"instances": []}}
        case {"method": "get_component_tree"}:
            return {"result": {"tree": None}}
        case {"method": "call_method", "params": {"method": "getConfigs"}}:
            return {"result": {"result": False}}
    return {"error": {"code": -32603, "message": "Instance not found: this page has none"}}
