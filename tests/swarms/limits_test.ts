import assert from "node:assert/strict";
import { CogitatorError, Swarm, tool } from "../../mod.ts";
import { faults } from "../../core/testing/mod.ts";
import {
  call,
  held,
  member,
  moves,
  payTool,
  play,
  prompts,
  results,
  runtime,
} from "./cast.ts";

const down = (name) => member(name, () => faults.status(503));
const says = (name) => member(name, () => name);
const line = (...agents) => ({
  strategy: "pipeline",
  stages: agents.map((agent, i) => ({ name: `s${i}`, agent })),
});
const boss = (worker) => ({
  strategy: "hierarchical",
  supervisor: member(
    "lead",
    moves(
      () => call("delegate_task", { worker: worker.name, task: "t" }),
      "invented",
    ),
  ),
  workers: [worker],
});

Deno.test("an agent's failure fails the run by default, a worker's too", async () => {
  await assert.rejects(play(line(down("a"), says("b"))), {
    code: "LLM_UNAVAILABLE",
  });
  const config = boss(down("w"));
  await assert.rejects(play(config), { code: "LLM_UNAVAILABLE" });
  assert.equal(config.supervisor.model.requests.length, 1);
});

Deno.test("one voter's failure stops the others' model calls", async () => {
  const slow = held();
  const agents = [
    member("slow", slow.reply),
    member("bad", () => ({
      text: (async function* () {
        await slow.reached;
        yield "";
      })(),
      fault: faults.errorEvent(),
    })),
  ];
  await assert.rejects(play({ strategy: "consensus", agents }), CogitatorError);
  assert.ok((await slow.reached).signal.aborted);
});

Deno.test("a retry goes on from the failed call, and repeats no tool", async () => {
  const pay = payTool({ requiresApproval: false });
  const errorHandling = {
    onAgentFailure: "retry",
    retry: { maxRetries: 2, initialDelay: 0 },
  };
  const flaky = member("a", [
    call("pay", { to: "x" }),
    faults.status(503),
    faults.status(503),
    "ok",
  ], { tools: [pay] });
  const result = await play({ ...line(flaky), errorHandling });
  assert.deepEqual([result.output, pay.paid, result.failures.length], ["ok", [
    "x",
  ], 2]);
  const dead = down("a");
  await assert.rejects(play({ ...line(dead), errorHandling }), {
    code: "LLM_UNAVAILABLE",
  });
  assert.equal(dead.model.requests.length, 3);
});

Deno.test("a stand-in sees what the failed agent had done", async () => {
  const pay = payTool({ requiresApproval: false });
  const first = member("a", [call("pay", { to: "x" }), faults.status(503)], {
    tools: [pay],
  });
  const router = says("spare");
  const errorHandling = {
    onAgentFailure: "failover",
    failover: { a: "spare" },
  };
  const result = await play({ ...line(first), router, errorHandling });
  assert.equal(result.output, "spare");
  assert.deepEqual(results(router), ["paid x"]);
  assert.deepEqual(result.failures, [
    {
      agentName: "a",
      code: "LLM_UNAVAILABLE",
      message: "The model is unavailable",
    },
  ]);
});

Deno.test("stand-ins that name each other fail once each", async () => {
  const agents = [down("a"), down("b")];
  const errorHandling = {
    onAgentFailure: "failover",
    failover: { a: "b", b: "a" },
  };
  await assert.rejects(
    play({ strategy: "round-robin", agents, errorHandling }),
    { code: "LLM_UNAVAILABLE" },
  );
  assert.deepEqual(agents.map(({ model }) => model.requests.length), [1, 1]);
});

Deno.test("a skipped agent is passed over and reported", async () => {
  const errorHandling = { onAgentFailure: "skip" };
  const last = says("c");
  const piped = await play({
    ...line(says("a"), down("b"), last),
    errorHandling,
  });
  assert.match(prompts(last)[0], /from="s0">\na\n/);
  assert.deepEqual(piped.failures.map(({ agentName }) => agentName), ["b"]);
  const agents = [down("a"), says("b")];
  assert.equal(
    (await play({ strategy: "round-robin", agents, errorHandling })).output,
    "b",
  );
  const auction = { bidFunction: ({ name }) => name === "a" ? 1 : 0.5 };
  assert.equal(
    (await play({ strategy: "auction", agents, auction, errorHandling }))
      .auctionWinner,
    "b",
  );
  const config = boss(down("w"));
  await play({ ...config, errorHandling });
  assert.match(results(config.supervisor)[0], /"status":"failed"/);
});

