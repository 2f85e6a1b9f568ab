"""The page's own tools, with removed components kept out of sight."""

from collections.abc import Collection
from typing import Any

from takeback_workers.neo.frames import INTERNAL_ERROR, Json, failure

ID_PARAMETERS = ("id", "componentId", "componentIds", "rootId", "storeId", "dashboardId")
LISTINGS = {"find_instances": "instances", "query_component": "components", "list_stores": "stores"}


def refusal(method: str, params: Any, hidden: Collection[str]) -> Json | None:
    """The reply for a call that addresses what has been removed."""
    if not isinstance(params, dict):
        return None
    named = [params.get(name) for name in ID_PARAMETERS]
    if isinstance(params.get("events"), list):
        named += [event.get("targetId") for event in params["events"] if isinstance(event, dict)]
    for value in named:
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str) and each in hidden:
                if method == "get_component_tree":
                    return {"result": {"tree": None}}
                kind = "Instance" if "id" in params else "Component"
                return failure(INTERNAL_ERROR, f"{kind} not found: {each}")
    return None


def filtered(method: str, reply: Json, hidden: Collection[str]) -> Json:
    """The body of the page's reply."""
    result = reply.get("result")
    if isinstance(result, dict):
        if isinstance(listing := result.get(LISTINGS.get(method)), list):
            listing[:] = [each for each in listing if not _is_hidden(each, hidden)]
        if method == "get_dom_event_summary" and isinstance(result.get("byComponent"), dict):
            counts = result["byComponent"].items()
            result["byComponent"] = {each: count for each, count in counts if each not in hidden}
    return {name: reply[name] for name in ("result", "error") if name in reply}


def _is_hidden(entry: Any, hidden: Collection[str]) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("id"), str) and entry["id"] in hidden
