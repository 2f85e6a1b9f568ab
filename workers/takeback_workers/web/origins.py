"""Who may reach a server: its bind address, and a request's Host and Origin headers.

Any web page can send requests to loopback. `Origin` gives such a page away, and `Host` gives away
one that has pointed its own domain name at 127.0.0.1. No name is ever resolved here.
"""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(host: str) -> bool:
    """Whether a name or an address, without a port, can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def url_host(host: str) -> str:
    """As a URL or a Host header spells it: an IPv6 address in brackets."""
    return f"[{host}]" if ":" in host else host


def host_allowed(header: str | None, allowed_hosts: Iterable[str] = ()) -> bool:
    """Whether a Host header names loopback or one of `allowed_hosts`, on any port."""
    name = _host_name(header or "")
    return name is not None and (is_loopback(name) or name in map(_host_name, allowed_hosts))


def origin_allowed(header: str | None, allowed_origins: Iterable[str] = ()) -> bool:
    """Whether an Origin header is on loopback, is listed, or is absent (so not from a browser)."""
    if header is None:
        return True
    origin = _parse(header)
    return origin is not None and (
        is_loopback(origin[1]) or origin in (_parse(each.rstrip("/")) for each in allowed_origins)
    )


def same_origin(origin: str | None, host: str | None) -> bool:
    """Whether Origin and Host agree, port included: the page is one of this server's own."""
    parsed = _parse(origin or "")
    return parsed is not None and parsed == _parse(f"{parsed[0]}://{host or ''}")


def _host_name(authority: str) -> str | None:
    parsed = _parse(f"http://{authority}")
    return None if parsed is None else parsed[1]


def _parse(origin: str) -> tuple[str, str, int] | None:
    """Scheme, host and port. None for anything more or less than an HTTP origin, such as `null`."""
    try:
        url = urlsplit(origin)
        port = url.port
    except ValueError:
        return None
    bare = origin.lower() == f"{url.scheme}://{url.netloc}".lower() and "@" not in url.netloc
    if not (bare and url.hostname and url.scheme in DEFAULT_PORTS):
        return None
    return url.scheme, url.hostname, DEFAULT_PORTS[url.scheme] if port is None else port
