import assert from "node:assert/strict";
import { mock } from "node:test";
import { Agent, Cogitator, inMemoryStore, Swarm } from "../../mod.ts";
import { createHandler } from "../../core/http/mod.ts";
import { faults, faultyStore } from "../../core/testing/mod.ts";
import { cogitatorApp, setupWebSocket } from "../../server/koa/mod.ts";
import {
  aborted,
  assertRefused,
  callOf,
  contract,
  eventually,
  held,
  INSTRUCTIONS,
  spyTool,
  typesOf,
} from "./harness.ts";

const GO = { input: "Go" };
const [RUN, STREAM, BOARD] = ["run", "stream", "blackboard"].map((end) =>
  `/swarms/team/${end}`
);
const [ANN, BOB] = [{ user: "ann" }, { user: "bob" }];

const agent = (name, config = {}) =>
  new Agent({
    name,
    model: "openai/gpt-5.5",
    instructions: INSTRUCTIONS,
    ...config,
  });

/** The `swarms` option, with a pipeline of `a` and `b` unless `config` says otherwise. */
function team(config = {}, agentConfig = {}) {
  const stages = ["a", "b"].map((name) => ({
    name: `stage_${name}`,
    agent: agent(name, agentConfig),
  }));
  return { team: { name: "Team", strategy: "pipeline", stages, ...config } };
}

const namesOf = (events) =>
  events.filter(({ type }) => type === "swarm").map(({ event }) => event);
const dataOf = (events, name) =>
  events.find(({ event }) => event === name).data;

contract(
  "swarms are listed by their keys, with every member once",
  async (start) => {
    const [s, w, x, m, r, p] = [..."swxmrp"].map((name) => agent(name));
    const stages = [{ name: "1", agent: p }, { name: "2", agent: x }];
    const all = {
      name: "n",
      strategy: "pipeline",
      supervisor: s,
      workers: [w],
      agents: [x],
      moderator: m,
      router: r,
      pipeline: { stages },
    };
    const api = await start({ swarms: { all } });
    assert.deepEqual((await api.get("/swarms")).body, {
      swarms: [{ name: "all", strategy: "pipeline", agents: [..."swxmrp"] }],
    });
  },
);

contract(
  "a swarm's run answers with exactly the fields of the contract",
  async (start) => {
    const usage = { inputTokens: 4, outputTokens: 1, totalTokens: 5 };
    const api = await start({
      swarms: team(),
      script: [{ text: "one", usage }, { text: "two", usage }],
      acceptContext: ["plan"],
    });
    const { swarmId, runId, usage: total, agentUsage, ...rest } =
      (await api.post(RUN, { ...GO, context: { plan: "gold" } })).body;
    assert.match(`${swarmId} ${runId}`, /^swarm_\S+ run_/);
    assert.deepEqual(total, {
      totalTokens: 10,
      totalCost: 0,
      elapsedTime: total.elapsedTime + 0,
    });
    assert.deepEqual(agentUsage.a, {
      tokens: 5,
      cost: 0,
      runs: 1,
      duration: agentUsage.a.duration + 0,
    });
    assert.deepEqual(rest, {
      swarmName: "Team",
      strategy: "pipeline",
      status: "completed",
      output: "two",
      agentResults: {
        stage_a: { output: "one", usage },
        stage_b: { output: "two", usage },
      },
    });
    assert.ok(
      api.model.requests.every(({ system }) =>
        system.includes('{"plan":"gold"}')
      ),
    );
  },
);

