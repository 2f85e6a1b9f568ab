"""`openapi.json`, made from the tool registry."""

from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from takeback.internal import Tool
from takeback.results import Answer, Json, Model
from takeback_workers.service import LIST_APPS, LIST_APPS_SUMMARY, Apps, Offer, required_arguments
from takeback_workers.web.guard import SESSION_HEADER
from takeback_workers.web.responses import REFUSAL_STATUSES

REQUEST_ID_HEADER = "Idempotency-Key"

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_APP = {"type": "string", "description": "The app. It may be left out where there is only one."}


class Refusal(Model):
    """The call changed nothing, unless the reason is `unavailable`. More fields give details."""

    model_config = ConfigDict(extra="allow")

    ok: Literal[False]
    reason: str
    message: str


class Ticket(Answer):
    ticket: str = Field(description="For the `ticket` parameter of GET /events.")


def openapi(offer: Offer) -> Json:
    tools = offer.tools.values()
    models: list[type[BaseModel]] = [Refusal, Ticket, Apps]
    models += [model for tool in tools for model in (tool.arguments, tool.result)]
    mode: JsonSchemaMode = "validation"
    references, definitions = models_json_schema(
        [(model, mode) for model in models], ref_template=_SCHEMAS + "{model}"
    )
    schemas = definitions["$defs"]
    paths: dict[str, Any] = {}
    for tool in tools:
        # Tools may share their arguments' model, and a generated client wants a name for each.
        name = tool.name.title().replace("_", "") + "Request"
        arguments = schemas[references[tool.arguments, mode]["$ref"].removeprefix(_SCHEMAS)]
        schemas[name] = arguments | {
            "title": name,
            "required": required_arguments(tool),
            "properties": {"app": _APP} | arguments["properties"],
        }
        paths[f"/tools/{tool.name}"] = {
            "post": _tool_operation(tool, {"$ref": _SCHEMAS + name}, references[tool.result, mode])
        }
    paths[f"/tools/{LIST_APPS}"] = {
        "post": _operation(LIST_APPS, LIST_APPS_SUMMARY, _json(references[Apps, mode]))
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Takeback", "version": version("takeback")},
        "security": [{"token": []}],
        "paths": paths | _other_paths(references[Ticket, mode]),
        "components": {
            "schemas": schemas,
            "responses": {
                "Refused": {
                    "description": "Refused, or with 503 an outage.",
                    "content": _json(references[Refusal, mode]),
                }
            },
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "ticket": {"type": "apiKey", "in": "query", "name": "ticket"},
            },
        },
    }


def _tool_operation(tool: Tool, arguments: Json, result: Json) -> Json:
    headers = [_header(SESSION_HEADER, "The caller's session, which has its own undo stack.")]
    if tool.tier != "read":
        headers.append(_header(REQUEST_ID_HEADER, "A write sent again with it is applied once."))
    return _operation(tool.name, tool.summary, _json(result)) | {
        "parameters": headers,
        "requestBody": {"required": True, "content": _json(arguments)},
    }


def _other_paths(ticket: Json) -> Json:
    app = {"name": "app", "in": "query", "required": True, "schema": _TEXT}
    events = _operation(
        "watch_events",
        "Server-sent events: a STATE_SNAPSHOT, then a STATE_DELTA for each change.",
        {"text/event-stream": {"schema": _TEXT}},
    ) | {
        "parameters": [app, _header("Last-Event-ID", "Resume after this event.")],
        "security": [{"token": []}, {"ticket": []}],
    }
    tickets = _operation(
        "create_ticket", "Let a browser's EventSource open one app's events.", _json(ticket)
    ) | {"parameters": [app]}
    health = _operation("check_health", "Whether Redis answers.", _json({"type": "object"}))
    return {
        "/events": {"get": events},
        "/events/tickets": {"post": tickets},
        "/healthz": {"get": health | {"security": []}},
    }


def _operation(name: str, summary: str, content: Json) -> Json:
    # Each status by its number, since some generators cannot read a range such as 4XX.
    responses: Json = {"200": {"description": "Done.", "content": content}} | {
        str(status.value): {"$ref": "#/components/responses/Refused"} for status in REFUSAL_STATUSES
    }
    return {"operationId": name, "summary": summary, "responses": responses}


def _header(name: str, about: str) -> Json:
    return {"name": name, "in": "header", "description": about, "schema": _TEXT}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
