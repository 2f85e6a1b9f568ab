"""What every process of a run agrees on."""

from dataclasses import dataclass
from pathlib import Path

HOSTED_APP = "hosted"
APPS = ("red", "green", "blue", HOSTED_APP)
NODES, WRITERS, WORKERS, HOSTS = 4, 32, 2, 2
PANELS, FIELDS_PER_PANEL, CARDS = 16, 16, 64

LOCK_TTL = 1.0
HOST_LEASE_TTL = 1.0
MAX_STACK_DEPTH = 10

TREE = {
    "id": "root",
    "ntype": "viewport",
    "items": [
        {
            "id": f"panel-{panel}",
            "ntype": "container",
            "items": [
                {"id": f"field-{panel}-{field}", "ntype": "field", "opts": {}}
                for field in range(FIELDS_PER_PANEL)
            ],
        }
        for panel in range(PANELS)
    ],
}


def app_of(writer):
    """Each node has writers on every app."""
    return APPS[writer // NODES % len(APPS)]


def agent_of(writer):
    return f"writer-{writer}"


@dataclass(frozen=True)
class Plan:
    folder: Path
    url: str
    seed: int
    session_ttl: float
    break_deduplication: bool

    @property
    def patience(self):
        """How long a call is tried. Its request id is remembered only as long as its session."""
        return self.session_ttl / 2

    @property
    def settings(self):
        return {
            "redis_url": self.url,
            "session_ttl": self.session_ttl,
            "transaction_timeout": self.session_ttl / 2,
            "call_timeout": self.session_ttl / 4,
            "retry_timeout": 0.3,
            "lock_ttl": LOCK_TTL,
            "host_lease_ttl": HOST_LEASE_TTL,
            "sweep_interval": 0.5,
            "max_stack_depth": MAX_STACK_DEPTH,
            "journal_max_bytes": 48 * 2**20,
        }
