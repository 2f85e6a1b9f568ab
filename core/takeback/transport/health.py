"""What an operator wants to know about the server."""

from dataclasses import dataclass
from typing import cast

from takeback.errors import Unavailable
from takeback.transport.blocking import BlockingTransport
from takeback.transport.command import Transport
from takeback.transport.delivery import Courier
from takeback.transport.failures import Failure
from takeback.transport.greeting import parse_info
from takeback.transport.replication import count_replicas, lacks_wait
from takeback.transport.steps import Exchange, Server, Steps
from takeback.transport.url import Kind

_NEARLY_FULL = 0.9
_FSYNC_BY_STRENGTH = (None, "no", "everysec", "always")


@dataclass(frozen=True)
class ServerInfo:
    """Of a cluster: memory is summed over the shards, and the rest is that of the weakest."""

    kind: Kind
    address: str
    """Without credentials."""
    version: str
    aof: bool
    fsync: str | None
    """`always`, `everysec` or `no`; None without AOF, or where the server does not tell."""
    replicas: int
    shards: int
    used_memory: int
    max_memory: int
    """0 when there is no limit."""
    problems: list[str]
    """Sentences for a person, about what stops work or has lost data. Empty when all is well."""
    warnings: list[str]
    """The same, about what works but could be safer."""

    @property
    def durability(self) -> str:
        """What a failure of this one server can lose, in a few words."""
        if self.kind == "memory":
            return "none: in this process only"
        if not self.aof:
            return "no AOF: a restart loses every write since the last snapshot"
        return {
            "always": "AOF, fsync always: a kill or a power cut loses nothing",
            "everysec": "AOF, fsync every second: a kill or a power cut can lose up to 2 s",
            "no": "AOF, flushed by the kernel: a kill loses nothing, a power cut about 30 s",
        }.get(self.fsync or "", "AOF; the server does not tell its fsync setting")


def inspect_server(transport: Transport) -> ServerInfo:
    """Ask every primary. Raises `Unavailable` if none answers."""
    driver = cast(BlockingTransport, transport)
    return driver.run(_inspect(driver.courier))


def scan_keys(transport: Transport, pattern: bytes) -> set[bytes]:
    """Every matching key on every primary. It walks all keys, in short steps."""
    driver = cast(BlockingTransport, transport)
    return driver.run(_scan(driver.courier, pattern))


def _scan(courier: Courier, pattern: bytes) -> Steps[set[bytes]]:
    keys: set[bytes] = set()
    for server in courier.topology.primaries():
        cursor = None
        while cursor != b"0":
            step = (b"SCAN", cursor or b"0", b"MATCH", pattern, b"COUNT", b"2000")
            (reply,) = yield Exchange(server, [step])
            if isinstance(reply, Failure):
                raise Unavailable(f"The keys of Redis at {server} cannot be listed: {reply}.")
            cursor = reply[0]
            keys.update(reply[1])
    return keys


def _inspect(courier: Courier) -> Steps[ServerInfo]:
    topology = courier.topology
    problems, warnings = [], []
    unseen = yield from topology.discover()
    if unseen and topology.kind == "sentinel":
        problems.append(f"No Sentinel answers, so a failover would go unnoticed: {unseen}.")
    primaries = topology.primaries()
    reports = []
    for server in primaries:
        report = yield from _report(server)
        if isinstance(report, Failure):
            problems.append(f"Redis at {server} is unavailable: {report}.")
            continue
        reports.append(report)
        if topology.kind != "memory":
            problems += [f"Redis at {server} {fault}." for fault in _faults(topology.kind, report)]
            warnings += [f"Redis at {server} {risk}." for risk in _risks(report)]
    if not reports:
        raise Unavailable(problems[-1])

    def numbers(field: str) -> list[int]:
        return [int(report.get(field, 0)) for report in reports]

    aof = all(numbers("aof_enabled"))
    fsyncs = [report.get("appendfsync") for report in reports]
    versions = (report.get("valkey_version") or report["redis_version"] for report in reports)
    return ServerInfo(
        kind=topology.kind,
        address=str(topology),
        version=", ".join(sorted(set(versions))),
        aof=aof,
        fsync=min(fsyncs, key=_FSYNC_BY_STRENGTH.index) if aof else None,
        replicas=min(map(count_replicas, reports)),
        shards=len(primaries),
        used_memory=sum(numbers("used_memory")),
        max_memory=sum(numbers("maxmemory")) if all(numbers("maxmemory")) else 0,
        problems=problems,
        warnings=warnings,
    )


