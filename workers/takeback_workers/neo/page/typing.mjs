// Leave alone what a person is typing.
//
// A text field keeps its text trimmed, and hears of each key a moment after the DOM has it. So an
// update that covers the field would write an older or a trimmed text over the input.

/** @type {{elementId: string, text: string, field: Instance} | undefined} */
let typed;

/** @param {Values} event As the main thread reports it. */
export function noteInput({ eventName, data }) {
  if (eventName !== "input" || typeof data?.value !== "string") return;
  const ids = data.path?.map((/** @type {Values} */ element) => element.id);
  const field = Neo.getComponent(Neo.manager.Component.findParentComponent(ids));
  typed = field ? { elementId: data.target.id, text: data.value, field } : undefined;
}

/**
 * @param {VirtualNode | null} node
 * @param {string} id
 * @param {"cn" | "childNodes"} children
 * @returns {VirtualNode | undefined}
 */
function findNode(node, id, children) {
  if (!node || node.id === id) return node ?? undefined;
  for (const child of node[children] ?? []) {
    const found = findNode(child, id, children);
    if (found) return found;
  }
  return undefined;
}

/** Before a diff: while the field's value is what was typed, the diff must find no change in it. */
export function spareTyping() {
  if (!typed) return;
  const { elementId, text, field } = typed;
  const wanted = findNode(field.vdom, elementId, "cn");
  const drawn = findNode(field.vnode, elementId, "childNodes");
  if (!wanted || !drawn || ![text, text.trim()].includes(String(wanted.value ?? ""))) {
    typed = undefined;
  } else if (wanted.value == null) {
    delete drawn.attributes.value;
  } else {
    drawn.attributes.value = String(wanted.value);
  }
}
