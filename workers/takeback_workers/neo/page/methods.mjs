// Calls of methods: as the sets that do the same where there are any, and else as they are.

import { nodesIn } from "./build.mjs";
import { reachedBy, readProperties } from "./properties.mjs";
import { findRecord, readRecords } from "./records.mjs";
import { isProvider, providerOf, stateName } from "./state.mjs";
import {
  checkedRadios,
  componentsIn,
  liveComponents,
  lookUp,
  mainView,
  mustFind,
  pathOf,
} from "./tree.mjs";
import { dataOf, encode, escapeKey, isInstance, isPlain, Refusal } from "./values.mjs";

/** @typedef {{steps: Step[], result?: unknown}} Plan */

const LONGEST_METHOD_PATH = 32;
/** Each changes a component that only its arguments name, and so would pass that one's lock. */
const WORKER_WRITES = new Map([
  ["createNeoInstance", "create_instance"],
  ["destroyNeoInstance", "remove_component"],
  ["moveComponent", "move_component"],
  ["setConfigs", "set_instance_properties"],
]);

/**
 * @param {Instance} instance
 * @param {Values} values
 * @param {string[]} [unset]
 * @returns {SetStep}
 */
function setStep({ id }, values, unset = []) {
  return { kind: "set", id, values, unset };
}

/** @param {unknown} key */
function recordName(key) {
  return `records/${escapeKey(key)}`;
}

/**
 * The leaves of nested objects, by dotted path.
 * @param {Values} object
 * @param {(path: string) => boolean} [isLeaf]
 * @returns {[string, unknown][]}
 */
function leavesOf(object, isLeaf = () => false, above = "") {
  return Object.entries(object).flatMap(([name, value]) =>
    isPlain(value) && !isLeaf(above + name)
      ? leavesOf(value, isLeaf, `${above}${name}.`)
      : [[above + name, value]],
  );
}

/** @param {Instance} provider @param {any[]} args @returns {Plan | undefined} */
function planSetData(provider, [key, value]) {
  const leaves = leavesOf(isPlain(key) ? key : { [key]: value ?? null });
  const byOwner = Map.groupBy(leaves, ([path]) => providerOf(provider, path));
  const steps = [...byOwner].map(([owner, own]) =>
    setStep(owner, Object.fromEntries(own.map(([path, each]) => [stateName(path), each]))),
  );
  return steps.length ? { steps } : undefined;
}

/**
 * Records with the keys that the store would give them.
 * @param {Instance} store @param {unknown} given
 */
function newRecords(store, given) {
  const keys = new Set();
  return [given].flat().map((record) => {
    if (!isPlain(record))
      throw new Refusal("invalid-arguments", "args: a record must be an object.");
    const key = store.getKey(record) ?? store.keyPropertyIndex--;
    if (findRecord(store, key) || keys.has(key)) {
      throw new Refusal("duplicate-id", `${store.id} has a record with the key ${key} already.`);
    }
    keys.add(key);
    return store.getKey(record) == null ? { ...record, [store.keyProperty]: key } : record;
  });
}

/** @param {Instance} store @param {unknown[]} items Keys or records. @returns {Plan | undefined} */
function planRemoval(store, items) {
  const keys = [...new Set(items.map((item) => (store.isItem(item) ? store.getKey(item) : item)))];
  const result = store.count - keys.filter((key) => store.has(key)).length;
  return keys.length ? { steps: [setStep(store, {}, keys.map(recordName))], result } : undefined;
}

