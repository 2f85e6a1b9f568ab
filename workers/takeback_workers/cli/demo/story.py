"""The demo's steps. Each checks the real outcome against one that it works out by itself."""

from typing import Any
from uuid import uuid4

from takeback import Client, Writer
from takeback.internal import inspect_server
from takeback_workers.cli.demo.screen import Screen
from takeback_workers.cli.demo.stage import Stage
from takeback_workers.cli.exits import ExitCode, Failure

Json = dict[str, Any]

SHOP: Json = {
    "id": "shop",
    "ntype": "viewport",
    "items": [
        {"id": "header", "ntype": "toolbar", "title": "Corner Shop"},
        {"id": "products", "ntype": "grid", "rows": 24},
    ],
}
_SECONDS_FOR_THE_JOB = 60


def tell(stage: Stage, tree: Json) -> None:
    client = stage.client
    client.create_app("shop", tree)
    planner = client.writer("shop", "planner", "s1")
    stylist = client.writer("shop", "stylist", "s2")
    reviewer = client.writer("preview", "reviewer", "s3")
    # Read back, since a component without an id has been given one.
    before = _tree(planner)
    banner, headline, button = _free_ids(planner, "banner", "headline", "buy-now")
    widget = {
        "id": banner,
        "ntype": "panel",
        "items": [
            {"id": headline, "ntype": "label", "text": "Sale: 20% off"},
            {"id": button, "ntype": "button", "text": "Buy now"},
        ],
    }
    after = {**before, "items": [*before.get("items", ()), widget]}
    screen = Screen(widget)

    server = inspect_server(client.transport)
    where = "a temporary Redis" if stage.temporary else f"the Redis at {server.address}"
    screen.open(f"On {where}, version {server.version}, with worker process {stage.worker.pid}.")
    screen.draw("shop", before)

    screen.step("An agent builds a widget in a named transaction")
    with planner.transaction("add a sale banner") as transaction:
        planner.create_component(before["id"], {"id": banner, "ntype": "panel"})
        planner.create_component(banner, {"id": headline, "ntype": "label", "text": "Sale"})
        planner.create_component(banner, {"id": button, "ntype": "button", "text": "Buy now"})
        planner.set_instance_properties(headline, {"text": "Sale: 20% off"})
    (entry,) = planner.list_transactions().committed
    screen.act("planner", f"commit {entry.name!r}", f"{entry.tx_id}, {entry.op_count} ops")
    _show_tree(screen, planner, after, "The widget is in the tree")

    screen.step("A second agent's overlapping write is refused")
    answer = stylist.call(
        "set_instance_properties", {"id": headline, "properties": {"text": "50%"}}
    )
    holder = answer.get("heldBy", {}).get("agentId")
    outcome = "applied" if answer["ok"] else f"refused: {answer['reason']}, held by {holder}"
    screen.act("stylist", f"set text on {headline}", outcome)
    screen.check(answer.get("reason") == "conflict" and holder == "planner", "It names the holder")
    _show_tree(screen, planner, after, "Nothing changed")

    screen.step("Undo")
    screen.act("planner", "undo", f"{planner.undo().reverted} ops taken back as one")
    _show_tree(screen, planner, before, "The tree is exactly as it began")

    screen.step("Redo")
    screen.act("planner", "redo", f"{planner.redo().reapplied} ops applied again")
    _show_tree(screen, planner, after, "The widget is back, with the same ids")

    screen.step("Save it as an archive")
    archive_id = planner.save_transaction(transaction.tx_id, name="sale banner").archive_id
    archive = planner.get_archive(archive_id).archive
    screen.act("planner", f"save {transaction.tx_id}", archive_id)
    screen.check(
        (len(archive.ops), archive.origin_writer.agent_id) == (entry.op_count, "planner"),
        "The archive has every op, and who made them",
    )
    _show_tree(screen, planner, after, "The tree is untouched")

    screen.step("Disconnect and sweep")
    screen.act("planner", "disconnect", f"locks released: {planner.disconnect().released}")
    stylist.disconnect()
    client.sweep()
    app = client.describe_app("shop")
    screen.act("takeback", "sweep", f"{app.sessions} sessions and {app.locks} locks left")
    screen.check(app.sessions == app.locks == 0, "Nothing is left of the sessions")
    screen.check(reviewer.get_archive(archive_id).archive == archive, "The archive outlives them")
    _show_tree(screen, planner, after, "So does the work")

    screen.step("A worker replays it on a fresh app, for a new writer")
    client.create_app("preview", before)
    job_id = reviewer.submit_replay(archive_id).job_id
    screen.act("reviewer", f"submit replay of {archive_id}", f"job {job_id}")
    tx_id = _result(stage, reviewer, job_id)["txId"]
    screen.act("worker", "replay as reviewer", f"txId {tx_id}")
    stack = [(each.tx_id, each.replay_of) for each in reviewer.list_transactions().committed]
    screen.check(
        stack == [(tx_id, archive_id)] and tx_id != transaction.tx_id,
        "It is a new transaction, on the reviewer's own stack",
    )
    _show_tree(screen, reviewer, after, "The fresh app has the same widget")

    screen.step("Undo the replay")
    screen.act("reviewer", "undo", f"{reviewer.undo().reverted} ops taken back as one")
    _show_tree(screen, reviewer, before, "The fresh app is as it began")

    _go_back(screen, client, after, widget)
    screen.close()


