/**
 * The AI SDK.
 * @module
 */

import { createOpenAI } from "@ai-sdk/openai";
import { isStepCount, streamText, tool } from "ai";
import { z } from "zod";
import { WEATHER } from "../model/weather.ts";
import { type Settings, type Side, textRoute } from "./side.ts";

/** Makes the agent. */
export function create({ baseUrl }: Settings): Side {
  const { name, description, instructions, execute } = WEATHER;
  const inputSchema = z.object({ city: z.string() });
  const agent = {
    model: createOpenAI({ baseURL: baseUrl, apiKey: "bench-key" }).responses(
      "gpt-5",
    ),
    instructions,
    tools: { [name]: tool({ description, inputSchema, execute }) },
    stopWhen: isStepCount(10),
  };
  return {
    route: textRoute(async ({ input }, onText) => {
      const { textStream } = streamText({ ...agent, prompt: input });
      for await (const delta of textStream) onText(delta);
    }),
  };
}
