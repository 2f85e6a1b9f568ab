"""Answers and refusals as HTTP responses."""

from http import HTTPStatus

from mcp.types import INVALID_REQUEST
from starlette.responses import Response

from takeback.internal import dumps
from takeback.results import Json

_STATUSES = {
    "invalid-arguments": HTTPStatus.BAD_REQUEST,
    "name-required": HTTPStatus.BAD_REQUEST,
    "op-not-serializable": HTTPStatus.BAD_REQUEST,
    "unauthenticated": HTTPStatus.UNAUTHORIZED,
    "out-of-scope": HTTPStatus.FORBIDDEN,
    "policy-denied": HTTPStatus.FORBIDDEN,
    "origin-not-allowed": HTTPStatus.FORBIDDEN,
    "unknown-app": HTTPStatus.NOT_FOUND,
    "unknown-tool": HTTPStatus.NOT_FOUND,
    "body-too-large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "host-not-allowed": HTTPStatus.MISDIRECTED_REQUEST,
    "request-id-reused": HTTPStatus.UNPROCESSABLE_ENTITY,
    "too-many-streams": HTTPStatus.TOO_MANY_REQUESTS,
    "server-error": HTTPStatus.INTERNAL_SERVER_ERROR,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
}
REFUSAL_STATUSES = sorted({*_STATUSES.values(), HTTPStatus.CONFLICT})
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def status_of(reason: str) -> HTTPStatus:
    """Most refusals are about the state of the tree or of a session, which is what 409 means."""
    if reason.endswith("-not-found"):
        return HTTPStatus.NOT_FOUND
    if reason.startswith("max-"):
        return HTTPStatus.UNPROCESSABLE_ENTITY
    return _STATUSES.get(reason, HTTPStatus.CONFLICT)


def json_bytes(value: object) -> bytes:
    """Half of a surrogate pair comes out as JSON's own escape."""
    return dumps(value).encode(errors="backslashreplace")


def response_for(answer: Json) -> Response:
    return _response(answer, HTTPStatus.OK if answer["ok"] else status_of(answer["reason"]))


def rejection(path: str, refusal: Json) -> Response:
    """At `/mcp` as a JSON-RPC error, because that is the only body that MCP clients show."""
    if not path.endswith("/mcp"):
        return response_for(refusal)
    error = {"code": INVALID_REQUEST, "message": refusal["message"]}
    return _response({"jsonrpc": "2.0", "id": None, "error": error}, status_of(refusal["reason"]))


def _response(body: Json, status: HTTPStatus) -> Response:
    return Response(json_bytes(body), status, _HEADERS.get(status), "application/json")
