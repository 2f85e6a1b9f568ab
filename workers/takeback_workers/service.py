"""What MCP and the HTTP API share: which tools are on offer, and finding a call's app."""

import difflib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from pydantic import Field

from takeback import Refused, Scope, TakebackError, Unavailable
from takeback.aio import AsyncClient, AsyncWriter
from takeback.internal import TOOLS, Tool, require_name, shape_of
from takeback.results import Answer, Json
from takeback_workers.operators import NO_APP

LIST_APPS = "list_apps"
LIST_APPS_SUMMARY = "List the apps that you can work on."

_MOST_APPS_IN_A_REFUSAL = 20
_MOST_WRITERS_KEPT = 1024


class Apps(Answer):
    apps: list[str]
    offline: list[str] = Field(description="Those whose page or host is not connected.")
    shapes: dict[str, str] = Field(default={}, description="For those with other slots than items.")
    app_names: dict[str, str] = Field(
        default={}, description="Each page's appName. It stands for the one live page that has it."
    )


class Identity(NamedTuple):
    """Who makes a call, and what they may reach."""

    agent_id: str
    session_id: str
    scope: Scope


@dataclass(frozen=True)
class Offer:
    """What a server was started with. It holds for every caller."""

    app: str | None = None
    """The only app that may be used, if the server is confined to one."""
    admin: bool = False
    read_only: bool = False

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {name: tool for name, tool in TOOLS.items() if not self._withheld(tool)}

    def narrowed(self, scope: Scope) -> Scope:
        return scope if self.app is None else scope.only(self.app)

    def refusal_of(self, name: str) -> Refused:
        """For a tool that is not on offer."""
        if name in TOOLS:
            return Refused("unknown-tool", f"{name} is switched off: {self._withheld(TOOLS[name])}")
        shown = name[:100]
        close = difflib.get_close_matches(shown, [LIST_APPS, *self.tools], 1)
        hint = f"Did you mean {close[0]}?" if close else "Use one of the listed tools."
        return Refused("unknown-tool", f"There is no tool {shown!r}. {hint}")

    def _withheld(self, tool: Tool) -> str | None:
        if self.read_only and tool.tier != "read":
            return "this server is read-only. The user can start it without --read-only."
        if tool.tier == "admin" and not self.admin:
            return "it is an admin tool. The user can start this server with --admin."
        return None


def required_arguments(tool: Tool) -> list[str]:
    """With those that the tool insists on itself, to give a refusal of its own."""
    return [
        field.alias or name
        for name, field in tool.arguments.model_fields.items()
        if field.is_required() or name in tool.required
    ]


class Service:
    def __init__(self, client: AsyncClient, offer: Offer) -> None:
        self.client = client
        self.offer = offer
        # A writer is only a handle, but making one takes a fifth as long as its write.
        self._writer = lru_cache(_MOST_WRITERS_KEPT)(client.writer)

    async def writer(self, who: Identity, tool: Tool, named_app: Any) -> AsyncWriter:
        """The caller's writer in the app that the call names, or else in the only one there is."""
        scope = self.offer.narrowed(who.scope)
        if named_app is not None:
            app = require_name(named_app, "app")
        else:
            app = self.offer.app or (await self._only_app(scope) if tool.needs_app else NO_APP)
        return self._writer(app, who.agent_id, who.session_id, scope=scope)

    async def list_apps(self, who: Identity) -> Json:
        apps = await self.client.describe_apps(scope=self.offer.narrowed(who.scope))
        shapes = {app.name: shape_of(app.shape).guide for app in apps if app.shape != "neo"}
        names = {app.name: app.app_name for app in apps if app.app_name}
        return {
            "ok": True,
            "apps": [app.name for app in apps],
            "offline": [app.name for app in apps if not app.online],
        } | {name: each for name, each in (("shapes", shapes), ("appNames", names)) if each}

    async def guide_to_only_app(self) -> str:
        """Its shape, if there is just one app to work on and that is not the default one."""
        names = [self.offer.app] if self.offer.app else await self.client.list_apps()
        apps = await self.client.describe_apps(names) if len(names) == 1 else []
        return "".join(shape_of(app.shape).guide for app in apps if app.shape != "neo")

    async def _only_app(self, scope: Scope) -> str:
        names = await self.client.list_apps(scope=scope)
        if not names:
            raise Refused(
                "unknown-app",
                "There is no app yet. Ask the user to run `takeback app create NAME`,"
                " or to connect a page to the gateway.",
            )
        if len(names) == 1:
            return names[0]
        # Each reload of a page leaves an app behind, which nobody can mean any more.
        online = [app for app in await self.client.describe_apps(names) if app.online]
        if len(online) == 1 and online[0].hosted:
            return online[0].name
        raise Refused(
            "invalid-arguments",
            f"app: there are {len(names)} apps, so name one. See list_apps.",
            field="app",
            apps=names[:_MOST_APPS_IN_A_REFUSAL],
        )


def answer_for(
    error: TakebackError,
    tool: Tool | None = None,
    request_id: str | None = None,
    resend_with: str = "",
) -> Json:
    """An error in the form of a refusal. `resend_with` says where a caller puts a request id."""
    if isinstance(error, Refused):
        refusal = error
    elif not isinstance(error, Unavailable):
        refusal = Refused("server-error", f"{error} Tell the user.")
    else:
        # The call may be a resend itself, whose first attempt can still have been applied.
        cause, request_id = str(error).rstrip("."), error.request_id or request_id
        if tool is None or tool.tier == "read" or request_id is None:
            refusal = Refused("unavailable", f"{cause}. Nothing was changed. Try again shortly.")
        else:
            refusal = Refused(
                "unavailable",
                f"{cause}. The call may or may not have been applied. Send it again shortly, with"
                f" the same arguments and {resend_with}: it is applied only once.",
                requestId=request_id,
            )
    return refusal.answer() | ({tool.flag: False} if tool and tool.flag else {})
