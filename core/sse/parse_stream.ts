/**
 * Server-sent events from a stream of bytes.
 * @module
 */

import { readIterator, type ReadSource } from "./read_iterator.ts";
import { type SSEEvent, type SSEOptions, SSEParser } from "./parser.ts";

/** What a stream's reader gives. */
type Read = { done: boolean; value?: Uint8Array };

/** A synchronous consumer of bytes. */
export interface ByteParser {
  /** Takes one read. */
  push(bytes: Uint8Array): void;
  /** The stream ended. */
  end(): void;
  /** Whether it wants no more. */
  readonly done?: boolean;
}

/** Feeds a stream to a parser. It uses a reader, since Safari's streams are not iterable. */
export function streamSource(
  stream: ReadableStream<Uint8Array>,
  parser: ByteParser,
): ReadSource<Read> {
  const reader = stream.getReader();
  return {
    read: () => reader.read(),
    take({ done, value }): boolean {
      if (done) parser.end();
      else parser.push(value!);
      return done || parser.done === true;
    },
    close(): void {
      // Cancelling a failed stream rejects with the failure already reported.
      reader.cancel().catch(() => {});
      reader.releaseLock();
    },
  };
}

/**
 * Parses a stream of bytes into server-sent events. Leaving the loop early
 * cancels the stream.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * for await (const event of parseSSEStream(new Response("data: hi\n\n").body!)) {
 *   assert.deepEqual(event, { event: "message", data: "hi" });
 * }
 * ```
 *
 * @throws {CogitatorError} `LLM_RESPONSE_TOO_LARGE` for an event past `maxEventBytes`.
 */
export function parseSSEStream(
  stream: ReadableStream<Uint8Array>,
  options?: SSEOptions,
): AsyncIterableIterator<SSEEvent> {
  return readIterator((push) =>
    streamSource(stream, new SSEParser(push, options))
  );
}
