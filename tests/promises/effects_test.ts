import assert from "node:assert/strict";
import { CogitatorError } from "../../mod.ts";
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
  untilAborted,
  yes,
} from "./support.ts";

const sideEffects = ["external"];
const SHORT = { leaseMs: 400, abortGrace: 20 };

/** A tool that stays in its first call until the run stops. */
function stallsOnce(inside) {
  let calls = 0;
  return (_, { signal }) =>
    calls++ ? "ok" : (inside.open(), untilAborted(signal));
}

async function abortInside(chat, input, inside) {
  const stop = new AbortController();
  const run = codeOf(chat.say(input, { signal: stop.signal }));
  await inside;
  stop.abort();
  assert.equal(await run, "RUN_ABORTED");
}

for (const format of FORMATS) {
  onEachStore(
    `an abort among three calls leaves one honest result for each, in ${format}`,
    async (world) => {
      const inside = gate(), late = gate();
      const { agent, model, ran } = shop({
        a: {},
        b: { execute: () => (inside.open(), late) },
        c: {},
      }, { format });
      const chat = talk(world.start({ limits: { abortGrace: 20 } }), agent);
      await abortInside(chat, "a 1, b 2, c 3", inside);
      late.open("too late");
      await chat.works();
      assertStarts(await chat.results(), [
        "a 1 ok",
        "Outcome unknown",
        "Not started",
      ]);
      assert.deepEqual(ran(), ["a 1", "b 2"]);
      assert.deepEqual(model.refused, []);
    },
  );
}

onEachStore(
  "a crash among three calls shows the same to the app and to the model",
  async (world) => {
    const first = world.start({ limits: SHORT });
    const { agent, model, ran } = shop({
      a: {},
      b: { execute: first.crash },
      c: {},
    });
    assert.equal(
      await codeOf(talk(first, agent).say("a 1, b 2, c 3")),
      "MEMORY_UNAVAILABLE",
    );
    const chat = talk(world.start(), agent);
    const expected = ["a 1 ok", "Outcome unknown", "Not started"];
    while ((await chat.view()).running) {
      await new Promise((go) => setTimeout(go, 20));
    }
    assertStarts(await chat.results(), expected);
    await chat.works();
    assertStarts(await chat.results(), expected);
    assert.deepEqual(ran(), ["a 1", "b 2"]);
    assert.deepEqual(model.refused, []);
  },
);

onEachStore(
  "a tool that finishes while its run is stopping keeps its result",
  async (world) => {
    const inside = gate();
    const execute = (
      _,
      { signal },
    ) => (inside.open(), untilAborted(signal).catch(() => "made it"));
    const chat = talk(world.start(), shop({ pay: { execute } }).agent);
    await abortInside(chat, "pay 1", inside);
    assert.deepEqual(await chat.results(), ["made it"]);
  },
);

for (const fail of ["before", "after"]) {
  onEachStore(
    `a tool does not start when noting its start fails ${fail} the write`,
    async (world) => {
      const { agent, ran } = shop({ pay: {} });
      const cog = world.start({
        faults: ({ method, args }) =>
          method === "commit" && args[1].set?.some(({ value }) =>
            value.includes('"started"')
          ) && { fail },
      });
      assert.equal(
        await codeOf(talk(cog, agent).say("pay 1")),
        "MEMORY_UNAVAILABLE",
      );
      await talk(cog, agent).works();
      assert.deepEqual(ran(), []);
    },
  );
}

onEachStore(
  "repeating a timed-out effect waits for approval, and keeps its key",
  async (world) => {
    let calls = 0;
    const { agent, entered } = shop({
      pay: {
        sideEffects,
        timeout: 30,
        execute: () => calls++ ? "ok" : never(),
      },
    });
    const chat = talk(world.start(), agent);
    await chat.say("pay 1");
    assertStarts(await chat.results(), ["Outcome unknown"]);
    assert.equal((await chat.say("pay 2")).status, "completed");
    const declined = await chat.say("pay 1");
    assert.equal(declined.pendingApprovals[0].mayRepeat, true);
    const { pauseId } = await chat.say("pay 1");
    await chat.resume({ pauseId, defaultDecision: yes });
    assert.equal((await chat.say("pay 1")).status, "completed");
    const [first, other, repeat, fresh] = entered.map(({ context }) =>
      context.idempotencyKey
    );
    assert.equal(repeat, first);
    assert.equal(new Set([first, other, fresh]).size, 3);
  },
);

