"""What an archive may hold, checked on its way in and on its way out, and its file format."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from takeback.errors import Refused
from takeback.model.arguments import (
    Arguments,
    CreateInstance,
    Id,
    Text,
    Write,
    WriteOp,
    refusal_for,
)
from takeback.model.compiler import Compiler
from takeback.model.entry_patches import call_on_node
from takeback.model.flat import to_lines
from takeback.model.ops import Insert, NewOp, Notes, Op, PatchRequest, Remove, Replacement, Set
from takeback.model.refusals import invalid
from takeback.model.shapes import Shape, shape_of
from takeback.model.shapes.places import without_slots
from takeback.model.tree import Tree
from takeback.model.values import Json, ValueFault, dumps, encode, parse_json, quote_text, size_of
from takeback.settings import MOST_OPS, Settings
from takeback.store.scripts import FORMAT, Message

FILE_FORMAT = "takeback-archives"
_FIRST_FIELDS = (
    "archiveId",
    "name",
    "sourceTxId",
    "opCount",
    "originWriter",
    "committedAt",
    "archivedAt",
)
_LATER_FIELDS = ("app", "appName", "meta", "planned", "shape")
"""Those that format 2 added. A `planned` archive may have more than max_ops_per_transaction ops."""

_SIDES = ("forward", "reverse")

Compiled = NewOp | Replacement
_Count = Annotated[int, Field(ge=0, lt=10**14)]


class _Op(Arguments):
    forward: WriteOp
    reverse: WriteOp
    label: str
    sequence_id: Id
    target_type: dict[str, Any] | None = None
    added_slots: dict[Id, list[Id]] | None = None


class _Ops(Arguments):
    ops: list[_Op] = Field(min_length=1, max_length=MOST_OPS, fail_fast=True)


class _Writer(Arguments):
    agent_id: Id
    session_id: Id


class _Archive(Arguments):
    archive_id: Id
    name: Text | None
    source_tx_id: Id
    op_count: _Count
    origin_writer: _Writer
    committed_at: _Count
    archived_at: _Count
    app: Id | None = None
    app_name: Id | None = None
    meta: dict[str, Any] | None = None
    planned: bool | None = None
    shape: str | dict[str, Any] | None = None
    replay_count: _Count = 0
    ops: list[Any]


class _File(Arguments):
    format: Literal["takeback-archives"]
    version: Literal[1, 2]
    archives: list[_Archive] = Field(fail_fast=True)


class ArchiveCompiler(Compiler):
    """An archive holds what was applied, which is more than a writer may ask for."""

    _elsewhere = None

    def _is_structure(self, keys: Sequence[str]) -> bool:
        # Replacing a component also changes the places that it keeps for its children.
        return self.shape.plain and super()._is_structure(keys)

    def compile(self, args: Write) -> Op | Replacement:
        # A new instance needs a type. One that is brought back may have had its type unset.
        if isinstance(args, CreateInstance) and args.config and not (args.ntype or args.class_name):
            return self._insert(args.parent_id or "", args.config, None, "config")
        return super().compile(args)


def shape_of_archive(archive: Json) -> Shape:
    return shape_of(archive.get("shape") or "neo")


def _on_nodes(op: Any, index: int, shape: Shape) -> Any:
    """An op on a plain entry is archived as a patch, and applied to the entry's own node."""
    if not (isinstance(op, dict) and "entry" in op):
        return op
    calls = {side: call_on_node(op.get(side), op["entry"], shape) for side in _SIDES}
    for side, call in calls.items():
        if call is None:
            problem = "must patch one place in a slot, since the op has an entry with a key"
            raise invalid(f"ops[{index}].{side}", problem)
    return {name: op[name] for name in op if name != "entry"} | calls


def _checked(archive: Json) -> list[_Op]:
    shape = shape_of_archive(archive)
    ops = [_on_nodes(op, index, shape) for index, op in enumerate(archive["ops"])]
    try:
        return _Ops.model_validate({"ops": ops}).ops
    except ValidationError as error:
        raise refusal_for(error) from None


def _compile(archive: Json, ops: list[_Op], side: str, compiler: Compiler) -> list[Compiled]:
    calls = [getattr(op, side) for op in ops]
    return compiler.compile_all(calls, f"ops[{{}}].{side}.args.", bool(archive.get("planned")))


def _reverses(archive: Json, ops: list[_Op], settings: Settings) -> list[Compiled]:
    compiler = ArchiveCompiler(
        settings, "", shape_of_archive(archive), settings.max_reverse_payload_bytes
    )
    compiler.most_created = math.inf  # they are only compared, and never applied
    return _compile(archive, ops, "reverse", compiler)


def _with_what_it_found(op: Compiled, reverse: Compiled, types: Json | None) -> Compiled:
    if isinstance(op, Set) and isinstance(reverse, Set):
        before = {name: value for name, _, value in reverse.changes}
        op.changes = [(name, before.get(name, ""), new) for name, _, new in op.changes]
    elif isinstance(op, PatchRequest) and isinstance(reverse, PatchRequest):
        befores = (each.new for each in reversed(reverse.instructions))
        op.instructions = [each._replace(old=next(befores, "")) for each in op.instructions]
    elif isinstance(op, Remove) and isinstance(reverse, Insert):
        # In the order in which a stored subtree is read, slot after slot.
        op.nodes = [op.id, *Tree(trees=[reverse.nodes]).nodes(reverse.id)[1:]]
    elif isinstance(op, Replacement):
        op.based_on = None  # a revision of the app that it was written for
        op.former = reverse.nodes if isinstance(reverse, Replacement) else None
    if types:
        op.notes = Notes(types=to_lines({quote_text(name): dumps(types[name]) for name in types}))
    return op


