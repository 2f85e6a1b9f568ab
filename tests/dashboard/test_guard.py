import re

import pytest

from takeback import ConfigurationError

OTHER_SITES = [
    {"Origin": "https://elsewhere.example"},
    {"Origin": "http://localhost:3000"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    {"Host": "rebound.example", "Origin": "http://rebound.example"},
]


def every_route(site):
    for rule in site.application.url_map.iter_rules():
        for method in rule.methods:
            yield method, re.sub("<[^>]*>", "1", rule.rule)


@pytest.mark.parametrize("headers", OTHER_SITES, ids=str)
def test_no_route_answers_another_site(site, headers):
    routes = list(every_route(site))
    assert ("POST", "/rq/requeue/1") in routes
    for method, url in routes:
        assert site.open(url, method=method, headers=headers).status_code == 403, (method, url)


def test_another_site_may_link_to_a_page_but_not_post_a_form(site):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert site.get("/", headers=headers).status_code == 200
    assert site.get("/rq/requeue/queue", headers=headers).status_code == 405
    assert site.post("/rq/requeue/queue", headers=headers).status_code == 403
    assert site.post("/rq/requeue/queue", headers={"Origin": "http://localhost"}).status_code == 200


@pytest.mark.parametrize("password", [None, ""])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "dashboard.example"])
def test_any_address_but_loopback_needs_a_password(make_site, host, password):
    with pytest.raises(ConfigurationError, match="dashboard_password"):
        make_site(host, dashboard_password=password)


def test_with_a_password_only_the_health_check_is_open(make_site, namespace):
    site = make_site("0.0.0.0", dashboard_password="pässword", allowed_hosts=["ops.example"])
    for method, url in every_route(site):
        response = site.open(url, method=method)
        assert response.status_code == (200 if url == "/healthz" else 401), (method, url)
        assert namespace not in response.text
    assert site.get("/").headers["WWW-Authenticate"].startswith("Basic ")
    for wrong in [("operator", "password"), ("other", "pässword"), ("", "")]:
        assert site.get("/", auth=wrong).status_code == 401
    for host, status in [("ops.example", 200), ("other.example", 403), ("0.0.0.0", 403)]:
        response = site.get("/", auth=("operator", "pässword"), headers={"Host": host})
        assert response.status_code == status


@pytest.mark.parametrize(
    "url", ["/", "/nowhere", "/static/live.js", "/rq/", "/rq/0/data/queues.json"]
)
def test_every_answer_has_a_strict_policy(site, url):
    with site.get(url) as response:
        headers = response.headers
    policy = dict(part.split(" ", 1) for part in headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    scripts = r"'self' 'nonce-[\w-]{40,}' 'unsafe-eval'" if url == "/rq/" else "'self'"
    assert re.fullmatch(scripts, policy["script-src"])
    assert headers["X-Content-Type-Options"] == "nosniff"
