/**
 * What each library's side of the agent rows provides, and the Koa route that
 * the peers share.
 * @module
 */

import { json } from "node:stream/consumers";
import type { Middleware } from "koa";

/** Where an agent finds its model, and keeps its threads. */
export interface Settings {
  /** Ends in `/v1`. */
  baseUrl: string;
  /** A SQLite file. */
  sqlite?: string;
  /** A PostgreSQL URL. */
  postgres?: string;
}

/** A message to put in a thread ahead of time. */
export interface Said {
  role: "user" | "assistant";
  content: string;
}

/** An agent with the weather tool, on OpenAI's Responses API. */
export interface Side {
  /** Answers `POST /agents/chat/stream` with `text-delta` events, then `[DONE]`. */
  route: Middleware;
  /** Makes a stored thread. */
  seed?(threadId: string, messages: Said[]): Promise<unknown>;
}

/** The body of a request. */
export interface Ask {
  input: string;
  threadId?: string;
}

/**
 * The least that serves a stream of text: no router, validation, heartbeat,
 * back-pressure or abort. Our side has all of those.
 */
export function textRoute(
  run: (ask: Ask, onText: (delta: string) => void) => Promise<void>,
): Middleware {
  return async (ctx) => {
    const ask = await json(ctx.req) as Ask;
    ctx.respond = false;
    ctx.res.writeHead(200, { "content-type": "text/event-stream" });
    try {
      await run(ask, (delta) => {
        const event = JSON.stringify({ type: "text-delta", delta });
        ctx.res.write(`data: ${event}\n\n`);
      });
      ctx.res.write("data: [DONE]\n\n");
    } finally {
      ctx.res.end();
    }
  };
}
