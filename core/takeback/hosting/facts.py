"""Reading a target into the form that scripts work on."""

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from takeback.errors import Refused
from takeback.hosting.atomic_target import AtomicTarget
from takeback.hosting.target import Located, Question, Survey, Target, Tree, question_about
from takeback.model.flat import Nodes, properties_of, to_lines, triples
from takeback.model.ops import Insert, Method, Move, Op, Patch, PatchRequest, Remove, Set
from takeback.model.refusals import refuse
from takeback.model.shapes import NEO, flatten
from takeback.model.values import ValueFault, decode, encode, quote_text, starts_of_paths
from takeback.settings import Settings
from takeback.store.scripts import Message


class Reader:
    def __init__(self, target: Target | AtomicTarget, settings: Settings) -> None:
        self.target = target
        self.settings = settings

    def encode(self, value: Any, where: str) -> str:
        settings = self.settings
        try:
            return encode(value, settings.max_nesting, settings.max_tree_bytes)
        except ValueFault as fault:
            raise self._oversized(fault.refusal(where)) from None

    def encode_all(self, properties: Mapping[str, Any], component_id: str) -> dict[str, str]:
        """Names and values as JSON text."""
        return {
            quote_text(name): self.encode(value, f"{component_id}.{name}")
            for name, value in properties.items()
        }

    async def nodes(
        self, root_id: str | None, depth: int | None = None, lean: bool = False
    ) -> Nodes:
        return self.flatten(await self.target.tree(root_id, depth, lean))

    def flatten(self, tree: Tree) -> Nodes:
        settings = self.settings
        try:
            return flatten(tree, "tree", settings, settings.max_tree_bytes, None)
        except Refused as refusal:
            raise self._oversized(refusal) from None

    def _oversized(self, refusal: Refused) -> Refused:
        if refusal.reason == "max-op-payload-bytes":
            return refuse("max-reverse-payload-bytes", self.settings)
        return refusal

    async def facts(self, ops: Sequence[Op]) -> Message:
        """As much of the tree as `ops` can touch."""
        target, question = self.target, question_for(ops)
        if isinstance(target, AtomicTarget):
            return self.facts_from(await target.survey(question))
        return self.facts_from(await _survey_piecemeal(target, question))

    def facts_from(self, survey: Survey) -> Message:
        """In the form that `tree/hosted.lua` reads."""
        parents: dict[str, str] = {}
        named, reaches = {}, {}
        for key, (path, properties, reached) in survey["located"].items():
            if len(path) > 1 and path[-2] in parents:
                parents[key] = path[-2]
            else:
                parents.update(zip(path, ("", *path), strict=False))
            named[key] = self.encode_all(properties, key)
            if reached:
                reaches[key] = reached
        facts: Message = {
            "parents": parents,
            "props": {key: to_lines(properties) for key, properties in named.items()},
            "children": dict(survey["children"]),
            "unlisted": {},
            "root": survey["root"],
            "reaches": reaches or None,
        }
        for tree in survey["subtrees"]:
            _add_subtree(facts, self.flatten(tree), named)
        return facts

    async def read(self, request: Message) -> Message:
        """What `read.lua` answers for a tree in Redis."""
        if request["verb"] == "snapshot":
            nodes = await self.nodes(None)
            return {"root": nodes[0], "trees": [nodes]}
        if request["verb"] == "find":
            return {"found": await self._find(request)}
        if request["verb"] == "in_place":
            return {"nodes": await self._in_place(request["rootId"])}
        component_id = request.get("rootId") or request.get("componentId")
        if component_id:
            located = await self.target.locate({component_id: _names(request)})
            if component_id not in located:
                return {"reason": "unresolvable-target", "componentId": component_id}
            if request["verb"] == "properties":
                return {"found": self._found(component_id, located[component_id], {})}
        return {"nodes": await self.nodes(component_id, request["depth"], request["lean"])}

    async def _in_place(self, root_id: str) -> Nodes:
        """A subtree in its parent, of which there are only ids and types. Empty without one."""
        located = (await self.target.locate({root_id: ()})).get(root_id)
        if not located or len(located.path) < 2:
            return []
        parent = await self.target.tree(located.path[-2], 2, True)
        siblings = parent.get("items", ())
        if all(each["id"] != root_id for each in siblings):
            return []
        subtree = await self.target.tree(root_id, None, False)
        items = [subtree if each["id"] == root_id else each for each in siblings]
        return self.flatten({**parent, "items": items})

    async def _find(self, request: Message) -> list[list[str]]:
        texts = map(json.loads, request["selector"])
        selector = dict(zip(texts, texts, strict=True))
        if "componentId" in request:
            selector["id"] = request["componentId"]
        instances = {each["id"]: each for each in await self.target.find(selector)}
        located = await self.target.locate(dict.fromkeys(instances, _names(request)))
        found = [
            self._found(key, located[key], instances[key]) for key in instances if key in located
        ]
        return [each for each in found if each[1] == request.get("parentId", each[1])]

    def _found(self, component_id: str, located: Located, more: Mapping[str, Any]) -> list[str]:
        lines = to_lines(self.encode_all({**more, **located.properties}, component_id))
        return [component_id, ("", *located.path)[-2], lines]


