import assert from "node:assert/strict";
import { z } from "zod";
import { functionNode, WorkflowBuilder } from "../../mod.ts";
import { chain, counter, rig, stuck } from "../support/workflows.ts";

const run = (workflow, input?, options?) =>
  rig().executor.execute(workflow, input, options);
const named = ({ nodeId }) => ({ output: nodeId });
const echo = ({ input }) => ({ output: input });
const outputOf = (result, name) => result.nodeResults.get(name)?.output;

/** Two branches side by side, of which `first` finishes first. */
function branches(a, b, first, builder = new WorkflowBuilder("w")) {
  const done = Promise.withResolvers();
  const paced = (name, node) => async (context) => {
    if (name === first) setTimeout(done.resolve);
    else await done.promise;
    return node(context);
  };
  return builder.addParallel("fork", ["a", "b"]).addNode("a", paced("a", a))
    .addNode("b", paced("b", b))
    .addNode("join", ({ state }) => ({ output: state }), { after: ["a", "b"] })
    .build();
}

for (const first of ["a", "b"]) {
  Deno.test(`both branches keep their keys when ${first} finishes first, even if they spread the state`, async () => {
    const set = (key) => ({ state }) => ({ state: { ...state, [key]: 1 } });
    const builder = new WorkflowBuilder("w").initialState({ x: 0, y: 0 });
    assert.deepEqual(
      outputOf(await run(branches(set("x"), set("y"), first, builder)), "join"),
      { x: 1, y: 1 },
    );
  });

  Deno.test(`a reducer takes writes in the order of the nodes when ${first} finishes first`, async () => {
    const add = ({ nodeId }) => ({ state: { log: [nodeId], sum: 1 } });
    const builder = new WorkflowBuilder("w").initialState({ sum: 1 })
      .reducer("log", (all, more) => [...all, ...more]).reducer(
        "sum",
        (a, b) => a + b,
      );
    assert.deepEqual((await run(branches(add, add, first, builder))).state, {
      sum: 3,
      log: ["a", "b"],
    });
  });

  Deno.test(`two different writes to one key fail the run when ${first} finishes first`, async () => {
    const set = ({ nodeId }) => ({ state: { same: [1], key: nodeId } });
    const { error, state } = await run(branches(set, set, first));
    assert.equal(error.code, "WORKFLOW_STEP_FAILED");
    assert.match(error.message, /"a" and "b".*"key".*\.reducer\("key"/);
    assert.deepEqual(state, {});
  });
}

Deno.test("a join of uneven branches runs once, with their outputs in the order of its after", async () => {
  const result = await run(
    new WorkflowBuilder("w").addParallel("fork", ["a1", "b1"])
      .addNode("a1", named).addNode("a2", named, { after: "a1" })
      .addNode("b1", named).addNode("b2", named, { after: "b1" }).addNode(
        "b3",
        named,
        { after: "b2" },
      )
      .addNode("join", ({ input, visit }) => ({ output: [visit, input] }), {
        after: ["b3", "a2"],
      }).build(),
  );
  assert.deepEqual(outputOf(result, "join"), [1, ["b3", "a2"]]);
});

Deno.test("a join after a conditional runs once, for the branch that was taken", async () => {
  const workflow = new WorkflowBuilder("w").addNode("start", named)
    .addConditional("pick", ({ side }) => side, { after: "start" })
    .addNode("left", echo, { after: "pick" }).addNode("right", named, {
      after: "pick",
    })
    .addNode("join", echo, { after: ["left", "right"] }).build();
  assert.deepEqual(outputOf(await run(workflow, { side: "left" }), "join"), [
    "start",
  ]);
  assert.deepEqual(outputOf(await run(workflow, { side: "right" }), "join"), [
    "right",
  ]);
  const { error, failedNode } = await run(workflow, { side: "join" });
  assert.deepEqual([error.code, failedNode], ["WORKFLOW_STEP_FAILED", "pick"]);
  assert.match(error.message, /chose "join", which does not list "pick"/);
});

Deno.test("a join in a loop gets only the outputs of its own pass", async () => {
  const { state } = await run(
    new WorkflowBuilder("w").initialState({ seen: [] })
      .addConditional("pick", ({ seen }) => [["a", "b"], "b", "a"][seen.length])
      .addNode("a", named, { after: "pick" }).addNode("b", named, {
        after: "pick",
      })
      .addNode(
        "join",
        ({ state, input }) => ({ state: { seen: [...state.seen, input] } }),
        { after: ["a", "b"] },
      )
      .addLoop("again", {
        after: "join",
        condition: ({ seen }) => seen.length < 3,
        back: "pick",
      }).build(),
  );
  assert.deepEqual(state.seen, [["a", "b"], ["b"], ["a"]]);
});

Deno.test("a join does not wait for a loop that cannot reach it", async () => {
  const result = await run(
    new WorkflowBuilder("w").addParallel("fork", ["poll", "a", "b"])
      .addNode("poll", named).addLoop("wait", {
        after: "poll",
        condition: ({ ready }) => !ready,
        back: "poll",
      })
      .addNode("a", named).addNode("b", named).addNode("b2", named, {
        after: "b",
      }).addNode("b3", named, { after: "b2" })
      .addNode("join", () => ({ state: { ready: true } }), {
        after: ["a", "b3"],
      }).build(),
  );
  assert.equal(result.status, "completed");
});

Deno.test("next replaces a node's edges, and may lead to a node that has none", async () => {
  const result = await run(
    new WorkflowBuilder("w").entryPoint("a").addNode(
      "a",
      () => ({ output: 7, next: "aside" }),
    )
      .addNode("b", named, { after: "a" }).addNode("aside", echo).build(),
  );
  assert.deepEqual(
    [[...result.nodeResults.keys()], outputOf(result, "aside")],
    [["a", "aside"], 7],
  );
});

Deno.test("an endless loop ends with its own code, after maxIterations passes", async () => {
  const { error, state } = await run(counter(Infinity));
  assert.deepEqual([error.code, state.n], ["WORKFLOW_CYCLE_DETECTED", 100]);
  assert.equal((await run(counter(100))).status, "completed");
  assert.equal((await run(counter(Infinity, { maxIterations: 5 }))).state.n, 5);
  const jumping = chain({ a: () => ({ next: "a" }) });
  assert.equal(
    (await run(jumping.workflow, {}, { maxIterations: 3 })).error.code,
    "WORKFLOW_CYCLE_DETECTED",
  );
  assert.equal(jumping.ran.length, 3);
});

Deno.test("a loop that never waits still meets the run's deadline", async () => {
  const { error } = await run(counter(Infinity), {}, {
    maxIterations: Number.MAX_SAFE_INTEGER,
    timeout: 20,
  });
  assert.equal(error.code, "RUN_TIMEOUT");
});

Deno.test("a straight graph of 10,000 nodes is no loop", async () => {
  const add = ({ state }) => ({ state: { n: state.n + 1 } });
  const nodes = Object.fromEntries(
    Array.from({ length: 10_000 }, (_, i) => [`n${i}`, add]),
  );
  const { workflow } = chain(nodes, { state: { n: 0 } });
  for (const checkpoint of [false, true]) {
    assert.equal((await run(workflow, {}, { checkpoint })).state.n, 10_000);
  }
});

Deno.test("no more nodes run at once than maxConcurrency, 4 by default", async () => {
  for (const [maxConcurrency, expected] of [[undefined, 4], [2, 2], [9, 9]]) {
    let [now, most] = [0, 0];
    const builder = new WorkflowBuilder("w").addNode("start", named);
    for (let i = 0; i < 12; i++) {
      builder.addNode(`n${i}`, async () => {
        most = Math.max(most, ++now);
        await new Promise((wake) => setTimeout(wake));
        now--;
      }, { after: "start" });
    }
    await run(builder.build(), {}, { maxConcurrency });
    assert.equal(most, expected);
  }
});

Deno.test("a node cannot change the state in place, so no run sees another's", async () => {
  const { workflow } = chain({ a: ({ state }) => void state.list.push(1) }, {
    state: { list: [] },
  });
  assert.ok((await run(workflow)).error instanceof TypeError);
  const mine = { list: [1] };
  const result = await run(chain({ a: () => ({ state: mine }) }).workflow);
  mine.list.push(2);
  result.state.list.push(3);
  assert.deepEqual([workflow.initialState, result.state], [{ list: [] }, {
    list: [1, 3],
  }]);
});

Deno.test("state is what JSON would keep, under any key", async () => {
  const odd = JSON.parse('{"__proto__": {"admin": true}, "constructor": 1}');
  const { workflow } = chain({
    a: () => ({
      state: { ...odd, nested: odd, at: new Date(0), gone: undefined },
    }),
  }, { state: { gone: 1 } });
  assert.deepEqual((await run(workflow)).state, {
    ...odd,
    nested: odd,
    at: "1970-01-01T00:00:00.000Z",
  });
});

const circular = {};
circular.self = circular;
for (
  const [what, value, message] of [
    ["a bare value", "text", /bare value/],
    ["state keys at the top", { count: 1 }, /the key "count"/],
    ["a Map", { state: { a: { b: new Map() } } }, /state\.a\.b is a Map/],
    ["NaN", { output: [NaN] }, /output\.0 is NaN/],
    ["a circular value", { output: circular }, /circular/],
    ["an unknown next", { next: "z" }, /"z", which is not a node/],
  ]
) {
  Deno.test(`a node that returns ${what} fails the run, and is not retried`, async () => {
    const { workflow, ran } = chain({
      a: [() => value, { config: { retries: 2 } }],
    });
    const { error } = await run(workflow);
    assert.deepEqual([error.code, ran], ["WORKFLOW_STEP_FAILED", ["a"]]);
    assert.match(error.message, message);
  });
}

Deno.test("input is laid over the initial state, and its declared keys are checked", async () => {
  const workflow = new WorkflowBuilder("w").initialState({ kept: 1, n: 0 })
    .input(z.object({ n: z.number(), unit: z.string().default("kg") }).strict())
    .addNode(
      "a",
      functionNode("double", ({ n }) => n * 2, { stateMapper: (n) => ({ n }) }),
    ).build();
  assert.deepEqual((await run(workflow, { n: 2, more: 1 })).state, {
    kept: 1,
    n: 4,
    unit: "kg",
    more: 1,
  });
  await assert.rejects(run(workflow, { n: "2" }), {
    code: "INVALID_INPUT",
    message: /n: /,
  });
  await assert.rejects(run(workflow, "text"), { code: "INVALID_INPUT" });
  await assert.rejects(run(workflow, { n: 1 }, { maxConcurrency: 0 }), {
    message: /maxConcurrency/,
  });
});

Deno.test("stream gives each event in order, and the result last", async () => {
  const { workflow } = chain({
    a: ({ reportProgress }) => (reportProgress(140), { output: 1 }),
    b: named,
  });
  for (const checkpoint of [false, true]) {
    const events = await Array.fromAsync(
      rig().executor.stream(workflow, {}, { checkpoint }),
    );
    assert.deepEqual(
      events.map(({ type, nodeName = "" }) => `${type} ${nodeName}`.trim()),
      [
        "workflow_started",
        "node_started a",
        "node_progress a",
        "node_completed a",
        "node_started b",
        "node_completed b",
        "workflow_completed",
      ],
    );
    assert.equal(events[2].progress, 100);
    assert.equal(events[0].checkpointId, events.at(-1).result.checkpointId);
  }
});

Deno.test("leaving a stream stops its run, and a slow reader holds it back", async () => {
  let signal;
  const { workflow, ran } = chain({
    a: (context) => (signal = context.signal, stuck(context)),
    b: named,
  });
  for await (const { type } of rig().executor.stream(workflow)) {
    if (type === "node_started") break;
  }
  assert.deepEqual([signal.aborted, ran], [true, ["a"]]);

  let [started, read, lead] = [0, 0, 0];
  const options = { maxIterations: 500, onNodeStart: () => void started++ };
  for await (
    const { type } of rig().executor.stream(counter(500), {}, options)
  ) {
    if (type === "node_started") lead = Math.max(lead, started - ++read);
    if (read % 50 === 0) await new Promise((wake) => setTimeout(wake));
  }
  assert.equal(read, 1_000);
  assert.ok(lead < 100, `${lead}`);
});

Deno.test("a listener that throws is logged, and the run goes on", async () => {
  const { executor, logged } = rig();
  const onNodeStart = () => Promise.reject(new Error("late"));
  const onNodeComplete = () => assert.fail("now");
  const { status } = await executor.execute(chain({ a: named }).workflow, {}, {
    onNodeStart,
    onNodeComplete,
  });
  assert.deepEqual([status, logged.map(({ error }) => error.message).sort()], [
    "completed",
    ["late", "now"],
  ]);
});
