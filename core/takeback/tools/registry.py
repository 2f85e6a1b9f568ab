"""Every tool, declared once. Dispatch, MCP schemas, CLI help and the docs all read this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from takeback import results as r
from takeback.model import arguments as a
from takeback.model.values import Json
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.tools import archives, history, queueing, reading, session, writing

Tier = Literal["read", "write-locked", "admin"]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    flow: Callable[[Call, Any], Flow[Json]]
    arguments: type[a.Arguments]
    result: type[r.Answer]
    tier: Tier
    role: str
    """Its part in transactions."""
    summary: str
    flag: str | None = None
    """The field of its answer that a refusal has too, as false."""
    destructive: bool = False
    """Whether it may overwrite or remove something, rather than only add."""
    needs_app: bool = True

    @property
    def firewall(self) -> bool:
        """Whether a generated payload may drive it."""
        return self.tier != "admin"


_RECORDED = "recorded: joins the open transaction, or is one"

# fmt: off
TOOLS = {tool.name: tool for tool in (
    Tool("create_component", writing.write, a.CreateComponent, r.Created, "write-locked", _RECORDED,
         "Add a component, with any children in config.items, to a parent. Answers its id."),
    Tool("create_instance", writing.write, a.CreateInstance, r.Created, "write-locked", _RECORDED,
         "Create an instance by ntype or className. It needs no parent: a store, for example."),
    Tool("remove_component", writing.write, a.RemoveComponent, r.Written, "write-locked", _RECORDED,
         "Remove a component with everything in it. Undo brings it all back.", destructive=True),
    Tool("move_component", writing.write, a.MoveComponent, r.Written, "write-locked", _RECORDED,
         "Move a component to a parent. index is its place afterwards.", destructive=True),
    Tool("set_instance_properties", writing.write, a.SetInstanceProperties, r.Written,
         "write-locked", _RECORDED,
         "Set properties of an instance, and delete those named in unset.", destructive=True),
    Tool("call_method", writing.call_method, a.CallMethod, r.MethodCalled, "admin",
         "`add [config]` and `destroy [true]` are recorded; other methods are only locked",
         "Call a method of an instance in a hosted app. Only add and destroy can be undone.",
         destructive=True),
    Tool("apply", writing.apply, a.Apply, r.Applied, "write-locked", _RECORDED,
         "Run many writes in one call, all or nothing. One undo takes them all back.",
         destructive=True),
    Tool("get_component_tree", reading.get_component_tree, a.GetComponentTree, r.ComponentTree,
         "read", "none", "Read the tree: ids and types, or with lean false every property."),
    Tool("get_instance_properties", reading.get_instance_properties, a.GetInstanceProperties,
         r.Properties, "read", "none", "Read named properties. Absent ones are left out."),
    Tool("find_instances", reading.find_instances, a.FindInstances, r.Instances, "read", "none",
         "Find the instances whose properties equal the selector's."),
    Tool("begin_transaction", session.begin_transaction, a.BeginTransaction, r.Opened,
         "write-locked", "opens one",
         "Open a named transaction: the writes until commit_transaction undo as one.", "opened"),
    Tool("commit_transaction", session.commit_transaction, a.NoArguments, r.Committed,
         "write-locked", "commits the open one, and clears redo",
         "Close the open transaction and put it on your undo stack.", "committed"),
    Tool("abort_transaction", session.abort_transaction, a.NoArguments, r.Aborted, "write-locked",
         "drops the open one; its changes stay",
         "Drop the open transaction but KEEP its changes. To take them back, roll back instead.",
         "aborted", destructive=True),
    Tool("rollback_transaction", writing.rollback_transaction, a.Rollback, r.RolledBack,
         "write-locked", "drops the open one, and takes its changes back",
         "Drop the open transaction and take its changes back.", "rolledBack", destructive=True),
    Tool("undo", writing.undo, a.UndoOrRedo, r.Undone, "write-locked", "committed → undone",
         "Take back your newest transaction. Refused if that would lose someone's later change.",
         "undone", destructive=True),
    Tool("redo", writing.redo, a.UndoOrRedo, r.Redone, "write-locked", "undone → committed",
         "Apply again the transaction that you undid last.", "redone", destructive=True),
    Tool("discard_transaction", session.discard_transaction, a.DiscardTransaction, r.Written,
         "write-locked", "drops an entry from the stacks",
         "Drop an entry that cannot be undone from your stacks, leaving the tree as it is.",
         destructive=True),
    Tool("list_transactions", session.list_transactions, a.NoArguments, r.Transactions, "read",
         "none", "List your open transaction, undo stack and redo stack, newest last."),
    Tool("save_transaction", archives.save_transaction, a.SaveTransaction, r.Saved, "write-locked",
         "composition: copies a committed one to an archive",
         "Keep a committed transaction for good, to replay in any app. Answers its archiveId.",
         "saved"),
    Tool("get_archive", archives.get_archive, a.OneArchive, r.FoundArchive, "read", "none",
         "Read an archive with its ops.", needs_app=False),
    Tool("list_archives", archives.list_archives, a.Page, r.Archives, "read", "none",
         "List archives, newest first.", needs_app=False),
    Tool("delete_archive", archives.delete_archive, a.OneArchive, r.Answer, "admin", "none",
         "Delete an archive. This cannot be undone.", destructive=True),
    Tool("replay_transaction", archives.replay_transaction, a.ReplayTransaction, r.Replayed,
         "write-locked", "composition: lands as a new one",
         "Apply an archive here as one new, undoable transaction. idMap binds another parent.",
         "replayed", destructive=True),
    Tool("submit_replay", queueing.submit_replay, a.SubmitReplay, r.Submitted, "write-locked",
         "composition: a worker lands it as a new one",
         "Have a worker replay an archive as you. Follow it with get_job.", destructive=True),
    Tool("get_job", queueing.get_job, a.GetJob, r.Job, "read", "none",
         "Read a replay job's status, and its result once it has finished.", needs_app=False),
    Tool("release_locks", session.release_locks, a.NoArguments, r.Released, "write-locked", "none",
         "Let other writers change what you have written. Call it when you are done."),
    Tool("heartbeat", session.heartbeat, a.NoArguments, r.Answer, "read", "none",
         "Keep your session alive. It does not extend locks."),
    Tool("disconnect", session.disconnect, a.NoArguments, r.Disconnected, "write-locked",
         "drops the stacks, and aborts the open one",
         "End your session: your locks and stacks go, and the tree stays.", destructive=True),
    Tool("list_history", history.list_history, a.ListHistory, r.History, "read", "none",
         "List what every writer did in this app, newest first."),
    Tool("revert_transaction", writing.revert_transaction, a.RevertTransaction, r.Reverted,
         "write-locked", "lands as a new one",
         "Take back any transaction in the history, whoever made it, as a new undoable one.",
         destructive=True),
)}
# fmt: on
