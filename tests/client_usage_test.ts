// The client as an application uses it.
import assert from "node:assert/strict";
import { createActor } from "xstate";
import { startCall } from "../core/chat/call.ts";
import {
  authMiddleware,
  calculateBackoff,
  chatMachine,
  collectStreamChunks,
  createDedupCache,
  debugMiddleware,
  DEFAULT_RETRY_CONFIG,
  getTextContent,
  isRetryableError,
  parseSSEStream,
  readStreamChunks,
  runChat,
  streamChat,
} from "../mod.ts";
import {
  delta,
  DONE,
  events,
  gate,
  holds,
  json,
  says,
  stop,
  streams,
  USAGE,
  wireServer,
} from "./support/wire_server.ts";

const messages = [{ id: "1", role: "user", content: "Hi" }];
const NATIVE = events(
  { type: "text-delta", textDelta: "Good " },
  { type: "metadata", metadata: { shard: 4 } },
  { type: "from-the-future" },
  { type: "text-delta", textDelta: "day" },
  { type: "finish", finishReason: "stop", usage: { totalTokens: 9 } },
);
const answering = (body) => () => Promise.resolve(new Response(body));
const local = (more) => ({
  api: "/api/chat",
  messages,
  fetch: answering(NATIVE),
  ...more,
});
const textOf = (chunks) =>
  chunks.map((chunk) => chunk.textDelta ?? "").join("");

Deno.test("runChat streams from a provider to its callbacks", async () => {
  await using server = await wireServer(says("Knock ", "knock"));
  const log = [];
  await runChat({
    api: server.api,
    model: "gpt-4o",
    messages,
    middleware: [authMiddleware("Bearer sk-quick-start")],
    onChunk: (chunk) =>
      chunk.type === "text-delta" && log.push(chunk.textDelta),
    onFinish: (response) => log.push(response.usage?.totalTokens),
    onError: (error) => log.push(error),
  }).done;
  assert.deepEqual(log, ["Knock ", "knock", 5]);
  assert.equal(
    server.requests[0].headers.authorization,
    "Bearer sk-quick-start",
  );
});

Deno.test("a custom backend gets every option in CogniKit's own body", async () => {
  await using server = await wireServer(streams(NATIVE));
  const picture = {
    id: "5",
    role: "user",
    content: [{ type: "text", text: "And this?" }, {
      type: "image",
      url: "https://example.com/a.png",
    }],
  };
  const toolCalls = [{ id: "c1", name: "tide", arguments: { port: "Hull" } }];
  const reply = await runChat({
    api: `${server.origin}/api/chat`,
    model: "m",
    messages: [
      { id: "1", role: "system", content: "Be brief." },
      { id: "2", role: "user", content: "High tide?", metadata: { tab: 2 } },
      { id: "3", role: "assistant", content: "", toolCalls },
      {
        id: "4",
        role: "tool",
        content: "",
        toolResults: [{ toolCallId: "c1", toolName: "tide", result: "6pm" }],
      },
      picture,
    ],
    temperature: 0.7,
    maxTokens: 1000,
    topP: 0.9,
    stop: ["\n\n"],
    presencePenalty: 0.5,
    frequencyPenalty: 0.2,
    seed: 42,
    responseFormat: { type: "json_object" },
    toolChoice: "required",
    headers: { "X-Request-ID": "r1" },
    middleware: [authMiddleware("token")],
    retry: { maxRetries: 3, initialDelay: 1000 },
    dedupCache: createDedupCache(),
  }).done;
  const { headers, body: { messages: sent, ...settings } } = server.requests[0];
  assert.deepEqual(settings, {
    stream: true,
    model: "m",
    temperature: 0.7,
    max_tokens: 1000,
    top_p: 0.9,
    stop: ["\n\n"],
    presence_penalty: 0.5,
    frequency_penalty: 0.2,
    seed: 42,
    response_format: { type: "json_object" },
    tool_choice: "required",
  });
  assert.deepEqual([
    sent[1].metadata,
    sent[2].tool_calls,
    sent[3].tool_results[0].result,
  ], [{ tab: 2 }, toolCalls, "6pm"]);
  assert.deepEqual([headers["x-request-id"], headers.authorization], [
    "r1",
    "Bearer token",
  ]);
  assert.deepEqual([reply.message.content, reply.usage.totalTokens], [
    "Good day",
    9,
  ]);
  assert.equal(getTextContent(picture), "And this?");
});

