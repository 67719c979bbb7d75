import assert from "node:assert/strict";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { Agent, Cogitator, inMemoryStore } from "../../mod.ts";
import {
  ann,
  assertStarts,
  codeOf,
  FORMATS,
  gate,
  obedientModel,
  onEachStore,
  shop,
  talk,
  untilAborted,
  yes,
} from "./support.ts";

/** Starts a run that stays in a tool until `finish` opens or it is stopped. */
async function occupy(cog, tools) {
  const inside = gate(), finish = gate();
  const execute = (
    _,
    { signal },
  ) => (inside.open(), Promise.race([finish, untilAborted(signal)]));
  const made = shop({ wait: { execute }, ...tools });
  const first = codeOf(talk(cog, made.agent).say("wait 1"));
  await inside;
  return { ...made, first, finish };
}

for (const apart of [false, true]) {
  const where = apart ? "from another process" : "in one process";
  const pair = (world) => {
    const cog = world.start({ limits: { leaseMs: 2_000 } });
    return [cog, apart ? world.start() : cog];
  };

  for (
    const [multitaskStrategy, codes, said] of [
      ["reject", ["ok", "THREAD_BUSY"], ["wait 1"]],
      ["interrupt", ["RUN_INTERRUPTED", "ok"], ["wait 1", "next"]],
      ["rollback", ["RUN_INTERRUPTED", "ok"], ["next"]],
    ]
  ) {
    onEachStore(
      `${multitaskStrategy} on a busy thread, ${where}`,
      async (world) => {
        const [a, b] = pair(world);
        await talk(a, shop({}).agent).works();
        const { agent, model, first, finish } = await occupy(a);
        const chat = talk(b, agent);
        const second = await codeOf(chat.say("next", { multitaskStrategy }));
        finish.open();
        assert.deepEqual([await first, second], codes);
        assert.deepEqual([await chat.said(), model.refused], [[
          "hello",
          ...said,
        ], []]);
      },
    );
  }

  onEachStore(
    `runs that arrive together take turns, ${where}`,
    async (world) => {
      const cogs = pair(world);
      const agent = new Agent({
        name: "count",
        model: scriptedModel(({ messages }) => `${messages.length}`),
      });
      const runs = Array.from(
        { length: 8 },
        (_, i) => talk(cogs[i % 2], agent).say(`m${i}`),
      );
      const seen = (await Promise.all(runs)).map(({ output }) => +output);
      assert.deepEqual(apart ? seen.sort((a, b) => a - b) : seen, [
        1,
        3,
        5,
        7,
        9,
        11,
        13,
        15,
      ]);
    },
  );

  onEachStore(
    `a posted message is refused on a busy thread, and cancel frees it, ${where}`,
    async (world) => {
      const [a, b] = pair(world);
      const { agent, first } = await occupy(a);
      const post = () =>
        b.threads.add("t", { role: "user", content: "note" }, ann);
      assert.equal(await codeOf(post()), "THREAD_BUSY");
      assert.deepEqual(await b.threads.cancel("t", ann), { cancelled: true });
      assertStarts(await talk(b, agent).results(), ["Outcome unknown"]);
      assert.equal(await first, "RUN_ABORTED");
      await post();
      assert.deepEqual(await b.threads.cancel("t", ann), { cancelled: false });
    },
  );

  onEachStore(
    `deleting a thread stops its run and leaves nothing, ${where}`,
    async (world) => {
      const [a, b] = pair(world);
      const { first } = await occupy(a);
      await b.threads.delete("t", ann);
      assert.equal(await first, "RUN_ABORTED");
      assert.equal(await b.store.read({ kind: "thread", id: "t" }), undefined);
    },
  );

  onEachStore(
    `another user can neither read, stop nor delay a thread, ${where}`,
    async (world) => {
      const [a, b] = pair(world);
      const { agent, first, finish } = await occupy(a);
      for (const as of [{ userId: "eve" }, { userId: undefined }]) {
        const tries = [
          talk(b, agent).say("hi", { ...as, multitaskStrategy: "rollback" }),
          talk(b, agent).resume({ ...as, defaultDecision: yes }),
          b.threads.get("t", as),
        ].map(codeOf);
        await Promise.all(tries);
        for (const act of ["cancel", "delete"]) {
          tries.push(await codeOf(b.threads[act]("t", as)));
        }
        assert.deepEqual(
          new Set(await Promise.all(tries)),
          new Set(["THREAD_ACCESS_DENIED"]),
        );
      }
      finish.open();
      assert.equal(await first, "ok");
    },
  );
}

