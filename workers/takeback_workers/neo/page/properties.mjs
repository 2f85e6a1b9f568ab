// Reading and writing properties, so that writing back what was read restores them.

import { readColumns, readSelectionModel, writeColumns, writeSelectionModel } from "./grids.mjs";
import {
  readFilters,
  readRecord,
  readRecords,
  readSorters,
  storeConfig,
  writeFilters,
  writeRecord,
  writeRecords,
  writeSorters,
} from "./records.mjs";
import {
  boundTo,
  isProvider,
  ownState,
  providerOf,
  readState,
  stateName,
  writeState,
} from "./state.mjs";
import { BASELINE, GIVEN, KEPT, usersOf } from "./tree.mjs";
import {
  dataOf,
  decode,
  encode,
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
 * How one kind of property is read and written, where plain access would not do.
 * @typedef {object} Access
 * @property {(instance: Instance, name: string) => any} read
 * @property {(instance: Instance, value: any, name: string) => void} [write] In place of `set`.
 * @property {(instance: Instance, value: any, name: string) => any} [adapt] The value for `set`.
 */

const STRUCTURAL = new Set([
  ...["id", "items", "parentId", "parentComponent", "parent", "className", "ntype", "proto__"],
  ...[BASELINE, GIVEN, KEPT],
]);
/** Neo.mjs acts on these once, and does not take that back when they change. */
const WIRED = new Set(["bind", "domListeners", "listeners"]);
export const PARTS_WITH_DATA = ["store", "stateProvider"];
const MOST_RECORDS_OF_A_PAGES_STORE = 1000;
/** Neo.mjs toggles these as the pointer, the focus and other properties change. */
const PASSING_CLASS =
  /^neo-(disabled|draggable|focus|has-content|hovered|invalid|is-dirty|is-touched|not-valid|theme-|uses-shared-tooltip)/;

/** @type {WeakMap<object, Values>} The config that Takeback set, by the instance made from it. */
const madeFrom = new WeakMap();
/** @type {WeakMap<Instance, string[]>} The classes that came with sets of other properties. */
const derivedClasses = new WeakMap();

/** @param {Instance} component @param {string} name */
function isNeosClass(component, name) {
  return PASSING_CLASS.test(name) || Boolean(derivedClasses.get(component)?.includes(name));
}

/** @type {Access} */
const style = {
  read: (component, name) => mapValues(component[name] ?? {}, (value) => value ?? undefined),
  // Neo.mjs leaves a style in the DOM until it is set to null.
  adapt: (component, value, name) =>
    isPlain(value ?? {}) ? { ...mapValues(component[name] ?? {}, () => null), ...value } : value,
};

/**
 * A part that reads as its config, with its `data`. Only that can be written, as a restore does.
 * @param {(component: Instance) => Values | undefined} configOf
 * @param {(part: Instance, data: any) => void} writeData
 * @returns {Access}
 */
function partWithData(configOf, writeData) {
  return {
    read: (component, name) => configOf(component) ?? component[name],
    write(component, value, name) {
      const config = configOf(component);
      const isAlike =
        config?.data && value?.data && isSame(without(value, ["data"]), without(config, ["data"]));
      if (!isAlike) throw notRestorable(component, name);
      writeData(component[name], value.data);
    },
  };
}

/** @param {Instance} instance @param {string} name */
function notRestorable(instance, name) {
  return new Refusal(
    "op-not-serializable",
    `properties.${name}: on ${instance.id} this holds listeners or an instance, which an undo` +
      " could not bring back. To set it unrecorded, use call_method with method 'set'.",
  );
}

/** @type {Record<string, Access>} */
const OF_COMPONENTS = {
  store: partWithData(({ store, bind, [GIVEN]: given }) => {
    if (!store?.isStore || bind?.store) return undefined;
    const mostRecords = given?.store ? Infinity : MOST_RECORDS_OF_A_PAGES_STORE;
    return { ...(isPlain(given?.store) && given.store), ...storeConfig(store, mostRecords) };
  }, writeRecords),
  stateProvider: partWithData(
    ({ stateProvider: provider, [GIVEN]: given }) => {
      if (!provider) return undefined;
      return {
        ...given?.stateProvider,
        className: provider.className,
        data: dataOf(ownState(provider)),
      };
    },
    (provider, data) => provider.setData(data),
  ),
  style,
  wrapperStyle: style,
  cls: {
    read: (component) =>
      (component.cls ?? []).filter((/** @type {string} */ c) => !isNeosClass(component, c)).sort(),
    adapt: (component, value) => [
      ...[value ?? []].flat(),
      ...(component.cls ?? []).filter((/** @type {string} */ c) => isNeosClass(component, c)),
    ],
  },
  layout: {
    read({ layout }) {
      if (!isInstance(layout)) return layout;
      const internal = [...WIRING, "className", "containerCls", "containerId", "id", "prefix"];
      return { ...without(layout.toJSON(), internal), ntype: layout.ntype.replace("layout-", "") };
    },
  },
  // A string turns into `{text}` a moment after it is set.
  tooltip: {
    read: ({ tooltip }) => (Object.keys(tooltip ?? {}).join() === "text" ? tooltip.text : tooltip),
  },
  // A combo box takes a key, and gives a record.
  value: { read: ({ value, store }) => (value?.isRecord && store ? store.getKey(value) : value) },
  columns: { read: readColumns, write: writeColumns },
  selectionModel: { read: readSelectionModel, write: writeSelectionModel },
};

/** @type {Record<string, Access>} */
const OF_STORES = {
  data: { read: readRecords, write: writeRecords },
  "records/": { read: readRecord, write: writeRecord },
  filters: { read: readFilters, write: writeFilters },
  sorters: { read: readSorters, write: writeSorters },
};

/** @type {Record<string, Access>} */
const OF_PROVIDERS = { "data/": { read: readState, write: writeState } };

/** @param {Instance} instance @param {string} name @returns {Access | undefined} */
export function accessTo(instance, name) {
  const key = name.slice(0, name.indexOf("/") + 1) || name;
  /** @type {Record<string, Access>} */
  let table = {};
  if (instance.isAbstractComponent) table = OF_COMPONENTS;
  else if (instance.isStore) table = OF_STORES;
  else if (isProvider(instance)) table = OF_PROVIDERS;
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

/**
 * As the page holds it, but with a config in place of each part that has one.
 * @param {Instance} instance @param {string} name
 */
export function liveValue(instance, name) {
  const access = accessTo(instance, name);
  if (access) return access.read(instance, name);
  return madeFrom.get(instance[name]) ?? instance[name];
}

/**
 * Those that are present, as JSON.
 * @param {Instance} instance @param {string[]} names
 */
export function readProperties(instance, names) {
  return mapValues(Object.fromEntries(names.map((name) => [name, null])), (_, name) => {
    const value = liveValue(instance, name);
    return encode(holdsInstance(value) ? JSON.parse(JSON.stringify(value)) : value, instance.id);
  });
}

/**
 * Refuses what an undo could not restore.
 * @param {Instance} instance @param {string[]} names
 */
export function checkWritable(instance, names) {
  for (const name of names) {
    const isDotted = name.includes(".") && !accessTo(instance, name);
    if (isDotted || STRUCTURAL.has(name.replace(/^_+/, ""))) {
      throw new Refusal("invalid-arguments", `properties.${name}: a page cannot have this set.`);
    }
    if (WIRED.has(name) || holdsInstance(liveValue(instance, name)))
      throw notRestorable(instance, name);
  }
}

/** @param {Instance} instance @param {Values} encoded */
export function writeProperties(instance, encoded) {
  const { cls: classes, silentVdomUpdate } = instance;
  // Decoded first, since that may refuse.
  const plain = mapValues(encoded, decode);
  const special = [];
  for (const [name, value] of Object.entries(plain)) {
    const access = accessTo(instance, name);
    if (access?.adapt) plain[name] = access.adapt(instance, value, name);
    if (access?.write) {
      special.push({ write: access.write, name, value });
      delete plain[name];
    }
  }
  try {
    // Silently where that is the same, which spares Neo.mjs a promise that nobody waits for.
    const isSilent = Boolean(instance.isAbstractComponent && !instance.hidden);
    instance.set(plain, isSilent);
    if (isSilent && instance.needsVdomUpdate) instance.update();
  } catch (error) {
    // `set` would else go on with its other values at the next read, and never draw again.
    const pending = /** @type {any} */ (instance)[Symbol.for("configSymbol")];
    for (const name of Object.keys(pending)) delete pending[name];
    if (instance.isAbstractComponent) instance._silentVdomUpdate = silentVdomUpdate;
    if (instance.isLayout && instance.container) instance.container._silentVdomUpdate = 0;
    throw error;
  }
  for (const { write, name, value } of special) write(instance, value, name);

  for (const [name, value] of Object.entries(encoded)) {
    if (isPlain(value) && isInstance(instance[name])) madeFrom.set(instance[name], decode(value));
  }
  if (classes && !("cls" in encoded)) {
    const known = derivedClasses.get(instance) ?? [];
    const isDerived = (/** @type {string} */ c) => known.includes(c) || !classes.includes(c);
    derivedClasses.set(instance, instance.cls.filter(isDerived));
  }
}

/**
 * The other instances that a write of these properties changes.
 * @param {Instance} instance @param {string[]} names @returns {Instance[]}
 */
export function reachedBy(instance, names) {
  if (instance.isStore) return usersOf(instance);
  if (isProvider(instance))
    return boundTo(
      instance,
      names.filter((name) => accessTo(instance, name)),
    );
  return names.flatMap((name) => {
    if (PARTS_WITH_DATA.includes(name) && isInstance(instance[name])) return [instance[name]];
    const { key, twoWay } = instance.bind?.[name] ?? {};
    const nearest = twoWay && typeof key === "string" && instance.getStateProvider();
    return nearest ? [providerOf(nearest, key), ...boundTo(nearest, [stateName(key)])] : [];
  });
}
