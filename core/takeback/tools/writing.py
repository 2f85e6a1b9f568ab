"""Tools that write to the tree: one op at a time, or many with `apply`."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import Field, SkipValidation

from takeback.errors import Refused
from takeback.model import arguments
from takeback.model.answers import Changed, Previewable, Revised, Written
from takeback.model.arguments import Arguments, BasedOn, DryRun, Meta, Text, Write, WriteOp
from takeback.model.compiler import Compiler
from takeback.model.ops import Insert, Method, NewOp, Op, Replacement, Set, as_request
from takeback.model.refusals import invalid, refuse
from takeback.model.values import Json, ValueFault, encode, size_of, too_large
from takeback.settings import MOST_OPS
from takeback.store.codec import encode_ops
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import RECORDED, tool
from takeback.tools.planning import planned_change
from takeback.tools.replacing import expand
from takeback.tools.routing import change, outcome_of

A = TypeVar("A")
T = TypeVar("T")

_MOST_META_BYTES = 64 * 1024


def checked_name(call: Call, name: str | None) -> str | None:
    name = name.strip() if name else None
    if name and len(name) > call.store.settings.max_label_chars:
        raise refuse("max-label-length", call.store.settings)
    return name or None


def checked_meta(call: Call, meta: Json | None) -> str | None:
    """As JSON text."""
    if not meta:
        return None
    try:
        text = encode(meta, call.store.settings.max_nesting, _MOST_META_BYTES)
        if size_of(text, meta) > _MOST_META_BYTES:
            raise too_large()
    except ValueFault as fault:
        if fault.reason == "max-op-payload-bytes":
            raise invalid(
                "meta", "is over 64 KiB. Keep the rest elsewhere, and its id here"
            ) from None
        raise fault.refusal("meta") from None
    return text


def _has_dotted_name(ops: Sequence[Op | Replacement]) -> bool:
    for op in ops:
        for name, _, _ in op.changes if isinstance(op, Set) else ():
            if "." in name or "[" in name:
                return True
    return False


def _request(ops: Sequence[Op]) -> Message:
    request: Message = {"ops": encode_ops(ops)}
    if _has_dotted_name(ops):
        request["dotted"] = True
    return request


def _compiled(call: Call, compile: Callable[[Compiler, A], T], args: A) -> Flow[T]:
    try:
        return compile(Compiler(call.store.settings, call.nonce, call.shape), args)
    except Refused:
        # What one shape refuses, another may allow.
        yield from call.confirm_shape()
        raise


def _write(call: Call, args: Write, based_on: int | None) -> Flow[Json]:
    op = yield from _compiled(call, Compiler.compile, args)
    assert not isinstance(op, Replacement)
    script = "method" if isinstance(op, Method) else "write"
    try:
        reply = yield from change(call, script, _request((op,)), based_on)
    except Refused as refusal:
        refusal.details.pop("opIndex", None)
        raise
    if script == "method":
        result = {"result": json.loads(reply.get("result", "null"))}
        # The tree has turned it into sets.
        return (
            outcome_of(reply) | result
            if "txId" in reply
            else {"ok": True, "undoable": False, **result}
        )
    if "ids" in reply:
        return {**outcome_of(reply), "id": reply["ids"][0]}
    return outcome_of(reply)


class Based(Arguments):
    """A single write takes this as a tool, and not as an op of `apply`."""

    based_on: BasedOn = None


class Created(Changed):
    id: str


class CreateComponent(Based, arguments.CreateComponent):
    pass


@tool(Created, "write-locked", role=RECORDED, positional=["index"])
def create_component(call: Call, args: CreateComponent) -> Flow[Json]:
    """Add a component, with any children in its config, to a parent. Answers its id."""
    return _write(call, args, args.based_on)


class CreateInstance(Based, arguments.CreateInstance):
    pass


@tool(Created, "write-locked", role=RECORDED, positional=["ntype", "config", "parent_id"])
def create_instance(call: Call, args: CreateInstance) -> Flow[Json]:
    """Create an instance by ntype or className. It needs no parent: a store, for example."""
    return _write(call, args, args.based_on)


class RemoveComponent(Based, arguments.RemoveComponent):
    pass


@tool(Changed, "write-locked", role=RECORDED, destructive=True)
def remove_component(call: Call, args: RemoveComponent) -> Flow[Json]:
    """Remove a component with everything in it. Undo brings it all back."""
    return _write(call, args, args.based_on)


class MoveComponent(Based, arguments.MoveComponent):
    pass


@tool(Changed, "write-locked", role=RECORDED, destructive=True, positional=["index"])
def move_component(call: Call, args: MoveComponent) -> Flow[Json]:
    """Move a component to a parent. index is its place afterwards."""
    return _write(call, args, args.based_on)


class SetInstanceProperties(Based, arguments.SetInstanceProperties):
    pass


@tool(Changed, "write-locked", role=RECORDED, destructive=True, positional=["properties", "unset"])
def set_instance_properties(call: Call, args: SetInstanceProperties) -> Flow[Json]:
    """Set properties of an instance, and delete those named in unset."""
    return _write(call, args, args.based_on)


class PatchInstanceProperties(Based, arguments.PatchInstanceProperties):
    pass


@tool(Changed, "write-locked", role=RECORDED, destructive=True)
def patch_instance_properties(call: Call, args: PatchInstanceProperties) -> Flow[Json]:
    """Change parts of an instance's properties, leaving the rest to others: an RFC 6902 patch."""
    return _write(call, args, args.based_on)


