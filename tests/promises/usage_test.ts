import assert from "node:assert/strict";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { Agent } from "../../mod.ts";
import {
  ann,
  codeOf,
  isSupervisor,
  onEachStore,
  shop,
  talk,
} from "./support.ts";

function bill() {
  const records = [];
  return {
    records,
    onUsage: (record) => void records.push(record),
    calls: () => new Set(records.map(({ callId }) => callId)).size,
    tokens: () =>
      records.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0),
  };
}

onEachStore(
  "every request is reported once, with its outcome, and unreported usage is null",
  async (world) => {
    const { records, onUsage, calls } = bill();
    const usage = { inputTokens: 3, outputTokens: 4 };
    const model = scriptedModel([
      faults.status(503, { retryAfterMs: 1 }),
      { text: "done", usage },
      { text: "done", usage: null },
      faults.status(401),
      { text: "Half", fault: faults.hang() },
    ]);
    const cog = world.start({ onUsage, llm: {} });
    const chat = talk(cog, new Agent({ name: "chat", model })),
      stop = new AbortController();
    await chat.works();
    await chat.works();
    await assert.rejects(chat.say("hi"));
    await assert.rejects(
      chat.say("hi", { signal: stop.signal, onToken: () => stop.abort() }),
    );
    await cog.housekeep();
    assert.deepEqual(
      records.map((
        { outcome, usage },
      ) => [outcome, usage && usage.totalTokens]),
      [["failed", null], ["completed", 7], ["completed", null], [
        "failed",
        null,
      ], ["aborted", null]],
    );
    assert.equal(calls(), 5);
  },
);

onEachStore(
  "a stop while waiting to retry reports no request that was never sent",
  async (world) => {
    const { records, onUsage } = bill();
    const model = scriptedModel([faults.status(429, { retryAfterMs: 20_000 })]);
    const stop = new AbortController();
    const provider = {
      ...model.provider,
      fetch: (...args) =>
        model.fetch(...args).finally(() => setTimeout(() => stop.abort(), 20)),
    };
    const chat = talk(
      world.start({ onUsage, llm: {} }),
      new Agent({ name: "chat", model: { name: "m", provider } }),
    );
    assert.equal(
      await codeOf(chat.say("hi", { signal: stop.signal })),
      "RUN_ABORTED",
    );
    assert.equal(records.length, 1);
  },
);

onEachStore(
  "nested agents and an approver's resume are billed to the owner's scope",
  async (world) => {
    const { records, onUsage, tokens } = bill();
    const { agent, model } = shop({ refund: { approver: isSupervisor } }, {
      nested: true,
    });
    const chat = talk(world.start({ onUsage }), agent), scope = { tenant: "a" };
    const { pendingApprovals: [item] } = await chat.say("ask refund 1", {
      scope,
    });
    await chat.say("hello", { scope });
    await chat.decide(item);
    assert.deepEqual([records.length, tokens()], [
      model.requests.length,
      model.usage.totalTokens,
    ]);
    for (const record of records) {
      assert.deepEqual([record.userId, record.scope], ["ann", scope]);
    }
  },
);

for (const keeps of ["a thread", "no thread"]) {
  onEachStore(
    `a crash in a model call of a run with ${keeps} is reported by another process`,
    async (world) => {
      const { records, onUsage } = bill();
      const first = world.start({ onUsage() {}, limits: { leaseMs: 400 } });
      const agent = new Agent({
        name: "chat",
        model: scriptedModel(() => (first.crash(), "lost")),
      });
      await assert.rejects(
        keeps === "a thread"
          ? talk(first, agent).say("hi")
          : first.chat(agent, {
            ...ann,
            messages: [{ role: "user", content: "hi" }],
          }),
      );
      const second = world.start({ onUsage });
      for (let tries = 0; records.length === 0 && tries < 250; tries++) {
        await new Promise((go) => setTimeout(go, 20));
        await second.housekeep();
      }
      await second.housekeep();
      assert.deepEqual(
        records.map(({ outcome, usage, userId }) => [outcome, usage, userId]),
        [["unknown", null, "ann"]],
      );
    },
  );
}

for (
  const [then, act] of [
    ["the thread's next run", (_, chat) => chat.works()],
    ["housekeeping", (cog) => cog.housekeep()],
    ["the thread's deletion", (cog) => cog.threads.delete("t", ann)],
    ["the user's erasure", (cog) => cog.eraseUser("ann")],
  ]
) {
  onEachStore(
    `usage that the listener refused is offered again at ${then}`,
    async (world) => {
      const { onUsage, tokens } = bill();
      const { agent, model } = shop({});
      await talk(
        world.start({ onUsage: () => assert.fail("billing is down") }),
        agent,
      ).works();
      const cog = world.start({ onUsage });
      await act(cog, talk(cog, agent));
      assert.equal(tokens(), model.usage.totalTokens);
    },
  );
}

onEachStore(
  "deleting a thread while billing is down does not erase what it owes",
  async (world) => {
    const { onUsage, tokens } = bill();
    const { agent, model } = shop({});
    const down = world.start({ onUsage: () => assert.fail("billing is down") });
    await talk(down, agent).works();
    await down.threads.delete("t", ann);
    assert.equal(await down.store.read({ kind: "thread", id: "t" }), undefined);
    await world.start({ onUsage }).housekeep();
    assert.equal(tokens(), model.usage.totalTokens);
  },
);

onEachStore("a crash during a retry loses neither request", async (world) => {
  const { records, onUsage, calls } = bill();
  const first = world.start({
    onUsage: () => Promise.reject(new Error("Billing is down.")),
    llm: {},
    limits: { leaseMs: 1_000 },
  });
  const model = scriptedModel(() =>
    model.requests.length === 1
      ? faults.status(503, { retryAfterMs: 20 })
      : (first.crash(), "lost")
  );
  await assert.rejects(talk(first, new Agent({ name: "a", model })).say("hi"));
  await talk(world.start({ onUsage }), shop({}).agent).works();
  assert.deepEqual(records.map(({ outcome }) => outcome).sort(), [
    "completed",
    "failed",
    "unknown",
  ]);
  assert.equal(calls(), 3);
});
