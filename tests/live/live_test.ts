import assert from "node:assert/strict";
import { once } from "node:events";
import process from "node:process";
import Koa from "koa";
import { z } from "zod";
import {
  Agent,
  Cogitator,
  inMemoryStore,
  runChat,
  streamChat,
  tool,
} from "@cognikit/core";
import { createClient } from "@cognikit/core/http";
import { cogitatorApp } from "@cognikit/core/koa";

const { LIVE_MODEL, LIVE_BASE_URL, LIVE_API_KEY, LIVE_FORMAT, LIVE_CONTEXT } =
  process.env;
assert.match(
  LIVE_MODEL ?? "",
  /.\/./,
  "Run `deno task test:live`, with LIVE_MODEL unset or as provider/model.",
);
assert.ok(
  Number(LIVE_CONTEXT) > 0,
  "Set LIVE_CONTEXT to the model's context window, in tokens.",
);

const llm = {
  defaultModel: LIVE_MODEL,
  providers: {
    [LIVE_MODEL.split("/")[0]]: {
      baseUrl: LIVE_BASE_URL,
      apiKey: LIVE_API_KEY,
      format: LIVE_FORMAT,
    },
  },
};
const [{ options: endpoint }] = new Cogitator({ llm }).resolveModels([], {});

// Left to chance, a tiny model now and then rambles where it should call a tool.
const sampling = LIVE_MODEL.startsWith("local/")
  ? { temperature: 0, maxTokens: 120 }
  : { maxTokens: 4_000 };
const STORY = "Tell me a long story about a dog.";
const WEATHER = "What is the weather in Oslo? Use the weather tool.";
const TOO_LONG = "one two three four ".repeat(Number(LIVE_CONTEXT) * 0.3);
const Place = z.strictObject({ city: z.enum(["Oslo", "Lima"]) });
const Answer = Place.extend({ cold: z.boolean() });

const ask = (content, more) => ({
  ...endpoint,
  ...sampling,
  messages: [{ role: "user", content }],
  ...more,
});
const ofType = (events, type) => events.filter((each) => each.type === type);

function assertCounted({ inputTokens, outputTokens, totalTokens }) {
  assert.ok(inputTokens > 0 && outputTokens > 0);
  assert.equal(totalTokens, inputTokens + outputTokens);
}

