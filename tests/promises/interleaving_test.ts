// Set SEED and RUNS in the environment to search further.
import assert from "node:assert/strict";
import process from "node:process";
import * as fc from "fast-check";
import { faults, scriptedModel } from "../../core/testing/mod.ts";
import { Agent, tool } from "../../mod.ts";
import { ann, boss, FORMATS, isSupervisor, textOf, world } from "./support.ts";

const TOOLS = ["look", "pay", "send", "refund", "quiz", "audit"];
const EXPECTED =
  /^(LLM_(UNAVAILABLE|STREAM_TRUNCATED|INVALID_RESPONSE)|MEMORY_UNAVAILABLE|RUN_(ABORTED|INTERRUPTED|NOT_PAUSED)|THREAD_(BUSY|ACCESS_DENIED|HAS_EFFECTS)|APPROVAL_FORBIDDEN|OUTCOME_UNKNOWN|VALIDATION_ERROR|NOT_FOUND)$/;

const sometimes = (what, rarity = 5) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: rarity }, {
    arbitrary: what,
    weight: 1,
  });
const step = fc.record({
  act: fc.constantFrom(
    ..."say say say say resume resume resume decide decide again again again retry post cancel edit"
      .split(" "),
  ),
  tools: fc.uniqueArray(fc.constantFrom(...TOOLS), { maxLength: 3 }),
  nested: sometimes(fc.constant(true), 2),
  approved: fc.constantFrom(true, true, true, false),
  strategy: fc.constantFrom("enqueue", "reject", "interrupt", "rollback"),
  format: fc.nat(FORMATS.length - 1),
  parallel: fc.boolean(),
  process: fc.constantFrom(0, 0, 0, 1),
  abortAfter: sometimes(fc.nat(12)),
  abortInTool: sometimes(fc.constant(true), 3),
  storeFault: sometimes(
    fc.record({ after: fc.nat(6), fail: fc.constantFrom("before", "after") }),
  ),
  modelFault: sometimes(
    fc.constantFrom(
      "status",
      "cut",
      "error",
      "length",
      "empty",
      "blank",
      "broken",
    ),
  ),
  // How many events pass before the next step begins; without it, all before must end.
  overlap: sometimes(fc.nat(8), 1),
});

const tick = () => new Promise((go) => setImmediate(go));

/** What happened, as the tools, the model and the callers saw it. */
class Ledger {
  faults = [];
  asked = new Map();
  done = new Map();
  keys = new Set();
  approved = new Set();
  acknowledged = new Set();
  seenByModel = new Set();
  billed = new Set();
  runs = [];
  inTool = new Map();

  check(holds, fault) {
    if (!holds) this.faults.push(fault);
  }

  active(runId) {
    if (this.runs.at(-1) === runId) return;
    this.check(!this.runs.includes(runId), "two runs interleaved");
    this.check(
      !this.inTool.get(this.runs.at(-1)),
      "a run began during another's tool",
    );
    this.runs.push(runId);
  }

  effect(call, { idempotencyKey, decision }) {
    this.done.set(call, (this.done.get(call) ?? 0) + 1);
    this.check(
      this.done.get(call) <= this.asked.get(call),
      `${call} ran more often than it was asked for`,
    );
    if (call.startsWith("pay") && this.keys.has(idempotencyKey)) {
      this.check(decision?.approved, `${call} was repeated without approval`);
    }
    if (/^(send|refund|audit)/.test(call)) {
      this.check(this.approved.has(call), `${call} was never approved`);
    }
    if (/^(refund|audit)/.test(call)) {
      this.check(decision?.decidedBy === "boss", `${call} had no approver`);
    }
    this.keys.add(idempotencyKey);
  }
}