def _report(server: Server) -> Steps[dict[str, str] | Failure]:
    """The server's INFO, with what CONFIG, WAIT and PING add to it."""
    question = Exchange(
        server, [(b"INFO",), (b"CONFIG", b"GET", b"appendfsync"), (b"WAIT", b"0", b"1"), (b"PING",)]
    )
    info, fsync, wait, pong = yield question
    if isinstance(info, Failure):
        # The connection may only have gone stale.
        info, fsync, wait, pong = yield question
    if isinstance(info, Failure):
        return info
    report = parse_info(info)
    if isinstance(fsync, list) and fsync:
        report["appendfsync"] = fsync[1].decode()
    if lacks_wait(wait):
        report["wait_error"] = str(wait)
    if isinstance(pong, Failure):
        report["ping_error"] = str(pong).rstrip(".")
    return report


def _faults(kind: Kind, report: dict[str, str]) -> list[str]:
    faults = []
    if "ping_error" in report:
        faults.append(f"turns commands down: {report['ping_error']}")
    if report.get("role") != "master":
        faults.append("is a replica and takes no writes; point redis_url at the primary")
    elif kind in ("sentinel", "cluster") and not count_replicas(report):
        faults.append("has no replica to take over if it fails")
    if report.get("min_slaves_good_slaves") == "0":
        faults.append(
            "takes no writes until there is space on its disk"
            if kind == "embedded"
            else "takes no writes until a replica is back (min-replicas-to-write)"
        )
    if (rejected := report.get("unexpected_error_replies", "0")) != "0":
        faults.append(
            f"rejected {rejected} commands from its own AOF or its primary, so data is missing. "
            'Stop it before it rewrites the AOF, and follow "Recover apps that a restart dropped" '
            "in docs/how-to/operations.md"
        )
    if "err" in (report.get("aof_last_write_status"), report.get("aof_last_bgrewrite_status")):
        faults.append("cannot write its AOF; check the disk and the server's log")
    if (policy := report.get("maxmemory_policy", "noeviction")) != "noeviction":
        faults.append(f"has maxmemory-policy {policy}, which can drop data; set `noeviction`")
    used, limit = int(report.get("used_memory", 0)), int(report.get("maxmemory", 0))
    if limit and used >= limit * _NEARLY_FULL:
        faults.append(
            f"uses {used / limit:.0%} of its maxmemory, past which writes are refused; "
            "delete apps or archives, or raise the limit"
        )
    return faults


def _risks(report: dict[str, str]) -> list[str]:
    """Advice that this user can follow: a managed service may offer no CONFIG, AOF or WAIT."""
    risks = []
    replicas = count_replicas(report)
    if report.get("aof_enabled") == "0":
        if "appendfsync" in report:
            # Restarting with the option instead would start from an empty AOF.
            remedy = "Run `CONFIG SET appendonly yes`, and then put that line in its config file"
        elif replicas:
            remedy = "Turn on persistence if its provider offers that, or else schedule backups"
        else:
            remedy = "In its provider's settings, turn on persistence or add a replica"
        loss = "losing it and its replicas together" if replicas else "a restart"
        risks.append(f"has no AOF, so {loss} loses recent work. {remedy}")
    if replicas and "wait_error" in report:
        risks.append(
            "does not allow WAIT, so a failover can lose the newest writes. Grant this user "
            "`+wait`, or choose a service that has it"
        )
    return risks
