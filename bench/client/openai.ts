/**
 * OpenAI's SDK, by its raw stream, which is cheaper than its `stream()` helper.
 * @module
 */

import OpenAI from "openai";
import { type Connect, MESSAGES, MODELS, SAVE } from "./client.ts";

/** Makes a client. */
export const connect: Connect = (format, baseURL) => {
  const { chat, responses } = new OpenAI({ baseURL, apiKey: "bench-key" });
  const common = { model: MODELS[format], stream: true as const };
  const request = { ...common, messages: MESSAGES };
  return {
    async text() {
      let text = "";
      if (format === "openai-chat") {
        for await (const chunk of await chat.completions.create(request)) {
          text += chunk.choices[0]?.delta.content ?? "";
        }
        return text;
      }
      const stream = await responses.create({ ...common, input: MESSAGES });
      for await (const event of stream) {
        if (event.type === "response.output_text.delta") text += event.delta;
      }
      return text;
    },
    async toolArguments() {
      const tools = [{ type: "function" as const, function: SAVE }];
      const stream = await chat.completions.create({ ...request, tools });
      let json = "";
      for await (const { choices } of stream) {
        json += choices[0]?.delta.tool_calls?.[0].function?.arguments ?? "";
      }
      return JSON.parse(json);
    },
  };
};
