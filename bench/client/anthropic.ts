/**
 * Anthropic's SDK, by its raw stream, which is cheaper than its `stream()` helper.
 * @module
 */

import Anthropic from "@anthropic-ai/sdk";
import { type Connect, MESSAGES, MODELS } from "./client.ts";

/** Makes a client. */
export const connect: Connect = (format, baseUrl) => {
  const baseURL = new URL(baseUrl).origin;
  const { messages } = new Anthropic({ baseURL, apiKey: "bench-key" });
  return {
    async text() {
      const stream = await messages.create({
        model: MODELS[format],
        max_tokens: 8_192,
        messages: MESSAGES,
        stream: true,
      });
      let text = "";
      for await (const event of stream) {
        if (event.type !== "content_block_delta") continue;
        if (event.delta.type === "text_delta") text += event.delta.text;
      }
      return text;
    },
  };
};
