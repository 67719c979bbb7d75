// The `openai` package sends a request again by itself, with no key.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { faults, faultyStore } from "../../../core/testing/mod.ts";
import { inMemoryStore } from "../../../mod.ts";
import { sqliteStore } from "../../../server/stores/sqlite.ts";
import {
  aborted,
  callOf,
  contract,
  gate,
  spyTool,
  withServers,
} from "../harness.ts";
import { openAi, protocols } from "./clients.ts";

const PAY = { model: "chat", messages: [{ role: "user", content: "Pay" }] };
const UNKNOWN = { status: 409, code: "OUTCOME_UNKNOWN" };
const RETRY = { headers: { "x-stainless-retry-count": "1" } };
const pays = ({ messages }) =>
  messages.at(-1).role === "tool" ? "Paid" : callOf("pay");

async function paying(start, { first = [], config, ...options } = {}) {
  const { tool, calls } = spyTool("pay", config);
  const script = [...first, ...Array(200).fill(pays)];
  const agent = { tools: [tool] };
  const server = await start({ protocols, agent, script, ...options });
  const create = (options, client) =>
    openAi(server, client).chat.completions.create(PAY, options);
  return { server, calls, create };
}

contract("a retry after a lost answer repeats no tool", async (start) => {
  const { calls, create } = await paying(start);
  let tries = 0;
  async function lossy(url, init) {
    const response = await fetch(url, init);
    if (tries++) return response;
    await response.text();
    throw new TypeError("fetch failed");
  }
  await assert.rejects(create({}, { fetch: lossy }), UNKNOWN);
  assert.deepEqual([calls.length, tries], [1, 2]);
});

contract("a retry after a cut under a tool repeats none", async (start) => {
  const line = new AbortController();
  const config = { execute: () => line.abort(new TypeError("fetch failed")) };
  const { calls, create } = await paying(start, { config });
  const cut = (url, init) =>
    fetch(url, line.signal.aborted ? init : { ...init, signal: line.signal });
  await assert.rejects(create({}, { fetch: cut }), UNKNOWN);
  assert.equal(calls.length, 1);
});

contract("a first try that its retry overtakes runs no tool", async (start) => {
  const [asked, overtaken] = [gate(), gate()];
  const slow = () => (asked.open(), overtaken.opened.then(() => callOf("pay")));
  const { calls, create } = await paying(start, { first: [slow] });
  const first = assert.rejects(create(), UNKNOWN);
  await asked.opened;
  await create(RETRY);
  overtaken.open();
  await first;
  assert.equal(calls.length, 1);
});

contract("a retry runs if no try has begun a tool", async (start) => {
  const { calls, create } = await paying(start, {
    first: [faults.status(503)],
  });
  assert.equal((await create()).choices[0].message.content, "Paid");
  assert.equal(calls.length, 1);
});

contract("the same words run again, unless as a retry", async (start) => {
  const { calls, create } = await paying(start, {
    runtime: { limits: { maxQueuedRuns: 1 } },
  });
  const once = { maxRetries: 0 };
  await Promise.all(Array.from({ length: 8 }, () => create(once)));
  await create(RETRY, { defaultHeaders: { "x-user": "bob" } });
  assert.equal(calls.length, 9);
});

// Other clients count no tries, or say 0 each time since they retry around the package.
for (const count of [null, "0"]) {
  const blind = {
    maxRetries: 0,
    headers: { "x-stainless-retry-count": count },
  };

  contract(
    `a retry with count ${count} after an error repeats no tool`,
    async (start) => {
      const { server, calls, create } = await paying(start, {
        first: [callOf("pay"), faults.status(400)],
      });
      await assert.rejects(create(blind), ({ status }) => status !== 409);
      await assert.rejects(create(blind), UNKNOWN);
      assert.equal(calls.length, 1);

      await create(blind, { defaultHeaders: { "x-user": "bob" } });
      await create({ headers: { "idempotency-key": crypto.randomUUID() } });
      const regenerated = await openAi(server).chat.completions
        .create({ ...PAY, stream: true }, blind);
      for await (const _ of regenerated);
      assert.equal(calls.length, 4);
    },
  );

  contract(
    `a retry with count ${count} after a timeout repeats no tool`,
    async (start) => {
      const [line, noticed] = [new AbortController(), gate()];
      const execute = (_, { signal }) => {
        signal.addEventListener("abort", noticed.open);
        line.abort();
        return noticed.opened;
      };
      const { calls, create } = await paying(start, { config: { execute } });
      await assert.rejects(create({ ...blind, signal: line.signal }));
      await noticed.opened;
      await assert.rejects(create(blind), UNKNOWN);
      assert.equal(calls.length, 1);
    },
  );

  contract(
    `the same words with count ${count} run again once answered, and side by side`,
    async (start) => {
      const { calls, create } = await paying(start);
      await create(blind);
      await Promise.all(Array.from({ length: 8 }, () => create(blind)));
      assert.equal(calls.length, 9);
    },
  );
}

