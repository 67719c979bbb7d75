import assert from "node:assert/strict";
import { z } from "zod";
import { scriptedModel } from "../../core/testing/mod.ts";
import {
  Agent,
  agentNode,
  CogitatorError,
  InMemoryCheckpointStore,
  toolNode,
  WorkflowBuilder,
} from "../../mod.ts";
import { aborted, callOf, gate, held, spyTool } from "../server/harness.ts";
import { playgroundTest } from "./playground_support.ts";

/** A workflow whose `check_stock` waits for `stock.open()`, and whose `charge` needs approval. */
function orders() {
  const stock = gate();
  const checks = [];
  const charge = spyTool("charge_card", {
    description: "Charges the customer's card.",
    requiresApproval: true,
  });
  const usage = { inputTokens: 400, outputTokens: 21 };
  const model = scriptedModel(() => ({ text: "Low risk", usage }));
  const order = new WorkflowBuilder("order", { description: "Fills an order." })
    .initialState({})
    .input(z.object({ item: z.string().min(1), amount: z.number() }))
    .addParallel("receive", ["check_stock", "score_risk"])
    .addNode("check_stock", async ({ signal, reportProgress }) => {
      checks.push(signal);
      reportProgress(40);
      await Promise.race([stock.opened, aborted(signal)]);
      return { output: { left: 12 } };
    })
    .addNode("score_risk", agentNode(new Agent({ name: "risk", model })))
    .addConditional("decide", () => "charge", {
      after: ["check_stock", "score_risk"],
    })
    .addNode("reject", () => {}, { after: "decide" })
    .addNode(
      "charge",
      toolNode(charge.tool, { argsMapper: ({ amount }) => ({ amount }) }),
      { after: "decide" },
    )
    .addNode("ship", () => ({ state: { shipped: true } }), { after: "charge" })
    .build();
  return { stock, checks, charge, workflows: { order } };
}

const node = (page, name, state) =>
  page.getByRole("listitem", { name: `${name}: ${state}` }).waitFor();

async function placeOrder(page) {
  await page.getByLabel("item", { exact: true }).fill("Kettle");
  await page.getByLabel("amount").fill("39.5");
  await page.keyboard.press("Enter");
  await node(page, "score_risk", "done");
}

playgroundTest(
  "lights up a workflow's graph as it runs, pauses and goes on",
  async ({ page, open, timeline, press, sees, status, looksRight }) => {
    const { workflows, stock, charge } = orders();
    await open({ workflows });
    await page.getByRole("link", { name: "order" }).click();
    await node(page, "ship", "idle");
    assert.equal(await page.locator(".edge").count(), 7);
    await placeOrder(page);
    await node(page, "check_stock", "running");
    await sees("40%");
    await looksRight("workflow-running");
    stock.open();
    await node(page, "charge", "paused");
    await looksRight("workflow-paused");

    await page.reload();
    await node(page, "charge", "paused");
    await node(page, "check_stock", "done");
    await press("Approve");
    await status("Finished");
    await node(page, "ship", "done");
    await node(page, "reject", "idle");
    await sees('"shipped": true');
    assert.deepEqual(charge.calls.map(({ args }) => args), [{ amount: 39.5 }]);
    assert.match(await timeline.innerText(), /ship[^]*Tokens\s+421/);
    await looksRight("workflow-done");
  },
);

playgroundTest(
  "joins a resumable workflow after a reload",
  async ({ page, open, status }) => {
    const { workflows, stock, checks } = orders();
    await open({ workflows, agents: {}, resumableStreams: true });
    await placeOrder(page);
    await page.reload();
    await node(page, "check_stock", "running");
    stock.open();
    await status("Waiting for you");
    assert.equal(checks.length, 1);
  },
);

