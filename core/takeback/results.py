# Written by `make generate`. Change the declarations in `tools/`, not this file.
"""Typed answers. `model_dump(by_alias=True)` gives the camelCase form that `call` returns."""

from takeback.model.answers import (
    Answer,
    AppInfo,
    Change,
    Changed,
    HistoryEntry,
    Imported,
    LockInfo,
    Model,
    Previewable,
    Provenance,
    Revised,
    Snapshot,
    SweepReport,
    ToolCall,
    WriterId,
    WriterInfo,
    Written,
)
from takeback.model.values import Json
from takeback.tools.archives import (
    Archive,
    ArchivedOp,
    Archives,
    ArchiveSummary,
    FoundArchive,
    Saved,
)
from takeback.tools.checkpoints import Checkpoint, CheckpointMade, Checkpoints
from takeback.tools.history import History
from takeback.tools.policy import PolicyOp
from takeback.tools.queueing import Job, Submitted
from takeback.tools.reading import ComponentTree, Instances, Properties
from takeback.tools.replaying import Replayed
from takeback.tools.restoring import Difference, Restored
from takeback.tools.selections import WorkReverted, WorkSaved
from takeback.tools.session import (
    Aborted,
    Committed,
    Disconnected,
    Locks,
    Opened,
    Released,
    Transactions,
    TransactionSummary,
)
from takeback.tools.undoing import Redone, Reverted, RolledBack, Undone
from takeback.tools.writing import Applied, Created, MethodCalled, Replaced

__all__ = [
    "Aborted",
    "Answer",
    "AppInfo",
    "Applied",
    "Archive",
    "ArchiveSummary",
    "ArchivedOp",
    "Archives",
    "Change",
    "Changed",
    "Checkpoint",
    "CheckpointMade",
    "Checkpoints",
    "Committed",
    "ComponentTree",
    "Created",
    "Difference",
    "Disconnected",
    "FoundArchive",
    "History",
    "HistoryEntry",
    "Imported",
    "Instances",
    "Job",
    "Json",
    "LockInfo",
    "Locks",
    "MethodCalled",
    "Model",
    "Opened",
    "PolicyOp",
    "Previewable",
    "Properties",
    "Provenance",
    "Redone",
    "Released",
    "Replaced",
    "Replayed",
    "Restored",
    "Reverted",
    "Revised",
    "RolledBack",
    "Saved",
    "Snapshot",
    "Submitted",
    "SweepReport",
    "ToolCall",
    "TransactionSummary",
    "Transactions",
    "Undone",
    "WorkReverted",
    "WorkSaved",
    "WriterId",
    "WriterInfo",
    "Written",
]