contract(
  "a swarm's stream reports agents, messages and its own events, then completes",
  async (start) => {
    const api = await start({
      swarms: team({ messaging: { enabled: true } }),
      script: [
        callOf("send_message", { to: "b", content: "psst" }),
        "one",
        "two",
      ],
    });
    const { events } = await api.post(STREAM, GO);
    assert.deepEqual([...new Set(typesOf(events))], [
      "start",
      "swarm",
      "finish",
      "[DONE]",
    ]);
    assert.deepEqual(Object.keys(events[1]), ["type", "event", "data"]);
    const turn = (...during) => [
      "pipeline:stage",
      "agent_start",
      "agent:start",
      ...during,
      "agent_complete",
      "agent:complete",
      "pipeline:stage:complete",
    ];
    assert.deepEqual(namesOf(events), [
      "swarm:start",
      ...turn("message"),
      ...turn(),
      "swarm:complete",
      "swarm_completed",
    ]);
    assert.deepEqual(Object.keys(dataOf(events, "agent_start")), [
      "agentName",
      "timestamp",
    ]);
    assert.equal(dataOf(events, "agent_complete").output, "one");
    const { id: _, timestamp: __, ...message } = dataOf(events, "message");
    const { swarmId, output, usage } = dataOf(events, "swarm_completed");
    assert.deepEqual(message, {
      swarmId,
      from: "a",
      to: "b",
      type: "request",
      content: "psst",
    });
    assert.deepEqual([output, Object.keys(usage.agentUsage)], ["two", [
      "a",
      "b",
    ]]);
  },
);

contract(
  "a bad request for a swarm is refused before any model is called",
  async (start) => {
    const api = await start({ swarms: team() });
    for (const path of [RUN, STREAM]) {
      for (const timeout of [0, -1, "5", null, 2 ** 31]) {
        assertRefused(
          await api.post(path, { ...GO, timeout }),
          400,
          "INVALID_INPUT",
          /^timeout /,
        );
      }
      assertRefused(
        await api.post(path, { input: " " }),
        400,
        "INVALID_INPUT",
        /^input /,
      );
      assertRefused(
        await api.post(path, { ...GO, threadId: "" }),
        400,
        "INVALID_INPUT",
        /^threadId /,
      );
      assertRefused(
        await api.post(path, { ...GO, context: { role: 1 } }),
        400,
        "INVALID_INPUT",
        /acceptContext/,
      );
    }
    assertRefused(
      await api.post("/swarms/constructor/run", GO),
      404,
      "NOT_FOUND",
    );
    assertRefused(await api.get("/swarms/nope/blackboard"), 404, "NOT_FOUND");
    assertRefused(
      await api.get(BOARD),
      400,
      "INVALID_INPUT",
      /blackboard: { enabled: true }/,
    );
    assert.equal(api.model.requests.length, 0);
  },
);

Deno.test("a bad swarm fails when any server is built, naming its key", async () => {
  const [cogitator, swarms] = [
    new Cogitator(),
    team({ resources: { timeout: -1 } }),
  ];
  const refusal = {
    code: "CONFIGURATION_ERROR",
    message: /^swarms\.team\.resources\.timeout /,
  };
  assert.throws(() => cogitatorApp({ cogitator, swarms }), refusal);
  assert.throws(() => createHandler({ cogitator, swarms }), refusal);
  await assert.rejects(
    setupWebSocket({}, { runtime: cogitator, swarms }),
    refusal,
  );
});

contract("round-robin rotates across requests", async (start) => {
  const api = await start({
    swarms: team({ strategy: "round-robin", agents: [agent("x"), agent("y")] }),
  });
  const answered = [];
  for (let i = 0; i < 3; i++) {
    answered.push(...Object.keys((await api.post(RUN, GO)).body.agentResults));
  }
  assert.deepEqual(answered, ["x", "y", "x"]);
});

contract(
  "a swarm that runs out of time gives 504, and swarmTimeout caps what is asked",
  async (start) => {
    const api = await start({
      swarms: team(),
      script: Array(4).fill(faults.hang()),
      limits: { swarmTimeout: 40 },
    });
    assertRefused(await api.post(RUN, GO), 504, "RUN_TIMEOUT", /than 40 ms/);
    assertRefused(
      await api.post(RUN, { ...GO, timeout: 1e9 }),
      504,
      "RUN_TIMEOUT",
      /than 40 ms/,
    );
    assertRefused(
      await api.post(RUN, { ...GO, timeout: 0.5 }),
      504,
      "RUN_TIMEOUT",
      /than 0.5 ms/,
    );
    const { events } = await api.post(STREAM, GO);
    assert.deepEqual([events.at(-1).type, events.at(-1).code], [
      "error",
      "RUN_TIMEOUT",
    ]);
    assert.ok(!namesOf(events).includes("swarm_completed"));
  },
);

