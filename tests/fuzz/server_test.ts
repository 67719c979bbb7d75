import assert from "node:assert/strict";
import { on, once } from "node:events";
import { WebSocket } from "ws";
import { toCursor } from "../../core/runtime/paging.ts";
import { fuzz } from "./mutate.ts";
import { startServer } from "./server.ts";

const PNG = "data:image/png;base64,AAAA";
const PARTS = [
  { type: "text", text: "Hi" },
  { type: "image", url: PNG },
  { type: "file", data: "SGk=", mediaType: "text/plain", filename: "a.txt" },
];
const context = { page: "/cart" };
const user = (content) => ({ id: "u1", role: "user", content });
const answers = {
  decisions: {
    call_refund: {
      approved: true,
      updatedArguments: { amount: 1 },
      remember: { rule: "refund", layer: "session" },
    },
  },
  defaultDecision: { approved: false, reason: "No" },
  responses: {},
};

/** Makes a valid request on a conversation of its own, or one that answers its pause. */
const REQUESTS = {
  "ai-sdk": (id, ticket) => ["/agents/clerk/ui", {
    id,
    trigger: "submit-message",
    messageId: null,
    context,
    responses: {},
    messages: [
      {
        id: "u1",
        role: "user",
        parts: [PARTS[0], { type: "file", url: PNG, mediaType: "image/png" }],
      },
      ...ticket
        ? [{
          id: "a1",
          role: "assistant",
          parts: [{
            type: "tool-refund",
            toolCallId: "call_refund",
            state: "approval-responded",
            approval: { id: ticket, approved: true, reason: "Fine" },
          }],
        }]
        : [],
    ],
  }],
  "ag-ui": (threadId, ticket) => ["/agents/clerk/ag-ui", {
    threadId,
    runId: ticket ? "r2" : "r1",
    context: [{ description: "page", value: "/cart" }],
    messages: [
      user([PARTS[0], {
        type: "document",
        source: { type: "data", value: "SGk=", mimeType: "text/plain" },
        metadata: { filename: "a.txt" },
      }]),
      { id: "a1", role: "assistant", toolCalls: [{ id: "call_refund" }] },
    ],
    resume: ticket && [{
      interruptId: ticket,
      status: "resolved",
      payload: { approved: true, editedArgs: { amount: 1 } },
    }],
  }],
  openai: () => ["/v1/chat/completions", {
    model: "chat",
    stream: true,
    stream_options: { include_usage: true },
    response_format: { type: "text" },
    context,
    messages: [
      user([
        PARTS[0],
        { type: "image_url", image_url: { url: PNG } },
        { type: "file", file: { file_data: "AAAA", filename: "a.pdf" } },
      ]),
      {
        role: "assistant",
        tool_calls: [{ id: "a", function: { name: "f", arguments: "{}" } }],
      },
      { role: "tool", tool_call_id: "a", content: "1" },
      user("And?"),
    ],
  }],
  chat: () => ["/agents/chat/chat", {
    messages: [
      user(PARTS),
      {
        role: "assistant",
        content: "",
        tool_calls: [{ id: "a", name: "f", arguments: { a: 1 } }],
      },
      {
        role: "tool",
        content: "",
        tool_results: [{ tool_call_id: "a", tool_name: "f", result: 1 }],
      },
      user("And?"),
    ],
  }],
  agent: (threadId, paused) =>
    paused
      ? ["/agents/clerk/resume", { threadId, ...answers }]
      : ["/agents/clerk/stream", { threadId, input: PARTS, context }],
  message: (id) => [`/threads/${id}/messages`, {
    ...user("Note"),
    metadata: { a: 1 },
  }],
  workflow: () => ["/workflows/returns/stream", {
    input: { input: "Hi", order: 1, notes: { a: "b" } },
    options: { checkpoint: true, maxIterations: 5, maxConcurrency: 2 },
  }],
  swarm: (threadId) => ["/swarms/desk/run", { threadId, input: "Hi", context }],
};

/** Sends a request, and checks that it is answered or refused as the client's own fault. */
async function send(server, method, path, { raw, headers } = {}) {
  const response = await fetch(server.url + path, {
    method,
    body: raw,
    headers: { "content-type": "application/json", ...headers },
    signal: AbortSignal.timeout(120_000),
  });
  const text = await response.text();
  assert.deepEqual(server.faults().map((f) => f.slice(0, 600)), []);
  assert.ok(response.status < 500, `${response.status} ${text}`);
  assert.doesNotMatch(text, /INTERNAL_ERROR/);
  return text;
}

let serial = 0;

