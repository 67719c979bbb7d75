/**
 * Small workflows, and a runtime to run them on.
 * @module
 */

import {
  Cogitator,
  inMemoryStore,
  WorkflowBuilder,
  WorkflowExecutor,
} from "../../mod.ts";

/** An executor with checkpoints, on a runtime that logs to a list. */
export function rig(
  { store = inMemoryStore(), ...settings }: Record<string, unknown> = {},
) {
  const logged = [];
  const log = (message, fields) => logged.push({ message, ...fields });
  const cogitator = new Cogitator({
    logger: { warn: log, error: log },
    ...settings,
  });
  return {
    cogitator,
    store,
    logged,
    executor: new WorkflowExecutor(cogitator, store),
  };
}

/**
 * A chain of the given nodes, each a function or `[function, options]`.
 * `ran` lists every entry into one.
 */
export function chain(
  nodes,
  { name = "chain", state = {}, ...options }: Record<string, unknown> = {},
) {
  const ran = [];
  const builder = new WorkflowBuilder(name, options).initialState(state);
  let after;
  for (const [key, value] of Object.entries(nodes)) {
    const [node, more] = [value].flat();
    const counted = (context) => (ran.push(key), node(context));
    builder.addNode(key, typeof node === "function" ? counted : node, {
      after,
      ...more,
    });
    after = key;
  }
  return { workflow: builder.build(), ran };
}

/** A node that throws the first `times` times, and then does `then`. */
export function failing(
  times,
  then = () => ({ output: "ok" }),
  error = new Error("SECRET-CAUSE"),
) {
  return (context) => {
    if (times-- > 0) throw error;
    return then(context);
  };
}

/** A node that does nothing until its signal aborts, and then throws. */
export function stuck({ signal }) {
  return new Promise((_, reject) =>
    signal.addEventListener("abort", () => reject(signal.reason))
  );
}

/** Adds 1 to `n` until it reaches `until`. */
export function counter(until, options = {}, state = {}) {
  return new WorkflowBuilder("counter", options)
    .initialState({ n: 0, ...state })
    .addNode("add", ({ state }) => ({ state: { ...state, n: state.n + 1 } }))
    .addLoop("again", {
      after: "add",
      condition: ({ n }) => n < until,
      back: "add",
    })
    .build();
}