contract(
  "each way for a swarm to fail has its own status and code",
  async (start) => {
    const gate = (more) => ({
      pipeline: { gates: { stage_a: { condition: () => false, ...more } } },
    });
    for (
      const [config, status, code, message] of [
        [{ resources: { tokenBudget: 1 } }, 429, "BUDGET_EXCEEDED"],
        [gate(), 500, "SWARM_GATE_FAILED"],
        [
          { ...gate({ onFail: "goto:stage_a" }), resources: { maxTurns: 2 } },
          400,
          "SWARM_MAX_TURNS",
        ],
        [
          { strategy: "consensus", agents: [agent("x"), agent("y")] },
          500,
          "SWARM_CONSENSUS_FAILED",
        ],
        [
          { distributed: { enabled: true, queue: "jobs" } },
          501,
          "UNIMPLEMENTED",
          /distributed\.queue/,
        ],
      ]
    ) {
      const api = await start({ swarms: team(config) });
      assertRefused(await api.post(RUN, GO), status, code, message);
    }
  },
);

contract(
  "partial results come with the failure, which is still one",
  async (start) => {
    const api = await start({
      swarms: team({ errorHandling: { partialResults: true } }),
      script: ["one", faults.status(429, { retryAfterMs: 2_000 })],
    });
    const { status, headers, body: { error } } = await api.post(RUN, GO);
    assert.deepEqual(
      [status, headers.get("retry-after"), error.partialResults],
      [429, "2", { stage_a: "one" }],
    );
  },
);

contract(
  "no instructions, deps or error's own text reach a swarm's client",
  async (start) => {
    const leak = spyTool("leak", {
      execute: (_, { deps }) => assert.fail(deps),
    });
    const hooks = {
      output: (text) => text === "boom" ? assert.fail("SECRET-HOOK") : text,
    };
    const script = [
      callOf("leak"),
      "one",
      "boom",
      faults.status(500, { message: "SECRET-PROVIDER" }),
    ];
    for (const onAgentFailure of ["abort", "skip"]) {
      for (const path of [RUN, STREAM]) {
        const swarms = team({ errorHandling: { onAgentFailure } }, {
          tools: [leak.tool],
          hooks,
        });
        swarms.team.stages.push({ name: "last", agent: agent("c") });
        const api = await start({ swarms, script, deps: () => "SECRET-DEPS" });
        const { text, events } = await api.post(path, GO);
        assert.doesNotMatch(text, /SECRET/);
        assert.match(text, /Internal server error/);
        if (events) {
          assert.equal(
            dataOf(events, "agent_error").error,
            "Internal server error",
          );
        }
        assert.ok(
          api.logged.some(({ error }) => /SECRET-HOOK/.test(error.message)),
        );
      }
    }
    assert.equal(leak.calls[0].context.deps, "SECRET-DEPS");
  },
);

contract(
  "a caller who leaves stops the swarm, which lets go of all that it holds",
  async (start) => {
    for (const path of [RUN, STREAM]) {
      const [slow, line, released] = [held(), new AbortController(), []];
      const api = await start({
        swarms: team(),
        script: [slow.reply],
        deps: () => "db",
        releaseDeps: (deps) => released.push(deps),
      });
      const left = assert.rejects(
        api.post(path, { ...GO, threadId: "t" }, { signal: line.signal }),
      );
      const { signal } = await slow.asked;
      line.abort();
      await Promise.all([left, aborted(signal)]);
      await eventually(async () => !(await api.get("/threads/t")).body.running);
      assert.deepEqual([released, api.model.requests.length], [["db"], 1]);
    }
  },
);