onEachStore(
  "a remembered approval does not cover a possible repeat",
  async (world) => {
    const inside = gate(), stop = new AbortController();
    const { agent, ran } = shop({
      pay: { requiresApproval: true, execute: stallsOnce(inside) },
    });
    const chat = talk(world.start(), agent);
    await chat.say("pay 1");
    inside.then(() => stop.abort());
    const defaultDecision = { ...yes, remember: { rule: "pay" } };
    assert.equal(
      await codeOf(chat.resume({ defaultDecision, signal: stop.signal })),
      "RUN_ABORTED",
    );
    assert.equal((await chat.say("pay 2")).status, "completed");
    assert.equal((await chat.say("pay 1")).status, "paused");
    assert.deepEqual(ran(), ["pay 1", "pay 2"]);
  },
);

for (const input of ["pay 1, wait 1", "ask pay 1, wait 1"]) {
  onEachStore(
    `a rollback hides "${input}" but still guards its effect`,
    async (world) => {
      const inside = gate();
      const { agent, ran } = shop({
        pay: { sideEffects },
        wait: { execute: stallsOnce(inside) },
      }, { nested: true });
      const chat = talk(world.start(), agent);
      const first = codeOf(chat.say(input));
      await inside;
      const second = await chat.say("pay 1", { multitaskStrategy: "rollback" });
      assert.equal(await first, "RUN_INTERRUPTED");
      assert.deepEqual(await chat.said(), ["pay 1"]);
      assert.equal(second.pendingApprovals?.[0].mayRepeat, true);
      assert.deepEqual(ran(), ["pay 1", "wait 1"]);
    },
  );
}

onEachStore(
  "a rollback guards the effect of a nested agent that had finished",
  async (world) => {
    const { agent, ran } = shop({ pay: { sideEffects } }, { nested: true });
    const chat = talk(world.start(), agent);
    let second;
    const onToolResult = () =>
      second = chat.say("pay 1", { multitaskStrategy: "rollback" });
    assert.equal(
      await codeOf(chat.say("ask pay 1", { onToolResult })),
      "RUN_INTERRUPTED",
    );
    assert.equal((await second).status, "paused");
    assert.deepEqual(ran(), ["pay 1"]);
  },
);

onEachStore(
  "an effect cut off inside a nested agent is guarded when the task is reworded",
  async (world) => {
    const inside = gate();
    const { agent, entered } = shop({
      pay: { sideEffects, execute: stallsOnce(inside) },
    }, { nested: true });
    const chat = talk(world.start(), agent);
    await abortInside(chat, "ask pay 1", inside);
    const { pendingApprovals } = await chat.say("ask please pay 1");
    assert.equal(pendingApprovals?.[0].mayRepeat, true);
    await chat.resume({ defaultDecision: yes });
    assert.equal(
      entered[1].context.idempotencyKey,
      entered[0].context.idempotencyKey,
    );
  },
);

onEachStore(
  "an effect that timed out inside a nested agent is guarded after that agent has answered",
  async (world) => {
    const { agent, ran } = shop({
      pay: { sideEffects, timeout: 30, execute: never },
    }, { nested: true });
    const chat = talk(world.start(), agent);
    await chat.say("ask pay 1");
    assert.equal((await chat.say("ask pay 1")).status, "paused");
    assert.deepEqual(ran(), ["pay 1"]);
  },
);

onEachStore(
  "an effect inside a tool's agent is guarded when the tool then fails",
  async (world) => {
    const inner = shop({ pay: { sideEffects } });
    const execute = async (_, { runAgent }) => {
      await runAgent(inner.agent, "pay 1");
      throw new Error("afterwards");
    };
    const chat = talk(world.start(), shop({ job: { execute } }).agent);
    await chat.say("job 1");
    assert.equal((await chat.say("job 1")).status, "paused");
    assert.deepEqual(inner.ran(), ["pay 1"]);
  },
);

