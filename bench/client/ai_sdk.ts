/**
 * The AI SDK.
 * @module
 */

import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { jsonSchema, type LanguageModel, streamText, tool } from "ai";
import type { Format } from "../model/replies.ts";
import { type Connect, MESSAGES, MODELS, SAVE } from "./client.ts";

/** Makes a client. */
export const connect: Connect = (format, baseURL) => {
  const settings = { baseURL, apiKey: "bench-key" };
  const models: Record<Format, (id: string) => LanguageModel> = {
    "openai-chat": createOpenAI(settings).chat,
    "openai-responses": createOpenAI(settings).responses,
    anthropic: createAnthropic(settings),
    gemini: createGoogleGenerativeAI(settings),
  };
  const model = models[format](MODELS[format]);
  const request = { model, messages: MESSAGES };
  const tools = {
    [SAVE.name]: tool({ inputSchema: jsonSchema(SAVE.parameters) }),
  };
  return {
    async text() {
      let text = "";
      for await (const delta of streamText(request).textStream) text += delta;
      return text;
    },
    async toolArguments() {
      return (await streamText({ ...request, tools }).toolCalls)[0].input;
    },
  };
};
