import assert from "node:assert/strict";
import * as fc from "fast-check";
import { faultyStore } from "../../core/testing/mod.ts";
import { inMemoryStore, WorkflowBuilder } from "../../mod.ts";
import { rig } from "../support/workflows.ts";

const newBuilder = () =>
  new WorkflowBuilder("random", { maxIterations: 1_000 }).initialState({
    log: [],
  })
    .reducer("log", (all, more) => [...all, ...more]);

const { block } = fc.letrec((tie) => {
  const blocks = fc.array(tie("block"), { minLength: 2, maxLength: 3 });
  return {
    block: fc.oneof(
      { maxDepth: 4, depthSize: "large" },
      fc.constant({ kind: "node" }),
      fc.record({ kind: fc.constant("map"), times: fc.nat(3) }),
      fc.record({ kind: fc.constantFrom("series", "parallel"), blocks }),
      fc.record({
        kind: fc.constant("choice"),
        blocks,
        mask: fc.integer({ min: 1, max: 3 }),
      }),
      fc.record({
        kind: fc.constantFrom("repeat", "while"),
        blocks,
        times: fc.integer({ min: 1, max: 2 }),
      }),
    ),
  };
});

/** Builds nested blocks, and works out from their nesting alone how often each node must run. */
function nested(root, work) {
  const builder = newBuilder().entryPoint("n0");
  const expected = {};
  let count = 0;
  const node = (after, times, patch?) => {
    const name = `n${count++}`;
    builder.addNode(name, work(patch), { after });
    if (times) expected[name] = times;
    return name;
  };
  function add({ kind, blocks, times: passes, mask }, after, times) {
    const name = `${kind}${count++}`;
    const each = (from, timesOf) =>
      blocks.map((inner, i) => add(inner, node(from, timesOf(i)), timesOf(i)));
    const bump = (state) => ({ [name]: state[name] + 1 });
    switch (kind) {
      case "node":
        return node(after, times);
      case "map":
        builder.addMap(name, work(), {
          after,
          over: () => Array(passes).fill(0),
        });
        if (times * passes) expected[name] = times * passes;
        return name;
      case "series":
        return blocks.reduce((last, inner) => add(inner, last, times), after);
      case "parallel":
        return node(each(after, () => times), times);
      case "choice": {
        const heads = blocks.map((_, i) =>
          node(name, mask >> i & 1 ? times : 0)
        );
        builder.addConditional(
          name,
          () => heads.filter((_, i) => mask >> i & 1),
          { after },
        );
        return node(
          blocks.map((inner, i) =>
            add(inner, heads[i], mask >> i & 1 ? times : 0)
          ),
          times,
        );
      }
      case "repeat": {
        const back = node(
          node(after, times, () => ({ [name]: 0 })),
          times * passes,
          bump,
        );
        const exit = node([], times);
        const condition = (state) => state[name] < passes;
        builder.addLoop(name, {
          after: each(back, () => times * passes),
          condition,
          back,
          exit,
        });
        return exit;
      }
      case "while": {
        const before = node(after, times, () => ({ [name]: 0 }));
        const [body, exit] = [
          node(name, times * passes, bump),
          node(name, times),
        ];
        const ends = each(body, () => times * passes);
        builder.addConditional(
          name,
          (state) => state[name] < passes ? body : exit,
          { after: [before, ...ends] },
        );
        return exit;
      }
    }
  }
  add(root, node([], 1), 1);
  return { workflow: builder.build(), expected };
}

const dag = fc.array(
  fc.record({
    after: fc.array(fc.nat(), { minLength: 1, maxLength: 3 }),
    mask: fc.option(fc.nat(7), { freq: 2 }),
  }),
  { maxLength: 25 },
);

/** Builds any graph with no cycles. Each node that is taken must run once, after all its taken sources. */
function acyclic(specs, work) {
  const builder = newBuilder().addNode("n0", work());
  const sources = [
    [],
    ...specs.map(({ after }, i) => [...new Set(after.map((n) => n % (i + 1)))]),
  ];
  const targetsOf = (i) =>
    sources.flatMap((list, j) => list.includes(i) ? j : []);
  const routes = (i) =>
    i > 0 && specs[i - 1].mask !== null && targetsOf(i).length > 0;
  const chosen = (i) =>
    targetsOf(i).filter((j) => !routes(i) || specs[i - 1].mask >> j % 3 & 1);
  const taken = new Set([0]);
  const expected = { n0: 1 };
  const order = [];
  for (let i = 1; i < sources.length; i++) {
    const after = sources[i].map((j) => `n${j}`);
    if (routes(i)) {
      builder.addConditional(`n${i}`, () => chosen(i).map((j) => `n${j}`), {
        after,
      });
    } else builder.addNode(`n${i}`, work(), { after });
    if (!sources[i].some((j) => taken.has(j) && chosen(j).includes(i))) {
      continue;
    }
    taken.add(i);
    if (routes(i)) continue;
    expected[`n${i}`] = 1;
    for (const j of sources[i]) {
      if (taken.has(j) && !routes(j)) order.push([`n${j}`, `n${i}`]);
    }
  }
  return { workflow: builder.build(), expected, order };
}

