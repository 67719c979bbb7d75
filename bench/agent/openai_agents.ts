/**
 * OpenAI's Agents SDK.
 * @module
 */

import { Agent, OpenAIResponsesModel, Runner, tool } from "@openai/agents";
import OpenAI from "openai";
import { z } from "zod";
import { WEATHER } from "../model/weather.ts";
import { type Settings, type Side, textRoute } from "./side.ts";

/** Makes the agent. */
export function create({ baseUrl }: Settings): Side {
  const { name, description, instructions, execute } = WEATHER;
  const parameters = z.object({ city: z.string() });
  const client = new OpenAI({ baseURL: baseUrl, apiKey: "bench-key" });
  const agent = new Agent({
    name: "chat",
    model: new OpenAIResponsesModel(client, "gpt-5"),
    instructions,
    tools: [tool({ name, description, parameters, execute })],
  });
  const runner = new Runner({ tracingDisabled: true });
  return {
    route: textRoute(async ({ input }, onText) => {
      const result = await runner.run(agent, input, { stream: true });
      // `toTextStream()` would add a stream stage.
      for await (const event of result) {
        if (event.type !== "raw_model_stream_event") continue;
        if (event.data.type === "output_text_delta") onText(event.data.delta);
      }
      await result.completed;
    }),
  };
}