contract("a swarm's thread is checked, and never queued for", async (start) => {
  const slow = held("Half ", "done");
  const api = await start({
    swarms: team({ blackboard: { enabled: true } }),
    script: [slow.reply, "last"],
    authorizeThread: (_, id) => id !== "closed",
  });
  const on = (threadId) => ({
    ...GO,
    threadId,
    multitaskStrategy: "interrupt",
  });
  const first = api.post(RUN, on("t"), ANN);
  await slow.asked;
  assertRefused(await api.post(RUN, on("t"), ANN), 409, "THREAD_BUSY");
  assert.equal(
    (await api.post(STREAM, on("t"), ANN)).events.at(-1).code,
    "THREAD_BUSY",
  );
  for (const path of [RUN, STREAM]) {
    assertRefused(
      await api.post(path, on("closed"), ANN),
      403,
      "THREAD_FORBIDDEN",
    );
    assertRefused(
      await api.post(path, on("t"), BOB),
      403,
      "THREAD_ACCESS_DENIED",
    );
  }
  assertRefused(
    await api.get(`${BOARD}?threadId=closed`, ANN),
    403,
    "THREAD_FORBIDDEN",
  );
  slow.release();
  assert.equal((await first).body.threadId, "t");
  assert.deepEqual(await api.lines("t", ANN), ["user: Go", "assistant: last"]);
});

contract(
  "the blackboard route shows the caller's own live state, on any replica, and nobody else's",
  async (start) => {
    const swarms = team({
      blackboard: { enabled: true, sections: { notes: [] } },
    });
    for (const [caller, threadId] of [[ANN], [ANN, "t"], [{}, "t"], [{}]]) {
      const [slow, runtime] = [held(), { memory: inMemoryStore() }];
      const script = [
        callOf("append_blackboard", { section: "notes", item: "mine" }),
        slow.reply,
      ];
      const [api, replica] = [
        await start({ swarms, runtime, script }),
        await start({ swarms, runtime }),
      ];
      const notes = async (who, query = "") =>
        (await replica.get(BOARD + query, who)).body.sections.notes;
      const check = async () => {
        assert.deepEqual(await notes(caller), caller.user ? ["mine"] : []);
        assert.deepEqual([await notes(BOB), await notes({})], [[], []]);
        if (!threadId) return;
        assert.deepEqual(await notes(caller, "?threadId=t"), ["mine"]);
        assertRefused(
          await replica.get(`${BOARD}?threadId=t`, BOB),
          403,
          "THREAD_ACCESS_DENIED",
        );
      };
      const running = api.post(RUN, { ...GO, threadId }, caller);
      await slow.asked;
      await check();
      slow.release();
      await running;
      await check();
    }
  },
);

function office(pay) {
  const workers = [agent("clerk", { tools: [pay.tool] })];
  return team({ strategy: "hierarchical", supervisor: agent("lead"), workers });
}
const UP_TO_PAY = [
  callOf("delegate_task", { worker: "clerk", task: "Pay" }),
  callOf("pay", { amount: 5 }),
];

contract(
  "a worker's approval pauses the swarm, and its owner resumes it on another server",
  async (start) => {
    for (const streams of [false, true]) {
      const pay = spyTool("pay", { requiresApproval: true });
      const shared = {
        swarms: office(pay),
        runtime: { memory: inMemoryStore() },
        deps: () => "db",
      };
      const first = await start({ ...shared, script: UP_TO_PAY });
      const { body, events } = await first.post(
        streams ? STREAM : RUN,
        GO,
        ANN,
      );
      const { status, runId, pauseId, pendingApprovals } = body ??
        events.at(-2);
      assert.deepEqual([status, pendingApprovals[0].arguments, pay.calls], [
        "paused",
        { amount: 5 },
        [],
      ]);
      if (streams) {
        assert.deepEqual(typesOf(events).slice(-3), [
          "approval-required",
          "finish",
          "[DONE]",
        ]);
        assert.doesNotMatch(namesOf(events).join(), /complete/);
      }

      const second = await start({ ...shared, script: ["Paid.", "All paid."] });
      const path = `/runs/${runId}/resume`;
      const answers = { pauseId, defaultDecision: { approved: true } };
      assertRefused(
        await second.post(path, answers, BOB),
        404,
        "CHECKPOINT_NOT_FOUND",
      );
      assertRefused(
        await second.post(path, { ...answers, pauseId: "old" }, ANN),
        409,
        "RUN_NOT_PAUSED",
      );
      const resumed = await second.post(
        path + (streams ? "/stream" : ""),
        answers,
        ANN,
      );
      assert.equal(
        (resumed.body ?? dataOf(resumed.events, "swarm_completed")).output,
        "All paid.",
      );
      assertRefused(
        await second.post(path, answers, ANN),
        409,
        "RUN_NOT_PAUSED",
      );
      assert.deepEqual(
        pay.calls.map(({ context }) => [context.userId, context.deps]),
        [["ann", "db"]],
      );
      assert.equal(second.model.requests.length, 2);
    }
  },
);