playgroundTest(
  "says that a reload stopped a workflow that was not resumable",
  async ({ page, open, sees }) => {
    const { workflows, checks } = orders();
    await open({ workflows, agents: {} });
    await placeOrder(page);
    await page.reload();
    await sees("which stopped the run");
    await node(page, "score_risk", "done");
    await node(page, "check_stock", "stopped");
    await aborted(checks[0]);
  },
);

playgroundTest(
  "shows a workflow's failure, and resumes from its checkpoint",
  async ({ page, open, press, sees, status, looksRight }) => {
    const ran = [];
    const flaky = new WorkflowBuilder("flaky").initialState({})
      .addNode("constructor", () => void ran.push("first"))
      .addNode("send", () => {
        if (ran.push("send") > 2) return;
        throw new CogitatorError({
          code: "INVALID_INPUT",
          message: "No stamp",
        });
      }, { after: "constructor" })
      .addLoop("again", { condition: () => false, back: "send", after: "send" })
      .build();
    const workflowCheckpoints = new InMemoryCheckpointStore();
    await open({ workflows: { flaky }, agents: {}, workflowCheckpoints });
    await page.getByLabel("Store each step").check();
    await press("Run");
    await node(page, "send", "failed");
    await status("Failed");
    await looksRight("workflow-failed");
    await press("Resume from the checkpoint");
    await sees("Final state");
    assert.deepEqual(ran, ["first", "send", "send"]);
  },
);

playgroundTest(
  "shows a swarm's turns and blackboard as they change, through a pause",
  async ({ page, open, main, timeline, press, sees, status, looksRight }) => {
    const publish = spyTool("publish", { requiresApproval: true });
    const review = held("Warm and short. ", "**Approved.**");
    const usage = { inputTokens: 100, outputTokens: 10 };
    const draft = { section: "draft", data: "Still warm at seven." };
    const writer = new Agent({
      name: "writer",
      model: scriptedModel([
        { ...callOf("write_blackboard", draft), usage },
        { text: "My draft is on the blackboard.", usage },
      ]),
    });
    const replies = [() => callOf("publish"), review.reply];
    const editor = new Agent({
      name: "editor",
      tools: [publish.tool],
      model: scriptedModel((request) => replies.shift()(request)),
    });
    const slogans = {
      name: "slogans",
      strategy: "pipeline",
      stages: [{ name: "write", agent: writer }, {
        name: "edit",
        agent: editor,
      }],
      blackboard: {
        enabled: true,
        sections: { rules: ["Five words at most"] },
      },
    };
    await open({ swarms: { slogans } }, "/playground#/swarms/slogans");
    const board = page.getByRole("region", { name: "Blackboard" });
    await board.getByText("Five words at most").waitFor();
    await page.getByLabel("Task").fill("A slogan for a bakery");
    await press("Run");
    await status("Waiting for you");
    await board.getByText("Still warm at seven.").waitFor();
    await sees("My draft is on the blackboard.");
    await looksRight("swarm-paused");
    await press("Approve");
    await review.asked;
    review.release();
    await status("Finished");
    await page.getByRole("region", { name: "Result" }).getByText("Approved.")
      .waitFor();
    assert.deepEqual(await main.locator("article h3").allInnerTexts(), [
      "writer",
      "editor",
    ]);
    assert.match(await timeline.innerText(), /writer\s+220 tokens/);
    assert.equal(publish.calls.length, 1);
    await looksRight("swarm");
  },
);

playgroundTest(
  "runs a workflow that is too large to lay out",
  async ({ page, open }) => {
    const builder = new WorkflowBuilder("long").initialState({});
    for (let n = 0; n < 3000; n++) {
      builder.addNode(`n${n}`, () => {}, n ? { after: `n${n - 1}` } : {});
    }
    await open({ agents: {}, workflows: { long: builder.build() } });
    await page.locator("button", { hasText: "Run" }).click();
    await page.locator('[aria-label="n2999: done"]').waitFor();
    assert.equal(await page.locator(".spans li").count(), 300);
  },
);
