/**
 * Our side of the client rows.
 * @module
 */

import { streamChat, type Transport } from "@cognikit/core";
import type { Format } from "../model/replies.ts";
import { type Client, MESSAGES, MODELS, SAVE } from "./client.ts";

const PATHS: Record<Format, string> = {
  "openai-chat": "/chat/completions",
  "openai-responses": "/responses",
  anthropic: "/messages",
  gemini: `/models/${MODELS.gemini}:streamGenerateContent?alt=sse`,
};

/** Makes a client, on `fetch` unless given a transport. */
export function connect(
  format: Format,
  baseUrl: string,
  transport?: Transport,
): Client {
  const options = {
    api: baseUrl + PATHS[format],
    apiKey: "bench-key",
    model: MODELS[format],
    messages: MESSAGES,
    transport,
  };
  return {
    async text() {
      let text = "";
      for await (const chunk of streamChat(options)) {
        if (chunk.type === "text-delta") text += chunk.textDelta;
      }
      return text;
    },
    async toolArguments() {
      let args;
      for await (const chunk of streamChat({ ...options, tools: [SAVE] })) {
        if (chunk.type === "tool-call") args = chunk.toolCall.arguments;
      }
      return args;
    },
  };
}
