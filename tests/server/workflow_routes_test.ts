import assert from "node:assert/strict";
import { z } from "zod";
import { createClient, createHandler } from "../../core/http/mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import {
  Agent,
  agentNode,
  Cogitator,
  CogitatorError,
  InMemoryCheckpointStore,
  inMemoryStore,
  toolNode,
  WorkflowBuilder,
} from "../../mod.ts";
import {
  createContextMiddleware,
  createWorkflowRoutes,
} from "../../server/koa/mod.ts";
import { chain, counter, failing, stuck } from "../support/workflows.ts";
import {
  aborted,
  assertRefused,
  callOf,
  contract,
  gate,
  headerOf,
  quietKoa,
  spyTool,
  withServers,
} from "./harness.ts";
import { withSockets } from "./sockets.ts";

const KEEP = { options: { checkpoint: true } };
const ANN = { user: "ann" };
const MASKED = { message: "Internal server error", code: "INTERNAL_ERROR" };
const YES = { defaultDecision: { approved: true } };
const namesOf = (events) => events.map(({ type, event }) => event ?? type);
const idle = () => {};

/** Serves a workflow as `w`, with a checkpoint store. */
async function serve(start, workflow, options = {}) {
  const checkpoints = new InMemoryCheckpointStore();
  const api = await start({
    workflowCheckpoints: checkpoints,
    ...options,
    workflows: { w: workflow, ...options.workflows },
  });
  return {
    ...api,
    checkpoints,
    w: (path, body?, more?) => api.post(`/workflows/w/${path}`, body, more),
  };
}

contract(
  "workflows are listed by their keys, with every node",
  async (start) => {
    const api = await serve(start, counter(1));
    assert.deepEqual((await api.get("/workflows")).body, {
      workflows: [{
        name: "w",
        entryPoint: "add",
        nodes: ["add", "again"],
        edges: [
          { from: "again", to: "add", kind: "back" },
          { from: "add", to: "again", kind: "always" },
        ],
      }],
    });
    for (const name of ["counter", "constructor"]) {
      assertRefused(
        await api.post(`/workflows/${name}/run`),
        404,
        "NOT_FOUND",
      );
    }
  },
);

contract(
  "a workflow runs with no body, and answers with its state and results",
  async (start) => {
    const api = await serve(
      start,
      chain({ a: () => ({ state: { n: 1 }, output: "one" }) }).workflow,
    );
    const { status, body } = await api.w("run");
    assert.equal(status, 200);
    assert.deepEqual(Object.keys(body).sort(), [
      "duration",
      "nodeResults",
      "runId",
      "state",
      "status",
      "usage",
      "workflowId",
      "workflowName",
    ]);
    assert.match(body.workflowId, /^wf_/);
    assert.deepEqual(
      [body.workflowName, body.state, body.nodeResults.a.output],
      ["chain", { n: 1 }, "one"],
    );
    assert.deepEqual(await api.checkpoints.list("chain"), []);
  },
);

contract(
  "a request sets only the declared keys of a workflow's state, and input",
  async (start) => {
    const workflow = new WorkflowBuilder("w").initialState({ paid: false })
      .input(z.object({ n: z.number() }))
      .addNode("a", idle).build();
    const api = await serve(start, workflow);
    assert.deepEqual(
      (await api.w("run", { input: { n: 1, input: "x" } })).body.state,
      { paid: false, n: 1, input: "x" },
    );
    for (const path of ["run", "stream"]) {
      assertRefused(
        await api.w(path, { input: { n: 1, paid: true } }),
        400,
        "INVALID_INPUT",
        /"paid".*\.input\(schema\)/,
      );
      assertRefused(
        await api.w(path, { input: { n: 1, constructor: 1 } }),
        400,
        "INVALID_INPUT",
        /"constructor"/,
      );
      assertRefused(
        await api.w(path, { input: { n: "1" } }),
        400,
        "INVALID_INPUT",
        /n: /,
      );
    }
  },
);

