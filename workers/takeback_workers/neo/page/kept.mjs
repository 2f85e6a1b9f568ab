// Removed subtrees, alive but out of sight, for as long as an undo or a redo may want them.

import { describeInstance, NEVER_SHOWN } from "./describe.mjs";
import { onceDrawn, willDestroy } from "./drawing.mjs";
import { componentsIn, GIVEN, KEPT, keptRoots, lookUp, NOWHERE } from "./tree.mjs";
import {
  holdsInstance,
  isInstance,
  isPlain,
  isSame,
  mapValues,
  Refusal,
  WIRING,
  without,
} from "./values.mjs";

/**
 * @type {Map<string, {described: Tree, config: Values}>} Of the page's own destroyed components.
 */
const remains = new Map();
/**
 * @type {Map<Instance, {ids: string[], putBack: () => void}>} The kept subtrees whose ids the
 * running batch has given to others.
 */
const displaced = new Map();

/**
 * The store that a component's config made. A grid does not destroy its own.
 * @param {Instance} component @returns {Instance[]}
 */
function ownStore(component) {
  const isOwn = isPlain(component[GIVEN]?.store) && isInstance(component.store);
  return isOwn ? [component.store, component.store.allItems].filter(Boolean) : [];
}

/** @param {Instance} root @returns {Instance[]} */
function instancesIn(root) {
  const parts = componentsIn(root).flatMap((each) => [
    ...[each, each.layout, each.controller, each.stateProvider, each.triggers, each.plugins].flat(),
    ...ownStore(each),
  ]);
  return [root, root.allItems, ...parts].filter(isInstance);
}

/** @param {Instance} root Detached already. @param {Values} note Its `token` may be null. */
export function keep(root, note) {
  root[KEPT] = { kept: true, ...note };
  for (const { id } of instancesIn(root)) keptRoots.set(id, root);
}

/** @param {Instance} root @returns {Values} Its note. */
export function unkeep(root) {
  for (const { id } of instancesIn(root)) keptRoots.delete(id);
  const note = root[KEPT];
  delete root[KEPT];
  return note;
}

/** Take over what an earlier copy of this module has kept. */
export function findKept() {
  for (const root of Neo.manager.Instance.items) if (root[KEPT]) keep(root, root[KEPT]);
}

/** @param {(token: string | null) => boolean} isUnwanted */
export function discard(isUnwanted) {
  for (const root of new Set(keptRoots.values())) {
    const note = root[KEPT];
    if (!note)
      forgetIds(root); // the page has destroyed it
    else if (isUnwanted(note.token)) discardOnceDrawn(root);
  }
}

/** @param {Instance} root */
export function discardOnceDrawn(root) {
  const note = Object.assign(root[KEPT], { token: null });
  onceDrawn(root, () => root[KEPT] === note && destroyKept(root));
}

/** @param {Instance} root */
function forgetIds(root) {
  for (const [id, owner] of keptRoots) if (owner === root) keptRoots.delete(id);
}

/** @param {Instance} root @param {boolean} [wasDrawn] */
function destroyKept(root, wasDrawn = true) {
  const components = componentsIn(root);
  const stores = components.flatMap(ownStore);
  for (const component of components) {
    if (wasDrawn) willDestroy(component);
    if (!component[GIVEN]) saveRemains(component);
  }
  unkeep(root);
  root.destroy(false, true);
  for (const store of stores) if (!store.isDestroyed) store.destroy();
}

/**
 * Note what a description cannot carry, such as bindings and handlers.
 * @param {Instance} component
 */
function saveRemains(component) {
  const { bind, handler, originalConfig, stateProvider } = component;
  const config = without({ ...originalConfig, bind }, [
    ...WIRING,
    ...NEVER_SHOWN,
    "parentComponent",
  ]);
  if (typeof handler === "function") config.handler = handler;
  if (stateProvider)
    config.stateProvider = without(stateProvider.originalConfig, [...WIRING, "component"]);
  remains.set(component.id, {
    described: describeInstance(component),
    config: mapValues(config, (value) => (holdsInstance(value) ? undefined : (value ?? undefined))),
  });
}

/**
 * What else the destroyed component that this describes was made from.
 * @param {Tree} node
 */
export function remainsOf(node) {
  const found = remains.get(node.id);
  const isIt = found && isSame(without(found.described, NEVER_SHOWN), without(node, NEVER_SHOWN));
  return isIt && found.described.className === node.className ? found.config : {};
}

