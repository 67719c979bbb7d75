import assert from "node:assert/strict";
import { faults, scriptedModel } from "../../../core/testing/mod.ts";
import { Agent } from "../../../mod.ts";
import { callOf, contract, spyTool, typesOf } from "../harness.ts";
import { agUiAgent, PIXEL, promptOf, protocols } from "./clients.ts";

/** A server whose agent calls one tool, then says "Done". */
async function withTool(start, name, config, options) {
  const { tool, calls } = spyTool(name, config);
  const server = await start({
    protocols,
    agent: { tools: [tool] },
    script: [callOf(name, { amount: 5 }), "Done"],
    ...options,
  });
  return { server, calls, agent: agUiAgent(server) };
}
const GUARDED = { requiresApproval: true };
const asking = (question) => ({
  execute: (_, { interrupt }) =>
    interrupt({ reason: "seat", message: "Which?", ...question }),
});

contract("HttpAgent holds a conversation with a tool", async (start) => {
  const usage = { inputTokens: 10, outputTokens: 5 };
  const { server, agent, calls } = await withTool(start, "lookup", {}, {
    script: [
      { reasoning: "Hmm.", text: ["A ", "sec "], ...callOf("lookup"), usage },
      { text: "Found.", usage },
    ],
  });
  const events = await agent.say("Look", { runId: "run-1" });
  assert.deepEqual(agent.lines(), [
    "user: Look",
    "reasoning: Hmm.",
    "assistant: A sec lookup{}",
    'tool: {"ok":true}',
    "assistant: Found.",
  ]);
  for (const { threadId, runId } of [events[0], events.at(-1)]) {
    assert.deepEqual([threadId, runId], [agent.threadId, "run-1"]);
  }
  assert.deepEqual(events.at(-1).outcome, { type: "success" });
  assert.equal(events.at(-1).usage[0].totalTokens, 30);
  await agent.say("More");
  assert.deepEqual([promptOf(server).length, calls.length], [5, 1]);
});

contract("HttpAgent gets a structured answer as its result", async (start) => {
  const agent = agUiAgent(
    await start({
      protocols,
      agent: { responseFormat: { type: "json" } },
      script: ['{"n":1}'],
    }),
  );
  assert.deepEqual((await agent.say("Count")).at(-1).result, { n: 1 });
});

for (
  const [does, payload, args, result] of [
    ["approves", { approved: true }, [{ amount: 5 }], /ok/],
    ["edits", { approved: true, editedArgs: { amount: 1 } }, [{ amount: 1 }]],
    ["declines", { approved: false, reason: "No" }, [], /Declined: No/],
    ["cancels", undefined, [], /Declined/],
  ]
) {
  contract(`HttpAgent ${does} a call`, async (start) => {
    const { agent, calls } = await withTool(start, "refund", GUARDED);
    await agent.say("Refund");
    const [{ reason, toolCallId, metadata }] = agent.pendingInterrupts;
    assert.deepEqual(
      [reason, toolCallId, metadata.arguments, calls.length],
      ["tool_call", "call_refund", { amount: 5 }, 0],
    );
    const events = await agent.answer(payload);
    assert.equal(events[1].type, "TOOL_CALL_RESULT");
    assert.match(events[1].content, result ?? /ok/);
    assert.deepEqual(calls.map((call) => call.args), args);
    assert.equal(agent.lines().at(-1), "assistant: Done");
    assert.deepEqual(agent.pendingInterrupts, []);
  });
}

contract("a resume that does not fit leaves the pause", async (start) => {
  const { agent, calls } = await withTool(start, "refund", GUARDED);
  await agent.say("Refund");
  for (
    const payload of [{}, "yes", { approved: "true" }, {
      approved: true,
      editedArgs: { amount: "all" },
    }]
  ) {
    const events = await agent.answer(payload);
    assert.deepEqual(typesOf(events), ["RUN_STARTED", "RUN_ERROR"]);
    assert.equal(events[1].code, "INVALID_INPUT");
  }
  const resume = agent.entries({ approved: true });
  const both = await agent.say("And also", { resume });
  assert.match(both.at(-1).message, /Send the answers first/);
  assert.equal(calls.length, 0);
  agent.setMessages(agent.messages.slice(0, -1));
  await agent.answer({ approved: true });
  assert.equal(calls.length, 1);
});

contract("HttpAgent cancels a call and says something else", async (start) => {
  const { server, agent, calls } = await withTool(start, "refund", GUARDED);
  await agent.say("Refund");
  await agent.say("Never mind", { resume: agent.entries() });
  assert.equal(promptOf(server).at(-1), "user: Never mind");
  assert.equal(calls.length, 0);
});

