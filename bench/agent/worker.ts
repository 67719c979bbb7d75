/**
 * Serves one library's agent through Koa, in a process of its own.
 * @module
 */

import { createServer } from "node:http";
import Koa from "koa";
import { listen } from "../harness/listen.ts";
import { pieces } from "../model/replies.ts";
import type { Settings, Side } from "./side.ts";

export { cpuTime } from "../harness/cpu.ts";
export { residentBytes } from "../harness/memory.ts";

let side: Side;
let origin: string;
let queries = 0;

/** Loads the library `id`, and listens. */
export async function start(id: string, settings: Settings): Promise<void> {
  if (settings.postgres) {
    const { prototype } = (await import("pg")).Client;
    prototype.query = new Proxy(prototype.query, {
      apply(query, client, args) {
        queries++;
        return Reflect.apply(query, client, args);
      },
    });
  }
  const sqlite = settings.sqlite && `${settings.sqlite}/${id}.db`;
  side = await (await import(`./${id}.ts`)).create({ ...settings, sqlite });
  origin = await listen(createServer(new Koa().use(side.route).callback()));
}

/** Where to post a question. */
export const url = (): string => `${origin}/agents/chat/stream`;

/** Round trips to PostgreSQL so far. */
export const queryCount = (): number => queries;

/** Makes a stored thread of `length` messages, each about 100 tokens. */
export async function seed(threadId: string, length: number): Promise<void> {
  const content = pieces(100).join("");
  await side.seed!(
    threadId,
    Array.from({ length }, (_, i) => ({
      role: i % 2 ? "assistant" : "user",
      content,
    })),
  );
}