for (
  const strategy of [
    "hierarchical",
    "round-robin",
    "pipeline",
    "consensus",
    "auction",
    "debate",
    "negotiation",
  ]
) {
  Deno.test(`under ${strategy}, a swarm that skipped everyone has failed`, async () => {
    const agents = [down("a"), down("b")];
    const config = {
      ...line(...agents),
      strategy,
      agents,
      workers: agents,
      supervisor: down("s"),
    };
    await assert.rejects(
      play({ ...config, errorHandling: { onAgentFailure: "skip" } }),
      {
        code: "SWARM_NO_WORKERS",
      },
    );
  });
}

Deno.test("an endless loop ends with its own code, between turns or within one", async () => {
  const gates = {
    s0: { condition: () => false, onFail: "goto:s0", maxRetries: 1e9 },
  };
  const looper = says("a");
  await assert.rejects(
    play({ ...line(looper), pipeline: { gates }, resources: { maxTurns: 5 } }),
    {
      code: "SWARM_MAX_TURNS",
    },
  );
  assert.equal(looper.model.requests.length, 5);
  const reader = member("a", () => call("read_blackboard"));
  const resources = { perAgent: { maxIterations: 3 } };
  await assert.rejects(
    play({ ...line(reader), blackboard: { enabled: true }, resources }),
    {
      code: "AGENT_MAX_ITERATIONS",
    },
  );
  assert.equal(reader.model.requests.length, 3);
});

Deno.test("a withheld answer is a failure, and a cut one says so", async () => {
  const ending = (finishReason) =>
    play(line(member("a", [{ text: "half", finishReason }])));
  await assert.rejects(ending("content-filter"), {
    code: "LLM_CONTENT_FILTERED",
  });
  assert.equal((await ending("length")).truncated, true);
});

Deno.test("a spent budget stops the next model call, inside a turn and whatever the policy", async () => {
  const usage = { inputTokens: 60, outputTokens: 0 };
  const agent = member("a", () => ({ ...call("read_blackboard"), usage }));
  const swarm = new Swarm(runtime(), {
    name: "team",
    ...line(agent, says("b")),
    blackboard: { enabled: true },
    resources: { tokenBudget: 100 },
    errorHandling: { onAgentFailure: "skip" },
  });
  await assert.rejects(swarm.run({ input: "go" }), { code: "BUDGET_EXCEEDED" });
  assert.equal(agent.model.requests.length, 2);
  assert.equal(swarm.getResourceUsage().totalTokens, 120);
});

Deno.test("costLimit counts by the price table, and refuses a model with no price", async () => {
  const { model } = member(
    "m",
    () => ({ text: "x", usage: { inputTokens: 1e6, outputTokens: 0 } }),
  );
  const agent = member("a", [], { model: "openai/paid" });
  const providers = { openai: { apiKey: "k", fetch: model.fetch } };
  const run = (prices, costLimit) =>
    new Swarm(runtime({ llm: { providers, prices } }), {
      name: "team",
      ...line(agent, agent, agent),
      resources: { costLimit },
    }).run({ input: "go" });
  const prices = { "openai/paid": { input: 2, output: 2 } };
  assert.equal((await run(prices, 10)).usage.totalCost, 6);
  await assert.rejects(run(prices, 3), { code: "BUDGET_EXCEEDED" });
  await assert.rejects(run({}, 3), {
    code: "CONFIGURATION_ERROR",
    message: /costLimit/,
  });
});

Deno.test("a run cannot ask for more time than the swarm allows, and a slow turn can be skipped", async () => {
  const stuck = member("a", () => faults.hang());
  await assert.rejects(
    play({ ...line(stuck), resources: { timeout: 10 } }, { timeout: 1e6 }),
    {
      code: "RUN_TIMEOUT",
      message: /10 ms/,
    },
  );
  const slow = member("slow", () => faults.hang(), { timeout: 10 });
  const result = await play({
    ...line(slow, says("b")),
    errorHandling: { onAgentFailure: "skip" },
  });
  assert.deepEqual([result.output, result.failures[0].code], [
    "b",
    "RUN_TIMEOUT",
  ]);
});

