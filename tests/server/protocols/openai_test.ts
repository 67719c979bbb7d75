import assert from "node:assert/strict";
import { faults } from "../../../core/testing/mod.ts";
import { aborted, callOf, contract, held, spyTool } from "../harness.ts";
import { openAi, PIXEL, promptOf, protocols } from "./clients.ts";

const HI = { model: "chat", messages: [{ role: "user", content: "Hi" }] };
const usage = { inputTokens: 10, outputTokens: 5 };
const calling = (name, args = "{}") => ({
  role: "assistant",
  content: null,
  tool_calls: [
    { id: "c1", type: "function", function: { name, arguments: args } },
  ],
});

contract("openai holds a conversation with a tool", async (start) => {
  const { tool, calls } = spyTool("lookup");
  const server = await start({
    protocols,
    agent: { tools: [tool] },
    script: [
      { ...callOf("lookup"), usage },
      { reasoning: "Hmm.", text: "Found.", usage },
      { text: ["One ", "moment."], ...callOf("lookup"), usage },
      { reasoning: "Aha.", text: "Cut", finishReason: "length", usage },
    ],
  });
  const { completions } = openAi(server).chat;
  const first = await completions.create({ ...HI, temperature: 2, n: null });
  const [{ message, finish_reason }] = first.choices;
  assert.deepEqual(
    [first.model, message.content, message.reasoning_content, finish_reason],
    ["chat", "Found.", "Hmm.", "stop"],
  );
  assert.equal(first.usage.total_tokens, 30);
  assert.equal(server.model.requests[0].body.temperature, undefined);

  const second = await completions.stream({
    model: "chat",
    messages: [...HI.messages, message, { role: "user", content: "More" }],
    stream_options: { include_usage: true },
  }).finalChatCompletion();
  const [choice] = second.choices;
  assert.equal(choice.message.content, "One moment.\n\nCut");
  assert.equal(choice.message.reasoning_content, "Aha.");
  assert.equal(choice.message.tool_calls, undefined);
  assert.equal(choice.finish_reason, "length");
  assert.equal(second.usage.prompt_tokens, 20);
  assert.equal(promptOf(server)[1], "assistant: Found.");
  assert.equal(calls.length, 2);
  const listed = await server.get("/threads", { user: "ann" });
  assert.deepEqual(listed.body.threads, []);
});

contract("openai lists the agents as models", async (start) => {
  const { models } = openAi(await start({ protocols }));
  const { data } = await models.list();
  assert.deepEqual(data.map(({ id }) => id), ["chat"]);
  assert.deepEqual(await models.retrieve("chat"), data[0]);
  await assert.rejects(models.retrieve("constructor"), { status: 404 });
});

contract("history runs no tool, and a pause is declined", async (start) => {
  const { tool, calls } = spyTool("refund", { requiresApproval: true });
  const server = await start({
    protocols,
    agent: { tools: [tool] },
    script: [callOf("refund"), "Cannot"],
  });
  const { completions } = openAi(server).chat;
  const asked = [...HI.messages, calling("refund")];
  await assert.rejects(completions.create({ ...HI, messages: asked }), {
    status: 400,
    message: /has no result/,
  });
  const result = { role: "tool", tool_call_id: "c1", content: "Approved" };
  await completions.create({ ...HI, messages: [...asked, result] });
  assert.equal(promptOf(server)[2], "tool: Approved");
  assert.match(promptOf(server).at(-1), /needs approval/);
  assert.equal(calls.length, 0);
});

contract("openai's system role follows threadMessageRoles", async (start) => {
  const threadMessageRoles = ["system", "user", "assistant"];
  const open = await start({ protocols, threadMessageRoles });
  const closed = await start({ protocols });
  for (const role of ["system", "developer"]) {
    const messages = [{ role, content: "Rhyme" }, ...HI.messages];
    await openAi(open).chat.completions.create({ ...HI, messages });
    assert.match(open.model.requests.at(-1).system, /Be brief[^]*Rhyme/);
    await assert.rejects(
      openAi(closed).chat.completions.create({ ...HI, messages }),
      { status: 400, message: /messages.0.role.*threadMessageRoles/ },
    );
  }
});

