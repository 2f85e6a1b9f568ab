"""The `Target` protocol, as calls of the page module."""

from collections.abc import Mapping, Sequence
from typing import Any

from takeback import Located, Target, Update
from takeback.errors import Unavailable
from takeback.internal import Tree
from takeback_workers.neo.frames import Json
from takeback_workers.neo.module import Module


class PageTarget(Target):
    def __init__(self, module: Module) -> None:
        self._module = module

    async def _survey(self, wanted: Mapping[str, Sequence[str]], containers: list[str]) -> Json:
        found: Json = await self._module.ask(
            "survey", wanted=wanted, containers=containers, leaving=[]
        )
        return found

    async def locate(self, wanted: Mapping[str, Sequence[str]]) -> Mapping[str, Located]:
        located = (await self._survey(wanted, []))["located"]
        return {each: Located(*found[:2]) for each, found in located.items()}

    async def children(self, component_id: str) -> Sequence[str]:
        ids: list[str] = (await self._survey({}, [component_id]))["children"][component_id]
        return ids

    async def tree(self, root_id: str | None, depth: int | None, lean: bool) -> Tree:
        tree: Tree | None = await self._module.ask("tree", rootId=root_id, depth=depth, lean=lean)
        if tree is None:
            raise Unavailable("The page has not shown its main view yet.")
        return tree

    async def find(self, selector: Mapping[str, Any]) -> list[Json]:
        found: list[Json] = await self._module.ask("find", selector=selector)
        return found

    async def _apply(self, *steps: Json) -> list[Json]:
        outcomes: list[Json] = (await self._module.ask("apply", steps=steps))["outcomes"]
        return outcomes

    async def update(self, updates: Sequence[Update]) -> Mapping[str, Mapping[str, Any]]:
        steps = [
            {"kind": "set", "id": each.id, "values": each.properties, "unset": each.unset}
            for each in updates
        ]
        read: dict[str, Json] = {}
        for each, outcome in zip(updates, await self._apply(*steps), strict=True):
            read.setdefault(each.id, {}).update(outcome["after"])
        return read

    async def insert(self, parent_id: str | None, index: int, tree: Tree, kept: str | None) -> None:
        place = {"parent": parent_id, "index": index}
        await self._apply({"kind": "insert", "id": tree["id"], "tree": tree, "token": kept} | place)

    async def remove(self, component_id: str, keep: str | None) -> None:
        await self._apply({"kind": "remove", "id": component_id, "token": keep})

    async def move(self, component_id: str, parent_id: str, index: int) -> None:
        await self._apply({"kind": "move", "id": component_id, "parent": parent_id, "index": index})

    async def call_method(self, instance_id: str, method: str, args: Sequence[Any]) -> Any:
        return await self._module.ask("call", id=instance_id, method=method, args=args)

    async def resume(self, kept: Mapping[str, str]) -> None:
        await self._module.resume([*kept])

    async def discard(self, token: str, component_id: str) -> None:
        await self._module.ask("discard", token=token)
