import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import * as fc from "fast-check";
import {
  authMiddleware,
  createDedupCache,
  defaultDedupKey,
  runChat,
  streamChat,
} from "../mod.ts";
import {
  delta,
  DONE,
  gate,
  holds,
  json,
  says,
  streams,
  wireServer,
} from "./support/wire_server.ts";

const messages = [{ role: "user", content: "Hi" }];
const textOf = async ({ done }) => (await done).message.content;

function caller({ origin }) {
  const dedupCache = createDedupCache();
  const options = {
    api: `${origin}/agents/a/chat`,
    messages,
    dedupCache,
    retry: { initialDelay: 0 },
  };
  return [(more) => runChat({ ...options, ...more }), options];
}

Deno.test("identical calls share one request and its retries, and nothing is kept after", async () => {
  await using server = await wireServer(
    json(503, {}),
    says("one"),
    says("two"),
  );
  const [call, { dedupCache }] = caller(server);
  assert.deepEqual(await Promise.all([call(), call()].map(textOf)), [
    "one",
    "one",
  ]);
  assert.deepEqual([server.requests.length, dedupCache.size], [2, 0]);
  assert.equal(await textOf(call()), "two");
});

for (
  const [what, differs] of [
    ["tools", { tools: [{ name: "look" }] }],
    ["maxTokens", { maxTokens: 5 }],
    ["a header", { headers: { "x-user": "b" } }],
    ["a key that middleware adds", { middleware: [authMiddleware("other")] }],
    ["their fetch", { fetch: (url, init) => fetch(url, init) }],
  ]
) {
  Deno.test(`calls that differ in ${what} do not share`, async () => {
    await using server = await wireServer(says("ok"));
    const [call] = caller(server);
    await Promise.all([call().done, call(differs).done]);
    assert.equal(server.requests.length, 2);
  });
}

Deno.test("defaultDedupKey() covers tools and maxTokens, and not the order of headers", () => {
  const key = (more) => defaultDedupKey({ api: "/chat", messages, ...more });
  assert.equal(
    new Set([key(), key({ maxTokens: 1 }), key({ tools: [{ name: "t" }] })])
      .size,
    3,
  );
  assert.equal(
    key({ headers: { a: "1", B: "2" } }),
    key({ headers: { b: "2", A: "1" } }),
  );
});

Deno.test("a late joiner gets every chunk, and outlives the first caller's abort", async () => {
  await using server = await wireServer(holds(delta("a")));
  const [call] = caller(server);
  const [begun, joined] = [gate(), gate()];
  const first = call({
    onChunk: (chunk) => (chunk.textDelta = "spoilt", begun.open()),
  });
  await begun.opened;
  const late = call({ onChunk: joined.open });
  await joined.opened;
  first.abort();
  server.requests[0].response.end(delta("b") + DONE);
  assert.deepEqual(await Promise.all([first, late].map(textOf)), ["a", "ab"]);
  assert.equal(server.requests.length, 1);
});

Deno.test("the shared request closes when its last caller leaves", async () => {
  await using server = await wireServer(holds(delta("a")));
  const [call, { dedupCache }] = caller(server);
  const calls = [call(), call()];
  const { closed } = await server.request(0);
  for (const { abort } of calls) abort();
  await closed;
  assert.equal(dedupCache.size, 0);
});

Deno.test("a stalled reader does not hold back a call that joins it", async () => {
  const pieces = ["a", "b", "c", "d"].map((text) => delta(text)).concat(DONE);
  const body = ReadableStream.from(pieces).pipeThrough(new TextEncoderStream());
  const fetch = () => Promise.resolve(new Response(body));
  const options = {
    api: "/chat",
    messages,
    fetch,
    dedupCache: createDedupCache(),
  };
  const slow = streamChat(options);
  await slow.next();
  await new Promise((resolve) => setTimeout(resolve));
  assert.equal(await textOf(runChat(options)), "abcd");
  assert.equal((await Array.fromAsync(slow)).length, 4);
});

Deno.test("after a cut, only a caller that has seen nothing goes on to the retry", async () => {
  await using server = await wireServer(streams(delta("lost")), says("kept"));
  const [call] = caller(server);
  const middleware = [{
    transformChunk: (chunk) => chunk.textDelta === "lost" ? null : chunk,
  }];
  const [saw, blind] = await Promise.allSettled([
    call().done,
    call({ middleware }).done,
  ]);
  assert.equal(saw.reason.partial.message.content, "lost");
  assert.equal(blind.value.message.content, "kept");
});

Deno.test("however callers stall, join and leave, each gets every chunk and the fastest sets the pace", async () => {
  const step = fc.tuple(
    fc.constantFrom("send", "send", "send", "read", "read", "read", "leave"),
    fc.nat(2),
  );
  const steps = fc.array(step, { minLength: 20, maxLength: 60 });
  const play = async (steps, cut) => {
    let line;
    const transport = (_, handler) => {
      const own = line = { handler, sent: [], paused: false, closed: false };
      queueMicrotask(() => handler.head(200, () => null));
      return {
        pause: () => own.paused = true,
        resume: () => own.paused = false,
        close: () => own.closed = true,
      };
    };
    const send = (text) => line.handler.data(new TextEncoder().encode(text));
    const dedupCache = createDedupCache();
    const options = { api: "https://a.invalid/chat", messages, transport };
    const callers = new Map();
    for (const [action, who] of steps) {
      if (action === "leave") {
        await callers.get(who)?.stream.return();
        callers.delete(who);
      } else if (action === "read") {
        const it = callers.get(who) ??
          { stream: streamChat({ ...options, dedupCache }), got: [] };
        callers.set(who, it);
        it.waiting ??= it.stream.next().then(({ value }) => {
          it.got.push(value);
          it.waiting = undefined;
        });
      } else if (callers.size && !line.paused) {
        const idle = [...callers.values()].every(({ waiting }) => !waiting);
        line.sent.push(`${line.sent.length}`);
        send(delta(line.sent.at(-1)));
        assert.equal(line.paused, idle);
      }
      await turn();
      assert.equal(line?.closed ?? true, callers.size === 0);
      for (const { waiting, got } of callers.values()) {
        if (!waiting) continue;
        assert.deepEqual([got.length, line.paused], [line.sent.length, false]);
      }
    }
    if (!line?.sent.length || line.closed) {
      for (const { stream } of callers.values()) await stream.return();
    } else {
      if (!cut) send(DONE);
      else line.handler.end();
      for (const { stream, got, waiting } of callers.values()) {
        await waiting;
        const rest = (async () => {
          for await (const chunk of stream) got.push(chunk);
        })();
        await (cut ? assert.rejects(rest) : rest);
        assert.deepEqual(
          got.map(({ type, textDelta }) => textDelta ?? type),
          [...line.sent, cut ? "error" : "finish"],
        );
      }
    }
    assert.equal(dedupCache.size, 0);
  };
  await fc.assert(fc.asyncProperty(steps, fc.boolean(), play), { seed: 10 });
});
