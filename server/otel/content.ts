/**
 * Prompts and replies in the conventions' message format, as JSON text.
 * @module
 */

import type { Attributes } from "@opentelemetry/api";
import type { FinishReason } from "../../core/protocol/chunk.ts";
import type { JsonObject } from "../../core/protocol/json.ts";
import type { ContentPart, Message } from "../../core/protocol/message.ts";
import type { ChatChoice, ChatRequest } from "../../core/protocol/request.ts";

/** What a model was asked. */
export function promptOf({ system, messages, tools }: ChatRequest): Attributes {
  return {
    "gen_ai.system_instructions": system &&
      JSON.stringify([{ type: "text", content: system }]),
    "gen_ai.input.messages": JSON.stringify(messages.map(toMessage)),
    "gen_ai.tool.definitions": tools?.length
      ? JSON.stringify(tools.map((each) => ({ type: "function", ...each })))
      : undefined,
  };
}

/** What it answered. */
export function replyOf(
  { message, media = [], finishReason }: ChatChoice,
): Attributes {
  const { role, parts } = toMessage(message);
  return {
    "gen_ai.output.messages": JSON.stringify([{
      role,
      parts: parts.concat(media.map(toPart)),
      finish_reason: finishReasonOf(finishReason),
    }]),
  };
}

/** The conventions' word for why a reply ended. */
export function finishReasonOf(reason: FinishReason): string {
  return reason === "tool-calls" ? "tool_call" : reason.replace("-", "_");
}

function toMessage(message: Message): { role: string; parts: JsonObject[] } {
  const { role, content, reasoning = [], toolCalls = [], toolResults = [] } =
    message;
  const said: ContentPart[] = typeof content !== "string"
    ? content
    : content
    ? [{ type: "text", text: content }]
    : [];
  const parts = [
    ...reasoning.map(({ text }) => ({ type: "reasoning", content: text })),
    ...said.map(toPart),
    ...toolCalls.map((call) => ({ type: "tool_call", ...call })),
    ...toolResults.map(({ toolCallId: id, result, error }) => (
      { type: "tool_call_response", id, response: error ?? result }
    )),
  ];
  return { role, parts };
}

/** Bytes would swamp an exporter, and a URL may be signed, so only the kind is kept. */
function toPart(part: ContentPart): JsonObject {
  return part.type === "text"
    ? { type: "text", content: part.text }
    : { type: "attachment", modality: part.type, mime_type: part.mediaType };
}
