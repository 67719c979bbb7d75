import assert from "node:assert/strict";
import { z } from "zod";
import { faults } from "../../core/testing/mod.ts";
import {
  aborted,
  callOf,
  eventually,
  gate,
  held,
  spyTool,
} from "../server/harness.ts";
import { playgroundTest } from "./playground_support.ts";

const refundTool = () =>
  spyTool("refund", {
    description: "Pays money back to the customer's card.",
    parameters: z.object({ order: z.string(), dollars: z.number() }),
    requiresApproval: true,
    sideEffects: ["external"],
  });
const REFUND = callOf("refund", { order: "A-1042", dollars: 39 });
const argsOf = ({ calls }) => calls.map(({ args }) => args);
const occurrences = async (main, text) =>
  (await main.innerText()).split(text).length - 1;

playgroundTest(
  "streams reasoning, a tool call and an answer, and times them",
  async ({ page, open, main, timeline, say, sees, status, looksRight }) => {
    const order = spyTool("find_order", {
      parameters: z.object({ order: z.string() }),
      execute: () => ({ item: "Kettle", shipped: true }),
    });
    const answer = held(
      "Your **kettle** has shipped.\n\n",
      "| Step | Day |\n| - | - |\n| Packed | Monday |\n| Arrives | Friday |\n\n- Track it with `A-1042`",
    );
    const usage = { inputTokens: 1200, outputTokens: 34 };
    await open({
      agent: { tools: [order.tool] },
      script: [{
        reasoning: "I should look it up.",
        ...callOf("find_order", { order: "A-1042" }),
        usage,
      }, (request) => ({ ...answer.reply(request), usage })],
    });
    await sees("Helps");
    await looksRight("welcome");
    await say("Where is my order?");
    await main.locator("strong", { hasText: "kettle" }).waitFor();
    await status("Running");
    answer.release();
    await status("Finished");
    await main.getByRole("cell", { name: "Friday" }).waitFor();
    await main.getByText("Reasoning").click();
    await sees("I should look it up.");
    await main.locator("summary", { hasText: "find_order" }).click();
    await sees('"item": "Kettle"');
    const steps = await timeline.locator("li .name").allInnerTexts();
    assert.deepEqual(steps.filter((step) => !step.startsWith("Waiting")), [
      "Reasoning",
      "find_order",
      "Answer",
    ]);
    assert.match(await timeline.innerText(), /Tokens\s+2,468\s+In\s+2,400/);
    await looksRight("chat");

    const before = await main.locator(".transcript").textContent();
    await page.reload();
    await sees("Friday");
    assert.equal(await main.locator(".transcript").textContent(), before);
    await timeline.getByText("find_order").waitFor();
    await looksRight(
      "stored",
      () => page.getByRole("button", { name: "Timeline" }).click(),
    );
  },
);

for (const resumableStreams of [false, true]) {
  playgroundTest(
    `stops a run, with resumableStreams ${resumableStreams}`,
    async ({ open, say, sees, press, status }) => {
      const answer = held();
      await open({ script: [answer.reply, "Again"], resumableStreams });
      await say("Hi");
      await sees("Half");
      await press("Stop");
      await aborted((await answer.asked).signal);
      await status("Stopped");
      await say("More");
      await sees("Again");
    },
  );
}

playgroundTest(
  "approves a call once, after a reload too",
  async ({ page, open, main, say, sees, status, looksRight }) => {
    const refund = refundTool();
    await open({
      agent: { tools: [refund.tool] },
      script: [{ text: "I can refund that.", ...REFUND }, "Refunded."],
    });
    await say("The kettle came broken. Please refund order A-1042.");
    await status("Waiting for you");
    await looksRight("approval");
    await page.reload();
    await page.getByRole("region").getByText('"dollars": 39').first().waitFor();
    assert.deepEqual(refund.calls, []);
    await page.getByRole("button", { name: "Approve" }).dblclick();
    await sees("Refunded.");
    assert.deepEqual(argsOf(refund), [{ order: "A-1042", dollars: 39 }]);
    assert.equal(await main.locator(".tool").count(), 1);
    assert.equal(await occurrences(main, "I can refund that."), 1);
  },
);

