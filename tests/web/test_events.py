"""`GET /events`, read with an independent JSON Patch library."""

import json
import random
import socket
from contextlib import ExitStack, closing, suppress

import jsonpatch
import pytest
from ag_ui.core import Event
from pydantic import TypeAdapter

import takeback
from tests.support.documents import EVERY
from tests.support.hosting import HostedTree, hosting
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for
from tests.support.web import ApiNode, bearer

ANN = bearer("ann")
AG_UI = TypeAdapter(Event)
# For each shape: what is created, and the slots that it goes into.
CREATED = {
    "adaptive-card": ({"type": "Container"}, ["body", "items"]),
    "json-render": ({"type": "Stack"}, ["children", "slots/header"]),
    "a2ui": ({"component": "Column"}, ["children", "child"]),
    "blocks": ({"type": "actions"}, ["blocks", "elements"]),
    "neo": ({"ntype": "container"}, None),
}


class Reader:
    """As an EventSource does, it reconnects with the id of the last event that it took."""

    def __init__(self, app):
        self.app, self.document, self.last_id, self.types = app, None, None, []
        self._connection = ExitStack()

    def connect(self, node):
        self.close()
        resume = {"Last-Event-ID": self.last_id} if self.last_id else {}
        self._events = self._connection.enter_context(node.events(ANN | resume, app=self.app))
        return self

    def close(self):
        self._connection.close()

    def take(self):
        self.last_id, event = next(self._events)
        self.types.append(AG_UI.validate_python(event).type.value)
        if event["type"] == "STATE_SNAPSHOT":
            self.document = event["snapshot"]
        else:
            self.document = jsonpatch.apply_patch(self.document, event["delta"])
        return event

    def take_until(self, mark):
        while mark not in json.dumps(self.document):
            self.take()


@pytest.fixture
def reader(app):
    reader = Reader(app)
    yield reader
    reader.close()


@pytest.fixture(scope="module")
def second_node(settings):
    with ApiNode(settings | {"max_event_streams": 10}) as node:
        yield node


def read(writer):
    return writer.get_component_tree(lean=False).tree


def random_call(chance, writer, ids, config, slots):
    target, parent, value = chance.choice(ids), chance.choice(ids), chance.choice([1, "a", [1]])
    place = {"parentId": parent, "index": chance.choice([None, 0, 1])}
    if slots:
        place["slot"] = chance.choice(slots)
    create = "create_component", place | {"config": config | {"id": target}}
    append = {"op": "add", "path": "/a~1~0/-", "value": value}
    calls = [
        *[create] * 4,
        ("set_instance_properties", {"id": target, "properties": {"a/~": value}}),
        ("set_instance_properties", {"id": target, "unset": ["a/~"]}),
        ("move_component", place | {"componentId": target}),
        ("remove_component", {"componentId": target}),
        ("patch_instance_properties", {"id": target, "patch": [append]}),
        ("restore", {"to": {"checkpoint": "start"}}),
        ("revert_work", {"last": 2}),
        ("begin_transaction", {"name": "step"}),
        *((tool, {}) for tool in ("undo", "redo", "commit_transaction", "rollback_transaction")),
    ]
    writer.call(*chance.choice(calls))


@pytest.mark.parametrize("name", EVERY)
def test_a_reader_that_reconnects_at_random_ends_with_the_document(
    node, second_node, real_client, writer, reader, name
):
    shape, document = EVERY[name]
    real_client.delete_app(reader.app)
    real_client.create_app(reader.app, document, shape=shape)
    root = real_client.describe_app(reader.app).root_id
    chance, ids = random.Random(name), [root, root, "a", "b", "c"]
    writer.create_checkpoint("start")
    reader.connect(node).take()
    for step in range(30):
        for _ in range(chance.randrange(10)):
            random_call(chance, writer, ids, *CREATED[name])
        writer.set_instance_properties(root, {"mark": f"step {step}."})
        if chance.random() < 0.5:
            reader.take()
        if chance.random() < 0.6:
            reader.connect(chance.choice([node, second_node]))
        if chance.random() < 0.5 or step == 29:
            reader.take_until(f"step {step}.")
            assert reader.document == read(writer)
    assert reader.types.count("STATE_SNAPSHOT") == 1
    assert len(reader.types) > 55, "most of the random calls were refused"


