import assert from "node:assert/strict";
import { validateUIMessages } from "ai";
import { chatThreadId } from "../../../core/http/mod.ts";
import { faults, scriptedModel } from "../../../core/testing/mod.ts";
import { Agent } from "../../../mod.ts";
import { callOf, contract, spyTool } from "../harness.ts";
import { PIXEL, promptOf, protocols, uiChat } from "./clients.ts";

const refundTool = (config) =>
  spyTool("refund", { requiresApproval: true, ...config });
const seatTool = () =>
  spyTool("seat", {
    execute: (_, { interrupt }) =>
      interrupt({
        reason: "seat",
        message: "Window or aisle?",
        responseSchema: { enum: ["window", "aisle"] },
      }),
  });
const callsOf = (...names) => ({
  toolCalls: names.flatMap((name) => callOf(name).toolCalls),
});

contract("useChat holds a conversation with a tool", async (start) => {
  const lookup = spyTool("lookup");
  const usage = { inputTokens: 10, outputTokens: 5 };
  const server = await start({
    protocols,
    agent: { tools: [lookup.tool] },
    script: [
      {
        reasoning: "Hmm.",
        text: ["One ", 'moment\n"'],
        ...callOf("lookup", { amount: 3 }),
        usage,
      },
      { text: "Found.", usage },
      { text: "Cut", finishReason: "length" },
    ],
  });
  const chat = uiChat(server);
  await chat.say("Look");
  assert.deepEqual(chat.parts(), [
    "reasoning: Hmm.",
    'text: One moment\n"',
    "tool-lookup: output-available",
    "text: Found.",
  ]);
  const { input, output } = chat.part("tool-lookup");
  assert.deepEqual([input, output], [{ amount: 3 }, { ok: true }]);
  const { threadId, usage: used } = chat.lastMessage.metadata;
  assert.equal(threadId, chatThreadId(chat.id, "ann"));
  assert.equal(used.totalTokens, 30);

  await chat.say("More");
  assert.equal(promptOf(server).length, 5);
  assert.deepEqual(chat.finishes, ["stop", "length"]);
  assert.deepEqual([chat.askedToRun, lookup.calls.length], [[], 1]);
  await validateUIMessages({ messages: chat.messages });
});

contract("useChat approves a call, and declines one", async (start) => {
  const refund = refundTool();
  const server = await start({
    protocols,
    agent: { tools: [refund.tool] },
    script: [callOf("refund", { amount: 5 }), "Done", callOf("refund"), "OK"],
  });
  const chat = uiChat(server);
  await chat.say("Refund");
  assert.deepEqual(chat.parts(), ["tool-refund: approval-requested"]);
  assert.equal(refund.calls.length, 0);
  await chat.decide(true);
  assert.deepEqual(chat.parts(), [
    "tool-refund: output-available",
    "text: Done",
  ]);
  assert.equal(chat.messages.length, 2);

  await chat.say("Again");
  await chat.decide(false, "Too much");
  assert.deepEqual(chat.parts(), ["tool-refund: output-denied", "text: OK"]);
  assert.match(promptOf(server).at(-1), /Declined: Too much/);
  assert.deepEqual(refund.calls.map(({ args }) => args), [{ amount: 5 }]);
  await validateUIMessages({ messages: chat.messages });
});

contract(
  "useChat sends an approval that stands beside other calls, then answers a question",
  async (start) => {
    const [seat, refund] = [seatTool(), refundTool()];
    const server = await start({
      protocols,
      agent: { tools: [seat.tool, refund.tool] },
      script: [callsOf("seat", "refund"), "Booked"],
    });
    const chat = uiChat(server);
    await chat.say("Go");
    await chat.decide(true);
    // A call that was left `approval-responded` would make the client send for ever.
    assert.deepEqual(chat.parts().slice(0, 2), [
      "tool-seat: input-available",
      "tool-refund: input-available",
    ]);
    const { id, data } = chat.part("data-interrupt");
    assert.equal(data.message, "Window or aisle?");
    const answer = (value) =>
      chat.sendMessage(undefined, { body: { responses: { [id]: value } } });
    await answer("roof");
    assert.match(chat.error.message, /does not fit/);
    await answer("aisle");
    assert.equal(chat.part("tool-seat").output, "aisle");
    assert.equal(chat.parts().at(-1), "text: Booked");
    assert.deepEqual([chat.bodies.length, refund.calls.length], [4, 1]);
    await validateUIMessages({ messages: chat.messages });
  },
);

