// A state provider's data as properties: `data/user/name` is the value at `user.name`.

import { liveComponents } from "./tree.mjs";
import { escapeKey, isPlain, keysIn } from "./values.mjs";

/** @param {Instance} instance */
export function isProvider(instance) {
  return Boolean(instance.hasNtype?.("state-provider"));
}

/** @param {string} path Dotted, as a provider takes it. */
export function stateName(path) {
  return `data/${path.split(".").map(escapeKey).join("/")}`;
}

/**
 * The provider, this one or one above it, that a write goes to.
 * @param {Instance} provider @param {string} path @returns {Instance}
 */
export function providerOf(provider, path) {
  return provider.getOwnerOfDataProperty(path)?.owner ?? provider;
}

/** @param {Instance} provider @param {string} name */
export function readState(provider, name) {
  return provider.getData(keysIn(name).join("."));
}

/** @param {Instance} provider @param {unknown} value @param {string} name */
export function writeState(provider, value, name) {
  const path = keysIn(name).join(".");
  const holder = providerOf(provider, path).getDataConfig(path);
  const { EffectManager } = Neo.core;
  EffectManager.pause(); // bindings must not see half of it
  try {
    // `setData` only sets an object's leaves, and so cannot put it back in place of a null.
    if (isPlain(value) && !isPlain(holder?.get())) holder?.set(value);
    provider.setData(path, value);
  } finally {
    EffectManager.resume();
  }
}

/**
 * The provider's own data.
 * @param {Instance} provider
 */
export function ownState(provider) {
  /** @type {string[]} */
  const keys = provider.getTopLevelDataKeys("");
  return Object.fromEntries(keys.map((key) => [key, provider.getDataConfig(key)?.get()]));
}

/**
 * Whether a binding or a formula reads one of these values.
 * @param {Instance} provider @param {any} binding @param {Set<unknown>} holders
 */
function readsAny(provider, binding, holders) {
  const source = isPlain(binding) ? binding.key : binding;
  if (provider.isStoreValue(source)) return false;
  const effect = new Neo.core.Effect(() => {
    const data = provider.getHierarchyData();
    try {
      return typeof source === "function" ? source.call(provider, data) : data[source];
    } catch {
      return undefined; // what it read before it threw still counts
    }
  });
  const reads = [...effect.dependencies.keys()].some((each) => holders.has(each));
  effect.destroy();
  return reads;
}

/**
 * The components that show these values, or what formulas make of them.
 * @param {Instance} provider @param {string[]} names
 */
export function boundTo(provider, names) {
  const paths = names.map((name) => keysIn(name).join("."));
  const holders = new Set(paths.map((path) => providerOf(provider, path).getDataConfig(path)));
  const components = liveComponents();
  const formulas = components.flatMap(({ stateProvider: owner }) =>
    Object.entries(owner?.formulas ?? {}).map(([path, formula]) => ({ owner, path, formula })),
  );
  for (let known = 0; known < holders.size; ) {
    known = holders.size;
    for (const { owner, path, formula } of formulas) {
      if (readsAny(owner, formula, holders))
        holders.add(providerOf(owner, path).getDataConfig(path));
    }
  }
  return components.filter((component) => {
    const own = component.bind && component.getStateProvider();
    return own && Object.values(component.bind).some((each) => readsAny(own, each, holders));
  });
}