/** Runs a graph to its end through whatever `luck` brings: delays, throws, questions and store outages. */
async function endure(
  make,
  { luck = [], outages = [], maxConcurrency = 4 } = {},
) {
  let draws = 0;
  const effects = {};
  const seen = new Set();
  const repeated = [];
  /** Effects of the visits that a resume has been told to run again. */
  const mayRepeat = new Set();
  const work = (patch) => async (context) => {
    const { nodeId, input, state, idempotencyKey, visit, step } = context;
    const draw = luck[draws++] ?? 0;
    for (let i = 0; i < draw; i++) await null;
    if (draw % 7 === 1) throw new Error("Bad luck");
    if (draw % 7 === 2) {
      await context.interrupt({ reason: "r", message: "Go on?" });
    }
    if (!seen.has(idempotencyKey)) effects[nodeId] = (effects[nodeId] ?? 0) + 1;
    else if (!mayRepeat.has(idempotencyKey)) repeated.push(idempotencyKey);
    seen.add(idempotencyKey);
    const log = [[nodeId, visit, step, input ?? null, state.log.length]];
    return { output: `${nodeId}.${visit}`, state: { ...patch?.(state), log } };
  };
  const { workflow, expected, order } = make(work);
  const store = faultyStore(inMemoryStore(), ({ method, args, index }) => {
    if (method !== "commit" || index === 0 || !args[1].set) return;
    const outage = outages.find(([at]) => at === index);
    return outage && { fail: outage[1] };
  });
  const { executor } = rig({ store });
  let result = await executor.execute(workflow, {}, {
    checkpoint: true,
    maxConcurrency,
  });
  for (let legs = 0; result.status !== "completed"; legs++) {
    assert.ok(legs < 200, result.error?.stack);
    const { error, interrupts, checkpointId } = result;
    const rerun = error?.code === "OUTCOME_UNKNOWN"
      ? JSON.parse(/\[.*\]/.exec(error.message)[0])
      : [];
    if (rerun.length) assert.ok(outages.length);
    else if (error) assert.match(error.message, /Bad luck|Injected/);
    for (const key of seen) {
      if (rerun.includes(key.split(":")[1])) mayRepeat.add(key);
    }
    const responses = interrupts &&
      Object.fromEntries(interrupts.map(({ id }) => [id, true]));
    result = await executor.resume(workflow, checkpointId, { rerun, responses })
      .catch((
        error,
      ) => (assert.match(error.message, /Injected/),
        { ...result, error, interrupts: undefined })
      );
  }
  assert.deepEqual(repeated, []);
  assert.deepEqual(effects, expected);
  const names = result.state.log.map(([name]) => name);
  for (const [before, after] of order ?? []) {
    assert.ok(names.indexOf(before) < names.indexOf(after));
  }
  return result.state;
}

const trouble = fc.record({
  luck: fc.array(fc.nat(40), { maxLength: 60, size: "max" }),
  outages: fc.array(fc.tuple(fc.nat(40), fc.constantFrom("before", "after")), {
    maxLength: 3,
  }),
  maxConcurrency: fc.integer({ min: 1, max: 5 }),
});

for (
  const [what, shape, build] of [[
    "nested loops, choices and joins",
    block,
    nested,
  ], ["graphs with no cycles", dag, acyclic]]
) {
  Deno.test(`in random ${what}, each node runs as often as it should, and trouble does not change the state`, async () => {
    await fc.assert(
      fc.asyncProperty(shape, trouble, async (graph, trouble) => {
        const make = (work) => build(graph, work);
        assert.deepEqual(await endure(make, trouble), await endure(make));
      }),
      { seed: 20_270_102, numRuns: 200 },
    );
  });
}

Deno.test("any graph with cycles runs whatever was led to before it completes", async () => {
  const targets = fc.array(
    fc.array(fc.nat(7), { minLength: 1, maxLength: 3 }),
    { minLength: 8, maxLength: 8 },
  );
  await fc.assert(
    fc.asyncProperty(
      targets,
      fc.array(fc.nat(7), { maxLength: 30, size: "max" }),
      async (edges, masks) => {
        const builder = new WorkflowBuilder("tangle").entryPoint("0");
        const owed = new Set();
        let draws = 0;
        edges.forEach((to, i) =>
          builder.addConditional(`${i}`, () => {
            const mask = masks[draws++] ?? 0;
            const chosen = to.filter((_, n) => mask >> n & 1).map(String);
            owed.delete(`${i}`);
            chosen.forEach((name) => owed.add(name));
            return chosen;
          }, {
            after: edges.flatMap((list, j) => list.includes(i) ? `${j}` : []),
          })
        );
        const { status } = await rig().executor.execute(builder.build());
        assert.deepEqual([status, [...owed]], ["completed", []]);
      },
    ),
    { seed: 7, numRuns: 500 },
  );
});
