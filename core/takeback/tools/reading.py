"""Tools that read the tree."""

from takeback.errors import Refused
from takeback.model import arguments
from takeback.model.flat import properties_of, unflatten
from takeback.model.values import Json, ValueFault, encode, quote_text, too_large
from takeback.store.context import Call
from takeback.store.flow import Flow
from takeback.store.scripts import Message, is_releasing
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


def get_component_tree(call: Call, args: arguments.GetComponentTree) -> Flow[Json]:
    depth = args.depth if args.depth and args.depth > 0 else None
    request = {"verb": "tree", "rootId": args.root_id, "depth": depth, "lean": args.lean}
    return {"ok": True, "tree": unflatten((yield from _read(call, request))["nodes"])}


def get_instance_properties(call: Call, args: arguments.GetInstanceProperties) -> Flow[Json]:
    request = {
        "verb": "properties",
        "componentId": args.id,
        "keys": _keys(call, args.properties, "properties"),
    }
    reply = yield from _read(call, request)
    return {"ok": True, "properties": _named(reply["found"], args.properties)}


def find_instances(call: Call, args: arguments.FindInstances) -> Flow[Json]:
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
