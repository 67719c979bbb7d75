import assert from "node:assert/strict";
import { CREATE, leaseOn } from "../../tests/support/store_suite.ts";
import { inMemoryStore } from "../store/memory_store.ts";
import { faultyStore } from "./faulty_store.ts";

const lease = leaseOn("a");

async function withSecondCommit(fault) {
  const store = faultyStore(
    inMemoryStore(),
    ({ method, index }) =>
      method === "commit" && index === 1 ? fault : undefined,
  );
  await store.acquire(lease, CREATE);
  await store.commit(lease, { summary: "1" });
  return {
    commit: store.commit(lease, { summary: "2" }),
    summary: async () => (await store.read(lease)).head.summary,
  };
}

Deno.test("faultyStore fails the chosen call before it takes effect", async () => {
  const { commit, summary } = await withSecondCommit({ fail: "before" });
  await assert.rejects(commit, { code: "MEMORY_UNAVAILABLE" });
  assert.equal(await summary(), "1");
});

Deno.test("faultyStore fails the chosen call after it takes effect", async () => {
  const error = new Error("connection reset");
  const { commit, summary } = await withSecondCommit({ fail: "after", error });
  await assert.rejects(commit, error);
  assert.equal(await summary(), "2");
});

for (const [option, meanwhile] of [["hold", "1"], ["holdAnswer", "2"]]) {
  Deno.test(`faultyStore's ${option} keeps a call pending until it is released`, async () => {
    const gate = Promise.withResolvers();
    const { commit, summary } = await withSecondCommit({
      [option]: gate.promise,
    });
    assert.equal(await Promise.race([commit, summary()]), meanwhile);
    gate.resolve();
    assert.deepEqual(await commit, { held: true });
    assert.equal(await summary(), "2");
  });
}