def compile_replay(archive: Json, compiler: ArchiveCompiler) -> list[Compiled]:
    """An archive's ops, each with what it found when it was made, for a replay to compare."""
    checked = _checked(archive)
    forwards = _compile(archive, checked, "forward", compiler)
    for forward, op in zip(forwards, checked, strict=True):
        if op.added_slots and isinstance(forward, Insert):
            forward.nodes = without_slots(forward.nodes, op.added_slots, compiler.shape)
    reverses = _reverses(archive, checked, compiler.settings)
    return list(map(_with_what_it_found, forwards, reverses, (op.target_type for op in checked)))


def check_ops(archive: Json, settings: Settings) -> None:
    """Data only, known tools that can be recorded, and within the limits."""
    checked, compiler = _checked(archive), ArchiveCompiler(settings, "", shape_of_archive(archive))
    compiler.most_created = math.inf  # the app that it is replayed in will say
    _compile(archive, checked, "forward", compiler)
    _reverses(archive, checked, settings)
    for index, op in enumerate(checked):
        if len(op.label) > settings.max_label_chars:
            raise Refused("max-label-length", f"ops[{index}].label is over max_label_chars.")
        _check_data(op.target_type, f"ops[{index}].targetType", settings)
    _check_data(archive.get("meta"), "meta", settings)


def _check_data(value: Any, where: str, settings: Settings) -> None:
    try:
        size_of(encode(value, settings.max_nesting, settings.max_op_payload_bytes), value)
    except ValueFault as fault:
        raise fault.refusal(where) from None


def summary_of(archive: Json) -> Json:
    later = {field: archive[field] for field in _LATER_FIELDS if archive.get(field) is not None}
    return {field: archive[field] for field in _FIRST_FIELDS} | later


def _version_of(archive: Json) -> int:
    """An archive of format 1 stays one, so that it is the same wherever it is imported."""
    has_later_field = any(archive.get(field) is not None for field in _LATER_FIELDS)
    return FORMAT if has_later_field or any(map(_is_later_op, archive["ops"])) else 1


def _is_later_op(op: Json) -> bool:
    tools = {op[side]["tool"] for side in _SIDES}
    return "targetType" in op or bool(tools & {"patch_instance_properties", "replace_component"})


def to_stored(archive: Json) -> Message:
    summary = summary_of(archive)
    # The same archive, whatever order an editor has put its keys in.
    content = json.dumps([summary, archive["ops"]], sort_keys=True)
    return {
        "id": archive["archiveId"],
        "format": _version_of(archive),
        "archivedAt": archive["archivedAt"],
        "app": archive.get("app"),
        "appName": archive.get("appName"),
        "summary": dumps(summary),
        "ops": dumps(archive["ops"]),
        "digest": hashlib.sha256(content.encode()).hexdigest(),
        "replays": archive["replayCount"],
    }


def write_file(archives: list[Json]) -> str:
    """One op a line, in ASCII, so that no editor's or terminal's encoding can change it."""

    def lines(items: Iterable[str], indent: str) -> str:
        return "[" + ",".join(f"\n{indent}{item}" for item in items) + "]"

    def entry(archive: Json) -> str:
        # Sharing is decided for each server, so an import never shares anything.
        kept = [name for name in archive if name not in ("ops", "shared")]
        summary = json.dumps({name: archive[name] for name in kept})
        return f'{summary[:-1]}, "ops": {lines(map(json.dumps, archive["ops"]), "    ")}}}'

    listed = lines(map(entry, archives), "  ")
    version = max(map(_version_of, archives), default=1)
    return f'{{"format": "{FILE_FORMAT}", "version": {version}, "archives": {listed}}}\n'


def read_file(data: bytes | str, settings: Settings) -> list[Json]:
    """Every archive of a file, checked in full."""
    document = parse_json(data, "The archive file")
    if not isinstance(document, dict) or document.get("format") != FILE_FORMAT:
        raise invalid("format", f"an archive file is an object whose format is {FILE_FORMAT!r}")
    if isinstance(version := document.get("version"), int) and version > FORMAT:
        message = f"version: a newer Takeback wrote this file (version {version}). Upgrade."
        raise Refused("unsupported-format", message)
    try:
        archives = _File.model_validate(document).archives
    except ValidationError as error:
        raise refusal_for(error) from None
    by_id: dict[str, Json] = {}
    for index, archive in enumerate(archives):
        try:
            _check_archive(archive, settings)
            if archive.archive_id in by_id:
                raise invalid("archiveId", "is in the file twice")
        except Refused as refusal:
            message = f"archives[{index}]: {refusal.message}"
            raise Refused(refusal.reason, message, **refusal.details) from None
        summary = archive.model_dump(by_alias=True, exclude={"ops"})
        by_id[archive.archive_id] = {**summary, "ops": archive.ops}
    return list(by_id.values())


def _check_archive(archive: _Archive, settings: Settings) -> None:
    check_ops(dict(archive), settings)
    if archive.op_count != len(archive.ops):
        raise invalid("opCount", f"is {archive.op_count}, but there are {len(archive.ops)} ops")
    if len(archive.name or "") > settings.max_label_chars:
        raise Refused("max-label-length", "name is over max_label_chars.")
