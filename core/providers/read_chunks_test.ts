import assert from "node:assert/strict";
import { events } from "../../tests/support/decode_body.ts";
import { collectStreamChunks, readStreamChunks } from "./read_chunks.ts";

const text = { type: "text-delta", textDelta: "Hel" };

/** Gives `body`, then fails with `cause`. */
const failing = (body, cause) =>
  new ReadableStream({
    start: (controller) => controller.enqueue(new TextEncoder().encode(body)),
    pull: (controller) => controller.error(cause),
  });

Deno.test("collectStreamChunks() finishes at the terminal event of an open stream, and cancels it", async () => {
  let cancelled = false;
  const finish = { type: "finish", finishReason: "stop" };
  const stream = new ReadableStream({
    start: (controller) =>
      controller.enqueue(new TextEncoder().encode(events(text, finish))),
    cancel: () => void (cancelled = true),
  });
  assert.deepEqual(await collectStreamChunks(stream), [text, finish]);
  assert.ok(cancelled);
});

for (
  const [kind, open, code] of [
    [
      "an error event",
      () => new Response(events(text, { type: "error", error: "No" })).body,
      "LLM_UNAVAILABLE",
    ],
    [
      "an early end",
      () => new Response(events(text)).body,
      "LLM_STREAM_TRUNCATED",
    ],
    [
      "a reset",
      () => failing(events(text), new TypeError("terminated")),
      "LLM_STREAM_TRUNCATED",
    ],
  ]
) {
  Deno.test(`readStreamChunks() gives the text, an error chunk, then throws on ${kind}`, async () => {
    const chunks = readStreamChunks(open());
    assert.deepEqual((await chunks.next()).value, text);
    const { value } = await chunks.next();
    assert.deepEqual([value.type, value.code], ["error", code]);
    await assert.rejects(chunks.next(), { code, message: value.error });
    await assert.rejects(collectStreamChunks(open()), { code });
  });
}

Deno.test("readStreamChunks() throws the caller's own abort as it is", async () => {
  const { reason } = AbortSignal.abort();
  await assert.rejects(
    collectStreamChunks(failing(events(text), reason)),
    (error) => error === reason,
  );
});