def _names(request: Message) -> list[str]:
    return list(map(json.loads, request.get("keys") or ()))


def question_for(ops: Sequence[Op], checks_locks: bool = True) -> Question:
    question = question_about(_wanted(ops))
    question["withReach"] = checks_locks
    for op in ops:
        if isinstance(op, Set):
            continue
        if isinstance(op, Insert | Move) and op.parent:
            question["containers"].append(op.parent)
        if isinstance(op, Remove | Move):
            question["leaving"].append(op.id)
        if isinstance(op, Remove):  # whatever is moved may end up inside what is removed
            question["withSubtrees"] = True
        elif isinstance(op, Method):
            method, args = json.loads(op.call)
            question["withReach"] = {"id": op.id, "method": method, "args": args}
    return question


async def _survey_piecemeal(target: Target, question: Question) -> Survey:
    located = await target.locate(question["wanted"])
    leaving = [each for each in dict.fromkeys(question["leaving"]) if each in located]
    parents = {("", *located[each].path)[-2] for each in leaving}
    containers = list((parents | located.keys() & question["containers"]) - {""})
    roots = _outermost(leaving, located) if question["withSubtrees"] else []
    survey = Survey(located=located, children={}, subtrees=(), root=None)
    if containers or roots:
        children, survey["subtrees"] = await asyncio.gather(
            asyncio.gather(*map(target.children, containers)),
            asyncio.gather(*(target.tree(each, None, False) for each in roots)),
        )
        survey["children"] = dict(zip(containers, map(list, children), strict=True))
    if "" in parents:
        survey["root"] = (await target.tree(None, 1, True))["id"]
    return survey


def _wanted(ops: Iterable[Op]) -> dict[str, list[str]]:
    wanted: dict[str, dict[str, None]] = {}
    for op in ops:
        wanted.setdefault(op.id, {}).update(dict.fromkeys(_names_in(op)))
        if isinstance(op, Insert | Move):
            seen = (op.seen or op.nodes)[::3] if isinstance(op, Insert) else op.seen or ()
            for other in filter(None, (op.parent, *seen)):
                wanted.setdefault(other, {})
    return {key: list(names) for key, names in wanted.items()}


def _names_in(op: Op) -> list[str]:
    """The properties that the script looks at. A type is for the op's label."""
    names = []
    if isinstance(op, Set):
        names = [decode(name) for name, _, _ in op.changes]
        # The script tells a name such as `opts.color` from a path by looking at `opts`.
        names += starts_of_paths(names).values()
    elif isinstance(op, PatchRequest):
        paths = (keys for each in op.instructions for keys in (each.keys, each.source) if keys)
        names = [decode(keys[0]) for keys in paths]
    elif isinstance(op, Patch):
        names = [decode(str(edit.keys[0])) for edit in op.edits]
    elif isinstance(op, Insert | Remove):
        return []
    return [*names, *NEO.types]


def _outermost(ids: list[str], located: Mapping[str, Located]) -> list[str]:
    among = set(ids)
    return [each for each in among if among.isdisjoint(located[each].path[:-1])]


def _add_subtree(facts: Message, nodes: Nodes, named: dict[str, dict[str, str]]) -> None:
    latest: dict[int, str] = {}
    for component_id, depth, lines in triples(nodes):
        latest[depth] = component_id
        facts["children"][component_id] = []
        if depth:
            facts["parents"][component_id] = latest[depth - 1]
            facts["children"][latest[depth - 1]].append(component_id)
        if asked := named.get(component_id):
            listed = set(map(quote_text, properties_of(lines)))
            unlisted = {name: text for name, text in asked.items() if name not in listed}
            facts["unlisted"][component_id] = dict.fromkeys(unlisted, True)
            lines += to_lines(unlisted)
        facts["props"][component_id] = lines