contract("openai's attachments reach the model", async (start) => {
  const server = await start({ protocols });
  const url = `data:image/png;base64,${PIXEL}`;
  const pdf = "data:application/pdf;base64,JVBERg==";
  const content = [
    { type: "text", text: "What?" },
    { type: "image_url", image_url: { url } },
    { type: "file", file: { file_data: pdf, filename: "a.pdf" } },
  ];
  await openAi(server).chat.completions
    .create({ ...HI, messages: [{ role: "user", content }] });
  const sent = JSON.stringify(server.model.requests[0].body);
  assert.ok(sent.includes(url) && sent.includes(pdf));
});

contract("openai is refused in its own shape", async (start) => {
  const server = await start({ protocols });
  const { completions } = openAi(server).chat;
  const said = (content, role = "user") => ({ messages: [{ role, content }] });
  const picture = { type: "image_url", image_url: { url: "gs://b/a.png" } };
  for (
    const [change, message] of [
      [{ model: undefined }, /model is required/],
      [{ messages: [] }, /messages must not be empty/],
      [{ tools: [{ type: "function" }] }, /tools cannot be sent/],
      [{ functions: [{ name: "f" }] }, /tools cannot be sent/],
      [{ n: 2 }, /n must be at most 1/],
      [{ response_format: { type: "json_object" } }, /response_format/],
      [said([{ type: "image_url" }]), /messages.0.content.0.image_url is req/],
      [said([{ type: "text", text: 5 }]), /content.0.text must be of type str/],
      [said([null]), /messages.0.content.0 must be of type object/],
      [said([picture], "assistant"), /only a user can attach/],
      [said([picture]), /must be an http, https or data URL/],
      [said("Done", "tool"), /messages.0.tool_call_id names no earlier call/],
      [{ messages: [calling("f", "{")] }, /tool_calls.0.function.arguments/],
    ]
  ) {
    await assert.rejects(completions.create({ ...HI, ...change }), {
      status: 400,
      type: "invalid_request_error",
      code: "INVALID_INPUT",
      message,
    });
  }
  await assert.rejects(completions.create({ ...HI, model: "gpt" }), {
    status: 404,
    code: "model_not_found",
  });
  assert.equal(server.model.requests.length, 0);
});

contract("openai throws for a stream that fails", async (start) => {
  const fault = faults.errorEvent({ message: "MARKER" });
  const server = await start({ protocols, script: [{ text: "Hal", fault }] });
  const stream = await openAi(server).chat.completions
    .create({ ...HI, stream: true });
  let text = "";
  await assert.rejects(async () => {
    for await (const { choices } of stream) text += choices[0].delta.content;
  }, { type: "server_error", code: "LLM_UNAVAILABLE", message: /^(?!.*MARK)/ });
  assert.equal(text, "Hal");
});

contract("openai's own retries repeat no tool", async (start) => {
  const { tool, calls } = spyTool("pay");
  const server = await start({
    protocols,
    agent: { tools: [tool] },
    script: [callOf("pay"), faults.status(503), callOf("pay"), "Paid"],
  });
  const { completions } = openAi(server).chat;
  await assert.rejects(completions.create(HI), { status: 503 });
  assert.equal(calls.length, 1);

  const headers = { "idempotency-key": "one" };
  for (let i = 0; i < 2; i++) {
    const stream = completions.stream(HI, { headers });
    assert.equal(await stream.finalContent(), "Paid");
  }
  assert.equal(calls.length, 2);
});

contract("leaving a completion stops its run", async (start) => {
  const { reply, asked } = held();
  const server = await start({
    protocols,
    resumableStreams: true,
    script: [reply],
  });
  const stream = await openAi(server).chat.completions
    .create({ ...HI, stream: true });
  for await (const { choices } of stream) if (choices[0].delta.content) break;
  await aborted((await asked).signal);
});
