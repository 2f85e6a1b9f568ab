// Check, write and read back a list of steps in one turn of the event loop: all of them, or none.

import { describe, watch } from "./describe.mjs";
import { betweenUpdates, willChange, willRedraw } from "./drawing.mjs";
import { destroyDisplaced, reinstate } from "./kept.mjs";
import { checkWritable, readProperties, writeProperties } from "./properties.mjs";
import { insert, move, remove } from "./structure.mjs";
import { childrenOf, mustFind, mustFindContainer, pathOf, placeOf, usersOf } from "./tree.mjs";
import { isSame, Refusal } from "./values.mjs";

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
 * What a set writes. Neo.mjs ignores a set to undefined, so an absent value is null.
 * @param {SetStep} step @returns {Values}
 */
function writtenBy({ values, unset }) {
  return unset.length
    ? { ...values, ...Object.fromEntries(unset.map((name) => [name, null])) }
    : values;
}

/** @param {Instance} instance @returns {Instance[]} */
function showingRecords(instance) {
  if (instance.isStore) return usersOf(instance);
  return instance.isAbstractComponent && instance.store?.isStore ? [instance] : [];
}

/**
 * Each performs a step. As soon as there is something to take back, it adds the step that does so.
 * @type {{[K in Step["kind"]]: (step: Extract<Step, {kind: K}>, inverse: Step[]) => Outcome}}
 */
const PERFORM = {
  set(step, inverse) {
    const { id, expect } = step;
    const written = writtenBy(step);
    const instance = mustFind(id);
    const names = Object.keys(written);
    checkWritable(instance, names);
    const before = readProperties(instance, names);
    expectSame(before, expect);
    if (names.includes("hidden")) willChange(instance.parent);
    for (const each of showingRecords(instance)) willRedraw(each);
    watch(instance, names);
    /** @type {SetStep} */
    const back = {
      kind: "set",
      id,
      values: before,
      unset: names.filter((name) => !(name in before)),
    };
    inverse.push(back);
    writeProperties(instance, written);
    const after = readProperties(instance, names);
    back.expect = after;
    return { before, after };
  },

  insert({ id, parent: parentId, index, tree, token }, inverse) {
    const parent = parentId ? mustFindContainer(parentId) : undefined;
    const at = parent ? clamp(parent, index) : 0;
    const keptUnder = insert(parent, at, tree, token);
    /** @type {RemoveStep} */
    const back = { kind: "remove", id, token: keptUnder };
    inverse.push(back);
    back.expect = describe(mustFind(id));
    return { index: at, tree: back.expect };
  },

  remove({ id, token, expect }, inverse) {
    const instance = mustFind(id);
    const { parent, index } = placeOf(instance);
    const tree = describe(instance);
    expectSame(tree, expect);
    remove(instance, parent, token);
    inverse.push({ kind: "insert", id, parent: parent?.id ?? null, index, tree, token });
    return { index, tree };
  },

  move({ id, parent: parentId, index }, inverse) {
    const instance = mustFind(id);
    const { parent: from, index: oldIndex } = placeOf(instance);
    if (!from) throw new Refusal("invalid-arguments", `componentId: ${id} has no parent.`);
    const to = mustFindContainer(parentId);
    if (pathOf(to).includes(id)) throw new Refusal("own-ancestor", `${parentId} is inside ${id}.`);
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
    if (step.kind === "set") {
      for (const [name, value] of Object.entries(writtenBy(step)))
        restore(mustFind(step.id), name, value);
    } else {
      perform(/** @type {Step} */ ({ ...step, expect: undefined }), []);
    }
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
 * Refuse what can be seen to fail, before any step has had side effects.
 * @param {Step[]} steps
 */
function lookAhead(steps) {
  for (const step of steps) {
    if (step.kind === "insert") return; // what follows may be about the new components
    const instance = mustFind(step.id);
    if (step.kind === "set") checkWritable(instance, Object.keys(writtenBy(step)));
  }
}

/**
 * Throws what the failing step threw, once the others are taken back.
 * @param {Step[]} steps
 */
export function performAll(steps) {
  /** @type {Step[]} */
  const inverse = [];
  /** @type {Outcome[]} */
  const outcomes = [];
  if (steps.length > 1) lookAhead(steps);
  try {
    for (const step of steps) {
      if (steps.length >= MANY_STEPS) willRedraw(Neo.getComponent(step.id)?.parent);
      outcomes.push(perform(step, inverse));
    }
  } catch (error) {
    rollBack(inverse);
    reinstate(() => true);
    throw error;
  } finally {
    destroyDisplaced();
  }
  return { outcomes, inverse: inverse.reverse() };
}

/**
 * Run `work`, which performs these steps, as soon as drawing allows.
 * @template T @param {Step[]} steps @param {() => T} work
 */
export function whenWritable(steps, work) {
  const isStructural = steps.some((step) => step.kind !== "set" || "hidden" in writtenBy(step));
  return isStructural ? betweenUpdates(work) : work();
}