contract("HttpAgent approves a call inside another agent", async (start) => {
  const { tool, calls } = spyTool("refund", GUARDED);
  const model = scriptedModel([callOf("refund"), "Refunded"]);
  const inner = new Agent({ name: "clerk", model, tools: [tool] }).asTool();
  const agent = agUiAgent(
    await start({
      protocols,
      agent: { tools: [inner] },
      script: [callOf(inner.name, { input: "Refund" }), "Done"],
    }),
  );
  await agent.say("Go");
  const [{ reason, metadata }] = agent.pendingInterrupts;
  assert.deepEqual([reason, metadata.toolName], ["confirmation", "refund"]);
  await agent.answer({ approved: true });
  assert.equal(agent.lines().at(-1), "assistant: Done");
  assert.equal(calls.length, 1);
});

contract("HttpAgent answers a question", async (start) => {
  const responseSchema = { enum: ["window", "aisle"] };
  const { agent } = await withTool(start, "seat", asking({ responseSchema }));
  await agent.say("Book");
  const [asked] = agent.pendingInterrupts;
  assert.deepEqual(
    [asked.reason, asked.message, asked.responseSchema],
    ["input_required", "Which?", responseSchema],
  );
  const refused = await agent.answer("roof");
  assert.equal(refused.at(-1).code, "INTERRUPT_ANSWER_INVALID");
  await agent.answer("aisle");
  assert.deepEqual(agent.lines().slice(-2), ["tool: aisle", "assistant: Done"]);
});

contract("cancelling a question ends the run", async (start) => {
  const { agent, calls } = await withTool(start, "seat", asking());
  await agent.say("Book");
  const resume = agent.entries();
  for (let i = 0; i < 2; i++) {
    assert.equal((await agent.go({ resume })).at(-1).outcome.type, "cancelled");
  }
  assert.equal(calls.length, 1);
  assert.match(agent.lines().at(-1), /^tool: .*not answered/);
  await agent.say("Something else");
  assert.equal(agent.lines().at(-1), "assistant: Done");
});

contract("cancelling an expired question lets the run go on", async (start) => {
  const expiresAt = new Date(0).toISOString();
  const { agent } = await withTool(start, "seat", asking({ expiresAt }));
  await agent.say("Book");
  assert.equal((await agent.answer()).at(-1).outcome.type, "success");
  assert.equal(agent.lines().at(-1), "assistant: Done");
});

contract(
  "a message that is run again keeps its calls, and one that changed is an edit",
  async (start) => {
    const { server, agent, calls } = await withTool(start, "lookup");
    await agent.say("Look", { runId: "first" });
    const [question] = agent.messages;
    const before = agent.lines();
    agent.setMessages([question]);
    await agent.go({ runId: "first" });
    assert.deepEqual(agent.lines(), before);

    agent.setMessages([question]);
    await agent.go();
    assert.deepEqual(agent.lines(), before.with(-1, "assistant: Hello!"));
    assert.deepEqual([calls.length, server.model.requests.length], [1, 3]);

    agent.setMessages([{ ...question, content: "Edited" }]);
    await agent.go();
    assert.deepEqual(promptOf(server), ["user: Edited"]);
  },
);

contract("HttpAgent sends attachments and context", async (start) => {
  const server = await start({
    protocols,
    acceptContext: ["page"],
    runtime: { resolveFile: () => ({ data: "R0lG", mediaType: "image/gif" }) },
  });
  const agent = agUiAgent(server);
  const url = `${server.url}/cat.png`;
  const image = (type, value, mimeType) => ({
    type: "image",
    source: { type, value, mimeType },
  });
  await agent.say([
    { type: "text", text: "What?" },
    image("data", PIXEL, "image/png"),
    image("url", url),
    image("file", "upload-1"),
  ], { context: [{ description: "page", value: "the-cart" }] });
  const sent = JSON.stringify(server.model.requests[0].body);
  for (const piece of [PIXEL, url, "image/gif;base64,R0lG", "the-cart"]) {
    assert.ok(sent.includes(piece), piece);
  }
});

contract("HttpAgent is told of failures in its own shape", async (start) => {
  const fault = faults.errorEvent({ message: "MARKER" });
  const server = await start({ protocols, script: [{ text: "Hal", fault }] });
  const agent = agUiAgent(server);
  const events = await agent.say("Go");
  assert.deepEqual(typesOf(events).slice(-2), [
    "TEXT_MESSAGE_END",
    "RUN_ERROR",
  ]);
  assert.equal(events.at(-1).code, "LLM_UNAVAILABLE");
  assert.doesNotMatch(JSON.stringify(events), /MARKER/);

  const context = [{ description: "role", value: "admin" }];
  const { status, payload } = await agent.say("Hi", { context })
    .catch((error) => error);
  assert.deepEqual([status, payload.type], [400, "RUN_ERROR"]);
  assert.match(payload.message, /context key "role" is not accepted/);
});
