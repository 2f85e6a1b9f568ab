"""Tools that read the tree."""

import json
import marshal

from pydantic import ConfigDict, Field, NonNegativeInt, TypeAdapter, ValidationError

from takeback.errors import Refused
from takeback.model.answers import Revised
from takeback.model.arguments import Arguments, Id, Names, Object
from takeback.model.collector import collector_paused
from takeback.model.conflicts import PATH_ADVICE
from takeback.model.flat import Nodes, properties_of
from takeback.model.names import writer_of
from takeback.model.points import At
from takeback.model.refusals import invalid
from takeback.model.shapes import Shape, shown_properties, to_config, to_document, to_outline
from takeback.model.shapes.shape import ENVELOPE
from takeback.model.values import Json, ValueFault, encode, quote_text, starts_of_paths, too_large
from takeback.store.context import Call, ShapeChanged
from takeback.store.flow import Flow
from takeback.store.scripts import Message
from takeback.tools.declaration import tool
from takeback.tools.routing import read_tree
from takeback.tools.timeline import read_at

_CURSOR = TypeAdapter(tuple[NonNegativeInt, str, str], config=ConfigDict(defer_build=True))


def _keys(call: Call, names: list[str], field: str) -> list[str]:
    if sum(map(len, names)) > call.store.settings.max_op_payload_bytes:
        raise too_large().refusal(field)
    return list(map(quote_text, dict.fromkeys(names)))


def _read(call: Call, request: Message) -> Flow[Message]:
    reply = yield from read_tree(call.store, call.keyspace, {**request, "writer": call.writer})
    call.learn_shape(reply)
    return reply


def _refuse_paths(starts: dict[str, str], found: list[list[str]], field: str) -> None:
    """Finding nothing under such a name would look as if the value were absent."""
    components = [properties_of(lines) for _, _, lines in found]
    for name, start in starts.items():
        leads_into = any(isinstance(each.get(start), dict | list) for each in components)
        if leads_into and not any(name in each for each in components):
            message = f"{field}: no property is called {name!r}. {PATH_ADVICE}"
            raise Refused("invalid-arguments", message, field=field)


def _named(found: list[str], names: list[str], shape: Shape) -> Json:
    component_id, parent_id, lines = found
    place = {"id": component_id, "parentId": parent_id} if parent_id else {"id": component_id}
    properties = shown_properties(properties_of(lines), shape) | place | {shape.id: component_id}
    return {name: properties[name] for name in names if name in properties}


def _whole(found: list[str], shape: Shape) -> Json:
    component_id, _, lines = found
    properties = shown_properties(properties_of(lines), shape)
    if shape.flat:
        properties.pop(ENVELOPE, None)
    return {"id": component_id, **properties} | {"id": component_id}


class GetComponentTree(Arguments):
    root_id: Id | None = None
    depth: int | None = Field(
        default=None, ge=-1, le=2**31, description="Levels: 1 is the root alone. Default: all."
    )
    lean: bool = Field(default=True, description="Ids and types only.")
    nested: bool = Field(default=False, description="As a config, whatever the app's shape.")
    at: At = None


class ComponentTree(Revised):
    tree: Json
    shape: str | Json = "neo"
    slots: list[str] = Field(default=["items"], description="Where its components keep children.")


def _shown(nodes: Nodes, shape: Shape, args: GetComponentTree, depth: int | None) -> Json:
    if args.lean:
        return to_outline(nodes, shape)
    if args.nested:
        return to_config(nodes, shape)
    return to_document(nodes, shape, levels=depth, whole=not args.root_id)


@tool(ComponentTree, "read", positional=["root_id", "depth", "lean"])
def get_component_tree(call: Call, args: GetComponentTree) -> Flow[Json]:
    """Read the tree: ids and types, or with lean false the whole document."""
    depth = args.depth if args.depth and args.depth > 0 else None
    request: Message = {"verb": "tree", "rootId": args.root_id, "depth": depth, "lean": args.lean}
    key = (call.keyspace.name, args.root_id, depth, args.lean, args.nested)
    version, frozen = call.store.documents.get(key) or (None, b"")
    request["known"] = version
    reply = yield from (read_at(call, args.at, request) if args.at else _read(call, request))
    with collector_paused():
        # Thawing is the quickest way to a new tree, which its caller is free to change.
        tree = (
            marshal.loads(frozen)
            if "isKnown" in reply
            else _shown(reply["nodes"], call.shape, args, depth)
        )
    if "version" in reply:
        frozen = marshal.dumps(tree)
        call.store.documents.put(key, (reply["version"], frozen), len(frozen))
    answer = {"ok": True, "tree": tree, "revision": reply["revision"]}
    return (
        answer
        if call.shape.plain
        else {**answer, "shape": call.shape.declared, "slots": list(call.shape.slots)}
    )