Deno.test("stream: false gives the same reply from one JSON body", async () => {
  const whole = {
    message: { content: "Good day", toolCalls: [] },
    finishReason: "stop",
    usage: { totalTokens: 9 },
  };
  await using server = await wireServer(json(200, whole), streams(NATIVE));
  const api = `${server.origin}/api/chat`;
  assert.deepEqual(
    await runChat({ api, messages, stream: false }).done,
    await runChat({ api, messages }).done,
  );
  assert.equal(server.requests[0].body.stream, false);
});

Deno.test("the low-level readers and streamChat agree on a body", async () => {
  await using server = await wireServer(streams(NATIVE));
  const api = `${server.origin}/api/chat`;
  const body = async () => (await fetch(api)).body;
  const chunks = await Array.fromAsync(streamChat({ api, messages }));
  assert.equal(textOf(chunks), "Good day");
  assert.deepEqual(await collectStreamChunks(await body()), chunks);
  assert.deepEqual(
    await Array.fromAsync(readStreamChunks(await body())),
    chunks,
  );
  assert.equal((await Array.fromAsync(parseSSEStream(await body()))).length, 5);
});

Deno.test("runChat and chatMachine keep several choices apart", async () => {
  const body = delta("a") + delta("x", 1) + delta("b") + delta("y", 1) +
    stop(1) + stop() + DONE;
  const chat = createActor(chatMachine).start();
  chat.send({ type: "SEND", messages });
  const reply = await runChat(local({
    n: 2,
    fetch: answering(body),
    onChunk: (chunk) => chat.send({ type: "CHUNK", chunk }),
  })).done;
  assert.deepEqual(reply.choices.map((choice) => choice.message.content), [
    "ab",
    "xy",
  ]);
  assert.deepEqual(
    Object.values(chat.getSnapshot().context.choices),
    reply.choices,
  );
});

Deno.test("middleware changes the request and the chunks, in order", async () => {
  await using server = await wireServer(streams(NATIVE));
  const chunks = await Array.fromAsync(streamChat({
    api: `${server.origin}/old`,
    messages,
    headers: new Headers({ "X-Tier": "free" }),
    middleware: [
      {
        transformRequest: ({ url }) =>
          Promise.resolve({ url: url.replace("old", "new") }),
        transformChunk: (chunk) => chunk.type === "metadata" ? null : undefined,
      },
      {
        transformRequest(request) {
          request.headers["X-Tier"] = "paid";
          request.body.from = new URL(request.url).pathname;
        },
        transformChunk: (chunk) =>
          chunk.textDelta &&
          { ...chunk, textDelta: chunk.textDelta.toUpperCase() },
      },
    ],
  }));
  const { url, headers, body } = server.requests[0];
  assert.deepEqual([url, headers["x-tier"], body.from], [
    "/new",
    "paid",
    "/new",
  ]);
  assert.deepEqual(chunks.map((chunk) => chunk.textDelta ?? chunk.type), [
    "GOOD ",
    "DAY",
    "finish",
  ]);
});

Deno.test("middleware's onError rewords a failure with an error chunk, and recovers with any other", async () => {
  await using server = await wireServer(
    json(400, { error: { message: "No" } }),
  );
  const chunks = [];
  const run = (onError) =>
    runChat({
      api: server.origin,
      messages,
      middleware: [{ onError }],
      onChunk: (c) => chunks.push(c),
    }).done;
  await assert.rejects(
    run((error) => ({ type: "error", error: `Sorry: ${error.message}` })),
    { status: 400 },
  );
  assert.deepEqual(chunks, [{ type: "error", error: "Sorry: No" }]);
  const reply = await run(() => ({
    type: "text-delta",
    textDelta: "Try later",
  }));
  assert.deepEqual([reply.message.content, reply.finishReason], [
    "Try later",
    "other",
  ]);
});

