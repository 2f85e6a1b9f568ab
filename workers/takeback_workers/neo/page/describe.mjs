// Describe a live subtree as data.
//
// A description is compared before a subtree vanishes, and is rebuilt from when none was kept. So
// it holds each config that differs from its class's default, and nothing that changes by itself:
// not what Neo.mjs derives or binds, and not what follows the focus, the scrolling or the theme.

import { accessTo, liveValue, PARTS_WITH_DATA } from "./properties.mjs";
import { storeConfig } from "./records.mjs";
import { BASELINE, childrenOf, GIVEN, holderOf } from "./tree.mjs";
import {
  dataOf,
  holdsInstance,
  isInstance,
  isPlain,
  isSame,
  mapValues,
  without,
} from "./values.mjs";

/** Marks a container whose `items` may include parts that its class makes for itself. */
export const AS_BUILT = "itemsAsBuilt";

export const NEVER_SHOWN = new Set([
  ...["id", "className", "ntype", "items", "parentId", "parentIndex", "appName", "windowId"],
  // A panel turns these into items, which are described in their place.
  ...["headers", "headerDefaults", "containerConfig", AS_BUILT],
]);
/** Shown as they were given at creation, or as Takeback has set them since. */
export const VOLATILE = new Set(
  `bind domListeners listeners module remote isConstructed isDestroying isReady parentComponent
  mounted hasBeenMounted vdom vnode vnodeInitialized isVnodeInitializing isVdomUpdating
  needsVdomUpdate silentVdomUpdate updateDepth isLoading wrapperCls wrapperStyle theme
  containsFocus activeIndex controller stateProvider data keys plugins dropZone sortZone
  dragListenersAdded isDragging offsetHeight offsetWidth offscreenRegistered transitionTimeouts
  handlerScope selectionModel store model pipeline columns

  inputValue isTouched error triggers centerBorderElWidth clientRects picker pickerIsMounted list
  lastManualInput activeRecordId formGroup hasLabelClickListener itemsDisabledMap

  focusIndex scrollLeft scrollTop isScrolling availableHeight availableRows availableWidth
  containerWidth columnPositions mountedColumns mountedRows visibleColumns visibleRows startIndex
  isSorted count totalCount allItems map internalIdMap filters isLoaded keyPropertyIndex
  sortDirections sortProperties centerWidth endWidth startWidth cellPoolSize recordVnodeMap
  scrollbarsCssApplied selectedIndex headerlessSelectedIndex silentSelect containerId dragZone
  itemTagName`.split(/\s+/),
);
/** No class declares these: a layout or a container reads them from its children. */
const FOR_THE_PARENT = ["flex", "dock", "header"];

/** @type {WeakMap<object, Map<string, Watched>>} */
const watchedByClass = new WeakMap();

/**
 * A config whose live value descriptions show.
 * @typedef {object} Watched
 * @property {unknown} usual Its class's default.
 * @property {((instance: Instance) => unknown) | undefined} peek The value as it is held, if
 *   reading gives just that. Neo.mjs's getters take most of a description's time.
 */

/** @param {Instance} instance @param {string} name @returns {Watched["peek"]} */
function peekAt(instance, name) {
  if (accessTo(instance, name) || `beforeGet${Neo.capitalize(name)}` in instance) return undefined;
  return instance.isConfig(name) ? (each) => each.getConfig(name).get() : (each) => each[name];
}

/** @param {Instance} instance */
function watchedOf(instance) {
  const type = /** @type {any} */ (instance.constructor);
  let watched = watchedByClass.get(type);
  if (!watched) {
    const names = [...Object.keys(type.config), ...FOR_THE_PARENT].filter(
      (name) => !(VOLATILE.has(name) || NEVER_SHOWN.has(name) || name.startsWith("_")),
    );
    if (instance.hasNtype("toast")) names.splice(names.indexOf("style"), 1); // it places itself
    watched = new Map(
      names.map((name) => [
        name,
        { usual: dataOf(type.config[name]) ?? null, peek: peekAt(instance, name) },
      ]),
    );
    watchedByClass.set(type, watched);
  }
  return watched;
}

