"""The policy hook. It fails closed: only `True` lets an op through."""

import logging
from collections.abc import Callable, Iterable

from takeback.errors import Refused
from takeback.model.answers import ToolCall, WriterId
from takeback.model.names import writer_of
from takeback.model.ops import Op
from takeback.model.wording import forward_call
from takeback.store.context import Call

Policy = Callable[[WriterId, ToolCall], bool | str | None]
"""Returns True to allow the op. Anything else refuses it, and a string says why."""

_log = logging.getLogger("takeback.policy")
_REASON_CHARS = 1000


def consult(call: Call, name: str, ops: Iterable[Op]) -> Refused | None:
    hook = call.store.settings.policies.get(name)
    if hook is None:
        message = f"This app's policy {name!r} is not among this node's `policies`. Add it there."
        return Refused("no-write-guard", message, policy=name)
    writer = WriterId.model_validate(writer_of(call.writer))
    for index, op in enumerate(ops):
        asked = ToolCall.model_validate(forward_call(op))
        try:
            verdict = hook(writer, asked)
        except Exception as error:
            _log.exception("Policy %r raised", name)
            message = f"The policy {name!r} raised {type(error).__name__}. See this node's log."
            return Refused("no-write-guard", message, policy=name)
        if verdict is not True:
            why = f": {verdict[:_REASON_CHARS]}" if isinstance(verdict, str) and verdict else "."
            message = f"The policy {name!r} does not allow {asked.tool} on {op.id!r}{why}"
            return Refused("policy-denied", message, policy=name, opIndex=index)
    return None
