/**
 * Runs one library's event parser, in a process of its own.
 * @module
 */

import assert from "node:assert/strict";
import { cpuPerCall } from "../harness/cpu.ts";
import { streamOf, toReads } from "../model/reads.ts";
import { events, pieces, TEXT_REPLIES } from "../model/replies.ts";

type Parse = (
  bytes: ReadableStream<Uint8Array<ArrayBuffer>>,
) => AsyncIterable<{ data: string }>;

const PARSERS: Record<string, () => Promise<Parse>> = {
  cognikit: async () => (await import("@cognikit/core")).parseSSEStream,
  async eventsource_parser() {
    const library = await import("eventsource-parser/stream");
    return (bytes) =>
      bytes.pipeThrough(new TextDecoderStream())
        .pipeThrough(new library.EventSourceParserStream());
  },
};

let work: () => Promise<void>;
let megabytes: number;

/** Loads the library `id`, and gets a stream ready. */
export async function start(
  id: string,
  { readSize }: { readSize?: number },
): Promise<void> {
  const parse = await PARSERS[id]();
  const sent = events(TEXT_REPLIES["openai-chat"](pieces(5_000)));
  const lengths = sent.map((event) => event.length - "data: \n\n".length);
  const reads = toReads(sent, readSize);
  megabytes = reads.reduce((sum, read) => sum + read.length, 0) / 1e6;
  work = async () => {
    let count = 0;
    for await (const { data } of parse(streamOf(reads))) {
      if (data.length !== lengths[count++]) assert.fail(`Wrong event: ${data}`);
    }
    assert.equal(count, sent.length);
  };
}

/** Microseconds of CPU for a megabyte. */
export async function sample(ms: number): Promise<number> {
  return await cpuPerCall(work, ms) / megabytes;
}
