/**
 * Tells the wire formats apart by their payloads.
 * @module
 */

import { isObject, type JsonObject } from "../protocol/json.ts";
import type { WireFormat } from "../protocol/message.ts";
import { anthropicDecoder } from "./anthropic/decode.ts";
import { cogniKitDecoder } from "./cognikit/decode.ts";
import { geminiDecoder } from "./gemini/decode.ts";
import { openAIChatDecoder } from "./openai_chat/decode.ts";
import { openAIResponsesDecoder } from "./openai_responses/decode.ts";
import type { PayloadDecoder, Reply } from "./reply.ts";
import { asText } from "./wire.ts";

/** Makes each format's decoder. */
export const DECODERS: Record<WireFormat, (reply: Reply) => PayloadDecoder> = {
  "cognikit": cogniKitDecoder,
  "openai-chat": openAIChatDecoder,
  "openai-responses": openAIResponsesDecoder,
  "anthropic": anthropicDecoder,
  "gemini": geminiDecoder,
};

/** The format that a payload belongs to, or `undefined` if it does not show. */
export function formatOf(payload: JsonObject): WireFormat | undefined {
  const { message } = payload;
  const type = asText(payload.type);
  if (
    /^((text|reasoning)-delta|tool-(call|result)|(media|finish)$)/.test(type) ||
    // Ollama's own API has a `message` too, beside `done`, and so do some errors.
    !type && isObject(message) && !("done" in payload) &&
      ("content" in message || message.toolCalls || payload.finishReason)
  ) return "cognikit";
  if (payload.choices) return "openai-chat";
  if (
    /^(message_|content_block_)/.test(type) ||
    type === "message" && Array.isArray(payload.content)
  ) return "anthropic";
  if (
    type.startsWith("response.") || payload.object === "response" ||
    Array.isArray(payload.output) && payload.status
  ) return "openai-responses";
  if (payload.candidates || payload.promptFeedback || payload.usageMetadata) {
    return "gemini";
  }
}
