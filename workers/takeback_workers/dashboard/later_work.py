"""What exactly the writers in a preview's `conflicts` or `skipped` did.

An obstacle names a component, and for a child that came or went only its parent. The transaction
that it names has the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from takeback.results import AppInfo, Json
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.changes import Change, sought_first
from takeback_workers.dashboard.query import Paged, paged

_PER_PAGE = 20


@dataclass(frozen=True)
class LaterWork:
    obstacle: Json
    changes: list[Change]
    """Empty for a person's direct edit, or a transaction that has left the history."""

    @property
    def component_ids(self) -> list[str]:
        return [change.fields["id"] for change in self.changes] or [self.obstacle["componentId"]]


def later_work(app: AppInfo, obstacles: Sequence[Json]) -> Paged[LaterWork]:
    @cache
    def changes_in(tx_id: str | None) -> list[Change]:
        entry = backend().latest_entry(app.name, tx_id, changes=True) if tx_id else None
        return sought_first(entry.changes or [], app) if entry else []

    page = paged(obstacles, _PER_PAGE, "later")
    rows = [
        LaterWork(each, [one for one in changes_in(each.get("changedIn")) if _causes(one, each)])
        for each in page.rows
    ]
    return Paged(rows, page.skip, page.size, page.total, page.argument)


def _causes(change: Change, obstacle: Json) -> bool:
    if "property" not in change.fields:
        return change.involves(obstacle["componentId"])
    is_same_property = obstacle.get("property") in (None, change.fields["property"])
    return change.fields["id"] == obstacle["componentId"] and is_same_property
