// Move and remove elements so that they are where their components are.
//
// Neo.mjs's diff gets a mix of moves, removals and insertions wrong, and the DOM then stays wrong.
// So moves and removals are sent from here, and noted in the `vnode`s, which are Neo.mjs's record
// of the DOM. That leaves its diff only insertions. No update may be on its way meanwhile.

import { NOWHERE } from "./tree.mjs";

/** After each move the main thread lays the parent out again, unless that is not displayed. */
const MANY_MOVES = 8;

/** @param {Instance} component @returns {Instance[]} It and its ancestors, nearest first. */
function lineOf(component) {
  return [component, ...Neo.manager.Component.getParents(component)];
}

/**
 * Whether it is mounted by itself, and not as a part of its parent.
 * @param {Instance} component
 */
export function isRoot(component) {
  return component.floating || component.autoMount || !Neo.getComponent(component.parentId);
}

/**
 * It and the ancestors that it is drawn as a part of.
 * @param {Instance} component
 */
export function lineToRoot(component) {
  const line = lineOf(component);
  return line.slice(0, line.findIndex(isRoot) + 1);
}

/** @param {VirtualNode} node Of a `vnode`. @returns {VirtualNode | undefined} */
function drawnNode(node) {
  return node.componentId ? Neo.getComponent(node.componentId)?.vnode : node;
}

/**
 * How many DOM nodes it stands for, with the comments that mark it.
 * @param {VirtualNode} node @returns {number}
 */
function sizeOf(node) {
  const { vtype, nodeName, childNodes } = drawnNode(node) ?? {};
  if (nodeName === "fragment") return 2 + totalSize(childNodes);
  return vtype === "text" ? 3 : 1;
}

/** @param {VirtualNode[]} nodes */
function totalSize(nodes) {
  return nodes.reduce((sum, node) => sum + sizeOf(node), 0);
}

/**
 * Note that a subtree is not in the DOM, so that Neo.mjs draws it from scratch.
 * @param {Instance} component @param {(id: string) => boolean} [isDrawn]
 */
export function forgetDrawn(component, isDrawn = () => false) {
  if (isDrawn(component.vdom.id)) return;
  component.mounted = false;
  component._vnode = null;
  for (const child of Neo.manager.Component.getDirectChildren(component.id)) {
    if (!child.floating) forgetDrawn(child, isDrawn);
  }
}

export class Elements {
  /** @type {Values[]} What the main thread has to do. */
  deltas = [];
  /** @type {Map<string, {node: VirtualNode, parent?: VirtualNode}>} What is in the DOM, by id. */
  #drawn = new Map();
  /** @type {Set<VirtualNode>} */
  #placed = new Set();
  #windowId;
  #movers;
  #replaced;
  #hasFragments = false;

  /**
   * @param {string} windowId
   * @param {Set<string>} movers The ids of the elements that have been moved.
   * @param {Set<string>} replaced The ids of elements whose components have been destroyed.
   */
  constructor(windowId, movers, replaced) {
    this.#windowId = windowId;
    this.#movers = movers;
    this.#replaced = replaced;
  }