for (
  const [input, tools] of [
    ["pay 1", { pay: { sideEffects } }],
    ["ask pay 1", { pay: { sideEffects } }],
    ["ask pay 2", { pay: { requiresApproval: true } }],
  ]
) {
  onEachStore(
    `an edit may not hide the call that "${input}" made`,
    async (world) => {
      const chat = talk(world.start(), shop(tools, { nested: true }).agent);
      await chat.say(input);
      const [{ id: fromMessageId }] = await chat.messages();
      assert.equal(
        await codeOf(chat.say("other", { fromMessageId })),
        "THREAD_HAS_EFFECTS",
      );
      assert.deepEqual(await chat.said(), [input]);
    },
  );
}

const question = { reason: "size", message: "Which size?" };

onEachStore(
  "once() runs its effect one time across questions and processes",
  async (world) => {
    let charges = 0;
    const { agent, ran } = shop({
      buy: {
        async execute(_, { once, interrupt }) {
          const charge = await once("charge", () => ++charges);
          return [charge, await interrupt(question), await interrupt(question)];
        },
      },
    });
    let result = await talk(world.start(), agent).say("buy 1");
    for (const size of ["S", "M"]) {
      const responses = { [result.interrupts[0].id]: size };
      result = await talk(world.start(), agent).resume({ responses });
    }
    assert.deepEqual(await talk(world.start(), agent).results(), [
      '[1,"S","M"]',
    ]);
    assert.equal(ran().length, 3);
    assert.equal(charges, 1);
  },
);

onEachStore(
  "once() does not run again an effect that a crash cut off",
  async (world) => {
    const first = world.start({ limits: SHORT });
    let charges = 0;
    const { agent } = shop({
      buy: {
        execute: (_, { once }) =>
          once("charge", () => (charges++, first.crash())),
      },
    });
    await assert.rejects(talk(first, agent).say("buy 1"));
    const chat = talk(world.start(), agent);
    await chat.say("buy 1");
    assert.match((await chat.results())[1], /"charge" started earlier/);
    assert.equal(charges, 1);
  },
);

onEachStore(
  "catching an interrupt neither cancels the pause nor lets an effect follow",
  async (world) => {
    let charges = 0;
    const { agent } = shop({
      buy: {
        async execute(_, { once, interrupt }) {
          await interrupt(question).catch(() => {});
          await once("charge", () => charges++).catch(() => {});
          return "bought";
        },
      },
    });
    assert.equal(
      (await talk(world.start(), agent).say("buy 1")).status,
      "paused",
    );
    assert.equal(charges, 0);
  },
);

onEachStore(
  "a refused answer leaves the question waiting, and an expired one ends the call",
  async (world) => {
    const { agent } = shop({
      buy: {
        execute: ({ order }, { interrupt }) =>
          interrupt({
            ...question,
            responseSchema: { type: "integer" },
            expiresAt: order === 2 ? 1 : undefined,
          }),
      },
    });
    const chat = talk(world.start(), agent);
    const { interrupts: [{ id }] } = await chat.say("buy 1");
    assert.equal(
      await codeOf(chat.resume({ responses: { [id]: "big" } })),
      "INTERRUPT_ANSWER_INVALID",
    );
    assert.equal(
      await codeOf(chat.resume({ responses: { other: 1 } })),
      "VALIDATION_ERROR",
    );
    await chat.resume({ responses: { [id]: 7 } });
    const { interrupts: [expired] } = await chat.say("buy 2");
    assert.equal(
      await codeOf(chat.resume({ responses: { [expired.id]: 7 } })),
      "INTERRUPT_EXPIRED",
    );
    assert.equal((await chat.resume()).status, "completed");
    assertStarts(await chat.results(), ["7", "The question expired"]);
  },
);

