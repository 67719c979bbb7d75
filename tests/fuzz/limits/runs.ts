// The default limits on a thread's history, and on how far a run goes.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import {
  Agent,
  Cogitator,
  WorkflowBuilder,
  WorkflowExecutor,
} from "../../../mod.ts";
import { sqliteStore } from "../../../server/stores/sqlite.ts";
import { call, simpleTool } from "../../agents/support.ts";
import { play } from "../../swarms/cast.ts";
import { forgetful } from "./support.ts";

/** Posts `count` messages to a thread on disk, and gives what a model is then sent. */
async function sentAfter(count, messageAt) {
  const folder = await mkdtemp(`${tmpdir()}/cognikit-window-`);
  const runtime = new Cogitator({
    memory: sqliteStore({ path: `${folder}/db` }),
  });
  const model = forgetful(() => "Hi");
  try {
    for (let n = 0; n < count; n++) {
      const role = n % 2 ? "assistant" : "user";
      await runtime.threads.add("t", { role, ...messageAt(n) });
    }
    await runtime.run(new Agent({ name: "a", model }), {
      input: "Now",
      threadId: "t",
    });
    const { system, messages } = model.latest;
    assert.match(messages.at(-1).content, /Now$/);
    return { system, past: messages.slice(0, -1).map((it) => it.content) };
  } finally {
    await runtime.close();
    await rm(folder, { recursive: true });
  }
}

const numbered = (length) => (n) => ({ content: `${n}`.padEnd(length, ".") });
const numbers = ({ past }) => past.map((text) => parseInt(text));
const range = (from, to) =>
  Array.from({ length: to - from }, (_, n) => from + n);

export const probes = {
  async "a model sees 100 messages, and the newest of 1,000 that hold 100 MB"() {
    assert.deepEqual(numbers(await sentAfter(100, numbered(9))), range(0, 100));
    assert.deepEqual(
      numbers(await sentAfter(102, numbered(9))),
      range(28, 102),
    );
    assert.deepEqual(numbers(await sentAfter(1_000, numbered(1e5))), [
      998,
      999,
    ]);
  },

  async "a model sees 100,000 tokens, and none of 20 messages of 1 MB"() {
    assert.deepEqual(
      numbers(await sentAfter(10, numbered(39_900))),
      range(0, 10),
    );
    assert.deepEqual(
      numbers(await sentAfter(10, numbered(40_100))),
      range(4, 10),
    );
    assert.deepEqual(numbers(await sentAfter(20, numbered(1e6))), []);
  },

  async "the latest 20 system messages stay in force, however far back"() {
    for (const [rules, first] of [[20, 0], [200, 180]]) {
      const { system } = await sentAfter(
        rules + 300,
        (n) =>
          n < rules
            ? { role: "system", content: `Rule ${n}` }
            : { content: "Hi" },
      );
      assert.deepEqual(system?.match(/\d+/g).map(Number), range(first, rules));
    }
  },

  async "a swarm gets 1,000 turns, and one that would never end no more"() {
    for (const needed of [1_000, Infinity]) {
      const model = forgetful(() => "word ".repeat(200));
      const condition = () => model.calls >= needed;
      const ended = await play({
        strategy: "pipeline",
        stages: [{
          name: "s",
          agent: new Agent({ name: "a", model }),
          gate: true,
        }],
        pipeline: {
          gates: { s: { condition, onFail: "goto:s", maxRetries: 1e9 } },
        },
      }).then(({ status }) => status, ({ code }) => code);
      const expected = needed === 1_000 ? "completed" : "SWARM_MAX_TURNS";
      assert.deepEqual([ended, model.calls], [expected, 1_000]);
    }
  },

  async "a debate of a billion rounds ends at 1,000 turns"() {
    const model = forgetful(() => "word ".repeat(200));
    const agents = ["a", "b"].map((name) => new Agent({ name, model }));
    await assert.rejects(
      play({ strategy: "debate", agents, debate: { rounds: 1e9 } }),
      {
        code: "SWARM_MAX_TURNS",
      },
    );
    assert.equal(model.calls, 1_000);
  },

  async "an agent gets 10 model calls, and a workflow's node 100 visits"() {
    for (const needed of [10, Infinity]) {
      const model = forgetful((_, n) => n < needed ? call("work") : "Done");
      const tools = [simpleTool("work", () => "More")];
      const result = await new Cogitator().run(
        new Agent({ name: "a", model, tools }),
        { input: "Go" },
      );
      assert.deepEqual([model.calls, !!result.iterationLimitReached], [
        10,
        needed > 10,
      ]);
    }
    for (
      const [needed, code] of [[100], [Infinity, "WORKFLOW_CYCLE_DETECTED"]]
    ) {
      const workflow = new WorkflowBuilder("count").initialState({ n: 0 })
        .addNode("add", ({ state }) => ({ state: { n: state.n + 1 } }))
        .addLoop("again", {
          after: "add",
          back: "add",
          condition: ({ n }) => n < needed,
        })
        .build();
      const { state, error } = await new WorkflowExecutor(new Cogitator())
        .execute(workflow);
      assert.deepEqual([state.n, error?.code], [100, code]);
    }
  },

  async "16 runs wait for a thread, and 10,000 more are refused"() {
    const { promise: opened, resolve: open } = Promise.withResolvers();
    const agent = new Agent({ name: "a", model: forgetful(() => opened) });
    const runtime = new Cogitator();
    const run = () => runtime.run(agent, { input: "Go", threadId: "t" });
    const admitted = Array.from({ length: 17 }, run);
    for (let n = 0; n < 10_000; n++) {
      await assert.rejects(run(), { code: "THREAD_BUSY" });
    }
    open("Done");
    for (const { output } of await Promise.all(admitted)) {
      assert.equal(output, "Done");
    }
  },
};