contract("useChat approves a call inside another agent", async (start) => {
  const refund = refundTool();
  const model = scriptedModel([
    callOf("refund", { amount: 1 }),
    callOf("refund", { amount: 2 }),
    "Refunded",
  ]);
  const clerk = new Agent({ name: "clerk", model, tools: [refund.tool] });
  const inner = clerk.asTool();
  const server = await start({
    protocols,
    agent: { tools: [inner] },
    script: [callOf(inner.name, { input: "Refund" }), "Done"],
  });
  const chat = uiChat(server);
  await chat.say("Go");
  await chat.decide(true);
  assert.deepEqual(chat.part("tool-refund").input, { amount: 2 });
  await chat.decide(false);
  assert.deepEqual(chat.parts(), [
    `tool-${inner.name}: output-available`,
    "tool-refund: output-available",
    "tool-refund: output-denied",
    "text: Done",
  ]);
  assert.deepEqual([chat.bodies.length, refund.calls.length], [3, 1]);
});

contract("useChat gets what an approver has decided", async (start) => {
  const refund = refundTool({ approver: ({ auth }) => auth.userId === "bob" });
  const server = await start({
    protocols,
    agent: { tools: [refund.tool] },
    script: [callOf("refund"), "Done"],
  });
  const chat = uiChat(server);
  await chat.say("Refund");
  assert.ok(chat.part("tool-refund").approval.descriptor.needsApprover);
  await chat.decide(true);
  assert.match(chat.error.message, /may not approve/);
  const decisions = { call_refund: { approved: true } };
  const { threadId } = chat.lastMessage.metadata;
  await server.resume({ threadId, decisions }, { user: "bob" });
  await chat.sendMessage();
  assert.deepEqual(chat.parts(), [
    "tool-refund: output-available",
    "text: Done",
  ]);
  assert.deepEqual([refund.calls.length, server.model.requests.length], [1, 2]);
});

contract("useChat regenerates and edits", async (start) => {
  const server = await start({ protocols, script: ["A", "B", "B2", "A2"] });
  const chat = uiChat(server);
  const stored = () =>
    server.lines(chatThreadId(chat.id, "ann"), { user: "ann" });
  await chat.say("One");
  await chat.say("Two");
  await chat.regenerate();
  assert.deepEqual(await stored(), [
    "user: One",
    "assistant: A",
    "user: Two",
    "assistant: B2",
  ]);
  await chat.regenerate({ messageId: chat.messages[1].id });
  assert.deepEqual(await stored(), ["user: One", "assistant: A2"]);
  for (const text of ["Uno", "One"]) {
    await chat.sendMessage({ text, messageId: chat.messages[0].id });
    assert.deepEqual(await stored(), [`user: ${text}`, "assistant: Hello!"]);
  }
  const [{ id: messageId }] = chat.messages;
  const parts = [{ type: "text", text: "Eins" }];
  await chat.sendMessage({ id: "other", parts, messageId });
  assert.deepEqual(await stored(), ["user: Eins", "assistant: Hello!"]);
  assert.equal(chat.messages.length, 2);
});

contract("useChat edits a message far back in a long chat", async (start) => {
  const server = await start({ protocols });
  const chat = uiChat(server);
  await chat.say("First");
  const threadId = chatThreadId(chat.id, "ann");
  for (let i = 0; i < 230; i++) {
    const note = { role: "user", content: "Note" };
    await server.cogitator.threads.add(threadId, note, { userId: "ann" });
  }
  await chat.sendMessage({ text: "Edited", messageId: chat.messages[0].id });
  assert.deepEqual(promptOf(server), ["user: Edited"]);
});