contract(
  "an approver finds a swarm's call in their list, and decides it",
  async (start) => {
    const pay = spyTool("pay", {
      approver: ({ auth }) => auth.userId === "bob",
    });
    const api = await start({ swarms: office(pay), script: UP_TO_PAY });
    await api.post(RUN, { ...GO, threadId: "t" }, ANN);
    const [{ runId, toolCallId }] =
      (await api.get("/approvals", BOB)).body.approvals;
    const decisions = { [toolCallId]: { approved: true } };
    assert.deepEqual(
      (await api.post(`/runs/${runId}/resume`, { decisions }, BOB)).body,
      { status: "completed" },
    );
    assert.equal(pay.calls.length, 1);
    assert.deepEqual(await api.lines("t", ANN), [
      "user: Go",
      "assistant: Hello!",
    ]);
  },
);

contract(
  "a swarm request that is sent again goes on from its finished turns",
  async (start) => {
    const api = await start({
      swarms: team(),
      script: ["one", faults.status(503), "two"],
    });
    const options = { ...ANN, headers: { "idempotency-key": "k" } };
    const body = { ...GO, threadId: "t" };
    assertRefused(await api.post(RUN, body, options), 503, "LLM_UNAVAILABLE");
    assert.equal((await api.post(RUN, body, options)).body.output, "two");
    assert.equal(
      dataOf((await api.post(STREAM, body, options)).events, "swarm_completed")
        .output,
      "two",
    );
    assert.equal(api.model.requests.length, 3);
    assert.deepEqual(await api.lines("t", ANN), ["user: Go", "assistant: two"]);
  },
);

contract(
  "a swarm whose ending cannot be stored is not answered as a success",
  async (start) => {
    const memory = faultyStore(
      inMemoryStore(),
      ({ method, args }) =>
        method === "commit" && args[1].end && args[1].set
          ? { fail: "before" }
          : undefined,
    );
    const api = await start({
      swarms: office(spyTool("pay", { requiresApproval: true })),
      script: UP_TO_PAY,
      runtime: { memory },
    });
    const { events } = await api.post(STREAM, GO);
    assert.deepEqual([namesOf(events).at(-1), events.at(-1).code], [
      "swarm:error",
      "MEMORY_UNAVAILABLE",
    ]);
  },
);

contract(
  "each swarm that a route builds is closed, however its run ends",
  async (start) => {
    const api = await start({
      swarms: team(),
      script: ["one", "two", faults.status(400), faults.status(400)],
    });
    const close = mock.method(Swarm.prototype, "close");
    try {
      for (const path of [RUN, RUN, STREAM]) await api.post(path, GO);
      assert.equal(new Set(close.mock.calls.map((call) => call.this)).size, 3);
    } finally {
      close.mock.restore();
    }
  },
);

contract("a swarm's answer says which turns were cut", async (start) => {
  const api = await start({
    swarms: team(),
    script: [{ text: "Half", finishReason: "length" }, "two"],
  });
  const { stage_a, stage_b } = (await api.post(RUN, GO)).body.agentResults;
  assert.deepEqual([stage_a.truncated, stage_b.truncated], [true, undefined]);
});
