/**
 * The demo's server: a support agent with two tools, served by Koa, on SQLite.
 * @module
 */

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import Koa from "koa";
import { Agent } from "../../core/agents/agent.ts";
import type { ModelRef } from "../../core/agents/host.ts";
import { tool } from "../../core/agents/tool.ts";
import type { Logger } from "../../core/runs/logger.ts";
import { Cogitator } from "../../core/runtime/cogitator.ts";
import { cogitatorApp } from "../koa/mod.ts";
import { sqliteStore } from "../stores/sqlite.ts";

/** What the demo tells its server. */
export interface DemoSettings {
  /** The SQLite file, which outlives the process. */
  path: string;
  /** A real model's name, or the scripted one's address. */
  model: ModelRef;
}

const order = { type: "string", description: "Such as A-1042." };

const findOrder = tool<{ order: string }>({
  name: "find_order",
  description: "Gives an order's item, price and state.",
  parameters: { type: "object", properties: { order }, required: ["order"] },
  execute: ({ order }) => ({
    order,
    item: "teapot",
    dollars: 39,
    state: "delivered",
  }),
});

const refund = tool<{ order: string; dollars: number }>({
  name: "refund",
  description: "Pays money back to the customer.",
  parameters: {
    type: "object",
    properties: { order, dollars: { type: "number" } },
    required: ["order", "dollars"],
  },
  requiresApproval: true,
  sideEffects: ["external"],
  execute: ({ dollars }) => ({ refunded: dollars }),
});

/** Starts the server on a free loopback port. @returns The port. */
export async function startDemoServer(
  { path, model }: DemoSettings,
  logger: Logger,
): Promise<number> {
  const support = new Agent({
    name: "support",
    model,
    instructions:
      "You work for a shop. Look the order up, then refund a damaged item " +
      "in full without asking. Answer in one or two sentences.",
    tools: [findOrder, refund],
  });
  const cogitator = new Cogitator({ memory: sqliteStore({ path }), logger });
  const app = new Koa().use(
    cogitatorApp({ cogitator, agents: { support } }).routes(),
  );
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}
