// Removed subtrees, alive but out of sight, for as long as an undo or a redo may want them.

import { describeInstance, NEVER_SHOWN } from "./describe.mjs";
import { onceDrawn, willDestroy } from "./drawing.mjs";
import { holdsInstance, WIRING } from "./properties.mjs";
import { componentsIn, GIVEN, KEPT, keptRoots, NOWHERE } from "./tree.mjs";
import { isInstance, isPlain, isSame, mapValues, Refusal, without } from "./values.mjs";

/**
 * @type {Map<string, {described: Tree, config: Values}>} Of the page's own destroyed components.
 */
const remains = new Map();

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

/** @param {Instance} root */
function destroyKept(root) {
  const components = componentsIn(root);
  const stores = components.flatMap(ownStore);
  for (const component of components) {
    willDestroy(component);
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
  for (const root of roots) root.isDestroyed ? forgetIds(root) : destroyKept(root);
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
