import assert from "node:assert/strict";
import { parseSSEStream } from "./parse_stream.ts";

/** A stream that stays open, with a reader and no async iterator, as in Safari. */
function openStream(...texts) {
  const state = { cancelled: false };
  const real = new ReadableStream({
    start: (controller) => void (state.controller = controller),
    cancel: () => void (state.cancelled = true),
  });
  const send = (text) =>
    state.controller.enqueue(new TextEncoder().encode(text));
  texts.forEach(send);
  return Object.assign(state, {
    real,
    send,
    body: { getReader: () => real.getReader() },
  });
}

Deno.test("parseSSEStream() reads a body that has only getReader, and unlocks it", async () => {
  const stream = openStream("data: a\n\nda", "ta: b");
  stream.controller.close();
  const events = await Array.fromAsync(parseSSEStream(stream.body));
  assert.deepEqual(events.map((event) => event.data), ["a", "b"]);
  assert.equal(stream.real.locked, false);
});

Deno.test("parseSSEStream() cancels the stream when the loop is left", async () => {
  const stream = openStream("data: a\n\ndata: b\n\n");
  const events = parseSSEStream(stream.body);
  for await (const _ of events) break;
  assert.ok(stream.cancelled);
  assert.ok((await events.next()).done);
});

Deno.test("parseSSEStream() ends a pending read on return, with no half event", async () => {
  const stream = openStream("data: a\n\ndata: hal");
  const events = parseSSEStream(stream.body);
  await events.next();
  const pending = events.next();
  await events.return();
  assert.ok((await pending).done);
});

Deno.test("parseSSEStream() answers overlapping calls in order", async () => {
  const stream = openStream();
  const events = parseSSEStream(stream.body);
  const results = Array.from({ length: 5 }, () => events.next());
  for (const text of ["data: a\n\ndata: b\n\n", ":\n", "data: c\n\n"]) {
    stream.send(text);
  }
  stream.controller.close();
  assert.deepEqual(
    (await Promise.all(results)).map(({ value }) => value?.data),
    ["a", "b", "c", undefined, undefined],
  );
});

Deno.test("parseSSEStream() delivers the events ahead of an oversized one, then throws", async () => {
  const stream = openStream(`data: a\n\ndata: ${"x".repeat(99)}`);
  const events = parseSSEStream(stream.body, { maxEventBytes: 20 });
  assert.equal((await events.next()).value.data, "a");
  await assert.rejects(events.next(), { code: "LLM_RESPONSE_TOO_LARGE" });
  assert.ok(stream.cancelled);
  assert.ok((await events.next()).done);
});

Deno.test("parseSSEStream() throws the stream's own failure", async () => {
  const stream = openStream();
  const cause = new Error("reset");
  stream.controller.error(cause);
  await assert.rejects(parseSSEStream(stream.body).next(), cause);
});
