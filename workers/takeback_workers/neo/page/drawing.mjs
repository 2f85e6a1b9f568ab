// Draw changes to the tree's structure, however fast they come.
//
// A write changes components at once and never waits for a frame. From then on its window's
// updates are held back. Once those that were on their way have ended, all that has changed is
// drawn in one go. A tab in the background has no frames, and catches up when it has them again.

import { Elements, forgetDrawn, isRoot, lineToRoot } from "./elements.mjs";
import { noteInput, spareTyping } from "./typing.mjs";

/** Milliseconds. A draw waits for a lull in the changes, but for no more than a frame. */
const LULL = 4;
const FRAME = 16;
/** An update that outlasts this many frames has failed, and would hold its window up for good. */
const MOST_FRAMES_FOR_AN_UPDATE = 120;

/** @type {Map<string, Undrawn>} By window. */
const undrawn = new Map();
/**
 * @type {Promise<unknown> | undefined} Neo.mjs reads a tree a millisecond after it begins an
 * update.
 */
let preparing;
let isChanging = false;

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {Iterable<Instance>} components */
function alive(components) {
  return [...components].filter((each) => !each.isDestroyed);
}

/** What has changed in one window since it was last drawn. */
class Undrawn {
  /** @type {Set<Instance>} Their children have changed. */
  containers = new Set();
  /** @type {Set<Instance>} To be drawn whole, with their children as they are. */
  redrawn = new Set();
  /** @type {Set<Instance>} They have asked for an update. */
  heldBack = new Set();
  /** @type {Set<string>} Elements that have been moved. */
  movers = new Set();
  /** @type {Set<string>} Elements whose components have been destroyed. */
  replaced = new Set();
  /** @type {Map<Instance, {elementId: string, isShown: boolean}>} Parentless components. */
  floating = new Map();
  changedAt = performance.now();

  /** @param {string} windowId */
  constructor(windowId) {
    this.windowId = windowId;
    this.drawn = this.#drawSoon();
  }

  /** @returns {string[]} */
  #updating() {
    const ids = [...Neo.manager.VDomUpdate.inFlightUpdateMap.keys()];
    return ids.filter((id) => Neo.getComponent(id)?.windowId === this.windowId);
  }

  async #drawSoon() {
    const latest = this.changedAt + FRAME;
    const left = () => Math.min(this.changedAt + LULL, latest) - performance.now();
    do await pause(Math.ceil(left()));
    while (left() > 0);
    for (let frames = 0; frames < MOST_FRAMES_FOR_AN_UPDATE && this.#updating().length; frames++) {
      await Neo.applyDeltas(this.windowId, { id: "document.body" }); // answered with the next frame
    }
    /** @type {Instance[]} */
    let containers = [];
    try {
      this.#dropStaleUpdates();
      containers = this.#rearrange();
    } finally {
      undrawn.delete(this.windowId);
      this.#update(new Set(alive([...containers, ...this.redrawn])));
    }
  }

  /** Updates of destroyed components never end, and others have joined a former parent's. */
  #dropStaleUpdates() {
    const manager = Neo.manager.VDomUpdate;
    const destroyed = [...manager.inFlightUpdateMap.keys()].filter((id) => !Neo.getComponent(id));
    for (const id of [...this.#updating(), ...destroyed]) {
      const component = Neo.getComponent(id);
      if (component) {
        component.isVdomUpdating = false;
        this.heldBack.add(component);
      }
      manager.unregisterInFlightUpdate(id);
      manager.triggerPostUpdates(id);
    }
    for (const { ownerId, children } of manager.mergedCallbackMap.items) {
      if (Neo.getComponent(ownerId)?.windowId !== this.windowId) continue;
      manager.mergedCallbackMap.remove(ownerId);
      for (const id of [ownerId, ...children.keys()]) {
        const component = Neo.getComponent(id);
        if (component) this.heldBack.add(component);
      }
    }
  }

  /** @returns {Instance[]} The containers that must be drawn whole, for their new children. */
  #rearrange() {
    const elements = new Elements(this.windowId, this.movers, this.replaced);
    elements.lookAround(alive([...this.containers, ...this.heldBack]));
    const containers = elements.rearrange(alive(this.containers));
    const gone = [];
    for (const [component, { elementId, isShown }] of this.floating) {
      const isLeaving = !(isShown || component.isDestroyed);
      if (isLeaving) forgetDrawn(component);
      if (isLeaving || this.replaced.has(elementId)) gone.push(elementId);
    }
    const removals = [...new Set(gone)].map((id) => ({ action: "removeNode", id }));
    const deltas = [...elements.deltas, ...removals];
    if (deltas.length)
      Neo.applyDeltas(this.windowId, deltas).then(() => gone.length && this.#syncMask());
    for (const [component, { isShown }] of this.floating) {
      if (isShown && !component.isDestroyed && !component.mounted)
        component.initVnode(true).then(() => this.#syncMask());
    }
    return containers;
  }

  /** Put the mask that blocks clicks under the topmost modal dialog, or take it away. */
  #syncMask() {
    Neo.main.DomAccess.syncModalMask({ id: null, modal: false, windowId: this.windowId });
  }

  /**
   * One update of each outermost container, which draws its children too. Others join it.
   * @param {Set<Instance>} containers
   */
  #update(containers) {
    const waiting = alive(this.heldBack);
    // Else they would join one another, and Neo.mjs cuts an update off at its host's depth.
    for (const component of waiting) component._needsVdomUpdate = false;
    const outermost = [...containers].filter(
      (each) => lineToRoot(each).findLast((up) => containers.has(up)) === each,
    );
    for (const container of outermost) {
      container.updateDepth = -1;
      container.needsVdomUpdate = true;
    }
    const isCovered = (/** @type {Instance} */ each) =>
      each.mounted &&
      containers.has(each.parent) &&
      !isRoot(each) &&
      !Neo.manager.VDomUpdate.hasPromiseCallbacks(each.id);
    for (const component of new Set([...waiting.filter((each) => !isCovered(each)), ...outermost]))
      component.update();
  }
}