function build(ledger, plan, event) {
  const make = (name, config, asks) =>
    tool({
      name,
      description: name,
      parameters: { type: "object" },
      ...config,
      async execute({ order }, context) {
        const { runId, once, interrupt, signal, deps } = context;
        const effect = () => ledger.effect(`${name} ${order}`, context);
        const inside = (change) =>
          ledger.inTool.set(runId, (ledger.inTool.get(runId) ?? 0) + change);
        ledger.active(runId);
        inside(1);
        try {
          await (asks ? once("effect", effect) : effect());
          deps?.();
          await event();
          signal.throwIfAborted();
          return asks ? await interrupt({ reason: "r", message: "m" }) : "ok";
        } finally {
          inside(-1);
        }
      },
    });
  const tools = [
    make("look"),
    make("pay", { sideEffects: ["external"] }),
    make("send", { requiresApproval: true }),
    make("refund", { approver: isSupervisor }),
    make("quiz", {}, true),
    make("audit", { approver: isSupervisor }, true),
  ];
  async function script({ messages, tools: offered }) {
    const { role, content } = messages.at(-1);
    const words = role === "user" ? textOf(content).split("\n").at(-1) : "";
    if (offered.includes("clerk")) ledger.seenByModel.add(words);
    const fault = plan.modelFault;
    plan.modelFault = undefined;
    await event();
    const calls = /ask (.*)/.test(words)
      ? [{ name: "clerk", arguments: { input: /ask (.*)/.exec(words)[1] } }]
      : [...words.matchAll(/(\w+) (\d+)/g)].map(([, name, order]) => ({
        name,
        arguments: { order: +order },
      }));
    // As some providers do, it numbers each reply's calls from the start.
    const toolCalls = calls.map((call, i) => ({ id: `call_${i}`, ...call }));
    const turn = { reasoning: "Hm.", text: ["do", "ne"], toolCalls };
    return {
      status: faults.status(503),
      cut: { ...turn, fault: faults.cut() },
      error: { ...turn, text: " ", fault: faults.errorEvent() },
      length: { ...turn, finishReason: "length" },
      empty: { reasoning: "Hm." },
      blank: { text: "\n" },
      broken: {
        ...turn,
        toolCalls: [...toolCalls, { name: "look", arguments: "[1" }],
      },
    }[fault] ?? turn;
  }
  const models = FORMATS.map((format) => scriptedModel(script, { format }));
  const agents = models.map((model) => {
    const clerk = new Agent({ name: "clerk", model, tools });
    return new Agent({
      name: "shop",
      model,
      tools: [...tools, clerk.asTool()],
      history: { maxMessages: 12 },
    });
  });
  return { models, agents };
}

