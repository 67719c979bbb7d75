/**
 * The runtime with no store, driven past the size at which it forgets threads.
 * @module
 */

import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { drive, post } from "../agent/load.ts";
import { round } from "../report/table.ts";
import type { Memory } from "./census.ts";
import { ANSWER } from "./plan.ts";
import { count, type Finding, idle, MiB, startRig } from "./rig.ts";
import type { Tally } from "./server.ts";

/** The default store's `maxBytes`. */
const BOUND = 256 * MiB;
/** For the connections and compiled code that the runs add, which the store does not count. */
const SLACK = 8 * MiB;
const MAX_RUNS = 150_000;
const BATCH = 1_000;

/** Short threads are mostly overhead, and long ones mostly text, at one or two bytes a character. */
const MESSAGES = {
  "short messages": "Hello",
  "20,000 Latin characters": "Mild today".repeat(2_000),
  "20,000 Chinese characters": "今天天气很好。再见。".repeat(2_000),
};

/** Fills a new server with threads until it has forgotten a fifth of them. */
async function fill(shape: string, message: string): Promise<Finding> {
  await using stack = new AsyncDisposableStack();
  const rig = await startRig(stack);
  const url = `${rig.origins.usual}/agents/chat/run`;
  const ask = async () => {
    const answer = await json(await post(url, { input: `answer ${message}` }));
    assert.equal((answer as { output: string }).output, ANSWER.text);
  };
  const empty = await rig.server.call<Memory>("memory");
  let runs = 0;
  let forgotten = 0;
  while (forgotten <= runs / 5) {
    assert.ok(runs < MAX_RUNS, `Only ${forgotten} threads were forgotten.`);
    runs += await drive(ask, { callers: 20, runs: BATCH });
    ({ forgotten } = await rig.server.call<Tally>("tally"));
  }
  await idle(rig);
  const heap = (await rig.server.call<Memory>("memory")).heap - empty.heap;
  return {
    what: `Heap growth, with ${shape}`,
    figure: `${round(heap / MiB)} MiB for ${count(runs - forgotten)} threads`,
    must: [`≤ ${BOUND / MiB} + ${SLACK / MiB} MiB`, heap <= BOUND + SLACK],
  };
}

/** Weighs a full default store, for each shape of thread. */
export async function fullStore(): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [shape, message] of Object.entries(MESSAGES)) {
    findings.push(await fill(shape, message));
  }
  return findings;
}
