import assert from "node:assert/strict";
import { z } from "zod";
import { faults, faultyStore, scriptedModel } from "../../core/testing/mod.ts";
import {
  Agent,
  agentNode,
  inMemoryStore,
  tool,
  toolNode,
  WorkflowBuilder,
  WorkflowExecutor,
} from "../../mod.ts";
import { chain, failing, rig, stuck } from "../support/workflows.ts";

const KEEP = { checkpoint: true };
const YES = { defaultDecision: { approved: true } };
const outputOf = (result, name) => result.nodeResults.get(name)?.output;

function payTool(config = {}) {
  const calls = [];
  const pay = tool({
    name: "pay",
    description: "Pays",
    parameters: z.object({ amount: z.number() }),
    ...config,
    execute: (
      args,
      context,
    ) => (calls.push({ args, context }), config.execute?.(context) ?? "paid"),
  });
  return { pay, calls };
}
const PAY = {
  toolCalls: [{ id: "c1", name: "pay", arguments: { amount: 5 } }],
};
const FIVE = { argsMapper: () => ({ amount: 5 }) };

Deno.test("a node that throws is retried with the same key, and its once-steps are kept", async () => {
  const { executor, logged } = rig();
  const keys = [];
  let charged = 0;
  const flaky = failing(2);
  const { workflow } = chain({
    "zahlung ✓": [async (context) => {
      keys.push(context.idempotencyKey);
      await context.once("charge", () => ++charged);
      return flaky(context);
    }, { config: { retries: 2, retryDelay: 0 } }],
  });
  assert.equal((await executor.execute(workflow)).status, "completed");
  assert.deepEqual([keys.length, new Set(keys).size, charged, logged.length], [
    3,
    1,
    1,
    2,
  ]);
  assert.equal(new Headers({ key: keys[0] }).get("key"), keys[0]);
});

Deno.test("a node that timed out is neither retried nor resumed unless the caller says so", async () => {
  const { executor } = rig();
  let hang = true;
  const { workflow, ran } = chain({
    a: [(context) => hang ? stuck(context) : {}, {
      config: { timeout: 5, retries: 3, retryDelay: 0 },
    }],
  });
  const { error, checkpointId } = await executor.execute(workflow, {}, KEEP);
  assert.deepEqual([error.code, error.message], [
    "RUN_TIMEOUT",
    'Node "a" took longer than 5 ms.',
  ]);
  hang = false;
  const refused = await executor.resume(workflow, checkpointId);
  assert.deepEqual([refused.error.code, ran], ["OUTCOME_UNKNOWN", ["a"]]);
  assert.match(refused.error.message, /rerun: \["a"\]/);
  await assert.rejects(
    executor.resume(workflow, checkpointId, { rerun: ["z"] }),
    { code: "INVALID_INPUT" },
  );
  assert.equal(
    (await executor.resume(workflow, checkpointId, { rerun: ["a"] })).status,
    "completed",
  );
});

Deno.test("an idempotent node that timed out is retried", async () => {
  const config = { timeout: 5, retries: 1, retryDelay: 0, idempotent: true };
  const { workflow, ran } = chain({
    a: [(context) => ran.length === 1 ? stuck(context) : {}, { config }],
  });
  assert.deepEqual([(await rig().executor.execute(workflow)).status, ran], [
    "completed",
    ["a", "a"],
  ]);
});

Deno.test("a node that finishes as the run is cancelled is kept, and one that ignores it is left behind", async () => {
  for (const finishes of [true, false]) {
    const { executor } = rig({ limits: { abortGrace: finishes ? 60_000 : 1 } });
    const line = new AbortController();
    const { workflow, ran } = chain({
      a: () => (line.abort(),
        finishes ? Promise.resolve({}) : new Promise(() => {})),
      b: () => {},
    });
    const { error, checkpointId } = await executor.execute(workflow, {}, {
      ...KEEP,
      signal: line.signal,
    });
    assert.deepEqual([error.code, ran], ["RUN_ABORTED", ["a"]]);
    const resumed = await executor.resume(workflow, checkpointId);
    assert.deepEqual(
      [resumed.error?.code, ran],
      finishes ? [undefined, ["a", "b"]] : ["OUTCOME_UNKNOWN", ["a"]],
    );
  }
});