contract(
  "regenerating keeps a call that had effects, and an edit cannot hide it",
  async (start) => {
    const pay = spyTool("pay", { sideEffects: ["external"] });
    const server = await start({
      protocols,
      agent: { tools: [pay.tool] },
      script: [callOf("pay"), "Paid", "It is paid"],
    });
    const chat = uiChat(server);
    await chat.say("Pay");
    await chat.regenerate();
    assert.deepEqual(chat.parts(), [
      "tool-pay: output-available",
      "text: It is paid",
    ]);
    await chat.sendMessage({ text: "No", messageId: chat.messages[0].id });
    assert.match(chat.error.message, /has side effects/);
    assert.equal(pay.calls.length, 1);
  },
);

contract("a chat is reopened from its thread", async (start) => {
  const server = await start({ protocols, script: ["A", "A2"] });
  await uiChat(server).say("One");
  const [{ id }] = (await server.get("/threads", { user: "ann" })).body.threads;
  const { body } = await server.get(`/threads/${id}`, { user: "ann" });
  const messages = body.messages.map(({ id, role, content: text }) => ({
    id,
    role,
    parts: [{ type: "text", text }],
  }));
  const chat = uiChat(server, { id, messages });
  await chat.regenerate();
  await chat.say("Two");
  assert.deepEqual(promptOf(server), [
    "user: One",
    "assistant: A2",
    "user: Two",
  ]);
  const stranger = uiChat(server, { id, user: "bob" });
  await stranger.say("Show me");
  assert.equal(stranger.error.statusCode, 403);
});

contract("useChat may send only its last message", async (start) => {
  const refund = refundTool();
  const server = await start({
    protocols,
    agent: { tools: [refund.tool] },
    script: ["A", callOf("refund"), "Done"],
  });
  const prepareSendMessagesRequest = ({ id, messages, trigger }) => ({
    body: { id, trigger, messages: messages.slice(-1) },
  });
  const chat = uiChat(server, { transport: { prepareSendMessagesRequest } });
  await chat.say("One");
  await chat.say("Two");
  await chat.decide(true);
  assert.equal(chat.parts().at(-1), "text: Done");
  assert.deepEqual([promptOf(server).length, refund.calls.length], [5, 1]);
});

contract("useChat's attachments go to the model unfetched", async (start) => {
  const server = await start({ protocols });
  let fetched = 0;
  server.server.on("request", ({ url }) => fetched += url === "/cat.png");
  const urls = [`${server.url}/cat.png`, `data:image/png;base64,${PIXEL}`];
  const file = (url) => ({ type: "file", mediaType: "image/png", url });
  const chat = uiChat(server);
  await chat.sendMessage({ text: "What?", files: urls.map(file) });
  const sent = JSON.stringify(server.model.requests[0].body);
  assert.deepEqual(urls.filter((url) => sent.includes(url)), urls);
  assert.equal(fetched, 0);
  await chat.sendMessage({ files: [file("blob:cat")] });
  assert.match(chat.error.message, /must be an http, https or data URL/);
  const url = "data:text/plain;base64,not*base64";
  await chat.sendMessage({
    files: [{ ...file(url), mediaType: "text/plain" }],
  });
  assert.match(chat.error.message, /cannot be used: Cannot send/);
});

contract("useChat is told of failures in its own shape", async (start) => {
  const broken = spyTool("broken", {
    execute: () => Promise.reject(new Error("MARKER")),
  });
  const fault = faults.errorEvent({ message: "MARKER" });
  const server = await start({
    protocols,
    anonymous: "deny",
    agent: { tools: [broken.tool] },
    script: [callOf("broken"), { text: "Hal", fault }],
  });
  const chat = uiChat(server);
  await chat.say("Go");
  assert.equal(chat.status, "error");
  assert.deepEqual(chat.parts(), ["tool-broken: output-error", "text: Hal"]);
  assert.doesNotMatch(chat.error.message + JSON.stringify(chat), /MARKER/);

  await chat.say(" ");
  assert.equal(chat.error.statusCode, 400);
  const stranger = uiChat(server, { user: "" });
  await stranger.say("Hi");
  assert.deepEqual(JSON.parse(stranger.error.responseBody), {
    type: "error",
    errorText: "Unauthorized",
    code: "UNAUTHORIZED",
  });
});
