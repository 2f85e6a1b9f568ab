"""What exactly the writers in a preview's `conflicts` or `skipped` did.

An obstacle names a component, and for a child that came or went only its parent. The transaction
that it names has the rest.
"""

from collections import Counter
from collections.abc import Sequence, Set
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

    def explained(group: list[Json]) -> LaterWork:
        first, ids = group[0], {each["componentId"] for each in group}
        changes = changes_in(first.get("changedIn"))
        return LaterWork(
            first, [one for one in changes if _causes(one, ids, first.get("property"))]
        )

    page = paged(_grouped(obstacles), _PER_PAGE, "later")
    return Paged(list(map(explained, page.rows)), page.skip, page.size, page.total, page.argument)


def agents_behind(obstacles: Sequence[Json]) -> list[tuple[str | None, int]]:
    """Each agent with its number of rows, most first. None stands for a person's direct edits."""
    writers = (group[0].get("changedBy") for group in _grouped(obstacles))
    return Counter(writer and writer["agentId"] for writer in writers).most_common()


def _grouped(obstacles: Sequence[Json]) -> list[list[Json]]:
    """A restore names each component of a subtree that came or went. They make one row."""
    groups: dict[object, list[Json]] = {}
    for number, each in enumerate(obstacles):
        is_place = each.get("property") == "parentId" and each.get("changedIn")
        key = (each["changedIn"], each["opIndex"]) if is_place else number
        groups.setdefault(key, []).append(each)
    return list(groups.values())


def _causes(change: Change, ids: Set[str], name: str | None) -> bool:
    if "property" not in change.fields:
        return change.involves(ids)
    return change.fields["id"] in ids and name in (None, change.fields["property"])