/**
 * Holds the window's updates back from now on.
 * @param {Instance} component
 */
function undrawnAround({ windowId }) {
  const changes = undrawn.get(windowId) ?? new Undrawn(windowId);
  undrawn.set(windowId, changes);
  return changes;
}

/**
 * Call it before a container's children change.
 * @param {Instance | null | undefined} container @param {Instance} [mover]
 */
export function willChange(container, mover) {
  if (!container?.windowId) return;
  const changes = undrawnAround(container);
  if (mover) changes.movers.add(mover.vdom.id);
  changes.containers.add(container);
  changes.changedAt = performance.now();
}

/**
 * Have it drawn whole, in one update. A grid or a list loses one of two that follow each other
 * closely.
 * @param {Instance | null | undefined} component
 */
export function willRedraw(component) {
  if (component?.mounted) undrawnAround(component).redrawn.add(component);
}

/**
 * Mount or unmount a component without a parent.
 * @param {Instance} component @param {boolean} isShown
 */
export function showAlone(component, isShown) {
  if (component.windowId)
    undrawnAround(component).floating.set(component, { elementId: component.vdom.id, isShown });
}

/**
 * Call it before a removed component is destroyed, since another may take its id.
 * @param {Instance} component
 */
export function willDestroy(component) {
  undrawn.get(component.windowId)?.replaced.add(component.vdom.id);
}

/**
 * Call it once the component's absence has been drawn.
 * @param {Instance} component @param {() => void} action
 */
export function onceDrawn(component, action) {
  const drawn = undrawn.get(component.windowId)?.drawn;
  if (drawn) drawn.finally(action);
  else action();
}

/**
 * Run `change` at a moment when no update is about to read the tree.
 * @template T @param {() => T} change @returns {T | Promise<T>}
 */
export function betweenUpdates(change) {
  if (!preparing) return change();
  isChanging = true;
  return preparing.then(() => {
    isChanging = false;
    return change();
  });
}

/**
 * Put `wrapper` around a method. It replaces the one that an earlier copy of this module put there.
 * @param {any} owner @param {string} name
 * @param {(self: any, proceed: () => any, ...args: any[]) => any} wrapper
 */
export function wrap(owner, name, wrapper) {
  const original = owner[name].takebackOriginal ?? owner[name];
  /** @this {unknown} @param {any[]} args */
  function wrapped(...args) {
    return wrapper(this, () => original.apply(this, args), ...args);
  }
  owner[name] = Object.assign(wrapped, { takebackOriginal: original });
}

/** The few places where drawing needs a say in Neo.mjs's own updates. */
export function hookIntoUpdates() {
  const lifecycle = Neo.component.Abstract.prototype;
  // A short cut to being held back. Each set asks twice for an update, and each time Neo.mjs would
  // go through all of the component's ancestors.
  wrap(lifecycle, "updateVdom", (component, proceed, resolve) => {
    const changes = undrawn.size && !resolve && undrawn.get(component.windowId);
    if (!changes || !component.mounted) return proceed();
    component._needsVdomUpdate = true;
    changes.heldBack.add(component);
    return undefined;
  });
  wrap(lifecycle, "executeVdomUpdate", (component, proceed) => {
    if (isChanging || undrawn.has(component.windowId)) {
      undrawnAround(component).heldBack.add(component);
      return undefined;
    }
    const { id } = component;
    // Neo.mjs never ends the update of a destroyed component, and its parents would wait for good.
    const update = proceed().finally(() => {
      if (Neo.getComponent(id)) return;
      Neo.manager.VDomUpdate.unregisterInFlightUpdate(id);
      Neo.manager.VDomUpdate.triggerPostUpdates(id);
    });
    const read = pause(1).then(() => {
      if (preparing === read) preparing = undefined;
    });
    preparing = read;
    return update;
  });
  wrap(lifecycle, "getVdomUpdatePayload", (_, proceed) => {
    spareTyping();
    return proceed();
  });
  wrap(Neo.manager.DomEvent, "fire", (_, proceed, event) => {
    noteInput(event);
    return proceed();
  });

  // An update that was on its way ends after the change. It must neither take what has moved
  // into its container for unmounted, nor trip over what has been destroyed.
  /** @type {Undrawn | undefined} */
  let ending;
  wrap(lifecycle, "syncVnodeTree", (component, proceed) => {
    const outer = ending;
    ending = undrawn.get(component.windowId);
    try {
      return proceed();
    } finally {
      ending = outer;
    }
  });
  wrap(Neo.manager.Component, "getDirectChildren", (_, proceed) => {
    const movers = ending?.movers;
    return movers
      ? proceed().filter((/** @type {Instance} */ c) => !movers.has(c.vdom.id))
      : proceed();
  });
  // Where a child that was drawn whole comes before one that was left out of the update, Neo.mjs
  // notes the first in the place of both. It would then lose track of the second's element.
  wrap(Neo.manager.Component, "addVnodeComponentReferences", (_, proceed, vnode) => {
    const noted = proceed();
    for (const [index, child] of (vnode?.childNodes ?? []).entries()) {
      if (child.componentId && noted.childNodes[index].componentId !== child.componentId) {
        noted.childNodes[index] = child;
      }
    }
    return noted;
  });
  wrap(Neo.util.VNode, "getVnode", (_, proceed, node) =>
    ending?.replaced.has(node?.id) ? null : proceed(),
  );
}
