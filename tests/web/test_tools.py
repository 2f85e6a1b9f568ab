"""`POST /tools/{tool}`, and who gets in."""

import jsonschema
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import takeback
from takeback.internal import TOOLS
from takeback.settings import load_settings
from takeback_workers.web.api import Api
from takeback_workers.web.tokens import Caller
from tests.mcp_server.clients import agent_on, over_http, takeback_command
from tests.support.servers import RedisServer
from tests.support.web import ApiNode, bearer

ANN = bearer("ann")
SET = {"id": "title", "properties": {"text": "Mine"}}


def test_a_write_and_its_undo(node, app, writer):
    values = {"ratio": 1.0, "big": 2**63, "none": None, "text": "é\u2028"}
    written = node.post("set_instance_properties", ANN, app=app, id="title", properties=values)
    assert written.status_code == 200
    read = node.post("get_instance_properties", ANN, id="title", properties=list(values))
    assert repr(read.json()["properties"]) == repr(values)
    assert node.post("undo", ANN | {"Takeback-Session": "other"}, app=app).status_code == 409
    assert node.post("undo", ANN, app=app).json()["txId"] == written.json()["txId"]
    assert writer.list_history().entries[0].writer.agent_id == "ann"


def test_a_write_with_an_idempotency_key_is_applied_once(node, app, writer):
    headers = ANN | {"Idempotency-Key": "k1"}
    create = {"app": app, "parentId": "root", "config": {"ntype": "label"}}
    first, again = (node.post("create_component", headers, **create) for _ in range(2))
    assert first.json() == again.json()
    assert len(writer.get_component_tree().tree["items"]) == 2
    assert node.post("undo", headers, app=app).status_code == 422


@pytest.mark.parametrize(
    ("tool", "body", "status", "reason"),
    [
        ("undo", b"", 409, "nothing-to-undo"),
        ("undo", b'{"app": "none"}', 404, "unknown-app"),
        ("undo", b'{"app": 5}', 400, "invalid-arguments"),
        ("undo", b'{"force": 1}', 400, "invalid-arguments"),
        ("undo", b"[]", 400, "invalid-arguments"),
        ("undo", b"{", 400, "invalid-arguments"),
        ("undo", b'"\xff"', 400, "invalid-arguments"),
        ("undo", b'{"\\ud83d": 1}', 400, "invalid-arguments"),
        pytest.param("undo", b"[" * 50_000, 422, "max-nesting", id="deep"),
        pytest.param("undo", b" " * 100_001, 413, "body-too-large", id="large"),
        ("get_archive", b'{"archiveId": "a"}', 404, "archive-not-found"),
        ("undoo", b"{}", 404, "unknown-tool"),
        ("delete_archive", b'{"archiveId": "a"}', 404, "unknown-tool"),
    ],
)
def test_a_refusal_has_a_status_and_a_reason(node, app, tool, body, status, reason):
    response = node.http.post(f"{node.url}/tools/{tool}", content=body, headers=ANN)
    assert (response.status_code, response.json()["reason"]) == (status, reason)


@pytest.mark.parametrize("route", ["POST /tools/undo", "GET /events", "POST /events/tickets"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        (bearer("ann", lifetime=-1), 401),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Host": "elsewhere.example"}, 421),
    ],
)
def test_a_request_is_turned_away(node, route, headers, status):
    method, path = route.split()
    response = node.http.request(method, node.url + path, headers=ANN | headers)
    assert (response.status_code, response.json()["ok"]) == (status, False)


@pytest.mark.parametrize("origin", ["https://shop.example", "https://api.example"])
def test_a_listed_origin_and_the_apis_own_may_read_refusals_too(node, origin):
    response = node.post("undo", {"Origin": origin, "Host": "api.example"})
    assert response.status_code == 401
    assert response.headers["access-control-allow-origin"] == origin
    assert "access-control-allow-credentials" not in response.headers


def test_mcp_is_served_too(node, app):
    with agent_on(over_http(f"{node.url}/mcp", ANN)) as ann:
        assert ann("list_apps")["apps"] == [app]


