"""Takeback's answers, in the shapes that the stock Neural Link gives."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from takeback_workers.neo.frames import INTERNAL_ERROR, Json, failure

# The page has its own of these, richer than Takeback's, and they change nothing.
READ_BY_THE_PAGE = {"get_component_tree", "get_instance_properties", "find_instances"}
# With one of these arguments, only Takeback's tool of that name can answer.
TAKEBACKS_READ_ARGUMENTS = {"at", "authors", "nested", "limit", "cursor"}
WRITES = {"set_instance_properties", "create_instance", "call_method"}
# The page's own tools that change it. They run as methods of its app worker, which respect locks.
UNRECORDED = {
    *("simulate_event", "patch_code", "highlight_component", "open_component_window"),
    *("set_route", "set_neo_config", "reload_page"),
}
TRANSACTION_TOOLS = {
    *("begin_transaction", "commit_transaction", "abort_transaction", "list_transactions"),
    *("undo", "redo"),
}
# `undoKind` is the MCP server's hint of what a `call_method` means. The method itself tells.
NOT_ARGUMENTS = {"undoKind", "requestId"}
DENIED_PREFIXES = {"undo": "undo", "redo": "redo", "replay_transaction": "replay"}
SUBJECTS = ("id", "parentId", "providerId", "componentId", "className", "ntype")
PLAIN_REASONS = {
    *("nothing-to-undo", "nothing-to-redo", "no-open-transaction", "empty-transaction"),
    *("name-required", "transaction-already-open", "archive-not-found"),
}


class PageReads(NamedTuple):
    ask: Callable[[str, Json], Awaitable[Json]]
    just_created: Callable[[str], Json | None]

    async def property(self, instance_id: str, name: str) -> Any:
        read = await self.ask("get_instance_properties", {"id": instance_id, "properties": [name]})
        return read.get("properties", {}).get(name)

    async def created(self, component_id: str) -> Json:
        """Its `toJSON`, which a page on this gateway has sent along with the write."""
        if known := self.just_created(component_id):
            return known
        params = {"rootId": component_id, "depth": 1, "lean": False}
        return (await self.ask("get_component_tree", params)).get("tree") or {"id": component_id}


async def request(app: str, method: str, params: Json, page: PageReads) -> tuple[str, Json]:
    """The tool and arguments that do what a stock call means."""
    args = {name: value for name, value in params.items() if name not in NOT_ARGUMENTS}
    based_on = {"basedOn": params["basedOn"]} if "basedOn" in params else {}
    if method in UNRECORDED:
        return "call_method", {"id": app, "method": method, "args": [args]}
    match method, params:
        case "modify_state_provider", _:
            call = {"id": args.get("providerId"), "method": "setData", "args": [args.get("data")]}
            return "call_method", call | based_on
        case "call_method", {"id": id_, "method": "moveComponent", "args": [dict(to)]} if (
            id_ == app
        ):
            # The stock tools have no other way to move a component.
            place = {name: to[name] for name in ("parentId", "index") if name in to}
            return "move_component", {"componentId": to.get("id"), **place, **based_on}
        case "call_method", {"id": str(id_), "method": "add", "args": [dict(record)]} if (
            "undoKind" not in params and await page.property(id_, "isStore")
        ):
            args["args"] = [[record]]  # the same to a store, and not a create to Takeback
    return method, args


def is_recorded(call: Json) -> bool:
    """Whether a `call_method` is a create or a remove, which the page answers at once."""
    match call:
        case {"method": "add", "args": [dict()]} | {"method": "destroy", "args": [True]}:
            return True
    return False


async def reply(tool: str, args: Json, answer: Json, page: PageReads) -> Json:
    """The body of the JSON-RPC reply."""
    if tool in WRITES or tool in UNRECORDED or tool == "modify_state_provider":
        if not answer["ok"]:
            subject = next(filter(None, map(args.get, SUBJECTS)), "the page")
            return failure(INTERNAL_ERROR, f"Write denied for {subject}: {_cause(answer)}", answer)
        # An agent that works with revisions needs the next one. Others get the stock answer.
        revision = {"revision": answer.get("revision")} if "basedOn" in args else {}
        return {"result": await _written(tool, args, answer, page) | revision}
    if not answer["ok"] and tool in DENIED_PREFIXES and answer["reason"] not in PLAIN_REASONS:
        denied = f"{DENIED_PREFIXES[tool]}-denied: {_cause(answer)}"
        answer = answer | {"reason": denied, "code": answer["reason"]}
    if tool in TRANSACTION_TOOLS:
        answer = {name: value for name, value in answer.items() if name != "ok"}
    return {"result": answer}


async def _written(tool: str, args: Json, answer: Json, page: PageReads) -> Json:
    if tool in ("set_instance_properties", "modify_state_provider"):
        return {"success": True}
    if tool in UNRECORDED:
        result = answer["result"]
        return (result if isinstance(result, dict) else {"result": result}) | {"undoable": False}
    if tool == "create_instance":
        created = page.just_created(answer["id"]) or {}
        class_name = created.get("className") or await page.property(answer["id"], "className")
        parent = {"parentId": args["parentId"]} if args.get("parentId") else {}
        return {"id": answer["id"], "className": class_name, **parent}
    if not answer.get("undoable", True):
        return {"result": answer["result"], "undoable": False}
    if args["method"] == "moveComponent":
        return {"result": {"success": True}}
    if args["method"] == "destroy":
        return {}
    if "id" not in answer:  # a change to a store's records, or to a provider's data
        return {"result": answer.get("result"), "undoable": True}
    return {"result": await page.created(answer["id"])}


def _cause(refusal: Json) -> str:
    match refusal:
        case {"reason": "conflict", "heldBy": {"agentId": agent_id, "sessionId": session_id}}:
            return f"conflict (held by {agent_id} / {session_id})"
    return f"{refusal['reason']}: {refusal['message']}"
