/**
 * Replicas that share a store, and a reader that keeps each frame's id.
 * @module
 */

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { faultyStore } from "../../core/testing/mod.ts";
import { inMemoryStore } from "../../mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";
import { contract } from "./harness.ts";

export const CHAT = "/agents/chat/stream";
export const HI = { input: "Hi", threadId: "t" };

/**
 * Starts a server with resumable streams on its own view of `store`. `calls`
 * lists what it asked of the store, and `fault` may fail a call.
 */
export async function startReplica(
  start,
  store,
  { runtime, fault, ...options } = {},
) {
  const calls = [];
  let dead = false;
  const memory = faultyStore(store, (call) => {
    calls.push(call);
    return dead ? { fail: "before" } : fault?.(call);
  });
  const server = await start({
    resumableStreams: { batchMs: 5 },
    runtime: { ...runtime, memory: { ...memory, close: async () => {} } },
    ...options,
  });
  /** As after a crash: it writes no more, and its leases run out. */
  async function die() {
    server.server.closeAllConnections();
    dead = true;
    for (const { method, args: [lease] } of [...calls]) {
      if (method === "acquire") await store.commit({ ...lease, ttl: 1 }, {});
    }
  }
  return { ...server, calls, die };
}

/** Declares a test for Koa and the handler, in memory and on SQLite. It is given `replica(options)` and the store. */
export function onEveryStore(name, run) {
  const on = (start, store) =>
    run((options) => startReplica(start, store, options), store);
  contract(`${name} (memory)`, (start) => on(start, inMemoryStore()));
  contract(`${name} (SQLite)`, async (start) => {
    const folder = await mkdtemp(join(tmpdir(), "resumable-"));
    const store = sqliteStore({ path: join(folder, "db") });
    start.afterwards(() =>
      store.close().then(() => rm(folder, { recursive: true }))
    );
    await on(start, store);
  });
}

/** Opens a stream as `user`: a POST of `body`, or with none a GET. `after` is its `Last-Event-ID`. */
export async function watch(
  { url },
  path,
  { body, after, user = "ann", key } = {},
) {
  const line = new AbortController();
  const response = await fetch(url + path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    signal: line.signal,
    headers: {
      "content-type": "application/json",
      "x-user": user,
      ...after && { "last-event-id": after },
      ...key && { "idempotency-key": key },
    },
  });
  if (!response.ok) assert.fail(`${response.status} ${await response.text()}`);
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  /** Each as `{ id, ...event }`, with an event's own `id` as `part`. */
  const frames = [];
  const unread = [];
  let rest = "";

  async function next() {
    while (!unread.length) {
      const { done, value } = await reader.read();
      if (done) return void assert.equal(rest, "");
      const blocks = (rest + decoder.decode(value, { stream: true }))
        .split("\n\n");
      rest = blocks.pop();
      unread.push(...blocks.filter((block) => !block.startsWith(":")));
    }
    const [, id, data] = /^(?:id: (.+)\n)?data: ([^\n]*)$/.exec(unread.shift());
    const event = data === "[DONE]" ? { type: data } : JSON.parse(data);
    frames.push({ ...event, part: event.id, id });
    return frames.at(-1);
  }

  /** Reads up to the next event of a type, or with none to the end. */
  async function until(type) {
    while (await next() && frames.at(-1).type !== type);
    if (type) assert.equal(frames.at(-1)?.type, type, JSON.stringify(frames));
    return frames;
  }
  return { frames, next, until, leave: () => line.abort() };
}

/** Every frame of a stream. */
export const readAll = async (...args) => (await watch(...args)).until();

export const streamIdOf = (frames) => frames[0].id.split(":")[0];

/** All that the store holds, as text. */
export async function dump(store) {
  const records = [];
  for (const kind of ["thread", "run", "request", "stream", "user"]) {
    for (const head of await store.list({ kind, limit: 1_000 })) {
      records.push(await store.read(head, { log: {}, journal: true }));
    }
  }
  return JSON.stringify(records);
}
