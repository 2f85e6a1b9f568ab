"""The policy hook. It fails closed: only `True` lets an op through."""

import logging
from collections.abc import Callable, Iterable

from takeback.errors import Refused
from takeback.model.answers import ToolCall, WriterId
from takeback.model.entries import component_of, components_on, is_entry
from takeback.model.names import writer_of
from takeback.model.ops import Method, Remove, TreeOp
from takeback.model.wording import forward_call
from takeback.store.context import Call


class PolicyOp(ToolCall):
    """An op as it would land."""

    app: str
    path: list[str]
    """The ids from the root down to the component. For a create or a move, at its new place."""


Policy = Callable[[WriterId, PolicyOp], bool | str | None]
"""Returns True to allow the op. Anything else refuses it, and a string says why."""

_log = logging.getLogger("takeback.policy")
_REASON_CHARS = 1000


def missing(call: Call, name: str) -> Refused | None:
    if name in call.store.settings.policies:
        return None
    message = f"This app's policy {name!r} is not among this node's `policies`. Add it there."
    return Refused("no-write-guard", message, policy=name)


def consult(call: Call, name: str, ops: Iterable[TreeOp | Method]) -> Refused | None:
    hook = call.store.settings.policies[name]
    writer = WriterId.model_validate(writer_of(call.writer))
    for index, op in enumerate(ops):
        if isinstance(op, Remove) and is_entry(op.id) and call.shape.flat:
            continue  # a placeholder that gives way to its component
        component_id, path = component_of(op.id), components_on(op.path)
        asked = PolicyOp(**forward_call(op, call.shape), app=call.keyspace.name, path=path)
        try:
            verdict = hook(writer, asked)
        except Exception as error:
            _log.exception("Policy %r raised", name)
            message = f"The policy {name!r} raised {type(error).__name__}. See this node's log."
            return Refused("no-write-guard", message, policy=name)
        if verdict is not True:
            why = f": {verdict[:_REASON_CHARS]}" if isinstance(verdict, str) and verdict else "."
            message = f"The policy {name!r} does not allow {asked.tool} on {component_id!r}{why}"
            return Refused("policy-denied", message, policy=name, opIndex=index)
    return None