onEachStore(
  "a thread's queue is bounded, and an aborted run gives up its place",
  async (world) => {
    const cog = world.start({ limits: { maxQueuedRuns: 2 } });
    const { agent, finish } = await occupy(cog);
    const chat = talk(cog, agent), stop = new AbortController();
    const gone = codeOf(chat.say("gone", { signal: stop.signal }));
    const second = chat.say("second");
    assert.equal(await codeOf(chat.say("too many")), "THREAD_BUSY");
    stop.abort();
    assert.equal(await gone, "RUN_ABORTED");
    const third = chat.say("third");
    finish.open();
    await Promise.all([second, third]);
    assert.deepEqual(await chat.said(), ["wait 1", "second", "third"]);
  },
);

onEachStore(
  "a rollback hides neither a finished run nor a resumed one",
  async (world) => {
    const inside = gate();
    const execute = (_, { signal }) => (inside.open(), untilAborted(signal));
    const chat = talk(
      world.start({ multitaskStrategy: "rollback" }),
      shop({ pay: { requiresApproval: true, execute } }).agent,
    );
    await chat.works();
    await chat.say("pay 1");
    const resumed = codeOf(chat.resume({ defaultDecision: yes }));
    await inside;
    await chat.say("next");
    assert.equal(await resumed, "RUN_INTERRUPTED");
    assert.deepEqual(await chat.said(), ["hello", "pay 1", "next"]);
  },
);

onEachStore(
  "a process that froze past its lease can neither write nor start a tool",
  async (world) => {
    const asked = gate(), thaw = gate(), reply = gate();
    const { agent, ran } = shop({ pay: {} });
    const slow = agent.clone({
      model: scriptedModel(() => (asked.open(), reply)),
    });
    let frozen = false;
    const cog = world.start({
      limits: { leaseMs: 400 },
      faults: ({ method }) => method === "renew" && frozen && { hold: thaw },
    });
    const run = codeOf(talk(cog, slow).say("first"));
    await asked;
    frozen = true;
    const chat = talk(world.start(), agent);
    await chat.works();
    reply.open({
      text: "stale",
      toolCalls: [{ name: "pay", arguments: { order: 1 } }],
    });
    assert.equal(await run, "RUN_INTERRUPTED");
    thaw.open();
    assert.deepEqual(ran(), []);
    assert.deepEqual((await chat.messages()).map(({ content }) => content), [
      "first",
      "hello",
      "done",
    ]);
  },
);

onEachStore(
  "a tool does not start on a write whose answer came after the lease had passed on",
  async (world) => {
    const written = gate(), thaw = gate();
    const { agent, ran } = shop({ pay: {} });
    let frozen = false;
    const cog = world.start({
      limits: { leaseMs: 400, abortGrace: 60_000 },
      faults({ method, args }) {
        if (frozen) {
          return method === "renew" && { hold: new Promise(() => {}) };
        }
        if (
          method !== "commit" ||
          !args[1].set?.some(({ value }) => value.includes('"started"'))
        ) return;
        frozen = true;
        written.open();
        return { holdAnswer: thaw };
      },
    });
    const run = codeOf(talk(cog, agent).say("pay 1"));
    await written;
    await talk(world.start(), agent).works();
    thaw.open();
    assert.deepEqual([await run, ran()], ["RUN_INTERRUPTED", []]);
  },
);

