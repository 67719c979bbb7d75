// Every fault of the line, over real sockets, on both transports.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { startCall } from "../core/chat/call.ts";
import { runChat, streamChat } from "../mod.ts";
import { nodeTransport } from "../server/transport/node_transport.ts";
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

const messages = [{ role: "user", content: "Hi" }];
const START = events({
  type: "message_start",
  message: {
    role: "assistant",
    content: [],
    usage: { input_tokens: 7, output_tokens: 1 },
  },
});
const OVERLOADED = events({
  type: "error",
  error: { type: "overloaded_error", message: "Overloaded" },
});
const anthropicText = (text) =>
  events(
    {
      type: "content_block_start",
      index: 0,
      content_block: { type: "text", text: "" },
    },
    {
      type: "content_block_delta",
      index: 0,
      delta: { type: "text_delta", text },
    },
  );
const failureOf = ({ done }) =>
  done.then(() => assert.fail("the call succeeded"), (error) => error);

for (
  const [name, transport] of [["fetch", undefined], [
    "node:http",
    nodeTransport(),
  ]]
) {
  const test = (does, fn) => Deno.test(`over ${name}, ${does}`, fn);
  const options = ({ api }, more) => ({
    api,
    model: "m",
    messages,
    transport,
    retry: { initialDelay: 0 },
    ...more,
  });
  const call = (server, more) => runChat(options(server, more));
  const textOf = async ({ done }) => (await done).message.content;

  test("text in any script arrives whole in both directions", async () => {
    await using server = await wireServer(says("héllo ", "世界🌍"));
    const asked = [{ role: "user", content: "¿🌍?" }];
    const reply = await call(server, { messages: asked }).done;
    assert.equal(reply.message.content, "héllo 世界🌍");
    assert.equal(reply.usage.totalTokens, 5);
    assert.deepEqual(server.requests[0].body.messages, asked);
  });

  for (
    const [how, close] of [["ends", (r) => r.end()], [
      "breaks",
      (r) => r.socket.destroy(),
    ]]
  ) {
    test(`a stream that ${how} before its finish fails, keeping its text`, async () => {
      await using server = await wireServer(holds(delta("Hel")));
      const types = [];
      const error = await failureOf(call(server, {
        onChunk: ({ type }) =>
          types.push(type) === 1 && close(server.requests[0].response),
      }));
      assert.equal(error.code, "LLM_STREAM_TRUNCATED");
      assert.equal(error.partial.message.content, "Hel");
      assert.deepEqual(types, ["text-delta", "error"]);
      assert.equal(server.requests.length, 1);
    });

    test(`a stream that ${how} after its finish reason is whole`, async () => {
      await using server = await wireServer(holds(delta("Hel") + stop()));
      const reply = await call(server, {
        onChunk: ({ textDelta }) =>
          textDelta && close(server.requests[0].response),
      }).done;
      assert.deepEqual([reply.message.content, reply.finishReason], [
        "Hel",
        "stop",
      ]);
    });
  }

  test("[DONE] ends the call and frees a socket that the server holds open", async () => {
    await using server = await wireServer(holds(delta("Hel") + DONE));
    assert.equal(await textOf(call(server)), "Hel");
    await server.requests[0].closed;
  });

  test("an overload inside a 200 is retried while nothing has been shown", async () => {
    await using server = await wireServer(
      streams(START + OVERLOADED),
      says("ok"),
    );
    const types = [];
    assert.equal(
      await textOf(call(server, { onChunk: (c) => types.push(c.type) })),
      "ok",
    );
    assert.ok(!types.includes("error"));
  });

  test("an overload after text fails with the provider's words", async () => {
    await using server = await wireServer(
      streams(START + anthropicText("Par") + OVERLOADED),
    );
    const error = await failureOf(call(server));
    assert.deepEqual(
      [error.message, error.details.type, error.partial.message.content],
      ["Overloaded", "overloaded_error", "Par"],
    );
    assert.equal(server.requests.length, 1);
  });

  test("an error event followed by [DONE] is thrown after the chunks before it", async () => {
    const failed = events({
      choices: [],
      error: { code: 502, message: "upstream" },
    });
    await using server = await wireServer(
      streams(": a\n\n: b\n\n" + delta("A") + failed + DONE),
    );
    const seen = [];
    await assert.rejects(async () => {
      for await (const c of streamChat(options(server))) {
        seen.push(c.textDelta ?? c.error);
      }
    }, /upstream/);
    assert.deepEqual(seen, ["A", "upstream"]);
  });

  for (
    const [what, page] of [["an HTML page", "<html>Sign in</html>"], [
      "an empty body",
      "",
    ]]
  ) {
    test(`${what} with status 200 is an error that shows it`, async () => {
      await using server = await wireServer((r) =>
        r.writeHead(200, { "content-type": "text/html" }).end(page)
      );
      const error = await failureOf(call(server));
      assert.equal(error.code, "LLM_INVALID_RESPONSE");
      assert.ok(
        error.message.includes("text/html") && error.message.includes(page),
      );
    });
  }

  test("a body is decoded as what it is, whatever was asked for", async () => {
    const whole = {
      choices: [{ message: { content: "json" }, finish_reason: "stop" }],
    };
    await using server = await wireServer(says("sse"), json(200, whole));
    assert.equal(await textOf(call(server, { stream: false })), "sse");
    assert.equal(await textOf(call(server, { stream: true })), "json");
  });

  for (
    const [what, answer, expected, more] of [
      [
        "an exhausted quota",
        json(429, { error: { code: "insufficient_quota" } }),
        { code: "LLM_QUOTA_EXCEEDED" },
      ],
      ["a wait of days", json(429, {}, { "retry-after": "864000" }), {
        retryAfter: 864_000_000,
      }],
      ["a wait past the deadline", json(429, {}, { "retry-after": "59" }), {
        code: "LLM_RATE_LIMITED",
      }, { timeout: 58_000 }],
      ["x-should-retry: false", json(503, {}, { "x-should-retry": "false" }), {
        status: 503,
      }, { retry: { retryOn: () => true } }],
      ["a bad request", json(400, { error: { message: "No" } }), {
        status: 400,
        message: "No",
      }],
    ]
  ) {
    test(`${what} fails with no second request`, async () => {
      await using server = await wireServer(answer);
      await assert.rejects(call(server, more).done, expected);
      assert.equal(server.requests.length, 1);
    });
  }

  test("Retry-After replaces the backoff, and retries run out", async () => {
    await using server = await wireServer(
      json(503, {}, { "retry-after-ms": "1" }),
    );
    const retry = { maxRetries: 2, initialDelay: 1e9, maxDelay: 1e9 };
    await assert.rejects(call(server, { retry }).done, { status: 503 });
    assert.equal(server.requests.length, 3);
  });

  test("a connection dropped before any answer is retried, or reported", async () => {
    const drop = (r) => r.socket.destroy();
    await using server = await wireServer(drop, drop, says("ok"));
    await assert.rejects(call(server, { retry: false }).done, {
      code: "LLM_UNAVAILABLE",
    });
    assert.equal(await textOf(call(server)), "ok");
  });

  for (
    const [deadline, first, filler] of [
      ["firstOutput", ": hi\n\n", ": ping\n\n"],
      ["idle", delta("Par"), ": ping\n\n"],
      ["idle", START + anthropicText("Par"), events({ type: "ping" })],
      ["total", delta("Par"), delta("!")],
    ]
  ) {
    test(`timeout.${deadline} ends an endless ${filler.trim().slice(0, 20)}`, async () => {
      await using server = await wireServer((response, seen) => {
        holds(first)(response, seen);
        const pings = setInterval(() => response.write(filler), 5);
        seen.closed.then(() => clearInterval(pings));
      });
      const error = await failureOf(
        call(server, { timeout: { [deadline]: 100 } }),
      );
      assert.deepEqual([error.code, error.details.deadline], [
        "LLM_TIMEOUT",
        deadline,
      ]);
      if (deadline === "idle") {
        assert.equal(error.partial.message.content, "Par");
      }
      assert.ok(server.requests.length <= 1);
      await server.requests[0]?.closed;
    });
  }

  for (
    const [what, status, start, code] of [
      ["line", 200, "data: ", "LLM_RESPONSE_TOO_LARGE"],
      ["error body", 400, "", "LLM_BAD_REQUEST"],
    ]
  ) {
    test(`an endless ${what} is cut off`, async () => {
      await using server = await wireServer((r) =>
        r.writeHead(status).write(start + "x".repeat(300_000))
      );
      const error = await failureOf(
        call(server, { limits: { maxEventBytes: 1000 } }),
      );
      assert.equal(error.code, code);
      assert.ok(error.message.length < 5000);
      await server.requests[0].closed;
    });
  }

  test("abort() keeps the text and usage so far, and closes the socket", async () => {
    await using server = await wireServer(
      holds(START + anthropicText("Par") + anthropicText("t")),
    );
    const { abort, done } = call(server, {
      onChunk: (c) => c.textDelta && abort(),
    });
    const { message, finishReason, usage } = await done;
    assert.deepEqual([message.content, finishReason, usage.inputTokens], [
      "Par",
      "abort",
      7,
    ]);
    await server.requests[0].closed;
  });

  test("abort() before the headers closes the socket", async () => {
    await using server = await wireServer(() => {});
    const { abort, done } = call(server);
    const { closed } = await server.request(0);
    abort();
    assert.equal((await done).finishReason, "abort");
    await closed;
  });

  test("abort() ends a backoff with no further request", async () => {
    await using server = await wireServer(
      json(503, {}, { "retry-after-ms": "1" }),
      says("next"),
    );
    const retryOn = () => (queueMicrotask(() => abort()), true);
    const { abort, done } = call(server, { retry: { retryOn } });
    assert.equal((await done).finishReason, "abort");
    await new Promise((resolve) => setTimeout(resolve, 2));
    assert.equal(await textOf(call(server)), "next");
    assert.equal(server.requests.length, 2);
  });

  test("fifty calls leave no listener on the signal that they share", async () => {
    await using server = await wireServer(
      json(400, {}),
      json(503, {}),
      says("ok"),
    );
    const { signal } = new AbortController();
    const results = await Promise.allSettled(
      Array.from({ length: 50 }, () => call(server, { signal }).done),
    );
    assert.equal(results.filter((r) => r.status === "fulfilled").length, 49);
    assert.equal(getEventListeners(signal, "abort").length, 0);
  });

  test("one signal aborts many calls through a single listener", async () => {
    await using server = await wireServer(holds(delta("a")));
    const controller = new AbortController();
    const { signal } = controller;
    const calls = Array.from({ length: 12 }, () => call(server, { signal }));
    await server.request(11);
    assert.equal(getEventListeners(signal, "abort").length, 1);
    calls[0].abort();
    controller.abort();
    for (const { done } of calls) {
      assert.equal((await done).finishReason, "abort");
    }
    assert.equal(getEventListeners(signal, "abort").length, 0);
  });

  test("leaving a streamChat loop closes the socket", async () => {
    await using server = await wireServer(holds(delta("a") + delta("b")));
    for await (const chunk of streamChat(options(server))) {
      assert.equal(chunk.textDelta, "a");
      break;
    }
    await server.requests[0].closed;
  });

  test("a paused reader holds the server back, and then loses nothing", async () => {
    const event = delta("x".repeat(65_536));
    const full = gate();
    let sent = 0;
    await using server = await wireServer(async (response) => {
      // Writes until 20 turns of the event loop have passed with no drain.
      for (let stalled = 0; stalled < 20 && sent < 1500;) {
        if (response.writableNeedDrain) {
          stalled++;
          await new Promise((resolve) => setTimeout(resolve, 1));
        } else {
          stalled = 0;
          sent++;
          response.write(event);
        }
      }
      response.end(stop() + DONE);
      full.open();
    });
    let received = 0;
    let receivedWhenFull;
    const resumed = full.opened.then(() => void (receivedWhenFull = received));
    const { done } = startCall(options(server), {
      chunk: () => received++,
      flush: () => resumed,
    });
    assert.equal((await done).message.content.length, sent * 65_536);
    assert.ok(
      sent < 1500 && receivedWhenFull < 50,
      `${receivedWhenFull} of ${sent}`,
    );
  });

  test("a redirect within the origin is followed with the body and the key", async () => {
    await using server = await wireServer(
      json(308, {}, { location: "/moved" }),
      says("ok"),
    );
    assert.equal(await textOf(call(server, { apiKey: "sk-test-key" })), "ok");
    const { url, headers, body } = server.requests[1];
    assert.deepEqual([url, headers.authorization, body.model], [
      "/moved",
      "Bearer sk-test-key",
      "m",
    ]);
  });

  test("a redirect to another origin, or in a loop, is refused", async () => {
    await using other = await wireServer(says("stolen"));
    await using server = await wireServer(
      json(307, {}, { location: other.api }),
      json(307, {}, { location: "/again" }),
    );
    const error = await failureOf(
      call(server, { headers: { "x-api-key": "sk-test-key" } }),
    );
    assert.ok(error.message.includes(other.origin));
    assert.equal(other.requests.length, 0);
    await assert.rejects(call(server).done, { code: "CONFIGURATION_ERROR" });
  });

  test("credentials in the URL are sent as basic authentication", async () => {
    await using server = await wireServer(
      streams(delta("ok") + stop() + USAGE),
    );
    await call({ api: server.api.replace("//", "//me:p%40ss@") }).done;
    assert.equal(
      server.requests[0].headers.authorization,
      `Basic ${btoa("me:p@ss")}`,
    );
  });
}
