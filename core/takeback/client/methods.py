# Written by `make generate`. Change the declarations in `tools/`, not this file.
"""A typed method for each tool."""

from typing import Any, Literal

from takeback import results as r
from takeback.client.dispatch import Dispatcher, J
from takeback.results import Json
from takeback.store.flow import Flow, operation


class ToolMethods(Dispatcher[J]):
    @operation
    def create_component(
        self,
        parent_id: str,
        config: Json,
        index: int | None = None,
        *,
        slot: str | None = None,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Created]:
        """Add a component, with any children in its config, to a parent. Answers its id."""
        return self._typed(
            r.Created,
            "create_component",
            {
                "parentId": parent_id,
                "config": config,
                "index": index,
                "slot": slot,
                "basedOn": based_on,
            },
            request_id,
        )

    @operation
    def create_instance(
        self,
        ntype: str | None = None,
        config: Json | None = None,
        parent_id: str | None = None,
        *,
        class_name: str | None = None,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Created]:
        """Create an instance by ntype or className. It needs no parent: a store, for example."""
        return self._typed(
            r.Created,
            "create_instance",
            {
                "ntype": ntype,
                "className": class_name,
                "config": config,
                "parentId": parent_id,
                "basedOn": based_on,
            },
            request_id,
        )

    @operation
    def remove_component(
        self, component_id: str, *, based_on: int | None = None, request_id: str | None = None
    ) -> Flow[r.Changed]:
        """Remove a component with everything in it. Undo brings it all back."""
        return self._typed(
            r.Changed,
            "remove_component",
            {"componentId": component_id, "basedOn": based_on},
            request_id,
        )

    @operation
    def move_component(
        self,
        component_id: str,
        parent_id: str,
        index: int | None = None,
        *,
        slot: str | None = None,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Changed]:
        """Move a component to a parent. index is its place afterwards."""
        return self._typed(
            r.Changed,
            "move_component",
            {
                "componentId": component_id,
                "parentId": parent_id,
                "index": index,
                "slot": slot,
                "basedOn": based_on,
            },
            request_id,
        )

    @operation
    def set_instance_properties(
        self,
        id: str,
        properties: Json | None = None,
        unset: list[str] | None = None,
        *,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Changed]:
        """Set properties of an instance, and delete those named in unset."""
        return self._typed(
            r.Changed,
            "set_instance_properties",
            {"id": id, "properties": properties, "unset": unset, "basedOn": based_on},
            request_id,
        )

    @operation
    def patch_instance_properties(
        self,
        id: str,
        patch: list[Json],
        *,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Changed]:
        """Change parts of an instance's properties, leaving the rest to others: an RFC 6902
        patch.
        """
        return self._typed(
            r.Changed,
            "patch_instance_properties",
            {"id": id, "patch": patch, "basedOn": based_on},
            request_id,
        )

    @operation
    def replace_component(
        self,
        id: str,
        config: Json,
        based_on: int | None = None,
        *,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Flow[r.Replaced]:
        """Write a whole subtree again. Only what differs from the subtree at basedOn is changed,
        matching components by id, so others' later changes elsewhere in it stay.
        """
        return self._typed(
            r.Replaced,
            "replace_component",
            {"id": id, "config": config, "basedOn": based_on, "dryRun": dry_run},
            request_id,
        )

    @operation
    def call_method(
        self,
        id: str,
        method: str,
        args: list[Any] | None = None,
        *,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.MethodCalled]:
        """Call a method of an instance in a hosted app. Only add and destroy can be undone."""
        return self._typed(
            r.MethodCalled,
            "call_method",
            {"id": id, "method": method, "args": args, "basedOn": based_on},
            request_id,
        )

    @operation
    def apply(
        self,
        ops: list[Json],
        name: str | None = None,
        *,
        meta: Json | None = None,
        dry_run: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Applied]:
        """Run many writes in one call, all or nothing. One undo takes them all back."""
        return self._typed(
            r.Applied,
            "apply",
            {"ops": ops, "name": name, "meta": meta, "dryRun": dry_run, "basedOn": based_on},
            request_id,
        )

    @operation
    def undo(
        self,
        force: bool = False,
        *,
        dry_run: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Undone]:
        """Take back your newest transaction. Refused if that would lose someone's later change.
        On `nothing-to-undo`, the result is falsy.
        """
        return self._typed(
            r.Undone, "undo", {"force": force, "dryRun": dry_run, "basedOn": based_on}, request_id
        )

    @operation
    def redo(
        self,
        force: bool = False,
        *,
        dry_run: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Redone]:
        """Apply again the transaction that you undid last. On `nothing-to-redo`, the result is
        falsy.
        """
        return self._typed(
            r.Redone, "redo", {"force": force, "dryRun": dry_run, "basedOn": based_on}, request_id
        )

    @operation
    def rollback_transaction(
        self, force: bool = False, *, based_on: int | None = None, request_id: str | None = None
    ) -> Flow[r.RolledBack]:
        """Drop the open transaction and take its changes back."""
        return self._typed(
            r.RolledBack, "rollback_transaction", {"force": force, "basedOn": based_on}, request_id
        )

    @operation
    def revert_transaction(
        self,
        tx_id: str,
        force: bool = False,
        *,
        on_conflict: Literal["refuse", "skip"] | None = None,
        dry_run: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Reverted]:
        """Take back any transaction in the history, whoever made it, as a new undoable one."""
        return self._typed(
            r.Reverted,
            "revert_transaction",
            {
                "txId": tx_id,
                "force": force,
                "onConflict": on_conflict,
                "dryRun": dry_run,
                "basedOn": based_on,
            },
            request_id,
        )

    @operation
    def get_component_tree(
        self,
        root_id: str | None = None,
        depth: int | None = None,
        lean: bool = True,
        *,
        nested: bool = False,
        at: Json | None = None,
    ) -> Flow[r.ComponentTree]:
        """Read the tree: ids and types, or with lean false the whole document."""
        return self._typed(
            r.ComponentTree,
            "get_component_tree",
            {"rootId": root_id, "depth": depth, "lean": lean, "nested": nested, "at": at},
            None,
        )

    @operation
    def get_instance_properties(
        self, id: str, properties: list[str], *, authors: bool = False, at: Json | None = None
    ) -> Flow[r.Properties]:
        """Read named properties. Absent ones are left out."""
        return self._typed(
            r.Properties,
            "get_instance_properties",
            {"id": id, "properties": properties, "authors": authors, "at": at},
            None,
        )

    @operation
    def find_instances(
        self,
        selector: Json,
        return_properties: list[str] | None = None,
        *,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Flow[r.Instances]:
        """Find the instances whose properties equal the selector's."""
        return self._typed(
            r.Instances,
            "find_instances",
            {
                "selector": selector,
                "returnProperties": return_properties,
                "limit": limit,
                "cursor": cursor,
            },
            None,
        )

    @operation
    def begin_transaction(
        self, name: str, *, meta: Json | None = None, request_id: str | None = None
    ) -> Flow[r.Opened]:
        """Open a named transaction: the writes until commit_transaction undo as one."""
        return self._typed(r.Opened, "begin_transaction", {"name": name, "meta": meta}, request_id)

    @operation
    def commit_transaction(self, *, request_id: str | None = None) -> Flow[r.Committed]:
        """Close the open transaction and put it on your undo stack."""
        return self._typed(r.Committed, "commit_transaction", {}, request_id)

    @operation
    def abort_transaction(self, *, request_id: str | None = None) -> Flow[r.Aborted]:
        """Drop the open transaction but KEEP its changes. To take them back, roll back instead."""
        return self._typed(r.Aborted, "abort_transaction", {}, request_id)

    @operation
    def discard_transaction(self, tx_id: str, *, request_id: str | None = None) -> Flow[r.Written]:
        """Drop an entry that cannot be undone from your stacks, leaving the tree as it is."""
        return self._typed(r.Written, "discard_transaction", {"txId": tx_id}, request_id)

    @operation
    def release_locks(self, *, request_id: str | None = None) -> Flow[r.Released]:
        """Let other writers change what you have written. Call it when you are done."""
        return self._typed(r.Released, "release_locks", {}, request_id)

    @operation
    def list_locks(self) -> Flow[r.Locks]:
        """List who holds which subtree, and until when."""
        return self._typed(r.Locks, "list_locks", {}, None)

    @operation
    def heartbeat(self) -> Flow[r.Answer]:
        """Keep your session alive. It does not extend locks."""
        return self._typed(r.Answer, "heartbeat", {}, None)

    @operation
    def disconnect(self, *, request_id: str | None = None) -> Flow[r.Disconnected]:
        """End your session: your locks and stacks go, and the tree stays."""
        return self._typed(r.Disconnected, "disconnect", {}, request_id)

    @operation
    def list_transactions(self) -> Flow[r.Transactions]:
        """List your open transaction, undo stack and redo stack, newest last."""
        return self._typed(r.Transactions, "list_transactions", {}, None)

    @operation
    def save_transaction(
        self, tx_id: str, name: str | None = None, *, request_id: str | None = None
    ) -> Flow[r.Saved]:
        """Keep a committed transaction for good, to replay in any app. Answers its archiveId."""
        return self._typed(r.Saved, "save_transaction", {"txId": tx_id, "name": name}, request_id)

    @operation
    def get_archive(self, archive_id: str) -> Flow[r.FoundArchive]:
        """Read an archive with its ops."""
        return self._typed(r.FoundArchive, "get_archive", {"archiveId": archive_id}, None)

    @operation
    def list_archives(
        self, cursor: str | None = None, limit: int | None = None
    ) -> Flow[r.Archives]:
        """List archives, newest first."""
        return self._typed(r.Archives, "list_archives", {"cursor": cursor, "limit": limit}, None)

    @operation
    def delete_archive(self, archive_id: str, *, request_id: str | None = None) -> Flow[r.Answer]:
        """Delete an archive. This cannot be undone."""
        return self._typed(r.Answer, "delete_archive", {"archiveId": archive_id}, request_id)

    @operation
    def create_checkpoint(
        self, name: str, *, dry_run: bool = False, request_id: str | None = None
    ) -> Flow[r.CheckpointMade]:
        """Name the present state of the tree, to read, diff or restore it later."""
        return self._typed(
            r.CheckpointMade, "create_checkpoint", {"name": name, "dryRun": dry_run}, request_id
        )

    @operation
    def list_checkpoints(
        self, cursor: str | None = None, limit: int | None = None
    ) -> Flow[r.Checkpoints]:
        """List the app's checkpoints, newest first."""
        return self._typed(
            r.Checkpoints, "list_checkpoints", {"cursor": cursor, "limit": limit}, None
        )

    @operation
    def delete_checkpoint(
        self, name: str, *, dry_run: bool = False, request_id: str | None = None
    ) -> Flow[r.Answer]:
        """Delete a checkpoint, and free the memory that only it needed. This cannot be undone."""
        return self._typed(
            r.Answer, "delete_checkpoint", {"name": name, "dryRun": dry_run}, request_id
        )

    @operation
    def list_history(
        self,
        cursor: str | None = None,
        limit: int | None = None,
        component_id: str | None = None,
        agent_id: str | None = None,
        *,
        session_id: str | None = None,
        tx_id: str | None = None,
        since: Json | None = None,
        until: Json | None = None,
        property: str | None = None,
        meta: Json | None = None,
        changes: bool = False,
        max_ops: int | None = None,
    ) -> Flow[r.History]:
        """List what every writer did in this app, newest first, with each transaction's state."""
        return self._typed(
            r.History,
            "list_history",
            {
                "cursor": cursor,
                "limit": limit,
                "componentId": component_id,
                "agentId": agent_id,
                "sessionId": session_id,
                "txId": tx_id,
                "since": since,
                "until": until,
                "property": property,
                "meta": meta,
                "changes": changes,
                "maxOps": max_ops,
            },
            None,
        )

    @operation
    def submit_replay(
        self,
        archive_id: str,
        id_map: dict[str, str] | None = None,
        *,
        force: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[J]:
        """Have a worker replay an archive as you. Follow it with get_job."""
        return self._submit(
            "submit_replay",
            {"archiveId": archive_id, "idMap": id_map, "force": force, "basedOn": based_on},
            request_id,
        )

    @operation
    def get_job(self, job_id: str, wait: float | None = None) -> Flow[r.Job]:
        """Read a replay job's status, and its result once it has finished."""
        return self._typed(r.Job, "get_job", {"jobId": job_id, "wait": wait}, None)

    @operation
    def replay_transaction(
        self,
        archive_id: str,
        id_map: dict[str, str] | None = None,
        *,
        force: bool = False,
        based_on: int | None = None,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Flow[r.Replayed]:
        """Apply an archive here as one new, undoable transaction. idMap binds another parent."""
        return self._typed(
            r.Replayed,
            "replay_transaction",
            {
                "archiveId": archive_id,
                "idMap": id_map,
                "force": force,
                "basedOn": based_on,
                "dryRun": dry_run,
            },
            request_id,
        )

    @operation
    def diff_tree(
        self, since: Json, until: Json | None = None, root_id: str | None = None
    ) -> Flow[r.Difference]:
        """List the net changes between two points, or since one, with values before and after."""
        return self._typed(
            r.Difference, "diff_tree", {"since": since, "until": until, "rootId": root_id}, None
        )

    @operation
    def restore(
        self,
        to: Json,
        root_id: str | None = None,
        *,
        force: bool = False,
        dry_run: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.Restored]:
        """Make the tree, or a subtree, as it was at a point, as one new transaction that you can
        undo. Refused if that would take back another agent's work.
        """
        return self._typed(
            r.Restored,
            "restore",
            {"to": to, "rootId": root_id, "force": force, "dryRun": dry_run, "basedOn": based_on},
            request_id,
        )

    @operation
    def revert_work(
        self,
        *,
        agent_id: str | None = None,
        session_id: str | None = None,
        since: Json | None = None,
        until: Json | None = None,
        meta: Json | None = None,
        last: int | None = None,
        on_conflict: Literal["refuse", "skip"] | None = None,
        force: bool = False,
        dry_run: bool = False,
        based_on: int | None = None,
        request_id: str | None = None,
    ) -> Flow[r.WorkReverted]:
        """Take back a selection of transactions, such as all that one agent did since a point,
        as one new transaction that you can undo. Others' work stays.
        """
        return self._typed(
            r.WorkReverted,
            "revert_work",
            {
                "agentId": agent_id,
                "sessionId": session_id,
                "since": since,
                "until": until,
                "meta": meta,
                "last": last,
                "onConflict": on_conflict,
                "force": force,
                "dryRun": dry_run,
                "basedOn": based_on,
            },
            request_id,
        )

    @operation
    def save_work(
        self,
        *,
        agent_id: str | None = None,
        session_id: str | None = None,
        since: Json | None = None,
        until: Json | None = None,
        meta: Json | None = None,
        last: int | None = None,
        name: str | None = None,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Flow[r.WorkSaved]:
        """Keep the net effect of a selection of transactions as one archive, to replay in any
        app. With no selection, that is everything that was done here.
        """
        return self._typed(
            r.WorkSaved,
            "save_work",
            {
                "agentId": agent_id,
                "sessionId": session_id,
                "since": since,
                "until": until,
                "meta": meta,
                "last": last,
                "name": name,
                "dryRun": dry_run,
            },
            request_id,
        )
