/**
 * One server or worker of a cluster (replica_cluster.ts), as a real process.
 *
 * Its agent obeys messages of the form `VERB TAG [WHERE:WHAT]`. `say` answers,
 * `act` has an effect first, and `pay` has one that needs approval. WHERE is
 * `model`, `approved` or `tool`, and WHAT happens there: `hold` waits for the
 * tag's gate, while `die` and `freeze` strike this process, once for each tag.
 * @module
 */

import fs from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Agent,
  agentNode,
  Cogitator,
  tool,
  WorkflowBuilder,
} from "@cognikit/core";
import { cogitatorApp } from "@cognikit/core/koa";
import { postgresStore } from "@cognikit/core/postgres";
import { bullQueue, startWorker } from "@cognikit/core/queue";
import { scriptedModel } from "@cognikit/core/testing";
import Koa from "koa";
import pg from "pg";
import { z } from "zod";
import { StreamLog } from "../../core/api/resumable_log.ts";

const config = JSON.parse(process.argv[2]);
const { name, folder } = config;

// However the test ends, this process does not outlive it.
setInterval(() => process.ppid === config.parent || process.exit(1), 500)
  .unref();

/** The ledger is a plain file, so it owes nothing to the store. */
function note(entry) {
  const line = JSON.stringify({ ...entry, by: name }) + "\n";
  fs.appendFileSync(join(folder, "ledger"), line);
}

async function mishap(place, order, signal) {
  const [, tag, where, what] = order.split(/[ :]/);
  if (where !== place) return;
  const struck = () => fs.existsSync(join(folder, tag));
  // A query that timed out during a freeze would stop the run, and hide whether the fence does.
  while (what === "freeze" && !struck() && pool.idleCount < pool.totalCount) {
    await sleep(1);
  }
  if (what === "hold") {
    note({ type: "held", tag });
    while (!fs.existsSync(join(folder, tag))) await sleep(10, 0, { signal });
  } else if (!struck()) {
    fs.writeFileSync(join(folder, tag), "");
    note({ type: what, tag });
    process.kill(process.pid, what === "die" ? "SIGKILL" : "SIGSTOP");
  }
}

async function effect(order, { deps, signal }) {
  note({ type: "effect", tag: order.split(" ")[1], deps });
  await mishap("tool", order, signal);
  return "ok";
}

/** Arguments are checked again between approval and effect. The caller opens `TAG.paused` before it approves. */
async function check(order) {
  const paused = join(folder, `${order.split(" ")[1]}.paused`);
  if (fs.existsSync(paused)) await mishap("approved", order);
  return true;
}

const effectTool = (name, more) =>
  tool({
    name,
    description: "Has an effect",
    parameters: z.object({ order: z.string().refine(check) }),
    execute: ({ order }, context) => effect(order, context),
    ...more,
  });

const ORDER = /\b(say|act|pay) [\w-]+( \w+:\w+)?/;

const model = scriptedModel(async ({ messages, signal }) => {
  const orders = messages.filter(({ role }) => role === "user")
    .map(({ content }) => ORDER.exec(content)[0]);
  const order = orders.at(-1);
  const [verb, tag] = order.split(" ");
  note({ type: "model", tag, saw: orders.map((each) => each.split(" ")[1]) });
  const result = messages.at(-1).toolResults?.[0];
  if (!result) await mishap("model", order, signal);
  if (!result && verb !== "say") {
    return { toolCalls: [{ name: verb, arguments: { order } }] };
  }
  const word = !result ? "Heard" : result.result === "ok" ? "Done" : "Unsure";
  return { text: `${word} ${tag} and that is all`, delayMs: 2 };
});

const clerk = new Agent({
  name: "clerk",
  model,
  tools: [effectTool("act"), effectTool("pay", { requiresApproval: true })],
});

const chain = new WorkflowBuilder("chain").initialState({})
  .addNode("first", ({ state }) => {
    note({ type: "node", tag: state.input.split(" ")[1] });
    return { output: state.input };
  })
  .addNode("clerk", agentNode(clerk), { after: ["first"] })
  .build();

const desk = { name: "desk", strategy: "round-robin", agents: [clerk] };

if (config.noteFrames) {
  // Each frame as its run made it, before any connection or the store has seen it.
  const { add } = StreamLog.prototype;
  StreamLog.prototype.add = function (data) {
    note({ type: "frame", id: `${this.id}:${this.seq + 1}`, data });
    add.call(this, data);
  };
}

const pool = new pg.Pool({
  connectionString: config.storeUrl,
  application_name: `${config.schema}_${name}`,
  max: config.poolSize ?? 6,
});
const store = postgresStore({ client: pool, schema: config.schema });
const log = (message, fields) =>
  note({ type: "log", message, error: String(fields?.error) });
const cogitator = new Cogitator({
  memory: store,
  limits: { leaseMs: 2_000, abortGrace: 500, ...config.limits },
  retention: config.retention,
  logger: { warn: log, error: log },
  deps: ({ userId, scope }) => `${userId} of ${scope?.tenant}`,
});
const queue = bullQueue({
  url: config.queueUrl,
  name: config.schema,
  timeout: config.queueTimeout,
});
const options = {
  cogitator,
  queue,
  agents: { clerk },
  workflows: { chain },
  swarms: { desk, far: { ...desk, distributed: { enabled: true } } },
  auth: (ctx) => ({ userId: ctx.get("x-user") }),
  scope: () => ({ tenant: "north" }),
  resumableStreams: config.resumableStreams,
};

process.on("SIGTERM", async () => {
  await cogitator.close({ timeout: config.drainMs ?? 60_000 });
  // Nothing is forced, so the process ends only if it leaves no connection behind.
  server?.close();
  // A client's pool may hold a connection that has never carried a request.
  setTimeout(() => server?.closeAllConnections(), 1_000).unref();
  await queue.close();
  await pool.end();
});

let server;
if (name.startsWith("worker")) {
  await startWorker({ ...options, concurrency: config.concurrency });
  console.log("ready");
} else {
  const app = Object.assign(new Koa(), { silent: true });
  app.use(async (ctx, next) => {
    const [, action, userId] = ctx.path.split("/");
    if (action === "erase") ctx.body = await cogitator.eraseUser(userId);
    else if (action === "housekeep") ctx.body = await cogitator.housekeep();
    else await next();
  }).use(cogitatorApp(options).routes());
  server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
}
