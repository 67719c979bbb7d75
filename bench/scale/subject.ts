/**
 * The measured process: a runtime, and every server in front of it.
 * @module
 */

import { createServer, type RequestListener } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Redis } from "ioredis";
import Koa from "koa";
import pg from "pg";
import { createHandler } from "../../core/http/mod.ts";
import {
  Agent,
  type AgentConfig,
  Cogitator,
  inMemoryStore,
  type Store,
  Swarm,
  WorkflowExecutor,
} from "../../mod.ts";
import { cogitatorApp, setupWebSocket } from "../../server/koa/mod.ts";
import { postgresStore } from "../../server/stores/postgres.ts";
import { redisStore } from "../../server/stores/redis.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";
import { listen } from "../harness/listen.ts";
import type { Said, Served, Where } from "./case.ts";
import { CASES } from "./cases.ts";
import { inputOf } from "./interfaces.ts";

export { begin, end } from "./meter.ts";

/** One row at one size. */
export interface Setting {
  name: string;
  n: number;
  userId: string;
  modelUrl: string;
  store: keyof typeof STORES;
  /** The store's path or URL. */
  address: string;
  /** Serves the fetch handler in place of Koa. */
  handler: boolean;
}

const STORES = {
  memory: () => inMemoryStore({ maxBytes: 2 ** 32 }),
  sqlite: (path: string) => sqliteStore({ path }),
  postgres: (connectionString: string) =>
    postgresStore({ client: new pg.Pool({ connectionString }) }),
  redis: (url: string) => redisStore({ client: new Redis(url) }),
};
const BODY_LIMIT = 2 ** 26;

/** A setting's runtime options, and what it serves. */
export function configure({ name, n, modelUrl: baseUrl }: Setting) {
  const member = (name: string, config?: Partial<AgentConfig>) =>
    new Agent({ name, model: "openai/gpt-5", ...config });
  const served: Served = CASES.get(name)!.serve?.(n, member) ?? {};
  const openai = { baseUrl, apiKey: "bench", format: "openai-chat" as const };
  const llm = { providers: { openai } };
  return { llm, served, agent: member("it", served.agent) };
}

/** As a host of fetch handlers does. */
function bridge(handle: (request: Request) => Promise<Response>) {
  return (async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const body = method === "POST" ? Readable.toWeb(incoming) : null;
    const init = { method, headers, body, duplex: "half" } as RequestInit;
    const response = await handle(new Request(`http://localhost${url}`, init));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    await pipeline(response.body ?? [], outgoing);
  }) satisfies RequestListener;
}

const opened = new Map<string, Store>();
let current: ReturnType<typeof configure> & {
  setting: Setting;
  cogitator: Cogitator;
  close(): void;
};

/** Serves a setting, in place of the last. @returns The server's origin. */
export async function setUp(setting: Setting): Promise<string> {
  current?.close();
  const { store, address, userId } = setting;
  const memory = opened.get(address) ?? STORES[store](address);
  if (address) opened.set(address, memory);
  const configured = configure(setting);
  const { llm, served: { workflow, swarm, resumableStreams }, agent } =
    configured;
  const cogitator = new Cogitator({ llm, memory });
  const things = {
    agents: { it: agent },
    workflows: workflow ? { it: workflow() } : {},
    swarms: swarm ? { it: { name: "it", ...swarm } } : {},
  };
  const auth = () => ({ userId });
  const options = {
    ...things,
    cogitator,
    auth,
    resumableStreams,
    bodyLimit: BODY_LIMIT,
    protocols: ["ai-sdk", "ag-ui", "openai"] as const,
    workflowCheckpoints: memory,
    // No worker takes the jobs, so that they pile up.
    queue: { add: () => Promise.resolve() },
  };
  const server = createServer(
    setting.handler
      ? bridge(createHandler(options))
      : new Koa().use(cogitatorApp(options).routes()).callback(),
  );
  await setupWebSocket(server, { runtime: cogitator, ...things }, {
    auth,
    maxPayloadSize: BODY_LIMIT,
  });
  const close = () => server.close().closeAllConnections();
  current = { ...configured, setting, cogitator, close };
  return await listen(server);
}

/** Stores what the case starts from. */
export async function seed(where: Where): Promise<void> {
  const { setting: { name, n }, cogitator } = current;
  await CASES.get(name)!.seed?.(n, cogitator, where);
}

/** Runs what is served with no server. @returns Its output. */
export async function library(said: Said, where: Where): Promise<string> {
  const { cogitator, agent, served: { workflow, swarm } } = current;
  if (workflow) {
    const { state, error } = await new WorkflowExecutor(cogitator)
      .execute(workflow());
    if (error) throw error;
    return String(state.output);
  }
  const { output } = swarm
    ? await new Swarm(cogitator, { name: "it", ...swarm })
      .run({ input: said.text })
    : await cogitator.run(agent, {
      ...where,
      input: inputOf(said),
      onPartialObject() {},
    });
  return output;
}
