"""`takeback demo`: the main features, on a real Redis, with a real worker process."""

from typing import Any

from takeback_workers.cli.demo.stage import stage
from takeback_workers.cli.demo.story import SHOP, tell

__all__ = ["run"]


def run(tree: dict[str, Any] | None = None) -> None:
    with stage() as scene:
        tell(scene, SHOP if tree is None else tree)
