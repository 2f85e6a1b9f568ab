"""From a tool's name and arguments to its flow, on behalf of one writer."""

import difflib
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from takeback.errors import Refused, Unavailable
from takeback.model.arguments import refusal_for
from takeback.model.names import new_nonce, require_name, writer_token
from takeback.results import Answer, Json, Submitted
from takeback.store.context import Call, Store
from takeback.store.flow import Driven, Flow
from takeback.tools.registry import TOOLS

A = TypeVar("A", bound=Answer)
J = TypeVar("J", bound="FollowedJob")


class FollowedJob(Submitted):
    """A job that keeps the writer that submitted it, in order to wait for its result."""

    _writer: Any


def _unknown_tool(name: Any) -> Refused:
    shown = name[:100] if isinstance(name, str) else type(name).__name__
    close = difflib.get_close_matches(shown, TOOLS, 1)
    hint = f"Did you mean {close[0]}?" if close else f"The tools are {', '.join(TOOLS)}."
    return Refused("unknown-tool", f"There is no tool {shown!r}. {hint}")


class Dispatcher(Driven, Generic[J]):
    _job_type: type[J]

    def __init__(
        self, store: Store, app: str, agent_id: str | None, session_id: str | None
    ) -> None:
        self.app = app
        self.agent_id = agent_id
        self.session_id = session_id
        self._store = store
        self._block: str | None = None
        self._fault: Refused | None = None
        try:
            self._token = writer_token(agent_id, session_id)
            self._keyspace = store.keyspace(app)
        except Refused as refusal:
            self._fault = refusal

    def _dispatch(self, name: str, args: Any, request_id: str | None) -> Flow[Json]:
        tool = TOOLS.get(name) if isinstance(name, str) else None
        if tool is None:
            raise _unknown_tool(name)
        nonce = new_nonce()
        try:
            if fault := self._fault:
                raise Refused(fault.reason, fault.message, **fault.details)
            request_id = nonce if request_id is None else require_name(request_id, "request_id")
            try:
                checked = tool.arguments.__pydantic_validator__.validate_python(args)
            except ValidationError as error:
                raise refusal_for(error) from None
            call = Call(self._store, self._keyspace, self._token, name, args, request_id, nonce)
            call.within = self._block
            return (yield from tool.flow(call, checked))
        except Refused as refusal:
            if tool.flag:
                refusal.details[tool.flag] = False
            raise
        except Unavailable as outage:
            raise Unavailable(str(outage), request_id) from outage

    def _typed(self, result: type[A], tool: str, args: Json, request_id: str | None) -> Flow[A]:
        """What every typed method does. An argument that is None was left out."""
        given = {name: value for name, value in args.items() if value is not None}
        try:
            answer = yield from self._dispatch(tool, given, request_id)
        except Refused as refusal:
            if refusal.reason != TOOLS[tool].falsy_on:
                raise
            answer = refusal.answer()
        return result.__pydantic_validator__.validate_python(answer)  # type: ignore[no-any-return]

    def _submit(self, tool: str, args: Json, request_id: str | None) -> Flow[J]:
        job = yield from self._typed(self._job_type, tool, args, request_id)
        job._writer = self
        return job
