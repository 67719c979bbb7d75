/**
 * A store that fails or stalls exactly where a test wants it to.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { Store } from "../store/store.ts";

/** One call to a store. Checking `method` narrows `args`. */
export type StoreCall = {
  [Method in keyof Store]: {
    /** Which method was called. */
    method: Method;
    /** What it was given. */
    args: Parameters<Store[Method]>;
    /** How many calls of this method came before. */
    index: number;
  };
}[keyof Store];

/** What happens to a call. With both `hold` and `fail`, it is held first. */
export interface StoreFault {
  /**
   * Rejects the call: `before` it reaches the store, or `after` it has taken
   * effect, as when the answer is lost.
   */
  fail?: "before" | "after";
  /** What it rejects with. By default, a `MEMORY_UNAVAILABLE` error. */
  error?: unknown;
  /** Keeps the call from the store until this settles. */
  hold?: PromiseLike<unknown>;
  /** Lets the call take effect, but keeps its answer until this settles. */
  holdAnswer?: PromiseLike<unknown>;
}

/**
 * Wraps a store. `decide` sees each call as it is made, and returns a fault, or
 * nothing to let it through.
 *
 * @example Lose the answer to the second commit
 * ```ts
 * import { inMemoryStore } from "@cognikit/core";
 * const store = faultyStore(
 *   inMemoryStore(),
 *   ({ method, index }) =>
 *     method === "commit" && index === 1 ? { fail: "after" } : undefined,
 * );
 * await store.ping();
 * ```
 */
export function faultyStore(
  store: Store,
  decide: (call: StoreCall) => StoreFault | undefined | void,
): Store {
  function wrap<Method extends keyof Store>(method: Method): Store[Method] {
    let calls = 0;
    return (async (...args: unknown[]) => {
      const fault = decide({ method, args, index: calls++ } as StoreCall) || {};
      const error = () =>
        fault.error ??
          failure("MEMORY_UNAVAILABLE", `Injected fault in ${method}().`, {
            statusCode: 503,
            retryable: true,
          });
      if (fault.hold) await fault.hold;
      if (fault.fail === "before") throw error();
      const answer = await Reflect.apply(store[method], store, args);
      if (fault.holdAnswer) await fault.holdAnswer;
      if (fault.fail === "after") throw error();
      return answer;
    }) as Store[Method];
  }

  return {
    acquire: wrap("acquire"),
    commit: wrap("commit"),
    renew: wrap("renew"),
    signal: wrap("signal"),
    read: wrap("read"),
    list: wrap("list"),
    listTagged: wrap("listTagged"),
    purge: wrap("purge"),
    erase: wrap("erase"),
    ping: wrap("ping"),
    close: wrap("close"),
  };
}
