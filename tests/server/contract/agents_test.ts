import assert from "node:assert/strict";
import { inspect } from "node:util";
import { z } from "zod";
import { faults } from "../../../core/testing/mod.ts";
import { Agent, CogitatorError } from "../../../mod.ts";
import {
  assertRefused,
  callOf,
  contract,
  spyTool,
  textOf,
  typesOf,
} from "../harness.ts";

const HI = { input: "Hi" };
const failing = (error) => ({ hooks: { input: () => Promise.reject(error) } });

contract(
  "agents are listed by their keys, and tools once with JSON Schema",
  async (start) => {
    const { tool } = spyTool("pay", {
      parameters: z.object({ to: z.string() }),
    });
    const make = (description) =>
      new Agent({
        name: "x",
        description,
        instructions: "SECRET",
        tools: [tool],
      });
    const api = await start({ agents: { a: make("First"), b: make() } });
    assert.deepEqual((await api.get("/agents")).body.agents, [
      { name: "a", description: "First", tools: ["pay"] },
      { name: "b", tools: ["pay"] },
    ]);
    assert.deepEqual((await api.get("/tools")).body.tools, [{
      name: "pay",
      description: "The pay tool",
      parameters: {
        type: "object",
        properties: { to: { type: "string" } },
        required: ["to"],
      },
    }]);
  },
);

contract(
  "a run answers with exactly the fields of the contract",
  async (start) => {
    const usage = { inputTokens: 10, outputTokens: 2 };
    const api = await start({
      script: [{ ...callOf("pay", { amount: 5 }), usage }, {
        text: "Paid.",
        usage,
      }],
      agent: { tools: [spyTool("pay").tool] },
    });
    const { threadId, traceId, ...rest } = (await api.run(HI)).body;
    assert.match(threadId, /^thread_[\da-f-]{36}$/);
    assert.equal(typeof traceId, "string");
    assert.deepEqual(rest, {
      output: "Paid.",
      usage: { inputTokens: 20, outputTokens: 4, totalTokens: 24 },
      toolCalls: [{ id: "call_pay", name: "pay", arguments: { amount: 5 } }],
      status: "completed",
    });
  },
);

contract(
  "optional fields appear when they apply, in the answer and in finish",
  async (start) => {
    const json = {
      responseFormat: {
        type: "json_schema",
        schema: z.object({ n: z.number() }),
      },
    };
    const looping = { maxIterations: 1, tools: [spyTool("pay").tool] };
    const usage = {
      inputTokens: 9,
      outputTokens: 5,
      reasoningTokens: 3,
      cachedInputTokens: 4,
    };
    for (
      const [agent, reply, field, value] of [
        [json, '{"n":1}', "structured", { n: 1 }],
        [json, '{"n":"x"}', "structuredError", /n/],
        [{}, { text: "Cut", finishReason: "length" }, "truncated", true],
        [{}, { finishReason: "content-filter" }, "blocked", "content_filter"],
        [looping, callOf("pay"), "iterationLimitReached", true],
        [{}, { text: "Hi", usage }, "usage", { ...usage, totalTokens: 14 }],
      ]
    ) {
      const api = await start({ agent, script: Array(8).fill(reply) });
      const { body } = await api.run(HI);
      const finish = (await api.stream(HI)).events.at(-2);
      if (value instanceof RegExp) assert.match(body[field], value);
      else assert.deepEqual(body[field], value);
      assert.deepEqual(finish[field], body[field]);
    }
  },
);

