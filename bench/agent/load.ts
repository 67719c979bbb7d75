/**
 * The callers of the agent rows. They run in the main process, so their CPU is
 * charged to no contender.
 * @module
 */

import assert from "node:assert/strict";
import {
  Agent,
  type IncomingMessage,
  request,
  type RequestOptions,
} from "node:http";
import { createParser } from "eventsource-parser";
import { pieces } from "../model/replies.ts";
import { WEATHER } from "../model/weather.ts";

const agent = new Agent({ keepAlive: true });
const SILENCE_MS = 120_000;

/** Posts JSON, and gives the response once its head has come. */
export function post(
  url: string,
  body: object,
  extra?: RequestOptions,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const headers = { "content-type": "application/json" };
    const options = { method: "POST", agent, headers, timeout: SILENCE_MS };
    const outgoing = request(url, { ...options, ...extra }, resolve).on(
      "error",
      reject,
    );
    outgoing.on("timeout", () => outgoing.destroy(new Error("No answer")));
    outgoing.end(JSON.stringify(body));
  });
}

/** What a caller expects. */
export interface Expectation {
  /** The length of the model's answer. */
  deltas: number;
  /** What to ask, in place of the usual question. */
  input?: string;
  /** The stream stays open once the text has come. */
  hold?: boolean;
}

/**
 * Asks the agent, and checks its whole answer.
 * @returns Milliseconds to the first text.
 */
export async function ask(
  url: string,
  { deltas, hold, input = WEATHER.question }: Expectation,
  threadId?: string,
): Promise<number> {
  const expected = pieces(deltas).join("");
  const started = performance.now();
  const response = await post(url, { input, threadId });
  let text = "";
  let last = "";
  let firstText: number | undefined;
  await new Promise<void>((resolve, reject) => {
    const parser = createParser({
      onEvent({ data }) {
        last = data;
        const event = data === "[DONE]" ? {} : JSON.parse(data);
        if (event.type !== "text-delta") return;
        firstText ??= performance.now() - started;
        text += event.delta;
        if (hold && text.length >= expected.length) resolve();
      },
    });
    response.setEncoding("utf8").on("data", (read) => parser.feed(read))
      .on("end", resolve).on("error", reject);
  });
  const outcome = `${url} answered ${response.statusCode}, ending with ${last}`;
  assert.ok(hold || last === "[DONE]", outcome);
  assert.equal(text, expected);
  return firstText!;
}

/** How much to ask. */
export interface Load {
  /** Requests in flight. */
  callers: number;
  /** The most requests in all. */
  runs?: number;
  /** How long new requests are started for. */
  ms?: number;
}

/** Keeps callers busy until either bound is reached. @returns The number of runs. */
export async function drive(
  run: () => Promise<unknown>,
  { callers, runs = Infinity, ms = Infinity }: Load,
): Promise<number> {
  const until = performance.now() + ms;
  let started = 0;
  await Promise.all(Array.from({ length: callers }, async () => {
    while (started < runs && performance.now() < until) {
      started++;
      await run();
    }
  }));
  return started;
}
