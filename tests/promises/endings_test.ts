import assert from "node:assert/strict";
import { z } from "zod";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { Agent } from "../../mod.ts";
import {
  ann,
  assertStarts,
  codeOf,
  FORMATS,
  gate,
  never,
  onEachStore,
  shop,
  talk,
  yes,
} from "./support.ts";

const agentOn = (model, config) =>
  new Agent({ name: "shop", model, ...config });
const toolCalls = [{ name: "pay", arguments: { order: 1 } }];

for (const format of FORMATS) {
  onEachStore(
    `a broken reply fails the run, runs no tool and leaves a valid thread, in ${format}`,
    async (world) => {
      const { agent, ran, model: healthy } = shop({ pay: {} }, { format });
      const cog = world.start();
      for (
        const fault of [
          faults.cut(),
          faults.cut({ clean: true }),
          faults.errorEvent(),
          faults.html(200),
        ]
      ) {
        const model = scriptedModel([{
          text: "Half",
          reasoning: "Hm.",
          toolCalls,
          fault,
        }], { format });
        assert.match(
          await codeOf(talk(cog, agent.clone({ model })).say("go")),
          /^LLM_/,
        );
        await talk(cog, agent).works();
      }
      assert.deepEqual([ran(), healthy.refused], [[], []]);
    },
  );

  onEachStore(
    `a stop keeps the text that was read, and cancels the request, in ${format}`,
    async (world) => {
      const model = scriptedModel([{
        text: "Half an ans",
        fault: faults.hang(),
      }, "done"], { format });
      const stop = new AbortController(), agent = agentOn(model);
      const run = talk(world.start(), agent).say("Tell me", {
        signal: stop.signal,
        onToken: () => stop.abort(),
      });
      assert.equal(await codeOf(run), "RUN_ABORTED");
      assert.ok(model.requests[0].signal.aborted);
      const chat = talk(world.start(), agent);
      assert.deepEqual(
        (await chat.messages()).map((
          { content, metadata },
        ) => [content, metadata]),
        [["Tell me", undefined], ["Half an ans", { interrupted: true }]],
      );
      await chat.works();
      assert.match(
        JSON.stringify(model.requests[1].messages),
        /Tell me.*Half an ans.*hello/,
      );
    },
  );
}

onEachStore("pings keep no run alive", async (world) => {
  const pings = faults.hang({ pings: true, pingMs: 5 });
  for (
    const [timeout, reply, options, code] of [
      [{ firstOutput: 50 }, pings, {}, "LLM_TIMEOUT"],
      [{ idle: 50 }, { text: "Half", fault: pings }, {}, "LLM_TIMEOUT"],
      [{}, pings, { timeout: 50 }, "RUN_TIMEOUT"],
    ]
  ) {
    const chat = talk(
      world.start({ llm: { retry: false, timeout } }),
      agentOn(scriptedModel([reply])),
    );
    assert.equal(await codeOf(chat.say("go", options)), code);
  }
});

const stalling = z.object({ order: z.number() }).refine(never);
for (
  const [what, tool, config, options] of [
    ["a tool", { execute: never }],
    ["an approval rule", { requiresApproval: never }],
    ["a tool's parameters", { parameters: stalling }],
    ["a tool's output schema", {
      outputSchema: stalling,
      execute: (args) => args,
    }],
    ["the answer's schema", {}, {
      model: scriptedModel(() => '{"order":1}'),
      responseFormat: { type: "json_schema", schema: stalling },
    }],
    ["configure", {}, { configure: never }],
    ["an input hook", {}, { hooks: { input: never } }],
    ["a result hook", {}, { hooks: { toolResult: never } }],
    ["an output hook", {}, { hooks: { output: never } }],
    ["buildDeps", {}, {}, { buildDeps: never }],
    ["the reader", {}, {}, { sink: { event() {}, flush: never } }],
  ]
) {
  onEachStore(
    `a run meets its deadline and frees its thread though ${what} never answers`,
    async (world) => {
      const cog = world.start({
        limits: { abortGrace: 20, defaultTimeout: 60 },
      });
      const { agent } = shop({ pay: tool }, config);
      assert.equal(
        await codeOf(talk(cog, agent).say("pay 1", options)),
        "RUN_TIMEOUT",
      );
      await talk(world.start(), shop({}).agent).works();
    },
  );
}

for (const stalled of ["acquire", "read", "commit"]) {
  onEachStore(
    `a run ends though the store never answers its ${stalled}`,
    async (world) => {
      const { agent } = shop({});
      await talk(world.start(), agent).works();
      const cog = world.start({
        limits: { leaseMs: 60, abortGrace: 20 },
        faults: ({ method }) => method === stalled && { hold: never() },
      });
      assert.match(
        await codeOf(talk(cog, agent).say("go", { timeout: 50 })),
        /^(RUN_TIMEOUT|MEMORY_\w+)$/,
      );
      await talk(world.start(), agent).works();
    },
  );
}