contract(
  "a workflow's options are checked, and unknown ones dropped",
  async (start) => {
    const { workflow, ran } = chain({
      a: ({ userId, deps }) => ({ state: { userId, deps } }),
    });
    const api = await serve(start, workflow);
    for (const name of ["maxConcurrency", "maxIterations"]) {
      for (const value of [0, -1, 1.5, "2", null]) {
        assertRefused(
          await api.w("run", { options: { [name]: value } }),
          400,
          "INVALID_INPUT",
          new RegExp(name),
        );
      }
    }
    assertRefused(
      await api.w("run", { options: { checkpoint: "yes" } }),
      400,
      "INVALID_INPUT",
      /checkpoint/,
    );
    assert.deepEqual(ran, []);
    const { body } = await api.w("run", {
      options: { userId: "bob", deps: 1, timeout: -1 },
    }, ANN);
    assert.deepEqual(body.state, { userId: "ann" });
  },
);

contract(
  "a failed workflow is answered as its error, masked unless it was meant",
  async (start) => {
    const meant = new CogitatorError({
      code: "BUDGET_EXCEEDED",
      message: "Spent",
      retryAfter: 1_500,
    });
    const api = await serve(
      start,
      chain({
        a: failing(1),
        b: failing(1, idle, meant),
        c: failing(1, idle, "SECRET"),
      }).workflow,
    );
    assertRefused(
      await api.w("run"),
      500,
      "INTERNAL_ERROR",
      /^Internal server error$/,
    );
    assert.deepEqual(api.logged.map(({ error }) => error.message), [
      "SECRET-CAUSE",
    ]);
    const second = await api.w("run");
    assertRefused(second, 429, "BUDGET_EXCEEDED", /Spent/);
    assert.deepEqual([
      second.headers.get("retry-after"),
      second.headers.get("x-should-retry"),
    ], ["2", "false"]);
    assertRefused(
      await api.w("run"),
      500,
      "INTERNAL_ERROR",
      /^Internal server error$/,
    );
  },
);

contract(
  "a workflow's stream tells of each node, then of its final state",
  async (start) => {
    const api = await serve(
      start,
      chain({
        a: (c) => (c.reportProgress(50), { output: 1, state: { n: 1 } }),
      }).workflow,
    );
    const { events } = await api.w("stream", KEEP);
    assert.deepEqual(namesOf(events), [
      "start",
      "node_started",
      "node_progress",
      "node_completed",
      "workflow_completed",
      "finish",
      "[DONE]",
    ]);
    const [{ checkpointId }, started, progress, completed, ended] = events;
    assert.deepEqual(Object.keys(started.data), ["nodeName", "timestamp"]);
    assert.deepEqual(progress, {
      type: "workflow",
      event: "node_progress",
      data: { nodeName: "a", progress: 50 },
    });
    assert.deepEqual({ ...completed.data, duration: 0 }, {
      nodeName: "a",
      output: 1,
      duration: 0,
    });
    const { workflowId } = await api.checkpoints.load(checkpointId);
    assert.deepEqual({ ...ended.data, duration: 0 }, {
      workflowId,
      duration: 0,
      checkpointId,
      state: { n: 1 },
    });
  },
);

contract(
  "a failed stream sends workflow_failed just before its error, and leaks nothing",
  async (start) => {
    const model = scriptedModel(() => "Hello");
    const agent = new Agent({
      name: "a",
      model,
      instructions: "SECRET-INSTRUCTIONS",
    });
    const api = await serve(
      start,
      chain({ a: agentNode(agent), b: failing(9) }).workflow,
      { deps: () => "SECRET-DEPS" },
    );
    for (const body of [{}, KEEP]) {
      const { events, text } = await api.w("stream", body);
      const { checkpointId } = events[0];
      assert.equal(!!checkpointId, body === KEEP);
      assert.deepEqual(events.slice(-3), [
        {
          type: "workflow",
          event: "node_error",
          data: { nodeName: "b", error: MASKED.message, code: MASKED.code },
        },
        {
          type: "workflow",
          event: "workflow_failed",
          data: checkpointId ? { checkpointId } : {},
        },
        { type: "error", ...MASKED },
      ]);
      assert.doesNotMatch(text, /SECRET/);
    }
  },
);

contract(
  "a disconnect aborts a workflow, on both kinds of route",
  async (start) => {
    for (const path of ["run", "stream"]) {
      const entered = gate();
      const released = gate();
      const { workflow, ran } = chain({
        a: (context) => (entered.open(context.signal), stuck(context)),
        b: idle,
      });
      const api = await serve(start, workflow, {
        deps: () => ({}),
        releaseDeps: released.open,
      });
      const line = new AbortController();
      const asked = api.w(path, {}, { signal: line.signal }).catch(idle);
      const signal = await entered.opened;
      line.abort();
      await Promise.all([asked, aborted(signal), released.opened]);
      assert.deepEqual(ran, ["a"]);
    }
  },
);