class GetInstanceProperties(Arguments):
    id: Id
    properties: Names
    authors: bool = Field(default=False, description="Add who wrote each of them.")
    at: At = None


class Properties(Revised):
    properties: Json
    authors: Json | None = None


@tool(Properties, "read")
def get_instance_properties(call: Call, args: GetInstanceProperties) -> Flow[Json]:
    """Read named properties. Absent ones are left out."""
    starts = starts_of_paths(args.properties)
    request = {
        "verb": "properties",
        "componentId": args.id,
        "keys": _keys(call, [*args.properties, *starts.values()], "properties"),
    }
    if args.at and args.authors:
        raise invalid("authors", "are known only for the present. list_history has earlier ones")
    reply = yield from (read_at(call, args.at, request) if args.at else _read(call, request))
    if starts:
        _refuse_paths(starts, [reply["found"]], "properties")
    properties = _named(reply["found"], args.properties, call.shape)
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
    limit: int | None = Field(default=None, ge=1, le=2**31, description="Page size.")
    cursor: str | None = Field(
        default=None, max_length=10_000, description="From the previous page."
    )


class Instances(Revised):
    instances: list[Json]
    cursor: str | None = Field(default=None, description="Set if there is another page.")


def _page(found: list[list[str]], args: FindInstances) -> tuple[list[list[str]], str | None]:
    """A cursor names the instances on both sides of the page's end, and one of them is enough.

    So the caller may change or remove all that a page has, and no instance is passed over.
    """
    start = 0 if args.cursor is None else _start_of_page(found, args.cursor)
    end = start + (args.limit or len(found))
    if end >= len(found):
        return found[start:], None
    return found[start:end], json.dumps([end, found[end][0], found[end - 1][0]])


def _start_of_page(found: list[list[str]], cursor: str) -> int:
    try:
        number, following, previous = _CURSOR.validate_json(cursor)
    except ValidationError:
        message = "cursor: must be the cursor of an earlier page."
        raise Refused("invalid-arguments", message, field="cursor") from None
    if number < len(found) and found[number][0] == following:
        return number
    numbers = {each[0]: number for number, each in enumerate(found)}
    if following not in numbers and previous not in numbers:
        message = "cursor: the instances around it no longer match. Search again without a cursor."
        raise Refused("invalid-arguments", message, field="cursor")
    return numbers[following] if following in numbers else numbers[previous] + 1


@tool(Instances, "read", positional=["return_properties"])
def find_instances(call: Call, args: FindInstances) -> Flow[Json]:
    """Find the instances whose properties equal the selector's."""
    settings, shape = call.store.settings, call.shape
    nesting, room = settings.max_nesting + 1, settings.max_op_payload_bytes
    try:
        encode(args.selector, nesting, room)
    except ValueFault as fault:
        raise fault.refusal("selector") from None
    names = args.return_properties
    asked = starts_of_paths(names or ())
    request: Message = {
        "verb": "find",
        "selector": [],
        "keys": _keys(call, [*shape.types, *names, *asked.values()], "returnProperties")
        if names
        else None,
    }
    for name, value in args.selector.items():
        if name not in ("id", "parentId", shape.id):
            request["selector"] += (quote_text(name), encode(value, nesting, room))
        elif isinstance(value, str):
            request[name if name == "parentId" else "componentId"] = value
        else:
            field = f"selector.{name}"
            raise Refused("invalid-arguments", f"{field}: must be text.", field=field)
    reply = yield from _read(call, request)
    if call.shape is not shape:
        raise ShapeChanged
    found = reply["found"]
    if asked:
        _refuse_paths(asked, found, "returnProperties")
    if not found and (starts := starts_of_paths(args.selector)):
        keys = _keys(call, [*starts, *starts.values()], "selector")
        everything = yield from _read(call, {"verb": "find", "selector": [], "keys": keys})
        _refuse_paths(starts, everything["found"], "selector")
    found, cursor = _page(found, args)
    with collector_paused():
        if names:
            instances = [
                {
                    **_named(each, ["id", *shape.types], shape),
                    "properties": _named(each, names, shape),
                }
                for each in found
            ]
        else:
            instances = [_whole(each, shape) for each in found]
    return {"ok": True, "instances": instances, "cursor": cursor, "revision": reply["revision"]}