/**
 * Make descriptions notice properties that they would pass over. Call it before they are set.
 * @param {Instance} instance @param {string[]} names
 */
export function watch(instance, names) {
  for (const name of names) {
    const isKnown = watchedOf(instance).has(name) || Object.hasOwn(instance[BASELINE] ?? {}, name);
    if (!(isKnown || name.includes("/"))) {
      const before = dataOf(liveValue(instance, name)) ?? null;
      instance[BASELINE] = { ...instance[BASELINE], [name]: before };
    }
  }
}

/** @param {Instance} instance @param {string} name @param {any} value */
function isUsual(instance, name, value) {
  if (name === "cls")
    return value.every((/** @type {string} */ c) => instance.baseCls?.includes(c));
  // Generated, for one of the component's parts.
  if (name.endsWith("Id") && typeof value === "string" && value.startsWith("neo-")) return true;
  const usual = watchedOf(instance).get(name)?.usual ?? null;
  const isEmpty = usual === null && ["style", "itemDefaults"].includes(name) && isSame(value, {});
  return isEmpty || isSame(value, usual);
}

/**
 * One instance, without its children.
 * @param {Instance} instance @param {boolean} [withDefaults]
 */
export function describeInstance(instance, withDefaults = false) {
  const given = instance[GIVEN] || {};
  const baseline = instance[BASELINE] ?? {};
  const watched = watchedOf(instance);
  const undeclared = Object.keys(given).filter((name) => !VOLATILE.has(name) && !watched.has(name));
  const shown = mapValues(given, (value, name) => (VOLATILE.has(name) ? value : undefined));
  const { bind } = instance;
  const names = [];
  for (const [name, { usual, peek }] of watched) {
    if (withDefaults || !peek || name in given || (peek(instance) ?? null) !== usual)
      names.push(name);
  }

  for (const name of [...names, ...undeclared, ...Object.keys(baseline)]) {
    const live = liveValue(instance, name);
    const isBound = bind?.[name] && !withDefaults;
    const value = isBound || holdsInstance(live) ? undefined : dataOf(live);
    if (value === undefined) {
      if (name in given) shown[name] = given[name]; // now a function or an instance, made from this
    } else if (name in baseline && !undeclared.includes(name)) {
      if (!isSame(value, baseline[name])) shown[name] = value;
    } else if (withDefaults || !isUsual(instance, name, value)) {
      shown[name] = value;
    }
  }

  if (instance.isStore) Object.assign(shown, storeConfig(instance, Infinity));
  for (const name of PARTS_WITH_DATA) {
    const part = isInstance(instance[name]) && liveValue(instance, name);
    if (isPlain(part)) shown[name] = part;
  }
  return { ...identityOf(instance), ...without(shown, NEVER_SHOWN) };
}

/** @param {Instance} instance @returns {Tree} */
function identityOf({ id, ntype, className }) {
  return { id, ntype, className };
}

/** @param {Instance} instance @param {number} [depth] @param {boolean} [lean] @returns {Tree} */
export function describe(instance, depth = Infinity, lean = false) {
  const node = lean ? identityOf(instance) : describeInstance(instance);
  // These buttons stand for the grid's `columns`, and are made anew with every set of them.
  if (!lean && /^(grid|table)-header-toolbar$/.test(instance.ntype)) return node;
  if (!lean && holderOf(instance) === instance && instance.className !== "Neo.container.Base") {
    node[AS_BUILT] = true;
  }
  const children =
    depth > 1
      ? childrenOf(instance).filter((child) => isInstance(child) && child.isConstructed)
      : [];
  if (children.length) node.items = children.map((child) => describe(child, depth - 1, lean));
  return node;
}
