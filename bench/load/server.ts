/**
 * The process under load: Koa and a WebSocket server on our built package.
 * @module
 */

import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { Agent, Cogitator, type CogitatorConfig, tool } from "@cognikit/core";
import { cogitatorApp, setupWebSocket } from "@cognikit/core/koa";
import { sqliteStore } from "@cognikit/core/sqlite";
import Koa from "koa";
import { listen } from "../harness/listen.ts";
import { lasting, sockets } from "./census.ts";
import { Ledger } from "./ledger.ts";
import { QUIET } from "./plan.ts";

export { cpuTime } from "../harness/cpu.ts";
export { counts, memory, openSockets, socketListeners } from "./census.ts";

/** How a server is set up. */
export interface Settings {
  /** The model's. */
  baseUrl: string;
  /** A SQLite file. Otherwise there is no store. */
  sqlite?: string;
  /** How many runs of the mix to keep account of. */
  runs?: number;
}

/** Where a server listens. */
export interface Origins {
  /** The runtime with default deadlines. */
  usual: string;
  /** A second one, which soon gives up on a silent model. */
  impatient: string;
}

/** Counters that the server keeps. */
export interface Tally {
  /** Runs that have begun and not ended. */
  running: number;
  /** Deps that were built and not released. */
  deps: number;
}

const DEADLINE_MS = 50;
const counters: Tally = { running: 0, deps: 0 };
let ledger: Ledger;
let usual: Awaited<ReturnType<typeof serve>>;

// Such as a pile of listeners on one emitter.
process.on("warning", (warning) => {
  if (warning.name !== "ExperimentalWarning") throw warning;
});

const tools = [
  tool({ name: "look", description: "Works.", execute: () => "seen" }),
  tool({
    name: "fail",
    description: "Throws.",
    execute: () => Promise.reject(new Error("Broken")),
  }),
  tool({
    name: "stall",
    description: "Times out.",
    timeout: DEADLINE_MS,
    async execute(_, { signal }) {
      await once(signal, "abort");
      signal.throwIfAborted();
    },
  }),
  tool({
    name: "pay",
    description: "Waits for approval.",
    requiresApproval: true,
    execute: (_, { threadId }) => (ledger.pay(threadId), "paid"),
  }),
];
const model = "local/gpt-5";
const agents = {
  chat: new Agent({ name: "chat", model, tools }),
  hasty: new Agent({ name: "hasty", model, timeout: DEADLINE_MS }),
};

function account<T extends { status: string }>(
  threadId: string | undefined,
  run: Promise<T>,
): Promise<T> {
  counters.running++;
  run.then(({ status }) => status, ({ code }) => code).then((ending) => {
    counters.running--;
    if (threadId) ledger.end(threadId, ending);
  });
  return run;
}

async function serve(config: CogitatorConfig) {
  const runtime = new Cogitator({
    ...config,
    deps: () => ++counters.deps,
    releaseDeps: () => --counters.deps,
    logger: QUIET,
  });
  const run = runtime.run.bind(runtime);
  const resume = runtime.resume.bind(runtime);
  runtime.run = (agent, options) =>
    account(options.threadId, run(agent, options));
  runtime.resume = (agent, threadId, options) =>
    account(threadId, resume(agent, threadId, options));

  // Koa reports each caller who hangs up roughly.
  const app = new Koa().on("error", (error) => {
    if (error.code !== "ECONNRESET" && error.code !== "EPIPE") throw error;
  });
  app.use(cogitatorApp({ cogitator: runtime, agents }).routes());
  const server = createServer(app.callback());
  const context = { runtime, agents, workflows: {}, swarms: {} };
  lasting.push(app, server, await setupWebSocket(server, context));
  return { runtime, app, origin: await listen(server) };
}

/** Starts listening. */
export async function start(settings: Settings): Promise<Origins> {
  const { baseUrl, sqlite, runs = 0 } = settings;
  ledger = new Ledger(runs);
  const memory = sqlite ? sqliteStore({ path: sqlite }) : undefined;
  const llm = { providers: { local: { baseUrl } }, retry: { initialDelay: 5 } };
  const timeout = { idle: DEADLINE_MS };
  usual = await serve({ memory, llm });
  const impatient = await serve({ memory, llm: { ...llm, timeout } });
  return { usual: usual.origin, impatient: impatient.origin };
}

/** Serves the usual runtime on a Unix socket too. */
export async function listenAt(path: string): Promise<void> {
  const server = createServer(usual.app.callback());
  server.on("connection", (socket) => sockets.server.add(socket));
  await once(server.listen(path), "listening");
}

/** The counters. */
export const tally = (): Tally => counters;

/** For each caller whose socket the kernel has no room for, the bytes that wait here. */
export function backlogs(): number[] {
  return [...sockets.server].filter((socket) => socket.writableNeedDrain)
    .map((socket) => socket.writableLength);
}

/** Bytes read from the model, on the `n` connections that have read the most. */
export function mostRead(n: number): number {
  return [...sockets.client].map((socket) => socket.bytesRead)
    .sort((a, b) => b - a).slice(0, n).reduce((sum, bytes) => sum + bytes, 0);
}

/** Checks the first `runs` of the mix. @returns What is wrong with each that fails. */
export async function audit(runs: number): Promise<[number, string][]> {
  const wrong: [number, string][] = [];
  for (let n = 0; n < runs; n++) {
    await ledger.check(n, usual.runtime)
      .catch((error) => wrong.push([n, error.message]));
  }
  return wrong;
}
