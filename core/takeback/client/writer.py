"""A writer's tools: `call`, and a typed method for each."""

import difflib
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError

from takeback import results as r
from takeback.errors import JobFailed, Refused, Unavailable
from takeback.model.arguments import MAX_WAIT_SECONDS, refusal_for, require
from takeback.model.names import new_nonce, require_name, writer_token
from takeback.model.values import Json
from takeback.store.context import Call, Store
from takeback.store.flow import Flow, operation
from takeback.tools.registry import TOOLS

A = TypeVar("A", bound=r.Answer)


def _unknown_tool(name: Any) -> Refused:
    shown = name[:100] if isinstance(name, str) else type(name).__name__
    close = difflib.get_close_matches(shown, TOOLS, 1)
    hint = f"Did you mean {close[0]}?" if close else f"The tools are {', '.join(TOOLS)}."
    return Refused("unknown-tool", f"There is no tool {shown!r}. {hint}")


class WriterTools:
    """Typed methods raise `Refused`. Every method that writes takes a `request_id`."""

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
        given = {name: value for name, value in args.items() if value is not None}
        answer = yield from self._dispatch(tool, given, request_id)
        return result.__pydantic_validator__.validate_python(answer)  # type: ignore[no-any-return]

    def _unless_empty(self, result: type[A], flow: Flow[A]) -> Flow[A]:
        try:
            return (yield from flow)
        except Refused as refusal:
            if not refusal.reason.startswith("nothing-to-"):
                raise
            return result.model_validate(refusal.answer())

    @operation
    def call(
        self, tool: str, args: Json | None = None, *, request_id: str | None = None
    ) -> Flow[Json]:
        """Call any tool by name. A refusal is returned, with `ok` false, and never raised."""
        try:
            return (yield from self._dispatch(tool, {} if args is None else args, request_id))
        except Refused as refusal:
            return refusal.answer()

    @operation
    def create_component(
        self,
        parent_id: str,
        config: Json,
        index: int | None = None,
        *,
        request_id: str | None = None,
    ) -> Flow[r.Created]:
        given = {"parentId": parent_id, "config": config, "index": index}
        return self._typed(r.Created, "create_component", given, request_id)

    @operation
    def create_instance(
        self,
        ntype: str | None = None,
        config: Json | None = None,
        parent_id: str | None = None,
        *,
        class_name: str | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Created]:
        given = {"ntype": ntype, "config": config, "parentId": parent_id, "className": class_name}
        return self._typed(r.Created, "create_instance", given, request_id)

    @operation
    def remove_component(
        self, component_id: str, *, request_id: str | None = None
    ) -> Flow[r.Written]:
        return self._typed(r.Written, "remove_component", {"componentId": component_id}, request_id)

    @operation
    def move_component(
        self,
        component_id: str,
        parent_id: str,
        index: int | None = None,
        *,
        request_id: str | None = None,
    ) -> Flow[r.Written]:
        given = {"componentId": component_id, "parentId": parent_id, "index": index}
        return self._typed(r.Written, "move_component", given, request_id)

    @operation
    def set_instance_properties(
        self,
        id: str,
        properties: Json | None = None,
        unset: list[str] | None = None,
        *,
        request_id: str | None = None,
    ) -> Flow[r.Written]:
        given = {"id": id, "properties": properties, "unset": unset}
        return self._typed(r.Written, "set_instance_properties", given, request_id)

    @operation
    def call_method(
        self, id: str, method: str, args: list[Any] | None = None, *, request_id: str | None = None
    ) -> Flow[r.MethodCalled]:
        given = {"id": id, "method": method, "args": args}
        return self._typed(r.MethodCalled, "call_method", given, request_id)

    @operation
    def apply(
        self,
        ops: list[Json],
        name: str | None = None,
        *,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Flow[r.Applied]:
        given = {"ops": ops, "name": name, "dryRun": dry_run}
        return self._typed(r.Applied, "apply", given, request_id)

    @operation
    def get_component_tree(
        self, root_id: str | None = None, depth: int | None = None, lean: bool = True
    ) -> Flow[r.ComponentTree]:
        given = {"rootId": root_id, "depth": depth, "lean": lean}
        return self._typed(r.ComponentTree, "get_component_tree", given, None)

    @operation
    def get_instance_properties(self, id: str, properties: list[str]) -> Flow[r.Properties]:
        given = {"id": id, "properties": properties}
        return self._typed(r.Properties, "get_instance_properties", given, None)

    @operation
    def find_instances(
        self, selector: Json, return_properties: list[str] | None = None
    ) -> Flow[r.Instances]:
        given = {"selector": selector, "returnProperties": return_properties}
        return self._typed(r.Instances, "find_instances", given, None)

    @operation
    def begin_transaction(self, name: str, *, request_id: str | None = None) -> Flow[r.Opened]:
        return self._typed(r.Opened, "begin_transaction", {"name": name}, request_id)

    @operation
    def commit_transaction(self, *, request_id: str | None = None) -> Flow[r.Committed]:
        return self._typed(r.Committed, "commit_transaction", {}, request_id)

    @operation
    def abort_transaction(self, *, request_id: str | None = None) -> Flow[r.Aborted]:
        return self._typed(r.Aborted, "abort_transaction", {}, request_id)

    @operation
    def rollback_transaction(
        self, force: bool = False, *, request_id: str | None = None
    ) -> Flow[r.RolledBack]:
        return self._typed(r.RolledBack, "rollback_transaction", {"force": force}, request_id)

    @operation
    def undo(
        self, force: bool = False, *, dry_run: bool = False, request_id: str | None = None
    ) -> Flow[r.Undone]:
        """With nothing to undo, the result is falsy."""
        given = {"force": force, "dryRun": dry_run}
        return self._unless_empty(r.Undone, self._typed(r.Undone, "undo", given, request_id))

    @operation
    def redo(
        self, force: bool = False, *, dry_run: bool = False, request_id: str | None = None
    ) -> Flow[r.Redone]:
        """With nothing to redo, the result is falsy."""
        given = {"force": force, "dryRun": dry_run}
        return self._unless_empty(r.Redone, self._typed(r.Redone, "redo", given, request_id))

    @operation
    def discard_transaction(self, tx_id: str, *, request_id: str | None = None) -> Flow[r.Written]:
        return self._typed(r.Written, "discard_transaction", {"txId": tx_id}, request_id)

    @operation
    def list_transactions(self) -> Flow[r.Transactions]:
        return self._typed(r.Transactions, "list_transactions", {}, None)

    @operation
    def save_transaction(
        self, tx_id: str, name: str | None = None, *, request_id: str | None = None
    ) -> Flow[r.Saved]:
        return self._typed(r.Saved, "save_transaction", {"txId": tx_id, "name": name}, request_id)

    @operation
    def get_archive(self, archive_id: str) -> Flow[r.FoundArchive]:
        return self._typed(r.FoundArchive, "get_archive", {"archiveId": archive_id}, None)

    @operation
    def list_archives(
        self, cursor: str | None = None, limit: int | None = None
    ) -> Flow[r.Archives]:
        given = {"cursor": cursor, "limit": limit}
        return self._typed(r.Archives, "list_archives", given, None)

    @operation
    def delete_archive(self, archive_id: str, *, request_id: str | None = None) -> Flow[r.Answer]:
        return self._typed(r.Answer, "delete_archive", {"archiveId": archive_id}, request_id)

    @operation
    def replay_transaction(
        self,
        archive_id: str,
        id_map: dict[str, str] | None = None,
        *,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Flow[r.Replayed]:
        given = {"archiveId": archive_id, "idMap": id_map, "dryRun": dry_run}
        return self._typed(r.Replayed, "replay_transaction", given, request_id)

    @operation
    def get_job(self, job_id: str, wait: float | None = None) -> Flow[r.Job]:
        given = {"jobId": job_id, "wait": wait}
        return self._typed(r.Job, "get_job", given, None)

    @operation
    def release_locks(self, *, request_id: str | None = None) -> Flow[r.Released]:
        return self._typed(r.Released, "release_locks", {}, request_id)

    @operation
    def step_aside(self) -> Flow[None]:
        """Release the writer's locks, unless it has a transaction open. It is never refused."""
        if self._fault is None:
            nonce = new_nonce()
            call = Call(self._store, self._keyspace, self._token, "step_aside", {}, nonce, nonce)
            request = call.signed({"verb": "release", "unlessOpen": True})
            with suppress(Refused):
                yield from call.ask("transition", request)

    @operation
    def heartbeat(self) -> Flow[r.Answer]:
        return self._typed(r.Answer, "heartbeat", {}, None)

    @operation
    def disconnect(self, *, request_id: str | None = None) -> Flow[r.Disconnected]:
        return self._typed(r.Disconnected, "disconnect", {}, request_id)

    @operation
    def list_history(
        self,
        cursor: str | None = None,
        limit: int | None = None,
        component_id: str | None = None,
        agent_id: str | None = None,
        *,
        tx_id: str | None = None,
        changes: bool = False,
    ) -> Flow[r.History]:
        given = {
            "cursor": cursor,
            "limit": limit,
            "componentId": component_id,
            "agentId": agent_id,
            "txId": tx_id,
            "changes": changes,
        }
        return self._typed(r.History, "list_history", given, None)

    @operation
    def revert_transaction(
        self,
        tx_id: str,
        force: bool = False,
        *,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Flow[r.Reverted]:
        given = {"txId": tx_id, "force": force, "dryRun": dry_run}
        return self._typed(r.Reverted, "revert_transaction", given, request_id)

    def _submit(
        self, archive_id: str, id_map: dict[str, str] | None, request_id: str | None
    ) -> Flow[r.Submitted]:
        given = {"archiveId": archive_id, "idMap": id_map}
        return self._typed(r.Submitted, "submit_replay", given, request_id)

    def _await_replay(self, job_id: str, timeout: float | None) -> Flow[r.Replayed]:
        require(timeout, Annotated[float | None, Field(ge=0, le=MAX_WAIT_SECONDS)], "timeout")
        given = {"jobId": job_id, "wait": MAX_WAIT_SECONDS if timeout is None else timeout}
        job = yield from self._typed(r.Job, "get_job", given, None)
        if job.status == "failed":
            raise JobFailed(f"Job {job_id} failed: {job.error}")
        if job.result is None:
            raise TimeoutError(f"Job {job_id} is still {job.status}. Is `takeback worker` running?")
        answer = dict(job.result)
        if not answer.pop("ok"):
            raise Refused(**answer)
        return r.Replayed.model_validate(answer)

    def _abandon_begin(self, name: str, request_id: str, error: BaseException) -> Flow[None]:
        """An interrupted begin may have arrived, and later writes must not join what it opened."""
        if isinstance(error, Refused):
            return
        with suppress(Refused, Unavailable):
            # Under the same id, so that this never rolls back a transaction that was open before.
            yield from self._dispatch("begin_transaction", {"name": name}, request_id)
            yield from self._dispatch("rollback_transaction", {}, None)

    def _end_transaction(self, error: BaseException | None) -> Flow[None]:
        """Leave a `transaction` block with nothing open, so that no later write joins it."""
        self._block = None
        try:
            yield from self._dispatch(
                "rollback_transaction" if error else "commit_transaction", {}, None
            )
        except Refused as refusal:
            if error is None and refusal.reason != "empty-transaction":
                raise
            if error:
                error.add_note(
                    f"The transaction could not be rolled back, so its changes stay. {refusal}"
                )
                with suppress(Refused):
                    yield from self._dispatch("abort_transaction", {}, None)