contract(
  "with no checkpoint store, checkpoint is refused and every resume is not found",
  async (start) => {
    const { workflow, ran } = chain({
      a: ({ interrupt }) => interrupt({ reason: "r", message: "?" }),
    });
    const api = await serve(start, workflow, {
      workflowCheckpoints: undefined,
    });
    for (const path of ["run", "stream"]) {
      assertRefused(
        await api.w(path, KEEP),
        400,
        "INVALID_INPUT",
        /workflowCheckpoints/,
      );
    }
    const { runId: checkpointId } = (await api.w("run")).body;
    for (const path of ["resume", "resume/stream"]) {
      assertRefused(
        await api.w(path, { checkpointId }),
        404,
        "CHECKPOINT_NOT_FOUND",
      );
    }
    assert.deepEqual(ran, ["a"]);
  },
);

contract(
  "a failed run names its checkpoint, and each resume goes on from there",
  async (start) => {
    const { workflow, ran } = chain({
      a: idle,
      b: failing(2),
      c: failing(1),
      d: idle,
    });
    const api = await serve(start, workflow, {
      workflowCheckpoints: inMemoryStore(),
    });
    const failed = await api.w("run", KEEP, ANN);
    const { checkpointId } = failed.body.error;
    assert.deepEqual([failed.status, failed.body], [500, {
      error: { ...MASKED, checkpointId },
    }]);
    assert.deepEqual(
      (await api.w("resume", { checkpointId }, ANN)).body,
      failed.body,
    );
    const { events } = await api.w("resume/stream", { checkpointId }, ANN);
    assert.deepEqual(namesOf(events), [
      "start",
      "node_started",
      "node_completed",
      "node_started",
      "node_error",
      "workflow_failed",
      "error",
    ]);
    assert.deepEqual(events.at(-2).data, { checkpointId });
    const { body } = await api.w("resume", { checkpointId }, ANN);
    assert.deepEqual([
      body.status,
      body.checkpointId,
      Object.keys(body.nodeResults),
    ], ["completed", checkpointId, [..."abcd"]]);
    const again = await api.w("resume/stream", { checkpointId }, ANN);
    assert.deepEqual(namesOf(again.events), [
      "start",
      "workflow_completed",
      "finish",
      "[DONE]",
    ]);
    assert.equal(ran.join(""), "abbbccd");
  },
);

contract(
  "a resume that fails before any node names the checkpoint that it began from",
  async (start) => {
    let builds = 0;
    const deps = () => builds++ === 1 ? assert.fail("SECRET") : {};
    const api = await serve(start, chain({ a: failing(1) }).workflow, { deps });
    const { checkpointId } = (await api.w("run", KEEP)).body.error;
    assert.deepEqual((await api.w("resume", { checkpointId })).body.error, {
      ...MASKED,
      checkpointId,
    });
    assert.equal((await api.w("resume", { checkpointId })).status, 200);
  },
);

contract(
  "only its owner resumes a checkpoint, and only on its workflow",
  async (start) => {
    const { workflow, ran } = chain({ a: failing(9) });
    const twin = chain({ a: idle });
    const api = await serve(start, workflow, {
      workflows: { twin: twin.workflow },
    });
    const idOf = async (caller) =>
      (await api.w("run", KEEP, caller)).body.error.checkpointId;
    const [anns, nobodys] = [await idOf(ANN), await idOf({})];
    assert.deepEqual([
      (await api.checkpoints.load(anns)).owner,
      (await api.checkpoints.load(nobodys)).owner,
    ], ["ann", undefined]);
    const texts = new Set();
    for (
      const [name, checkpointId, user] of [
        ["w", "x", "ann"],
        ["w", anns, "bob"],
        ["w", anns],
        ["w", nobodys, "ann"],
        ["twin", anns, "ann"],
      ]
    ) {
      for (const path of ["resume", "resume/stream"]) {
        const answer = await api.post(`/workflows/${name}/${path}`, {
          checkpointId,
        }, { user });
        assertRefused(answer, 404, "CHECKPOINT_NOT_FOUND");
        texts.add(answer.text);
      }
    }
    assert.deepEqual([texts.size, ran.length, twin.ran], [1, 2, []]);
    for (
      const body of [{}, { checkpointId: " " }, {
        checkpointId: anns,
        options: { maxIterations: 0 },
      }]
    ) {
      assertRefused(await api.w("resume", body, ANN), 400, "INVALID_INPUT");
    }
  },
);