Deno.test("an async transformChunk is refused, not taken for a chunk", async () => {
  const middleware = [{ transformChunk: (chunk) => Promise.resolve(chunk) }];
  await assert.rejects(runChat(local({ middleware })).done, /not a promise/);
});

Deno.test("the total deadline covers middleware that never returns", async () => {
  const middleware = [{ transformRequest: () => gate().opened }];
  await assert.rejects(runChat(local({ middleware, timeout: 1 })).done, {
    code: "LLM_TIMEOUT",
  });
});

Deno.test("retryOn widens what is retried", async () => {
  await using server = await wireServer(
    json(403, {}),
    json(500, {}),
    says("ok"),
  );
  const retryOn = (error) => isRetryableError(error) || error.status === 403;
  const retry = {
    maxRetries: 5,
    initialDelay: 1,
    maxDelay: 10_000,
    backoffFactor: 2,
    retryOn,
  };
  assert.equal(
    (await runChat({ api: server.origin, messages, retry }).done).message
      .content,
    "ok",
  );
});

Deno.test("isRetryableError() takes network errors, 429 and 5xx", () => {
  const yes = [new TypeError("fetch failed"), { status: 429 }, { status: 529 }];
  const no = [null, new Error("bug"), { status: 400 }, {
    status: 429,
    retryable: false,
  }];
  assert.deepEqual([...yes, ...no].filter(isRetryableError), yes);
});

Deno.test("calculateBackoff() spreads waits from zero to a growing cap", () => {
  for (const [attempt, cap] of [[0, 1000], [2, 4000], [5000, 30_000]]) {
    const waits = Array.from(
      { length: 500 },
      () => calculateBackoff(attempt, DEFAULT_RETRY_CONFIG),
    );
    assert.ok(waits.every((wait) => wait >= 0 && wait <= cap));
    assert.ok(Math.min(...waits) < cap / 4 && Math.max(...waits) > cap * 0.75);
  }
  assert.equal(calculateBackoff(5000, { initialDelay: 0 }), 0);
});

Deno.test("an agent's chat route gets one idempotency key for all of a call's attempts", async () => {
  await using server = await wireServer(json(503, {}), says("ok"));
  const api = `${server.origin}/api/agents/shop/chat`;
  await runChat({ api, messages, retry: { initialDelay: 0 } }).done;
  await Array.fromAsync(streamChat({ api, messages }));
  await runChat({ api, messages, headers: { "Idempotency-Key": "mine" } }).done;
  await runChat({ api: server.origin, messages }).done;
  const [first, retried, second, ...rest] = server.requests.map((r) =>
    r.headers["idempotency-key"]
  );
  assert.match(
    first,
    /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/,
  );
  assert.ok(first === retried && second && second !== first);
  assert.deepEqual(rest, ["mine", undefined]);
});

Deno.test("a sink that has shown nothing gets a clean second attempt", async () => {
  await using server = await wireServer(
    streams(delta("lost") + USAGE),
    says("kept"),
  );
  const dropped = [];
  const reply = await startCall({
    api: server.origin,
    messages,
    retry: { initialDelay: 0 },
  }, {
    chunk() {},
    shown: () => false,
    retry: ({ partial }) =>
      dropped.push(partial.message.content, partial.usage.totalTokens),
  }).done;
  assert.deepEqual([reply.message.content, dropped], ["kept", ["lost", 5]]);
});

Deno.test("time spent waiting for a slow sink is not silence", async () => {
  let feed;
  const body = new ReadableStream({
    start: (controller) => void (feed = controller),
  });
  const write = (text) => feed.enqueue(new TextEncoder().encode(text));
  write(delta("a"));
  write(delta("b") + DONE);
  const { done } = startCall(
    local({ fetch: answering(body), timeout: { idle: 5 } }),
    {
      chunk() {},
      flush: () => new Promise((resolve) => setTimeout(resolve, 30)),
    },
  );
  assert.equal((await done).message.content, "ab");
});

Deno.test("what onChunk throws ends the call, unretried, and reaches onError", async () => {
  await using server = await wireServer(holds(delta("a") + delta("b")));
  const bug = new TypeError("bug");
  const reported = await new Promise((onError) =>
    runChat({
      api: server.origin,
      messages,
      onError,
      onChunk() {
        throw bug;
      },
    })
  );
  assert.equal(reported, bug);
  await server.requests[0].closed;
  assert.equal(server.requests.length, 1);
});

