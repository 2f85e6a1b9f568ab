"""Tools that read the tree."""

from pydantic import Field

from takeback.errors import Refused
from takeback.model.answers import Answer
from takeback.model.arguments import Arguments, Id, Names, Object
from takeback.model.flat import properties_of, unflatten
from takeback.model.values import Json, ValueFault, encode, quote_text, too_large
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message, is_releasing
from takeback.tools.declaration import tool
from takeback.tools.routing import reach_tree

_TYPES = ("ntype", "className")


def _keys(call: Call, names: list[str], field: str) -> list[str]:
    if sum(map(len, names)) > call.store.settings.max_op_payload_bytes:
        raise too_large().refusal(field)
    return list(map(quote_text, dict.fromkeys(names)))


def _read(call: Call, request: Message) -> Flow[Message]:
    request = {**request, "writer": call.writer}
    while True:
        reply = yield from reach_tree(call.store, call.keyspace, "read", request)
        if not is_releasing(reply):
            return reply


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


class ComponentTree(Answer):
    tree: Json


@tool(ComponentTree, "read", positional=["root_id", "depth", "lean"])
def get_component_tree(call: Call, args: GetComponentTree) -> Flow[Json]:
    """Read the tree: ids and types, or with lean false every property."""
    depth = args.depth if args.depth and args.depth > 0 else None
    request = {"verb": "tree", "rootId": args.root_id, "depth": depth, "lean": args.lean}
    return {"ok": True, "tree": unflatten((yield from _read(call, request))["nodes"])}


class GetInstanceProperties(Arguments):
    id: Id
    properties: Names


class Properties(Answer):
    properties: Json


@tool(Properties, "read")
def get_instance_properties(call: Call, args: GetInstanceProperties) -> Flow[Json]:
    """Read named properties. Absent ones are left out."""
    request = {
        "verb": "properties",
        "componentId": args.id,
        "keys": _keys(call, args.properties, "properties"),
    }
    reply = yield from _read(call, request)
    return {"ok": True, "properties": _named(reply["found"], args.properties)}


class FindInstances(Arguments):
    selector: Object = Field(
        description="Properties that an instance must have, with their values."
    )
    return_properties: Names | None = None


class Instances(Answer):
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
    request: Message = {
        "verb": "find",
        "selector": [],
        "keys": _keys(call, [*_TYPES, *names], "returnProperties") if names else None,
    }
    for name, value in args.selector.items():
        if name not in ("id", "parentId"):
            request["selector"] += (quote_text(name), encode(value, nesting, room))
        elif isinstance(value, str):
            request["componentId" if name == "id" else name] = value
        else:
            field = f"selector.{name}"
            raise Refused("invalid-arguments", f"{field}: must be text.", field=field)
    found = (yield from _read(call, request))["found"]
    if names:
        instances = [
            {**_named(each, ["id", *_TYPES]), "properties": _named(each, names)} for each in found
        ]
    else:
        instances = [{"id": each[0], **properties_of(each[2])} for each in found]
    return {"ok": True, "instances": instances}