contract(
  "the limit on iterations holds on a run and on a resume",
  async (start) => {
    const api = await serve(start, counter(Infinity), {
      limits: { workflowMaxIterations: 5 },
    });
    const passes = async ({ status, body: { error } }) => {
      assert.deepEqual([status, error.code], [400, "WORKFLOW_CYCLE_DETECTED"]);
      return (await api.checkpoints.load(error.checkpointId)).state.n;
    };
    const run = (maxIterations?) =>
      api.w("run", { options: { checkpoint: true, maxIterations } });
    const low = await run(2);
    assert.deepEqual([
      await passes(await run()),
      await passes(await run(50)),
      await passes(low),
    ], [5, 5, 2]);
    const { checkpointId } = low.body.error;
    assert.equal(
      await passes(
        await api.w("resume", { checkpointId, options: { maxIterations: 50 } }),
      ),
      5,
    );
  },
);

contract(
  "the limit on concurrency holds on a run and on a resume",
  async (start) => {
    let [now, most] = [0, 0];
    const builder = new WorkflowBuilder("w").addNode("first", failing(1));
    for (const name of "abcdefgh") {
      builder.addNode(name, async () => {
        most = Math.max(most, ++now);
        await new Promise((wake) => setTimeout(wake));
        now--;
      }, { after: "first" });
    }
    const api = await serve(start, builder.build(), {
      limits: { workflowMaxConcurrency: 6 },
    });
    const { checkpointId } = (await api.w("run", KEEP)).body.error;
    for (
      const [path, maxConcurrency, expected] of [
        ["resume", 8, 6],
        ["run", 8, 6],
        ["run", undefined, 6],
        ["run", 2, 2],
      ]
    ) {
      most = 0;
      await api.w(path, { checkpointId, options: { maxConcurrency } });
      assert.equal(most, expected);
    }
  },
);

contract(
  "a node of unknown outcome gives 409 until a resume lists it in rerun",
  async (start) => {
    const { workflow, ran } = chain({
      a: [(c) => ran.length === 1 ? stuck(c) : {}, { config: { timeout: 5 } }],
    });
    const api = await serve(start, workflow);
    const { status, body: { error: { checkpointId } } } = await api.w(
      "run",
      KEEP,
    );
    const refused = await api.w("resume", { checkpointId });
    assert.deepEqual([status, refused.status, refused.body.error.code], [
      504,
      409,
      "OUTCOME_UNKNOWN",
    ]);
    assert.equal(
      (await api.w("resume", { checkpointId, rerun: ["a"] })).body.status,
      "completed",
    );
  },
);

contract(
  "a workflow's run that is sent twice with one key happens once",
  async (start) => {
    const { workflow, ran } = chain({ a: idle });
    const api = await serve(start, workflow);
    const keyed = { ...ANN, headers: { "idempotency-key": "k" } };
    const [first, second] = await Promise.all([
      api.w("run", {}, keyed),
      api.w("run", {}, keyed),
    ]);
    const { events } = await api.w("stream", {}, keyed);
    assert.deepEqual([second.body, events[1].data.workflowId, ran], [
      first.body,
      first.body.workflowId,
      ["a"],
    ]);
  },
);

contract(
  "a keyed run that met a passing failure goes on from its journal",
  async (start) => {
    const passing = new CogitatorError({
      code: "UNAVAILABLE",
      message: "Later",
      retryable: true,
    });
    const { workflow, ran } = chain({ a: idle, b: failing(1, idle, passing) });
    const api = await serve(start, workflow);
    const keyed = { ...ANN, headers: { "idempotency-key": "k" } };
    assert.deepEqual([
      (await api.w("run", {}, keyed)).status,
      (await api.w("run", {}, keyed)).status,
    ], [503, 200]);
    assert.deepEqual(ran, ["a", "b", "b"]);
  },
);

