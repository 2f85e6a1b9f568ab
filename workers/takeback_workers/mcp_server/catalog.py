"""Which tools a server offers, and how it describes them to a model."""

import difflib
from dataclasses import dataclass
from functools import cached_property

import mcp.types as types
from pydantic import Field

from takeback.errors import Refused
from takeback.internal import TOOLS, NoArguments, Tool
from takeback.results import Answer
from takeback_workers.mcp_server.schemas import input_schema, output_schema

LIST_APPS = "list_apps"

_APP = {"type": "string", "description": "Needed if there are several."}
_REQUEST_ID = {"type": "string", "description": "Only to retry: from the error."}

_READING = """\
Takeback holds live component trees (apps) that you share with other agents and people. \
Start with get_component_tree for the ids. A refused call changes nothing; its `message` says what \
to do."""
_CHOOSING = " Where there are several apps, name one in `app` on each call: see list_apps."
_WRITING = """
Undo: each write is one step on your own stack. To make several writes one step, send them in one \
apply, or put them between begin_transaction and commit_transaction. undo and redo move your \
newest step; revert_transaction takes back an older one, or someone else's. `changed-since` means \
that later work would be lost: pass force only if the user wants that. dryRun previews.
Locks: a write locks that component and all in it against other writers, whose locks you meet as \
`conflict`. Call release_locks when you finish a piece of work; you can still undo afterwards.
Reuse: save_transaction keeps a committed step as an archive, and replay_transaction applies it in \
any app.
After `unavailable`, a write may have happened: send the same call with the error's requestId, and \
it is applied only once. Otherwise leave requestId out."""


class Apps(Answer):
    apps: list[str]
    offline: list[str] = Field(description="Those whose page or host is not connected.")


@dataclass(frozen=True)
class Offer:
    app: str | None
    """The only app that may be used, if the server is confined to one."""
    admin: bool
    read_only: bool

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {name: tool for name, tool in TOOLS.items() if not self._withheld(tool)}

    @property
    def instructions(self) -> str:
        writing = " This server is read-only." if self.read_only else _WRITING
        return _READING + ("" if self.app else _CHOOSING) + writing

    def listing(self) -> list[types.Tool]:
        list_apps = types.Tool(
            name=LIST_APPS,
            description="List the apps that you can work on.",
            input_schema=input_schema(NoArguments, self.tools),
            output_schema=output_schema(Apps),
            annotations=_hints(read_only=True, destructive=False),
        )
        return [list_apps, *map(self._describe, self.tools.values())]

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

    def _describe(self, tool: Tool) -> types.Tool:
        schema = input_schema(tool.arguments, self.tools)
        if self.app is None and tool.needs_app:
            schema["properties"]["app"] = _APP
        if tool.tier != "read":
            schema["properties"]["requestId"] = _REQUEST_ID
        return types.Tool(
            name=tool.name,
            description=tool.summary,
            input_schema=schema,
            output_schema=output_schema(tool.result),
            annotations=_hints(tool.tier == "read", tool.destructive),
        )


def _hints(read_only: bool, destructive: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=read_only, destructive_hint=destructive, open_world_hint=False
    )
