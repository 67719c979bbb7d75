// The typed client against servers that misbehave on purpose.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { CogitatorError } from "../../core/protocol/error.ts";
import { createClient } from "../../core/http/client.ts";

const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/;
const SSE = { "content-type": "text/event-stream" };
const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;
const START = frame({ type: "start", messageId: "m" });
const END = frame({ type: "finish", messageId: "m" }) + "data: [DONE]\n\n";

const json = (status, body, headers?) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify(body));
const refuse = (status, code, headers?) =>
  json(status, { error: { message: "No.", code } }, headers);
const answer = json(200, { output: "Hi" });
const hangUp = (response) => response.destroy();

/** Serves one reply per request; the last one repeats. */
function test(name, replies, check, options = {}) {
  Deno.test(`createClient ${name}`, async () => {
    const seen = [];
    const server = createServer(async (request, response) => {
      const { url, headers, socket } = request;
      const closed = once(response, "close");
      seen.push({ url, headers, socket, closed, body: await text(request) });
      replies[Math.min(seen.length, replies.length) - 1](response);
      server.emit("replied");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const baseUrl = `http://127.0.0.1:${server.address().port}`;
    const retry = { initialDelay: 1 };
    const client = createClient({ baseUrl, retry, ...options });
    try {
      await check({ client, seen, baseUrl, server });
    } finally {
      server.closeAllConnections();
      await new Promise((closed) => server.close(closed));
    }
  });
}

const run = (client, options?) =>
  client.agents.run("a", { input: "x" }, options);
const stream = (client, options?) =>
  client.agents.stream("a", { input: "x" }, options);

async function drain(events, types = []) {
  for await (const event of events) types.push(event.type);
  return types;
}

test(
  "sends one Idempotency-Key on every try of a call, and another on the next call",
  [hangUp, refuse(503, "UNAVAILABLE"), answer],
  async ({ client, seen }) => {
    assert.equal((await run(client)).output, "Hi");
    await run(client);
    await run(client, { idempotencyKey: "order-7" });
    const keys = seen.map(({ headers }) => headers["idempotency-key"]);
    assert.match(keys[0], UUID);
    assert.deepEqual(keys.slice(1, 3), [keys[0], keys[0]]);
    assert.notEqual(keys[3], keys[0]);
    assert.equal(keys[4], "order-7");
  },
);

test(
  "retries a JSON answer that was cut half way",
  [
    (response) =>
      response.writeHead(200, { "content-length": 99 })
        .write('{"out', () => response.destroy()),
    answer,
  ],
  async ({ client }) => assert.equal((await run(client)).output, "Hi"),
);

for (
  const [when, reply, tries] of [
    ["a 503", refuse(503, "UNAVAILABLE"), 4],
    ["a run that timed out", refuse(504, "RUN_TIMEOUT"), 1],
    ["a 400", refuse(400, "INVALID_INPUT"), 1],
    [
      "a 503 with x-should-retry: false",
      refuse(503, "LLM_UNAVAILABLE", { "x-should-retry": "false" }),
      1,
    ],
    [
      "a 409 with x-should-retry: true",
      refuse(409, "THREAD_BUSY", { "x-should-retry": "true" }),
      4,
    ],
    [
      "a Retry-After of an hour",
      refuse(429, "LLM_RATE_LIMITED", { "retry-after": "3600" }),
      1,
    ],
  ]
) {
  test(`tries ${tries} times on ${when}`, [reply], async ({ client, seen }) => {
    await assert.rejects(run(client), CogitatorError);
    assert.equal(seen.length, tries);
  });
}

test(
  "waits for Retry-After rather than its own backoff",
  [refuse(429, "TOO_MANY_RUNS", { "retry-after": "1" }), answer],
  async ({ client }) => assert.equal((await run(client)).output, "Hi"),
  { retry: { initialDelay: 1e9, maxDelay: 1e9 } },
);

test(
  "stops waiting for a retry when aborted",
  [refuse(429, "TOO_MANY_RUNS", { "retry-after": "50" })],
  async ({ baseUrl, seen }) => {
    const controller = new AbortController();
    const retryOn = () => !!setTimeout(() => controller.abort());
    const client = createClient({ baseUrl, retry: { retryOn } });
    await assert.rejects(run(client, { signal: controller.signal }), {
      code: "RUN_ABORTED",
    });
    assert.equal(seen.length, 1);
  },
);

test(
  "sends a message again only under its key, and never a cancel",
  [hangUp],
  async ({ client, seen }) => {
    const message = { role: "user", content: "x" };
    const unavailable = { code: "UNAVAILABLE" };
    await assert.rejects(client.threads.addMessage("t", message), unavailable);
    const keys = seen.map(({ headers }) => headers["idempotency-key"]);
    assert.match(keys[0], /^[\da-f-]{36}$/);
    assert.deepEqual(keys, Array(4).fill(keys[0]));
    await assert.rejects(client.threads.cancel("t"), unavailable);
    assert.equal(seen.length, 5);
  },
);

test(
  "throws the server's code, message, status and further fields",
  [json(500, { error: { message: "M", code: "X_NEW", checkpointId: "c" } })],
  ({ client }) =>
    assert.rejects(run(client), {
      name: "CogitatorError",
      message: "M",
      code: "X_NEW",
      status: 500,
      details: { checkpointId: "c" },
    }),
);

test(
  "takes neither a web page nor a proxy's error for an answer",
  [200, 200, 502].map((status) => (response) =>
    response.writeHead(status).end("<html>Hello")
  ),
  async ({ client }) => {
    const wrong = { code: "CONFIGURATION_ERROR", message: /<html>.*baseUrl/ };
    await assert.rejects(run(client), wrong);
    await assert.rejects(drain(stream(client)), wrong);
    await assert.rejects(client.ready(), { code: "UNAVAILABLE", status: 502 });
  },
  { retry: false },
);

test(
  "keeps names, ids and cursors as text in URLs",
  [answer],
  async ({ baseUrl, seen }) => {
    const client = createClient({ baseUrl: ` ${baseUrl}/api/?v=1 ` });
    await client.threads.get("../a/b?c#d%", { limit: 2, cursor: "x&y=+" });
    assert.equal(
      seen[0].url,
      "/api/threads/..%2Fa%2Fb%3Fc%23d%25?v=1&limit=2&cursor=x%26y%3D%2B",
    );
    for (const id of ["", ".", "..", undefined, "\ud800"]) {
      await assert.rejects(client.threads.delete(id), {
        code: "INVALID_INPUT",
      });
    }
    assert.equal(seen.length, 1);
  },
);

test(
  "asks for headers before each try, and lays a call's own over them",
  [hangUp, answer],
  async ({ baseUrl, seen }) => {
    let token = 0;
    const client = createClient({
      baseUrl,
      retry: { initialDelay: 1 },
      headers: () => Promise.resolve({ Authorization: `${++token}`, A: "1" }),
    });
    await run(client, { headers: new Headers({ a: "2" }) });
    assert.deepEqual(
      seen.map(({ headers }) => [headers.authorization, headers.a]),
      [["1", "2"], ["2", "2"]],
    );
    await assert.rejects(
      run(client, { headers: { authorization: "se\ncret" } }),
      (error) => error.code === "INVALID_INPUT" && !/cret/.test(error.stack),
    );
  },
);

Deno.test("createClient refuses a missing baseUrl, or one with no scheme", () => {
  for (const baseUrl of [undefined, "localhost:3000"]) {
    assert.throws(() => createClient({ baseUrl }), { message: /baseUrl/ });
  }
});

const cuts = {
  "a broken connection": (response) =>
    response.writeHead(200, SSE).write(START, () => response.destroy()),
  "a body that just ends": (response) =>
    response.writeHead(200, SSE).end(START),
  "half an event": (response) =>
    response.writeHead(200, SSE).end(START + 'data: {"type":"fini'),
  "[DONE] with no finish": (response) =>
    response.writeHead(200, SSE).end(START + "data: [DONE]\n\n"),
};
for (const [what, reply] of Object.entries(cuts)) {
  test(
    `throws after the events that came before ${what}`,
    [reply],
    async ({ client, seen }) => {
      const types = [];
      await assert.rejects(drain(stream(client), types), {
        code: "LLM_STREAM_TRUNCATED",
      });
      assert.deepEqual(types, ["start"]);
      assert.equal(seen.length, 1);
    },
  );
}

test(
  "throws an error event with its code",
  [(response) =>
    response.writeHead(200, SSE)
      .end(
        START + frame({ type: "error", message: "M", code: "THREAD_BUSY" }),
      )],
  async ({ client }) => {
    const types = [];
    await assert.rejects(drain(stream(client), types), {
      code: "THREAD_BUSY",
      message: "M",
    });
    assert.deepEqual(types, ["start"]);
  },
);

test(
  "retries a stream that failed before its first byte",
  [
    refuse(503, "UNAVAILABLE"),
    (response) => {
      response.writeHead(200, SSE).flushHeaders();
      response.write("", () => response.destroy());
    },
    (response) => response.writeHead(200, SSE).end(`: hi\n\n${START}${END}`),
  ],
  async ({ client }) =>
    assert.deepEqual(await drain(stream(client)), ["start", "finish"]),
);

test(
  "hangs up when the loop is left or the signal fires",
  [(response) => response.writeHead(200, SSE).write(START)],
  async ({ client, seen }) => {
    for await (const _ of stream(client)) break;
    await seen[0].closed;

    const controller = new AbortController();
    const events = stream(client, { signal: controller.signal });
    await events.next();
    const next = events.next();
    controller.abort();
    await assert.rejects(next, { code: "RUN_ABORTED" });
    await seen[1].closed;
  },
);

test(
  "hangs up on a stream that is closed before the server has answered",
  [() => {}],
  async ({ client, seen, server }) => {
    const events = stream(client);
    const first = events.next();
    await once(server, "replied");
    await events.return();
    assert.equal((await first).done, true);
    await seen[0].closed;
  },
);