/** A workflow whose agent asks to pay. */
function paying(config = {}) {
  const pay = spyTool("pay", { requiresApproval: true, ...config });
  const model = scriptedModel(({ messages }) =>
    messages.length === 1 ? callOf("pay", { amount: 5 }) : "Paid."
  );
  const agent = new Agent({ name: "clerk", model, tools: [pay.tool] });
  return { ...chain({ a: idle, b: agentNode(agent), c: idle }), pay, agent };
}

contract(
  "a nested approval pauses a workflow, which its owner resumes once, on another server",
  async (start) => {
    const { workflow, ran, pay } = paying();
    const options = {
      runtime: { memory: inMemoryStore() },
      workflowCheckpoints: undefined,
    };
    const { events } = await (await serve(start, workflow, options)).w(
      "stream",
      {},
      ANN,
    );
    assert.deepEqual(namesOf(events).slice(-4), [
      "node_started",
      "approval-required",
      "finish",
      "[DONE]",
    ]);
    const { status, runId, pauseId, pendingApprovals } = events.at(-2);
    assert.deepEqual([status, pendingApprovals[0].toolName, pay.calls.length], [
      "paused",
      "pay",
      0,
    ]);

    const api = await serve(start, workflow, options);
    const resume = (body, caller = ANN, path = "resume") =>
      api.post(`/runs/${runId}/${path}`, body, caller);
    for (const path of ["resume", "resume/stream"]) {
      for (const caller of [{ user: "bob" }, {}]) {
        assertRefused(
          await resume(
            { decisions: { call_pay: { approved: true } } },
            caller,
            path,
          ),
          404,
          "CHECKPOINT_NOT_FOUND",
        );
      }
      assertRefused(
        await resume({ ...YES, pauseId: "stale" }, ANN, path),
        409,
        "RUN_NOT_PAUSED",
      );
    }
    assert.deepEqual(
      (await resume({})).body.pendingApprovals,
      pendingApprovals,
    );
    const both = await Promise.all(
      [1, 2].map(() => resume({ ...YES, pauseId })),
    );
    const [won, lost] = both.sort((a, b) => a.status - b.status);
    assertRefused(lost, 409, "RUN_NOT_PAUSED");
    assert.deepEqual([won.body.nodeResults.b.output, pay.calls.length, ran], [
      "Paid.",
      1,
      ["a", "c"],
    ]);
    assertRefused(await resume({}), 409, "RUN_NOT_PAUSED");
    assertRefused(
      await api.post("/runs/missing/resume", {}, ANN),
      404,
      "CHECKPOINT_NOT_FOUND",
    );
  },
);

contract(
  "an approver finds and decides a workflow's call, and learns only how it went",
  async (start) => {
    const { workflow, pay } = paying({
      approver: ({ auth }) => auth.userId === "boss",
    });
    const api = await serve(start, workflow, {
      deps: (request) => `request of ${headerOf(request, "x-user")}`,
      runtime: { deps: ({ userId }) => `rebuilt for ${userId}` },
    });
    for (const path of ["resume", "resume/stream"]) {
      const { runId } = (await api.w("run", {}, ANN)).body;
      const [item] =
        (await api.get("/approvals", { user: "boss" })).body.approvals;
      const decide = (user) =>
        api.post(`/runs/${item.runId}/${path}`, {
          decisions: { [item.toolCallId]: { approved: true } },
        }, { user });
      assert.equal(item.runId, runId);
      assertRefused(await decide("ann"), 403, "APPROVAL_FORBIDDEN");
      assertRefused(await decide("bob"), 404, "CHECKPOINT_NOT_FOUND");
      const { body, events } = await decide("boss");
      if (body) assert.deepEqual(body, { status: "completed" });
      else {assert.deepEqual([namesOf(events), events[1].status], [[
          "start",
          "finish",
          "[DONE]",
        ], "completed"]);}
    }
    assert.deepEqual(
      pay.calls.map(({ context }) => context.deps),
      Array(2).fill("rebuilt for ann"),
    );
  },
);

contract(
  "a paused swarm goes on through the same route as a workflow",
  async (start) => {
    const { agent, pay } = paying();
    const api = await start({
      swarms: { s: { name: "team", strategy: "round-robin", agents: [agent] } },
    });
    const { runId } =
      (await api.post("/swarms/s/run", { input: "Pay" }, ANN)).body;
    const { events } = await api.post(`/runs/${runId}/resume/stream`, YES, ANN);
    assert.deepEqual([
      events.at(-3).event,
      events.at(-3).data.output,
      pay.calls.length,
    ], ["swarm_completed", "Paid.", 1]);
  },
);

