// Values as JSON, in a form that can be written back.
//
// What JSON cannot carry, such as a function inside a column's config, stays in the page. Redis
// stores a reference to it, so that an undo brings back the very same function.

const LIVE = "$takebackLive";
const DATE = "$takebackDate";
/** What Neo.mjs adds to a config as it builds from it. */
export const WIRING = [
  ...["appName", "windowId", "parentId", "parentIndex", "parent", "module", "originalConfig"],
  ...["isConfiguring", "isConstructed", "isDestroyed", "remote"],
];

/** What the page refuses, with one of Takeback's reasons. */
export class Refusal extends Error {
  /** @param {string} reason @param {string} message @param {Values} [details] */
  constructor(reason, message, details = {}) {
    super(message);
    this.reason = reason;
    this.details = details;
  }
}

Neo.worker.App.takebackMemory ??= { liveValues: new Map() };
/** @type {Memory} It outlives this module, which a gateway of another version replaces. */
export const memory = Neo.worker.App.takebackMemory;
const { liveValues } = memory;

/** @param {any} value @returns {value is Values} */
export function isPlain(value) {
  return typeof value === "object" && value?.constructor === Object;
}

/** @param {any} value @returns {boolean} */
export function isInstance(value) {
  return value instanceof Neo.core.Base;
}

/** @param {any} value */
export function holdsInstance(value) {
  return Array.isArray(value) ? value.some(isInstance) : isInstance(value);
}

/**
 * The named configs, where they differ from their class's.
 * @param {Instance} part @param {string[]} names
 */
export function unusual(part, names) {
  const { config } = /** @type {any} */ (part.constructor);
  const changed = names.filter((name) => part[name] !== config[name]);
  return Object.fromEntries(changed.map((name) => [name, part[name]]));
}

/** @param {Values} object @param {(value: any, name: string) => any} change Undefined drops it. */
export function mapValues(object, change) {
  const entries = [];
  for (const name of Object.keys(object)) {
    const value = change(object[name], name);
    if (value !== undefined) entries.push([name, value]);
  }
  return /** @type {Values} */ (Object.fromEntries(entries));
}

/** @param {Values} object @param {Iterable<string>} names */
export function without(object, names) {
  const dropped = names instanceof Set ? names : new Set(names);
  return mapValues(object, (value, name) => (dropped.has(name) ? undefined : value));
}

/** @param {any} a @param {any} b Both JSON. @returns {boolean} */
export function isSame(a, b) {
  if (a === b) return true;
  if (!(a && b && typeof a === "object" && typeof b === "object")) return false;
  const names = Object.keys(a);
  return (
    Array.isArray(a) === Array.isArray(b) &&
    names.length === Object.keys(b).length &&
    names.every((name) => isSame(a[name], b[name]))
  );
}

/**
 * @param {any} value
 * @param {(live: any) => any} other What to put in place of anything that is not data.
 * @param {object[]} [around] The containers that it lies in, which tell a cycle.
 * @returns {any}
 */
function toJson(value, other, around = []) {
  if (value == null || typeof value === "string" || typeof value === "boolean") return value;
  if (Number.isFinite(value)) return value;
  if (value instanceof Date) return { [DATE]: value.toJSON() };
  if (!(Array.isArray(value) || isPlain(value)) || around.includes(value)) return other(value);
  const inside = [...around, value];
  return Array.isArray(value)
    ? value.map((each) => toJson(each, other, inside) ?? null)
    : mapValues(value, (each) => toJson(each, other, inside));
}

/**
 * The data in a value, without its functions and instances.
 * @param {any} value
 */
export function dataOf(value) {
  return toJson(value, () => undefined);
}

/** @param {any} value @param {string} ownerId */
export function encode(value, ownerId) {
  return toJson(value, (live) => {
    const name = `${Neo.typeOf(live) === "Function" ? live.name : Neo.typeOf(live)} of ${ownerId}`;
    const known = liveValues.get(name) ?? [];
    liveValues.set(name, known);
    const index = known.findIndex((each) => Object.is(each, live));
    return { [LIVE]: [Neo.worker.App.id, name, index < 0 ? known.push(live) - 1 : index] };
  });
}

/**
 * Always a copy, since Neo.mjs changes the configs that it is given.
 * @param {any} value @returns {any}
 */
export function decode(value) {
  if (Array.isArray(value)) return value.map(decode);
  if (!isPlain(value)) return value;
  if (DATE in value) return new Date(value[DATE] ?? Number.NaN);
  if (!Array.isArray(value[LIVE])) return mapValues(value, decode);
  const [page, name, index] = value[LIVE];
  const live = page === Neo.worker.App.id ? liveValues.get(name)?.[index] : undefined;
  if (live === undefined) {
    throw new Refusal("op-not-serializable", `This needs ${name}, which only another page had.`);
  }
  return live;
}

/**
 * A step of a name such as `records/7/title`, as in a JSON Pointer.
 * @param {unknown} key
 */
export function escapeKey(key) {
  return String(key).replaceAll("~", "~0").replaceAll("/", "~1");
}

/**
 * The steps after the first.
 * @param {string} name
 */
export function keysIn(name) {
  const [, ...keys] = name.split("/");
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
