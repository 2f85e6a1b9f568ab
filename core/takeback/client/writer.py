"""What a writer has besides its typed methods: `call`, transaction blocks, and waiting for jobs."""

from contextlib import suppress

from takeback import results as r
from takeback.client.dispatch import J
from takeback.client.methods import ToolMethods
from takeback.errors import JobFailed, Refused, Unavailable
from takeback.model.arguments import MAX_WAIT_SECONDS, Wait, require
from takeback.model.names import new_nonce
from takeback.results import Json
from takeback.store import pages
from takeback.store.context import Call
from takeback.store.flow import Block, Flow, block, operation
from takeback.store.keys import Keyspace


class WriterOperations(ToolMethods[J]):
    """Typed methods raise `Refused`. Every method that writes takes a `request_id`."""

    @operation
    def call(
        self,
        tool: str,
        args: Json | None = None,
        *,
        request_id: str | None = None,
        seen: dict[str, int] | None = None,
    ) -> Flow[Json]:
        """Call any tool by name. A refusal is returned, with `ok` false, and never raised.

        `seen` is as `basedOn`, with a revision for each component. Others are not checked.
        """
        try:
            return (yield from self._dispatch(tool, {} if args is None else args, request_id, seen))
        except Refused as refusal:
            return refusal.answer()

    @operation
    def step_aside(self) -> Flow[None]:
        """Release the writer's locks, unless it has a transaction open. It is never refused."""

        def release(keyspace: Keyspace) -> Flow[Json]:
            nonce = new_nonce()
            call = Call(self._store, keyspace, self._token, "step_aside", {}, nonce, nonce)
            return call.ask("transition", call.signed({"verb": "release", "unlessOpen": True}))

        if self._fault is None:
            with suppress(Refused):
                yield from pages.in_app(self._store, self.app, release, self.scope)

    def _await_replay(self, job_id: str, timeout: float | None) -> Flow[r.Replayed]:
        require(timeout, Wait | None, "timeout")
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

    @block
    def transaction(self, name: str, *, meta: Json | None = None) -> Block[r.Opened]:
        """Writes in the block undo as one. It commits, or rolls back on an exception."""
        return Block(self._begin_block({"name": name, "meta": meta}), self._end_block)

    def _begin_block(self, args: Json) -> Flow[r.Opened]:
        request_id = new_nonce()
        try:
            opened = yield from self._typed(r.Opened, "begin_transaction", args, request_id)
        except (Refused, GeneratorExit):
            raise
        except BaseException:
            # The interrupted begin may have arrived, and later writes must not join what it opened.
            # It is sent again under the same id, so that the rollback never hits a transaction
            # that was open before.
            with suppress(Refused, Unavailable):
                yield from self._typed(r.Opened, "begin_transaction", args, request_id)
                yield from self._dispatch("rollback_transaction", {}, None)
            raise
        self._block = opened.tx_id
        return opened

    def _end_block(self, error: BaseException | None) -> Flow[None]:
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
