/**
 * What every replica and worker of a deployment shares. All of its state is in
 * the PostgreSQL at DATABASE_URL. The model is scripted unless MODEL names a
 * real one, such as `openai/gpt-5.5`.
 * @module
 */

import process from "node:process";
import { Agent, Cogitator, tool } from "@cognikit/core";
import { postgresStore } from "@cognikit/core/postgres";
import { bullQueue } from "@cognikit/core/queue";
import { scriptedModel } from "@cognikit/core/testing";
import pg from "pg";
import { z } from "zod";

/** Reads a variable that has no sensible default. */
export function required(name: string): string {
  const value = process.env[name]?.trim();
  if (value) return value;
  throw new Error(`Set ${name}, or run examples/deploy/up.ts.`);
}

const url = required("DATABASE_URL");

const clerk = new Agent({
  name: "clerk",
  instructions: "You refund orders.",
  model: process.env.MODEL ??
    scriptedModel(({ messages }) =>
      messages.at(-1)?.role === "user"
        ? { toolCalls: [{ name: "refund", arguments: { order: "A-1" } }] }
        : "That is settled."
    ),
  tools: [tool({
    name: "refund",
    description: "Refunds an order",
    parameters: z.object({ order: z.string() }),
    requiresApproval: true,
    execute({ order }) {
      console.log(`Refunded ${order}`);
      return "refunded";
    },
  })],
});

const pool = new pg.Pool({
  connectionString: url,
  max: 10,
  connectionTimeoutMillis: 10_000,
});

/** The options of both `cogitatorApp` and `startWorker`. */
export const shared = {
  cogitator: new Cogitator({
    memory: postgresStore({ client: pool }),
    limits: { maxConcurrentRuns: 2_000, maxConcurrentRunsPerUser: 20 },
    retention: { threads: 90 * 24 * 3_600_000 },
  }),
  queue: bullQueue({ url }),
  agents: { clerk },
  resumableStreams: true,
};

/** On a signal, lets runs finish for up to 25 seconds, calls `then`, and frees the connections. */
export function drainOnSignal(then?: () => void): void {
  let draining: Promise<void> | undefined;
  async function drain(): Promise<void> {
    await shared.cogitator.close({ timeout: 25_000 });
    then?.();
    await shared.queue.close();
    await pool.end();
  }
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => void (draining ??= drain()));
  }
}
