"""Load the page module into a page, and call it."""

import base64
import logging
import secrets
from typing import Any

from takeback.errors import Refused, Unavailable
from takeback_workers.neo.frames import Json
from takeback_workers.neo.link import Link, PageError
from takeback_workers.neo.source import FILE_NAME, page_module

log = logging.getLogger("takeback.gateway")

TESTED_NEO_VERSION = "13.1.0"
# A page that is still dialling after an outage drops some answers, so it is soon asked again.
SECONDS_FOR_A_GREETING, SECONDS_TO_LOAD = 3, 10


class Module:
    def __init__(self, link: Link, url: str) -> None:
        """`url` is where the page's own origin serves the module, if it does."""
        self._link = link
        self._url = url
        self._host: str | None = None
        self._kept_tokens: list[str] = []
        self._logged_problem = ""

    async def resume(self, kept_tokens: list[str]) -> Json | None:
        """Become the only host that the page listens to. Returns the note of its latest batch.

        A page that cannot run the module is still served: its own tools work, and each of
        Takeback's says what is wrong and tries again.
        """
        self._host, self._kept_tokens = None, kept_tokens
        try:
            return await self._start()
        except Refused:
            return None

    async def ask(self, verb: str, **params: Any) -> Any:
        if self._host is None and await self._start():
            # That batch may be unrecorded. Only `resume` hands its note to the host.
            self._host = None
            raise Unavailable(f"Page {self._link.app} must settle its latest write. Try again.")
        params |= {"verb": verb, "host": self._host}
        answer: Json = await self._link.call("takeback", params)
        if answer.get("replaced"):
            raise Unavailable(f"Page {self._link.app} has turned to another gateway.")
        return _value_of(answer)

    async def _start(self) -> Json | None:
        if problem := await self._load():
            if problem != self._logged_problem:
                log.warning("Page %r: %s", self._link.app, problem)
                self._logged_problem = problem
            raise Refused("page-not-supported", problem)
        host = secrets.token_hex(8)
        params = {"verb": "resume", "host": host, "tokens": self._kept_tokens}
        note: Json | None = _value_of(
            await self._link.call("takeback", params, SECONDS_FOR_A_GREETING)
        )
        self._host = host
        return note

    async def _load(self) -> str | None:
        """Returns what is wrong, and what to do about it."""
        source = page_module()
        # A browser runs each URL once, and remembers a failure too.
        nonce = secrets.token_hex(4)
        inline = base64.b64encode(f"{source.text}// {nonce}".encode()).decode()
        urls = [f"data:text/javascript;base64,{inline}", f"{self._url}?v={nonce}"]
        try:
            loaded = await self._loaded()
            if loaded.get("missing"):
                loaded = {}  # it may have loaded more of its classes since
            while loaded.get("digest") != source.digest and urls:
                await self._call_worker("loadModule", path=urls.pop(0))
                loaded = await self._loaded()
        except PageError as error:
            return _unsupported(f"This page's Neo.mjs cannot load a module ({error})")
        if loaded.get("digest") != source.digest:
            state = "an older copy" if loaded else "no copy"
            return (
                "The page blocks the module that Takeback loads into it, as a Content Security"
                f" Policy does, and its origin has {state} at {self._url}. Run"
                f" `takeback page-module > {FILE_NAME}`, and serve that file there as JavaScript."
                " The setting page_module_url names another place."
            )
        if loaded.get("missing") and not loaded.get("hasStarted"):
            return "The page has not started its app yet. Try again once it shows."
        if missing := loaded.get("missing"):
            return _unsupported(f"Neo.mjs {loaded.get('neoVersion')} has no {', '.join(missing)}")
        return None

    async def _loaded(self) -> Json:
        found = await self._call_worker("getConfigs", id=self._link.app, keys="takebackModule")
        return found if isinstance(found, dict) else {}

    async def _call_worker(self, method: str, **argument: str) -> Any:
        params = {"id": self._link.app, "method": method, "args": [argument]}
        seconds = SECONDS_TO_LOAD if method == "loadModule" else SECONDS_FOR_A_GREETING
        return (await self._link.call("call_method", params, seconds)).get("result")


def _unsupported(cause: str) -> str:
    return f"{cause}, so Takeback cannot write to it. Use Neo.mjs {TESTED_NEO_VERSION}."


def _value_of(answer: Json) -> Any:
    if "refused" in answer:
        reason, message, details = answer["refused"]
        raise Refused(reason, message, **details)
    if "failed" in answer:
        raise PageError(answer["failed"])
    return answer.get("value")
