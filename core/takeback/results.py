"""Typed answers. `model_dump(by_alias=True)` gives the camelCase form that `call` returns."""

import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation
from pydantic.alias_generators import to_camel

Json = dict[str, Any]


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    def model_dump_json(
        self, *, indent: int | None = None, ensure_ascii: bool = False, **options: Any
    ) -> str:
        """Pydantic's own encoder takes neither a deep tree nor half of a surrogate pair."""
        text = json.dumps(
            self.model_dump(**options),
            indent=indent,
            ensure_ascii=ensure_ascii,
            separators=(",", ":") if indent is None else None,
        )
        return text.encode(errors="backslashreplace").decode()


class WriterId(Model):
    agent_id: str
    session_id: str


class ToolCall(Model):
    tool: str
    args: Json


class Answer(Model):
    ok: bool = True

    def __bool__(self) -> bool:
        return self.ok


class Previewable(Answer):
    changes: list[Json] | None = Field(default=None, description="With dryRun: what would change.")


class Written(Answer):
    tx_id: str


class Created(Written):
    id: str


class MethodCalled(Answer):
    undoable: bool
    tx_id: str | None = None
    id: str | None = None
    result: Any = None


class Applied(Written, Previewable):
    ops: int
    results: SkipValidation[list[Json]]


class ComponentTree(Answer):
    tree: Json


class Properties(Answer):
    properties: Json


class Instances(Answer):
    instances: list[Json]


class Opened(Written):
    opened: bool


class Committed(Written):
    committed: bool
    ops: int


class Aborted(Written):
    aborted: bool
    kept: int


class RolledBack(Written):
    rolled_back: bool
    reverted: int


class Undone(Previewable):
    undone: bool
    tx_id: str | None = None
    reverted: int = 0
    reason: str | None = None


class Redone(Previewable):
    redone: bool
    tx_id: str | None = None
    reapplied: int = 0
    reason: str | None = None


class Reverted(Written, Previewable):
    reverted: int
    revert_of: str


class Provenance(Model):
    """Where a replay or a revert came from."""

    replay_of: str | None = None
    replay_writer: WriterId | None = None
    source_tx_id: str | None = None
    source_writer: WriterId | None = None
    revert_of: str | None = None


class TransactionSummary(Provenance):
    tx_id: str
    name: str | None
    status: Literal["open", "committed", "undone"]
    op_count: int
    labels: list[str]


class Transactions(Answer):
    open: TransactionSummary | None
    committed: list[TransactionSummary]
    redo: list[TransactionSummary]


class ArchiveSummary(Model):
    archive_id: str
    name: str | None
    source_tx_id: str
    op_count: int
    origin_writer: WriterId
    committed_at: int
    archived_at: int
    replay_count: int = 0


class Saved(ArchiveSummary, Answer):
    saved: bool


class ArchivedOp(Model):
    forward: ToolCall
    reverse: ToolCall
    label: str
    sequence_id: str


class Archive(ArchiveSummary):
    ops: list[ArchivedOp]


class FoundArchive(Answer):
    archive: Archive


class Archives(Answer):
    archives: list[ArchiveSummary]
    cursor: str | None
    total: int


class Replayed(Written, Previewable):
    replayed: bool
    ops: int
    source_archive_id: str
    id_map: dict[str, str]


class Submitted(Answer):
    job_id: str


class Job(Answer):
    status: Literal["queued", "started", "finished", "failed"]
    result: Json | None
    error: str | None = None


class Released(Answer):
    released: int


class Disconnected(Released):
    swept: bool


class HistoryEntry(Provenance):
    event: str
    tx_id: str | None
    name: str | None
    writer: WriterId
    at: int
    labels: list[str]
    changes: list[Json] | None = None


class History(Answer):
    entries: list[HistoryEntry]
    cursor: str | None


class Snapshot(Model):
    """The feed's first event. `instances` are those that were created without a parent."""

    kind: Literal["snapshot"] = "snapshot"
    cursor: str
    tree: Json
    instances: list[Json]


class Change(HistoryEntry):
    """Every later event. `write` is one inside an open transaction; its commit changes nothing."""

    kind: Literal["change"] = "change"
    cursor: str
    changes: list[Json]


class AppInfo(Model):
    name: str
    hosted: bool
    online: bool
    root_id: str | None = None
    policy: str | None = None
    created_at: int
    components: int | None = None
    sessions: int
    locks: int
    journal_entries: int
    journal_bytes: int


class WriterInfo(Model):
    writer: WriterId
    expires_at: int
    open_tx_id: str | None = None
    committed: int
    redo: int
    locks: int


class LockInfo(Model):
    writer: WriterId
    path: list[str]
    """From the root to the locked component."""
    expires_at: int


class SweepReport(Model):
    at: int
    apps: int
    retired: int = 0
    released: int = 0
    timed_out: int = 0
    apps_deleted: int = 0


class Imported(Model):
    archive_ids: list[str]
    stored: int
    """How many of them were not there yet."""
