"""Tools that read the tree."""

import json
import re
from collections.abc import Iterable

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Revised
from takeback.model.arguments import Arguments, Id, Names, Object
from takeback.model.conflicts import PATH_ADVICE
from takeback.model.flat import properties_of, unflatten
from takeback.model.names import writer_of
from takeback.model.values import Json, ValueFault, encode, quote_text, too_large
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.routing import read_tree

_START_OF_PATH = re.compile(r"([^.\[]+)[.\[]")
_TYPES = ("ntype", "className")


def _keys(call: Call, names: list[str], field: str) -> list[str]:
    if sum(map(len, names)) > call.store.settings.max_op_payload_bytes:
        raise too_large().refusal(field)
    return list(map(quote_text, dict.fromkeys(names)))


def _read(call: Call, request: Message) -> Flow[Message]:
    return read_tree(call.store, call.keyspace, {**request, "writer": call.writer})


def _starts_of_paths(names: Iterable[str]) -> dict[str, str]:
    """For each name such as `opts.color` or `rows[0]`, the property that it seems to lead into."""
    starts = {name: _START_OF_PATH.match(name) for name in names}
    return {name: start[1] for name, start in starts.items() if start}


def _refuse_paths(starts: dict[str, str], found: list[list[str]], field: str) -> None:
    """Finding nothing under such a name would look as if the value were absent."""
    components = [properties_of(lines) for _, _, lines in found]
    for name, start in starts.items():
        leads_into = any(isinstance(each.get(start), dict | list) for each in components)
        if leads_into and not any(name in each for each in components):
            message = f"{field}: no property is called {name!r}. {PATH_ADVICE}"
            raise Refused("invalid-arguments", message, field=field)


def _named(found: list[str], names: list[str]) -> Json:
    component_id, parent_id, lines = found
    place = {"id": component_id, "parentId": parent_id} if parent_id else {"id": component_id}
    properties = place | properties_of(lines)
    return {name: properties[name] for name in names if name in properties}


class GetComponentTree(Arguments):
    root_id: Id | None = None
    depth: int | None = Field(
        default=None, ge=-1, le=2**31, description="Levels: 1 is the root alone. Default: all."
    )
    lean: bool = Field(default=True, description="Ids and types only.")


class ComponentTree(Revised):
    tree: Json


@tool(ComponentTree, "read", positional=["root_id", "depth", "lean"])
def get_component_tree(call: Call, args: GetComponentTree) -> Flow[Json]:
    """Read the tree: ids and types, or with lean false every property."""
    depth = args.depth if args.depth and args.depth > 0 else None
    request = {"verb": "tree", "rootId": args.root_id, "depth": depth, "lean": args.lean}
    reply = yield from _read(call, request)
    return {"ok": True, "tree": unflatten(reply["nodes"]), "revision": reply["revision"]}


class GetInstanceProperties(Arguments):
    id: Id
    properties: Names
    authors: bool = Field(default=False, description="Add who wrote each of them.")


class Properties(Revised):
    properties: Json
    authors: Json | None = None


@tool(Properties, "read")
def get_instance_properties(call: Call, args: GetInstanceProperties) -> Flow[Json]:
    """Read named properties. Absent ones are left out."""
    starts = _starts_of_paths(args.properties)
    request = {
        "verb": "properties",
        "componentId": args.id,
        "keys": _keys(call, [*args.properties, *starts.values()], "properties"),
    }
    reply = yield from _read(call, request)
    if starts:
        _refuse_paths(starts, [reply["found"]], "properties")
    properties = _named(reply["found"], args.properties)
    answer = {"ok": True, "properties": properties, "revision": reply["revision"]}
    if args.authors:
        stamped = yield from call.ask("read", {**request, "verb": "authors"})
        answer["authors"] = {
            json.loads(name): {"writer": writer_of(writer), "txId": tx_id, "revision": revision}
            for name, revision, tx_id, writer in stamped["authors"]
        }
    return answer


class FindInstances(Arguments):
    selector: Object = Field(
        description="Properties that an instance must have, with their values."
    )
    return_properties: Names | None = None


class Instances(Revised):
    instances: list[Json]


@tool(Instances, "read", positional=["return_properties"])
def find_instances(call: Call, args: FindInstances) -> Flow[Json]:
    """Find the instances whose properties equal the selector's."""
    settings = call.store.settings
    nesting, room = settings.max_nesting + 1, settings.max_op_payload_bytes
    try:
        encode(args.selector, nesting, room)
    except ValueFault as fault:
        raise fault.refusal("selector") from None
    names = args.return_properties
    asked = _starts_of_paths(names or ())
    request: Message = {
        "verb": "find",
        "selector": [],
        "keys": _keys(call, [*_TYPES, *names, *asked.values()], "returnProperties")
        if names
        else None,
    }
    for name, value in args.selector.items():
        if name not in ("id", "parentId"):
            request["selector"] += (quote_text(name), encode(value, nesting, room))
        elif isinstance(value, str):
            request["componentId" if name == "id" else name] = value
        else:
            field = f"selector.{name}"
            raise Refused("invalid-arguments", f"{field}: must be text.", field=field)
    reply = yield from _read(call, request)
    found = reply["found"]
    if asked:
        _refuse_paths(asked, found, "returnProperties")
    if not found and (starts := _starts_of_paths(args.selector)):
        keys = _keys(call, [*starts, *starts.values()], "selector")
        everything = yield from _read(call, {"verb": "find", "selector": [], "keys": keys})
        _refuse_paths(starts, everything["found"], "selector")
    if names:
        instances = [
            {**_named(each, ["id", *_TYPES]), "properties": _named(each, names)} for each in found
        ]
    else:
        instances = [{"id": each[0], **properties_of(each[2])} for each in found]
    return {"ok": True, "instances": instances, "revision": reply["revision"]}