def test_an_event_has_the_change_and_not_the_tree(node, writer, reader):
    writer.create_component("root", {"ntype": "list", "items": [{"ntype": "label"}] * 2000})
    assert reader.connect(node).take() == {"type": "STATE_SNAPSHOT", "snapshot": read(writer)}
    writer.set_instance_properties("title", {"text": "a\n\ndata: \ud83d"})
    delta = [{"op": "add", "path": "/items/0/text", "value": "a\n\ndata: \ud83d"}]
    assert reader.take() == {"type": "STATE_DELTA", "delta": delta}


@pytest.mark.parametrize("last_id", ["nonsense", "1-1", "{epoch}-999", "{epoch}-0"])
def test_a_reader_that_cannot_resume_gets_a_snapshot(node, real_client, writer, reader, last_id):
    for number in range(1002 if last_id == "{epoch}-0" else 1):
        writer.set_instance_properties("title", {"text": number})
    reader.last_id = last_id.format(epoch=next(real_client.watch(reader.app)).cursor.split("-")[0])
    assert reader.connect(node).take() == {"type": "STATE_SNAPSHOT", "snapshot": read(writer)}


def test_a_new_reader_starts_from_the_present(node, real_client, app, writer, reader):
    reader.connect(node).take()
    real_client.delete_app(app)
    real_client.create_app(app, {"id": "second"})
    for number in range(10):
        writer.set_instance_properties("second", {"number": number})
        with node.events(ANN, app=app) as events:
            assert next(events)[1]["snapshot"] == {"id": "second", "number": number}


def test_a_hosted_trees_direct_edits_show_when_a_reader_connects(node, settings, real_client):
    target, readers = HostedTree({"id": "root", "text": "One"}), [Reader("page"), Reader("page")]
    with hosting(settings["redis_url"], "page", target, namespace=settings["namespace"]):
        readers[0].connect(node).take()
        target.properties["root"]["text"] = "Typed"
        readers[1].connect(node)
        writer = real_client.writer("page", "a", "s")
        writer.create_component("root", {"ntype": "label", "text": "Added"})
        for reader in readers:
            reader.take_until("Added")
            assert reader.document == read(writer)
            reader.close()


def host(settings, app, tree, app_name=None):
    target, place = HostedTree(tree), {"namespace": settings["namespace"]}
    return target, hosting(settings["redis_url"], app, target, None, True, app_name, **place)


def edit_by_hand(target, tree):
    """As a person would: the tree changes, and the journal does not."""
    target.__dict__.update(HostedTree(tree).__dict__)


def labels(*ids):
    return {"id": "root", "items": [{"id": each, "ntype": "label"} for each in ids]}


def test_a_hosted_trees_reader_resumes_only_if_nobody_has_edited_it_by_hand(
    node, second_node, settings, real_client
):
    target, hosted = host(settings, "resumed", labels("a", "b"))
    writer, reader = real_client.writer("resumed", "a", "s"), Reader("resumed")
    with hosted, closing(reader):
        reader.connect(node).take()
        reader.close()
        writer.set_instance_properties("a", {"text": "One"})
        assert reader.connect(second_node).take()["type"] == "STATE_DELTA"
        reader.close()
        edit_by_hand(target, labels("new", "a", "b"))
        with node.events(ANN, app="resumed") as events:
            next(events)
            writer.set_instance_properties("a", {"text": "Two"})
            reader.connect(node).take_until("Two")
        assert reader.document == read(writer)


def test_a_change_that_fits_a_hosted_trees_document_only_in_part_is_not_lost(
    node, settings, real_client
):
    target, hosted = host(settings, "in-part", labels("a"))
    writer, reader = real_client.writer("in-part", "a", "s"), Reader("in-part")
    with hosted, closing(reader):
        reader.connect(node).take()
        edit_by_hand(target, labels("a", "new"))
        writer.apply(
            [
                {"tool": "set_instance_properties", "args": {"id": "a", "properties": {"n": 1}}},
                {"tool": "remove_component", "args": {"componentId": "new"}},
            ]
        )
        reader.take()
        assert reader.document == read(writer)


