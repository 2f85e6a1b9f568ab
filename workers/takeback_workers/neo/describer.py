"""Describe a live subtree as data.

A description is compared before a subtree vanishes, and is rebuilt from when none was kept. So it
holds each config that differs from its class's default, and nothing that changes by itself: not
what Neo.mjs derives, and not what follows the focus, the scroll position or the theme.
"""

import asyncio
from typing import Any

from takeback.internal import Tree
from takeback_workers.neo.frames import Json
from takeback_workers.neo.instances import Instances, NeoClass
from takeback_workers.neo.link import PageError
from takeback_workers.neo.values import (
    BASELINE,
    FUNCTION,
    GIVEN,
    HOLDS_CODE,
    holds_instance,
    paths_to_read,
    value_of,
)

AS_BUILT = "itemsAsBuilt"
"""Marks a container whose `items` may include parts that its class makes for itself."""
PLAIN_CONTAINER = "Neo.container.Base"

NEVER_SHOWN = {
    *("id", "className", "ntype", "items", "parentId", "parentIndex", "appName", "windowId"),
    # A panel turns these into items, which are described in their place.
    *("headers", "headerDefaults", "containerConfig"),
    AS_BUILT,
}
# Shown as they were given at creation, or as Takeback has set them since.
VOLATILE = {
    *HOLDS_CODE,
    *("module", "remote", "isConstructed", "isDestroying", "isReady", "parentComponent"),
    *("mounted", "hasBeenMounted", "vdom", "vnode", "vnodeInitialized", "isVnodeInitializing"),
    *("isVdomUpdating", "needsVdomUpdate", "silentVdomUpdate", "updateDepth", "isLoading"),
    *("wrapperCls", "wrapperStyle", "theme", "containsFocus", "activeIndex"),
    *("controller", "stateProvider", "data", "keys", "plugins", "dropZone", "sortZone"),
    *("dragListenersAdded", "isDragging", "offsetHeight", "offsetWidth", "offscreenRegistered"),
    "transitionTimeouts",
    *("handlerScope", "selectionModel", "store", "model", "pipeline", "columns"),
    # Fields
    *("inputValue", "isTouched", "error", "triggers", "centerBorderElWidth", "clientRects"),
    *("picker", "pickerIsMounted", "list", "lastManualInput", "activeRecordId"),
    *("formGroup", "hasLabelClickListener", "itemsDisabledMap"),
    # Lists, grids and stores
    *("focusIndex", "scrollLeft", "scrollTop", "isScrolling", "availableHeight", "availableRows"),
    *("availableWidth", "containerWidth", "columnPositions", "mountedColumns", "mountedRows"),
    *("visibleColumns", "visibleRows", "startIndex", "isSorted", "count", "totalCount"),
    *("allItems", "map", "internalIdMap", "filters", "isLoaded", "keyPropertyIndex"),
    *("sortDirections", "sortProperties", "centerWidth", "endWidth", "startWidth", "cellPoolSize"),
    *("recordVnodeMap", "scrollbarsCssApplied", "selectedIndex", "headerlessSelectedIndex"),
    *("silentSelect", "containerId", "dragZone", "itemTagName"),
}
# No class declares these: a layout or a container reads them from its children.
FOR_THE_PARENT = ("flex", "dock", "header")
MOST_RECORDS_OF_A_PAGES_STORE = 1000
FRAMES_IN_FLIGHT = 64


def watched(name: str, neo_class: NeoClass) -> bool:
    """Whether descriptions of this class show the property's live value as a matter of course."""
    declared = name in neo_class.defaults or name in FOR_THE_PARENT
    return declared and not (name in VOLATILE or name in NEVER_SHOWN or name.startswith("_"))