Deno.test("a node does not start unless that is stored, and a failed write fails the run", async () => {
  const marksB = ({ method, args }) =>
    method === "commit" && args[1].set?.some(({ key }) => key === "node/b");
  const store = faultyStore(
    inMemoryStore(),
    (call) => marksB(call) ? { fail: "before" } : undefined,
  );
  const { workflow, ran } = chain({ a: () => {}, b: () => {} });
  const completed = [];
  const onNodeComplete = (name) => completed.push(name);
  const { error } = await rig({ store }).executor.execute(workflow, {}, {
    ...KEEP,
    onNodeComplete,
  });
  assert.deepEqual([error.code, ran, completed], [
    "MEMORY_UNAVAILABLE",
    ["a"],
    [],
  ]);
});

Deno.test("a run with no checkpoints touches no store unless it pauses", async () => {
  const calls = [];
  const store = faultyStore(
    inMemoryStore(),
    ({ method }) => void (method === "purge" || calls.push(method)),
  );
  const { workflow } = chain({
    a: async ({ once }) => ({ output: await once("x", () => 1) }),
    b: failing(1),
  });
  const result = await rig({ store }).executor.execute(workflow);
  assert.deepEqual([result.status, result.checkpointId, calls], [
    "failed",
    undefined,
    [],
  ]);
});

Deno.test("a question pauses the run even if the node catches it, with no checkpoint store", async () => {
  const { cogitator } = rig();
  const executor = new WorkflowExecutor(cogitator);
  let drafts = 0;
  const { workflow, ran } = chain({
    a: () => ({ state: { a: 1 }, output: "from a" }),
    b: async ({ once, interrupt, input }) => {
      const draft = await once("draft", () => ++drafts);
      const n = await interrupt({
        reason: "n",
        message: "How many?",
        responseSchema: z.number(),
      }).catch(() => 0);
      return { state: { draft, n, input } };
    },
  });
  const { status, runId, interrupts: [{ id }] } = await executor.execute(
    workflow,
  );
  assert.equal(status, "paused");
  await assert.rejects(
    executor.resume(workflow, runId, { responses: { [id]: "x" } }),
    { code: "INTERRUPT_ANSWER_INVALID" },
  );
  const { state } = await executor.resume(workflow, runId, {
    responses: { [id]: 3 },
  });
  assert.deepEqual([state, ran], [{ a: 1, draft: 1, n: 3, input: "from a" }, [
    "a",
    "b",
    "b",
  ]]);
  await assert.rejects(
    executor.resume(workflow, runId, { responses: { [id]: 4 } }),
    { code: "RUN_NOT_PAUSED" },
  );
  await assert.rejects(executor.execute(workflow, {}, KEEP), {
    code: "INVALID_INPUT",
  });
});

Deno.test("function, agent and tool nodes get the caller's userId and deps, released once", async () => {
  const { pay, calls } = payTool();
  const model = scriptedModel([PAY, "Done"]);
  const { workflow } = chain({
    a: ({ userId, deps }) => ({ output: `${userId} ${deps.db}` }),
    b: agentNode(new Agent({ name: "clerk", model, tools: [pay] }), {
      stateMapper: ({ output }) => ({ said: output }),
    }),
    c: toolNode(pay, FIVE),
  });
  const released = [];
  const result = await rig().executor.execute(workflow, {}, {
    userId: "ann",
    buildDeps: () => ({ db: "main" }),
    releaseDeps: (deps) => released.push(deps),
  });
  assert.deepEqual(
    calls.map(({ context }) => [context.userId, context.deps.db]),
    [["ann", "main"], ["ann", "main"]],
  );
  assert.equal(model.requests[0].messages[0].content, "ann main");
  assert.deepEqual([result.state, outputOf(result, "c"), released.length], [
    { said: "Done" },
    "paid",
    1,
  ]);
  assert.equal(result.usage.totalTokens, model.usage.totalTokens);
});