contract(
  "a stream names its thread, sends parts and calls in order, and ends with [DONE]",
  async (start) => {
    const usage = { inputTokens: 10, outputTokens: 2 };
    const text = ["Let me ", '"see"\n\n\u2028😀'];
    const api = await start({
      script: [{ text, ...callOf("pay", { amount: 5 }), usage }, {
        text: "Paid.",
        usage,
      }],
      agent: { tools: [spyTool("pay").tool] },
    });
    const { events, headers } = await api.stream(HI);
    assert.equal(headers.get("content-type"), "text/event-stream");
    assert.equal(headers.get("cache-control"), "no-cache, no-transform");
    assert.equal(headers.get("x-accel-buffering"), "no");
    const [{ messageId, threadId }, { id: first }] = events;
    const [{ id: result }, { id: second }] = events.slice(8);
    assert.notEqual(first, second);
    assert.deepEqual(events, [
      { type: "start", messageId, threadId },
      { type: "text-start", id: first },
      ...text.map((delta) => ({ type: "text-delta", id: first, delta })),
      { type: "text-end", id: first },
      { type: "tool-call-start", id: "call_pay", toolName: "pay" },
      {
        type: "tool-call-delta",
        id: "call_pay",
        argsTextDelta: '{"amount":5}',
      },
      { type: "tool-call-end", id: "call_pay" },
      {
        type: "tool-result",
        id: result,
        toolCallId: "call_pay",
        result: { ok: true },
      },
      { type: "text-start", id: second },
      { type: "text-delta", id: second, delta: "Paid." },
      { type: "text-end", id: second },
      {
        type: "finish",
        messageId,
        threadId,
        status: "completed",
        usage: { inputTokens: 20, outputTokens: 4, totalTokens: 24 },
      },
      { type: "[DONE]" },
    ]);

    const next = await api.stream({ input: "Thanks", threadId });
    assert.equal(next.events[0].threadId, threadId);
    assert.equal(api.model.requests[2].messages.length, 5);
  },
);

contract(
  "reasoning is a part of its own, closed before text or a call",
  async (start) => {
    const api = await start({
      format: "openai-responses",
      script: [
        { reasoning: "Pay.", ...callOf("pay") },
        { reasoning: "Tell.", text: "Paid." },
        { reasoning: "Greet.", text: "Hi." },
      ],
      agent: { reasoning: { summary: true }, tools: [spyTool("pay").tool] },
    });
    const part = (kind) =>
      ["start", "delta", "end"].map((step) => `${kind}-${step}`);
    assert.deepEqual(typesOf((await api.stream(HI)).events), [
      "start",
      ...part("reasoning"),
      ...part("tool-call"),
      "tool-result",
      ...part("reasoning"),
      ...part("text"),
      "finish",
      "[DONE]",
    ]);
    assert.equal((await api.run(HI)).body.reasoning, "Greet.");
  },
);

contract(
  "input may be parts, which reach the model and the thread",
  async (start) => {
    const api = await start();
    const image = { type: "image", data: "aGk=", mediaType: "image/png" };
    const input = [{ type: "text", text: "What is it?" }, image];
    await api.run({ input, threadId: "t" });
    assert.match(
      JSON.stringify(api.model.requests[0].body),
      /image\/png;base64,aGk=/,
    );
    const [{ content }] = (await api.get("/threads/t")).body.messages;
    assert.deepEqual(typesOf(content), ["text", "image_base64"]);
  },
);

contract(
  "fromMessageId answers again, or edits, and a foreign one is 404",
  async (start) => {
    const api = await start({ script: ["One", "Two", "Three"] });
    await api.run({ input: "Hi", threadId: "t" });
    const idAt = async (at) =>
      (await api.get("/threads/t")).body.messages[at].id;
    await api.run({ threadId: "t", fromMessageId: await idAt(1) });
    assert.deepEqual(await api.lines("t"), ["user: Hi", "assistant: Two"]);
    await api.stream({
      input: "Hey",
      threadId: "t",
      fromMessageId: await idAt(0),
    });
    assert.deepEqual(await api.lines("t"), ["user: Hey", "assistant: Three"]);
    const foreign = await api.run({
      threadId: "other",
      fromMessageId: await idAt(0),
    });
    assertRefused(foreign, 404, "NOT_FOUND");
  },
);

contract(
  "a provider's refusal keeps its code and Retry-After, but not its words",
  async (start) => {
    const limited = faults.status(429, {
      message: "SECRET-ORG",
      retryAfterMs: 1_200,
    });
    const api = await start({ script: [limited] });
    const answer = await api.run(HI);
    assertRefused(answer, 429, "LLM_RATE_LIMITED");
    assert.equal(answer.headers.get("retry-after"), "2");
    assert.equal(answer.headers.get("x-should-retry"), null);
    assert.doesNotMatch(answer.text, /SECRET/);
    assert.match(inspect(api.logged), /SECRET-ORG/);
  },
);

