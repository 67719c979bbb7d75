/**
 * A Cloudflare Worker that answers the page's chat requests. The key, the model
 * and the instructions stay here, whatever the page sends.
 *
 * Run it from this folder, with `OPENAI_API_KEY=…` in `.dev.vars`: `npx wrangler dev`
 * @module
 */

import { Agent, Cogitator } from "../../mod.ts";
import { createHandler } from "../../core/http/mod.ts";

interface Env {
  OPENAI_API_KEY: string;
  /** For a compatible server in place of OpenAI's. */
  OPENAI_BASE_URL?: string;
}

const guide = new Agent({
  name: "guide",
  model: "openai/gpt-5.5",
  instructions: "You are a travel guide. Answer briefly.",
  maxTokens: 1000,
});

function handlerFor(env: Env): ReturnType<typeof createHandler> {
  const openai = { apiKey: env.OPENAI_API_KEY, baseUrl: env.OPENAI_BASE_URL };
  // Anyone who can load the page can spend on your key. Before you publish it, add `auth`.
  return createHandler({
    cogitator: new Cogitator({ llm: { providers: { openai } } }),
    agents: { guide },
    basePath: "/api",
  });
}

let handler: ReturnType<typeof createHandler> | undefined;

export default {
  fetch(request: Request, env: Env, context: unknown): Promise<Response> {
    handler ??= handlerFor(env);
    return handler(request, env, context);
  },
};
