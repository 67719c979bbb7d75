/**
 * Typed chunks from a response body that the caller fetched.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import { CogitatorError } from "../protocol/error.ts";
import { readIterator } from "../sse/read_iterator.ts";
import { streamSource } from "../sse/parse_stream.ts";
import {
  ReplyDecoder,
  type ReplyDecoderOptions,
  truncated,
} from "./reply_decoder.ts";

/**
 * Decodes a body in any of the five formats, as events or as plain JSON.
 * The stream is cancelled once the reply is whole, or the loop is left.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * const body = new Response('{"message":{"content":"Hi"}}').body!;
 * let text = "";
 * for await (const chunk of readStreamChunks(body)) {
 *   if (chunk.type === "text-delta") text += chunk.textDelta;
 * }
 * assert.equal(text, "Hi");
 * ```
 *
 * @throws {CogitatorError} After an `error` chunk, if the reply fails or is cut.
 * The caller's own abort or timeout is thrown as it is.
 */
export function readStreamChunks(
  stream: ReadableStream<Uint8Array>,
  options?: ReplyDecoderOptions,
): AsyncIterableIterator<StreamChunk> {
  return readIterator((push: (chunk: StreamChunk) => void) => ({
    ...streamSource(stream, new ReplyDecoder(push, options)),
    fail(cause: unknown): unknown {
      if (/^(Abort|Timeout)Error$/.test(Object(cause).name)) return cause;
      const error = cause instanceof CogitatorError ? cause : truncated(cause);
      push({ type: "error", error: error.message, code: error.code });
      return error;
    },
  }));
}

/**
 * Gathers all the chunks of {@link readStreamChunks}.
 *
 * @throws {CogitatorError} If the reply fails or is cut.
 */
export async function collectStreamChunks(
  stream: ReadableStream<Uint8Array>,
  options?: ReplyDecoderOptions,
): Promise<StreamChunk[]> {
  const chunks: StreamChunk[] = [];
  for await (const chunk of readStreamChunks(stream, options)) {
    chunks.push(chunk);
  }
  return chunks;
}
