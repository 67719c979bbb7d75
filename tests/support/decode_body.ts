/**
 * Builds and decodes bodies for the decoders' tests.
 * @module
 */

import type { FinishChunk, StreamChunk } from "../../core/protocol/chunk.ts";
import { CogitatorError } from "../../core/protocol/error.ts";
import type { ToolCall } from "../../core/protocol/message.ts";
import {
  ReplyDecoder,
  type ReplyDecoderOptions,
} from "../../core/providers/reply_decoder.ts";

/** What one choice's chunks add up to. */
export interface ChoiceSummary {
  /** All its text. */
  text: string;
  /** All its reasoning. */
  reasoning: string;
  /** Its valid calls. */
  calls: ToolCall[];
  /** Its finish chunk, if the reply got that far. */
  finish?: FinishChunk;
}

/** A decoded body. Its own fields describe the first choice. */
export interface BodySummary extends ChoiceSummary {
  /** Every chunk, with made-up call ids cut down to `ck_` so that runs compare. */
  chunks: StreamChunk[];
  /** Every choice. */
  choices: ChoiceSummary[];
  /** What the decoder threw. */
  error?: CogitatorError;
  /** The decoder, for its counters. */
  decoder: ReplyDecoder;
}

/** Frames payloads as events. A string is sent as it is. */
export function events(...payloads: unknown[]): string {
  return payloads.map((payload) =>
    `data: ${
      typeof payload === "string" ? payload : JSON.stringify(payload)
    }\n\n`
  ).join("");
}

/** Cuts a body into reads at the given byte offsets. */
export function cutAt(body: string | Uint8Array, cuts: number[]): Uint8Array[] {
  const bytes = typeof body === "string"
    ? new TextEncoder().encode(body)
    : body;
  const edges = [0, ...[...cuts].sort((a, b) => a - b)];
  return edges.map((start, at) => bytes.subarray(start, edges[at + 1]));
}

/** Decodes a body. Any exception but a `CogitatorError` passes through. */
export function decodeBody(
  body: string | Uint8Array,
  cuts: number[] = [],
  options?: ReplyDecoderOptions,
): BodySummary {
  const emitted: StreamChunk[] = [];
  const decoder = new ReplyDecoder((chunk) => emitted.push(chunk), options);
  let error: CogitatorError | undefined;
  try {
    for (const read of cutAt(body, cuts)) decoder.push(read);
    decoder.end();
  } catch (thrown) {
    if (!(thrown instanceof CogitatorError)) throw thrown;
    error = thrown;
  }
  const chunks: StreamChunk[] = JSON.parse(
    JSON.stringify(emitted).replace(/"ck_[\w-]+"/g, '"ck_"'),
  );
  const choices: ChoiceSummary[] = [{ text: "", reasoning: "", calls: [] }];
  for (const chunk of chunks) {
    const choice = choices[chunk.index ?? 0] ??= {
      text: "",
      reasoning: "",
      calls: [],
    };
    if (chunk.type === "text-delta") choice.text += chunk.textDelta;
    else if (chunk.type === "reasoning-delta") {
      choice.reasoning += chunk.reasoningDelta;
    } else if (chunk.type === "tool-call") choice.calls.push(chunk.toolCall);
    else if (chunk.type === "finish") choice.finish = chunk;
  }
  return { ...choices[0], chunks, choices, error, decoder };
}
