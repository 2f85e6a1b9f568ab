"""From a write tool's arguments to a primitive op, refusing what could not be recorded."""

from collections.abc import Collection, Sequence
from typing import Any

from takeback.errors import Refused
from takeback.model import arguments
from takeback.model.ops import (
    Insert,
    Method,
    Move,
    NewOp,
    Op,
    PatchRequest,
    PropertyChange,
    Remove,
    Replacement,
    Set,
)
from takeback.model.patches import instructions_of
from takeback.model.refusals import invalid, refuse
from takeback.model.shapes import Shape, flatten, is_entry
from takeback.model.shapes.linking import is_flat_document, nest
from takeback.model.shapes.parsing import structure_fault
from takeback.model.values import ValueFault, encode, not_data, quote_text, size_of, too_large
from takeback.settings import Settings


class Compiler:
    """Compiles the ops of one call. `room` is the most that one of them may write."""

    __slots__ = (
        "_bytes",
        "_created",
        "_nonce",
        "_room",
        "made_ids",
        "most_created",
        "settings",
        "shape",
    )

    _elsewhere: Collection[str] | None = ()
    """The ids outside a flat config that it may name. None allows any."""

    def __init__(
        self, settings: Settings, nonce: str, shape: Shape, room: int | None = None
    ) -> None:
        self.settings = settings
        self.shape = shape
        self._nonce = nonce
        self._room = room or settings.max_op_payload_bytes
        self.made_ids = 0
        self.most_created: float = settings.max_components_per_transaction
        self._bytes = self._created = 0

    def new_id(self) -> str:
        self.made_ids += 1
        return self.shape.id_separator.join(("tb", self._nonce, str(self.made_ids)))

    def _is_structure(self, keys: Sequence[str]) -> bool:
        return self.shape.is_structure(keys)

    def compile(self, args: arguments.Write) -> Op | Replacement:
        if isinstance(args, arguments.SetInstanceProperties):
            return self._set(args)
        if isinstance(args, arguments.CreateComponent):
            return self._insert(args.parent_id, args.config, args.index, "config", args.slot)
        if isinstance(args, arguments.RemoveComponent):
            return Remove(args.component_id, [])
        if isinstance(args, arguments.MoveComponent):
            slot = self._slot(args.parent_id, args.slot)
            return Move(args.component_id, args.parent_id, args.index, slot, args.index is None)
        if isinstance(args, arguments.CreateInstance):
            config = _typed_config(args, self.shape)
            return self._insert(args.parent_id or "", config, None, "config")
        if isinstance(args, arguments.PatchInstanceProperties):
            return self._patch(args)
        if isinstance(args, arguments.ReplaceComponent):
            return self._replacement(args)
        assert isinstance(args, arguments.CallMethod)
        return self._method(args)

    def compile_all(
        self,
        calls: Sequence[arguments.WriteOp],
        where: str = "ops[{}].args.",
        planned: bool = False,
    ) -> list[NewOp | Replacement]:
        """The ops of one transaction. There may be more `planned` ones, which Takeback made."""
        settings = self.settings
        if len(calls) > settings.max_ops_per_transaction and not planned:
            raise refuse("max-ops-per-transaction", settings)
        if planned and len(calls) > settings.max_components_per_transaction:
            raise refuse("max-components", settings)
        ops: list[NewOp | Replacement] = []
        for index, call in enumerate(calls):
            try:
                op = self.compile(call["args"])
                if isinstance(op, Method):
                    raise invalid("method", "only add [config] and destroy [true] can be recorded")
            except Refused as refusal:
                raise _located(refusal, where.format(index), index) from None
            ops.append(op)
            if self._bytes > self.settings.max_transaction_bytes:
                raise refuse("max-transaction-bytes", self.settings)
        return ops

    def _set(self, args: arguments.SetInstanceProperties) -> Op:
        changes: list[PropertyChange] = []
        room, nesting, structure = self._room, self.settings.max_nesting, self.shape.structure
        for name, value in args.properties.items():
            try:
                if not isinstance(name, str):
                    raise not_data(f"is a key of type {type(name).__name__}")
                if name in structure and self._is_structure([name]):
                    raise structure_fault(name)
                key, text = quote_text(name), encode(value, nesting, room)
                if (room := room - size_of(key) - size_of(text, value)) < 0:
                    raise too_large()
            except ValueFault as fault:
                raise fault.passing(args.properties, f".{name}").refusal("properties") from None
            changes.append((key, "", text))
        for name in dict.fromkeys(args.unset) if args.unset else ():
            if name in structure and self._is_structure([name]):
                raise invalid("unset", f"{name} is the tree's structure, and not a property")
            if name in args.properties:
                raise invalid("unset", f"{name[:100]!r} is in properties too")
            try:
                if (room := room - size_of(name)) < 0:
                    raise too_large()
            except ValueFault as fault:
                raise fault.refusal("unset") from None
            changes.append((quote_text(name), "", ""))
        if not changes:
            raise invalid("properties", "give at least one property to set or unset")
        self._bytes += self._room - room
        return Set(args.id, changes)

    def _patch(self, args: arguments.PatchInstanceProperties) -> Op:
        nesting = self.settings.max_nesting
        instructions, size = instructions_of(args.patch, self._is_structure, nesting, self._room)
        self._bytes += size
        return PatchRequest(args.id, instructions)

    def _slot(self, parent_id: str, slot: str | None) -> str:
        """As an op holds it. Empty is a plain shape's one list, or else the script's choice."""
        if is_entry(parent_id):
            raise invalid("parentId", "is a list's entry, and not a component")
        if slot is not None and not self.shape.holds(slot):
            slots = ", ".join(self.shape.slots)
            raise invalid("slot", f"this app's shape has no slot {slot!r}. Its slots are {slots}")
        return "" if slot is None or self.shape.plain else slot

    def _insert(
        self, parent_id: str, config: Any, index: int | None, where: str, slot: str | None = None
    ) -> Op:
        slot, most = self._slot(parent_id, slot), self.most_created - self._created
        nodes = flatten(
            config, where, self.settings, self._room, self.new_id, self.shape, self._elsewhere, most
        )
        self._created += len(nodes) // 3
        self._bytes += sum(map(len, nodes[2::3])) + 8 * len(nodes)
        return Insert(nodes[0], nodes, parent_id, index, slot, appended=index is None)

    def _replacement(self, args: arguments.ReplaceComponent) -> Replacement:
        shape, config = self.shape, args.config
        if shape.flat and is_flat_document(config, shape):
            config = nest(config, "config", shape, whole=True)
        if config.get(shape.id) not in (None, args.id):
            raise invalid(f"config.{shape.id}", f"must be {args.id!r}, or be left out")
        config = {**config, shape.id: args.id}
        nodes = flatten(config, "config", self.settings, self._room, self.new_id, shape, None)
        self._bytes += sum(map(len, nodes[2::3])) + 8 * len(nodes)
        return Replacement(args.id, nodes, args.based_on)

    def _method(self, call: arguments.CallMethod) -> Op:
        args = call.args or []
        if call.method == "add" and len(args) == 1 and isinstance(args[0], dict):
            return self._insert(call.id, args[0], None, "args[0]")
        if call.method == "destroy" and len(args) == 1 and args[0] is True:
            return Remove(call.id, [])
        try:
            text = encode(args, self.settings.max_nesting + 1, self._room)
        except ValueFault as fault:
            raise fault.refusal("args") from None
        return Method(call.id, f"[{quote_text(call.method)},{text}]")


def _typed_config(args: arguments.CreateInstance, shape: Shape) -> dict[Any, Any]:
    config = args.config or {}
    named = {"ntype": args.ntype, "className": args.class_name}
    given = {name: value for name, value in named.items() if value}
    if len(given) == 2 or not (given or config.keys() & {*named, *shape.types}):
        raise invalid("ntype", "give exactly one of ntype and className")
    for name, value in given.items():
        if config.get(name, value) != value:
            raise invalid(name, f"differs from config.{name}")
    return {**given, **config}


def _located(refusal: Refused, where: str, index: int) -> Refused:
    """A refusal of one op among many. Its message starts with the field that it names."""
    details = {
        name: where + value if name in ("field", "path") else value
        for name, value in refusal.details.items()
    }
    prefix = "" if refusal.reason == "max-components" else where
    return Refused(refusal.reason, prefix + refusal.message, **details, opIndex=index)