onEachStore(
  "a live run keeps its lease for longer than the lease lasts",
  async (world) => {
    const renewed = gate();
    const cog = world.start({
      limits: { leaseMs: 1_000 },
      faults: ({ method, index }) =>
        void (method === "renew" && index === 5 && renewed.open()),
    });
    const { agent, first, finish } = await occupy(cog);
    await renewed;
    assert.equal(
      await codeOf(
        talk(world.start(), agent).say("hi", { multitaskStrategy: "reject" }),
      ),
      "THREAD_BUSY",
    );
    finish.open();
    assert.equal(await first, "ok");
  },
);

onEachStore(
  "a thread stays valid through every change of provider and every window size",
  async (world) => {
    const cog = world.start();
    const { agent } = shop({ look: {}, pay: { requiresApproval: true } });
    const models = FORMATS.map((format) => obedientModel({ format }));
    let turn = 0;
    for (const from of models) {
      for (const to of models) {
        const history = { maxMessages: 1 + turn++ % 7 };
        const on = (model) => talk(cog, agent.clone({ model, history }));
        const { pauseId } = await on(from).say("look 1, pay 2, look 3");
        assert.equal(
          (await on(to).resume({ pauseId, defaultDecision: yes })).output,
          "done",
        );
        await on(from).works();
      }
    }
    assert.deepEqual(models.flatMap(({ refused }) => refused), []);
  },
);

const chatty = new Agent({ name: "chat", model: scriptedModel(() => "done") });

Deno.test("a full memory store refuses new runs, and still finishes a paused one", async () => {
  const cog = new Cogitator({ memory: inMemoryStore({ maxBytes: 50_000 }) });
  const chat = talk(cog, shop({ pay: { requiresApproval: true } }).agent);
  await chat.say("pay 1");
  const { threadId } = await cog.run(chatty, { input: "x".repeat(50_000) });
  await assert.rejects(cog.run(chatty, { input: "hi" }), {
    code: "UNAVAILABLE",
    statusCode: 503,
  });
  assert.equal((await chat.resume({ defaultDecision: yes })).output, "done");
  await cog.threads.delete(threadId);
  await chat.works();
});

Deno.test("a store that forgets spares paused threads, until their pause is over", async () => {
  const forgotten = [];
  const cog = new Cogitator({
    memory: inMemoryStore({
      maxBytes: 50_000,
      evict: ({ id }) => forgotten.push(id),
    }),
  });
  const chat = talk(cog, shop({ pay: { requiresApproval: true } }).agent);
  const fill = async (...ids) => {
    for (const threadId of ids) {
      await cog.run(chatty, { threadId, input: "x".repeat(30_000) });
    }
  };
  await chat.say("pay 1");
  await fill("a", "b");
  assert.deepEqual(forgotten, ["a"]);
  await chat.resume({ defaultDecision: yes });
  await fill("c", "d");
  assert.deepEqual(forgotten, ["a", "b", "t", "c"]);
});

Deno.test("with no memory, the oldest thread is forgotten whole, and that is logged", async () => {
  const warned = [];
  const cog = new Cogitator({
    logger: { ...console, warn: (_, { threadId }) => warned.push(threadId) },
  });
  const content = "x".repeat(2 ** 23);
  for (let i = 0; i < 17; i++) {
    await cog.threads.add(`t${i}`, { role: "assistant", content });
  }
  assert.deepEqual(warned, ["t0"]);
  assert.deepEqual((await cog.threads.get("t0")).messages, []);
});

Deno.test("closing refuses new runs, and stores what the stopped ones had said", async () => {
  const memory = inMemoryStore(), heard = gate();
  const cog = new Cogitator({ memory });
  const agent = chatty.clone({
    model: scriptedModel([{ text: "Half", fault: faults.hang() }]),
  });
  const run = codeOf(talk(cog, agent).say("go", { onToken: heard.open }));
  await heard;
  await cog.close({ timeout: 1 });
  assert.deepEqual([await run, await codeOf(talk(cog, agent).say("more"))], [
    "UNAVAILABLE",
    "UNAVAILABLE",
  ]);
  assert.equal(
    (await talk(new Cogitator({ memory })).messages()).at(-1).content,
    "Half",
  );
});
