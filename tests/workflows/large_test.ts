import assert from "node:assert/strict";
import { inspect } from "node:util";
import * as fc from "fast-check";
import { WorkflowBuilder } from "../../mod.ts";
import { chain, rig } from "../support/workflows.ts";

const WIDE = Object.fromEntries(
  Array.from({ length: 1_001 }, (_, i) => [`pad${i}`, i]),
);
const key = fc.constantFrom("a", "b", "pad0", "toString", "__proto__");
const USES = {
  get: (state, key) => state[key],
  has: (state, key) => key in state,
  owns: (state, key) => Object.hasOwn(state, key),
  spread: (state) => ({ ...state }),
  json: (state) => JSON.parse(JSON.stringify(state)),
  set: (state) => (state.a = "mine", { ...state }),
  delete: (state, key) => (delete state[key], key in state),
  freeze: (state, key) => Object.freeze(state)[key],
};
const step = fc.record({
  key,
  value: fc.option(fc.nat(3), { nil: undefined }),
  use: fc.constantFrom(...Object.keys(USES)),
  late: fc.boolean(),
});

Deno.test("a state of many keys acts as a copy of its step's, even when a node keeps it", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 1 }), async (steps) => {
      const checks = [];
      let expected = { ...WIDE, extra: 0 };
      const nodes = steps.map(({ key, value, use, late }, i) => {
        const plain = { ...expected };
        expected = { ...expected, [key]: value };
        if (value === undefined) delete expected[key];
        return [`n${i}`, ({ state }) => {
          const check = () =>
            assert.deepEqual(USES[use](state, key), USES[use](plain, key));
          if (late) checks.push(check);
          else check();
          return { state: { [key]: value } };
        }];
      });
      const { workflow } = chain(Object.fromEntries(nodes), {
        state: { ...WIDE, extra: 0 },
      });
      const { error, state } = await rig().executor.execute(workflow);
      assert.ifError(error);
      assert.deepEqual(Object.entries(state), Object.entries(expected));
      for (const check of checks) check();
    }),
    { seed: 1, numRuns: 60 },
  );
});

Deno.test("a state of many keys can be logged, handed back, and not fed to a reducer twice", async () => {
  const run = (node) =>
    rig().executor.execute(
      new WorkflowBuilder("w").initialState({ ...WIDE, sum: 1 })
        .reducer("sum", (a, b) => a + b).addNode("a", node).build(),
    );
  const logged = await run(({ state }) => ({ output: inspect(state) }));
  assert.match(logged.nodeResults.get("a").output, /pad7: 7/);
  const changed = await run(({ state }) => (state.sum = 4, { state }));
  assert.deepEqual(changed.state, { ...WIDE, sum: 5 });
  const { error } = await run(({ state }) => ({ state: { ...state } }));
  assert.match(error.message, /spread the state/);
});

Deno.test("a join waits for 2,000 stages that can each step back", async () => {
  const builder = new WorkflowBuilder("w").initialState({ visits: 0 })
    .addParallel("start", ["work0", "aside"]).addNode("aside", () => {})
    .addNode(
      "join",
      ({ state, visit }) => ({ output: [state.visits, visit] }),
      {
        after: ["aside"],
      },
    );
  for (let i = 0; i < 2_000; i++) {
    let tries = 0;
    builder
      .addNode(
        `work${i}`,
        ({ state }) => ({ state: { visits: state.visits + 1 } }),
      )
      .addLoop(`check${i}`, {
        after: `work${i}`,
        condition: () => i % 500 === 1 && tries++ === 0,
        back: `work${Math.max(i - 1, 0)}`,
        exit: i < 1_999 ? `work${i + 1}` : "join",
      });
  }
  const { error, nodeResults } = await rig().executor.execute(builder.build());
  assert.ifError(error);
  assert.deepEqual(nodeResults.get("join").output, [2_008, 1]);
});
