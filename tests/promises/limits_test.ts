import assert from "node:assert/strict";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { Cogitator } from "../../mod.ts";
import {
  codeOf,
  gate,
  onEachStore,
  shop,
  talk,
  untilAborted,
  yes,
} from "./support.ts";

const MINUTE = 60_000;

Deno.test("by default a run has 30 minutes and a tool call 2", async () => {
  const delays = [];
  let atStart;
  const { setTimeout } = globalThis;
  globalThis.setTimeout = (wake, ms, ...args) => {
    delays.push(Math.round(ms / MINUTE));
    return setTimeout(wake, ms, ...args);
  };
  try {
    await talk(new Cogitator(), shop({ pay: {} }).agent).say("pay 1", {
      // Before the model's call, whose own deadline is as long.
      buildDeps: () => atStart = [...delays],
    });
  } finally {
    globalThis.setTimeout = setTimeout;
  }
  assert.ok(atStart.includes(30) && delays.includes(2), `${delays}`);
});

Deno.test("by default a model has 5 minutes to begin, and 5 to go on", async () => {
  const pings = faults.hang({ pings: true, pingMs: 5 });
  const { now } = performance;
  let skipped = 0;
  const racing = setInterval(() => skipped += MINUTE, 20);
  performance.now = () => now.call(performance) + skipped;
  const fails = (reply, deadline) => {
    const { agent } = shop({}, { model: scriptedModel([reply]) });
    const run = talk(new Cogitator(), agent).say("go", { timeout: MINUTE / 2 });
    return assert.rejects(run, new RegExp(`300000 ms .timeout.${deadline}`));
  };
  try {
    await Promise.all([
      fails(pings, "firstOutput"),
      fails({ text: "Half", fault: pings }, "idle"),
    ]);
  } finally {
    clearInterval(racing);
    performance.now = now;
  }
});

onEachStore(
  "a run's clock stands during a pause, and a resume neither resets nor extends it",
  async ({ start }) => {
    const { now } = Date;
    let skipped = 0;
    Date.now = () => now() + skipped;
    try {
      const { agent } = shop({
        pay: {
          requiresApproval: ({ order }) => (skipped += order * MINUTE, true),
          execute: () => new Promise((done) => setTimeout(done, 50)),
        },
      });
      const cog = start({ limits: { leaseMs: 1_000 * MINUTE } });
      for (const [minutes, code] of [[5, "ok"], [11, "RUN_TIMEOUT"]]) {
        const chat = talk(cog, agent, `t${minutes}`);
        await chat.say(`pay ${minutes}`, { timeout: 10 * MINUTE });
        skipped += 60 * MINUTE;
        const answers = { defaultDecision: yes, timeout: 100 * MINUTE };
        assert.equal(await codeOf(chat.resume(answers)), code);
      }
    } finally {
      Date.now = now;
    }
  },
);

for (
  const [limit, own, others] of [
    ["maxConcurrentRuns", "UNAVAILABLE", "UNAVAILABLE"],
    ["maxConcurrentRunsPerUser", "TOO_MANY_RUNS", "ok"],
  ]
) {
  Deno.test(`${limit} refuses a run until another has ended`, async () => {
    const entered = gate(), release = gate();
    const { agent } = shop({
      wait: { execute: () => (entered.open(), release) },
    });
    const cog = new Cogitator({ limits: { [limit]: 1 } });
    const greet = (userId) => codeOf(cog.run(agent, { userId, input: "Hi" }));
    const first = talk(cog, agent).say("wait 1");
    await entered;
    const codes = [await greet("ann"), await greet("bob")];
    release.open();
    await first;
    assert.deepEqual([...codes, await greet("ann")], [own, others, "ok"]);
  });
}

onEachStore(
  "a result that was shown survives a crash beside a call that still runs",
  async ({ start }) => {
    const { agent } = shop({
      pay: {},
      wait: { execute: (_, { signal }) => untilAborted(signal) },
    }, { parallelToolCalls: true });
    const cog = start({ limits: { leaseMs: 1_000 } });
    await codeOf(
      talk(cog, agent).say("pay 1, wait 2", { onToolResult: cog.crash }),
    );
    const chat = talk(start(), agent);
    await chat.works();
    assert.equal((await chat.results())[0], "pay 1 ok");
  },
);

Deno.test("a reply that the provider withheld runs none of its calls", async () => {
  const { agent, ran } = shop({ pay: {} });
  const toolCalls = [{ name: "pay", arguments: { order: 1 } }];
  for (
    const [format, finishReason] of [
      ["openai-chat", "content-filter"],
      ["anthropic", "refusal"],
    ]
  ) {
    const model = scriptedModel([{ toolCalls, finishReason }], { format });
    const chat = talk(new Cogitator(), agent.clone({ model }));
    assert.ok((await chat.say("go")).blocked);
  }
  assert.deepEqual(ran(), []);
});

Deno.test("a reply that the backend itself aborted is no answer", async () => {
  const body = [
    { type: "text-delta", textDelta: "Half" },
    { type: "finish", finishReason: "abort" },
  ].map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
  const headers = { "content-type": "text/event-stream" };
  const provider = {
    baseUrl: "http://localhost/chat",
    format: "cognikit",
    fetch: () => Promise.resolve(new Response(body, { headers })),
  };
  const { agent } = shop({}, { model: { name: "m", provider } });
  assert.equal(
    await codeOf(talk(new Cogitator(), agent).say("go")),
    "LLM_STREAM_TRUNCATED",
  );
});

Deno.test("a call that has ended can start no effect and ask no question", async () => {
  const { agent, entered } = shop({ pay: {} });
  const model = scriptedModel(async ({ messages }) => {
    if (messages.length === 1) {
      return { toolCalls: [{ name: "pay", arguments: { order: 1 } }] };
    }
    const { once, interrupt } = entered[0].context;
    const question = { reason: "late", message: "Still there?" };
    const late = [once("late", () => "paid"), interrupt(question)];
    return (await Promise.all(late.map(codeOf))).join();
  });
  const chat = talk(new Cogitator(), agent.clone({ model }));
  assert.equal((await chat.say("go")).output, "RUN_ABORTED,RUN_ABORTED");
});

Deno.test("a result that nests too deeply for a reader is given as text", async () => {
  const text = "[".repeat(100) + "]".repeat(100);
  const { agent } = shop({ dig: { execute: () => JSON.parse(text) } });
  const shown = [];
  await talk(new Cogitator(), agent).say("dig 1", {
    onToolResult: ({ result }) => shown.push(result),
  });
  assert.deepEqual(shown, [text]);
});

onEachStore(
  "a stopped run stores the results of its calls before it ends",
  async ({ start }) => {
    const stop = new AbortController(), cog = start();
    const { agent } = shop({
      wait: {
        execute: (_, { signal }) => (stop.abort(), untilAborted(signal)),
      },
    });
    await codeOf(talk(cog, agent).say("wait 1", { signal: stop.signal }));
    const { log } = await cog.store.read({ kind: "thread", id: "t" }, {
      log: {},
    });
    assert.match(log.at(-1).value, /Outcome unknown.*the run was stopped/);
  },
);
