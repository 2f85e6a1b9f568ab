import pytest

from takeback_workers.web.origins import host_allowed, is_loopback, origin_allowed, same_origin


def test_loopback_is_told_from_what_resembles_it():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.9.1", "::1", "LocalHost"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "localhost.example", "127.0.0.1.test"]))


@pytest.mark.parametrize(
    ("header", "allowed"),
    [
        ("localhost:8081", True),
        ("[::1]:8081", True),
        ("Gateway.Example:443", True),
        ("other.example", False),
        ("localhost@other.example", False),
        ("other.example@localhost", False),
        ("localhost/other.example", False),
        ("localhost:port", False),
        ("[", False),
        (None, False),
    ],
)
def test_host(header, allowed):
    assert host_allowed(header, ["gateway.example", "["]) is allowed


@pytest.mark.parametrize(
    ("header", "allowed"),
    [
        (None, True),
        ("http://127.0.0.1:8080", True),
        ("https://app.example", True),
        ("https://app.example:443", True),
        ("http://app.example", False),
        ("https://app.example:444", False),
        ("http://localhost.other.example", False),
        ("null", False),
        ("file://", False),
        ("", False),
    ],
)
def test_origin(header, allowed):
    assert origin_allowed(header, ["https://app.example/", "null"]) is allowed


def test_same_origin_needs_the_same_port():
    assert same_origin("http://localhost:9181", "localhost:9181")
    assert same_origin("https://ops.example", "ops.example")
    assert not same_origin("http://localhost:8080", "localhost:9181")
    assert not same_origin("null", "localhost")
    assert not same_origin(None, None)
