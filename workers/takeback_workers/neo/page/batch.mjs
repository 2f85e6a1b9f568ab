// Check, write and read back a list of steps in one turn of the event loop: all of them, or none.

import { describe, watch } from "./describe.mjs";
import { betweenUpdates, willChange } from "./drawing.mjs";
import { checkWritable, readProperties, writeProperties } from "./properties.mjs";
import { insert, move, remove } from "./structure.mjs";
import { childrenOf, mustFind, mustFindContainer, pathOf, placeOf } from "./tree.mjs";
import { isSame, mapValues, Refusal } from "./values.mjs";

/** From this many steps on, one update of a container is cheaper than one for each child. */
const MANY_STEPS = 8;

/** The page is not as the host last saw it. */
export class Stale extends Error {}

/** @param {unknown} found @param {unknown} expected */
function expectSame(found, expected) {
  if (expected !== undefined && !isSame(found, expected)) throw new Stale();
}

/** @param {Instance} parent @param {number | null} index @param {number} [leaving] */
function clamp(parent, index, leaving = 0) {
  return Math.min(index ?? Infinity, childrenOf(parent).length - leaving);
}

/**
 * Each performs a step. As soon as there is something to take back, it adds the step that does so.
 * @type {{[K in Step["kind"]]: (step: Extract<Step, {kind: K}>, inverse: Step[]) => Outcome}}
 */
const PERFORM = {
  set({ id, values, unset, path, expect }, inverse) {
    const instance = mustFind(id);
    const names = [...Object.keys(values), ...unset];
    expectSame(path && pathOf(instance), path);
    checkWritable(instance, names);
    const before = readProperties(instance, names);
    for (const name of expect?.unset ?? []) expectSame(before[name] ?? null, null);
    for (const [name, value] of Object.entries(expect?.values ?? {}))
      expectSame(before[name] ?? null, value);
    if (names.includes("hidden")) willChange(instance.parent);
    watch(instance, names);
    /** @type {SetStep} */
    const back = {
      kind: "set",
      id,
      values: before,
      unset: names.filter((name) => !(name in before)),
    };
    inverse.push(back);
    // Neo.mjs ignores a set to undefined.
    writeProperties(instance, {
      ...values,
      ...Object.fromEntries(unset.map((name) => [name, null])),
    });
    const after = readProperties(instance, names);
    back.expect = { values: after, unset: [] };
    return { before, after };
  },

  insert({ id, parent: parentId, index, tree, token, path }, inverse) {
    const parent = parentId ? mustFindContainer(parentId) : undefined;
    expectSame(path && [...(parent ? pathOf(parent) : []), id], path);
    const at = parent ? clamp(parent, index) : 0;
    const instance = insert(parent, at, tree, token);
    /** @type {RemoveStep} */
    const back = { kind: "remove", id, token };
    inverse.push(back);
    back.expect = describe(instance);
    return { index: at, tree: back.expect };
  },

  remove({ id, token, path, expect }, inverse) {
    const instance = mustFind(id);
    expectSame(path && pathOf(instance), path);
    const { parent, index } = placeOf(instance);
    const tree = describe(instance);
    expectSame(tree, expect);
    remove(instance, parent, token);
    inverse.push({ kind: "insert", id, parent: parent?.id ?? null, index, tree, token });
    return { index, tree };
  },

  move({ id, parent: parentId, index, path }, inverse) {
    const instance = mustFind(id);
    const { parent: from, index: oldIndex } = placeOf(instance);
    if (!from) throw new Refusal("invalid-arguments", `componentId: ${id} has no parent.`);
    const to = mustFindContainer(parentId);
    const above = pathOf(to);
    if (above.includes(id)) throw new Stale();
    expectSame([...above, id], path);
    const at = clamp(to, index, Number(from === to));
    try {
      move(instance, from, to, at);
    } catch (error) {
      // The new parent has thrown, and the component is in neither.
      if (![from, to].some((each) => childrenOf(each).includes(instance)))
        from.insert(oldIndex, instance);
      throw error;
    }
    inverse.push({ kind: "move", id, parent: from.id, index: oldIndex });
    return { index: at, oldIndex };
  },
};

/** @param {Step} step @param {Step[]} inverse @returns {Outcome} */
function perform(step, inverse) {
  return PERFORM[step.kind](/** @type {any} */ (step), inverse);
}

/**
 * Nothing has happened since these steps' inverses, so nothing is checked.
 * @param {Step[]} inverse
 */
function rollBack(inverse) {
  for (const step of inverse.toReversed()) {
    if (step.kind !== "set") {
      perform(/** @type {Step} */ ({ ...step, expect: undefined }), []);
      continue;
    }
    const absent = Object.fromEntries(step.unset.map((name) => [name, null]));
    mapValues({ ...step.values, ...absent }, (value, name) =>
      restore(mustFind(step.id), name, value),
    );
  }
}

/** @param {Instance} instance @param {string} name @param {unknown} value */
function restore(instance, name, value) {
  // A setter that has thrown keeps the bad value, and may trip over it once more.
  for (let tries = 0; tries < 2; tries++) {
    try {
      if (!isSame(readProperties(instance, [name])[name] ?? null, value)) {
        writeProperties(instance, { [name]: value });
      }
      return;
    } catch (error) {
      if (tries) console.error(`Takeback could not restore ${name} of ${instance.id}`, error);
    }
  }
}

/**
 * Throws what the failing step threw, with `stepIndex`, once the others are taken back.
 * @param {Step[]} steps
 */
export function performAll(steps) {
  /** @type {Step[]} */
  const inverse = [];
  /** @type {Outcome[]} */
  const outcomes = [];
  try {
    for (const step of steps) {
      if (steps.length >= MANY_STEPS) willChange(Neo.getComponent(step.id)?.parent);
      outcomes.push(perform(step, inverse));
    }
  } catch (error) {
    rollBack(inverse);
    throw Object.assign(error instanceof Error ? error : new Error(String(error)), {
      stepIndex: outcomes.length,
    });
  }
  return { outcomes, inverse: inverse.reverse() };
}

/**
 * Run `work`, which performs these steps, as soon as drawing allows.
 * @template T @param {Step[]} steps @param {() => T} work
 */
export function whenWritable(steps, work) {
  const isStructural = steps.some(
    (step) => step.kind !== "set" || "hidden" in step.values || step.unset.includes("hidden"),
  );
  return isStructural ? betweenUpdates(work) : work();
}
