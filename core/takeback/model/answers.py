"""The answers that several tools share, and those of the client and the feed."""

import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr
from pydantic.alias_generators import to_camel

from takeback.model.flat import Nodes
from takeback.model.ops import TreeOp
from takeback.model.values import Json


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    def model_dump_json(
        self, *, indent: int | None = None, ensure_ascii: bool = False, **options: Any
    ) -> str:
        """Uses `json`, since pydantic's encoder fails on deep trees and on lone surrogates."""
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


class Revised(Answer):
    revision: int | None = Field(default=None, description="The app's revision, for basedOn.")


class Previewable(Revised):
    conflicts: list[Json] | None = Field(
        default=None, description="With force: what is overwritten."
    )
    changes: list[Json] | None = Field(default=None, description="With dryRun: what would change.")


class Written(Answer):
    tx_id: str


class Changed(Written, Revised):
    pass


class Provenance(Model):
    """What a transaction carries besides its ops, such as where a replay or a revert came from."""

    meta: Json | None = None
    unrecorded: list[Json] | None = None
    """Calls made during it that taking it back does not cover."""
    replay_of: str | None = None
    replay_writer: WriterId | None = None
    source_tx_id: str | None = None
    source_writer: WriterId | None = None
    revert_of: str | None = None
    revert_of_all: list[str] | None = None
    """In its place, where a revert takes back several transactions."""
    restore_of: int | None = None
    """The revision that a restore went back to."""


class HistoryEntry(Provenance):
    event: str
    tx_id: str | None
    name: str | None
    writer: WriterId
    at: int
    revision: int
    state: Literal["open", "in-effect", "undone", "reverted"] | None = None
    reverted_by: str | None = None
    labels: list[str]
    changes: list[Json] | None = None


class Snapshot(Model):
    """The feed's first event. `instances` are those that were created without a parent."""

    kind: Literal["snapshot"] = "snapshot"
    cursor: str
    revision: int = 0
    shape: str | Json = "neo"
    tree: Json
    config: Json | None = None
    """The tree as a nested config, unless the app has the default shape, where that is `tree`."""
    instances: list[Json]
    unshown: Json = Field(default={})
    """What a `Mirror` needs to know beyond `config` and `instances`."""
    _trees: list[Nodes] = PrivateAttr(default_factory=list)
    """The same in the flat form, with the root's first."""


class Change(HistoryEntry):
    """Every later event. `write` is one inside an open transaction; its commit changes nothing."""

    kind: Literal["change"] = "change"
    cursor: str
    changes: list[Json]
    unshown: Json = Field(default={})
    """What a `Mirror` needs to know beyond the configs in `changes`."""
    _ops: list[TreeOp] = PrivateAttr(default_factory=list)


LockRule = Literal["session", "transaction"]
"""How long a lock lasts: until its writer lets go, or until its transaction ends."""


class AppInfo(Model):
    name: str
    app_name: str | None = None
    """What a page calls itself. It stays the same across reloads."""
    hosted: bool
    online: bool
    root_id: str | None = None
    policy: str | None = None
    shape: str | Json = "neo"
    created_at: int
    components: int | None = None
    sessions: int
    locks: int
    journal_entries: int
    journal_bytes: int
    journal_max_bytes: int | None = None
    lock_rule: LockRule = "session"
    revision: int = 0


class WriterInfo(Model):
    writer: WriterId
    expires_at: int
    open_tx_id: str | None = None
    timed_out_tx_id: str | None = None
    last_write_at: int | None = None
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
