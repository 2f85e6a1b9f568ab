"""Between typed ops and the positional lists that scripts read and store.

    place  set                 patch   insert, remove  move
    0      kind                kind    kind            kind
    1      id                  id      id              id
    2      path                path    path            path
    3      [name, old, new...] edits   nodes           old path
    4      seen                seen    seen            seen
    5-7                                parent, index, appended
    8                                  token           old index
    9, 10  notes: before and after
    11                                 slot            slot
    12                                                 old slot
    13, 14 notes: meant and types

An unused place is `false`, and those at the end are left out. Format 1 ends at place 8. A method
call is `[kind, id, path, call]`, and a bare op is `[kind, label, text]`.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgpack

from takeback.errors import Refused
from takeback.model.ops import (
    Bare,
    Edit,
    Insert,
    Instruction,
    Method,
    Move,
    Notes,
    Op,
    Patch,
    PatchRequest,
    RecordedOp,
    Remove,
    Set,
    SubtreeOp,
)

WireOp = list[Any]

_PLACES = 15
_UNUSED = [False] * _PLACES
_NO_NOTES = Notes()
# Lua reads a missing place as nil, and a nil inside a list would end it. So an op that has a parent
# keeps its places up to `appended`.
_SHORTEST, _SHORTEST_PLACED = 4, 8


def encode_op(op: Op | Bare) -> WireOp:
    wire: WireOp
    if isinstance(op, Set):
        changes = list(op.changes[0] if len(op.changes) == 1 else chain.from_iterable(op.changes))
        wire = ["set", op.id, op.path or False, changes]
        return _with_rest(wire, op.seen, op.notes) if op.seen or op.notes else wire
    if isinstance(op, SubtreeOp):
        kind = "insert" if isinstance(op, Insert) else "remove"
        wire = [kind, op.id, op.path or False, op.nodes or False, op.seen or False]
        wire += op.parent, _or_false(op.index), op.appended, op.token or False
        return _with_slots(wire, op.notes, op.slot, "")
    if isinstance(op, Move):
        wire = ["move", op.id, op.path or False, op.old_path or False, op.seen or False]
        wire += op.parent, _or_false(op.index), op.appended, _or_false(op.old_index)
        return _with_slots(wire, op.notes, op.slot, op.old_slot)
    if isinstance(op, Patch):
        edits = [list(edit if edit.follower else edit[:-1]) for edit in op.edits]
        wire = ["patch", op.id, op.path or False, edits]
        return _with_rest(wire, op.seen, op.notes)
    if isinstance(op, PatchRequest):
        return _with_rest(["patch", op.id, False, op.instructions], None, op.notes)
    if isinstance(op, Method):
        return ["method", op.id, op.path or False, op.call]
    return ["bare", op.label, op.text]


def _or_false(index: int | None) -> int:
    return False if index is None else index


def _with_rest(wire: WireOp, seen: Any, notes: Notes | None) -> WireOp:
    before, after, meant, types = notes or _NO_NOTES
    wire += seen or False, False, False, False, False, before, after, False, False, meant, types
    return _trimmed(wire, _SHORTEST)


def _with_slots(wire: WireOp, notes: Notes | None, slot: str, old_slot: str) -> WireOp:
    if notes or slot or old_slot:
        before, after, meant, types = notes or _NO_NOTES
        wire += before, after, slot or False, old_slot or False, meant, types
    return _trimmed(wire, _SHORTEST_PLACED)


def _trimmed(wire: WireOp, shortest: int) -> WireOp:
    while len(wire) > shortest and wire[-1] is False:
        wire.pop()
    return wire


def encode_ops(ops: Iterable[Op | Bare]) -> list[WireOp]:
    return list(map(encode_op, ops))


def decode_op(wire: WireOp) -> Any:
    """The typed op. Which kinds may come is known to the caller, who declares it."""
    if wire[0] == "set" and len(wire) == _PLACES and len(wire[3]) == 3:  # the usual stored op
        notes: Notes | None = Notes(wire[9], wire[10], wire[13], wire[14])
        return Set(wire[1], [tuple(wire[3])], wire[2] or (), wire[4] or None, notes)
    padded = wire + _UNUSED[len(wire) :]
    kind, id, path, data, seen, parent, index, appended, token = padded[:9]
    notes, slot, old_slot = None, "", ""
    if len(wire) > 9:
        before, after, slot, old_slot, meant, types = padded[9:_PLACES]
        slot, old_slot, notes = slot or "", old_slot or "", Notes(before, after, meant, types)
        if all(note is False for note in notes):
            notes = None
    if kind == "set":
        texts = iter(data)
        changes = list(zip(texts, texts, texts, strict=True))
        return Set(id, changes, path or (), seen or None, notes)
    place = parent or "", None if index is False else index, slot, appended, path or ()
    if kind in ("insert", "remove"):
        subtree_op = Insert if kind == "insert" else Remove
        return subtree_op(id, data or [], *place, seen or None, token or None, notes)
    if kind == "move":
        old_index = None if token is False else token
        return Move(id, *place, data or (), old_index, old_slot, seen or None, notes)
    if kind == "patch" and data and isinstance(data[0][-1], list | tuple):
        return PatchRequest(id, [Instruction(*each) for each in data], notes)
    if kind == "patch":
        return Patch(id, [Edit(*edit) for edit in data], path or (), seen or None, notes)
    if kind == "method":
        return Method(id, data, path or ())
    if kind == "bare":
        return Bare(wire[1], wire[2])
    message = f"A newer Takeback stored an op of the kind {kind!r}. Upgrade this node."
    raise Refused("unsupported-format", message)


def decode_ops(wires: Iterable[WireOp]) -> list[Any]:
    return list(map(decode_op, wires))


def as_meant(op: RecordedOp) -> RecordedOp:
    """The op as its writer made it, where this one gives back what a forced undo overwrote."""
    meant: RecordedOp = op
    if not isinstance(op, Bare) and op.notes and op.notes.meant:
        meant = decode_op(op.notes.meant)
    return meant


def unpack_all(data: bytes) -> list[Any]:
    values = msgpack.Unpacker(unicode_errors="surrogatepass", max_buffer_size=0)
    values.feed(data)
    return list(values)


def holds_bare_ops(body: bytes) -> bool:
    """A transaction's ops are all bare or none is, so this reads no further than the first kind."""
    values = msgpack.Unpacker()
    values.feed(body[:32])
    return bool(
        body
        and values.read_array_header()
        and values.read_array_header()
        and values.unpack() == "bare"
    )


def decode_body(body: bytes) -> list[RecordedOp]:
    """The ops of a journal entry: one packed list for each call that added some."""
    return [decode_op(wire) for call in unpack_all(body) for wire in call]
