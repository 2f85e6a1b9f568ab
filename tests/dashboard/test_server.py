import signal
import socket
from urllib.request import urlopen

import pytest

from takeback import ConfigurationError, Settings, connect
from takeback_workers.dashboard import run
from tests.dashboard.processes import dashboard
from tests.dashboard.reading import Page
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for

PASSWORD = "s3cret-of-redis"
PAGES = ["/", "/apps/app", "/apps/app/history", "/archives", "/rq/", "/rq/0/view/workers"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_until_a_signal(redis_url, namespace, ending):
    with dashboard(redis_url=redis_url, namespace=namespace) as served:
        assert served.url.startswith("http://127.0.0.1:")
        with urlopen(f"{served.url}/healthz") as response:
            assert response.status == 200
        served.process.send_signal(ending)
        assert served.process.wait(20) == 0
        assert len(served.log().splitlines()) == 1


def test_it_starts_without_redis_and_logs_no_password(tmp_path):
    url = f"redis://:{PASSWORD}@127.0.0.1:{RedisServer(tmp_path).port}"
    with dashboard(redis_url=url, retry_timeout=0.05) as served:
        assert "Starting without Redis" in served.log()
        assert PASSWORD not in served.log()


@pytest.mark.usefixtures("make_site")
def test_a_port_in_use_is_a_clear_error(redis_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ConfigurationError, match=f"cannot listen on '127.0.0.1', port {port}"):
            run(Settings(redis_url=redis_url), port=port)


def test_an_outage_has_a_clear_page_and_no_page_has_the_password(
    make_site, tmp_path, namespace, caplog
):
    def expect(status):
        for address in [*PAGES, "/healthz"]:
            response = site.get(address)
            assert response.status_code == status, address
            assert PASSWORD not in response.text
            assert status == 200 or address == "/healthz" or "Out of reach" in response.text
        assert f"takeback_up {int(status == 200)}" in site.get("/metrics").text

    server = RedisServer(tmp_path, "--user", "ops", "on", f">{PASSWORD}", "~*", "&*", "+@all")
    url = server.url.replace("//", f"//ops:{PASSWORD}@")
    site = make_site(redis_url=url, retry_timeout=0.05)
    expect(503)
    with server, connect(url, namespace=namespace) as client:
        client.create_app("app")
        writer = client.writer("app", "a", "s")
        tx_id = writer.set_instance_properties("root", {"x": 1}).tx_id
        writer.release_locks()
        expect(200)
        action = Page(site.get(f"/apps/app/revert/{tx_id}")).action

        server.stop()
        expect(503)
        assert "Send it again" in Page(site.post(action), 503).text
        server.start()
        wait_for(lambda: site.get("/healthz").status_code == 200)
        expect(200)
        assert site.post(action).status_code == 303

        wrong = make_site(redis_url=url.replace("@", "x@")).get("/")
        assert wrong.status_code == 503
        assert PASSWORD not in wrong.text + caplog.text
