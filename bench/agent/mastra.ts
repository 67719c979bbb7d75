/**
 * Mastra, with its own stores and its default history of ten messages.
 * @module
 */

import { randomUUID } from "node:crypto";
import { createOpenAI } from "@ai-sdk/openai";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { z } from "zod";
import { WEATHER } from "../model/weather.ts";
import { type Settings, type Side, textRoute } from "./side.ts";

const resourceId = "user";

async function openStorage({ sqlite, postgres }: Settings) {
  if (sqlite) {
    const { LibSQLStore } = await import("@mastra/libsql");
    return new LibSQLStore({ id: "bench", url: `file:${sqlite}` });
  }
  if (postgres) {
    const { PostgresStore } = await import("@mastra/pg");
    return new PostgresStore({ id: "bench", connectionString: postgres });
  }
}

/** Makes the agent. */
export async function create(settings: Settings): Promise<Side> {
  const { name, description, instructions, execute } = WEATHER;
  const inputSchema = z.object({ city: z.string() });
  const storage = await openStorage(settings);
  const memory = storage && new (await import("@mastra/memory")).Memory();
  const chat = new Agent({
    id: "chat",
    name: "chat",
    model: createOpenAI({ baseURL: settings.baseUrl, apiKey: "bench-key" })
      .responses("gpt-5"),
    instructions,
    tools: {
      [name]: createTool({ id: name, description, inputSchema, execute }),
    },
    memory,
  });
  const agent = storage
    ? new Mastra({ agents: { chat }, storage }).getAgent("chat")
    : chat;
  return {
    route: textRoute(async ({ input, threadId = randomUUID() }, onText) => {
      const { textStream } = await agent.stream(input, {
        memory: memory && { thread: threadId, resource: resourceId },
      });
      for await (const delta of textStream) onText(delta);
    }),
    async seed(threadId, messages) {
      await memory!.createThread({ threadId, resourceId });
      const first = Date.now() - messages.length;
      const stored = messages.map(({ role, content: text }, i) => ({
        id: randomUUID(),
        threadId,
        resourceId,
        role,
        createdAt: new Date(first + i),
        content: {
          format: 2 as const,
          parts: [{ type: "text" as const, text }],
        },
      }));
      for (let i = 0; i < stored.length; i += 500) {
        await memory!.saveMessages({ messages: stored.slice(i, i + 500) });
      }
    },
  };
}
