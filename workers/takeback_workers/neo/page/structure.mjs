// Put components into containers, take them out, and move them.

import { build, claimIds, clearAway } from "./build.mjs";
import { describe } from "./describe.mjs";
import { showAlone, willChange } from "./drawing.mjs";
import { discardOnceDrawn, keep, reinstate, unkeep } from "./kept.mjs";
import {
  BODY,
  checkedRadios,
  childrenOf,
  componentsIn,
  GIVEN,
  holderOf,
  KEPT,
  keptRoots,
  NOWHERE,
} from "./tree.mjs";
import { isSame } from "./values.mjs";

/**
 * Around a change to a parent's children. A tab container loses track of its active card as cards
 * come and go: it goes on showing the same one, or its neighbour.
 * @param {Instance} parent @param {() => void} change @param {Instance} [mover]
 */
function changing(parent, change, mover) {
  willChange(holderOf(parent), mover);
  if (holderOf(parent) === parent) return change();
  willChange(parent.getTabBar());
  const { activeIndex } = parent;
  const shown = childrenOf(parent)[activeIndex];
  change();
  const cards = childrenOf(parent);
  if (cards.length && Number.isInteger(activeIndex)) {
    const found = cards.indexOf(shown);
    const index = found < 0 ? Math.max(0, Math.min(activeIndex, cards.length - 1)) : found;
    // The hook is called directly, since the number may be the same for another card.
    parent._activeIndex = index;
    parent.afterSetActiveIndex(index, index);
  }
}

/**
 * Only its own `hidden` keeps it out of the DOM now, and no longer a card layout.
 * @param {Instance} component
 */
function resetPresence(component) {
  if (component.hidden && component.hideMode === "removeDom") component.vdom.removeDom = true;
  else delete component.vdom.removeDom;
}

/** @param {Instance} component @param {Instance} parent */
function detach(component, parent) {
  changing(parent, () => parent.remove(component, false, false, true), component);
}

/** @param {Instance} component @param {Instance} parent @param {number} index */
function attach(component, parent, index) {
  resetPresence(component);
  changing(
    parent,
    () => {
      parent.insert(index, component);
      if (component.hidden) resetPresence(component);
    },
    component,
  );
}

/** @param {Instance} root @param {Instance | undefined} parent @param {number} index */
function revive(root, parent, index) {
  const { mounted, parentId, parentComponent, radios = [] } = unkeep(root);
  if (!root.isAbstractComponent) return;
  // A radio is unchecked by others of its group even while it is away.
  for (const radio of radios) radio.checked ||= !checkedRadios(radio.name).length;
  root._parentComponent = parentComponent ?? null;
  // With its parent set first, the container takes it as it is.
  root.parentId = parent ? holderOf(parent)?.id : (parentId ?? BODY);
  delete root.initVnode;
  if (parent) attach(root, parent, index);
  else if (mounted) showAlone(root, true);
}

/**
 * @param {Instance | undefined} parent @param {number} index @param {Tree} tree
 * @param {string | null} token
 * @returns {string | null} The token that it was kept under, if it has come back alive.
 */
export function insert(parent, index, tree, token) {
  if (token) reinstate((root) => root[KEPT].token === token);
  const kept = keptRoots.get(tree.id);
  const note = kept?.id === tree.id && kept[KEPT];
  // A revert has a token of its own, but may want what the remover's stack keeps.
  if (kept && note && ((token && note.token === token) || isSame(describe(kept), tree))) {
    revive(kept, parent, index);
    return note.token;
  }
  const ids = claimIds(tree);
  try {
    if (parent) changing(parent, () => build(parent, index, tree));
    else build(undefined, 0, tree);
  } catch (error) {
    clearAway(parent, ids);
    throw error;
  }
  return null;
}

/** @param {Instance} root @param {Instance | undefined} parent @param {string | null} token */
export function remove(root, parent, token) {
  /** @type {Values} */
  const note = { token };
  if (root.isAbstractComponent) {
    const { parentId, parentComponent } = root;
    if (parent) {
      detach(root, parent);
    } else {
      const mountsItself = root.autoInitVnode && root.autoMount && !root.hidden;
      Object.assign(note, {
        parentId,
        mounted: root.mounted || root.isVnodeInitializing || mountsItself,
      });
      root.initVnode = async () => {}; // it may be waiting for a style sheet, to mount then
      showAlone(root, false);
    }
    note.parentComponent = parentComponent;
    note.radios = componentsIn(root).filter((each) => each.ntype === "radiofield" && each.checked);
    // No search finds it any more, yet its bindings still find their data.
    root._parentComponent = root.parent ?? null;
    root.parentId = NOWHERE;
  }
  keep(root, note);
  if (!token) queueMicrotask(() => root[KEPT]?.token === null && discardOnceDrawn(root));
}

/** @param {Instance} component @param {Instance} from @param {Instance} to @param {number} index */
export function move(component, from, to, index) {
  component[GIVEN] ??= false;
  if (from === to) {
    changing(to, () => to.moveTo(childrenOf(to).indexOf(component), index), component);
  } else {
    detach(component, from);
    attach(component, to, index);
  }
}