for (const [name, make] of Object.entries(REQUESTS)) {
  Deno.test(`a damaged ${name} request is answered or refused, and its thread goes on`, async () => {
    await using server = await startServer();
    const post = ([path, body]) =>
      send(server, "POST", path, { raw: JSON.stringify(body) });
    const ticketIn = (text) =>
      /pause_[\w-]+:call_refund|"pauseId"/.exec(text)?.[0];
    const pauses = make.length > 1;
    const first = await post(make("valid"));
    assert.doesNotMatch(first, /"code"/);
    if (pauses) {
      assert.match(await post(make("valid", ticketIn(first))), /Refunded/);
    }

    await fuzz(20, async (random, show) => {
      const id = `t${serial++}`;
      const ticket = pauses && random.below(2)
        ? ticketIn(await post(make(id)))
        : undefined;
      const [path, valid] = make(id, ticket);
      const raw = random.below(8)
        ? JSON.stringify(random.json(valid))
        : random.bytes(JSON.stringify(valid));
      show({ path, raw });
      await send(server, "POST", path, { raw });
      if (name === "message" || name === "agent") {
        const next = { threadId: id, input: "Next" };
        assert.match(await post(["/agents/chat/run", next]), /Hello!/);
      }
    });
  });
}

Deno.test("damaged cursors, ids and keys are refused", async () => {
  await using server = await startServer();
  const raw = JSON.stringify({ threadId: "t", input: "Hi" });
  const start = (headers?) =>
    send(server, "POST", "/agents/chat/stream", { raw, headers });
  const [, eventId, streamId] = /^id: ((.*):\d+)$/m.exec(await start());
  const listings = [
    ["/threads/t", { kind: "thread", id: "t" }, 2],
    ["/threads", ["threads", "ann"], { id: "t", updatedAt: 2 ** 42 }],
    ["/approvals", "approvals", [0, 0]],
  ];
  for (const [path, listing, position] of listings) {
    const cursor = await toCursor(listing, position);
    assert.equal((await server.get(`${path}?cursor=${cursor}`)).status, 200);
  }

  await fuzz(150, async (random, show) => {
    const escaped = (text) => encodeURIComponent(text.toWellFormed());
    const [path, listing, position] = random.pick(listings);
    // A cursor's check is no secret, so anyone can make one that passes it.
    const [moved] = random.json([position]);
    const cursor = await toCursor(listing, moved ?? null);
    const id = random.pick([random.word(), random.text(streamId)]);
    const header = escaped(random.text(eventId)).replaceAll("%3A", ":");
    const [method, target, headers] = random.pick([
      ["GET", `${path}?cursor=${cursor}`],
      ["GET", `${path}?cursor=${cursor}`],
      ["GET", `${path}?cursor=${escaped(random.text(cursor))}`],
      ["GET", `${path}?limit=${escaped(random.text("10"))}`],
      ["GET", `/${random.pick(["streams", "jobs", "threads"])}/${escaped(id)}`],
      ["POST", `/${random.pick(["streams", "jobs"])}/${escaped(id)}/cancel`],
      ["POST", `/runs/${escaped(id)}/resume`],
      ["GET", `/streams/${streamId}`, { "last-event-id": header }],
      [, , { "last-event-id": `${streamId}:${random.below(2 ** 31) >> 27}` }],
      [, , { "idempotency-key": header }],
    ]);
    show({ target, moved, headers });
    await (method ? send(server, method, target, { headers }) : start(headers));
  });
});

const FRAMES = [
  { type: "agent", name: "clerk", input: PARTS, context, idempotencyKey: "k" },
  { type: "workflow", name: "returns", input: { notes: { a: "b" } } },
  { type: "swarm", name: "desk", input: "Hi", timeout: 60_000 },
  { name: "clerk", threadId: "t", ...answers },
  { runId: "r", pauseId: "p", ...answers },
  { type: "workflow", name: "returns", checkpointId: "c", rerun: ["echo"] },
].map((payload, at) => ({ type: at < 3 ? "run" : "resume", id: "1", payload }));

Deno.test("each damaged WebSocket frame gets one last answer, and the socket goes on", async () => {
  await using server = await startServer({ maxMessagesPerSecond: 1e6 });
  const socket = new WebSocket(`ws://127.0.0.1:${server.port}/ws`);
  const messages = on(socket, "message", { close: ["close"] });
  await once(socket, "open");
  const next = async () => JSON.parse((await messages.next()).value[0]);
  try {
    await fuzz(150, async (random, show) => {
      const valid = JSON.stringify(random.pick(FRAMES))
        .replace('"k"', `"k${serial++}"`);
      const frame = random.below(5)
        ? JSON.stringify(random.json(JSON.parse(valid)))
        : random.bytes(valid);
      show(frame);
      socket.send(frame);
      let last;
      do last = await next(); while (
        last.type === "event" && last.payload.type !== "complete"
      );
      socket.send('{"type":"ping"}');
      assert.deepEqual(await next(), { type: "pong" });
      assert.deepEqual(server.faults().map((f) => f.slice(0, 600)), []);
      assert.notEqual(last.code, "INTERNAL_ERROR");
    });
  } finally {
    socket.terminate();
    await once(socket, "close");
  }
});