def _go_back(screen: Screen, client: Client, start: Json, widget: Json) -> None:
    """`start` is the shop's tree, whose last child is `widget`."""
    harness, careful, careless = (
        client.writer("shop", name, "s4") for name in ("harness", "careful", "careless")
    )
    headline, button = widget["items"]
    (popup_id,) = _free_ids(harness, "popup")
    popup = {"id": popup_id, "ntype": "dialog", "text": "You have won!"}
    good, bad = {**button, "text": "Buy today"}, {**headline, "text": "Everything is free"}
    point = {"checkpoint": "before-turn"}

    def shop_with(*parts: Json) -> Json:
        return {**start, "items": [*start["items"][:-1], {**widget, "items": list(parts)}]}

    screen.step("After a checkpoint, one agent goes wrong while another does well")
    revision = harness.create_checkpoint("before-turn").revision
    screen.act("harness", "checkpoint 'before-turn'", f"revision {revision}")
    for agent, wanted in ((careless, bad), (careful, good)):
        agent.set_instance_properties(wanted["id"], {"text": wanted["text"]})
        screen.act(str(agent.agent_id), f"set text on {wanted['id']}", repr(wanted["text"]))
    careless.create_component(widget["id"], popup)
    screen.act("careless", f"create {popup_id}", repr(popup["text"]))
    careful.disconnect()
    careless.disconnect()
    _show_tree(screen, harness, shop_with(bad, good, popup), "The tree has the work of both")

    screen.step("Take back everything that the careless agent did")
    taken = harness.revert_work(agent_id="careless", since=point).transactions
    screen.act("harness", "revert its work", f"{len(taken)} transactions taken back as one")
    _show_tree(screen, harness, shop_with(headline, good), "The careful agent's work stays")

    screen.step("Restore the checkpoint")
    answer = harness.call("restore", {"to": point})
    author = (answer.get("changedBy") or {}).get("agentId")
    outcome = "applied" if answer["ok"] else f"refused: {answer['reason']}, changed by {author}"
    screen.act("harness", "restore 'before-turn'", outcome)
    screen.check(author == "careful", "It will not lose the careful agent's work unless told to")
    screen.act("harness", "restore with force", f"txId {harness.restore(point, force=True).tx_id}")
    _show_tree(screen, harness, start, "The tree is exactly as it was at the checkpoint")


def _tree(reader: Writer) -> Json:
    return reader.get_component_tree(lean=False).tree


def _show_tree(screen: Screen, reader: Writer, expected: Json, claim: str) -> None:
    tree = _tree(reader)
    screen.draw(reader.app, tree)
    screen.check(tree == expected, claim)


def _free_ids(reader: Writer, *wanted: str) -> list[str]:
    def in_use(name: str) -> bool:
        return bool(reader.call("get_component_tree", {"rootId": name, "depth": 1})["ok"])

    return [f"{name}-{uuid4().hex[:6]}" if in_use(name) else name for name in wanted]


def _result(stage: Stage, writer: Writer, job_id: str) -> Json:
    for _ in range(_SECONDS_FOR_THE_JOB):
        job = writer.get_job(job_id, wait=1)
        if job.result and job.result["ok"]:
            return job.result
        if job.status in ("finished", "failed") or stage.worker.poll() is not None:
            break
    cause = job.error or job.result or stage.worker_log.read_text(errors="replace").strip()
    raise Failure(f"The replay job is {job.status}, and was not applied: {cause}", ExitCode.REFUSED)
