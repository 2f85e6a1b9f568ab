"""The first exchange on every connection: log in, and check that the server is fit for use."""

from typing import Any

from takeback.errors import ConfigurationError
from takeback.transport.failures import Failure, NoReply
from takeback.transport.steps import Request, Server
from takeback.transport.url import Location

OLDEST_REDIS = 7


def greeting(location: Location, node: Server) -> list[Request]:
    requests: list[Request] = []
    login = location.sentinel_login if node.is_sentinel else location.login
    if login.username:
        requests.append((b"AUTH", login.username.encode(), (login.password or "").encode()))
    elif login.password:
        requests.append((b"AUTH", login.password.encode()))
    if location.db and not node.is_sentinel:
        requests.append((b"SELECT", b"%d" % location.db))
    # INFO rather than CONFIG, which hosted services disable.
    return [*requests, (b"INFO",)]


def check_greeting(location: Location, node: Server, replies: list[Any]) -> None:
    """Raise `ConfigurationError` for an unfit server, `Failure` for one that is not ready."""
    for request, reply in zip(greeting(location, node), replies, strict=True):
        if isinstance(reply, Failure):
            raise _turned_down(node, request, reply)
    if not isinstance(replies[-1], bytes):
        raise ConfigurationError(f"The server at {node} is not Redis.")
    node.info = info = parse_info(replies[-1])
    is_sentinel = "sentinel" in (info.get("redis_mode"), info.get("server_mode"))
    if is_sentinel != node.is_sentinel:
        raise ConfigurationError(
            f"{node} is a Sentinel; use a URL such as redis+sentinel://{node}/PRIMARY-NAME."
            if is_sentinel
            else f"{node} is not a Sentinel; list the Sentinels in the URL, or use redis://."
        )
    if not is_sentinel:
        _check_server(location, node)


def parse_info(reply: bytes) -> dict[str, str]:
    lines = reply.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def _turned_down(node: Server, request: Request, failure: Failure) -> Exception:
    if failure.may_pass:
        return failure
    if failure.code in ("NOAUTH", "NOPERM", "DENIED"):
        return failure.as_error(node)
    if request[0] == b"AUTH":
        # The server's words stay out: some replies repeat the arguments.
        return ConfigurationError(
            f"Redis at {node} did not accept the user name and password in the URL."
            if failure.code == "WRONGPASS"
            else f"Redis at {node} takes no password, but the URL has one."
        )
    return ConfigurationError(f"Redis at {node} refuses {b' '.join(request).decode()}: {failure}")


def _check_server(location: Location, node: Server) -> None:
    info = node.info
    version = info.get("redis_version", "0")
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        raise ConfigurationError(
            f"Redis at {node} is version {version}; Takeback needs {OLDEST_REDIS} or newer."
        )
    policy = info.get("maxmemory_policy", "noeviction")
    # Sessions have a TTL, so volatile-* evicts stacks and the request ids that stop double writes.
    evicts_sessions = policy.startswith("volatile") and info.get("maxmemory") != "0"
    if policy.startswith("allkeys") or evicts_sessions:
        raise ConfigurationError(
            f"Redis at {node} has maxmemory-policy {policy}, so when full it would drop "
            f"{'undo stacks and locks' if evicts_sessions else 'trees and archives'}. "
            "Set `maxmemory-policy noeviction` in its configuration."
        )
    if location.kind == "cluster" and info.get("cluster_enabled") != "1":
        raise ConfigurationError(f"Redis at {node} is not part of a cluster; use redis://.")
    if location.kind == "sentinel" and info.get("role") != "master":
        raise NoReply("the Sentinels name it as primary, but it is a replica")