playgroundTest(
  "edits a call, and keeps an edit that the server refuses",
  async ({ page, open, main, timeline, say, sees, press, looksRight }) => {
    const refund = refundTool();
    await open({ agent: { tools: [refund.tool] }, script: [REFUND, "Paid."] });
    await say("Refund");
    await press("Edit");
    const editor = page.getByRole("textbox", { name: "Arguments" });
    await editor.fill("{");
    await press("Approve as edited");
    assert.match(await editor.evaluate((it) => it.validationMessage), /JSON/);
    await editor.fill('{ "order": "A-1042", "dollars": "ten" }');
    await press("Approve as edited");
    await sees("The arguments do not fit the tool");
    assert.doesNotMatch(await timeline.textContent(), /failed/);
    assert.match(await editor.inputValue(), /"ten"/);
    await looksRight("edit");
    await editor.fill('{ "order": "A-1042", "dollars": 10 }');
    await press("Approve as edited");
    await sees("Paid.");
    assert.deepEqual(argsOf(refund), [{ order: "A-1042", dollars: 10 }]);
    assert.match(await main.locator(".tool").textContent(), /"dollars": 10/);
  },
);

playgroundTest(
  "decides each call of a pause, and gives the model a reason",
  async ({ page, open, main, say, sees, press }) => {
    const refund = refundTool();
    const toolCalls = ["A", "B"].map((order) => ({
      id: order,
      name: "refund",
      arguments: { order, dollars: 1 },
    }));
    const api = await open({
      agent: { tools: [refund.tool] },
      script: [{ toolCalls }, "One of two."],
    });
    await say("Refund both");
    const cards = page.getByRole("region", { name: "Approval" });
    await cards.first().getByLabel("Reason").fill("Too old");
    await page.keyboard.press("Enter");
    await press("Approve", cards.last());
    await sees("One of two.");
    assert.deepEqual(argsOf(refund), [{ order: "B", dollars: 1 }]);
    assert.match(JSON.stringify(api.model.requests[1].messages), /Too old/);
    assert.deepEqual(await main.locator(".tool .badge").allInnerTexts(), [
      "declined",
      "done",
    ]);
  },
);

playgroundTest(
  "catches up with a pause that was answered elsewhere",
  async ({ page, open, main, say, sees, press, status }) => {
    const refund = refundTool();
    const api = await open({
      agent: { tools: [refund.tool] },
      script: [REFUND, "Paid."],
    });
    await say("Refund");
    await status("Waiting for you");
    const threadId = page.url().split("/").at(-1);
    await api.resume({ threadId, defaultDecision: { approved: true } });
    await press("Approve");
    await sees("answered elsewhere");
    await sees("Paid.");
    assert.equal(refund.calls.length, 1);
    assert.equal(await main.getByRole("region").count(), 0);
  },
);

