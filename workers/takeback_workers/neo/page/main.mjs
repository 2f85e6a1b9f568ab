// Takeback's page module. The gateway loads it into the app worker of a Neo.mjs page.
//
// It holds only what must happen in one turn of the page: reading, checking and writing. Locks,
// policy, stacks and history are in Redis. `source.py` joins these files into one, so a name at
// the top level of a file must be unique among all of them.

import { performAll, Stale, whenWritable } from "./batch.mjs";
import { describe, describeInstance } from "./describe.mjs";
import { hookIntoUpdates, pause, wrap } from "./drawing.mjs";
import { discard, findKept, withoutKept } from "./kept.mjs";
import { callMethod, plan, reachedByMethod } from "./methods.mjs";
import { reachedBy, readProperties } from "./properties.mjs";
import { childIds, GIVEN, keptRoots, lookUp, mainView, mustFind, pathOf } from "./tree.mjs";
import { isSame, memory, Refusal } from "./values.mjs";

/** `source.py` puts the digest of these files here. */
const DIGEST = "$DIGEST";

const MILLISECONDS_TO_START = 3000;
const MILLISECONDS_TO_DIAL = 30_000;

/** What this module needs of Neo.mjs, beyond its documented classes. */
const NEEDED = [
  "Neo.ai.Client.handleRequest",
  "Neo.ai.Client.sendError",
  "Neo.ai.Client.sendResponse",
  "Neo.component.Abstract.prototype.executeVdomUpdate",
  "Neo.component.Abstract.prototype.getVdomUpdatePayload",
  "Neo.component.Abstract.prototype.syncVnodeTree",
  "Neo.component.Abstract.prototype.updateVdom",
  "Neo.manager.Component.getChildComponents",
  "Neo.manager.Component.getDirectChildren",
  "Neo.manager.DomEvent.fire",
  "Neo.manager.VDomUpdate.hasPromiseCallbacks",
  "Neo.manager.VDomUpdate.inFlightUpdateMap",
  "Neo.manager.VDomUpdate.mergedCallbackMap",
  "Neo.manager.VDomUpdate.unregisterInFlightUpdate",
  "Neo.util.VNode.getVnode",
];

/** @type {Values | undefined} */
let latestSurvey;

/** @param {Values} question See Python's `Question`. */
function survey({ wanted, containers, leaving, withSubtrees, withReach }) {
  /** @type {[string, string[]][]} */
  const asked = Object.entries(wanted);
  const located = new Map();
  const children = new Map();
  const paths = new Map();
  for (const [id, names] of asked) {
    const instance = lookUp(id);
    if (!instance) continue;
    /** @type {Instance[]} */
    let reached = [];
    if (withReach)
      reached = withReach.method ? reachedByMethod(withReach) : reachedBy(instance, names);
    located.set(id, [
      pathOf(instance, paths),
      readProperties(instance, names),
      reached.map((each) => pathOf(each, paths)),
    ]);
  }
  /** @type {Set<string>} */
  const going = new Set(leaving.filter((/** @type {string} */ id) => located.has(id)));
  const parents = [...going].map((id) => located.get(id)[0].at(-2));
  for (const id of new Set([...containers, ...parents])) {
    const container = id && lookUp(id);
    if (container) children.set(id, childIds(container));
  }
  const isOutermost = (/** @type {string} */ id) =>
    !located
      .get(id)[0]
      .slice(0, -1)
      .some((/** @type {string} */ up) => going.has(up));
  return {
    located: Object.fromEntries(located),
    children: Object.fromEntries(children),
    subtrees: withSubtrees
      ? [...going].filter(isOutermost).map((id) => describe(mustFind(id)))
      : [],
    root: mainView()?.id ?? null,
  };
}

/**
 * The gateway answers a create with this, and would else have to ask for it.
 * @param {Instance} instance
 */
function asTheStockToolsShowIt(instance) {
  try {
    return JSON.parse(JSON.stringify(instance));
  } catch {
    return { id: instance.id, className: instance.className }; // it has been created even so
  }
}

