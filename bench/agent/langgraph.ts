/**
 * LangGraph's prebuilt agent, with no checkpointer.
 * @module
 */

import { tool } from "@langchain/core/tools";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";
import { WEATHER } from "../model/weather.ts";
import { type Settings, type Side, textRoute } from "./side.ts";

/** Makes the agent. */
export function create({ baseUrl }: Settings): Side {
  const { name, description, instructions, execute } = WEATHER;
  const schema = z.object({ city: z.string() });
  const agent = createReactAgent({
    llm: new ChatOpenAI({
      model: "gpt-5",
      apiKey: "bench-key",
      configuration: { baseURL: baseUrl },
      useResponsesApi: true,
    }),
    prompt: instructions,
    tools: [tool(execute, { name, description, schema })],
  });
  return {
    route: textRoute(async ({ input }, onText) => {
      const stream = await agent.stream(
        { messages: [{ role: "user", content: input }] },
        { streamMode: "messages" },
      );
      for await (const [{ type, text }] of stream) {
        if (type === "ai" && text) onText(text);
      }
    }),
  };
}
