"""The first exchange on every connection: log in, and check that the server is fit for use."""

from typing import Any

from takeback.errors import ConfigurationError
from takeback.transport import permissions
from takeback.transport.failures import Failure, NoReply
from takeback.transport.steps import Request, Server
from takeback.transport.url import Location

OLDEST_REDIS = 7


class Greeting:
    def __init__(self, location: Location, server: Server, namespace: str) -> None:
        self._location = location
        self._server = server
        self.requests: list[Request] = []
        login = location.sentinel_login if server.is_sentinel else location.login
        if login.username:
            self.requests.append(
                (b"AUTH", login.username.encode(), (login.password or "").encode())
            )
        elif login.password:
            self.requests.append((b"AUTH", login.password.encode()))
        if location.db and not server.is_sentinel:
            self.requests.append((b"SELECT", b"%d" % location.db))
        # INFO rather than CONFIG, which managed services disable.
        self.requests.append((b"INFO",))
        if not server.is_sentinel and location.kind != "embedded":
            self.requests.append(permissions.ask_for_denied(f"{namespace}:{{@apps}}:names"))

    def check(self, replies: list[Any]) -> None:
        """Raise `ConfigurationError` for an unfit server, `Failure` for one that is not ready."""
        for request, reply in zip(self.requests, replies, strict=True):
            if isinstance(reply, Failure):
                raise _turned_down(self._server, request, reply)
            if request[0] == b"INFO":
                self._check_info(reply)
            elif request[0] == b"EVAL":
                permissions.refuse_if_denied(f"Redis at {self._server}", reply)

    def _check_info(self, reply: Any) -> None:
        server = self._server
        if not isinstance(reply, bytes):
            raise ConfigurationError(f"The server at {server} is not Redis.")
        server.info = info = parse_info(reply)
        is_sentinel = "sentinel" in (info.get("redis_mode"), info.get("server_mode"))
        if is_sentinel != server.is_sentinel:
            raise ConfigurationError(
                f"{server} is a Sentinel; use a URL such as redis+sentinel://{server}/PRIMARY-NAME."
                if is_sentinel
                else f"{server} is not a Sentinel; list the Sentinels in the URL, or use redis://."
            )
        if not is_sentinel:
            _check_server(self._location, server)


def parse_info(reply: bytes) -> dict[str, str]:
    lines = reply.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def _turned_down(server: Server, request: Request, failure: Failure) -> Exception:
    if failure.may_pass:
        return failure
    if failure.code in ("NOAUTH", "NOPERM", "DENIED"):
        return failure.as_error(server)
    if request[0] == b"AUTH":
        # The server's own words are left out, because some replies repeat the password.
        return ConfigurationError(
            f"Redis at {server} did not accept the user name and password in the URL."
            if failure.code == "WRONGPASS"
            else f"Redis at {server} takes no password, but the URL has one."
        )
    shown = request[:1] if request[0] == b"EVAL" else request
    return ConfigurationError(f"Redis at {server} refuses {b' '.join(shown).decode()}: {failure}")


def _check_server(location: Location, server: Server) -> None:
    info = server.info
    version = info.get("redis_version", "0")
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        raise ConfigurationError(
            f"Redis at {server} is version {version}; Takeback needs {OLDEST_REDIS} or newer."
        )
    policy = info.get("maxmemory_policy", "noeviction")
    # Sessions have a TTL, so volatile-* evicts stacks and the request ids that stop double writes.
    evicts_sessions = policy.startswith("volatile") and info.get("maxmemory") != "0"
    if policy.startswith("allkeys") or evicts_sessions:
        raise ConfigurationError(
            f"Redis at {server} has maxmemory-policy {policy}, so when full it would drop "
            f"{'undo stacks and locks' if evicts_sessions else 'trees and archives'}. "
            "Set `maxmemory-policy noeviction` in its configuration file, or in your provider's "
            "settings for it."
        )
    if location.kind == "cluster" and info.get("cluster_enabled") != "1":
        raise ConfigurationError(f"Redis at {server} is not part of a cluster; use redis://.")
    if location.kind == "sentinel" and info.get("role") != "master":
        raise NoReply("the Sentinels name it as primary, but it is a replica")
