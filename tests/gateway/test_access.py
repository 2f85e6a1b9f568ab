import uuid

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from websockets import CloseCode, InvalidStatus
from websockets.datastructures import Headers
from websockets.http11 import Request

import takeback
from takeback.errors import ConfigurationError
from takeback.settings import load_settings
from takeback_workers.gateway import run
from takeback_workers.gateway.access import Access, PageCaller
from takeback_workers.web.tokens import InvalidToken, sign_token
from tests.gateway.helpers import ScriptedPage, closing, dial, public_pem
from tests.support.neo import Agent, StockMcp, gateway

KEY = Ed25519PrivateKey.generate()


@pytest.fixture(scope="module")
def guarded(shared_settings):
    environment = {"NEO_FLEET_BRIDGE_PUBLIC_KEY": public_pem(KEY)}
    origins = ["https://app.example"]
    with gateway(environment=environment, allowed_origins=origins, **shared_settings) as link:
        yield link


def test_only_loopback_is_bound_without_a_key(monkeypatch):
    monkeypatch.delenv("NEO_FLEET_BRIDGE_PUBLIC_KEY", raising=False)
    for host in ("0.0.0.0", "", "::"):
        with pytest.raises(ConfigurationError, match="token_public_key"):
            Access(load_settings(), host)
        Access(load_settings(token_public_key=public_pem(KEY)), host)


def test_a_port_in_use_is_a_clear_error(link, shared_settings):
    with pytest.raises(ConfigurationError, match="Stop the stock Bridge"):
        run(load_settings(**shared_settings), port=link.port)


@pytest.mark.parametrize("query", [{"role": "agent", "id": "a"}, {"appWorkerId": "page"}])
@pytest.mark.parametrize("origin", ["https://other.example", "null"])
def test_a_foreign_origin_cannot_connect(link, query, origin):
    with pytest.raises(InvalidStatus, match="403"), dial(link.url, origin, **query):
        pass


def test_a_listed_origin_can(guarded):
    with (
        Agent(guarded.url, token=sign_token("a", KEY)) as agent,
        ScriptedPage(guarded.url, origin="https://app.example") as page,
    ):
        agent.wait_for_app(page.app)


@pytest.mark.parametrize(
    "query",
    [{}, {"role": "agent"}, {"role": "boss", "id": "a"}, {"id": "x" * 201}, {"id": "a\nb"}],
)
def test_a_bad_address_is_turned_away(link, query):
    with dial(link.url, **query) as socket:
        assert closing(socket).code == CloseCode.POLICY_VIOLATION


@pytest.mark.parametrize("role", ["agent", "test"])
def test_no_role_skips_the_token(guarded, role):
    for token in ("", sign_token("a", Ed25519PrivateKey.generate()), sign_token("a", KEY, -1)):
        with dial(guarded.url, role=role, id="a", token=token) as socket:
            assert closing(socket).code == CloseCode.POLICY_VIOLATION
    with Agent(guarded.url, "claimed", role=role, token=sign_token("signed", KEY)) as agent:
        assert agent.info["agentId"] == "signed"


@pytest.mark.browser
def test_the_stock_mcp_server_presents_its_token(browser, guarded):
    token = sign_token("fleet-1", KEY)
    with browser.open(guarded.url) as page, StockMcp(guarded, NEO_FLEET_BRIDGE_TOKEN=token) as mcp:
        mcp.wait_for_app(page.app)
        assert mcp.call("begin_transaction", name="signed", sessionId=page.app)["opened"]


@pytest.mark.parametrize(("peer", "host"), [("192.0.2.1", "localhost"), ("::1", "proxy.example")])
def test_a_page_from_another_machine_needs_a_token(peer, host):
    access = Access(load_settings(token_public_key=public_pem(KEY)), "127.0.0.1")
    headers = Headers(Host=host)
    with pytest.raises(InvalidToken):
        access.identify(Request("/?appWorkerId=p", headers), peer)
    request = Request(f"/?appWorkerId=p&token={sign_token('pages', KEY)}", headers)
    assert access.identify(request, peer) == PageCaller("p", "Unknown")


def test_nobody_takes_over_a_connected_pages_id(link, scripted):
    with Agent(link.url) as agent:
        agent.wait_for_app(scripted.app)
        with dial(link.url, appWorkerId=scripted.app) as intruder:
            assert closing(intruder).code == CloseCode.POLICY_VIOLATION
        assert agent.call(scripted.app, "echo") == {}


def test_nor_the_name_of_a_tree_in_redis(link, shared_settings):
    with takeback.connect(**shared_settings) as client:
        client.create_app("shop", tree={"id": "root"})
        with dial(link.url, appWorkerId="shop") as intruder:
            assert closing(intruder).code == CloseCode.POLICY_VIOLATION
        writer = client.writer("shop", agent_id="a", session_id="s")
        assert writer.call("get_component_tree")["tree"]["id"] == "root"


def test_a_remote_page_hosts_only_an_app_in_its_tokens_scope():
    access = Access(load_settings(token_public_key=public_pem(KEY)), "0.0.0.0")

    def connect(app, **limits):
        token = sign_token("a", KEY, scope=takeback.Scope(["acme-*"], **limits))
        request = Request(f"/?appWorkerId={app}&token={token}", Headers(Host="gateway.example"))
        return access.identify(request, "127.0.0.1")

    assert connect("acme-page").app == "acme-page"
    assert connect(f"{uuid.uuid4()}&appName=acme-shop").name == "acme-shop"
    for app, limits in [
        ("globex-page", {}),
        ("globex-page&appName=acme-shop", {}),
        ("acme-page", {"read_only": True}),
    ]:
        with pytest.raises(takeback.TakebackError, match="scope"):
            connect(app, **limits)
