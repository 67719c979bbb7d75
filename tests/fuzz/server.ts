/**
 * A Koa server and its WebSocket on a loopback port, with every feature on,
 * SQLite behind them and a scripted model. No input should make it fail.
 * @module
 */

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, agentNode, Cogitator, WorkflowBuilder } from "../../mod.ts";
import { cogitatorApp, setupWebSocket } from "../../server/koa/mod.ts";
import { sqliteStore } from "../../server/stores/sqlite.ts";
import { callOf, listen, quietKoa, spyTool } from "../server/harness.ts";

/** `clerk` pauses for an approval at each new message, and `chat` never does. */
function exposed(refused: string[]) {
  const modelOf = (reply) => {
    const model = scriptedModel((request) => {
      model.requests.length = 0;
      return reply(request);
    });
    refused.push(model.refused);
    return model;
  };
  const chat = new Agent({ name: "chat", model: modelOf(() => "Hello!") });
  const clerk = new Agent({
    name: "clerk",
    model: modelOf(({ messages }) =>
      messages.at(-1).role === "tool" ? "Refunded" : callOf("refund")
    ),
    tools: [spyTool("refund", { requiresApproval: true }).tool],
  });
  const returns = new WorkflowBuilder("returns").initialState({})
    .input({
      type: "object",
      properties: {
        order: { type: "integer", minimum: 1 },
        notes: { type: "object", additionalProperties: { type: "string" } },
      },
    })
    .addNode("echo", ({ state }) => ({ output: state.input }))
    .addNode("ask", agentNode(clerk, { inputMapper: () => "Refund it" }), {
      after: ["echo"],
    })
    .build();
  const desk = {
    name: "desk",
    strategy: "round-robin",
    agents: [clerk, chat],
    blackboard: { enabled: true, sections: { notes: [] } },
  };
  return { agents: { chat, clerk }, workflows: { returns }, swarms: { desk } };
}

/**
 * Starts it. `faults()` gives, once each, the errors that it has logged and the
 * requests of its own that the model has refused.
 */
export async function startServer(socketConfig = {}) {
  const folder = await mkdtemp(join(tmpdir(), "cognikit-fuzz-"));
  const store = sqliteStore({ path: join(folder, "store.db") });
  const logged = [];
  const lists = [logged];
  const error = (message, fields) =>
    logged.push(`${message}: ${fields?.error?.stack ?? fields?.error}`);
  const runtime = new Cogitator({
    memory: store,
    logger: { warn() {}, error },
  });
  const shared = {
    ...exposed(lists),
    workflowCheckpoints: store,
    acceptContext: ["page"],
  };
  const auth = () => ({ userId: "ann" });
  const router = cogitatorApp({
    ...shared,
    cogitator: runtime,
    auth,
    protocols: ["ai-sdk", "ag-ui", "openai"],
    resumableStreams: true,
    enableSwagger: true,
    // No worker is behind it, so its jobs stay queued.
    queue: { add: () => Promise.resolve() },
  });
  const client = await listen(quietKoa().use(router.routes()).callback());
  await setupWebSocket(client.server, { ...shared, runtime }, {
    auth,
    ...socketConfig,
  });
  return {
    ...client,
    faults: () => lists.flatMap((list) => list.splice(0)),
    async [Symbol.asyncDispose]() {
      await runtime.close({ timeout: 1 });
      await client.close();
      await store.close();
      await rm(folder, { recursive: true });
    },
  };
}