onEachStore("a run ends though the app's listeners never do", async (world) => {
  const cog = world.start({
    limits: { abortGrace: 20 },
    deps: () => ({}),
    releaseDeps: never,
    onUsage: never,
    onPause: never,
  });
  const chat = talk(cog, shop({ pay: { requiresApproval: true } }).agent);
  assert.equal((await chat.say("pay 1")).status, "paused");
  await cog.threads.delete("t", ann);
  await cog.close();
});

onEachStore(
  "the user's message is stored before the model is called",
  async (world) => {
    const reader = talk(world.start());
    const model = scriptedModel(async () => (await reader.said()).join());
    assert.equal(
      (await talk(world.start(), agentOn(model)).say("mine")).output,
      "mine",
    );
  },
);

onEachStore(
  "a run that is stopped while its message is stored calls no model",
  async (world) => {
    const stop = new AbortController(), records = [];
    let calls = 0;
    const provider = {
      ...scriptedModel([]).provider,
      fetch: () => (calls++, never()),
    };
    const cog = world.start({
      onUsage: (record) => void records.push(record),
      faults: ({ method }) => void (method === "commit" && stop.abort()),
    });
    const chat = talk(cog, agentOn({ name: "m", provider }));
    assert.equal(
      await codeOf(chat.say("mine", { signal: stop.signal })),
      "RUN_ABORTED",
    );
    await cog.housekeep();
    assert.deepEqual([calls, records, await chat.said()], [0, [], ["mine"]]);
  },
);

onEachStore("any failed write fails the run", async (world) => {
  const { agent, model } = shop({ pay: {} });
  for (let step = 0;; step++) {
    let struck = false;
    const cog = world.start({
      faults: ({ method, index }) =>
        method === "commit" && index === step && (struck = true) &&
        { fail: "before", error: new Error("disk full") },
    });
    const code = await codeOf(talk(cog, agent).say("pay 1"));
    if (!struck) return assert.ok(step > 3);
    assert.equal(code, "MEMORY_WRITE_FAILED");
    await talk(cog, agent).works();
    assert.deepEqual(model.refused, []);
  }
});

onEachStore(
  "text that databases dislike is kept exactly, in messages, pauses and results",
  async (world) => {
    const odd = "nul \0, half \ud83d, whole 😀, spelt \\u0000, /%2F";
    const parameters = { type: "object" };
    const execute = (args, { once }) => once(odd, () => args.odd);
    const { agent } = shop({
      pay: { requiresApproval: true, parameters, execute },
    });
    const model = scriptedModel([{
      toolCalls: [{ name: "pay", arguments: { odd } }],
    }, "done"]);
    await talk(world.start(), agent.clone({ model }), odd).say(odd);
    const chat = talk(world.start(), agent.clone({ model }), odd);
    assert.deepEqual((await chat.view()).pendingApprovals[0].arguments, {
      odd,
    });
    await chat.resume({ defaultDecision: yes });
    assert.deepEqual([await chat.said(), await chat.results()], [[odd], [odd]]);
  },
);

onEachStore(
  "a huge or deep tool result is cut down before it is stored",
  async (world) => {
    let deep = [];
    for (let i = 0; i < 500; i++) deep = [deep];
    const { agent, model } = shop({
      huge: { execute: () => "x".repeat(5e6) },
      deep: { execute: () => deep },
    });
    const chat = talk(world.start(), agent);
    await chat.say("huge 1, deep 1");
    const results = await chat.results();
    assert.match(results[0].slice(100_000), /^\n\[Cut: 100000 of 5000000/);
    assertStarts(results, ["xxx", "[[["]);
    assert.deepEqual(model.refused, []);
  },
);

onEachStore(
  "deps are built once the thread is held, and released once however the run ends",
  async (world) => {
    const inside = gate(), finish = gate(), story = [];
    const { agent } = shop({
      wait: { execute: () => (inside.open(), finish) },
      pay: { requiresApproval: true },
    });
    const chat = talk(world.start(), agent);
    const using = (name, options) => ({
      buildDeps: () => (story.push(`+${name}`), name),
      releaseDeps: (deps) => story.push(`-${deps}`),
      ...options,
    });
    const gone = new AbortController();
    const runs = [
      chat.say("wait 1", using("first")),
      chat.say("hi", using("gone", { signal: gone.signal })),
      chat.say("pay 1", using("paused")),
    ].map(codeOf);
    await inside;
    gone.abort();
    assert.deepEqual(story, ["+first"]);
    finish.open();
    await Promise.all(runs);
    await assert.rejects(chat.resume(using("refused", { pauseId: "stale" })));
    await assert.rejects(
      chat.say("hi", using("failed", { onToken: assert.fail })),
    );
    assert.deepEqual(
      story.sort(),
      ["+", "-"].flatMap((sign) =>
        ["failed", "first", "paused", "refused"].map((name) => sign + name)
      ),
    );
  },
);

onEachStore(
  "deps that arrive after their run has ended are still released",
  async (world) => {
    const built = gate(), released = gate(), stop = new AbortController();
    const run = talk(world.start(), shop({}).agent).say("hi", {
      signal: stop.signal,
      buildDeps: () => (stop.abort(), built),
      releaseDeps: released.open,
    });
    assert.equal(await codeOf(run), "RUN_ABORTED");
    built.open("pool");
    assert.equal(await released, "pool");
  },
);
