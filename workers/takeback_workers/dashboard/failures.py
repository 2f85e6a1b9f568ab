"""A page that names the cause, whatever went wrong."""

from http import HTTPStatus

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from redis.exceptions import RedisError, ResponseError
from rq.exceptions import InvalidJobOperation, NoSuchJobError
from werkzeug.exceptions import HTTPException

from takeback import Refused, TakebackError
from takeback_workers.dashboard.backend import backend

blueprint = Blueprint("failures", __name__)

_MISSING = {"unknown-app": "No such app", "archive-not-found": "No such archive"}


def _page(status: int, title: str, message: object) -> tuple[str, int]:
    return render_template("failure.html", status=status, title=title, message=str(message)), status


@blueprint.app_errorhandler(Refused)
def refused(refusal: Refused) -> ResponseReturnValue:
    if refusal.reason in _MISSING:
        return _page(HTTPStatus.NOT_FOUND, _MISSING[refusal.reason], refusal.message)
    status = (
        HTTPStatus.BAD_REQUEST if refusal.reason == "invalid-arguments" else HTTPStatus.CONFLICT
    )
    return _page(status, "Refused", refusal)


@blueprint.app_errorhandler(TakebackError)
def unavailable(error: TakebackError) -> ResponseReturnValue:
    backend().mirrors.forget()
    return _page(HTTPStatus.SERVICE_UNAVAILABLE, "Out of reach", error)


@blueprint.app_errorhandler(RedisError)
def queue_unavailable(error: RedisError) -> ResponseReturnValue:
    if isinstance(error, ResponseError):
        return _page(HTTPStatus.CONFLICT, "Refused", f"The queue's Redis answered: {error}")
    message = f"The queue's Redis is out of reach: {error}"
    return _page(HTTPStatus.SERVICE_UNAVAILABLE, "Out of reach", message)


@blueprint.app_errorhandler(NoSuchJobError)
def no_such_job(_: NoSuchJobError) -> ResponseReturnValue:
    return _page(HTTPStatus.NOT_FOUND, "No such job", "It was deleted, or its result has expired.")


@blueprint.app_errorhandler(InvalidJobOperation)
def not_failed(_: InvalidJobOperation) -> ResponseReturnValue:
    return _page(HTTPStatus.CONFLICT, "Refused", "Only a failed job can be requeued.")


@blueprint.app_errorhandler(HTTPException)
def turned_away(error: HTTPException) -> ResponseReturnValue:
    status = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
    headers = dict(error.get_headers(request.environ))
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        # A stranger gets no page: it would tell the namespace.
        return f"{error.description}\n", status, {**headers, "Content-Type": "text/plain"}
    return *_page(status, error.name, error.description), headers
