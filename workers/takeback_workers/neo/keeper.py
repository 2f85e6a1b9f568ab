"""Removed subtrees, alive but out of sight, for as long as an undo or a redo may want them.

Their roots hang under one component that is never shown. The tokens are on the roots themselves, so
the next gateway finds everything in the page.
"""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from takeback.errors import Refused, Unavailable
from takeback_workers.neo.drawing import Pacing
from takeback_workers.neo.frames import Json
from takeback_workers.neo.instances import Instances, placed, results
from takeback_workers.neo.link import PageError
from takeback_workers.neo.values import GIVEN, HOLDER, KEPT, named_store

UNWANTED = "unwanted "
BODY = "document.body"


class Kept(NamedTuple):
    root_id: str
    ids: list[str]
    is_component: bool
    rebuildable: bool
    """All of it was made from data, so that a copy is as good as the original."""
    note: Json
    """What `KEPT` holds on its root."""
    stores: Sequence[str] = ()
    """Those that its configs named. A grid does not destroy its own, whose id would stay taken."""


class Keeper:
    def __init__(self, instances: Instances, pacing: Pacing) -> None:
        self._pacing = pacing
        self._instances = instances
        self._kept: dict[str, Kept] = {}
        self._has_holder = False
        self._discarding: set[asyncio.Task[None]] = set()
        self.hidden: dict[str, str] = {HOLDER: ""}
        """Each id that agents must not see, with its token."""

    def tokens(self) -> list[str]:
        return [*self._kept]

    def token_of(self, root_id: str) -> str | None:
        token = self.hidden.get(root_id)
        return token if token and self._kept[token].root_id == root_id else None

    async def resume(self) -> None:
        found = await self._instances.find({f"{KEPT}.kept": True}, [KEPT, "parentId"])
        surveys = [await self._survey(each["id"], each["properties"][KEPT]) for each in found]
        for token in self.tokens():
            self._forget(token)
        for kept, each in zip(surveys, found, strict=True):
            self._remember(kept)
            if (parent_id := each["properties"].get("parentId", HOLDER)) not in (HOLDER, BODY):
                await self._sort_out(kept, parent_id)

    async def keep(self, root_id: str, parent_id: str | None, token: str | None) -> None:
        """Without a token, only until the page has drawn its absence."""
        note: Json = {"kept": True, "token": token or UNWANTED + root_id, "from": parent_id}
        if parent_id is None:
            note |= await self._instances.read(root_id, ["mounted"])
        kept = await self._survey(root_id, note)
        if kept.is_component:
            await self._make_holder()
        self._remember(kept)
        try:
            replies = [self._instances.set(root_id, {KEPT: note})]
            if parent_id is not None:
                replies.append(self._instances.call(parent_id, "remove", {"id": root_id}, False))
            elif note.get("mounted"):
                replies.append(self._instances.call(root_id, "unmount"))
            if kept.is_component:
                replies.append(self._instances.set(root_id, {"parentId": HOLDER}))
            await results(replies)
        except PageError:
            await self._sort_out(kept, parent_id)
            raise
        if token is None:
            task = asyncio.create_task(self._discard_soon(note["token"]))
            self._discarding.add(task)
            task.add_done_callback(self._discarding.discard)

    async def revive(self, token: str, parent_id: str | None, index: int) -> None:
        root_id, _, is_component, _, note, _ = self._kept[token]
        # With its parent set first, the container takes it as it is: a hidden one stays hidden.
        home = {"parentId": parent_id or BODY, "mounted": False} if is_component else {}
        replies = [self._instances.set(root_id, {KEPT: None, **home})]
        placing = None if parent_id is None else self._instances.place(root_id, parent_id, index)
        if parent_id is None and note.get("mounted"):
            replies.append(self._instances.call(root_id, "show"))
        self._forget(token)
        await results(replies)
        if placing:
            await placed(placing)

    async def discard(self, token: str, for_its_ids: bool = False) -> None:
        if kept := self._kept.get(token):
            await self._pacing.let_go_of(kept.ids, for_its_ids)
        if kept and self._kept.get(token) is kept:
            # An error means that the page has destroyed it already.
            destroyed = self._instances.call(kept.root_id, "destroy", False, True)
            self._forget(token)
            await destroyed
            for store_id in await self._instances.existing(kept.stores):
                await self._instances.call(store_id, "destroy")

    async def _discard_soon(self, token: str) -> None:
        await asyncio.sleep(1)
        with contextlib.suppress(Unavailable):  # the next gateway finds it
            await self.discard(token)

    async def make_room(self, ids: Iterable[str]) -> None:
        """Free the ids that kept subtrees hold. Should one be wanted again, it is rebuilt."""
        tokens = {self.hidden[each]: each for each in ids if each in self.hidden}
        for token, taken in tokens.items():
            if not (token.startswith(UNWANTED) or (token and self._kept[token].rebuildable)):
                raise Refused(
                    "duplicate-id",
                    f"The id {taken!r} belongs to a removed component of the page's own, which an"
                    " undo may still bring back with its handlers. Use another id, or discard the"
                    " transaction that removed it.",
                    id=taken,
                )
        for token in tokens:
            await self.discard(token, for_its_ids=True)

    async def _survey(self, root_id: str, note: Json) -> Kept:
        if note.get("from") is None:
            root = await self._instances.read(root_id, ["isAbstractComponent", GIVEN])
            if not root.get("isAbstractComponent"):
                return Kept(root_id, [root_id], False, GIVEN in root, note)
        subtree = await self._instances.subtree(root_id, [GIVEN, "layout", "triggers"])
        ids, from_data = [], GIVEN in subtree[0]["properties"]
        for each in subtree:
            ids.append(each["id"])
            parts = [each["properties"].get("layout"), *(each["properties"].get("triggers") or ())]
            ids += [part["id"] for part in parts if isinstance(part, dict) and "id" in part]
            from_data &= each["properties"].get(GIVEN) is not False
        stores = [store for each in subtree for store in named_store(each["properties"].get(GIVEN))]
        return Kept(root_id, [*ids, *stores], True, from_data, note, stores)

    async def _sort_out(self, kept: Kept, parent_id: str | None) -> None:
        """After a `keep` that broke off: a subtree still in its place must not stay hidden."""
        if parent_id is not None:
            at = (await self._instances.class_of(parent_id)).children_at
            if kept.root_id in await self._instances.child_ids(parent_id, at):
                self._forget(kept.note["token"])
                await self._instances.set(kept.root_id, {KEPT: None, "parentId": parent_id})

    async def _make_holder(self) -> None:
        if not self._has_holder and not await self._instances.existing([HOLDER]):
            # Updates below it join its own, which never comes. They would be drawn on twins.
            params = {"ntype": "component", "config": {"id": HOLDER, "needsVdomUpdate": True}}
            await self._instances.link.call("create_instance", params)
        self._has_holder = True

    def _remember(self, kept: Kept) -> None:
        token: str = kept.note["token"]
        self._kept[token] = kept
        self.hidden.update(dict.fromkeys(kept.ids, token))

    def _forget(self, token: str) -> None:
        for each in self._kept.pop(token).ids:
            self.hidden.pop(each, None)