/** @type {Record<string, (store: Instance, args: any[]) => Plan | undefined>} */
const STORE_PLANS = {
  add(store, [given]) {
    const result = newRecords(store, given);
    const values = Object.fromEntries(result.map((each) => [recordName(store.getKey(each)), each]));
    return result.length ? { steps: [setStep(store, values)], result } : undefined;
  },
  insert(store, [index, given]) {
    const result = newRecords(store, given);
    const data = encode(readRecords(store), store.id);
    const next = data.findIndex(
      (/** @type {Values} */ r) => store.getKey(r) === store.getKeyAt(index),
    );
    const values = { data: data.toSpliced(next < 0 ? data.length : next, 0, ...result) };
    // This writes every record, in a later turn of the page, and a person may edit one until then.
    const expect = readProperties(store, ["data"]);
    return { steps: [{ ...setStep(store, values), expect }], result };
  },
  remove: (store, [items]) => planRemoval(store, [items].flat()),
  removeAt: (store, [index]) => planRemoval(store, store.getRange(index, index + 1)),
  clear: (store) => ({ steps: [setStep(store, { data: [] })] }),
  clearFilters: (store, [restore]) =>
    restore ? undefined : { steps: [setStep(store, { filters: [] })] },
  clearSorters: (store, [restore]) =>
    restore ? undefined : { steps: [setStep(store, { sorters: [] })] },
  sort(store, [{ direction, property } = /** @type {Values} */ ({})]) {
    return { steps: [setStep(store, { sorters: direction ? [{ property, direction }] : [] })] };
  },
};

/** @param {Values} record @param {unknown} fields @returns {Plan | undefined} */
function planEdit(record, fields) {
  /** @type {Instance[]} */
  const stores = Neo.manager.Store.items;
  const holders = stores.filter(
    (each) => lookUp(each.id) && findRecord(each, each.getKey(record)) === record,
  );
  const store = holders.find((each) => !each.sourceId) ?? holders[0];
  if (!store || !isPlain(fields)) return undefined;
  const name = recordName(store.getKey(record));
  const leaves = leavesOf(fields, (path) => Boolean(store.model.getField(path)));
  const values = Object.fromEntries(
    leaves.map(([path, value]) => [`${name}/${escapeKey(path)}`, value]),
  );
  return leaves.length ? { steps: [setStep(store, values)] } : undefined;
}

/**
 * Follows a method such as `store.items.0.set`.
 * @param {MethodStep} call
 */
function follow({ id, method }) {
  const steps = method.split(".");
  const name = /** @type {string} */ (steps.pop());
  if (steps.length > LONGEST_METHOD_PATH) {
    throw new Refusal("invalid-arguments", `method: at most ${LONGEST_METHOD_PATH} dots.`);
  }
  /** @type {any[]} */
  const passed = [mustFind(id)];
  for (const step of steps) passed.push(passed.at(-1)?.[step]);
  return { name, scope: passed.at(-1), passed };
}

/** @param {MethodStep} call @returns {Plan | undefined} */
function planMethod(call) {
  if (!lookUp(call.id)) return undefined;
  const { name, scope } = follow(call);
  if (scope?.isRecord) return name === "set" ? planEdit(scope, call.args[0]) : undefined;
  if (!isInstance(scope)) return undefined;
  if (scope.isStore && Object.hasOwn(STORE_PLANS, name)) return STORE_PLANS[name](scope, call.args);
  if (isProvider(scope) && name === "setData") return planSetData(scope, call.args);
  const provider = name === "setState" && scope.getStateProvider?.();
  return provider ? planSetData(provider, call.args) : undefined;
}

/**
 * For each of a new call's steps, the steps that say in full what it does, or null if it does.
 * @param {(Step | MethodStep)[]} steps @returns {(Plan | null)[]}
 */
