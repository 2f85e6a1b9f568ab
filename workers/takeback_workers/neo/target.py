"""The `AtomicTarget` protocol, as calls of the page module."""

from collections.abc import Mapping, Sequence
from typing import Any

from takeback import AtomicTarget
from takeback.errors import Unavailable
from takeback.internal import Applied, Batch, Plan, Question, Step, Stranded, Survey
from takeback_workers.neo.frames import Json
from takeback_workers.neo.module import Module


class PageTarget(AtomicTarget):
    def __init__(self, module: Module) -> None:
        self._module = module
        self._latest_note: dict[str, str] | None = None
        self.latest_created: Json = {}
        """The `toJSON` of the instance that the latest batch has made, if that is all it did."""

    async def survey(self, question: Question) -> Survey:
        found: Survey = await self._module.ask("survey", question=question)
        return found

    async def tree(self, root_id: str | None, depth: int | None, lean: bool) -> Json:
        tree: Json | None = await self._module.ask("tree", rootId=root_id, depth=depth, lean=lean)
        if tree is None:
            raise Unavailable("The page has not shown its main view yet.")
        return tree

    async def find(self, selector: Mapping[str, Any]) -> list[Json]:
        found: list[Json] = await self._module.ask("find", selector=selector)
        return found

    def may_plan(self, step: Step) -> bool:
        """A provider's `data` is recorded leaf by leaf, and a radio unchecks the others."""
        if step["kind"] == "set":
            return "data" in step["values"] or "checked" in step["values"]
        return step["kind"] == "method" or ("tree" in step and _has_checked(step["tree"]))

    async def plan(self, steps: Sequence[Step]) -> Sequence[Plan | None]:
        plans: list[Plan | None] = await self._module.ask("plan", steps=steps)
        return plans

    async def apply(self, batch: Batch) -> Applied | None:
        answer = await self._module.ask("apply", **batch)
        self.latest_created = (answer or {}).pop("created", {})
        applied: Applied | None = answer
        return applied

    async def latest_note(self) -> dict[str, str] | None:
        return self._latest_note

    async def take_back(self) -> Stranded | None:
        stranded: Stranded | None = await self._module.ask("takeBack")
        return stranded

    async def call_method(self, instance_id: str, method: str, args: Sequence[Any]) -> Any:
        return await self._module.ask("call", id=instance_id, method=method, args=args)

    async def resume(self, kept: Mapping[str, str]) -> None:
        self._latest_note = await self._module.resume([*kept])

    async def discard(self, token: str, component_id: str) -> None:
        await self._module.ask("discard", token=token)


def _has_checked(tree: Any) -> bool:
    return isinstance(tree, dict) and (
        tree.get("checked") is True or any(map(_has_checked, tree.get("items", ())))
    )
