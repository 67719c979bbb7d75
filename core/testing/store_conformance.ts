/**
 * The store contract as test cases, for any test framework and runtime.
 * @module
 */

import type { Store } from "../store/store.ts";
import { contentCases } from "./conformance/contents.ts";
import { leaseCases } from "./conformance/leases.ts";
import { listingCases } from "./conformance/listings.ts";
import { Probe } from "./conformance/probe.ts";
import { removalCases } from "./conformance/removal.ts";

/** One rule of the store contract. */
export interface ConformanceCase {
  /** The rule, as a sentence whose subject is the store. */
  name: string;
  /** Rejects if the store breaks the rule. */
  run(): Promise<void>;
}

/**
 * Lists the cases that every {@link Store} must pass.
 *
 * @example
 * ```ts
 * import { inMemoryStore } from "@cognikit/core";
 * for (const { run } of storeConformance(() => inMemoryStore())) await run();
 * ```
 *
 * @param createStore Gives an empty store, which the case closes at its end.
 */
export function storeConformance(
  createStore: () => Store | Promise<Store>,
): ConformanceCase[] {
  const all = [leaseCases, contentCases, listingCases, removalCases];
  return all.flatMap((cases) => Object.entries(cases)).map(([name, check]) => ({
    name,
    async run() {
      const store = await createStore();
      try {
        await check(new Probe(store));
      } finally {
        await store.close();
      }
    },
  }));
}
