"""A list of changes in the order, and at the length, that a page shows it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from takeback.internal import Shape, shape_of
from takeback.results import AppInfo, Json
from takeback_workers.dashboard.components import InChange, leading_to
from takeback_workers.dashboard.excerpts import Excerpt, contrast, excerpt
from takeback_workers.dashboard.outline import Row, outline


@dataclass(frozen=True)
class Change:
    number: int
    """Its place in the tool's answer, by which a link opens it."""
    fields: Json
    shape: Shape
    marked: frozenset[str] = frozenset()
    """The components to point out, should the change be to a subtree with them in it."""

    def subtree(self, rows: int) -> Row:
        return outline(self._top, leading_to(self._top, self.marked) if self.marked else (), rows)

    def involves(self, ids: Set[str]) -> bool:
        """Whether one of them is changed, is the parent, or is somewhere inside the subtree."""
        fields = self.fields
        match fields["kind"]:
            case _ if fields["id"] in ids:
                return True
            case "move":
                return fields["before"]["parentId"] in ids or fields["after"]["parentId"] in ids
            case "insert" | "remove":
                return fields["parentId"] in ids or bool(leading_to(self._top, ids))
        return False

    @cached_property
    def _top(self) -> InChange:
        return InChange(self.fields.get("after") or self.fields["before"], self.shape)

    def values(self, most: int | None) -> dict[str, Excerpt]:
        """Each side that is not absent."""
        sides = [side for side in ("before", "after") if side in self.fields]
        if len(sides) == 2:
            pair = contrast(self.fields["before"], self.fields["after"], most)
            return dict(zip(sides, pair, strict=True))
        return {side: excerpt(self.fields[side], most) for side in sides}


def sought_first(
    changes: Sequence[Json], app: AppInfo, component_id: str | None = None, name: str | None = None
) -> list[Change]:
    """Those to the component and the property that a filter names come before the others."""
    listed = _numbered(changes, app, [component_id] if component_id else [])
    if name:
        listed.sort(key=lambda change: change.fields.get("property") != name)
    if component_id:
        listed.sort(
            key=lambda each: (each.fields["id"] != component_id, not each.involves({component_id}))
        )
    return listed


def later_work_first(changes: Sequence[Json], app: AppInfo, marked_ids: list[str]) -> list[Change]:
    listed = _numbered(changes, app, marked_ids)
    return sorted(listed, key=lambda change: not change.fields.get("changedBy"))


def _numbered(changes: Sequence[Json], app: AppInfo, marked_ids: list[str]) -> list[Change]:
    shape, marked = shape_of(app.shape), frozenset(marked_ids)
    return [Change(number, fields, shape, marked) for number, fields in enumerate(changes)]
