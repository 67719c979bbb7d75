/**
 * Our side of the agent rows: the quick start, with default settings.
 * @module
 */

import { Agent, Cogitator, type Store, tool } from "@cognikit/core";
import { cogitatorApp } from "@cognikit/core/koa";
import type { Middleware } from "koa";
import { z } from "zod";
import { WEATHER } from "../model/weather.ts";
import type { Settings, Side } from "./side.ts";

async function openStore(settings: Settings): Promise<Store | undefined> {
  if (settings.sqlite) {
    const { sqliteStore } = await import("@cognikit/core/sqlite");
    return sqliteStore({ path: settings.sqlite });
  }
  if (settings.postgres) {
    const { postgresStore } = await import("@cognikit/core/postgres");
    const { Pool } = await import("pg");
    const client = new Pool({ connectionString: settings.postgres });
    return postgresStore({ client });
  }
}

/** Makes the agent. */
export async function create(settings: Settings): Promise<Side> {
  const { name, description, instructions, execute } = WEATHER;
  const parameters = z.object({ city: z.string() });
  const { baseUrl } = settings;
  const cogitator = new Cogitator({
    llm: {
      providers: {
        openai: { baseUrl, apiKey: "bench-key", format: "openai-responses" },
      },
    },
    memory: await openStore(settings),
  });
  const chat = new Agent({
    name: "chat",
    model: "openai/gpt-5",
    instructions,
    tools: [tool({ name, description, parameters, execute })],
  });
  return {
    route: cogitatorApp({ cogitator, agents: { chat } }).routes() as Middleware,
    async seed(threadId, messages) {
      for (const each of messages) await cogitator.threads.add(threadId, each);
    },
  };
}
