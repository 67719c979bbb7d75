/**
 * Decodes single events, for callers who run their own event loop.
 *
 * These functions remember nothing between events. A call whose arguments span
 * events comes only as `tool-call-delta` chunks, with an empty `id` and `name`
 * where the event has none, and usage that comes apart from the finish is a
 * `metadata` chunk. For whole calls and replay, use `readStreamChunks`.
 * @module
 */

import type { StreamChunk } from "../protocol/chunk.ts";
import { CogitatorError } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import type { WireFormat } from "../protocol/message.ts";
import type { SSEEvent } from "../sse/parser.ts";
import { errorEvent, throwIfError } from "./provider_error.ts";
import { Reply } from "./reply.ts";
import { DECODERS, formatOf } from "./formats.ts";
import { toUsage } from "./token_counts.ts";
import { asText, parseJson } from "./wire.ts";

function decodeEvent(
  { event, data }: SSEEvent,
  format: WireFormat,
): StreamChunk[] {
  const chunks: StreamChunk[] = [];
  let repeats = false;
  const reply = new Reply((chunk) => {
    if (!repeats || !chunk.type.endsWith("-delta")) chunks.push(chunk);
  });
  reply.lone = true;
  try {
    if (event === "error") throw errorEvent(data);
    const payload = parseJson(data);
    if (!isObject(payload)) return chunks;
    if (format === "openai-chat" && formatOf(payload) === "openai-responses") {
      format = "openai-responses";
      // These events repeat what the deltas have given. Only whole calls and pictures are news.
      const type = asText(payload.type);
      if (type.endsWith(".done")) return chunks;
      repeats = isObject(payload.response);
    }
    DECODERS[format](reply)(payload);
    throwIfError(payload);

    const usage = toUsage(reply.counts);
    const finishes: StreamChunk[] = [];
    reply.choices.forEach((choice, index) => {
      // Gemini's calls are whole in one event, often ahead of the reason.
      if (!choice.raw && format !== "gemini") return;
      // Anywhere else, a nameless call is the tail of one that began earlier.
      const parts = choice.parts.splice(0);
      for (const part of parts) {
        if (!("name" in part) || part.name) choice.parts.push(part);
      }
      const finish = choice.settle(format);
      if (choice.raw) {
        finishes.push({
          ...finish,
          ...usage && { usage },
          ...index && { index },
        });
      }
    });
    if (usage && !finishes.length && !chunks.length) {
      chunks.push({ type: "metadata", metadata: { usage } });
    }
    return [...chunks, ...finishes];
  } catch (error) {
    if (!(error instanceof CogitatorError)) throw error;
    chunks.push({ type: "error", error: error.message, code: error.code });
  }
  return chunks;
}

/**
 * Gives the chunks in one event of CogniKit's own format; none for an unknown type.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * const chunk = { type: "text-delta", textDelta: "Hi" };
 * assert.deepEqual(decodeCogniKitChunk({ data: JSON.stringify(chunk) }), [chunk]);
 * ```
 */
export function decodeCogniKitChunk(event: SSEEvent): StreamChunk[] {
  return decodeEvent(event, "cognikit");
}

/** Gives the chunks in one event of OpenAI's Chat Completions or Responses, taken alone. */
export function decodeOpenAIChunk(event: SSEEvent): StreamChunk[] {
  return decodeEvent(event, "openai-chat");
}

/** Gives the chunks in one event of Anthropic's Messages, taken alone. */
export function decodeAnthropicChunk(event: SSEEvent): StreamChunk[] {
  return decodeEvent(event, "anthropic");
}

/** Gives the chunks in one event of Gemini's, taken alone. */
export function decodeGeminiChunk(event: SSEEvent): StreamChunk[] {
  return decodeEvent(event, "gemini");
}
