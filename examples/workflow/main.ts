/**
 * An order that fails, pauses for an approval, and still charges the card once.
 * Each leg runs on a new runtime, as it would after a restart. The model is
 * scripted; name a real one, such as `openai/gpt-5.5`, to go live.
 * @module
 */

import {
  Agent,
  agentNode,
  Cogitator,
  InMemoryCheckpointStore,
  tool,
  toolNode,
  WorkflowBuilder,
  WorkflowExecutor,
} from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";
import { z } from "zod";

interface Order {
  items: string[];
  shelves?: string[];
  note?: string;
}

let warehouseIsUp = false;

const writer = new Agent({
  name: "writer",
  instructions: "Write a one-line shipping note.",
  model: scriptedModel(["Your kettle and teapot are on their way."]),
});

const sendEmail = tool({
  name: "send_email",
  description: "Emails the customer.",
  parameters: z.object({ text: z.string() }),
  requiresApproval: true,
  execute: ({ text }) => console.log(`Sent: ${text}`),
});

const fulfil = new WorkflowBuilder<Order>("fulfil")
  .initialState({ items: [] })
  .input(z.object({ items: z.array(z.string()).min(1) }))
  .addParallel("start", ["charge", "reserve"])
  .addNode("charge", () => console.log("Charged the card"))
  .addMap("reserve", ({ input: item, index }) => {
    if (item === "teapot" && !warehouseIsUp) throw new Error("Warehouse down");
    console.log(`Reserved the ${item}`);
    return { output: `shelf ${index}` };
  }, { over: "items", into: "shelves" })
  .addNode(
    "write",
    agentNode(writer, {
      inputMapper: ({ items }) => `Shipped: ${items.join(", ")}`,
      stateMapper: ({ output }) => ({ note: output }),
    }),
    { after: ["charge", "reserve"] },
  )
  .addNode(
    "email",
    toolNode(sendEmail, { argsMapper: ({ note }) => ({ text: note }) }),
    { after: "write" },
  )
  .build();

// To outlast the process, use sqliteStore({ path }) or postgresStore({ client }).
const checkpoints = new InMemoryCheckpointStore();
const restart = (): WorkflowExecutor =>
  new WorkflowExecutor(new Cogitator(), checkpoints);

const failed = await restart().execute(
  fulfil,
  { items: ["kettle", "teapot"] },
  { checkpoint: true },
);
console.log(`Failed at ${failed.failedNode}: ${failed.error?.message}`);

warehouseIsUp = true;
const paused = await restart().resume(fulfil, failed.checkpointId!);
console.log(`Paused for ${paused.pendingApprovals?.[0].toolName}`);

const done = await restart().resume(fulfil, paused.runId, {
  pauseId: paused.pauseId,
  defaultDecision: { approved: true },
});
console.log(`The order is ${done.status}`);
