// Where instances are. A tab container's children are its cards, not its bar, strip and body.

import { isInstance, Refusal } from "./values.mjs";

// Plain fields that Takeback leaves on instances. They outlast a gateway, and this module.
/** The config that an instance was made from. False on one of the page's own that was moved. */
export const GIVEN = "takebackGiven";
/** For each property that descriptions pass over, its value before Takeback first set it. */
export const BASELINE = "takebackBaseline";
/** On the root of a removed subtree: its token, and what it takes to show it again. */
export const KEPT = "takebackKept";
/** The `parentId` of removed subtrees. No component has this id. */
export const NOWHERE = "takeback-kept";
export const BODY = "document.body";

/** @type {Map<string, Instance>} The id of each instance in a removed subtree, with its root. */
export const keptRoots = new Map();

/** @param {string} id @returns {Instance | undefined} */
export function lookUp(id) {
  return keptRoots.has(id) ? undefined : (Neo.get(id) ?? undefined);
}

/** @param {string} id */
export function mustFind(id) {
  const instance = lookUp(id);
  if (instance) return instance;
  throw new Refusal("unresolvable-target", `The page has no ${id}.`, { componentId: id });
}

/** @returns {Instance[]} */
export function liveComponents() {
  return Neo.manager.Component.items.filter((/** @type {Instance} */ c) => !keptRoots.has(c.id));
}

/** @param {Instance} root @returns {Instance[]} */
export function componentsIn(root) {
  return root.isAbstractComponent ? [root, ...Neo.manager.Component.getChildComponents(root)] : [];
}

/** @param {unknown} group */
export function checkedRadios(group) {
  return liveComponents().filter(
    (each) => each.ntype === "radiofield" && each.name === group && each.checked,
  );
}

/** @returns {Instance | undefined} */
export function mainView() {
  return /** @type {any[]} */ (Object.values(Neo.apps))[0]?.mainView;
}

/** @param {Instance} store @returns {Instance[]} */
export function usersOf(store) {
  return liveComponents().filter((component) => component.store === store);
}

/**
 * The container whose `items` are an instance's children.
 * @param {Instance} instance @returns {Instance | undefined}
 */
export function holderOf(instance) {
  if (instance.hasNtype?.("tab-container")) return instance.getCardContainer();
  return instance.hasNtype?.("container") ? instance : undefined;
}

/**
 * A card that has not been loaded yet is a plain config.
 * @param {Instance} instance @returns {Instance[]}
 */
export function childrenOf(instance) {
  return holderOf(instance)?.items ?? [];
}

/** @param {Instance} instance */
export function childIds(instance) {
  return childrenOf(instance).map((child, index) => child.id ?? `${instance.id}/items.${index}`);
}

/**
 * The instance whose lock covers this one.
 * @param {Instance} instance @returns {Instance | undefined}
 */
function ownerOf(instance) {
  const parent = instance.isAbstractComponent && instance.parent;
  if (parent) {
    const above = parent.parent;
    return above?.bodyContainerId && above.bodyContainerId === parent.id ? above : parent;
  }
  if (instance.isStore) {
    // One that several components show has no owner: a write to it reaches them all.
    const users = instance[GIVEN] ? [] : usersOf(instance);
    const outermost = users.filter((user) => !users.some((up) => user.getParents().includes(up)));
    return outermost.length === 1 && !outermost[0].bind?.store ? outermost[0] : undefined;
  }
  if (instance.hasNtype?.("filter") || instance.hasNtype?.("sorter")) {
    /** @type {Instance[]} */
    const stores = Neo.manager.Store?.items ?? [];
    return stores.find((store) => [...store.filters, ...store.sorters].includes(instance));
  }
  const links = ["container", "component", "owner", "field", "view", "parent"];
  return links.map((name) => instance[name]).find((to) => isInstance(to) && to.isAbstractComponent);
}

/**
 * Ids from the root down to the instance.
 * @param {Instance} instance
 * @param {Map<Instance, string[]>} [known] Those found so far, while nothing has moved.
 * @returns {string[]}
 */
export function pathOf(instance, known = new Map()) {
  let path = known.get(instance);
  if (!path) {
    known.set(instance, []); // owners may form a circle
    const owner = ownerOf(instance);
    path = [...(owner ? pathOf(owner, known) : []), instance.id];
    known.set(instance, path);
  }
  return path;
}

/**
 * Refuses what cannot be taken out of its place.
 * @param {Instance} instance
 */
export function placeOf(instance) {
  const parent = ownerOf(instance);
  if (parent) {
    const index = childrenOf(parent).indexOf(instance);
    if (index >= 0) return { parent, index };
  } else if (instance[GIVEN] || (instance.isAbstractComponent && instance !== mainView())) {
    return { parent, index: 0 };
  }
  const whole = parent?.id ?? "the page";
  throw new Refusal("invalid-arguments", `${instance.id} is a fixed part of ${whole}.`);
}

/** @param {string} id */
export function mustFindContainer(id) {
  const parent = mustFind(id);
  if (!holderOf(parent)) {
    throw new Refusal("invalid-arguments", `parentId: ${id} is not a container.`);
  }
  if (parent.parent?.bodyContainerId === id) {
    throw new Refusal("invalid-arguments", "parentId: name the tab container, not its body.");
  }
  return parent;
}
