/**
 * Runs one library's client, in a process of its own.
 * @module
 */

import assert from "node:assert/strict";
import { cpuPerCall } from "../harness/cpu.ts";
import { streamOf, toReads } from "../model/reads.ts";
import {
  events,
  type Format,
  pieces,
  TEXT_REPLIES,
  toolReply,
} from "../model/replies.ts";
import { type Client, SAVE } from "./client.ts";

/** One call, to be made again and again. */
export interface Job {
  format: Format;
  /** The length of a text reply. */
  deltas?: number;
  /** The size of a tool call's arguments, in place of text. */
  argumentBytes?: number;
  /** Otherwise each read is one event. */
  readSize?: number;
  /** A model to call. Otherwise `fetch` answers from memory. */
  baseUrl?: string;
}

let work: () => Promise<void>;

/** Loads the library `id`, and gets the job ready. */
export async function start(id: string, job: Job): Promise<void> {
  const { format, deltas, argumentBytes = 0, readSize, baseUrl } = job;
  const texts = pieces(deltas ?? argumentBytes);
  const text = texts.join("");
  const args = { content: text.slice(0, argumentBytes) };
  if (!baseUrl) {
    const reply = deltas
      ? TEXT_REPLIES[format](texts)
      : toolReply(format, SAVE.name, args);
    const reads = toReads(events(reply), readSize);
    const headers = { "content-type": "text/event-stream" };
    globalThis.fetch = () =>
      Promise.resolve(new Response(streamOf(reads), { headers }));
  }
  const { connect } = await import(`./${id}.ts`);
  const client: Client = connect(format, baseUrl ?? "http://127.0.0.1/v1");
  work = deltas
    ? async () => assert.equal(await client.text(), text)
    : async () => assert.deepEqual(await client.toolArguments!(), args);
}

/** Microseconds of CPU for a call. */
export const sample = (ms: number): Promise<number> => cpuPerCall(work, ms);
