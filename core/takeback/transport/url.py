"""Redis URLs. No message here repeats a URL, which may hold a password."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from takeback.errors import ConfigurationError

if TYPE_CHECKING:
    import ssl

Kind = Literal["embedded", "standalone", "sentinel", "cluster", "memory"]

_AROUND_HOSTS = re.compile(r"^(.*?://(?:[^/?#]*@)?)([^/?#]*)(.*)", re.DOTALL)
_SCHEMES: dict[str, Kind] = {
    "redis": "standalone",
    "rediss": "standalone",
    "unix": "standalone",
    "redis+sentinel": "sentinel",
    "rediss+sentinel": "sentinel",
    "redis+cluster": "cluster",
    "rediss+cluster": "cluster",
    "memory": "memory",
}
_FALSE = ("0", "f", "false", "n", "no")
_COMMON_OPTIONS = ("db", "username", "password")
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")
_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_ca_path",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_password",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)


@dataclass(frozen=True)
class Login:
    username: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Location:
    """What a URL says."""

    kind: Kind
    hosts: tuple[tuple[str, int], ...] = ()
    path: str = ""
    """Of a unix socket."""
    name: str = ""
    """Of the primary that the Sentinels watch, or of an in-memory server."""
    db: int = 0
    login: Login = Login()
    sentinel_login: Login = Login()
    tls: dict[str, Any] | None = field(default=None, repr=False)
    """redis-py's `ssl_*` arguments."""
    tls_context: "ssl.SSLContext | None" = None


def parse_url(url: str, setting: str = "redis_url") -> Location:
    try:
        return _parse(url.strip())
    except ValueError as error:
        raise ConfigurationError(f"Bad setting {setting}: {error}.") from None


def _parse(url: str) -> Location:
    scheme, separator, _ = url.lower().partition("://")
    if not separator or scheme not in _SCHEMES:
        raise ValueError("it must start with " + ", ".join(f"{name}://" for name in _SCHEMES))
    kind = _SCHEMES[scheme]
    if kind == "memory":
        return Location(kind, name=url[len("memory://") :])

    parts, host_list = _split(url)
    secure = scheme.startswith("rediss")
    options = dict(parse_qsl(parts.query))
    known = [
        *_COMMON_OPTIONS,
        *(_SENTINEL_OPTIONS if kind == "sentinel" else ()),
        *(_TLS_OPTIONS if secure else ()),
    ]
    if unknown := options.keys() - known:
        raise ValueError(f"{scheme}:// has no option {min(unknown)!r}, only {', '.join(known)}")
    login = Login(
        unquote(parts.username or "") or options.get("username"),
        unquote(parts.password or "") or options.get("password"),
    )
    if scheme == "unix":
        if host_list or not parts.path:
            raise ValueError("name the socket by its whole path, as in unix:///run/redis.sock")
        return Location(kind, path=unquote(parts.path), db=_db(options.get("db")), login=login)

    name, db = "", parts.path.strip("/")
    if kind == "sentinel":
        name, _, db = db.partition("/")
        if not name:
            raise ValueError(f"name the primary, as in {scheme}://host:26379/takeback")
    default_port = 26379 if kind == "sentinel" else 6379
    hosts = [_host(host, default_port) for host in host_list.split(",")]
    if kind == "standalone" and len(hosts) > 1:
        raise ValueError(f"several hosts need {scheme}+cluster:// or {scheme}+sentinel://")
    tls = _tls_arguments(options) if secure else None
    return Location(
        kind,
        hosts=tuple(hosts),
        name=unquote(name),
        db=_db(options.get("db", db)),
        login=login,
        sentinel_login=Login(options.get("sentinel_username"), options.get("sentinel_password")),
        tls=tls,
        tls_context=None if tls is None else _tls_context(tls),
    )


def _split(url: str) -> tuple[SplitResult, str]:
    """Split the hosts off first, since `urlsplit` refuses a list of hosts with an IPv6 address."""
    advice = "it cannot be read; percent-encode any / ? # @ [ ] in a name or password"
    before, hosts, after = _AROUND_HOSTS.findall(url)[0]
    try:
        parts = urlsplit(before + after)
    except ValueError:
        raise ValueError(advice) from None
    # An @ past the host means that a password was cut in two, and its halves must not be shown.
    if "#" in url or "@" in parts.query or ("@" in parts.path and parts.scheme != "unix"):
        raise ValueError(advice)
    return parts, hosts


def _host(text: str, default_port: int) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text}")
        host = parts.hostname or "localhost"
        host.encode("idna")
        return host, parts.port or default_port
    except ValueError:
        raise ValueError("write each host as name:port, with a port from 1 to 65535") from None


def _db(text: str | None) -> int:
    if text and not text.isdecimal():
        raise ValueError("the database must be a number")
    return int(text or 0)


def _tls_arguments(options: dict[str, str]) -> dict[str, Any]:
    tls: dict[str, Any] = {name: options[name] for name in _TLS_OPTIONS if name in options}
    if tls.setdefault("ssl_cert_reqs", "required") not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs must be required, optional or none")
    if "ssl_keyfile" in tls and "ssl_certfile" not in tls:
        raise ValueError("ssl_keyfile needs ssl_certfile")
    tls["ssl_check_hostname"] = tls.get("ssl_check_hostname", "true").lower() not in _FALSE
    return tls


def _tls_context(tls: dict[str, Any]) -> "ssl.SSLContext":
    from redis.asyncio.connection import RedisSSLContext  # slow to import, and seldom needed

    arguments = {name.removeprefix("ssl_"): value for name, value in tls.items()}
    try:
        return RedisSSLContext(**arguments).get()
    except OSError as error:
        files = ", ".join(f"{name}={tls[name]}" for name in _TLS_OPTIONS[:4] if name in tls)
        raise ValueError(f"cannot load {files}: {error.strerror}") from None
