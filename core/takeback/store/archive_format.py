"""What an archive may hold, checked on its way in and on its way out, and its file format."""

import hashlib
import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from typing_extensions import TypedDict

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
from takeback.model.compiler import Compiler, invalid
from takeback.model.ops import Op
from takeback.model.values import Json, dumps, parse_json
from takeback.settings import MOST_OPS, Settings
from takeback.store.scripts import FORMAT, Message

FILE_FORMAT = "takeback-archives"
SUMMARY_FIELDS = (
    "archiveId",
    "name",
    "sourceTxId",
    "opCount",
    "originWriter",
    "committedAt",
    "archivedAt",
)

_Count = Annotated[int, Field(ge=0, lt=10**14)]


class _Forward(TypedDict):
    forward: WriteOp


class _Forwards(Arguments, extra="ignore"):
    ops: list[_Forward] = Field(fail_fast=True)


class _Op(Arguments):
    forward: WriteOp
    reverse: WriteOp
    label: str
    sequence_id: Id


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
    replay_count: _Count = 0
    ops: list[Any]


class _File(Arguments):
    format: Literal["takeback-archives"]
    version: Literal[1]
    archives: list[_Archive] = Field(fail_fast=True)


class ArchiveCompiler(Compiler):
    """A new instance needs a type. One that is brought back may have had its type unset."""

    def compile(self, args: Write) -> Op:
        if isinstance(args, CreateInstance) and args.config and not (args.ntype or args.class_name):
            return self._insert(args.parent_id or "", args.config, None, "config")
        return super().compile(args)


def compile_forward(ops: Any, compiler: ArchiveCompiler) -> list[Op]:
    try:
        calls = [op["forward"] for op in _Forwards.model_validate({"ops": ops}).ops]
    except ValidationError as error:
        raise refusal_for(error) from None
    return compiler.compile_all(calls, "ops[{}].forward.args.")


def check_ops(ops: Any, settings: Settings) -> None:
    """Data only, known tools that can be recorded, and within the caps."""
    try:
        checked = _Ops.model_validate({"ops": ops}).ops
    except ValidationError as error:
        raise refusal_for(error) from None
    forwards = ArchiveCompiler(settings, "")
    forwards.compile_all([op.forward for op in checked], "ops[{}].forward.args.")
    reverses = ArchiveCompiler(settings, "", settings.max_reverse_payload_bytes)
    reverses.compile_all([op.reverse for op in checked], "ops[{}].reverse.args.")
    for index, op in enumerate(checked):
        if len(op.label) > settings.max_label_chars:
            raise Refused("max-label-length", f"ops[{index}].label is over max_label_chars.")


def to_stored(archive: Json) -> Message:
    summary = {field: archive[field] for field in SUMMARY_FIELDS}
    # The same archive, whatever order an editor has put its keys in.
    content = json.dumps([summary, archive["ops"]], sort_keys=True)
    return {
        "id": archive["archiveId"],
        "archivedAt": archive["archivedAt"],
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
        summary = json.dumps({name: archive[name] for name in archive if name != "ops"})
        return f'{summary[:-1]}, "ops": {lines(map(json.dumps, archive["ops"]), "    ")}}}'

    listed = lines(map(entry, archives), "  ")
    return f'{{"format": "{FILE_FORMAT}", "version": {FORMAT}, "archives": {listed}}}\n'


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
    check_ops(archive.ops, settings)
    if archive.op_count != len(archive.ops):
        raise invalid("opCount", f"is {archive.op_count}, but there are {len(archive.ops)} ops")
    if len(archive.name or "") > settings.max_label_chars:
        raise Refused("max-label-length", "name is over max_label_chars.")