def test_a_stream_and_a_ticket_for_a_pages_name_follow_it_through_a_reload(
    node, settings, real_client
):
    tenant = bearer("ann", apps=["Shop"])
    with ExitStack() as stack:
        with host(settings, "before", labels("a"), "Shop")[1]:
            ticket = node.http.post(f"{node.url}/events/tickets?app=Shop", headers=tenant).json()
            by_name = stack.enter_context(node.events(tenant, app="Shop"))
            last_id, _ = next(by_name)
        with host(settings, "after", labels("b"), "Shop")[1]:
            assert next(by_name)[1]["snapshot"] == labels("b")
            real_client.writer("Shop", "a", "s").remove_component("b")
            assert next(by_name)[1]["type"] == "STATE_DELTA"
            resume = {"Last-Event-ID": last_id}
            with node.events(resume, app="Shop", ticket=ticket["ticket"]) as events:
                assert next(events)[1]["snapshot"]["id"] == "root"


def test_a_deleted_app_ends_its_streams(node, real_client, app):
    with node.events(ANN, app=app) as events:
        next(events)
        real_client.delete_app(app)
        assert list(events) == []
    assert node.http.get(f"{node.url}/events?app={app}", headers=ANN).status_code == 404


def test_a_head_request_leaves_its_connection_usable(node, app):
    assert node.http.head(f"{node.url}/events?app={app}", headers=ANN).status_code == 200
    assert node.http.get(f"{node.url}/healthz").status_code == 200


def test_a_stream_ends_with_its_token(node, app):
    with node.events(bearer("ann", lifetime=3), app=app) as events:
        assert [event["type"] for _, event in events] == ["STATE_SNAPSHOT"]


def test_a_ticket_opens_one_apps_events_on_any_node_and_nothing_else(
    node, second_node, real_client, app
):
    real_client.create_app("other")
    ticket = node.http.post(f"{node.url}/events/tickets?app={app}", headers=ANN).json()["ticket"]
    with second_node.events({}, app=app, ticket=ticket) as events:
        assert next(events)[1]["snapshot"]["id"] == "root"
    token = ANN["Authorization"].split()[1]
    for request, status in [
        (f"GET /events?app=other&ticket={ticket}", 404),
        (f"GET /events?app={app}&ticket={token}", 401),
        (f"POST /events/tickets?app={app}&ticket={ticket}", 401),
        (f"POST /tools/undo?ticket={ticket}", 401),
    ]:
        method, path = request.split()
        assert node.http.request(method, node.url + path).status_code == status


def test_a_node_has_a_limit_of_streams(second_node, app):
    def status(streams):
        return streams.enter_context(
            second_node.http.stream("GET", address, headers=ANN)
        ).status_code

    address = f"{second_node.url}/events?app={app}"
    with ExitStack() as streams:
        statuses = [status(streams) for _ in range(11)]
        assert (statuses[0], statuses[-1]) == (200, 429)
    with ExitStack() as streams:
        wait_for(lambda: status(streams) == 200)


def test_a_slow_reader_is_dropped_and_holds_nobody_up(node, app, writer, reader):
    with socket.socket() as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.settimeout(20)
        slow.connect(("127.0.0.1", node.port))
        head = f"Host: localhost\r\nAuthorization: {ANN['Authorization']}"
        slow.sendall(f"GET /events?app={app} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert slow.recv(15) == b"HTTP/1.1 200 OK"
        reader.connect(node).take()
        for letter in "abcdefghijklmnop":
            writer.set_instance_properties("title", {"text": letter * 2**20})
            reader.take()
        assert reader.document == read(writer)
        received = 0
        with suppress(ConnectionResetError):
            while chunk := slow.recv(2**16):
                received += len(chunk)
        assert received < 15 * 2**20


def test_watchers_share_one_reader_and_outlive_a_restart_of_redis(tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        takeback.connect(redis.url) as client,
        ApiNode({"redis_url": redis.url}) as node,
        ExitStack() as connections,
    ):
        client.create_app("shop")
        writer, readers = client.writer("shop", "a", "s"), [Reader("shop") for _ in range(20)]
        for reader in readers:
            connections.callback(reader.connect(node).close)
        wait_for(lambda: redis.info()["blocked_clients"] == 1)
        assert redis.info()["connected_clients"] < 8
        redis.restart()
        writer.set_instance_properties("root", {"mark": "after the restart"})
        for reader in readers:
            reader.take_until("after the restart")
            assert reader.document == read(writer)