for (const how of ["an agent node", "runAgent"]) {
  Deno.test(`an approval inside ${how} pauses the run, which goes on with no repeated model call`, async () => {
    const { executor } = rig();
    const { pay, calls } = payTool({ requiresApproval: true });
    const model = scriptedModel([PAY, "Done"]);
    const agent = new Agent({ name: "clerk", model, tools: [pay] });
    const { workflow, ran } = chain({
      a: how === "runAgent"
        ? [
          async ({ runAgent }) => ({
            output: (await runAgent(agent, "Pay")).output,
          }),
          { agents: [agent] },
        ]
        : agentNode(agent),
      b: ({ input }) => ({ output: input }),
    });
    const paused = await executor.execute(workflow);
    assert.deepEqual([
      paused.pendingApprovals[0].arguments,
      calls.length,
      ran.includes("b"),
    ], [{ amount: 5 }, 0, false]);
    const again = await executor.resume(workflow, paused.runId);
    assert.deepEqual([again.status, again.pauseId], ["paused", paused.pauseId]);
    const done = await executor.resume(workflow, paused.runId, YES);
    assert.deepEqual(
      [outputOf(done, "b"), calls.length, model.requests.length],
      ["Done", 1, 2],
    );
  });
}

Deno.test("an agent node whose model failed goes on from its journal", async () => {
  const { executor } = rig();
  const { pay, calls } = payTool();
  const model = scriptedModel([PAY, faults.status(400), "Done"]);
  const { workflow } = chain({
    a: agentNode(new Agent({ name: "clerk", model, tools: [pay] })),
  });
  const { status, checkpointId } = await executor.execute(workflow, {}, KEEP);
  assert.equal(status, "failed");
  assert.deepEqual([
    outputOf(await executor.resume(workflow, checkpointId), "a"),
    calls.length,
  ], ["Done", 1]);
});

Deno.test("an agent's cut or misshapen answer is not handed on as its output", async () => {
  const model = scriptedModel([
    { text: '{"n"', finishReason: "length" },
    "no",
    '{"n":1}',
  ]);
  const agent = new Agent({
    name: "reader",
    model,
    responseFormat: { type: "json" },
  });
  const { executor } = rig();
  const { workflow } = chain({
    a: [agentNode(agent), { config: { retries: 1, retryDelay: 0 } }],
  });
  const { error, checkpointId } = await executor.execute(workflow, {}, KEEP);
  assert.match(error.message, /Node "a": The answer is not JSON/);
  assert.deepEqual(
    outputOf(await executor.resume(workflow, checkpointId), "a"),
    { n: 1 },
  );
});

Deno.test("an agent that called tools and then answered badly is asked again only on request", async () => {
  const { pay, calls } = payTool();
  const model = scriptedModel([
    PAY,
    { text: "Pa", finishReason: "length" },
    "Paid",
  ]);
  const { executor } = rig();
  const node = agentNode(new Agent({ name: "clerk", model, tools: [pay] }));
  const { workflow } = chain({
    a: [node, { config: { retries: 1, retryDelay: 0 } }],
  });
  const { checkpointId } = await executor.execute(workflow, {}, KEEP);
  assert.match(
    (await executor.resume(workflow, checkpointId)).error.message,
    /cut at a token limit.*rerun/,
  );
  assert.deepEqual([calls.length, model.requests.length], [1, 2]);
  assert.equal(
    outputOf(
      await executor.resume(workflow, checkpointId, { rerun: ["a"] }),
      "a",
    ),
    "Paid",
  );
});

Deno.test("a declined tool node fails the run, without asking again", async () => {
  const { executor } = rig();
  const { pay, calls } = payTool({ requiresApproval: true });
  const { workflow } = chain({
    a: [toolNode(pay, FIVE), { config: { retries: 2, retryDelay: 0 } }],
  });
  const { runId } = await executor.execute(workflow);
  const { error } = await executor.resume(workflow, runId, {
    defaultDecision: { approved: false, reason: "No" },
  });
  assert.match(error.message, /Declined: No/);
  assert.equal(calls.length, 0);
});

