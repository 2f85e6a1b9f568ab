"""How a server describes its tools to a model."""

import mcp.types as types

from takeback.internal import Tool
from takeback.results import Json
from takeback_workers.mcp_server.schemas import input_schema, output_schema
from takeback_workers.service import LIST_APPS, LIST_APPS_SUMMARY, Apps, Offer

DEFAULT_ARGUMENTS: dict[str, Json] = {"find_instances": {"limit": 100}}
"""Where the library's default would fill a model's context."""

_APP = {"type": ["string", "null"], "description": "Needed if there are several."}
_REQUEST_ID = {"type": ["string", "null"], "description": "Only to retry: from the error."}

_READING = """\
Takeback holds live component trees (apps) that you share with other agents and people. \
Start with get_component_tree for the ids. A refused call changes nothing; its `message` says what \
to do. An object argument may also be sent as JSON text."""
_CHOOSING = " Where there are several apps, name one in `app` on each call: see list_apps."
_WRITING = """
Undo: each write is one step on your own stack. To make several writes one step, send them in one \
apply, or put them between begin_transaction and commit_transaction. undo and redo move your \
newest step; revert_transaction takes back an older one, or someone else's. `changed-since` means \
that later work would be lost: pass force only if the user wants that. dryRun previews.
Others' changes: a write that would overwrite what someone changed after you last read that \
component is refused once, with the present value. Build on that value, and send it again.
Locks: a write locks that component and all in it against other writers, whose locks you meet as \
`conflict`. Call release_locks when you finish a piece of work; you can still undo afterwards.
Reuse: save_transaction keeps a committed step as an archive, and replay_transaction applies it in \
any app.
After `unavailable`, a write may have happened: send the same call with the error's requestId, and \
it is applied only once. Otherwise leave requestId out."""


def instructions(offer: Offer) -> str:
    writing = " This server is read-only." if offer.read_only else _WRITING
    return _READING + ("" if offer.app else _CHOOSING) + writing


def listing(offer: Offer) -> list[types.Tool]:
    list_apps = types.Tool(
        name=LIST_APPS,
        description=LIST_APPS_SUMMARY,
        input_schema={"type": "object", "properties": {}},
        output_schema=output_schema(Apps),
        annotations=_hints(read_only=True, destructive=False),
    )
    return [list_apps, *(_describe(tool, offer) for tool in offer.tools.values())]


def _describe(tool: Tool, offer: Offer) -> types.Tool:
    schema = input_schema(tool, offer.tools)
    if offer.app is None and tool.needs_app:
        schema["properties"]["app"] = _APP
    if tool.tier != "read":
        schema["properties"]["requestId"] = _REQUEST_ID
    for name, default in DEFAULT_ARGUMENTS.get(tool.name, {}).items():
        schema["properties"][name] |= {"default": default, "description": f"Default: {default}."}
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