  /**
   * Learn what is drawn in and around these, so that the rest of the page costs nothing. What has
   * moved is found under its former parent, which is among them too.
   * @param {Instance[]} changed
   */
  lookAround(changed) {
    for (const component of changed) {
      if (this.#drawn.has(component.vdom.id)) continue;
      const line = lineToRoot(component);
      const lastMover = line.findLastIndex((each) => this.#movers.has(each.vdom.id));
      const start = line.slice(lastMover + 1).find((each) => each.mounted && each.vnode);
      if (start && !this.#drawn.has(start.vdom.id)) this.#index(start.vnode);
    }
  }

  /** @param {VirtualNode} node @param {VirtualNode} [parent] */
  #index(node, parent) {
    const own = drawnNode(node);
    const owner = node.componentId && Neo.getComponent(node.componentId);
    if (!own || this.#replaced.has(node.id) || (owner && owner.windowId !== this.#windowId)) return;
    this.#drawn.set(node.id, { node, parent });
    this.#hasFragments ||= own.nodeName === "fragment" || own.vtype === "text";
    for (const child of own.childNodes ?? []) this.#index(child, own);
  }

  /**
   * The drawn node that holds a container's children.
   * @param {Instance} container
   */
  #listOf(container) {
    const found = this.#drawn.get((container.getVdomItemsRoot?.() ?? container.vdom).id);
    return this.#drawn.has(container.vdom.id) && found ? drawnNode(found.node) : undefined;
  }

  /**
   * @param {Iterable<Instance>} changed The containers whose children may have changed.
   * @returns {Instance[]} The containers that Neo.mjs has yet to insert elements into.
   */
  rearrange(changed) {
    const shown = [...changed].map(lineOf).filter((line) => line.every(isShown));
    // From the top down, so that nothing is moved into an element that is still inside it.
    shown.sort((a, b) => a.length - b.length);
    /** @type {Map<Instance, VirtualNode>} */
    const lists = new Map();
    for (const line of shown) {
      const host = line.find((each) => this.#listOf(each));
      const list = host && this.#listOf(host);
      if (!list) continue;
      const wanted = this.#drawnChildren(line[0]);
      if (host === line[0]) {
        this.#arrange(list, wanted);
        lists.set(host, list);
      } else {
        // Their container is not drawn yet. Neo.mjs takes them from here as it inserts it.
        for (const node of wanted)
          this.#move(
            node,
            list,
            list.childNodes.findLast((/** @type {VirtualNode} */ n) => n !== node),
          );
      }
      for (const node of wanted) this.#placed.add(node);
    }
    for (const list of lists.values()) this.#removeOthers(list);
    return [...lists]
      .filter(([host, list]) => list.childNodes.length < shownChildren(host).length)
      .map(([host]) => host);
  }

  /**
   * The nodes that a container wants as children, where they are drawn anywhere.
   * @param {Instance} container @returns {VirtualNode[]}
   */
  #drawnChildren(container) {
    return shownChildren(container).flatMap(({ id, component }) => {
      if (component) forgetDrawn(component, (each) => this.#drawn.has(each));
      return this.#drawn.get(id)?.node ?? [];
    });
  }

  /** @param {VirtualNode} list @param {VirtualNode[]} wanted */
  #arrange(list, wanted) {
    /** @type {Map<VirtualNode, number>} */
    const positions = new Map(
      list.childNodes.map((/** @type {VirtualNode} */ n, /** @type {number} */ at) => [n, at]),
    );
    const first = this.deltas.length;
    let reached = -1;
    wanted.forEach((node, index) => {
      const position = positions.get(node) ?? -1;
      if (position > reached && !this.#movers.has(node.id)) reached = position;
      else this.#move(node, list, wanted[index - 1]);
    });
    if (this.deltas.length - first > MANY_MOVES && list.nodeName !== "fragment") {
      this.deltas.splice(first, 0, { id: list.id, style: { display: "none" } });
      this.deltas.push({ id: list.id, style: { display: list.style?.display ?? null } });
    }
  }

  /** @param {VirtualNode} node @param {VirtualNode} list @param {VirtualNode} [after] */
  #move(node, list, after) {
    const from = this.#drawn.get(node.id)?.parent;
    const oldIndex = from?.childNodes.indexOf(node);
    from?.childNodes.splice(oldIndex, 1);
    const index = list.childNodes.indexOf(after) + 1;
    list.childNodes.splice(index, 0, node);
    this.#drawn.set(node.id, { node, parent: list });
    if (from === list && index === oldIndex) return;
    const domIndex = this.#hasFragments ? totalSize(list.childNodes.slice(0, index)) : index;
    this.deltas.push({ action: "moveNode", id: node.id, parentId: list.id, index: domIndex });
  }

  /** @param {VirtualNode} list */
  #removeOthers(list) {
    /** @type {VirtualNode[]} */
    const nodes = list.childNodes;
    list.childNodes = nodes.filter((node) => this.#placed.has(node));
    for (const node of nodes.filter((each) => !this.#placed.has(each))) {
      this.deltas.push({ action: "removeNode", id: node.id, parentId: list.id });
      this.#forget(node);
    }
  }

  /** @param {VirtualNode} node */
  #forget(node) {
    if (this.#drawn.get(node.id)?.node !== node) return;
    this.#drawn.delete(node.id);
    for (const child of drawnNode(node)?.childNodes ?? []) this.#forget(child);
    const component = node.componentId && Neo.getComponent(node.componentId);
    if (component) {
      component.mounted = false;
      component._vnode = null;
    }
  }
}

/** @param {Instance} component */
function isShown(component) {
  return !component.isDestroyed && !component.vdom.removeDom && component.parentId !== NOWHERE;
}

/**
 * The elements that a container wants as children.
 * @param {Instance} container @returns {{id: string, component?: Instance}[]}
 */
function shownChildren(container) {
  /** @type {VirtualNode[]} */
  const wanted = (container.getVdomItemsRoot?.() ?? container.vdom).cn ?? [];
  return wanted.flatMap((child) => {
    const component = child.componentId && Neo.getComponent(child.componentId);
    const { id, removeDom } = component ? component.vdom : child;
    return removeDom ? [] : { id, component };
  });
}