async function play(kind, steps) {
  const here = world(kind), ledger = new Ledger(), plan = {};
  let countdowns = [];
  const after = (events, then) =>
    events ? countdowns.push({ events, then }) : then();
  const event = () => {
    countdowns = countdowns.filter((each) =>
      --each.events > 0 || void each.then()
    );
    return tick();
  };
  const { models, agents } = build(ledger, plan, event);
  const cogs = [0, 1].map(() =>
    here.start({
      limits: { abortGrace: 60_000, leaseMs: 60_000 },
      deps: () => undefined,
      onUsage: ({ callId }) => void ledger.billed.add(callId),
      faults({ method, args }) {
        // Failing a bare release only makes the next run wait for the lease to expire.
        if (method === "commit" && !args[1].set) return;
        const { storeFault } = plan;
        if (!storeFault || storeFault.after-- > 0) return { hold: event() };
        plan.storeFault = undefined;
        return { fail: storeFault.fail };
      },
    })
  );
  const read = (cog) => cog.threads.get("t", ann);
  const waiting = async (cog) =>
    (await cog.approvals({ auth: boss, partsOf: () => [agents[0]] })).approvals;
  const note = ({ toolName, arguments: { order } }) =>
    ledger.approved.add(`${toolName} ${order}`);
  const decide = (cog, agent, item, approved) => {
    if (approved) note(item);
    return cog.decide(agent, "t", {
      auth: boss,
      pauseId: item.pauseId,
      decisions: { [item.toolCallId]: { approved } },
    });
  };
  const sent = [];
  let edited = false;

  async function perform({ act, approved, ...step }, n) {
    const cog = cogs[step.process], agent = agents[step.format];
    const stop = new AbortController();
    if (step.abortAfter !== undefined) {
      after(step.abortAfter, () => stop.abort());
    }
    let runId;
    const sink = {
      event: (e) => e.type === "start" ? runId = e.runId : ledger.active(runId),
    };
    const deps = step.abortInTool && (() => stop.abort());
    const common = { ...ann, sink, deps, signal: stop.signal };
    const say = async ({ input, request }, more) => {
      const options = {
        threadId: "t",
        multitaskStrategy: step.strategy,
        parallelToolCalls: step.parallel,
      };
      await cog.run(agent, { ...common, ...options, input, request, ...more });
      ledger.acknowledged.add(input);
    };
    if (act === "say" || act === "again") {
      const { task } = act === "again" && sent.at(-1) || {
        task: (step.nested ? "ask " : "") +
          step.tools.map((name) => `${name} ${n}`).join(),
      };
      for (const call of task.match(/\w+ \d+/g) ?? []) {
        ledger.asked.set(call, (ledger.asked.get(call) ?? 0) + 1);
      }
      sent.push({ task, input: `m${n}: ${task}.`, request: { id: `r${n}` } });
      await say(sent.at(-1));
    } else if (act === "retry" && sent.length) {
      const { input, request, task } = sent.at(-1);
      // What a rollback or an edit has hidden is asked for anew.
      if (
        steps.slice(0, n + 1).some((s) =>
          s.strategy === "rollback" || s.act === "edit"
        )
      ) {
        for (const call of task.match(/\w+ \d+/g) ?? []) {
          ledger.asked.set(call, ledger.asked.get(call) + 1);
        }
      }
      await say({ input, request: { ...request, firstTriedAt: 0 } });
    } else if (act === "edit") {
      const last = (await read(cog)).messages.findLast(({ role }) =>
        role === "user"
      );
      if (!last) return;
      edited = true;
      await say({ input: `e${n}` }, { fromMessageId: last.id });
    } else if (act === "resume") {
      const { pauseId, pendingApprovals = [], interrupts = [] } = await read(
        cog,
      );
      const own = pendingApprovals.filter(({ needsApprover }) =>
        !needsApprover || !approved
      );
      if (approved) own.forEach(note);
      await cog.resume(agent, "t", {
        ...common,
        pauseId,
        decisions: Object.fromEntries(
          own.map(({ toolCallId }) => [toolCallId, { approved }]),
        ),
        responses: Object.fromEntries(
          interrupts.filter(({ kind }) => kind === "input").map((
            { id },
          ) => [id, n]),
        ),
      });
    } else if (act === "decide") {
      const items = await waiting(cog);
      if (items.length) {
        await decide(cog, agent, items[n % items.length], approved);
      }
    } else if (act === "post") {
      await cog.threads.add("t", { role: "user", content: `p${n}` }, ann);
      ledger.acknowledged.add(`p${n}`);
    } else if (act === "cancel") await cog.threads.cancel("t", ann);
  }

  try {
    const going = [];
    for (const [n, step] of steps.entries()) {
      plan.modelFault = step.modelFault;
      plan.storeFault = step.storeFault && { ...step.storeFault };
      going.push(
        perform(step, n).catch((error) =>
          ledger.check(EXPECTED.test(error.code), error.stack)
        ),
      );
      await Promise.race([
        Promise.all(going),
        new Promise((go) =>
          step.overlap !== undefined && after(step.overlap, go)
        ),
      ]);
    }
    await Promise.all(going);
    plan.modelFault = plan.storeFault = undefined;

    const [cog] = cogs;
    const hello = (agent) =>
      cog.run(agent, { ...ann, threadId: "t", input: "hello" });
    await hello(agents[0]);
    for (const item of await waiting(cog)) {
      await decide(cog, agents[1], item, true);
    }
    // Each call that was decided late may put its question once.
    for (const call of ledger.asked.keys()) {
      if (/^(audit|quiz)/.test(call)) await hello(agents[0]);
    }
    for (const agent of agents) {
      const { status, output } = await hello(agent);
      assert.deepEqual([status, output], ["completed", "done"]);
    }
    await cog.housekeep();

    assert.deepEqual(
      [ledger.faults, models.flatMap(({ refused }) => refused)],
      [[], []],
    );
    assert.ok(
      ledger.billed.size >= models.flatMap(({ requests }) => requests).length,
      "a request went unbilled",
    );
    const said = (await read(cog)).messages.filter(({ role, content }) =>
      role === "user" && content !== "hello"
    )
      .map(({ content }) => content);
    assert.equal(new Set(said).size, said.length, "a message was stored twice");
    const rolledBack = steps.some(({ strategy }) => strategy === "rollback");
    for (
      const input of [
        ...ledger.acknowledged,
        ...rolledBack ? [] : ledger.seenByModel,
      ]
    ) {
      if (edited || !/^[mpe]\d/.test(input)) continue;
      assert.ok(said.includes(input), `"${input}" was lost`);
    }
    const { journal, head } = await cog.store.read(
      { kind: "thread", id: "t" },
      { journal: true },
    );
    const left = journal.map(({ key }) => key).filter((key) =>
      !/^(pauses|window|waited\/|repeat\/|work\/)/.test(key)
    );
    assert.deepEqual([left, head.leased], [[], false]);
    return ledger;
  } finally {
    await here.end();
  }
}

for (const [kind, share] of [["memory", 1], ["SQLite", 0.2]]) {
  Deno.test(`whatever interleaves on a thread, nothing is repeated, lost or stuck (${kind})`, async () => {
    const effects = new Set();
    await fc.assert(
      fc.asyncProperty(
        fc.array(step, { minLength: 1, maxLength: 16, size: "max" }),
        async (steps) => {
          const { done } = await play(kind, steps);
          for (const call of done.keys()) effects.add(call.split(" ")[0]);
        },
      ),
      {
        seed: Number(process.env.SEED ?? 1),
        numRuns: Math.ceil(Number(process.env.RUNS ?? 100) * share),
      },
    );
    assert.ok(effects.size > TOOLS.length / 2, "too few tools were reached");
  });
}
