// A store's records as properties: `records/KEY` is one record, and `records/KEY/FIELD` one field.
//
// So two agents' edits to one store undo independently, and cost what they change.

import { dataOf, isPlain, keysIn, mapValues, Refusal, unusual } from "./values.mjs";

/**
 * @type {WeakMap<Instance, unknown[]>} The keys in the order that holds without sorters, which
 * Neo.mjs forgets. Removed keys stay in it, so that a record comes back to its place.
 */
const orders = new WeakMap();

/**
 * The collection that also holds what filters hide.
 * @param {Instance} store @returns {Instance}
 */
function unfiltered(store) {
  return store.allItems ?? store;
}

/** @param {Instance} store @returns {unknown[]} */
function presentKeys(store) {
  return unfiltered(store).items.map((/** @type {Values} */ item) => store.getKey(item));
}

/**
 * Catch up with what the page has added or moved.
 * @param {Instance} store
 */
function orderOf(store) {
  const known = orders.get(store) ?? [];
  const keys = presentKeys(store);
  let order = [...new Set([...known, ...keys])];
  if (!store.sorters.length) {
    const present = new Set(keys);
    let next = 0;
    order = order.map((key) => (present.has(key) ? keys[next++] : key));
  }
  orders.set(store, order);
  return order;
}

/** @param {Instance} store @param {unknown[]} order @returns {boolean} Whether a record moved. */
function putInOrder(store, order) {
  const ranks = new Map(order.map((key, rank) => [key, rank]));
  const rankOf = (/** @type {Values} */ item) => ranks.get(store.getKey(item)) ?? order.length;
  const before = [...store._items];
  for (const { _items } of new Set([store, unfiltered(store)])) {
    _items.sort((/** @type {Values} */ a, /** @type {Values} */ b) => rankOf(a) - rankOf(b));
  }
  return before.some((item, index) => item !== store._items[index]);
}

/**
 * @param {Instance} store
 * @param {unknown} key A number may come as text.
 * @returns {Values | undefined}
 */
export function findRecord(store, key) {
  const { map } = unfiltered(store);
  const found = [key, key === "" ? key : Number(key)].find((each) => map.has(each));
  return found === undefined ? undefined : (store.get(found) ?? unfiltered(store).get(found));
}

/**
 * A model turns the text back into a date.
 * @param {unknown} value
 */
function fieldValue(value) {
  return value instanceof Date ? value.toJSON() : value;
}

/** @param {Values} record */
function fieldsOf(record) {
  return mapValues(Reflect.get(record, Symbol.for("data")) ?? record, fieldValue);
}

/**
 * All of them, whatever the filters and sorters are.
 * @param {Instance} store
 */
export function readRecords(store) {
  return orderOf(store).flatMap((key) => {
    const record = findRecord(store, key);
    return record ? [fieldsOf(record)] : [];
  });
}

/** @param {Instance} store @param {Values[] | null} records */
export function writeRecords(store, records) {
  const list = [records ?? []].flat();
  // Else it would add to loaded records, and ignore the data that it was given last time.
  store._data = true;
  store.data = list;
  orders.set(store, [...new Set(list.map((each) => store.getKey(each)))]);
}

/** @param {Instance} store @param {string} name */
export function readRecord(store, name) {
  const [key, field] = keysIn(name);
  const record = findRecord(store, key);
  if (!record) return undefined;
  return field === undefined ? fieldsOf(record) : (fieldValue(record.get(field)) ?? null);
}

/** @param {Instance} store @param {any} value @param {string} name */
export function writeRecord(store, value, name) {
  const [key, field] = keysIn(name);
  const record = findRecord(store, key);
  if (field !== undefined) {
    if (!record) throw new Refusal("unresolvable-target", `${store.id} has no record ${key}.`);
    record.set({ [field]: value });
  } else if (value === null) {
    if (record) removeRecord(store, store.getKey(record));
  } else if (!isPlain(value) || String(store.getKey(value)) !== key) {
    throw new Refusal("invalid-arguments", `properties.${name}: give a record with that key.`);
  } else if (record) {
    record.set({ ...mapValues(fieldsOf(record), () => null), ...value });
  } else {
    const order = orderOf(store);
    store.add(value);
    if (putInOrder(store, order)) store.doSort();
  }
}

/** @param {Instance} store @param {unknown} key */
function removeRecord(store, key) {
  orderOf(store);
  store.remove([key]);
  if (store.allItems?.has(key)) store.allItems.remove([key]);
}

/** @param {Instance} store */
export function readSorters(store) {
  return store.sorters.map((/** @type {Instance} */ sorter) => ({
    property: sorter.property,
    direction: sorter.direction,
    ...unusual(sorter, ["sortBy", "useTransformValue"]),
  }));
}

/**
 * Rows that the new sorters leave open are in their first order.
 * @param {Instance} store @param {Values[] | null} sorters
 */
export function writeSorters(store, sorters) {
  putInOrder(store, orderOf(store));
  store.sorters = sorters;
  store.doSort();
}

/** @param {Instance} store */
export function readFilters(store) {
  return store.filters.map((/** @type {Instance} */ filter) => ({
    property: filter.property,
    operator: filter.operator,
    value: filter.value,
    ...unusual(filter, ["disabled", "filterBy", "includeEmptyValues", "scope"]),
  }));
}

/** @param {Instance} store @param {Values | Values[] | null} filters */
export function writeFilters(store, filters) {
  const order = orderOf(store);
  const list = [filters ?? []].flat();
  store.filters = [...list];
  // Neo.mjs keeps a filter that has the same property, operator and value, as it is.
  list.forEach(({ disabled = false, filterBy = null }, index) => {
    store.filters[index].set({ disabled, filterBy });
  });
  store.filter();
  putInOrder(store, order);
  store.doSort();
}

/**
 * A store's class, model and records, unless it loads those by itself.
 * @param {Instance} store @param {number} mostRecords
 */
export function storeConfig(store, mostRecords) {
  const { className, keyProperty, model } = store;
  /** @type {Values} */
  const config = { className, keyProperty };
  if (model) {
    const isGeneric = model.className === "Neo.data.Model";
    const { fields } = model;
    config.model = isGeneric
      ? { fields, keyProperty: model.keyProperty }
      : { className: model.className };
  }
  const loads = store.url || store.api || store.pipeline?.connection;
  if (!loads && (store.allItems ?? store).count <= mostRecords) config.data = readRecords(store);
  return dataOf(config);
}