export function plan(steps) {
  /** @type {Map<unknown, Values[]>} Each group's checked radios, as the call goes on. */
  const checked = new Map();
  /**
   * Checking a radio unchecks the others.
   * @param {Values} radio
   */
  function uncheckOthers(radio) {
    const others = checked.get(radio.name) ?? checkedRadios(radio.name);
    checked.set(radio.name, [radio]);
    return others
      .filter(({ id }) => id !== radio.id && lookUp(id) && !removed.has(id))
      .map(({ id }) => setStep({ id }, { checked: false }));
  }
  const removed = new Set();
  return steps.map((step) => {
    if (step.kind === "method") return planMethod(step) ?? null;
    const instance = lookUp(step.id);
    if (step.kind === "remove" && instance)
      for (const { id } of componentsIn(instance)) removed.add(id);
    if (step.kind === "set" && instance && isProvider(instance) && isPlain(step.values.data)) {
      const { data, ...values } = step.values;
      const rest = Object.keys(values).length || step.unset.length ? [{ ...step, values }] : [];
      const planned = planSetData(instance, [data]);
      return planned ? { steps: [...rest, ...planned.steps] } : null;
    }
    /** @type {Values[]} */
    let radios = step.kind === "insert" ? nodesIn(step.tree) : [];
    if (step.kind === "set" && instance)
      radios = [{ id: step.id, ntype: instance.ntype, name: instance.name, ...step.values }];
    const unchecking = radios
      .filter((each) => each.ntype === "radiofield" && each.checked === true)
      .flatMap(uncheckOthers);
    return unchecking.length ? { steps: [...unchecking, step] } : null;
  });
}

/** @param {unknown} id @returns {Instance[]} The component that an element belongs to. */
function componentOf(id) {
  const component = Neo.getComponent(String(id).split("__")[0]) ?? Neo.getComponent(id);
  return component
    ? [component]
    : liveComponents().filter((each) => Neo.util.VDom.getById(each.vdom, id));
}

/**
 * @type {Record<string, (params: Values) => (Instance | undefined)[]>} What the page's own tools
 * change.
 */
const PAGE_TOOLS = {
  simulate_event: ({ events }) =>
    [events].flat().flatMap((event) => componentOf(event?.targetId).slice(-1)),
  highlight_component: ({ componentId }) => [lookUp(componentId)],
  open_component_window: ({ componentId }) => [lookUp(componentId)],
  patch_code({ className }) {
    const type = Neo.ns(String(className));
    /** @type {Instance[]} */
    const all = Neo.manager.Instance.items;
    return type?.prototype
      ? all.filter((each) => Object.prototype.isPrototypeOf.call(type.prototype, each))
      : [];
  },
  reload_page: () => [mainView()],
  set_neo_config: () => [mainView()],
  set_route: () => [mainView()],
};

/**
 * One of the page's own tools comes as a method of the app worker.
 * @param {MethodStep} call
 */
function isPageTool({ id, method }) {
  return id === Neo.worker.App.id && Object.hasOwn(PAGE_TOOLS, method);
}

/**
 * The other instances that a call which is not recorded may change.
 * @param {MethodStep} call @returns {Instance[]}
 */
export function reachedByMethod(call) {
  const { id, method, args } = call;
  if (isPageTool(call)) {
    const reached = PAGE_TOOLS[method](args[0] ?? {});
    return /** @type {Instance[]} */ (reached.filter((each) => each && lookUp(each.id)));
  }
  const { name, scope, passed } = follow(call);
  if (scope === Neo.worker.App && WORKER_WRITES.has(name)) {
    throw new Refusal("invalid-arguments", `method: use ${WORKER_WRITES.get(name)} for ${name}.`);
  }
  return passed.filter(isInstance).flatMap((instance) => {
    if (instance.isAbstractComponent && !pathOf(instance).includes(id)) {
      throw new Refusal(
        "invalid-arguments",
        `method: ${method} leads to ${instance.id}, which is outside ${id} and its lock. Give that one as id.`,
      );
    }
    const names =
      instance === scope && name === "set" && isPlain(args[0]) ? Object.keys(dataOf(args[0])) : [];
    return [instance, ...reachedBy(instance, names)];
  });
}

/** @param {MethodStep} call */
export async function callMethod(call) {
  const { id, method, args } = call;
  const { Client } = Neo.ai;
  if (isPageTool(call)) return Client.handleRequest(method, args[0] ?? {}, null);
  reachedByMethod(call);
  return (await Client.handleRequest("call_method", { id, method, args }, null)).result;
}
