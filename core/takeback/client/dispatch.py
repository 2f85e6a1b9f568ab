"""From a tool's name and arguments to its flow, on behalf of one writer."""

import difflib
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from takeback.errors import Refused, Unavailable
from takeback.model.arguments import refusal_for
from takeback.model.names import new_nonce, require_name, writer_token
from takeback.model.scope import Scope
from takeback.model.shapes import Shape, stored_shape
from takeback.results import Answer, Json, Submitted
from takeback.store import pages
from takeback.store.context import Call, ShapeChanged, Store
from takeback.store.flow import Driven, Flow
from takeback.tools.declaration import Tool
from takeback.tools.registry import TOOLS

A = TypeVar("A", bound=Answer)
J = TypeVar("J", bound="FollowedJob")

_STAND_IN_APP = "@out-of-scope"


class FollowedJob(Submitted):
    """A job that keeps the writer that submitted it, in order to wait for its result."""

    _writer: Any


def _unknown_tool(name: Any) -> Refused:
    shown = name[:100] if isinstance(name, str) else type(name).__name__
    close = difflib.get_close_matches(shown, TOOLS, 1)
    hint = f"Did you mean {close[0]}?" if close else f"The tools are {', '.join(TOOLS)}."
    return Refused("unknown-tool", f"There is no tool {shown!r}. {hint}")


def _hold_to_scope(call: Call, tool: Tool) -> Flow[None]:
    """The rest needs stored data: the engine checks `subtree`, archives and jobs their app."""
    # Only a method's call is bound to a component. Other admin tools delete what all share.
    reaches_past_subtree = tool.tier == "admin" and tool.name != "call_method"
    if reaches_past_subtree or (call.scope.read_only and tool.tier != "read"):
        if tool.needs_app:  # An app that is missing answers as one outside the scope does.
            yield from call.store.ask("app", call.keyspace, {"verb": "describe"})
        raise call.scope.refusal(tool.name)


class Dispatcher(Driven, Generic[J]):
    _job_type: type[J]

    def __init__(
        self,
        store: Store,
        app: str,
        agent_id: str | None,
        session_id: str | None,
        scope: Scope,
        lock_wait: float = 0,
    ) -> None:
        self.app = app
        self.agent_id = agent_id
        self.session_id = session_id
        self.scope = scope
        self.lock_wait = lock_wait
        self._store = store
        self._block: str | None = None
        self._fault: Refused | None = None
        try:
            self._token = writer_token(agent_id, session_id)
            self._in_scope = scope.covers(require_name(app, "app"))
            # Tools that need no app still renew a session, which must not be one in a foreign app.
            self._keyspace = store.keyspace(app if self._in_scope else _STAND_IN_APP)
        except Refused as refusal:
            self._fault = refusal

    @property
    def shape(self) -> Shape:
        """The app's, as this client knows it from its latest call there."""
        return stored_shape(self._store.shape_of.get(self.app, ""))

    def _dispatch(
        self, name: str, args: Any, request_id: str | None, seen: dict[str, int] | None = None
    ) -> Flow[Json]:
        tool = TOOLS.get(name) if isinstance(name, str) else None
        if tool is None:
            raise _unknown_tool(name)
        nonce, call = new_nonce(), None
        try:
            if fault := self._fault:
                raise Refused(fault.reason, fault.message, **fault.details)
            request_id = nonce if request_id is None else require_name(request_id, "request_id")
            try:
                checked = tool.arguments.__pydantic_validator__.validate_python(args)
            except ValidationError as error:
                raise refusal_for(error, model=tool.arguments) from None
            keyspace, scope, page = self._keyspace, self.scope, None
            if tool.needs_app and not self._in_scope:
                page = yield from pages.find(self._store, self.app, scope)
            while True:
                if page:
                    keyspace = self._store.keyspace(page.app)
                call = Call(self._store, keyspace, self._token, name, args, request_id, nonce)
                call.within, call.scope, call.lock_wait = self._block, scope, self.lock_wait
                call.seen = seen
                try:
                    if scope.limits_writes:
                        yield from _hold_to_scope(call, tool)
                    return (yield from tool.flow(call, checked))
                except ShapeChanged:
                    pass  # the next call is made with the shape that the store has just learnt
                except Refused as refusal:
                    if page or refusal.reason != "unknown-app":
                        raise
                    page = yield from pages.find(self._store, self.app, scope)
        except Refused as refusal:
            if tool.flag:
                refusal.details[tool.flag] = False
            raise
        except Unavailable as outage:
            raise (
                call.interrupted_by(outage) if call else Unavailable(str(outage), request_id)
            ) from outage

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