/**
 * Free the ids that kept subtrees hold. Should one be wanted again, it is rebuilt.
 * @param {string[]} ids
 */
export function makeRoom(ids) {
  const roots = new Set();
  for (const id of ids) {
    const root = keptRoots.get(id);
    if (!root) continue;
    const isFromData = root[GIVEN] && componentsIn(root).every((each) => each[GIVEN] !== false);
    if (root[KEPT]?.token && !isFromData) {
      throw new Refusal(
        "duplicate-id",
        `The id ${id} belongs to a removed component of the page's own, which an undo may still` +
          " bring back alive. Use another id, or discard the transaction that removed it.",
        { componentId: id },
      );
    }
    roots.add(root);
  }
  for (const root of roots) root.isDestroyed ? forgetIds(root) : displace(root);
}

/**
 * Take whatever has these ids out of Neo.mjs's registries, so that others can have the ids.
 * @param {string[]} ids @returns {() => void} Puts it back.
 */
function vacate(ids) {
  const { Component, DomEvent, Instance, Store } = Neo.manager;
  /** @type {(() => void)[]} */
  const returns = [];
  for (const id of ids) {
    for (const manager of [Instance, Component, Store].filter((each) => each?.has(id))) {
      const instance = manager.map.get(id);
      manager.remove(id);
      returns.push(() => manager.push(instance));
    }
    for (const map of [keptRoots, Component.childMap, Component.wrapperNodes]) {
      const value = map.get(id);
      if (map.delete(id)) returns.push(() => map.set(id, value));
    }
    const listeners = DomEvent.items[id];
    delete DomEvent.items[id];
    if (listeners) returns.push(() => Object.assign(DomEvent.items, { [id]: listeners }));
  }
  return () => {
    for (const putBack of returns) putBack();
  };
}

/** @param {Instance} root Kept. It is destroyed only once the batch has succeeded. */
function displace(root) {
  const instances = instancesIn(root);
  for (const bound of instances.filter((each) => each.bind)) {
    bound.isDestroying = true; // this ends its bindings, which would write to the id's next owner
    bound.isDestroying = false;
  }
  const ids = instances.flatMap(({ id, vdom }) => [id, vdom?.id ?? id]);
  displaced.set(root, { ids, putBack: vacate(ids) });
}

/**
 * While a batch is rolled back: give kept subtrees their ids again, latest first.
 * @param {(root: Instance) => boolean} isWanted
 */
export function reinstate(isWanted) {
  for (const [root, { ids, putBack }] of [...displaced].reverse()) {
    if (!isWanted(root) || ids.some(lookUp)) continue;
    for (const usurper of new Set(ids.map((id) => keptRoots.get(id))))
      if (usurper) destroyKept(usurper, false);
    displaced.delete(root);
    putBack();
    for (const each of componentsIn(root)) each.getStateProvider()?.createBindings(each);
  }
}

/** At the end of a batch. A `destroy` unregisters by id, so the new owners step aside for it. */
export function destroyDisplaced() {
  for (const [root, { ids, putBack }] of displaced) {
    displaced.delete(root);
    const putOwnersBack = vacate(ids);
    putBack();
    try {
      destroyKept(root);
    } catch (error) {
      console.error(`Takeback could not destroy ${root.id}`, error);
    }
    vacate(ids);
    putOwnersBack();
  }
}

const KINDS_BY_PARAMETER = {
  id: "Instance",
  storeId: "Store",
  providerId: "StateProvider",
  componentId: "Component",
  componentIds: "Component",
  rootId: "Component",
  dashboardId: "Component",
};

/**
 * Run one of the page's own tools as if removed subtrees were gone.
 * @param {string} method @param {Values} params @param {() => Promise<any>} run
 */
export async function withoutKept(method, params, run) {
  const hidden = new Set([...keptRoots.keys(), NOWHERE]); // some may be gone before the answer
  for (const [name, kind] of Object.entries(KINDS_BY_PARAMETER)) {
    const id = [params?.[name]].flat().find((each) => hidden.has(each));
    if (id && method === "get_component_tree") return { tree: null };
    if (id) throw new Error(`${kind} not found: ${id}`);
  }
  const result = await run();
  for (const name of ["instances", "components", "stores"]) {
    if (Array.isArray(result?.[name]))
      result[name] = result[name].filter((each) => !hidden.has(each?.id));
  }
  if (isPlain(result?.byComponent)) result.byComponent = without(result.byComponent, hidden);
  return result;
}
