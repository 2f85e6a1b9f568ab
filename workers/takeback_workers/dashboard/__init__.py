"""`takeback dashboard`: pages for whoever is on call, with rq-dashboard under `/rq/`."""

from takeback_workers.dashboard.server import run

__all__ = ["run"]
