// Neo.mjs ships no types, and its classes get most of their members at run time.
declare const Neo: any;

/** A Neo.mjs instance: a component, a store, a state provider and so on. */
type Instance = { id: string; [member: string]: any };
/** A node of a component's `vdom` (what it wants drawn) or `vnode` (what has been drawn). */
type VirtualNode = Record<string, any>;

type Values = Record<string, any>;
/** `{id, ...properties, items}`, as in Python's `Target`. */
type Tree = { id: string; items?: Tree[]; [property: string]: any };

// See Python's `AtomicTarget` for these.
type SetStep = { kind: "set"; id: string; values: Values; unset: string[]; expect?: Values };
type InsertStep = {
  kind: "insert";
  id: string;
  parent: string | null;
  index: number | null;
  tree: Tree;
  token: string | null;
};
type RemoveStep = { kind: "remove"; id: string; token: string | null; expect?: Tree };
type MoveStep = { kind: "move"; id: string; parent: string; index: number | null };
type Step = SetStep | InsertStep | RemoveStep | MoveStep;
type MethodStep = { kind: "method"; id: string; method: string; args: any[] };

type Outcome = { before?: Values; after?: Values; tree?: Tree; index?: number; oldIndex?: number };

/** Other versions of the module read this too, so a field must keep its meaning. */
type Memory = {
  /** The only host that is listened to. */
  host?: string;
  latestBatch?: {
    note: unknown;
    steps: Step[];
    found: Values;
    outcomes: Outcome[];
    inverse: Step[];
  };
  /** By owner and name. A reference ends in the index into the list. */
  liveValues: Map<string, unknown[]>;
};