playgroundTest(
  "makes a form from a question's schema",
  async ({ page, open, say, sees, press, looksRight }) => {
    const answers = [];
    const responseSchema = z.object({
      seat: z.enum(["window", "aisle"]),
      bags: z.int().min(0).max(3).describe("Checked bags, up to three"),
      insured: z.boolean(),
      meals: z.array(z.enum(["lunch", "dinner"])),
      contact: z.object({ email: z.email() }),
      note: z.string().optional(),
      stops: z.array(z.string()).optional(),
    });
    const book = spyTool("book", {
      async execute(_, { interrupt }) {
        const message = "How would you like to fly?";
        const form = await interrupt({ reason: "a", message, responseSchema });
        const free = await interrupt({ reason: "b", message: "Your name?" });
        answers.push(form, free);
      },
    });
    await open({
      agent: { tools: [book.tool] },
      script: [callOf("book"), "Booked."],
    });
    await say("Book me a flight to Oslo");
    await page.getByLabel("aisle").check();
    await page.getByLabel("bags").fill("9");
    await page.getByLabel("No", { exact: true }).check();
    await page.getByLabel("dinner").check();
    await page.getByLabel("email").fill("a@example.com");
    await page.getByLabel("stops").fill('["Bergen"]');
    await looksRight("question");
    await press("Send answer");
    assert.ok(
      await page.getByLabel("bags").evaluate((it) => it.validity.rangeOverflow),
    );
    await page.getByLabel("bags").fill("0");
    await press("Send answer");
    await sees("Your name?");
    await page.getByRole("textbox", { name: "Answer" }).fill("42");
    await press("Send answer");
    await sees("Booked.");
    assert.deepEqual(answers, [{
      seat: "aisle",
      bags: 0,
      insured: false,
      meals: ["dinner"],
      contact: { email: "a@example.com" },
      stops: ["Bergen"],
    }, "42"]);
  },
);

playgroundTest(
  "joins a resumable run after a reload, and repeats nothing",
  async ({ page, open, main, say, sees, status, looksRight }) => {
    const look = spyTool("look");
    const answer = held("First half, ", "second half.");
    const api = await open({
      resumableStreams: true,
      agent: { tools: [look.tool] },
      script: [{ text: "Looking.", ...callOf("look") }, answer.reply],
    });
    await say("Tell me");
    await sees("First half,");
    await page.reload();
    await sees("First half,");
    await status("Running");
    await looksRight("reload");
    answer.release();
    await status("Finished");
    for (const text of ["Tell me", "Looking.", "First half, second half."]) {
      assert.equal(await occurrences(main, text), 1, text);
    }
    assert.equal(await main.locator(".tool").count(), 1);
    assert.deepEqual([look.calls.length, api.model.requests.length], [1, 2]);
  },
);

playgroundTest(
  "stops a run that it joined after a reload",
  async ({ page, open, say, sees, press, status }) => {
    const answer = held();
    await open({ resumableStreams: true, script: [answer.reply] });
    await say("Hi");
    await sees("Half");
    await page.reload();
    await sees("Half");
    await press("Stop");
    await aborted((await answer.asked).signal);
    await status("Stopped");
  },
);

playgroundTest(
  "shows what was stored after a reload, if streams are not resumable",
  async ({ page, open, main, say, sees }) => {
    await open({ script: [held("First half, ").reply] });
    await say("Tell me");
    await sees("First half,");
    await page.reload();
    await sees("This reply was cut off.");
    assert.equal(await occurrences(main, "First half,"), 1);
  },
);

playgroundTest(
  "follows a run of another client as it is stored",
  async ({ page, open, sees, status }) => {
    const answer = held();
    const api = await open({ script: [answer.reply] });
    const running = api.run({ input: "From afar", threadId: "a/b c" });
    await answer.asked;
    await page.goto(`${api.url}/playground#/agents/chat/a%2Fb%20c`);
    await sees("From afar");
    await status("Running");
    answer.release();
    await running;
    await sees("Half done");
    await page.getByRole("button", { name: "Send" }).waitFor();
  },
);

playgroundTest(
  "shows a failure after the text that came before it",
  async ({ open, main, say, status, looksRight }) => {
    await open({ script: [{ text: "So far", fault: faults.cut() }] });
    await say("Hi");
    await status("Failed");
    assert.match(await main.innerText(), /So far[^]*LLM_/);
    await looksRight("failure");
  },
);

