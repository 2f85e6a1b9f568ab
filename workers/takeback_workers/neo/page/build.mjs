// Build instances from an agent's config, or from a description of some that have gone.

import { AS_BUILT, describeInstance, VOLATILE } from "./describe.mjs";
import { makeRoom, remainsOf } from "./kept.mjs";
import { writeProperties } from "./properties.mjs";
import { BASELINE, childrenOf, GIVEN, KEPT, lookUp, mainView } from "./tree.mjs";
import { decode, isInstance, isPlain, isSame, mapValues, Refusal, without } from "./values.mjs";

/** A field's `toJSON` has the last two, so copied trees do. One is a getter, the other a method. */
const NOT_CONFIGS = [AS_BUILT, BASELINE, GIVEN, KEPT, "items", "isDirty", "isValid"];

/** @param {Tree} tree @returns {Tree[]} */
export function nodesIn(tree) {
  return [tree, ...(tree.items ?? []).filter(isPlain).flatMap(nodesIn)];
}

/**
 * Those of components in other configs, such as a panel's `headers`.
 * @param {unknown} value @returns {string[]}
 */
function nestedIds(value) {
  if (Array.isArray(value)) return value.flatMap(nestedIds);
  if (!isPlain(value)) return [];
  const isNamed = typeof value.id === "string" && (value.ntype || value.className);
  return [...(isNamed ? [value.id] : []), ...nestedIds(Object.values(without(value, ["data"])))];
}

/**
 * Checks that the tree can be built, and frees its ids.
 * @param {Tree} tree
 */
export function claimIds(tree) {
  const ids = nodesIn(tree).flatMap((node) => {
    for (const name of ["parentComponent", "__proto__"].filter((each) =>
      Object.hasOwn(node, each),
    )) {
      throw new Refusal("invalid-arguments", `config.${name}: a page sets this itself.`);
    }
    const named = typeof node.store?.id === "string" ? [node.store.id] : [];
    return [node.id, ...named, ...nestedIds(Object.values(without(node, ["items", "data"])))];
  });
  for (const id of ids.filter(lookUp)) {
    throw new Refusal("duplicate-id", `The id ${id} is in use in the page.`, { componentId: id });
  }
  makeRoom(ids);
  return ids;
}

/** @param {Tree} node @param {boolean} withItems @returns {Values} */
function configOf(node, withItems) {
  const data = without(node, NOT_CONFIGS);
  const remains = remainsOf(node);
  const config = { ...remains, ...decode(data) };
  if (remains.stateProvider)
    config.stateProvider = { ...remains.stateProvider, ...config.stateProvider };
  config[GIVEN] = without(data, ["id", "ntype", "className"]);
  if (withItems && node.items) {
    config.items = node.items.map((item) => (isPlain(item) ? configOf(item, true) : item));
  }
  return config;
}

/**
 * A window's id is new after every reload, so an archive's is that of a window that has gone.
 * @param {Values} config
 */
function inALiveWindow(config) {
  const type = Neo.ns(config.className ?? Neo.ntypeMap[config.ntype] ?? "");
  const view = mainView();
  if (!view || Neo.apps[config.windowId]) return config;
  const needsOne = "windowId" in config || type?.prototype?.isAbstractComponent;
  return needsOne ? { ...config, appName: view.appName, windowId: view.windowId } : config;
}

/**
 * @param {Instance | undefined} parent
 * @param {number} index
 * @param {Tree} tree
 * @returns {Instance}
 */
export function build(parent, index, tree) {
  const isDescribed = nodesIn(tree).some((node) => node[AS_BUILT]);
  const config = configOf(tree, !isDescribed);
  if (parent) parent.insert(index, config);
  else if (config.className) Neo.create(inALiveWindow(without(config, ["ntype"])));
  else Neo.ntype(inALiveWindow(config));
  const instance = Neo.get(tree.id);
  if (isDescribed) fill(instance, tree);
  return instance;
}

/**
 * Give a new component the described children, adopting the parts that it made for itself. Those
 * are worth more than copies: it refers to them, and they have their handlers.
 * @param {Instance} component @param {Tree} tree
 */
function fill(component, tree) {
  const parts = childrenOf(component).filter(isInstance);
  (tree.items ?? []).forEach((item, index) => {
    const part = parts[0]?.className === item.className ? parts.shift() : undefined;
    if (part) adopt(part, item);
    else build(component, index, item);
  });
  if (tree[AS_BUILT]) for (const part of parts) component.remove(part);
}

/** @param {Instance} part @param {Tree} described */
function adopt(part, described) {
  const now = describeInstance(part);
  const wanted = without(described, ["id", ...NOT_CONFIGS, ...VOLATILE]);
  writeProperties(
    part,
    mapValues(wanted, (value, name) => (isSame(now[name], value) ? undefined : value)),
  );
  fill(part, described);
}

/**
 * A constructor that throws leaves its instance registered, and its id taken.
 * @param {Instance | undefined} parent @param {string[]} ids
 */
export function clearAway(parent, ids) {
  const root = Neo.get(ids[0]);
  if (parent && childrenOf(parent).includes(root)) parent.remove(root, false);
  for (const id of ids.toReversed()) {
    const instance = Neo.get(id);
    try {
      instance?.destroy(false, true);
    } catch {
      instance.afterSetId(null, id); // too little of it was built to be destroyed
    }
  }
}