/** Two servers on one store. The first one's tool waits for `ends`, or for its caller to leave. */
async function twoReplicas(start) {
  const runtime = { memory: inMemoryStore(), limits: { leaseMs: 5_000 } };
  const [begun, ends] = [gate(), gate()];
  const execute = (_, { signal }) => {
    begun.open();
    return Promise.race([ends.opened, aborted(signal)]).then(() => "ok");
  };
  const a = await paying(start, { runtime, config: { execute } });
  const b = await paying(start, { runtime });
  return { a, b, begun: begun.opened, end: ends.open };
}

contract("the same words run side by side on two replicas", async (start) => {
  const { a, b, begun, end } = await twoReplicas(start);
  const batch = ({ create }) =>
    Promise.all(Array.from({ length: 8 }, () => create({ maxRetries: 0 })));
  const slow = batch(a);
  await begun;
  await batch(b).finally(end);
  await Promise.all([slow, batch(a), batch(b)]);
  assert.deepEqual([a.calls.length, b.calls.length], [16, 16]);
});

contract("a blind retry on another replica repeats no tool", async (start) => {
  const { a, b, begun } = await twoReplicas(start);
  const line = new AbortController();
  const first = assert.rejects(a.create({ signal: line.signal }));
  await begun;
  line.abort();
  await assert.rejects(b.create({ maxRetries: 0 }), UNKNOWN);
  await first;
  assert.deepEqual([a.calls.length, b.calls.length], [1, 0]);
});

contract(
  "a blind retry straight after a replica's death repeats no tool",
  async (start) => {
    const store = inMemoryStore();
    const limits = { leaseMs: 500 };
    let dead = false;
    const memory = faultyStore(
      store,
      ({ method }) => dead && method !== "close" && { fail: "before" },
    );
    const a = await paying(start, {
      config: { execute: () => dead = true },
      runtime: { memory, limits },
    });
    const b = await paying(start, { runtime: { memory: store, limits } });
    await a.create();
    await assert.rejects(b.create({ maxRetries: 0 }), UNKNOWN);
    assert.equal(b.calls.length, 0);
  },
);

contract("a tool with no side effects refuses no retry", async (start) => {
  const { calls, create } = await paying(start, {
    first: [callOf("pay"), faults.status(400)],
    config: { sideEffects: [] },
  });
  await assert.rejects(create());
  await create();
  await create(RETRY);
  assert.equal(calls.length, 3);
});

contract("anonymous callers are told apart by `user`", async (start) => {
  const { server, calls } = await paying(start, {
    first: [callOf("pay"), faults.status(400)],
  });
  const { completions } = openAi(server, { defaultHeaders: {} }).chat;
  await assert.rejects(completions.create({ ...PAY, user: "ann" }));
  await completions.create({ ...PAY, user: "bob" });
  await assert.rejects(completions.create({ ...PAY, user: "ann" }), UNKNOWN);
  assert.equal(calls.length, 2);
});

contract(
  "a try whose end was never stored refuses its words for an hour, and a failed one for five minutes",
  async (start) => {
    const { now } = Date;
    start.afterwards(() => Date.now = now);
    const once = { maxRetries: 0 };
    for (const [dies, minutes] of [[true, 60], [false, 5]]) {
      Date.now = now;
      const store = inMemoryStore();
      let dead = false;
      const memory = faultyStore(
        store,
        ({ method }) => dead && method !== "close" && { fail: "before" },
      );
      const before = await paying(start, {
        first: [callOf("pay"), faults.status(400)],
        config: { execute: () => dead = dies },
        runtime: { memory },
      });
      await assert.rejects(before.create(once));
      const after = await paying(start, { runtime: { memory: store } });
      Date.now = () => now() + (minutes - 2) * 60_000;
      await assert.rejects(after.create(once), UNKNOWN);
      Date.now = () => now() + minutes * 60_000;
      await after.create(once);
      assert.deepEqual([before.calls.length, after.calls.length], [1, 1]);
    }
  },
);

Deno.test(
  "a retry that reaches a restarted server repeats no tool",
  withServers(async (start) => {
    const folder = mkdtempSync(`${tmpdir()}/retry-`);
    start.afterwards(() => rmSync(folder, { recursive: true }));
    const boot = () =>
      paying(start, {
        runtime: { memory: sqliteStore({ path: `${folder}/db` }) },
      });
    const before = await boot();
    await before.create();
    await before.server.cogitator.close();
    const after = await boot();
    await assert.rejects(after.create(RETRY), UNKNOWN);
    assert.deepEqual([before.calls.length, after.calls.length], [1, 0]);
  }),
);
