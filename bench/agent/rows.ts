/**
 * The rows of an agent that is served by Koa, with no database.
 * @module
 */

import assert from "node:assert/strict";
import { interleave } from "../harness/rounds.ts";
import { OURS, type Row } from "../harness/row.ts";
import { pieces } from "../model/replies.ts";
import { type Model, startModel } from "../model/start.ts";
import { ask, drive, type Expectation } from "./load.ts";
import { cpuPerRun, type Rig, RUN, startRig, startServers } from "./rig.ts";

const CONTENDERS = {
  [OURS]: "cognikit",
  "@openai/agents": "openai_agents",
  "AI SDK": "ai_sdk",
  Mastra: "mastra",
  LangGraph: "langgraph",
};
const HELD_STREAMS = 1_000;

const setUp = (stack: AsyncDisposableStack) => startRig(stack, CONTENDERS);

const burst: Row<Rig> = {
  name: "agent/burst",
  title: "Agent run through Koa, the model in a burst",
  unit: "ms",
  target: { times: 4 },
  setUp,
  async measure({ model, servers }) {
    await model.play(RUN);
    return interleave(servers, (s) => cpuPerRun(s, { callers: 10, ms: 400 }));
  },
};

const paced: Row<Rig> = {
  name: "agent/paced",
  title: "Agent run through Koa, a delta every 5 ms",
  unit: "ms",
  target: { times: 2 },
  setUp,
  async measure({ model, servers }) {
    await model.play({ ...RUN, paceMs: 5 });
    const load = { callers: 10, runs: 10 };
    return interleave(servers, (s) => cpuPerRun(s, load), { rounds: 5 });
  },
};

/** Each sample needs a new process, since freed memory is not all handed back. */
async function kilobytesPerStream(
  model: Model,
  name: string,
  id: string,
  answer: Expectation,
): Promise<number> {
  await using stack = new AsyncDisposableStack();
  const { baseUrl } = model;
  const [{ url, child }] = await startServers(stack, { [name]: id }, {
    baseUrl,
  });
  await model.play(answer);
  await drive(() => ask(url, answer), { callers: 10, runs: 100 });
  const before = await child.call("residentBytes");

  const held = { ...answer, hold: true };
  await model.play(held);
  await drive(() => ask(url, held), { callers: 10, runs: HELD_STREAMS });
  const after = await child.call("residentBytes");
  assert.equal(await model.openReplies(), HELD_STREAMS);
  return (after - before) / HELD_STREAMS / 1_000;
}

const memory = (
  name: string,
  title: string,
  answer: Expectation,
): Row<Model> => ({
  name,
  title,
  unit: "kB",
  target: { times: 2 },
  setUp: startModel,
  measure: (model) =>
    interleave(
      Object.entries(CONTENDERS).map(([name, id]) => ({ name, id })),
      ({ name, id }) => kilobytesPerStream(model, name, id, answer),
      { rounds: 3, least: 1 },
    ),
});

/** The rows. */
export const AGENT_ROWS: Row[] = [
  burst,
  paced,
  memory("agent/memory", "RSS for a held stream, at 1,000", { deltas: 10 }),
  memory("agent/memory-long", "The same, 200 deltas into a 5,000-token chat", {
    input: pieces(5_000).join(""),
    deltas: 200,
  }),
];