contract(
  "an app's own error keeps its message, code and status",
  async (start) => {
    for (
      const [statusCode, status] of [[undefined, 429], [402, 402], [200, 500]]
    ) {
      const error = new CogitatorError({
        message: "No credit",
        code: "BUDGET_EXCEEDED",
        details: { key: "SECRET" },
        retryAfter: 1e12,
        statusCode,
      });
      const answer = await (await start({ agent: failing(error) })).run(HI);
      assertRefused(answer, status, "BUDGET_EXCEEDED", /^No credit$/);
      assert.equal(answer.headers.get("retry-after"), "86400");
    }
  },
);

contract(
  "any other error is logged and masked, in JSON and in a stream",
  async (start) => {
    const error = Object.assign(new Error("SECRET"), { status: 400 });
    const api = await start({ agent: failing(error) });
    const masked = { message: "Internal server error", code: "INTERNAL_ERROR" };
    const { status, body } = await api.run(HI);
    assert.deepEqual([status, body], [500, { error: masked }]);
    const { events } = await api.stream(HI);
    assert.deepEqual(events.slice(1), [{ type: "error", ...masked }]);
    assert.deepEqual(api.logged.map((entry) => entry.error), [error, error]);
  },
);

contract(
  "a cut reply closes its part and ends in an error, with no [DONE]",
  async (start) => {
    const api = await start({
      script: [{ text: "Half", fault: faults.cut({ clean: true }) }],
    });
    const { events } = await api.stream(HI);
    assert.deepEqual(typesOf(events), [
      "start",
      "text-start",
      "text-delta",
      "text-end",
      "error",
    ]);
    assert.deepEqual([textOf(events), events.at(-1).code], [
      "Half",
      "LLM_STREAM_TRUNCATED",
    ]);
  },
);

contract(
  "a failure after a tool has run tells clients not to retry",
  async (start) => {
    const api = await start({
      script: [callOf("pay"), faults.status(503)],
      agent: { tools: [spyTool("pay").tool] },
    });
    const answer = await api.run(HI);
    assertRefused(answer, 503, "LLM_UNAVAILABLE");
    assert.equal(answer.headers.get("x-should-retry"), "false");
  },
);

contract(
  "no byte of any answer holds instructions, deps, keys or a thrown message",
  async (start) => {
    const broken = spyTool("broken", {
      execute: () => Promise.reject(new Error("SECRET-THROWN")),
    });
    const pay = spyTool("pay", { requiresApproval: true });
    const round = [
      callOf("broken"),
      callOf("pay"),
      faults.status(500, { message: "SECRET-UPSTREAM" }),
    ];
    const api = await start({
      script: [...round, ...round, ...round],
      agent: { tools: [broken.tool, pay.tool] },
      deps: () => ({ password: "SECRET-DEPS" }),
      scope: () => "SECRET-SCOPE",
      enableSwagger: true,
    });
    const ann = { user: "ann" };
    const decisions = { call_pay: { approved: true } };
    const answers = [
      await api.run({ ...HI, threadId: "a" }, ann),
      await api.get("/threads/a", ann),
      await api.resume({ threadId: "a", decisions }, ann),
      await api.stream({ ...HI, threadId: "b" }, ann),
      await api.resumeStream({ threadId: "b", decisions }, ann),
      await api.post("/agents/chat/chat", {
        messages: [{ role: "user", content: "Hi" }],
      }, ann),
    ];
    for (
      const path of [
        "agents",
        "tools",
        "threads",
        "threads/b",
        "approvals",
        "openapi.json",
      ]
    ) {
      answers.push(await api.get(`/${path}`, ann));
    }
    assert.deepEqual([broken.calls.length, pay.calls.length], [3, 2]);
    assert.equal(
      answers[3].events.find((e) => e.type === "tool-result").error,
      "Tool failed",
    );
    for (const { text, headers } of answers) {
      assert.doesNotMatch(text + [...headers], /SECRET/);
    }
  },
);
