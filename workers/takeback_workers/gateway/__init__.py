"""The gateway: Neo.mjs's Bridge protocol towards pages and agents, with Takeback behind it."""

from takeback_workers.gateway.server import run

__all__ = ["run"]
