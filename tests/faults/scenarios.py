"""One situation for each way to write: what comes before, the call, and what comes after."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.world import APP, TREE

WHO = {"agentId": "a", "sessionId": "1"}
BARE = "bare"
PANEL = {"id": "panel", "ntype": "container", "items": [{"id": "inner", "ntype": "label"}]}


def set_x(value):
    return "set_instance_properties", {"id": "one", "properties": {"x": value}}


def batch(*calls):
    return "apply", {"ops": [{"tool": tool, "args": args} for tool, args in calls]}


CREATE = "create_component", {"parentId": "right", "config": PANEL}
MOVE = "move_component", {"componentId": "two", "parentId": "right", "index": 0}
REMOVE = "remove_component", {"componentId": "three"}
EVERY_KIND = batch(set_x(1), CREATE, MOVE, REMOVE)
BEGIN = "begin_transaction", {"name": "work"}
UNDO = "undo", {}
RELEASE = "release_locks", {}
SAVE = "save_transaction", lambda known: {"txId": known["txId"], "name": "kept"}
LATER_WORK = (set_x("later"), BEGIN, batch(set_x("open"), ("move_component", {
    "componentId": "one", "parentId": "root"})))  # fmt: skip


def the(field):
    return lambda known: {field: known[field]}


@dataclass(frozen=True)
class Scenario:
    """Each call is `(tool, args)` for writer a, or a function of the client and a request id.

    `args` may be a function of what earlier answers held.
    """

    name: str
    call: tuple | Callable
    before: tuple = ()
    later: tuple = LATER_WORK
    places: tuple = ("redis", "hosted")
    changes: bool = True
    request_id: str = "the-request"
    same_answer: bool = True
    """False for a call that takes no request id: a repeat reports that nothing is left to do."""


def tool(name, args=None, label=None, **fields):
    return Scenario(label or name, (name, args or {}), **fields)


def of_client(name, call, **fields):
    return Scenario(name, call, places=("redis",), **fields)


def bare(verb, *args):
    return lambda client, request_id: getattr(client.stacks(BARE), verb)(
        WHO, *args, request_id=request_id
    )


def bare_op(label):
    call = {"tool": "set", "args": {}}
    return {
        "sequenceId": label,
        "originWriter": WHO,
        "targetSubtreePath": ["root"],
        "forward": call,
        "reverse": call,
        "label": label,
    }


def bare_transaction(tx_id):
    return bare("begin", tx_id), bare("record", tx_id, bare_op(tx_id)), bare("commit", tx_id)


def of_stacks(verb, *args, before=()):
    later = (*bare_transaction("later"), bare("begin", "t"), bare("record", "t", bare_op("open")))
    return of_client(f"stacks.{verb}", bare(verb, *args), before=before, later=later)


def create_other(client, _):
    return client.create_app("other", TREE)


def delete_other(client, _):
    return client.delete_app("other")


def export(client, _):
    return client.export_archives()


def import_exported(client, _):
    return client.import_archives(client.known["file"])


def set_policy(name):
    return lambda client, _: client.set_policy(APP, name)


SAVE_ANOTHER = "save_transaction", lambda known: {"txId": known["txId"], "name": "another"}
DELETE_ARCHIVE = "delete_archive", the("archiveId")
CHECKPOINT = "create_checkpoint", {"name": "first"}
SECOND_CHECKPOINT = "create_checkpoint", {"name": "second"}
DELETE_CHECKPOINT = "delete_checkpoint", {"name": "first"}
ARCHIVED = (EVERY_KIND, SAVE, UNDO, RELEASE)
BARE_OPEN = bare_transaction("t")[:2]

SCENARIOS = [
    tool(*CREATE),
    tool("create_instance", {"ntype": "store"}),
    tool(*REMOVE),
    tool(*MOVE),
    tool(*set_x(1)),
    tool(
        "patch_instance_properties",
        {"id": "one", "patch": [{"op": "add", "path": "/x/-", "value": 1}]},
        before=(set_x([]),),
        later=(set_x(["later"]),),
    ),
    tool(*set_x(2), label="set in a transaction", before=(BEGIN, set_x(1))),
    tool("call_method", {"id": "right", "method": "add", "args": [{"ntype": "label"}]}),
    tool("call_method", {"id": "two", "method": "ring"}, label="any method", places=("hosted",)),
    tool(*EVERY_KIND),
    tool(*batch(set_x(1), CREATE, CREATE), label="refused apply", changes=False),
    tool(*BEGIN, later=(set_x("later"), ("commit_transaction", {}))),
    tool("commit_transaction", before=(BEGIN, set_x(1))),
    tool("commit_transaction", label="commit before any session", changes=False),
    tool("abort_transaction", before=(BEGIN, set_x(1))),
    tool("rollback_transaction", before=(BEGIN, set_x(1), CREATE)),
    tool("undo", before=(set_x(-1), EVERY_KIND)),
    tool("undo", label="undo under a policy", before=(set_policy("lenient"), set_x(-1), set_x(1))),
    tool("redo", before=(batch(MOVE, REMOVE), set_x(1), UNDO, UNDO)),
    tool("revert_transaction", the("txId"), before=(batch(set_x(1), REMOVE),)),
    tool(*CHECKPOINT, before=(set_x(1),), later=(*LATER_WORK, DELETE_CHECKPOINT)),
    tool(*SECOND_CHECKPOINT, label="a second checkpoint", before=(CHECKPOINT, EVERY_KIND)),
    tool(
        "delete_checkpoint",
        {"name": "second"},
        before=(CHECKPOINT, set_x(1), SECOND_CHECKPOINT, batch(set_x(2), REMOVE)),
        later=(SECOND_CHECKPOINT, *LATER_WORK),
    ),
    tool("restore", {"to": {"checkpoint": "first"}}, before=(CHECKPOINT, batch(set_x(1), REMOVE))),
    tool("restore", {"to": {"revision": 0}}, label="restore a revision", before=(CREATE, MOVE)),
    tool("revert_work", {"last": 2}, before=(set_x(-1), set_x(1), REMOVE)),
    tool("save_work", {"name": "kept"}, before=(set_x(1), REMOVE), later=(DELETE_ARCHIVE,)),
    tool("replace_component", {"id": "right", "config": {"ntype": "container", "items": [PANEL]}}),
    tool("discard_transaction", the("txId"), before=(set_x(1),)),
    tool(*SAVE, before=(set_x(1),), later=(DELETE_ARCHIVE,)),
    tool(*DELETE_ARCHIVE, before=(set_x(1), SAVE, export), later=(import_exported,)),
    tool("replay_transaction", the("archiveId"), before=(batch(CREATE, set_x(1)), SAVE, set_x(2))),
    tool(
        "replay_transaction",
        the("archiveId"),
        label="replay as a job",
        before=(set_x(1), SAVE, set_x(2)),
        request_id="job:1",
    ),
    tool("submit_replay", the("archiveId"), before=ARCHIVED),
    tool(*RELEASE, before=(set_x(1),)),
    tool(*RELEASE, label="release before any session", changes=False),
    tool("disconnect", before=(set_x(1), BEGIN, set_x(2))),
    of_client("create_app", create_other, later=(delete_other,), same_answer=False),
    of_client(
        "delete_app", delete_other, before=(create_other,), later=(create_other,), same_answer=False
    ),
    of_client("set_policy", set_policy("lenient"), later=(set_policy("strict"),)),
    of_client(
        "import_archives",
        import_exported,
        before=(set_x(1), SAVE, set_x(2), SAVE_ANOTHER, export, DELETE_ARCHIVE),
        later=(DELETE_ARCHIVE,),
        same_answer=False,
    ),
    of_client(
        "sweep",
        lambda client, _: client.sweep(),
        before=(lambda client, _: client.abandon_session(),),
        changes=False,  # to look at the history clears the session too
        same_answer=False,
    ),
    of_stacks("begin", "t"),
    of_stacks("record", "t", bare_op("second"), before=BARE_OPEN),
    of_stacks("commit", "t", before=BARE_OPEN),
    of_stacks("abort", "t", before=BARE_OPEN),
    of_stacks("timeout", "t", before=BARE_OPEN),
    of_stacks("undo", before=(*bare_transaction("s"), *bare_transaction("t"))),
    of_stacks("redo", before=(*bare_transaction("s"), bare("undo"))),
    of_client(
        "stacks.sweep",
        lambda client, _: client.stacks(BARE).sweep(WHO),
        before=BARE_OPEN,
        later=bare_transaction("later"),
        same_answer=False,
    ),
]