onEachStore(
  "a request that is sent again gets its first answer, with no second message or call",
  async (world) => {
    const { agent, model, ran } = shop({ pay: {} });
    const first = await talk(world.start(), agent).say("pay 1", {
      request: { id: "r" },
    });
    const chat = talk(world.start(), agent);
    for (const firstTriedAt of [Date.now(), undefined]) {
      const again = await chat.say("pay 1", {
        request: { id: "r", firstTriedAt },
      });
      assert.deepEqual({ ...again, messages: [] }, { ...first, messages: [] });
    }
    assert.deepEqual([await chat.said(), ran(), model.requests.length], [
      ["pay 1"],
      ["pay 1"],
      2,
    ]);
    await chat.works();
    const late = chat.say("pay 1", {
      request: { id: "r", firstTriedAt: Date.now() },
    });
    assert.equal(await codeOf(late), "OUTCOME_UNKNOWN");
  },
);

for (const fail of ["before", "after"]) {
  onEachStore(
    `a request is finished by its retry, whichever write failed ${fail} it landed`,
    async (world) => {
      for (let step = 0;; step++) {
        const { agent, model, ran } = shop({ pay: {} });
        const cog = world.start({
          faults: ({ method, index }) =>
            method === "commit" && index === step && { fail },
        });
        const chat = talk(cog, agent, `t${step}`);
        const firstTriedAt = Date.now();
        if (
          await codeOf(chat.say("pay 1", { request: { id: "r" } })) === "ok"
        ) return assert.ok(step > 3);
        const { output } = await chat.say("pay 1", {
          request: { id: "r", firstTriedAt },
        });
        assert.deepEqual([output, await chat.said(), model.refused], ["done", [
          "pay 1",
        ], []]);
        const [result] = await chat.results();
        if (result === "pay 1 ok") assert.equal(ran().length, 1);
        else {assert.ok(
            result.startsWith("Outcome unknown") && ran().length <= 1,
          );}
      }
    },
  );
}

onEachStore(
  "only an idempotent tool is run again after a crash, with the same key",
  async (world) => {
    for (const idempotent of [true, false]) {
      const first = world.start({ limits: SHORT });
      const { agent, entered } = shop({
        pay: { idempotent, execute: first.crash },
      });
      const request = { id: "r", firstTriedAt: Date.now() };
      await assert.rejects(
        talk(first, agent, `${idempotent}`).say("pay 1", { request }),
      );
      await talk(world.start(), agent, `${idempotent}`).say("pay 1", {
        request,
      });
      assert.equal(entered.length, idempotent ? 2 : 1);
      assert.equal(
        entered.at(-1).context.idempotencyKey,
        entered[0].context.idempotencyKey,
      );
    }
  },
);

onEachStore(
  "a cancelled request is not picked up by its retry",
  async (world) => {
    const inside = gate();
    const { agent, ran } = shop({
      pay: { idempotent: true, execute: stallsOnce(inside) },
    });
    const cog = world.start(), chat = talk(cog, agent);
    const request = { id: "r", firstTriedAt: Date.now() };
    const run = codeOf(chat.say("pay 1", { request }));
    await inside;
    assert.deepEqual(await cog.threads.cancel("t", ann), { cancelled: true });
    assert.equal(await run, "RUN_ABORTED");
    assert.equal(
      await codeOf(chat.say("pay 1", { request })),
      "OUTCOME_UNKNOWN",
    );
    assert.deepEqual(ran(), ["pay 1"]);
  },
);

onEachStore(
  "only an error thrown on purpose reaches the model or the caller",
  async (world) => {
    const { agent, model } = shop({
      a: { execute: (_, { deps }) => Promise.reject(new Error(deps.password)) },
      b: {
        execute: () =>
          Promise.reject(
            new CogitatorError({ code: "NOT_FOUND", message: "No such order" }),
          ),
      },
    }, { instructions: "SECRET-RULES" });
    const cog = world.start(), chat = talk(cog, agent), events = [];
    const result = await chat.say("a 1, b 2", {
      deps: { password: "SECRET-DEPS" },
      sink: { event: (event) => events.push(event) },
    });
    assert.deepEqual(await chat.results(), ["Tool failed", "No such order"]);
    const stored = await cog.store.read({ kind: "thread", id: "t" }, {
      log: {},
      journal: true,
    });
    assert.doesNotMatch(
      JSON.stringify([result, events, stored]),
      /SECRET|scripted-key/,
    );
    assert.doesNotMatch(JSON.stringify(model.requests), /SECRET-DEPS/);
    assert.equal(world.logs[0][1].error.message, "SECRET-DEPS");
  },
);
