/**
 * What workflow checkpoints must do in every store.
 * @module
 */

import assert from "node:assert/strict";
import { WorkflowBuilder } from "../../mod.ts";
import { chain, counter, failing, rig } from "./workflows.ts";

const KEEP = { checkpoint: true };
const NOT_FOUND = { code: "CHECKPOINT_NOT_FOUND" };
const idle = () => {};

/** @param open Gives `{ checkpoints, close }`, with nothing stored yet. */
export function testCheckpoints(label, open) {
  const test = (name, body) =>
    Deno.test(`${label}: ${name}`, async () => {
      const { checkpoints, close } = await open();
      const runtimes = [];
      /** Each call stands for another process: it shares the data, and no queue. */
      const executor = (settings?) => {
        const store = new Proxy(checkpoints.store, {
          get: (store, key) => store[key]?.bind?.(store),
        });
        runtimes.push(rig({ store, ...settings }));
        return runtimes.at(-1).executor;
      };
      try {
        await body({ checkpoints, executor });
      } finally {
        for (const { cogitator } of runtimes) await cogitator.close();
        await close?.();
      }
    });

  test("a resume passes over finished nodes, siblings of the failed one too", async ({ checkpoints, executor }) => {
    let charges = 0;
    const workflow = new WorkflowBuilder("order").initialState({ id: 7 })
      .addParallel("fork", ["charge", "ship"])
      .addNode(
        "charge",
        () => ({ state: { charges: ++charges }, output: "receipt" }),
      )
      .addNode("ship", failing(1))
      .addNode("mail", ({ input }) => ({ state: { mailed: input } }), {
        after: ["charge", "ship"],
      }).build();
    const failed = await executor().execute(workflow, {}, {
      ...KEEP,
      userId: "ann",
    });
    const { timestamp, ...checkpoint } = await checkpoints.load(
      failed.checkpointId,
    );
    assert.ok(timestamp > 0);
    assert.deepEqual(checkpoint, {
      id: failed.checkpointId,
      workflowId: failed.workflowId,
      workflowName: "order",
      status: "failed",
      state: { id: 7 },
      completedNodes: ["fork", "charge"],
      pendingNodes: ["ship"],
      nodeResults: { fork: undefined, charge: "receipt" },
      nodeVisits: { fork: 1, charge: 1 },
      owner: "ann",
    });
    for (let i = 0; i < 2; i++) {
      const done = await executor().resume(workflow, failed.checkpointId, {
        userId: "ann",
      });
      assert.deepEqual(done.state, {
        id: 7,
        charges: 1,
        mailed: ["receipt", "ok"],
      });
      assert.deepEqual([done.workflowId, done.checkpointId], [
        failed.workflowId,
        failed.checkpointId,
      ]);
      assert.deepEqual(done.nodeResults.get("charge"), {
        output: "receipt",
        duration: 0,
      });
    }
  });

  test("a checkpoint belongs to its user and its workflow", async ({ checkpoints, executor }) => {
    const { workflow, ran } = chain({ a: failing(9) });
    const other = chain({ a: idle }, { name: "other" });
    const { checkpointId } = await executor().execute(workflow, {}, {
      ...KEEP,
      userId: "ann",
    });
    await assert.rejects(
      executor().resume(workflow, checkpointId, { userId: "bob" }),
      NOT_FOUND,
    );
    await assert.rejects(executor().resume(workflow, checkpointId), NOT_FOUND);
    await assert.rejects(
      executor().resume(other.workflow, checkpointId, { userId: "ann" }),
      NOT_FOUND,
    );
    await assert.rejects(
      executor().resume(workflow, "missing", { userId: "ann" }),
      NOT_FOUND,
    );
    assert.deepEqual(
      [ran, other.ran, (await checkpoints.list("chain")).length],
      [["a"], [], 1],
    );
  });

  test("resumes that come at once run each node once", async ({ executor }) => {
    const { workflow, ran } = chain({ a: failing(1), b: idle });
    const { checkpointId } = await executor().execute(workflow, {}, KEEP);
    const all = await Promise.all(
      [1, 2, 3].map(() => executor().resume(workflow, checkpointId)),
    );
    assert.deepEqual([all.map(({ status }) => status), ran], [
      Array(3).fill("completed"),
      ["a", "a", "b"],
    ]);
  });

  test("a loop goes on in its pass, and its count goes on too", async ({ executor }) => {
    const workflow = counter(10);
    const { checkpointId } = await executor().execute(workflow, {}, {
      ...KEEP,
      maxIterations: 4,
    });
    for (const [maxIterations, n] of [[undefined, 4], [4, 4], [6, 6]]) {
      const { error, state } = await executor().resume(workflow, checkpointId, {
        maxIterations,
      });
      assert.deepEqual([error.code, state.n], ["WORKFLOW_CYCLE_DETECTED", n]);
    }
    assert.equal(
      (await executor().resume(workflow, checkpointId, { maxIterations: 10 }))
        .status,
      "completed",
    );
  });

  test("a long loop over a large state leaves one copy of it", async ({ checkpoints, executor }) => {
    const workflow = counter(200, { maxIterations: 200 }, {
      text: ["x".repeat(100_000)],
    });
    const { checkpointId: id, state } = await executor().execute(
      workflow,
      {},
      KEEP,
    );
    const stored = await checkpoints.store.read({ kind: "run", id }, {
      journal: true,
      log: {},
    });
    assert.equal(state.n, 200);
    assert.ok(JSON.stringify(stored).length < 105_000);
    assert.equal((await checkpoints.list("counter")).length, 1);
  });

  test("a graph that no longer fits is refused, naming the node", async ({ executor }) => {
    const { checkpointId } = await executor().execute(
      chain({ a: idle, b: failing(1), c: idle }).workflow,
      {},
      KEEP,
    );
    const resume = ({ workflow }) => executor().resume(workflow, checkpointId);
    const asMap = new WorkflowBuilder("chain").addNode("a", idle).addMap(
      "b",
      idle,
      { after: "a", over: "x" },
    ).build();
    for (
      const [changed, message] of [
        [chain({ b: idle, c: idle }), /"a" is gone/],
        [
          chain({ a: idle, added: idle, b: idle }),
          /"a" has run, and now leads to other nodes/,
        ],
        [
          chain({ first: idle, a: idle, b: idle }),
          /"first" has become the entry point/,
        ],
        [{ workflow: asMap }, /"b" was a node/],
      ]
    ) {
      await assert.rejects(resume(changed), {
        code: "CHECKPOINT_MISMATCH",
        message,
      });
    }
    const longer = chain({ a: idle, b: idle, added: idle, c: idle });
    assert.deepEqual([(await resume(longer)).status, longer.ran], [
      "completed",
      ["b", "added", "c"],
    ]);
  });

  test("any text and any key are kept as they were", async ({ executor }) => {
    const text = "\0 \ud800 😀 \\u0000 %2F/";
    const state = {
      ...JSON.parse('{"__proto__": 1}'),
      [text]: text,
      none: null,
    };
    const { workflow } = chain({
      [text]: () => ({ state: { ...state, gone: undefined }, output: text }),
      ["__proto__"]: failing(1, ({ input }) => ({ output: input })),
    }, { state: { gone: 1 } });
    const { checkpointId } = await executor().execute(workflow, {}, KEEP);
    const done = await executor().resume(workflow, checkpointId);
    assert.deepEqual([done.state, done.nodeResults.get("__proto__").output], [
      state,
      text,
    ]);
  });

  test("a map over 5,000 items goes on at the item where it stopped", async ({ executor }) => {
    const runs = new Array(5_000).fill(0);
    const flaky = failing(1, idle);
    const workflow = new WorkflowBuilder("bulk").initialState({
      list: [...runs.keys()],
    })
      .addMap("each", ({ input }) => {
        if (input === 3_210) flaky();
        runs[input]++;
        return { output: -input - 1 };
      }, { over: "list", into: "done", concurrency: 50 }).build();
    const { checkpointId } = await executor().execute(workflow, {}, KEEP);
    assert.deepEqual([runs.indexOf(0), runs.at(-1)], [3_210, 0]);
    const { state } = await executor().resume(workflow, checkpointId);
    assert.deepEqual([new Set(runs), state.done], [
      new Set([1]),
      runs.map((_, i) => -i - 1),
    ]);
  });

  test("a pause is saved without being asked to, and outlasts retention", async ({ checkpoints, executor }) => {
    const { workflow } = chain({
      a: async ({ interrupt }) => ({
        output: await interrupt({ reason: "r", message: "?" }),
      }),
    });
    const { runId, interrupts: [{ id }] } = await executor().execute(workflow);
    assert.equal(await checkpoints.store.purge("run", 0), 0);
    assert.equal((await checkpoints.load(runId)).status, "paused");
    assert.equal(
      (await executor().resume(workflow, runId, { responses: { [id]: 1 } }))
        .status,
      "completed",
    );
    assert.equal(await checkpoints.store.purge("run", 60_000), 0);
    assert.equal(await checkpoints.store.purge("run", 0), 1);
  });

  test("checkpoints are listed by workflow and owner, and deleted unless in use", async ({ checkpoints, executor }) => {
    const { workflow } = chain({
      a: ({ runId }) =>
        assert.rejects(checkpoints.delete(runId), { code: "THREAD_BUSY" }),
    });
    const ids = [];
    for (const userId of ["ann", "bob", undefined]) {
      const { checkpointId, error } = await executor().execute(workflow, {}, {
        ...KEEP,
        userId,
      });
      assert.ifError(error);
      ids.push(checkpointId);
    }
    await executor().execute(counter(1), {}, KEEP);
    const list = async (query?) =>
      (await checkpoints.list("chain", query)).map(({ id }) => id).sort();
    assert.deepEqual(await list(), ids.toSorted());
    assert.deepEqual([
      await list({ owner: "bob" }),
      await list({ owner: null }),
    ], [[ids[1]], [ids[2]]]);
    assert.equal((await list({ limit: 2 })).length, 2);
    for (let i = 0; i < 2; i++) await checkpoints.delete(ids[0]);
    assert.deepEqual([await checkpoints.load(ids[0]), await list()], [
      null,
      ids.slice(1).sort(),
    ]);
  });
}
