import assert from "node:assert/strict";
import { decodeBody, events } from "../../../tests/support/decode_body.ts";

const toolCall = { id: "a", name: "f", arguments: { n: 1 } };
const draft = (text) => ({
  type: "tool-call-delta",
  delta: { id: "a", name: "f", arguments: text },
});

Deno.test("CogniKit decoding gives back the chunks that were serialized, less unknown types", () => {
  const chunks = [
    { type: "metadata", metadata: { runId: "r" } },
    { type: "reasoning-delta", reasoningDelta: "hm" },
    draft('{"n":1}'),
    { type: "tool-call", toolCall },
    {
      type: "tool-result",
      toolResult: { toolCallId: "a", toolName: "f", error: "no" },
    },
    { type: "text-delta", textDelta: "Hi" },
    { type: "text-delta", textDelta: "Yo", index: 1 },
    {
      type: "finish",
      finishReason: "stop",
      rawFinishReason: "end_turn",
      reasoning: [{ text: "hm", signature: "s" }],
      replay: { format: "anthropic", parts: [{ type: "opaque", value: {} }] },
    },
    {
      type: "finish",
      finishReason: "length",
      index: 1,
      invalidToolCalls: [{ id: "b", name: "f", rawArguments: "{" }],
    },
  ];
  assert.deepEqual(
    decodeBody(
      events(
        { type: "new" },
        chunks[0],
        chunks[1],
        { type: "new" },
        ...chunks.slice(2),
      ),
    ).chunks,
    chunks,
  );
});

for (
  const finishReason of [
    "stop",
    "length",
    "tool-calls",
    "content-filter",
    "refusal",
    "abort",
    "other",
  ]
) {
  Deno.test(`CogniKit decoding keeps the finish reason ${finishReason}`, () => {
    const finish = { type: "finish", finishReason };
    assert.deepEqual(decodeBody(events(finish)).chunks, [finish]);
  });
}

Deno.test("CogniKit decoding puts together a call that came only as deltas", () => {
  const { calls } = decodeBody(
    events(draft('{"n"'), draft(":1}"), {
      type: "finish",
      finishReason: "tool-calls",
    }),
  );
  assert.deepEqual(calls, [toolCall]);
});

Deno.test("CogniKit decoding reads a whole reply", () => {
  const { text, calls, finish } = decodeBody(
    JSON.stringify({
      message: { content: "Hi", toolCalls: [toolCall] },
      finishReason: "tool-calls",
      usage: { totalTokens: 12 },
    }),
  );
  assert.deepEqual([text, calls], ["Hi", [toolCall]]);
  assert.deepEqual(finish.usage, {
    inputTokens: 0,
    outputTokens: 0,
    totalTokens: 12,
  });
});

Deno.test("CogniKit decoding throws an error chunk with its code", () => {
  const { error } = decodeBody(
    events({ type: "error", error: "Too slow", code: "RUN_TIMEOUT" }),
  );
  assert.deepEqual([error.code, error.message, error.retryable], [
    "RUN_TIMEOUT",
    "Too slow",
    false,
  ]);
});
