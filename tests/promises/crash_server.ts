/**
 * A server that kills itself at a chosen step. Effects and usage go to files,
 * which outlive it.
 * @module
 */

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import Koa from "koa";
import { Agent, Cogitator, tool } from "../../mod.ts";
import { cogitatorApp } from "../../server/koa/mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";

const { FOLDER, MODEL_URL } = process.env;
const note = (file, value) =>
  appendFileSync(join(FOLDER, file), `${JSON.stringify(value)}\n`);

let stepsLeft = Infinity;
function step(name) {
  if (stepsLeft-- > 0) return;
  note("deaths", name);
  process.kill(process.pid, "SIGKILL");
  // The signal may take a moment, in which nothing more must happen.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

const memory = sqliteStore({ path: join(FOLDER, "data.db") });
for (const method of ["acquire", "commit"]) {
  const write = memory[method].bind(memory);
  memory[method] = async (lease, change) => {
    // Some stores renew by an empty commit, which comes on a timer and is no step.
    if (Object.keys(change).length === 0) return write(lease, change);
    step(`before ${method}`);
    const answer = await write(lease, change);
    step(`after ${method}`);
    return answer;
  };
}

const refund = tool({
  name: "refund",
  description: "Refunds an order.",
  parameters: { type: "object" },
  requiresApproval: true,
  execute({ order }) {
    step("before the effect");
    note("effects", order);
    step("after the effect");
    return "refunded";
  },
});
const cogitator = new Cogitator({
  memory,
  limits: { leaseMs: 800 },
  llm: { providers: { mock: { baseUrl: MODEL_URL } } },
  onUsage(record) {
    step("before billing");
    note("usage", record);
  },
});
await cogitator.housekeep();

const shop = new Agent({ name: "shop", model: "mock/m", tools: [refund] });
const auth = (ctx) => ({ userId: ctx.get("user") });
const server = new Koa()
  .use((ctx, next) => {
    if (ctx.path !== "/die") return next();
    stepsLeft = Number(ctx.query.after);
    ctx.body = {};
  })
  .use(cogitatorApp({ cogitator, agents: { shop }, auth }).routes())
  .listen(0, "127.0.0.1", () => console.log(server.address().port));

// Ends with the test, however that ends.
process.stdin.on("end", () => process.exit()).resume();
