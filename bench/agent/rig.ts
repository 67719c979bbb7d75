/**
 * A model, and a Koa server for each contender.
 * @module
 */

import { type Child, startAll } from "../harness/child.ts";
import type { Script } from "../model/server.ts";
import { type Model, startModel } from "../model/start.ts";
import { ask, drive, type Load } from "./load.ts";
import type { Settings } from "./side.ts";

/** One contender's server. */
export interface Server {
  name: string;
  url: string;
  child: Child;
}

/** What the agent rows measure on. */
export interface Rig {
  model: Model;
  servers: Server[];
}

/** The usual run: one tool call, then 200 deltas. */
export const RUN: Script = { tool: true, deltas: 200 };

/** Starts a server for each contender. */
export async function startServers(
  stack: AsyncDisposableStack,
  contenders: Record<string, string>,
  settings: Settings,
): Promise<Server[]> {
  const worker = import.meta.resolve("./worker.ts");
  const children = await startAll(stack, worker, contenders, settings);
  return Promise.all(children.map(async (child) => ({
    name: child.name,
    url: await child.call<string>("url"),
    child,
  })));
}

/** Starts the model and the servers, and warms them up on the usual run. */
export async function startRig(
  stack: AsyncDisposableStack,
  contenders: Record<string, string>,
  store: Omit<Settings, "baseUrl"> = {},
): Promise<Rig> {
  const model = await startModel(stack);
  const settings = { ...store, baseUrl: model.baseUrl };
  const servers = await startServers(stack, contenders, settings);
  await model.play(RUN);
  for (const { url } of servers) {
    await drive(() => ask(url, RUN), { callers: 8, ms: 4_000 });
  }
  return { model, servers };
}

/** How far a counter of the server's moves for each of the usual runs. */
export async function perRun(
  { url, child }: Server,
  counter: "cpuTime" | "queryCount",
  load: Load,
): Promise<number> {
  const before = await child.call(counter);
  const runs = await drive(() => ask(url, RUN), load);
  return (await child.call(counter) - before) / runs;
}

/** Milliseconds of the server's CPU for each of the usual runs. */
export async function cpuPerRun(server: Server, load: Load): Promise<number> {
  return await perRun(server, "cpuTime", load) / 1_000;
}