def test_openapi_has_every_tool_on_offer_and_fits_the_answers(node, app):
    document = node.http.get(f"{node.url}/openapi.json").json()
    offered = {name for name, tool in TOOLS.items() if tool.tier != "admin"} | {"list_apps"}
    assert {path[7:] for path in document["paths"] if path.startswith("/tools/")} == offered
    refused = document["components"]["responses"]["Refused"]
    for tool, arguments, status in [
        ("set_instance_properties", SET, "200"),
        ("list_history", {"changes": True}, "200"),
        ("redo", {}, "409"),
    ]:
        operation = document["paths"][f"/tools/{tool}"]["post"]
        response = node.post(tool, ANN, app=app, **arguments)
        assert str(response.status_code) == status in operation["responses"]
        for value, part in [
            ({"app": app, **arguments}, operation["requestBody"]),
            (response.json(), operation["responses"]["200"] if status == "200" else refused),
        ]:
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": document["components"]})


def test_an_outage_is_503_with_the_key_to_resend_under(tmp_path):
    with RedisServer(tmp_path) as redis, takeback.connect(redis.url) as client:
        client.create_app("shop")
        create = {"app": "shop", "parentId": "root", "config": {"ntype": "label"}}
        with ApiNode({"redis_url": redis.url, "socket_timeout": 1, "retry_timeout": 0.05}) as node:
            assert node.http.get(f"{node.url}/healthz").status_code == 200
            with redis.paused():
                outage = node.post("create_component", ANN, **create)
                assert (outage.status_code, outage.json()["reason"]) == (503, "unavailable")
                assert node.http.get(f"{node.url}/healthz").status_code == 503
            resend = ANN | {"Idempotency-Key": outage.json()["requestId"]}
            assert node.post("create_component", resend, **create).status_code == 200
        assert len(client.writer("shop", "a", "s").get_component_tree().tree["items"]) == 1


def test_without_a_key_it_does_not_start_or_lets_nobody_in(settings):
    ended = takeback_command(settings, "api", "--port", "0")
    assert (ended.returncode, b"token_public_key" in ended.stderr) == (2, True)
    with ApiNode(settings | {"token_public_key": ""}, "--locked-without-key") as node:
        response = node.post("list_apps", ANN)
        assert (response.status_code, "token_public_key" in response.text) == (401, True)


def test_it_mounts_in_another_app_with_that_ones_authentication(settings, real_client, app):
    async def by_cookie(request):
        user = request.cookies.get("user")
        return Caller(user, takeback.Scope([app])) if user else None

    real_client.create_app("other")
    api = Api(load_settings(**settings), authenticate=by_cookie)
    harness = Starlette(routes=[Mount("/takeback", api)])
    with TestClient(harness, "http://localhost") as browser:
        assert browser.post("/takeback/tools/list_apps").status_code == 401
        browser.cookies["user"] = "ann"
        assert browser.post("/takeback/tools/set_instance_properties", json=SET).status_code == 200
        foreign = {"Origin": "https://elsewhere.example"}
        assert browser.post("/takeback/tools/undo", headers=foreign).status_code == 403
        assert browser.get("/takeback/openapi.json").json()["servers"] == [{"url": "/takeback"}]
        browser.portal.call(api.__aexit__)
    assert real_client.list_writers(app)[0].writer.agent_id == "ann"


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_sessions_name_is_the_one_that_was_sent(node, app, writer, encoding):
    headers = bearer("ann") | {"Takeback-Session": "café".encode(encoding)}
    node.post("remove_component", headers, app=app, componentId="title")
    assert writer.list_history().entries[0].writer.session_id == "café"


def test_mcp_opens_no_stream_that_would_escape_the_limit_of_streams(node):
    headers = bearer("ann") | {"Accept": "text/event-stream"}
    with node.http.stream("GET", f"{node.url}/mcp", headers=headers) as response:
        assert (response.status_code, response.headers.get("allow")) == (405, "POST")
