"""A real Neo.mjs page in Chromium, and what talks to it. `python -m tests.support.neo` installs.

    require()
    with Browser() as browser, gateway(redis_url=url) as link, browser.open(link.url) as page:
        with Agent(link.url) as agent:
            agent.call(page.app, "undo")

The page is the package's button example, unmodified. Everything listens on loopback.
"""

import contextlib
import functools
import http.server
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

from websockets.sync.client import connect

from tests.support.neo_install import (
    NEO,
    STOCK,
    Missing,
    chromium,
    install_packages,
    node,
    production_build,
)
from tests.support.servers import free_port
from tests.support.waiting import wait_for

CONTAINER = "neo-container-1"
BUTTON = "neo-button-1"
EXAMPLE = "examples/button/base"
QUIET_CHROMIUM = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def install():
    install_packages()
    node()


def require():
    """Skip the calling test when something is missing. TAKEBACK_REQUIRE_BROWSER=1 fails it."""
    import pytest

    try:
        chromium()
        install()
    except Missing as missing:
        if os.environ.get("TAKEBACK_REQUIRE_BROWSER") == "1":
            pytest.fail(f"TAKEBACK_REQUIRE_BROWSER is set, but {missing}", pytrace=False)
        pytest.skip(f"live-page test left out: {missing}")


class _Files(http.server.SimpleHTTPRequestHandler):
    """Serves the package, with the config that `Page` left in a cookie."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path in self.server.extra_files:
            self._send(self.server.extra_files[path], "text/javascript")
        elif path.endswith("/neo-config.json"):
            config = json.loads(Path(self.translate_path(path)).read_text())
            given = json.loads(unquote(SimpleCookie(self.headers["Cookie"])["config"].value))
            self._send(json.dumps({**config, **given, "useAiClient": True}), "application/json")
        elif path.endswith("/theme-map.json"):
            self._send("{}", "application/json")  # the npm package comes without built themes
        else:
            super().do_GET()

    def end_headers(self):
        if self.server.policy:
            self.send_header("Content-Security-Policy", self.server.policy)
        super().end_headers()

    def _send(self, text, content_type):
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(http.server.ThreadingHTTPServer):
    """An origin that serves a folder and `extra_files`, under a Content Security Policy."""

    def __init__(self, folder=NEO, policy=None):
        super().__init__(("127.0.0.1", 0), functools.partial(_Files, directory=folder))
        self.policy = policy
        self.extra_files = {}
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A closing page resets its connections."""


class Browser:
    """Playwright gets a thread of its own: its event loop would break `asyncio.run` in tests."""

    def __enter__(self):
        from playwright.sync_api import sync_playwright

        with contextlib.ExitStack() as stack:
            self.origin = stack.enter_context(Site()).origin
            self._thread = stack.enter_context(ThreadPoolExecutor(1))
            playwright = self.run(lambda: sync_playwright().start())
            stack.callback(self.run, playwright.stop)
            launch = playwright.chromium.launch
            browser = self.run(launch, executable_path=chromium(), args=QUIET_CHROMIUM)
            stack.callback(self.run, browser.close)
            self._context = self.run(browser.new_context)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, function, *args, **kwargs):
        return self._thread.submit(function, *args, **kwargs).result()

    @contextlib.contextmanager
    def open(self, link_url, example=EXAMPLE, site=None, **config):
        """A page that dials `link_url`. `Agent.wait_for_app` tells when it is being served."""
        tab = self.run(self._context.new_page)
        try:
            address = f"{(site or self).origin}/{example}/index.html"
            yield Page(self, tab, address, {"neuralLinkUrl": link_url, **config})
        finally:
            self.run(tab.close)


class Page:
    """`app` is the page's app worker id, which is its app's name. A reload changes it."""

    def __init__(self, browser, tab, address, config):
        self._run = browser.run
        self._tab = tab
        value = quote(json.dumps(config), safe="")
        self._cookie = {"name": "config", "value": value, "url": browser.origin}
        self._load(tab.goto, address)

    def _load(self, navigate, *arguments):
        self._run(self._tab.context.add_cookies, [self._cookie])
        self._run(navigate, *arguments)
        self._run(self._tab.wait_for_selector, ".neo-viewport", state="attached")
        # A shared worker answers with the whole message.
        self.app = self.evaluate("Neo.worker.App.getWorkerId().then(id => id.data ?? id)")

    def reload(self):
        self._load(self._tab.reload)

    def close(self):
        self._run(self._tab.close)

    def evaluate(self, script, argument=None):
        return self._run(self._tab.evaluate, script, argument)

    def in_app(self, script, argument=None):
        """Run a script in the app worker, as the page's own code would."""
        (worker,) = (each for each in self._tab.workers if "/App." in each.url)
        return self._run(worker.evaluate, script, argument)

    @contextlib.contextmanager
    def in_background(self):
        """No animation frames, as in a hidden tab. Headless Chromium never hides one."""
        self.evaluate(
            "() => {window.held = []; window.request = window.requestAnimationFrame;"
            " window.requestAnimationFrame = callback => held.push(callback)}"
        )
        yield
        self.evaluate(
            "() => {window.requestAnimationFrame = request;"
            " held.forEach(callback => requestAnimationFrame(callback))}"
        )

    def hold_up(self, verb, after=False):
        """Stop the next such call of the page module until `go_on`, before or after it runs."""
        self.in_app(
            """([verb, after]) => {
                const client = Neo.ai.Client, handle = client.handleRequest;
                const gate = new Promise(open => {globalThis.goOn = open});
                globalThis.isHeldUp = false;
                client.handleRequest = async (...call) => {
                    if (call[1]?.verb !== verb) return handle.apply(client, call);
                    client.handleRequest = handle;
                    const answer = after && await handle.apply(client, call);
                    globalThis.isHeldUp = true;
                    await gate;
                    return answer || handle.apply(client, call)
                }
            }""",
            [verb, after],
        )

    def wait_until_held_up(self):
        wait_for(lambda: self.in_app("globalThis.isHeldUp"), 30)

    def go_on(self):
        self.in_app("globalThis.goOn()")

    def text(self, element_id):
        """The element's text, or None when it is not in the DOM."""
        return self.evaluate("id => document.getElementById(id)?.textContent ?? null", element_id)

    def children(self, element_id):
        script = "id => [...document.getElementById(id)?.children ?? []].map(child => child.id)"
        return self.evaluate(script, element_id)

    def visible(self, element_id):
        return self._run(self._tab.is_visible, f'[id="{element_id}"]')

    def click(self, element_id):
        self._run(self._tab.click, f'[id="{element_id}"]')

    def type(self, field_id, text):
        """Replace a field's text, as a person at the keyboard would."""
        self._run(self._tab.fill, f'[id="{field_id}"] input', text)

    def press_keys(self, text, delay):
        """Type into whatever has the focus, with `delay` milliseconds between keys."""
        self._run(self._tab.keyboard.type, text, delay=delay)

    def input_text(self, field_id):
        script = "id => document.getElementById(id)?.querySelector('input').value"
        return self.evaluate(script, field_id)


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.data = error.get("data")


