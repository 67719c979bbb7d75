import assert from "node:assert/strict";
import { scriptedModel } from "../../core/testing/mod.ts";
import {
  Agent,
  CheckpointStore,
  tool,
  toolNode,
  WorkflowBuilder,
} from "../../mod.ts";
import { chain, rig } from "../support/workflows.ts";

const KEEP = { checkpoint: true };
const WHY = { reason: "confirm", message: "Go on?" };

/** The same function as a node, and as a tool in a node. */
const HOSTS = {
  node: (fn) => async (context) => ({ output: await fn(context) }),
  tool: (fn) =>
    toolNode(
      tool({ name: "t", description: "t", execute: (_, it) => fn(it) }),
    ),
};

/** Resumes until the run completes, with `answer(question)` for each. */
async function answering(node, answer) {
  const { executor } = rig();
  const { workflow } = chain({ a: node });
  const asked = [];
  let result = await executor.execute(workflow);
  while (result.status === "paused") {
    asked.push(...result.interrupts.map(({ message }) => message));
    result = await executor.resume(workflow, result.runId, {
      responses: Object.fromEntries(
        result.interrupts.map((question) => [question.id, answer(question)]),
      ),
    });
  }
  assert.ifError(result.error);
  return { asked, output: result.nodeResults.get("a").output };
}

/** Does `work` for each name, in the opposite order on every try. */
function shuffling(work) {
  const names = ["ann", "bob"];
  return async (context) =>
    Object.fromEntries(
      await Promise.all(
        names.reverse().map(async (name) => [name, await work(context, name)]),
      ),
    );
}

for (const [kind, host] of Object.entries(HOSTS)) {
  Deno.test(`a ${kind}'s agents keep their own answers, in whatever order they are asked`, async () => {
    const model = scriptedModel(({ messages }) => `of ${messages[0].content}`);
    const agent = new Agent({ name: "writer", model });
    const write = shuffling(({ runAgent }, name) => runAgent(agent, name));
    const { output } = await answering(
      host(async (context) => {
        const { ann, bob } = await write(context);
        await context.interrupt(WHY);
        return [ann.output, bob.output];
      }),
      () => true,
    );
    assert.deepEqual([output, model.requests.length], [
      ["of ann", "of bob"],
      2,
    ]);
  });

  Deno.test(`a ${kind}'s agent does not run again because its input holds the time`, async () => {
    const model = scriptedModel(["first", "second"]);
    const agent = new Agent({ name: "writer", model });
    let now = 0;
    const { output } = await answering(
      host(async ({ runAgent, interrupt }) => {
        const { output } = await runAgent(agent, `It is ${now++}`);
        await interrupt(WHY);
        return output;
      }),
      () => true,
    );
    assert.deepEqual([output, model.requests.length], ["first", 1]);
  });

  for (const field of ["message", "details"]) {
    Deno.test(`a ${kind}'s questions that differ in ${field} keep their own answers`, async () => {
      const { output } = await answering(
        host(
          shuffling(({ interrupt }, name) =>
            interrupt({ ...WHY, [field]: name })
          ),
        ),
        (question) => question[field] === "ann",
      );
      assert.deepEqual(output, { ann: true, bob: false });
    });
  }

  Deno.test(`a ${kind}'s question that has changed is asked again`, async () => {
    let price = 5;
    const { asked, output } = await answering(
      host(({ interrupt }) => interrupt({ ...WHY, message: `Pay ${price}?` })),
      ({ message }) => (price = 500, message === "Pay 5?"),
    );
    assert.deepEqual([asked, output], [["Pay 5?", "Pay 500?"], false]);
  });
}

Deno.test("spreading the state never feeds a reducer its own sum", async () => {
  const run = (reduce, node) =>
    rig().executor.execute(
      new WorkflowBuilder("w").initialState({ sum: 1 }).reducer("sum", reduce)
        .addNode("a", ({ state }) => ({ state: node(state) })).build(),
    );
  const add = (a, b) => a + b;
  const spread = (state) => ({ ...state, done: true });
  const { error, state } = await run(add, spread);
  assert.match(error.message, /"a" spread the state.*"sum"/);
  assert.deepEqual(state, { sum: 1 });
  assert.deepEqual((await run(Math.max, spread)).state, { sum: 1, done: true });
  assert.equal((await run(add, ({ sum }) => ({ sum }))).state.sum, 2);
  assert.equal((await run(add, (it) => ({ ...it, sum: 4 }))).state.sum, 5);
});

for (const slow of ["choice", "reader"]) {
  Deno.test(`a finished node is stored while the run waits for a slow ${slow}`, async () => {
    const { executor, store } = rig();
    const [stored, release] = [0, 1].map(() => Promise.withResolvers());
    const workflow = new WorkflowBuilder("w")
      .addNode("charge", () => {})
      .addConditional(
        "route",
        () => slow === "choice" ? release.promise.then(() => "ship") : "ship",
        { after: "charge" },
      )
      .addNode("ship", () => {}, { after: "route" })
      .build();
    let started = false;
    const running = executor.execute(workflow, {}, {
      ...KEEP,
      timeout: 20_000,
      onNodeComplete: stored.resolve,
      sink: {
        event: ({ event }) => void (started ||= event === "node_started"),
        flush: () => started && slow === "reader" ? release.promise : undefined,
      },
    });
    await stored.promise;
    const [checkpoint] = await new CheckpointStore(store).list("w");
    assert.deepEqual(checkpoint.completedNodes, ["charge"]);
    release.resolve();
    assert.equal((await running).status, "completed");
  });
}