/** Serves one agent through Koa, and gives a client of it. */
async function serve(config) {
  const cogitator = new Cogitator({ llm, memory: inMemoryStore() });
  const agents = { live: new Agent({ name: "live", ...sampling, ...config }) };
  const server = new Koa().use(cogitatorApp({ cogitator, agents }).routes())
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    client: createClient({
      baseUrl: `http://127.0.0.1:${server.address().port}`,
    }),
    async [Symbol.asyncDispose]() {
      await cogitator.close();
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}

Deno.test("the client streams text in pieces, then one finish with usage", async () => {
  const chunks = await Array.fromAsync(streamChat(ask(STORY)));
  assert.ok(ofType(chunks, "text-delta").length > 1);
  assert.deepEqual(ofType(chunks, "finish"), [chunks.at(-1)]);
  assert.match(chunks.at(-1).finishReason, /^(stop|length)$/);
  assertCounted(chunks.at(-1).usage);
});

Deno.test("the client reports a reply that maxTokens cut short", async () => {
  const { finishReason } = await runChat(ask(STORY, { maxTokens: 16 })).done;
  assert.equal(finishReason, "length");
});

Deno.test("the client stops in mid-reply, and keeps the text so far", async () => {
  let seen = "";
  const call = runChat(ask(STORY, {
    onChunk(chunk) {
      if (chunk.type !== "text-delta") return;
      seen += chunk.textDelta;
      call.abort();
    },
  }));
  const { finishReason, message } = await call.done;
  assert.equal(finishReason, "abort");
  assert.ok(seen);
  assert.equal(message.content, seen);
});

Deno.test("the client gets a forced tool call, whole and valid", async () => {
  const { finishReason, message } = await runChat(ask(WEATHER, {
    tools: [{
      name: "weather",
      description: "Gives the weather in a city.",
      parameters: z.toJSONSchema(Place),
    }],
    toolChoice: "required",
  })).done;
  assert.equal(finishReason, "tool-calls");
  const [call] = message.toolCalls;
  assert.ok(call.id);
  assert.equal(call.name, "weather");
  Place.parse(call.arguments);
});

Deno.test("the client gets JSON that fits a schema", async () => {
  const { message } = await runChat(ask("Is Oslo cold? Answer in JSON.", {
    responseFormat: { type: "json_schema", schema: z.toJSONSchema(Answer) },
  })).done;
  Answer.parse(JSON.parse(message.content));
});

Deno.test("the client names a context overflow", async () => {
  await assert.rejects(runChat(ask(TOO_LONG)).done, {
    code: "LLM_CONTEXT_LENGTH_EXCEEDED",
  });
});

Deno.test("a served agent streams, and stores what it streamed", async () => {
  await using served = await serve();
  const { agents, threads } = served.client;
  const body = { input: STORY, threadId: "story" };
  const events = await Array.fromAsync(agents.stream("live", body));
  const deltas = ofType(events, "text-delta").map(({ delta }) => delta);
  assert.ok(deltas.length > 1);
  assertCounted(events.at(-1).usage);
  const { messages } = await threads.get("story");
  assert.deepEqual(messages.map((m) => m.content), [STORY, deltas.join("")]);
});

Deno.test("a served agent stops when its reader leaves, and the thread goes on", async () => {
  await using served = await serve();
  const { agents, threads } = served.client;
  const threadId = "stopped";
  for await (const event of agents.stream("live", { input: STORY, threadId })) {
    if (event.type === "text-delta") break;
  }
  assert.ok((await agents.run("live", { input: "Say hi.", threadId })).output);
  const { messages } = await threads.get(threadId);
  assert.equal(messages.length, 4);
  assert.equal(messages[1].metadata.interrupted, true);
});

for (const toolChoice of ["required", { type: "function", name: "weather" }]) {
  Deno.test(`a served agent calls a tool forced by ${JSON.stringify(toolChoice)}, once it is approved`, async () => {
    const calls = [];
    const weather = tool({
      name: "weather",
      description: "Gives the weather in a city.",
      parameters: Place,
      requiresApproval: true,
      execute: (args) => (calls.push(args), "4 degrees"),
    });
    await using served = await serve({ tools: [weather], toolChoice });
    const { agents, threads } = served.client;
    const paused = await agents.run("live", { input: WEATHER });
    assert.equal(paused.status, "paused");
    assert.deepEqual(calls, []);

    await agents.resume("live", paused, {
      defaultDecision: { approved: true },
    });
    assert.deepEqual(calls, paused.pendingApprovals.map((a) => a.arguments));
    const { messages } = await threads.get(paused.threadId);
    const roles = messages.map(({ role }) => role).join(" ");
    assert.match(roles, /^user assistant (tool )+assistant$/);
  });
}

Deno.test("a served agent gives a structured answer", async () => {
  await using served = await serve({
    responseFormat: { type: "json_schema", schema: Answer },
  });
  const input = "Is Oslo cold? Answer in JSON.";
  Answer.parse((await served.client.agents.run("live", { input })).structured);
});

Deno.test("a served agent names a context overflow, and the thread goes on", async () => {
  await using served = await serve();
  const { agents } = served.client;
  const threadId = "long";
  await assert.rejects(agents.run("live", { input: TOO_LONG, threadId }), {
    code: "LLM_CONTEXT_LENGTH_EXCEEDED",
  });
  assert.ok((await agents.run("live", { input: "Say hi.", threadId })).output);
});
