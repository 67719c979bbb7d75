/**
 * Fills a runtime that has no store, in a process of its own. The model answers
 * from memory, since it takes over 100,000 short threads to reach the bound.
 * @module
 */

import assert from "node:assert/strict";
import { Agent, Cogitator, type Transport } from "@cognikit/core";
import { drive } from "../agent/load.ts";
import { events, TEXT_REPLIES } from "../model/replies.ts";
import { memory } from "./census.ts";
import { ANSWER, QUIET } from "./plan.ts";

const MAX_RUNS = 300_000;
const BATCH = 500;

const reply = new TextEncoder()
  .encode(events(TEXT_REPLIES["openai-chat"]([ANSWER.text])).join(""));

const transport: Transport = (_, handler) => {
  queueMicrotask(() => {
    handler.head(
      200,
      (name) => name === "content-type" ? "text/event-stream" : null,
    );
    handler.data(reply);
  });
  return { pause() {}, resume() {}, close() {} };
};

let forgotten = 0;
const runtime = new Cogitator({
  llm: { providers: { local: { baseUrl: "http://127.0.0.1/v1", transport } } },
  logger: { ...QUIET, warn: () => forgotten++ },
});
const agent = new Agent({ name: "chat", model: "local/gpt-5" });

/** What a full store holds, and the bytes of heap that it takes. */
export interface Filled {
  threads: number;
  heap: number;
}

/** Starts threads with `input` until a tenth of them have been forgotten. */
export async function fill(input: string): Promise<Filled> {
  const ask = async () =>
    assert.equal((await runtime.run(agent, { input })).output, ANSWER.text);
  let runs = await drive(ask, { callers: 1, runs: 10 });
  const empty = await memory();
  while (forgotten <= runs / 10) {
    assert.ok(runs < MAX_RUNS, `Only ${forgotten} threads were forgotten.`);
    runs += await drive(ask, { callers: 10, runs: BATCH });
  }
  const heap = (await memory()).heap - empty.heap;
  return { threads: runs - forgotten, heap };
}