Deno.test("a tool node that was cut off needs rerun and a new approval, and keeps its key", async () => {
  const { executor } = rig();
  const { pay, calls } = payTool({
    requiresApproval: true,
    timeout: 5,
    execute: (context) => calls.length === 1 ? stuck(context) : "paid",
  });
  const { workflow } = chain({ a: toolNode(pay, FIVE) });
  const { runId } = await executor.execute(workflow);
  assert.equal(
    (await executor.resume(workflow, runId, YES)).error.code,
    "OUTCOME_UNKNOWN",
  );
  assert.equal(
    (await executor.resume(workflow, runId)).error.code,
    "OUTCOME_UNKNOWN",
  );
  const { pauseId, pendingApprovals } = await executor.resume(workflow, runId, {
    rerun: ["a"],
  });
  assert.deepEqual([pendingApprovals[0].mayRepeat, calls.length], [true, 1]);
  assert.equal(
    outputOf(await executor.resume(workflow, runId, { ...YES, pauseId }), "a"),
    "paid",
  );
  assert.equal(
    calls[1].context.idempotencyKey,
    calls[0].context.idempotencyKey,
  );
});

const mapOf = (node, options = {}, list = [1, 2, 3]) =>
  new WorkflowBuilder("w").initialState({ list }).reducer(
    "seen",
    (a, b) => [...a, ...b],
  )
    .addMap("each", node, { over: "list", into: "results", ...options })
    .build();

Deno.test("a map keeps its list's order whichever item finishes first, within its concurrency", async () => {
  let [now, most] = [0, 0];
  const progress = [];
  const workflow = mapOf(
    async ({ input, index }) => {
      most = Math.max(most, ++now);
      await new Promise((wake) => setTimeout(wake, index ? 0 : 10));
      now--;
      return { output: input * 2, state: { seen: [index] } };
    },
    { concurrency: 2 },
    [1, 2, 3, 4],
  );
  const { state } = await rig().executor.execute(workflow, {}, {
    onNodeProgress: (_, n) => progress.push(n),
  });
  assert.deepEqual([state.results, state.seen, most, progress], [
    [2, 4, 6, 8],
    [0, 1, 2, 3],
    2,
    [25, 50, 75, 100],
  ]);
  assert.deepEqual(
    (await rig().executor.execute(workflow, { list: [] })).state.results,
    [],
  );
  assert.match(
    (await rig().executor.execute(workflow, { list: "abc" })).error.message,
    /"each" has no list/,
  );
});

Deno.test("a map can collect its failures, masked and logged", async () => {
  const { executor, logged } = rig();
  const workflow = mapOf(
    ({ input }) => input === 2 ? assert.fail("SECRET") : { output: input },
    { onError: "collect" },
  );
  assert.deepEqual((await executor.execute(workflow)).state.results, [
    { ok: true, output: 1 },
    {
      ok: false,
      error: { code: "INTERNAL_ERROR", message: "Internal server error" },
    },
    { ok: true, output: 3 },
  ]);
  assert.equal(logged[0].error.message, "SECRET");
});

Deno.test("a map asks for all its approvals at once, and runs each item as it is decided", async () => {
  const { executor } = rig();
  const { pay, calls } = payTool({
    requiresApproval: ({ amount }) => amount > 1,
  });
  const workflow = mapOf(
    toolNode(pay, { argsMapper: (_, amount) => ({ amount }) }),
    { concurrency: 1, onError: "collect" },
  );
  const { runId, pendingApprovals: [two, three] } = await executor.execute(
    workflow,
  );
  const partly = await executor.resume(workflow, runId, {
    decisions: { [three.toolCallId]: { approved: true } },
  });
  assert.deepEqual(partly.pendingApprovals, [two]);
  const { state } = await executor.resume(workflow, runId, {
    decisions: { [two.toolCallId]: { approved: false } },
  });
  assert.deepEqual([
    state.results.map(({ ok }) => ok),
    calls.map(({ args }) => args.amount),
  ], [[true, false, true], [1, 3]]);
});

Deno.test("an answer from one pass of a loop does not settle the next", async () => {
  const { executor } = rig();
  const workflow = new WorkflowBuilder("w")
    .addNode(
      "ask",
      async ({ interrupt }) => ({
        state: { more: await interrupt({ reason: "r", message: "More?" }) },
      }),
    )
    .addLoop("again", {
      after: "ask",
      condition: ({ more }) => more,
      back: "ask",
    }).build();
  const first = await executor.execute(workflow);
  const answers = { responses: { [first.interrupts[0].id]: true } };
  const second = await executor.resume(workflow, first.runId, answers);
  assert.notEqual(second.interrupts[0].id, first.interrupts[0].id);
  await assert.rejects(executor.resume(workflow, first.runId, answers), {
    code: "VALIDATION_ERROR",
  });
});