class Agent:
    """Speaks the Bridge's protocol. `events` collects the frames that were not replies."""

    def __init__(self, link_url, agent_id=None, **query):
        self.id = agent_id or f"agent-{uuid.uuid4().hex[:8]}"
        address = f"{link_url}/?{urlencode({'role': 'agent', 'id': self.id, **query})}"
        self._stack = contextlib.ExitStack()
        self.socket = self._stack.enter_context(
            connect(address, proxy=None, compression=None, max_size=None, max_queue=None)
        )
        self.events = []
        self._ids = itertools.count(1)
        self.info = self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stack.close()

    def drop(self):
        """Lose the connection without a goodbye, as a killed process does."""
        self.socket.socket.shutdown(socket.SHUT_RDWR)
        self.close()

    def receive(self, timeout=20):
        return json.loads(self.socket.recv(timeout))

    def send(self, app, method, params=None):
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self.socket.send(json.dumps({"target": app, "message": message}))
        return message["id"]

    def reply(self, request_id):
        while (frame := self.receive()).get("message", {}).get("id") != request_id:
            self.events.append(frame)
        if "error" in frame["message"]:
            raise RpcError(frame["message"]["error"])
        return frame["message"].get("result")

    def call(self, app, method, params=None):
        return self.reply(self.send(app, method, params or {}))

    def wait_for_event(self, **fields):
        """Take the first event with these fields out of `events`, waiting for it if need be."""
        for index, event in enumerate(self.events):
            if fields.items() <= event.items():
                return self.events.pop(index)
        while not fields.items() <= (event := self.receive()).items():
            self.events.append(event)
        return event

    def wait_for_app(self, app):
        return self.wait_for_event(type="app_connected", appWorkerId=app)


class Link:
    """A process that pages and agents connect to."""

    def __init__(self, command, port, environment):
        self.port = port
        self.url = f"ws://127.0.0.1:{port}"
        self._command = command
        self._environment = {**os.environ, **environment}

    def __enter__(self):
        self._log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdout=self._log, stderr=self._log
        )
        try:
            wait_for(self._listening, 30)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(15)
        finally:
            self.kill()
            print(self.log(), end="", file=sys.stderr)
            self._log.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def _listening(self):
        assert self.process.poll() is None, self.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def gateway(port=None, environment=None, **settings):
    """Takeback's gateway in a process of its own. Give `redis_url` or `data_dir`."""
    port = port or free_port()
    program = (
        "import json, sys; from takeback.settings import load_settings;"
        "from takeback_workers.gateway import run;"
        "run(load_settings(**json.loads(sys.argv[1])), port=int(sys.argv[2]))"
    )
    command = [sys.executable, "-c", program, json.dumps(settings, default=str), str(port)]
    return Link(command, port, environment or {})


def stock_bridge():
    port = free_port()
    return Link([node(), str(STOCK / "run-bridge.mjs")], port, {"NEO_NL_PORT": str(port)})


class McpServer:
    """An MCP server on stdio, under the MCP SDK's client."""

    def __init__(self, command, environment):
        self._command = command
        self._environment = environment

    def __enter__(self):
        import mcp
        from anyio.from_thread import start_blocking_portal

        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            server = mcp.StdioServerParameters(
                command=self._command[0],
                args=self._command[1:],
                cwd=folder,
                env={"HOME": folder, **self._environment},
            )
            # Neo.mjs's logs several lines for each call.
            log = stack.enter_context(open(os.devnull, "w"))
            client = mcp.Client(mcp.stdio_client(server, log), mode="legacy")
            self.portal = stack.enter_context(start_blocking_portal())
            self.client = stack.enter_context(self.portal.wrap_async_context_manager(client))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def call(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        text = result.content[0].text
        if result.is_error:
            raise RpcError({"message": text})
        return json.loads(text)


class StockMcp(McpServer):
    """Neo.mjs's own, dialling `link`. `launcher` is a command that starts it."""

    def __init__(self, link, launcher=(), **environment):
        command = [*launcher, node(), str(STOCK / "mcp-server.mjs")]
        super().__init__(command, {"NEO_NL_PORT": str(link.port), **environment})

    def wait_for_app(self, app):
        wait_for(lambda: app in json.dumps(self.call("healthcheck")), 20)


if __name__ == "__main__":
    try:
        install()
        production_build()
    except Missing as missing:
        sys.exit(str(missing))