def _write_with_replacements(
    call: Call,
    given: list[NewOp | Replacement],
    fields: Message,
    based_on: int | None,
    dry_run: bool,
) -> Flow[Message]:
    def plan(_earlier_tries: int) -> Flow[Message]:
        expanded = yield from expand(call, given, based_on)
        return {
            **fields,
            "ops": encode_ops(map(as_request, expanded.ops)),
            "dotted": _has_dotted_name(given),
            "planned": True,
            "replacing": [False if each is None else each for each in expanded.based_on],
            "origins": expanded.origins,
        }

    return (yield from planned_change(call, "write", plan, based_on, dry_run))


class ReplaceComponent(arguments.ReplaceComponent):
    dry_run: DryRun = False


class Replaced(Written, Previewable):
    ops: int


@tool(Replaced, "write-locked", role=RECORDED, destructive=True, positional=["based_on"])
def replace_component(call: Call, args: ReplaceComponent) -> Flow[Json]:
    """Write a whole subtree again. Only what differs from the subtree at basedOn is changed,
    matching components by id, so others' later changes elsewhere in it stay."""
    op = yield from _compiled(call, Compiler.compile, args)
    assert isinstance(op, Replacement)
    try:
        reply = yield from _write_with_replacements(call, [op], {}, args.based_on, args.dry_run)
    except Refused as refusal:
        refusal.details.pop("opIndex", None)
        raise
    return {**outcome_of(reply), "ops": reply["ops"]}


class MethodCalled(Revised):
    undoable: bool
    tx_id: str | None = None
    id: str | None = None
    result: Any = None


class CallMethod(Based, arguments.CallMethod):
    pass


@tool(
    MethodCalled,
    "admin",
    role="`add [config]` and `destroy [true]` are recorded; other methods are only locked",
    destructive=True,
    positional=["args"],
)
def call_method(call: Call, args: CallMethod) -> Flow[Json]:
    """Call a method of an instance in a hosted app. Only add and destroy can be undone."""
    answer = yield from _write(call, args, args.based_on)
    answer.setdefault("undoable", True)
    return answer


class Apply(Arguments):
    ops: list[WriteOp] = Field(max_length=MOST_OPS, fail_fast=True)
    name: Text | None = None
    meta: Meta = None
    dry_run: DryRun = False
    based_on: BasedOn = None


class Applied(Written, Previewable):
    ops: int
    results: SkipValidation[list[Json]]


@tool(Applied, "write-locked", role=RECORDED, destructive=True, positional=["name"])
def apply(call: Call, args: Apply) -> Flow[Json]:
    """Run many writes in one call, all or nothing. One undo takes them all back."""
    settings = call.store.settings
    ops = yield from _compiled(call, Compiler.compile_all, args.ops)
    if not ops:
        raise refuse("empty-transaction", settings)
    fields = {"name": checked_name(call, args.name), "meta": checked_meta(call, args.meta)}
    primitive = [op for op in ops if not isinstance(op, Replacement)]
    if len(primitive) == len(ops):
        request = _request(primitive) | fields
        reply = yield from change(call, "write", request, args.based_on, args.dry_run)
    else:
        reply = yield from _write_with_replacements(call, ops, fields, args.based_on, args.dry_run)
    tx_id, ids = reply["txId"], iter(reply.get("ids", ()))
    results = [
        {"ok": True, "id": next(ids), "txId": tx_id}
        if isinstance(op, Insert)
        else {"ok": True, "txId": tx_id}
        for op in ops
    ]
    return {**outcome_of(reply), "ops": len(ops), "results": results}
