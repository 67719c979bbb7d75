import assert from "node:assert/strict";
import { inMemoryStore } from "../store/memory_store.ts";
import { faultyStore } from "./faulty_store.ts";
import { storeConformance } from "./store_conformance.ts";

// Each gives the methods that it gets wrong, and the rule that must notice.
const flaws = [
  ["has no fence", /fences a lease/, (store) => {
    const tokens = new Map();
    return {
      async acquire(lease, options) {
        const answer = await store.acquire(lease, options);
        if (answer.head) tokens.set(lease.id, lease.token);
        return answer;
      },
      commit: (lease, change) =>
        store.commit({ ...lease, token: tokens.get(lease.id) }, change),
    };
  }],
  ["damages lone surrogates", /compares ids/, (store) => ({
    acquire: (lease, options) =>
      store.acquire({ ...lease, id: lease.id.toWellFormed() }, options),
  })],
  ["pages by time alone", /pages through ties/, (store) => ({
    list: ({ after, ...query }) =>
      store.list({ ...query, after: after && { ...after, id: "" } }),
  })],
  ["lists everyone's for the anonymous owner", /anonymous/, (store) => ({
    list: (query) => store.list({ ...query, owner: query.owner ?? undefined }),
  })],
  ["forgets pins", /nor pinned/, (store) => ({
    commit: (lease, change) =>
      store.commit(lease, { ...change, pinned: undefined }),
  })],
];

for (const [flaw, rule, override] of flaws) {
  Deno.test(`storeConformance fails a store that ${flaw}`, async () => {
    const { run } = storeConformance(() => {
      const store = inMemoryStore();
      return { ...faultyStore(store, () => {}), ...override(store) };
    }).find(({ name }) => rule.test(name));
    await assert.rejects(run, /Wrong /);
  });
}
