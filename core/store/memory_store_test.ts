import assert from "node:assert/strict";
import { CREATE, leaseOn } from "../../tests/support/store_suite.ts";
import { storeConformance } from "../testing/store_conformance.ts";
import { inMemoryStore } from "./memory_store.ts";

for (const { name, run } of storeConformance(inMemoryStore)) {
  Deno.test(`inMemoryStore ${name}`, run);
}

// Each of these takes a little over 20,000 bytes.
const value = JSON.stringify("x".repeat(10_000));
const FULL = { code: "UNAVAILABLE", statusCode: 503, message: /maxBytes/ };

async function fill(store, id, change = { end: "release" }) {
  await store.acquire(leaseOn(id), CREATE);
  await store.commit(leaseOn(id), { append: [{ seq: 1, value }], ...change });
}

Deno.test("a full inMemoryStore refuses new work and lets running work finish", async () => {
  const store = inMemoryStore({ maxBytes: 30_000 });
  await fill(store, "idle");
  await fill(store, "running", {});
  await assert.rejects(store.acquire(leaseOn("new"), CREATE), FULL);
  await assert.rejects(store.acquire(leaseOn("idle"), CREATE), FULL);
  assert.equal(await store.read(leaseOn("new")), undefined);

  const more = { append: [{ seq: 2, value }] };
  assert.ok((await store.commit(leaseOn("running"), more)).held);
  const resumed = await store.acquire(leaseOn("idle"), {
    owner: null,
    create: false,
  });
  assert.equal(resumed.status, "acquired");

  await store.commit(leaseOn("running"), { end: "remove" });
  assert.equal(
    (await store.acquire(leaseOn("new"), CREATE)).status,
    "acquired",
  );
});

Deno.test("inMemoryStore counts records that hold nothing", async () => {
  const store = inMemoryStore({ maxBytes: 30_000 });
  await assert.rejects(async () => {
    for (let n = 0; n < 100; n++) await store.acquire(leaseOn(`${n}`), CREATE);
  }, FULL);
});

Deno.test("inMemoryStore gets back the room of whatever is dropped or replaced", async () => {
  const store = inMemoryStore({ maxBytes: 1_200 });
  const lease = leaseOn("a");
  for (let seq = 1; seq < 200; seq++) {
    await store.acquire(lease, CREATE);
    const set = [{ key: "k", value, tag: "usage" }];
    await store.commit(lease, {
      append: [{ seq, value }],
      set,
      summary: value,
    });
    await store.commit(lease, { set });
    await assert.rejects(store.acquire(leaseOn("b"), CREATE), FULL);
    await store.commit(
      lease,
      seq % 50
        ? { truncateFrom: 1, unset: ["k"], summary: "0" }
        : { end: "remove" },
    );
  }
  assert.deepEqual(await store.listTagged("usage", { limit: 9 }), []);
});

Deno.test("inMemoryStore evicts the oldest records that are neither in use nor pinned", async () => {
  const evicted = [];
  const evict = (head) => evicted.push(head.id);
  const store = inMemoryStore({ maxBytes: 110_000, evict });
  await fill(store, "leased", {});
  await fill(store, "pinned", { pinned: true, end: "release" });
  for (const id of ["wanted", "oldest", "newer", "newest"]) {
    await fill(store, id);
  }

  const { head } = await store.acquire(leaseOn("wanted"), CREATE);
  assert.equal(head.lastSeq, 1);
  assert.deepEqual(evicted, ["oldest"]);
  assert.equal(await store.read(leaseOn("oldest")), undefined);
});

Deno.test("an evicting inMemoryStore refuses when nothing can go", async () => {
  const store = inMemoryStore({ maxBytes: 30_000, evict: assert.fail });
  await fill(store, "leased", {});
  await fill(store, "pinned", { pinned: true, end: "release" });
  await assert.rejects(store.acquire(leaseOn("new"), CREATE), FULL);
});

Deno.test("inMemoryStore refuses a maxBytes that is not a positive number", () => {
  for (const maxBytes of [0, -1, NaN, "256mb"]) {
    assert.throws(() => inMemoryStore({ maxBytes }), /maxBytes must be/);
  }
});