for (
  const [who, auth] of [["a user", () => ({ userId: "ada" })], [
    "an anonymous caller",
    undefined,
  ]]
) {
  playgroundTest(
    `lists, opens and deletes the threads of ${who}`,
    async ({ page, open, main, say, sees, press, status, looksRight }) => {
      const slow = held();
      const api = await open({ auth, script: [slow.reply, "Second answer"] });
      const link = (name) => page.getByRole("link", { name });
      await say("First question");
      await sees("Half");
      await link("New thread").click();
      await sees("Helps");
      await say("Second question");
      await sees("Second answer");
      // The first run has gone on out of sight.
      slow.release();
      await link("First question").click();
      await sees("Half done");
      await status("Finished");
      assert.doesNotMatch(await main.innerText(), /Second/);
      await page.reload();
      await link("Second question").click();
      await sees("Second answer");
      await looksRight("threads", () => press("Menu"));

      const threadId = page.url().split("/").at(-1);
      page.once("dialog", (dialog) => dialog.accept());
      await link("Second question").hover();
      await press("Delete thread: Second question");
      await link("Second question").waitFor({ state: "detached" });
      await sees("Helps");
      assert.deepEqual(await api.lines(threadId), []);
    },
  );
}

playgroundTest(
  "holds a conversation on a server with no store",
  async ({ page, open, say, sees, status }) => {
    const api = await open({
      runtime: { memory: undefined },
      script: ["One", "Two"],
    });
    await page.getByText("Threads need a store").waitFor();
    await say("First");
    await status("Finished");
    await say("Second");
    await sees("Two");
    assert.equal(api.model.requests[1].messages.length, 3);
  },
);

playgroundTest(
  "loads a long thread a page at a time, with each result beside its call",
  async ({ page, open, main, sees, press }) => {
    const look = spyTool("look");
    const script = Array.from({ length: 19 }, (_, n) => [
      callOf("look", { amount: n }, `call_${n}`),
      `Answer ${n}.`,
    ]).flat();
    const api = await open({ agent: { tools: [look.tool] }, script });
    for (let n = 0; n < 19; n++) {
      await api.run({ input: `Question ${n}.`, threadId: "long" });
    }
    // These put the page's edge between a call and its result.
    for (const content of ["Note 1.", "Note 2."]) {
      await api.post("/threads/long/messages", { role: "user", content });
    }
    await page.goto(`${api.url}/playground#/agents/chat/long`);
    await sees("Note 2.");
    assert.equal(await occurrences(main, "Question 0."), 0);
    await press("Show earlier messages");
    await sees("Question 0.");
    assert.deepEqual(
      (await main.innerText()).match(/(Question|Answer) \d+/g),
      script.map((_, n) => `${n % 2 ? "Answer" : "Question"} ${n >> 1}`),
    );
    assert.deepEqual(
      await main.locator(".tool .badge").allInnerTexts(),
      Array(19).fill("done"),
    );
  },
);

playgroundTest(
  "leaves what is drawn alone while a long answer grows, and follows its end",
  async ({ page, open, main, say, sees }) => {
    const more = [gate(), gate(), gate()];
    async function* text() {
      for (const [part, { opened }] of more.entries()) {
        for (let n = 0; n < 300; n++) yield `Paragraph ${part}.${n}\n\n`;
        await opened;
      }
    }
    await open({ script: [() => ({ text: text() })] });
    await say("Write a lot");
    await sees("Paragraph 0.299");
    const early = await main.getByText("Paragraph 0.250").elementHandle();
    const scroller = main.locator(".scroller");
    const fromEnd = () =>
      scroller.evaluate((it) =>
        it.scrollHeight - it.scrollTop - it.clientHeight
      );
    more[0].open();
    await sees("Paragraph 1.299");
    await eventually(async () => await fromEnd() < 2);
    await scroller.evaluate((it) =>
      new Promise((scrolled) => {
        it.addEventListener("scroll", scrolled);
        it.scrollTop = 100;
      })
    );
    more[1].open();
    more[2].open();
    await page.getByRole("status").getByText("Finished").waitFor();
    assert.equal(await scroller.evaluate((it) => it.scrollTop), 100);
    assert.ok(await early.evaluate((it) => it.isConnected));
    assert.equal(await main.locator(".prose p").count(), 900);
  },
);