/** @type {Record<string, (params: any) => unknown>} What the host can ask. */
const VERBS = {
  survey({ question }) {
    latestSurvey = survey(question);
    return latestSurvey;
  },
  plan: ({ steps }) => plan(steps),
  call: callMethod,
  discard: ({ token }) => discard((each) => each === token),

  tree({ rootId, depth, lean }) {
    const root = rootId ? mustFind(rootId) : mainView();
    return root ? describe(root, depth ?? Infinity, lean) : null;
  },

  find({ selector }) {
    const names = Object.keys(selector);
    /** @type {Instance[]} */
    const all = Neo.manager.Instance.items;
    return all
      .filter((each) => (each.isAbstractComponent || each[GIVEN]) && !keptRoots.has(each.id))
      .filter((each) => isSame(readProperties(each, names), selector))
      .map((each) => ({ ...selector, ...describeInstance(each, true) }));
  },

  apply: ({ note, steps, question, ifUnchanged, host }) =>
    whenWritable(steps, () => {
      requireHost(host);
      const found = survey(question);
      if (ifUnchanged && !isSame(found, latestSurvey)) return null;
      try {
        memory.latestBatch = { note, steps, found, ...performAll(steps) };
      } catch (error) {
        if (error instanceof Stale) return null;
        throw error;
      }
      const { outcomes } = memory.latestBatch;
      const isCreate = steps.length === 1 && steps[0].kind === "insert";
      const created = isCreate ? asTheStockToolsShowIt(mustFind(steps[0].id)) : undefined;
      return { outcomes, created, found: ifUnchanged ? undefined : found };
    }),

  takeBack({ host }) {
    const batch = memory.latestBatch;
    return whenWritable(batch?.inverse ?? [], () => {
      requireHost(host);
      try {
        if (batch) performAll(batch.inverse);
      } catch {
        return { ...batch, inverse: undefined };
      }
      memory.latestBatch = undefined;
      return null;
    });
  },
};

class Replaced extends Error {}

/**
 * A write checks this again after it has waited, since another host may have resumed meanwhile.
 * @param {string} host
 */
function requireHost(host) {
  if (host !== memory.host) throw new Replaced();
}

/** @param {Values} params */
function resume({ host, tokens }) {
  memory.host = host;
  const known = new Set(tokens);
  const inDoubt = new Set(memory.latestBatch?.inverse.map((step) => "token" in step && step.token));
  // Redis has forgotten the others, as when the page was away for longer than a session lasts.
  discard((token) => !known.has(token) && !inDoubt.has(token));
  return memory.latestBatch?.note;
}

/**
 * Never throws for a refusal, which Neo.mjs would log as an error of the page's.
 * @param {Values} params
 */
async function answer(params) {
  try {
    if (params.verb === "resume") return { value: resume(params) };
    requireHost(params.host);
    return { value: await VERBS[params.verb](params) };
  } catch (thrown) {
    if (thrown instanceof Replaced) return { replaced: true };
    if (thrown instanceof Refusal)
      return { refused: [thrown.reason, thrown.message, thrown.details] };
    return { failed: String(thrown instanceof Error ? thrown.message : thrown) };
  }
}

/**
 * After an outage Neo.mjs keeps dialling for a while, and meanwhile it drops answers: from any
 * socket's close to the next open, and some of those that wait for its newest socket.
 * @param {any} client @param {() => void} send Throws for a result that is no JSON.
 * @param {unknown} requestId
 */
function onceConnected(client, send, requestId) {
  const isOpen = () => client.isConnected && client.socket.socket.readyState === WebSocket.OPEN;
  if (isOpen()) return send();
  const sendLater = async () => {
    for (const giveUp = Date.now() + MILLISECONDS_TO_DIAL; !isOpen(); await pause(20)) {
      if (Date.now() > giveUp) return;
    }
    send();
  };
  sendLater().catch((error) => client.sendError(requestId, error.message));
}

// A page connects while it is still loading its classes.
for (const giveUp = Date.now() + MILLISECONDS_TO_START; !mainView() && Date.now() < giveUp; ) {
  await pause(10);
}
const missing = NEEDED.filter((name) => !Neo.ns(name));
const neoVersion = Neo.config.version;
Neo.worker.App.takebackModule = { digest: DIGEST, hasStarted: !!mainView(), neoVersion, missing };
if (!missing.length) {
  hookIntoUpdates();
  findKept();
  for (const name of ["sendResponse", "sendError"]) wrap(Neo.ai.Client, name, onceConnected);
  // Only the gateway sends frames without an agent's context.
  wrap(Neo.ai.Client, "handleRequest", (_, proceed, method, params, context) => {
    if (method === "takeback" && !context) return answer(params);
    return keptRoots.size ? withoutKept(method, params, proceed) : proceed();
  });
}
