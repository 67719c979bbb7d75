import assert from "node:assert/strict";
import { WorkflowBuilder } from "../../mod.ts";
import { cogitatorApp } from "../../server/koa/mod.ts";
import { aborted, gate } from "./harness.ts";
import { APPROVE, shop } from "./shop.ts";
import { agentWith, endless, withSockets } from "./sockets.ts";

for (const [type, name] of [["workflow", "returns"], ["swarm", "desk"]]) {
  Deno.test(`over a socket, a ${type} pauses, and is resumed once by its runId`, async () => {
    const { exposed, refunds } = shop();
    await withSockets({ context: exposed }, async ({ connect }) => {
      const client = await connect();
      client.send({ type: "run", payload: { type, name, input: "Hi" } });
      const { status, runId, pauseId } = (await client.next()).payload.result;
      assert.deepEqual([status, refunds.length], ["paused", 0]);
      const resume = () => client.ask("resume", { runId, pauseId, ...APPROVE });
      assert.equal((await resume()).status, "completed");
      assert.equal((await resume()).code, "RUN_NOT_PAUSED");
      assert.equal(refunds.length, 1);
    });
  });
}

Deno.test("over a socket, a failed workflow names its checkpoint in the router's store, and resumes from it", async () => {
  const { exposed: { workflows, workflowCheckpoints }, ran, mend } = shop();
  await withSockets({
    before: ({ runtime }) =>
      cogitatorApp({ cogitator: runtime, workflowCheckpoints }),
    context: { workflows },
  }, async ({ connect }) => {
    const client = await connect();
    const flaky = { type: "workflow", name: "flaky" };
    const failed = await client.run({
      ...flaky,
      options: { checkpoint: true },
    });
    assert.equal(failed.type, "error");
    assert.doesNotMatch(JSON.stringify(failed), /MARKER/);
    mend();
    const { checkpointId } = failed;
    const { nodeResults } = await client.ask("resume", {
      ...flaky,
      checkpointId,
    });
    assert.equal(nodeResults.charge.output, "Hi");
    assert.deepEqual(ran, ["charge", "ship", "ship"]);
  });
});

Deno.test("over a socket, unknown workflows, swarms and runs get error frames", () =>
  withSockets({}, async ({ connect }) => {
    const client = await connect();
    assert.equal((await client.run({ type: "workflow" })).code, "NOT_FOUND");
    assert.equal((await client.run({ type: "swarm" })).code, "NOT_FOUND");
    assert.equal(
      (await client.ask("resume", { runId: "r" })).code,
      "CHECKPOINT_NOT_FOUND",
    );
    assert.match(
      (await client.ask("resume", { type: "swarm", name: "a" })).error,
      /^runId is required/,
    );
  }));

Deno.test("over a socket, stop cancels a workflow", async () => {
  const started = gate();
  const slow = new WorkflowBuilder("slow").initialState({})
    .addNode("wait", async ({ signal }) => {
      started.open();
      await aborted(signal);
      signal.throwIfAborted();
    }).build();
  await withSockets(
    { context: { workflows: { slow } } },
    async ({ connect }) => {
      const client = await connect();
      const ended = client.run({ type: "workflow", name: "slow" });
      await started.opened;
      client.send({ type: "stop" });
      assert.deepEqual((await ended).payload, { type: "cancelled" });
    },
  );
});

for (const whose of ["the route context's", "the router's"]) {
  Deno.test(`over a socket, ${whose} limits hold`, async () => {
    const limits = { swarmTimeout: 20, workflowMaxIterations: 3 };
    let passes = 0;
    const spin = new WorkflowBuilder("spin").initialState({})
      .addNode("again", () => (passes++, { next: "again" })).build();
    const workflows = { spin };
    const { agents } = agentWith(endless);
    const swarms = {
      a: { name: "a", strategy: "round-robin", agents: [agents.a] },
    };
    const own = whose === "the route context's";
    await withSockets({
      before: ({ runtime }) =>
        cogitatorApp({
          cogitator: runtime,
          limits: own ? { swarmTimeout: 1e9 } : limits,
        }),
      context: { workflows, swarms, limits: own ? limits : undefined },
    }, async ({ connect }) => {
      const client = await connect();
      assert.equal(
        (await client.run({ type: "swarm", timeout: 1e9 })).code,
        "RUN_TIMEOUT",
      );
      await client.run({
        type: "workflow",
        name: "spin",
        options: { maxIterations: 9 },
      });
      assert.equal(passes, 3);
    });
  });
}