class Describer:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._window = asyncio.Semaphore(FRAMES_IN_FLIGHT)

    async def tree(self, instance_id: str, class_name: str, depth: int | None, lean: bool) -> Tree:
        neo_class = await self._instances.class_named(class_name)
        node = _identity(instance_id, class_name, neo_class)
        async with self._window:
            if not lean:
                node |= await self._properties(instance_id, neo_class)
            at = None if depth == 1 else neo_class.children_at
            children = await self._instances.children(instance_id, at)
        if at == "items" and class_name != PLAIN_CONTAINER and not lean:
            node[AS_BUILT] = True
        below = None if depth is None else depth - 1
        items = [self.tree(id_, name, below, lean) for id_, name in children if name]
        if items:
            node["items"] = await asyncio.gather(*items)
        return node

    async def instance(self, instance_id: str, class_name: str) -> Json:
        """One instance, with the configs that are at their default as well."""
        neo_class = await self._instances.class_named(class_name)
        async with self._window:
            properties = await self._properties(instance_id, neo_class, every=True)
        return _identity(instance_id, class_name, neo_class) | properties

    async def _properties(self, instance_id: str, neo_class: NeoClass, every: bool = False) -> Json:
        names = [
            each for each in (*neo_class.defaults, *FOR_THE_PARENT) if watched(each, neo_class)
        ]
        probes = [GIVEN, BASELINE, "baseCls", "store.isStore", "bind.store.constructor.name"]
        read = await self._read(instance_id, paths_to_read([*names, *probes]))
        given = read.get(GIVEN) or {}
        baseline = read.get(BASELINE) or {}
        undeclared = [each for each in given if each not in VOLATILE and each not in names]
        if others := [*undeclared, *baseline]:
            read |= await self._read(instance_id, others)

        shown = {name: value for name, value in given.items() if name in VOLATILE}
        for name in (*names, *others):
            value = value_of(name, read)
            if name not in read or holds_instance(value):
                if name in given:  # now a function or an instance, made from this
                    shown[name] = given[name]
            elif name in baseline and name not in undeclared:
                if value != baseline[name]:
                    shown[name] = value
            elif every or not _is_usual(name, value, neo_class, read):
                shown[name] = value

        if "store" in neo_class.ntypes:
            shown |= await self._store(instance_id, "", limit=None)
        elif read.get("store.isStore") and "bind.store.constructor.name" not in read:
            limit = None if "store" in given else MOST_RECORDS_OF_A_PAGES_STORE
            config = given["store"] if isinstance(given.get("store"), dict) else {}
            shown["store"] = config | await self._store(instance_id, "store.", limit)
        return {name: value for name, value in shown.items() if name not in NEVER_SHOWN}

    async def _store(self, instance_id: str, at: str, limit: int | None) -> Json:
        """A store's class, model and records. Records that it loads by itself are left out."""
        names = (
            "className",
            "keyProperty",
            "model",
            "count",
            "url",
            "api",
            "pipeline.connection.id",
        )
        paths = [at + name for name in (*names, "allItems.count")]
        read = await self._instances.read(instance_id, paths)
        store = {path.removeprefix(at): value for path, value in read.items()}
        config = {"className": store["className"], "keyProperty": store["keyProperty"]}
        if model := store.get("model"):
            own_class = model["className"] != "Neo.data.Model"
            wanted = ("className",) if own_class else ("fields", "keyProperty")
            config["model"] = _without_functions({name: model[name] for name in wanted})
        loads = store.get("url") or store.get("api") or store.get("pipeline.connection.id")
        if not loads and (limit is None or store.get("allItems.count", store["count"]) <= limit):
            records = at + ("allItems.items" if "allItems.count" in store else "items")
            config["data"] = (await self._instances.read(instance_id, [records]))[records]
        return config

    async def _read(self, instance_id: str, paths: list[str]) -> Json:
        """Leaves out what the page cannot send, such as a value with a cycle."""
        try:
            return await self._instances.read(instance_id, paths)
        except PageError:
            await self._instances.read(instance_id, [])  # raises if the instance has gone
        replies = [await each for each in [self._instances.get(instance_id, [p]) for p in paths]]
        reads = [reply["result"]["properties"] for reply in replies if "result" in reply]
        return {name: value for read in reads for name, value in read.items()}


def _identity(instance_id: str, class_name: str, neo_class: NeoClass) -> Json:
    return {"id": instance_id, "ntype": neo_class.ntypes[0], "className": class_name}


def _is_usual(name: str, value: Any, neo_class: NeoClass, read: Json) -> bool:
    if name == "cls":
        return {*(value or ())} <= {*(read.get("baseCls") or ())}
    if name.endswith("Id") and isinstance(value, str) and value.startswith("neo-"):
        return True  # generated, for one of the component's parts
    default = neo_class.defaults.get(name)
    if default is None and name in ("style", "itemDefaults"):
        return not value
    return bool(value == _without_functions(default))


def _without_functions(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_functions(each) for key, each in value.items() if each != FUNCTION}
    return [*map(_without_functions, value)] if isinstance(value, list) else value