Deno.test("a signal that has already fired sends nothing", async () => {
  const options = local({
    signal: AbortSignal.abort(),
    fetch: () => assert.fail("sent"),
  });
  assert.equal((await runChat(options).done).finishReason, "abort");
  assert.deepEqual(await Array.fromAsync(streamChat(options)), [{
    type: "finish",
    finishReason: "abort",
  }]);
});

for (const [state, end] of [["is open", ""], ["has all arrived", DONE]]) {
  Deno.test(`streamChat gives no more text after an abort, when the reply ${state}`, async () => {
    await using server = await wireServer(holds(delta("a") + delta("b") + end));
    const controller = new AbortController();
    const seen = [];
    for await (
      const chunk of streamChat({
        api: server.origin,
        messages,
        signal: controller.signal,
      })
    ) {
      seen.push(chunk.textDelta ?? chunk.finishReason);
      controller.abort();
    }
    assert.deepEqual(seen, ["a", "abort"]);
  });
}

Deno.test("streamChat sends nothing until asked, and reads no further than it must", async () => {
  let requests = 0;
  let reads = 0;
  const body = new ReadableStream({
    pull: (c) =>
      c.enqueue(new TextEncoder().encode(++reads < 100 ? delta("a") : DONE)),
  }, { highWaterMark: 0 });
  const stream = streamChat(
    local({ fetch: () => (requests++, answering(body)()) }),
  );
  const turn = () => new Promise((resolve) => setTimeout(resolve));
  await turn();
  assert.equal(requests, 0);
  await stream.next();
  await turn();
  assert.ok(reads <= 3, `${reads} reads`);
  assert.equal(textOf(await Array.fromAsync(stream)).length, 98);
});

Deno.test("streamChat answers overlapping next() calls in order", async () => {
  const stream = streamChat(local());
  const steps = await Promise.all(
    Array.from({ length: 6 }, () => stream.next()),
  );
  assert.deepEqual(steps.map(({ value }) => value?.type), [
    "text-delta",
    "metadata",
    "text-delta",
    "finish",
    undefined,
    undefined,
  ]);
});

Deno.test("fetch is never called as a method, which Workers refuse", async () => {
  function strict() {
    if (this !== undefined && this !== globalThis) {
      throw new TypeError("Illegal invocation");
    }
    return answering(NATIVE)();
  }
  const original = globalThis.fetch;
  globalThis.fetch = strict;
  try {
    for (const fetch of [strict, undefined]) {
      const { done } = runChat({
        api: "http://127.0.0.1/chat",
        messages,
        fetch,
        retry: false,
      });
      assert.equal((await done).message.content, "Good day");
    }
  } finally {
    globalThis.fetch = original;
  }
});

for (
  const [what, parts] of [
    [
      "has no async iterator",
      () => ({
        body: { getReader: () => new Response(NATIVE).body.getReader() },
      }),
    ],
    [
      "can only be read as text",
      () => ({ text: () => Promise.resolve(NATIVE) }),
    ],
  ]
) {
  Deno.test(`a body that ${what} gives the same chunks`, async () => {
    const fetch = () =>
      Promise.resolve({ status: 200, headers: new Headers(), ...parts() });
    assert.deepEqual(
      await Array.fromAsync(streamChat(local({ fetch }))),
      await Array.fromAsync(streamChat(local())),
    );
  });
}

Deno.test("a fetch that throws at once fails the call like any other", async () => {
  const fetch = () => {
    throw new TypeError("offline");
  };
  await assert.rejects(
    runChat(local({ fetch, retry: { initialDelay: 0 } })).done,
    /offline/,
  );
});

Deno.test("debugMiddleware logs each chunk under its prefix", async () => {
  const { log } = console;
  const lines = [];
  console.log = (...line) => lines.push(line);
  try {
    await runChat(local({ middleware: [debugMiddleware("[app]")] })).done;
  } finally {
    console.log = log;
  }
  assert.equal(lines.length, 5);
  assert.deepEqual(lines[1], ["[app]", {
    type: "text-delta",
    textDelta: "Good ",
  }]);
});