Deno.test("close() stops a run, frees its thread and refuses another", async () => {
  const [slow, host] = [held(), runtime()];
  const swarm = new Swarm(host, {
    name: "team",
    ...line(member("a", slow.reply)),
  });
  const failed = assert.rejects(swarm.run({ input: "go", threadId: "t" }), {
    code: "RUN_ABORTED",
  });
  const request = await slow.reached;
  await swarm.close();
  assert.ok(request.signal.aborted);
  assert.equal((await host.threads.get("t")).running, undefined);
  await failed;
  await assert.rejects(swarm.run({ input: "go" }), { code: "UNAVAILABLE" });
});

Deno.test("a listener that throws does not fail the run", async () => {
  const host = runtime();
  const swarm = new Swarm(host, { name: "team", ...line(says("a")) });
  swarm.events.on("swarm:complete", () => Promise.reject(new Error("oops")));
  const { output } = await swarm.run({
    input: "go",
    onAgentStart: () => assert.fail("oops"),
  });
  assert.equal(output, "a");
  assert.equal(
    host.logged.filter(({ error }) => error.message === "oops").length,
    2,
  );
});

Deno.test("a distributed swarm hands its queue one job of plain JSON", async () => {
  const config = { name: "team", ...line(says("a")) };
  const jobs = [];
  const queue = {
    runSwarm(job, { signal, sink }) {
      jobs.push(job);
      return new Swarm(runtime(), config).run({ ...job, signal, sink });
    },
  };
  const distributed = { enabled: true, queue };
  const { output } = await play({ ...config, distributed }, {
    userId: "u",
    deps: { secret: 1 },
  });
  assert.equal(output, "a");
  assert.deepEqual(jobs, [{ swarm: "team", input: "the task", userId: "u" }]);
});

const [a, b] = [says("a"), says("b")];
const vote = { strategy: "consensus", agents: [a, b] };
const clash = member("c", [], {
  tools: [tool({ name: "cast_vote", description: "", execute() {} })],
});
for (
  const [key, config] of [
    ["swarm.strategy", { strategy: "mob" }],
    ["swarm.name", { ...vote, name: " " }],
    ['"resorces"', { ...vote, resorces: {} }],
    ["swarm.agents[1]", { ...vote, agents: [a, "b"] }],
    ["swarm.agents must have at least 2", { ...vote, agents: [a] }],
    ["swarm.agents lists an agent twice", { ...vote, agents: [a, a] }],
    ['two agents named "a"', { ...vote, agents: [a, says("a")] }],
    ['"cast_vote"', { ...vote, agents: [a, clash] }],
    ["swarm.consensus.threshold", { ...vote, consensus: { threshold: 50 } }],
    ["swarm.consensus.weights", { ...vote, consensus: { weights: { z: 1 } } }],
    ["swarm.consensus.onNoConsensus", {
      ...vote,
      consensus: { onNoConsensus: "supervisor-decides" },
    }],
    ["swarm.supervisor", { strategy: "hierarchical", workers: [a] }],
    ["swarm.workers", { strategy: "hierarchical", supervisor: a }],
    ["swarm.stages", { strategy: "pipeline" }],
    ["swarm.pipeline.gates.typo", {
      ...line(a),
      pipeline: { gates: { typo: { condition() {} } } },
    }],
    ["swarm.pipeline.gates.s0.onFail", {
      ...line(a),
      pipeline: { gates: { s0: { condition() {}, onFail: "goto:x" } } },
    }],
    ["swarm.pipeline.gates.x", {
      strategy: "pipeline",
      stages: [{ name: "x", agent: a, gate: true }],
    }],
    ["swarm.auction.bidFunction", {
      ...vote,
      strategy: "auction",
      auction: { bidding: "custom" },
    }],
    ["swarm.resources.tokenBudget", {
      ...vote,
      resources: { tokenBudget: NaN },
    }],
    ["swarm.errorHandling.failover", {
      ...vote,
      errorHandling: { failover: { a: "z" } },
    }],
    ["swarm.blackboard.enabled", { ...vote, blackboard: { sections: {} } }],
    ["swarm.blackboard.sections", {
      ...vote,
      blackboard: { enabled: true, sections: { f() {} } },
    }],
  ]
) {
  Deno.test(`a bad configuration is refused with ${key}`, () => {
    assert.throws(
      () => new Swarm(runtime(), { name: "team", ...config }),
      (error) =>
        error.code === "CONFIGURATION_ERROR" && error.message.includes(key),
    );
  });
}