contract(
  "the typed client runs, follows and resumes workflows",
  async (start) => {
    const pay = spyTool("pay", { requiresApproval: true });
    const api = await serve(
      start,
      chain({ a: failing(1), b: toolNode(pay.tool) }).workflow,
    );
    const { workflows, runs } = createClient({ baseUrl: api.url });
    const { details: { checkpointId } } = await workflows.run("w", KEEP).catch((
      error,
    ) => error);
    const events = await Array.fromAsync(
      workflows.streamResume("w", { checkpointId }),
    );
    const { status } = await runs.resume(events.at(-1), YES);
    assert.deepEqual([
      status,
      pay.calls.length,
      (await workflows.list()).workflows.length,
    ], ["completed", 1, 1]);
  },
);

contract(
  "the OpenAPI document has each workflow's paths, with the limits as defaults",
  async (start) => {
    const api = await serve(start, counter(1), {
      enableSwagger: true,
      limits: { workflowMaxIterations: 7 },
    });
    const { paths, components } = (await api.get("/openapi.json")).body;
    for (const path of ["run", "stream", "resume", "resume/stream"]) {
      const { schema } = paths[`/workflows/w/${path}`].post.requestBody
        .content["application/json"];
      assert.equal(
        components.schemas[schema.$ref.split("/").at(-1)].properties.options
          .properties.maxIterations.default,
        7,
      );
    }
    assert.ok(paths["/runs/{id}/resume"].post);
  },
);

Deno.test(
  "createWorkflowRoutes serves runs and their resumes by itself",
  withServers(async (start) => {
    const mount = (options) =>
      quietKoa().use(createContextMiddleware(options)).use(
        createWorkflowRoutes().routes(),
      ).callback();
    const api = await serve(start, paying().workflow, { mount });
    const { runId } = (await api.w("run")).body;
    assert.equal(
      (await api.post(`/runs/${runId}/resume`, YES)).body.status,
      "completed",
    );
    assert.equal((await api.get("/agents")).status, 404);
  }),
);

Deno.test("a socket runs a workflow on text, within its limits, and resumes it", () => {
  const workflows = { pay: paying().workflow, loop: counter(9) };
  return withSockets({
    context: { workflows, limits: { workflowMaxIterations: 3 } },
  }, async ({ connect }) => {
    const { ask } = await connect();
    const { status, runId, state } = await ask("run", {
      type: "workflow",
      name: "pay",
      input: "Hi",
    });
    assert.deepEqual([status, state], ["paused", { input: "Hi" }]);
    assert.equal(
      (await ask("resume", { runId, ...YES })).nodeResults.b.output,
      "Paid.",
    );
    assert.equal(
      (await ask("run", { type: "workflow", name: "loop", input: "Hi" })).code,
      "WORKFLOW_CYCLE_DETECTED",
    );
  });
});

Deno.test("a server refuses a builder that was not built, naming its key", () => {
  const options = {
    cogitator: new Cogitator(),
    workflows: { w: new WorkflowBuilder("w") },
  };
  assert.throws(
    () => createHandler(options),
    /workflows\.w is not a workflow.*build\(\)/,
  );
});

contract(
  "whatever a node throws, its client is told not to send the request again",
  async (start) => {
    for (const thrown of [new Error("x"), { secret: 1 }, "x", undefined]) {
      const { workflow } = chain({ a: () => Promise.reject(thrown) });
      const { body, headers } = await (await serve(start, workflow)).w("run");
      assert.deepEqual([body.error, headers.get("x-should-retry")], [
        MASKED,
        "false",
      ]);
    }
  },
);

contract(
  "a resume that is turned away by a busy run names its checkpoint",
  async (start) => {
    const { workflow, ran } = chain({ a: failing(1) });
    const api = await serve(start, workflow);
    const { checkpointId } = (await api.w("run", KEEP)).body.error;
    const { store } = api.checkpoints;
    const acquire = store.acquire;
    store.acquire =
      () => (store.acquire = acquire, Promise.resolve({ status: "busy" }));
    const { error } = (await api.w("resume", { checkpointId })).body;
    assert.deepEqual([error.code, error.checkpointId, ran], [
      "THREAD_BUSY",
      checkpointId,
      ["a"],
    ]);
  },
);
